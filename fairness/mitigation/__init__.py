"""Mitigation methods. Each is a module with `fit(development, baseline) -> Proposal`.

`methods` has the table of them and `run_method`, the one way to run any. `frontier` is our own; `translation` puts our
limits in Fairlearn's terms for its methods.
"""
