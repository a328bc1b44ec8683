"""A feature that is a sensitive column in another coding counts as a use of it; a mere proxy does not."""

import numpy as np
import pandas as pd
import pytest

import fairness
from fairness.auditing.recodings import recodes
from fairness.auditing.screening import levels
from fairness.promotion.compliance import uses_too_much
from fairness.promotion.rules import check_verdict
from fairness.report.summary import is_unfit
from tests.samples import loan_settings, loans

RNG, ROWS = np.random.default_rng(0), 3000
GROUP = RNG.choice(4, ROWS, p=[0.5, 0.25, 0.15, 0.1])
NOISE, AGE = RNG.integers(0, 3, ROWS), RNG.integers(18, 80, ROWS)
BAND = np.searchsorted([30, 60], AGE, side="right")


@pytest.mark.parametrize(
    ("values", "groups", "extent"),
    [
        (10 - GROUP, GROUP, "wholly"),
        (3 * GROUP + NOISE, GROUP, "wholly"),
        (GROUP == 2, GROUP, "wholly"),
        (np.where(RNG.random(ROWS) < 0.02, NOISE, GROUP), GROUP, "wholly"),
        (np.where(GROUP == 1, NOISE, GROUP), GROUP, "wholly"),
        (GROUP, np.where(NOISE == 0, -1, GROUP), "wholly"),
        (2024 - AGE, BAND, "wholly"),
        (AGE > 45, BAND, "wholly"),
        (np.where((GROUP > 1) & (NOISE == 0), AGE % 5, np.nan), GROUP, "partly"),
        (np.where(NOISE == 0, GROUP, 9), GROUP, "partly"),
        (NOISE, GROUP, None),
        (np.where(NOISE == 0, AGE, np.nan), GROUP, None),
        (2.5 * (GROUP == 0) + RNG.normal(size=ROWS), (GROUP == 0).astype(int), None),
        ((AGE - 18) * RNG.uniform(0.5, 1, ROWS), BAND, None),
        (GROUP, np.full(ROWS, -1), None),
    ],
)
def test_what_is_a_recoding(values, groups, extent):
    values = values.astype(float)
    assert recodes(values, levels(values, False), groups) == extent


def test_a_value_for_each_row_tells_nothing():
    assert recodes(np.arange(ROWS, dtype=float), np.arange(ROWS), GROUP) is None


def audited(frame, **settings):
    return fairness.audit(frame, loan_settings(mitigation={"methods": []}) | settings)


def test_a_model_that_reads_one_is_not_said_to_use_nothing():
    frame = loans(1500)
    assert audited(frame).winner.sensitive_use == "none"
    whole = audited(frame.assign(title=frame.sex.map({"male": 1, "female": 2})))
    assert whole.winner.sensitive_use == "prediction" and uses_too_much(whole, whole.settings)
    assert any("'title'" in warning and "not promoted" in warning for warning in whole.warnings)
    part = audited(frame.assign(leave=pd.Series(frame.years).where((frame.sex == "female") & (frame.years < 12))))
    assert part.winner.sensitive_use == "inferred" and not uses_too_much(part, part.settings)


@pytest.mark.parametrize(("allowed", "promotable"), [("training", False), ("inferred", False), ("prediction", True)])
def test_a_pass_is_promotable_only_within_the_allowed_use(allowed, promotable):
    result = audited(
        loans(1500).assign(title=lambda rows: rows.sex.str.upper()),
        require=[{"constraint": "demographic_parity", "by": "sex", "max_gap": 0.9}],
        mitigation={"methods": [], "sensitive_use": allowed},
    )
    assert (result.verdict, result.promotable, is_unfit(result)) == ("pass", promotable, not promotable)
    refusal = check_verdict(result.but(model_uri="models:/logged"))
    assert (refusal and refusal.codes) == (None if promotable else ["exceeds_sensitive_use"])


def test_a_given_score_does_not_read_the_columns_beside_it():
    frame = loans(1500).assign(title=lambda rows: rows.sex.str.upper())
    result = fairness.audit(frame, loan_settings() | {"model": {"score": "skill", "threshold": 0}})
    assert result.baseline.sensitive_use == "none"
    assert [each.recodes for each in result.data.stand_ins if each.feature == "title"] == ["wholly"]
