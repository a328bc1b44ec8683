"""The champion on new rows. Start at `monitor`.

- `reading`: read a batch or the endpoint's log. `joins` adds groups and outcomes to it by id.
- `batch`: its decisions, outcomes and groups, beside those of training.
- `seen_rows`: which of its rows are new.
- `evalues`: the evidence of those rows against one limit. `sequential_test` adds it up over limits and batches.
"""
