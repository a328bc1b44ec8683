"""Say why: where a gap comes from, whom a model serves worse, and what counted against a person.

- `drivers`: `gap_drivers` splits a required gap among the features. `gaps` writes the gap as a sum over rows.
- `subgroups`: `find_subgroups` confirms what `search` finds among the `attributes` of the rows.
- `reasons`: `give_reasons` for unfavourable decisions, against the reference that `summaries` makes.
- `shapley`: the walks from one row to another that drivers and reasons share.

Nothing here enters a verdict.
"""
