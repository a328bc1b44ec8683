"""Great Expectations.

`suites` runs the checks that follow from a config and the user's own, `batch` runs them again on a champion's new
batch, and `log` keeps the result with an audit's run.
"""
