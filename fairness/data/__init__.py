"""From a user's table to arrays.

- `reading`: files, URLs, queries and frames to a typed table. `columns`: a Python caller's lists and Series.
- `roles`, `labels`, `groups`, `features`: what each column is for, and its encoding.
- `values`, `hashing`, `splits`: when two cells are the same, a row's hash, and its side of the split.
- `screening`: features that leak the label or stand in for a group. `arrays`: names for array types.
"""
