"""What shipping an audit's winner does: its figures, and that every medium says so."""

import html
from dataclasses import replace

import numpy as np
import pytest

import fairness
from fairness.auditing.decision import decide
from fairness.auditing.pipeline import train
from fairness.auditing.result import audit_result
from fairness.config.schema import Config
from fairness.mitigation.methods import run_method
from fairness.promotion.history import History, StoredRun, compare_runs
from fairness.promotion.rules import Ruling, weigh, with_caveats
from fairness.report.card import card_markdown, model_card
from fairness.report.pages import comparison_page, report_page
from fairness.report.terminal import audit_text, comparison_text
from fairness.results.audit import AuditResult, LevellingDown
from fairness.results.reasons import describe, reason
from fairness.results.shipping import WidenedGap
from fairness.results.shipping_wording import describe_shipping
from fairness.results.validation import Validation
from tests.fairness.helpers import split
from tests.samples import loan_settings, loans, wage_settings, wages

WORDS = {"favourable": "funded", "unfavourable": "declined"}


def risks(rows=9000):
    """A risk score for an adverse label, with weights, and some rows that have no label."""
    frame, rng = loans(rows), np.random.default_rng(1)
    odds = -2.2 * frame.skill - 1.2 * np.where(frame.sex == "male", 1, -1)
    return frame.drop(columns="approved").assign(
        risk=1 / (1 + np.exp(-odds)),
        default=frame.approved.map({"yes": "no", "no": "yes"}).mask(rng.random(rows) < 0.1),
        stands_for=rng.integers(1, 4, rows),
    )


def risk_settings(**data):
    roles = {"label": "default", "positive_is": "adverse", "weight": "stands_for", "outcomes": WORDS} | data
    settings = loan_settings(data=roles, mitigation={"sensitive_use": "prediction"})
    return settings | {"model": {"score": "risk", "threshold": 0.5}}


def repaired(frame, settings, method="frontier", **impact):
    """An audit whose winner is this method's model, whichever would have won, with these changes to its `impact`."""
    splits = split(frame, settings)
    baseline = train(splits.development)
    decision = decide(splits, baseline, [run_method(method, splits.development, baseline)])
    winner = next(each for each in decision.candidates if each.name == method)
    winner = winner.but(impact=winner.impact.but(**impact))
    decision = replace(decision, winner=winner, candidates=[decision.candidates[0], winner])
    return splits, audit_result(Config.model_validate(settings), Validation.of([]), splits, decision)


@pytest.fixture(scope="module")
def audited():
    return repaired(risks(), risk_settings())


@pytest.fixture(scope="module")
def audit(audited):
    return audited[1].but(verdict="pass")


def media(result):
    """What the terminal, the report's verdict, the notebook, the card and a promotion say."""
    verdict = report_page(result).partition('id="verdict"')[2].partition("</section>")[0]
    card = " ".join(line for section in model_card(result).sections for line in section.lines)
    promotion = " ".join(with_caveats(weigh(result, None, False), result, None, None).reasons)
    texts = audit_text(result), html.unescape(verdict), html.unescape(result._repr_html_()), card, promotion
    return [" ".join(text.split()) for text in texts]


def test_the_figures_are_those_of_the_served_models_on_all_test_rows(audited):
    splits, result = audited
    rows = splits.gate.frame.assign(
        before=lambda frame: result.models["baseline"].predict(frame) == "no",
        after=lambda frame: result.model.predict(frame) == "no",
        labelled=splits.gate.frame.default.notna(),
        defaulted=splits.gate.labels == 1,
    )
    assert [each.group for each in result.shipping.groups] == [["female"], ["male"]]
    for effect, own in zip(
        [result.shipping, *result.shipping.groups], [rows, *dict([*rows.groupby("sex")]).values()], strict=True
    ):
        counts = len(own), (own.after & ~own.before).sum(), (own.before & ~own.after).sum()
        assert (effect.n, effect.gained, effect.lost) == counts
        for side in ("before", "after"):
            funded = own[own[side] & own.labelled]
            assert getattr(effect.favourable_share, side) == pytest.approx(
                np.average(own[side], weights=own.stands_for)
            )
            assert getattr(effect.outcome_rate, side) == pytest.approx(
                np.average(funded.defaulted, weights=funded.stands_for)
            )
    assert result.shipping.changed_unlabelled == ((rows.before != rows.after) & ~rows.labelled).sum() > 0
    assert result.shipping.favourable_share.after == pytest.approx(result.winner.assessment.favourable_share)
    assert AuditResult.model_validate_json(result.model_dump_json()).shipping == result.shipping


def test_every_medium_says_it_once_in_the_users_words(audited):
    result = audited[1]
    shipping, sentences = result.shipping, describe_shipping(result)
    volume, rate = shipping.favourable_share, shipping.outcome_rate
    assert f"share funded from {volume.before:.1%} to {volume.after:.1%}" in sentences[0]
    assert f"default is yes for {rate.before:.1%} before and {rate.after:.1%} after" in sentences[0]
    assert f"female: {shipping.groups[0].gained:,} gain, {shipping.groups[0].lost:,} lose" in sentences[1]
    [precision] = [gap for gap in shipping.widened if (gap.constraint, gap.by) == ("predictive_parity", ["sex"])]
    assert f"predictive parity by sex from {precision.before:.3f} to {precision.after:.3f}" in sentences[2]
    assert not any(gap.constraint == "demographic_parity" and gap.by == ["sex"] for gap in shipping.widened)
    for text in media(result):
        assert [text.count(sentence) for sentence in sentences] == [1] * len(sentences)
        assert "selection rate" not in text
    table = report_page(result).partition('id="impact"')[2].partition("</section>")[0]
    assert f"{volume.before:.1%} → {volume.after:.1%}" in table and "Predictive parity by sex" in table


