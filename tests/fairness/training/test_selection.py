"""The order in which candidates are tested."""

import numpy as np
import pytest

import fairness
from tests.samples import loan_settings, loans

pytestmark = pytest.mark.usefixtures("winner_only")


@pytest.mark.parametrize("share", [0.1, 0.19])
@pytest.mark.slow
def test_where_blanks_rule_out_a_pass_the_rule_shown_is_the_one_that_declaring_them_would_test(share):
    rows = loans(8000)
    rows["sex"] = rows.sex.mask(np.random.default_rng(1).random(len(rows)) < share)
    require = [{"constraint": "demographic_parity", "by": "sex", "max_gap": 0.1}]
    result, declared = (
        fairness.audit(rows, loan_settings(require=require, data={"blanks": each}))
        for each in ("worst_case", "at_random")
    )
    assert (result.verdict, declared.verdict, result.selected) == ("inconclusive", "pass", "frontier")
    assert result.winner.assessment.required[0].cause.code == "blanks_undeclared"
    assert [each.code for each in result.winner.reasons] == ["margin_for_blanks"]
    assert result.winner.details.rows_needed is None
    assert result.winner.development.accuracy > declared.line[0].development.accuracy - 0.005
