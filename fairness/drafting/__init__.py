"""Look at a table and draft a config for it: the work behind `evenhand init`.

- `draft`: `draft_config` turns a `DraftRequest` into the lines of a config.
- `target`, `features`, `missing`: the guesses about the label, the groups, the other columns and missing values;
  `names` has the hints in a column's name.
- `requirements`, `limits`: the limits that this much data can decide, and the methods that suit it.
- `model`: what changes for a team's own model.
- `writing`: YAML with comments.
"""
