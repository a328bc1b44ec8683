"""Mitigation methods. Each is a function `(development, baseline) -> Proposal`.

- `methods`: the table of them, and `run_method`, the one way to run any.
- `frontier`: our own.
- `fairlearn_adapters`: Fairlearn's.
- `reweighting`, `feature_search`: refits of the learner on other weights, or on fewer features.
"""
