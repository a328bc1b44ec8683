"""Inspect a table and draft a config for it: the work behind `evenhand init`.

- `draft`: `draft_config` turns a `DraftRequest` into the lines of a config, through `writer`.
- `target`: the task, the positive label and the groups. `columns`: the other columns' roles, and missing values.
- `undecided`: label values that are no decision. `protected`: recodings and proxies. `names`: hints in names.
- `requirements`: the limits that this much data can decide, and the methods that suit it.
"""
