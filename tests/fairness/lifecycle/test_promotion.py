"""The rules of promotion."""

import pytest

from fairness.config.schema import Config
from fairness.lifecycle.promotion import check_verdict, unmet_limits, weigh
from fairness.results.audit import AuditResult, ChampionComparison
from tests.data_files import ROOT
from tests.projects import parity
from tests.samples import loan_settings

FROZEN = AuditResult.model_validate_json((ROOT / "tests/frozen/format-1/result.json").read_bytes())


def with_winner(audit, **changes):
    return audit.but(candidates=[audit.baseline, audit.winner.but(**changes)])


FINDING = FROZEN.winner.assessment.required[0].but(low=0.0, high=0.08)
AUDIT = with_winner(FROZEN, assessment=FROZEN.winner.assessment.but(constraints=[FINDING])).but(config=loan_settings())
BETTER_CHAMPION = {
    "version": "1", "problem": None, "rows": 900, "metric": "accuracy", "champion_score": 0.8, "challenger_score": 0.7,
    "champion_is_better": True, "champion_verdict": "pass", "champion_uses_too_much": False, "may_have_seen_rows": None,
    "champion_uses_dropped": [],
}  # fmt: skip


@pytest.mark.parametrize(
    ("changes", "met"),
    [
        ({}, True),
        ({"require": parity(0.08)}, True),
        ({"require": parity(0.07)}, False),
        ({"require": [{"constraint": "demographic_parity", "by": "region", "max_gap": 0.5}]}, False),
        ({"require": [*parity(0.15), {"constraint": "equalized_odds", "by": "sex", "max_gap": 0.5}]}, False),
        ({"confidence": 0.99}, False),
        ({"confidence": 0.9}, True),
        ({"mitigation": {"sensitive_use": "training"}}, False),
        ({"data": {"max_unknown": 0.01}}, False),
        ({"data": {"merge": {"sex": {"all": ["male", "female"]}}}}, False),
        ({"data": {"label": "repaid"}}, False),
        ({"data": {"sensitive": ["sex", "job"]}}, False),
        ({"data": {"drop": ["club"]}}, False),
        ({"data": {"repeats": "copies"}}, False),
        ({"planned_audits": 12}, False),
        ({"mitigation": {"max_drop": 0.0}}, False),
        ({"mitigation": {"max_drop": 0.5}}, True),
        ({"data": {"path": "elsewhere.csv"}, "seed": 4}, True),
    ],
)
def test_an_earlier_pass_counts_only_if_it_shows_the_current_limits(changes, met):
    assert (not unmet_limits(AUDIT, Config.model_validate(loan_settings(**changes)))) == met


def test_a_pass_that_is_near_constant_or_not_logged_is_refused():
    assert check_verdict(AUDIT) is None
    assert check_verdict(AUDIT.but(model_uri=None)).cause == "not_logged"
    assert check_verdict(with_winner(AUDIT, beats_constant=False)).cause == "near_constant"


@pytest.mark.parametrize(
    ("changes", "uncompared", "cause"),
    [
        ({}, False, "less_accurate"),
        ({}, True, "less_accurate"),
        ({"champion_is_better": False}, False, None),
        ({"champion_verdict": "inconclusive"}, False, None),
        ({"champion_uses_too_much": True}, False, None),
        ({"champion_uses_dropped": ["leak"]}, False, "less_accurate"),
        ({"champion_uses_dropped": ["leak"]}, True, None),
        ({"may_have_seen_rows": "another recipe"}, False, "less_accurate"),
        ({"may_have_seen_rows": "another recipe"}, True, None),
        ({"problem": "it is gone"}, False, "uncompared"),
        ({"problem": "it is gone"}, True, None),
    ],
)
def test_the_comparison_decides(changes, uncompared, cause):
    ruling = weigh(AUDIT, ChampionComparison(model_uri=None, **BETTER_CHAMPION | changes), uncompared)
    assert ruling.cause == cause
    assert ("may have been trained on" in " ".join(ruling.reasons)) == ("may_have_seen_rows" in changes)


def test_a_lottery_of_an_earlier_release_is_refused_under_the_default_guard():
    lottery, config = with_winner(AUDIT, drawn_share=0.54), Config.model_validate(loan_settings())
    assert "max_drawn_share is 0.05" in unmet_limits(lottery, config)[0]
    assert not unmet_limits(lottery, Config.model_validate(loan_settings(mitigation={"max_drawn_share": 1})))