def test_each_widened_gap_is_named_once(audit):
    def gap(constraint, after, **ends):
        ends = {"by": ["sex"], "highest": ["female"], "lowest": ["male"]} | ends
        return WidenedGap(constraint=constraint, before=0.0, after=after, rate="tpr", least_growth=0.1, **ends)

    joint = {"by": ["sex", "region"], "highest": ["female", "north"], "lowest": ["male", "south"]}
    widened = [
        gap("equalized_odds", 0.3),
        gap("true_positive_rate_parity", 0.3),
        gap("true_positive_rate_parity", 0.4, **joint),
        gap("error_rate_parity", 0.2, **joint),
    ]
    assert describe_shipping(audit.but(shipping=audit.shipping.but(widened=widened)))[2].endswith(
        ": equalized odds by sex from 0.000 to 0.300; "
        "error rate parity by sex and region (female / north against male / south) from 0.000 to 0.200."
    )


def test_a_winner_that_did_not_pass_only_would(audit):
    for verdict in ("pass", "inconclusive"):
        sentences = describe_shipping(audit.but(verdict=verdict))[:3]
        assert ["would" in each for each in sentences] == [verdict != "pass"] * 3


def test_a_refusal_by_the_champion_does_not_say_what_ships(audit):
    assert with_caveats(Ruling([], "less_accurate"), audit, None, None).reasons == []


@pytest.mark.slow
def test_levelling_down_is_said_with_it():
    cause = reason("levelling_down", rate="selection_rate", by=["sex"], groups=[["male"]])
    flag = LevellingDown(
        constraint="demographic_parity", by=["sex"], groups=[["male"]], note=describe(cause), cause=cause
    )
    for flags in ([flag], []):
        _, result = repaired(risks(3000), risk_settings(), levelling_down=flags)
        texts = media(result)
        assert [text.count("Levelling down: the gap in share declined by sex") for text in texts] == [len(flags)] * 5
        assert ("No levelling down" in texts[3]) == (not flags) and flag.note not in texts[0]


def test_a_winning_baseline_changes_nothing():
    result = fairness.audit(risks(3000), risk_settings(outcomes=None) | {"mitigation": {"methods": []}})
    [sentence] = describe_shipping(result)
    assert "nothing changes" in sentence and sentence in result.summary
    assert (
        f"{result.shipping.favourable_share.after:.1%} of the test rows are given the favourable decision" in sentence
    )
    assert (result.shipping.gained, result.shipping.lost, result.shipping.widened) == (0, 0, [])


def test_a_winner_that_does_without_a_feature_is_set_against_the_whole_baseline():
    _, result = repaired(loans(), loan_settings(mitigation={"methods": ["feature_search"]}), "feature_search")
    winner = result.winner
    assert winner.without and result.shipping.gained == sum(each.gained for each in winner.impact.groups[:2]) > 0


def test_a_regressor_has_none():
    result = fairness.audit(wages(1500), wage_settings(mitigation={"methods": []}))
    assert result.shipping is None and describe_shipping(result) == []
    assert "cut-off" not in card_markdown(model_card(result))


def test_a_comparison_gives_each_candidates_volume(audit):
    comparison = compare_runs(History("loans", [StoredRun("a" * 32, audit.created, "finished", audit)], None, None, 0))
    share = f"{audit.shipping.favourable_share.after:.1%}"
    assert "funded" in comparison_text(comparison).splitlines()[0] and share in comparison_text(comparison)
    assert "<th>Funded</th>" in comparison_page(comparison) and share in comparison_page(comparison)


@pytest.mark.slow
def test_the_users_words_stay_text():
    words = {"favourable": "<u>in</u>", "unfavourable": "$\\x$ *out*"}
    _, result = repaired(risks(3000), risk_settings(outcomes=words))
    for page in (report_page(result), result._repr_html_()):
        assert "<u>" not in page and "&lt;u&gt;in" in page
    card = card_markdown(model_card(result))
    assert "<u>" not in card and "*out*" not in card and r"\*out\*" in card
    assert result.winner.assessment.plot()._repr_png_()


@pytest.mark.parametrize(("limit", "drawn"), [({"max_gap": 0.15}, 1), ({"min_ratio": 0.7}, 2)])
@pytest.mark.slow
def test_the_report_folds_away_the_trade_offs_that_are_not_required(limit, drawn):
    require = [{"constraint": "demographic_parity", "by": "sex", **limit}]
    page = report_page(fairness.audit(loans(2000), loan_settings(require=require)))
    shown, _, folded = page.partition('id="trade-off"')[2].partition('<details id="other-trade-offs">')
    assert shown.count("<figcaption>") == shown.count("<figcaption>Demographic parity by sex") == drawn
    assert "curve, aimed at" in shown and "<figcaption>Equalized odds by sex" in folded
