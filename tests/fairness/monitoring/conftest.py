import pytest

import fairness
from fairness.promotion.champion import Champion
from tests.projects import fair_loans
from tests.samples import loan_settings


@pytest.fixture(scope="package")
def champion():
    audit = fairness.audit(fair_loans(), loan_settings(mitigation={"methods": []}))
    return Champion("1", "models:/loans/1", audit.model, audit)
