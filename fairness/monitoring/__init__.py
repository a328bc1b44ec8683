"""The champion on new rows. Start at `monitor`.

- `batch`: read a batch as the champion's training data was read, and compare its groups with those.
- `seen_rows`: which of its rows are new.
- `evalues`: the evidence of those rows against one limit. `sequential_test` adds it up over limits and batches.
"""
