"""Explain a model: where a gap comes from, whom it serves worse, and what counted against a person.

- `drivers`: `gap_drivers` attributes a required gap to the features.
- `subgroups`: `find_subgroups` searches some rows, and confirms on others.
- `reasons`: `give_reasons` gives reason codes for unfavourable decisions.
- `shapley`: the permutation sampling and background values that drivers and reasons share.

Nothing here enters a verdict.
"""
