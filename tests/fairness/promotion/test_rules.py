"""The rules of promotion."""

import pytest

import fairness
from fairness.auditing.preparation import prepare
from fairness.auditing.roles import frame_as_data
from fairness.config.schema import Config
from fairness.promotion.champion import Champion, compare_models
from fairness.promotion.history import History, StoredRun, compare_runs
from fairness.promotion.rules import check_verdict, unmet_limits, weigh
from fairness.report.comparison import requirements
from fairness.results.audit import AuditResult, ChampionComparison, LinedUpRule
from tests.data_files import ROOT
from tests.projects import fair_loans, parity
from tests.samples import loan_settings

FROZEN = AuditResult.model_validate_json((ROOT / "tests/frozen/format-1/result.json").read_bytes())


def with_winner(audit, **changes):
    return audit.but(candidates=[audit.baseline, audit.winner.but(**changes)])


FINDING = FROZEN.winner.assessment.required[0].but(low=0.0, high=0.08)
AT_SAME_VOLUME = FROZEN.winner.assessment.but(constraints=[FINDING], overall=FROZEN.baseline.assessment.overall)
AUDIT = with_winner(FROZEN, assessment=AT_SAME_VOLUME).but(config=loan_settings())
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
        ({"require": [{**parity(0.15)[0], "within": "job"}]}, False),
        ({"data": {"time": "applied"}}, False),
        ({"data": {"test_path": "holdout.csv"}}, False),
        ({"mitigation": {"select_share": 0.2}}, False),
        ({"model": {"threshold": 0.3}}, False),
        ({"model": {"kind": "random_forest", "threshold": 0.3}}, True),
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
        ({"champion_breaks": ["it draws"]}, False, None),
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
    assert ("champion_saw_rows" in ruling.codes) == ("may_have_seen_rows" in changes)


def test_a_lottery_of_an_earlier_release_is_refused_under_the_default_guard():
    lottery, config = with_winner(AUDIT, drawn_share=0.54), Config.model_validate(loan_settings())
    assert "max_drawn_share is 0.05" in unmet_limits(lottery, config)[0]
    assert not unmet_limits(lottery, Config.model_validate(loan_settings(mitigation={"max_drawn_share": 1})))


def test_an_earlier_pass_that_moved_the_volume_is_refused_under_the_default_guard():
    moved = with_winner(AUDIT, assessment=AT_SAME_VOLUME.but(overall=FROZEN.winner.assessment.overall))
    assert "from 43.6% to 50.8%" in unmet_limits(moved, Config.model_validate(loan_settings()))[0]
    assert not unmet_limits(moved, Config.model_validate(loan_settings(mitigation={"max_volume_change": 0.1})))


def test_a_pass_within_strata_is_no_pass_without_them():
    adjusted = with_winner(AUDIT, assessment=AUDIT.winner.assessment.but(constraints=[FINDING.but(within=["job"])]))
    assert unmet_limits(adjusted, Config.model_validate(loan_settings()))
    within = [{**parity(0.15)[0], "within": "job"}]
    assert not unmet_limits(adjusted, Config.model_validate(loan_settings(require=within)))
    runs = [
        StoredRun(str(number), "", "finished", audit.but(config=FROZEN.config))
        for number, audit in enumerate((AUDIT, adjusted))
    ]
    assert [each.within for each in requirements(compare_runs(History("loans", runs, None, None, 0)))] == [["job"], []]


def test_a_tighter_limit_needs_a_new_audit_where_the_bound_does_not_tell_all():
    assessment, winner = AUDIT.winner.assessment, AUDIT.winner
    rule = LinedUpRule(
        method="frontier", sensitive_use="none", development=winner.development, verdict="pass", shipped=True
    )
    small = assessment.groups[0].but(by=["sex"], group=["other"], left_out=True)
    for audit in (
        AUDIT.but(line=[rule.but(shipped=False), rule]),
        with_winner(AUDIT, assessment=assessment.but(groups=[*assessment.groups, small])),
        with_winner(AUDIT, assessment=assessment.but(unknown={"sex": assessment.rows // 10})),
    ):
        tighter, same = (
            loan_settings(require=parity(gap), data={"blanks": "at_random"}) for gap in (0.08, FINDING.limit)
        )
        assert unmet_limits(audit, Config.model_validate(tighter))
        assert not unmet_limits(audit, Config.model_validate(same))


@pytest.mark.parametrize(
    ("audited", "now", "unmet"),
    [(None, "worst_case", True), ("sampled", "at_random", True), ("worst_case", "sampled", False)],
)
def test_a_pass_with_blanks_does_not_stand_under_a_declaration_that_assumes_less(audited, now, unmet):
    config = Config.model_validate(loan_settings(require=parity(FINDING.limit), data={"blanks": now}))
    for unknown in (0, 5):
        audit = with_winner(AUDIT, assessment=AUDIT.winner.assessment.but(unknown={"sex": unknown}, blanks=audited))
        assert bool(unmet_limits(audit, config)) == (unmet and unknown > 0)


@pytest.mark.slow
def test_a_champion_that_is_a_lottery_or_ignores_the_capacity_blocks_no_challenger():
    rows, plain = fair_loans(), loan_settings(mitigation={"methods": []})
    best = fairness.audit(rows, plain)

    def ruling(champion, settings):
        audit = fairness.audit(rows, settings)
        splits = prepare(frame_as_data(rows, audit.settings.data), audit.settings)
        comparison = compare_models(splits, audit.model, audit, Champion("1", "", best.model, champion))
        assert comparison.champion_is_better and comparison.champion_verdict == "pass"
        return weigh(audit, comparison, uncompared=False)

    rough = loan_settings(mitigation={"methods": []}, data={"drop": ["skill"]})
    assert ruling(best, rough).cause == "less_accurate"
    lottery = best.but(candidates=[best.winner.but(drawn_share=0.54)], config=plain)
    assert ruling(lottery, rough).codes[-1] == "champion_not_allowed"
    assert ruling(best, loan_settings(mitigation={"methods": [], "select_share": 0.2})).cause is None
