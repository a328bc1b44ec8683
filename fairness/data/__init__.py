"""From a user's table to a `Cohort`, the rows under judgement.

- `reading`: files, URLs, queries and frames to a typed table. `columns`: a Python caller's lists and Series.
- `labels`, `groups`, `features`: the encoding of each kind of column. `duplicates`: copies among the rows.
- `values`, `ids`, `hashing`, `fingerprints`: when two cells are the same, a row's hash, and its short, stored form.
- `arrays`: names for array types.
"""
