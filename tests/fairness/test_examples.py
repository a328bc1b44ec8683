"""The examples in the public docstrings run as written."""

import doctest

import pytest

import fairness


@pytest.mark.parametrize("name", ["assess", "audit", "FairClassifier", "FairRegressor"])
def test_the_example_runs(name):
    [example] = doctest.DocTestFinder(recurse=False).find(getattr(fairness, name), name)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted > 0 and failed == 0
