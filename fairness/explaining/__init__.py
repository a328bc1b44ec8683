"""Explain a model: how it decides, where a gap comes from, whom it serves worse, and why someone was refused.

- `drivers`: `gap_drivers` attributes a required gap to the features.
- `subgroups`: `find_subgroups` searches some rows, and confirms on others.
- `reasons`: `give_reasons` gives them for unfavourable decisions. `norms` learns what is usual, and `statements` words
  what is true of a person.
- `rule`: `describe_rule` says how a model decides, with its `cut_offs` and its `formula`.
- `shapley`: the permutation sampling and background values that drivers and reasons share.

Nothing here enters a verdict.
"""
