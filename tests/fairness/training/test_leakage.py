"""An audit of a learner that holds a fitted part."""

import pytest

import fairness
from tests.samples import loan_settings, loans

pytestmark = pytest.mark.usefixtures("winner_only")


@pytest.mark.parametrize(
    ("fitted_on", "declared", "cause"), [(0, False, "seen_rows"), (5, False, None), (0, True, None)]
)
@pytest.mark.slow
def test_a_fitted_part_that_has_seen_the_rows_bars_a_pass(fitted_on, declared, cause):
    kind = "tests.fairness.mitigation.learners:calibrated_forest"
    model = {"kind": kind, "inputs": "raw", "params": {"seed": fitted_on}, "unseen_rows": declared}
    require = [{"constraint": "demographic_parity", "by": "sex", "max_gap": 0.5}]
    result = fairness.audit(loans(3000), loan_settings(model=model, require=require, mitigation={"methods": []}))
    [finding] = result.winner.assessment.required
    assert (finding.cause and finding.cause.code, result.promotable) == (cause, cause is None)
