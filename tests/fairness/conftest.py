"""What the simulations share."""

import pytest

from fairness.assessment.criteria import Criteria


@pytest.fixture
def requirements_only(monkeypatch):
    """Leave out the constraints that are only reported: they take most of a judgement's time, and decide nothing."""
    monkeypatch.setattr(Criteria, "reported_limits", lambda *_: [])
