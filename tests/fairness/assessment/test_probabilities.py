"""Groups that are known as probabilities: only true answers carry a verdict, and the probabilities sharpen it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from fairness import InputError, assess
from fairness.assessment.answer_rates import are_selective
from fairness.assessment.decisions import Decisions
from fairness.assessment.findings import measure
from fairness.assessment.limits import Limit
from fairness.assessment.missing import as_measured, measure_with_blanks
from fairness.assessment.post_strata import corrected_memberships, for_contrasts
from fairness.assessment.proxy_estimates import Prospect, answers_to_settle
from fairness.assessment.samples import Sample
from fairness.constraints import SELECTION
from fairness.data.cohort import build_cohort
from fairness.data.groups import Grouping
from fairness.results.verdict_wording import describe_verdict

FOUR_FIFTHS = [{"constraint": "demographic_parity", "by": "race", "min_ratio": 0.8}]
LIMIT = Limit("demographic_parity", ("race",), "ratio", 0.8, required=True)


@dataclass
class Rows:
    members: np.ndarray
    chances: np.ndarray
    approved: np.ndarray
    draws: np.ndarray

    def answers(self, rate):
        return pd.Series(np.where(self.members, "Black", "White"), name="race").where(self.draws < rate)

    def assess(self, rate=0.1, outputs=None, labels=None, **settings):
        given = {"race": pd.DataFrame({"Black": self.chances, "White": 1 - self.chances})}
        settings = {"constraints": FOUR_FIFTHS, "blanks": "sampled", "group_probabilities": given} | settings
        return assess(labels, self.approved if outputs is None else outputs, self.answers(rate), **settings)

    def evidence(self, rate=0.1, proxy=True):
        codes, chances = np.where(self.draws < rate, self.members, -1), np.c_[1 - self.chances, self.chances]
        grouping = Grouping(("race",), codes, (("White",), ("Black",)), probabilities=chances if proxy else None)
        return Decisions(build_cohort(None, [grouping], (), blanks="sampled"), self.approved.astype(np.int8)), grouping

    def verdict(self, rate=0.1, proxy=True):
        return measure_with_blanks(LIMIT, *self.evidence(rate, proxy), "sampled", 0.2).verdict


def rows(ratio, seed=0, size=10_000, tuning=0.0):
    """A fifth are approved at `ratio` times the others' rate. With `tuning`, those approved look more like members."""
    rng = np.random.default_rng(seed)
    members = rng.random(size) < 0.2
    approved = rng.random(size) < np.where(members, 0.5 * ratio, 0.5)
    signal = rng.normal(size=size) + 2.26 * members + tuning * (approved - 0.5)
    return Rows(members, expit(2.26 * signal - 2.26**2 / 2 + np.log(0.25)), approved, rng.random(size))


def test_a_model_tuned_on_the_proxy_fools_both_estimates_and_not_the_verdict():
    tuned = rows(0.65, size=30_000, tuning=0.5)
    [finding] = tuned.assess().required
    assert min(finding.proxy.weighted.low, finding.proxy.regression.low) > 0.8
    assert finding.verdict == "fail"
    assert finding.low < 0.65 < finding.high
    assert tuned.assess(rate=0).verdict == "inconclusive"


@pytest.mark.usefixtures("requirements_only")
def test_wrong_verdicts_at_the_limit_are_rare():
    verdicts = [rows(0.8, seed, size=4000, tuning=0.5).verdict(0.2) for seed in range(300)]
    assert 0.01 < verdicts.count("pass") / 300 < 0.07
    assert verdicts.count("fail") / 300 < 0.05


@pytest.mark.slow
def test_the_probabilities_add_true_passes():
    samples = [rows(0.93, seed) for seed in range(100)]
    passes = [np.mean([each.verdict(proxy=proxy) == "pass" for each in samples]) for proxy in (True, False)]
    assert passes[0] > passes[1] + 0.15


def test_answers_may_be_drawn_by_decision_and_by_probability():
    drawn = rows(0.7, size=60_000, tuning=0.8)
    [finding] = drawn.assess(np.where(drawn.chances > 0.3, 0.5, 0.1) * np.where(drawn.approved, 1, 0.5)).required
    assert finding.value == pytest.approx(0.7, abs=0.04)
    assert finding.proxy.answers_alone.low > 0.74


def test_cells_too_small_to_cut_do_not_mix_rows_that_were_asked_at_different_rates():
    settings = {"constraints": [FOUR_FIFTHS[0] | {"within": "branch"}], "strata": {"branch": np.arange(30_000) // 1000}}
    values = []
    for seed in range(6):
        drawn = rows(0.7, seed, size=30_000)
        drawn.approved &= np.arange(30_000) % 2 == 0
        values.append(drawn.assess(np.where(drawn.chances > 0.5, 0.25, 0.05), **settings).required[0].value)
    assert np.mean(values) == pytest.approx(0.7, abs=0.07)


def test_answers_may_be_drawn_by_the_label_under_a_limit_on_calibration():
    sample, rng = rows(1.0, size=30_000), np.random.default_rng(1)
    scores = rng.uniform(0.2, 0.7, 30_000)
    labels, limit = rng.random(30_000) < scores, {"constraints": "calibration", "max_gap": 0.1, "threshold": 0.5}
    assert sample.assess(np.where(labels, 0.6, 0.2), scores, labels, **limit).verdict == "pass"


def test_answers_may_be_drawn_by_a_named_cut_off_of_an_amount():
    sample = rows(1.0, size=60_000)
    amounts = np.random.default_rng(1).normal(-0.3 * sample.members)
    limit = {"constraints": "demographic_parity", "max_gap": 0.03, "amounts": True, "threshold": 1.28}
    [finding] = sample.assess(np.where(amounts >= 1.28, 0.05, 0.3), amounts, **limit).required
    assert finding.value == pytest.approx(0.043, abs=0.015)


@pytest.mark.parametrize("answer_on", ["first row", "all rows, if one was drawn"])
def test_people_with_several_rows_may_be_asked_once(answer_on):
    people, rng = rows(1.0, size=20_000), np.random.default_rng(1)
    ids = np.arange(20_000).repeat(np.where(rng.random(20_000) < 0.2, 8, 1))
    sample = Rows(*(each[ids] for each in vars(people).values()))
    sample.approved = rng.random(len(ids)) < np.where(sample.members & (np.bincount(ids)[ids] > 1), 0.4, 0.8)
    drawn = np.bincount(ids, rng.random(len(ids)) < np.where(sample.approved, 0.05, 0.3))[ids] > 0
    rate = 0.3 * (np.diff(ids, prepend=-1) > 0) if answer_on == "first row" else drawn
    assert sample.assess(rate, ids=ids).required[0].value == pytest.approx(2 / 3, abs=0.04)


def test_one_survey_may_give_both_answers_and_labels():
    fair = rows(1.0, size=30_000)
    labels = np.where(fair.draws < 0.1, np.arange(30_000) % 2, np.nan)
    assert fair.assess(labels=labels).verdict == "pass"


def test_undeclared_answers_fail_only_if_the_corrected_ones_do():
    for ratio, verdict in ((0.85, "inconclusive"), (0.6, "fail")):
        sample = rows(ratio, size=60_000)
        sample.approved = np.random.default_rng(1).random(60_000) < 0.8 * np.where(sample.members, ratio, 1)
        [finding] = sample.assess(np.where(sample.approved, 0.05, 0.6), blanks="worst_case").required
        assert finding.verdict == verdict
        assert finding.proxy.answers_alone.clearly_beyond


def test_answers_may_be_drawn_by_the_decisions_that_a_repair_replaces():
    repaired = rows(0.7, size=60_000)
    before = repaired.approved & ~(repaired.members & (np.arange(60_000) % 3 == 0))
    evidence, grouping = repaired.evidence(np.where(before, 0.05, 0.3))
    told = Decisions(replace(evidence.cohort, drawn_by=before.astype(int)), evidence.outputs)
    values = [measure_with_blanks(LIMIT, each, grouping, "sampled", 0.2).value for each in (evidence, told)]
    assert values[0] > 0.8
    assert values[1] == pytest.approx(0.7, abs=0.04)


def test_those_who_were_never_asked_count_the_worst_way():
    fair = rows(1.0, size=30_000)
    assert fair.assess(0.3).verdict == "pass"
    [finding] = fair.assess(0.3 * (fair.chances > 0.3)).required
    assert (finding.verdict, finding.cause.code) == ("inconclusive", "blanks")


def test_answers_need_a_declaration():
    fair = rows(1.0, size=30_000)
    [finding] = fair.assess(blanks="worst_case").required
    assert (finding.verdict, finding.cause.code) == ("inconclusive", "answers_undeclared")
    assert finding.cause.data["sampled"] == finding.cause.data["at_random"] == "pass"
    result = fair.assess(blanks="at_random")
    assert result.verdict == "pass"
    assert "leaving out" not in describe_verdict(result)[0]


def test_volunteers_may_answer_by_group_or_by_decision_but_not_by_both():
    barred = []
    for fair in (rows(1.0, seed, tuning=0.5) for seed in range(100)):
        by_group, by_decision = np.where(fair.members, 0.4, 0.2), np.where(fair.approved, 1.0, 0.5)
        barred.append([are_selective(*fair.evidence(rate)) for rate in (by_group, by_decision, by_group * by_decision)])
    by_one, by_both = np.split(np.mean(barred, axis=0), [2])
    assert by_one.max() < 0.12
    assert by_both > 0.95


def test_volunteers_cannot_buy_a_pass():
    unfair = rows(0.7, size=30_000)
    shy = np.where(unfair.members & ~unfair.approved, 0.08, 0.2)
    [finding] = unfair.assess(shy, blanks="at_random").required
    assert finding.low > 0.8
    assert (finding.verdict, finding.cause.code) == ("inconclusive", "selective_answers")


def test_uneven_answers_that_are_declared_sampled_get_a_warning():
    fair = rows(1.0)
    assert not fair.assess().warnings
    assert "differs by the likeliest group" in fair.assess(np.where(fair.members, 0.05, 0.15)).warnings[0]


def test_rows_with_neither_answer_nor_probabilities_are_blanks():
    fair = rows(1.0, size=30_000)
    fair.chances[:12_000] = np.nan
    assert fair.assess().verdict == "pass"
    assert fair.assess(blanks="at_random").required[0].cause.code == "too_many_blanks"


def test_with_no_answers_there_are_estimates_and_no_verdict():
    unfair = rows(0.5, size=30_000)
    given = {"race": {"Black": 100 * unfair.chances}}
    result = assess(None, unfair.approved, None, constraints=FOUR_FIFTHS, group_probabilities=given)
    [finding] = result.required
    assert (result.verdict, finding.cause.code, finding.value) == ("inconclusive", "no_answers", None)
    weighted, regression = finding.proxy.weighted, finding.proxy.regression
    rates = [np.average(unfair.approved, weights=each) for each in (unfair.chances, 1 - unfair.chances)]
    assert weighted.value == pytest.approx(rates[0] / rates[1])
    line = np.polyfit(unfair.chances, unfair.approved, 1)
    assert regression.value == pytest.approx(line.sum() / line[1])
    assert regression.low < 0.5 < regression.high < weighted.low
    assert "Both estimates are beyond the limit" in describe_verdict(result)[1]


@pytest.mark.parametrize(("ratio", "aim"), [(0.95, "pass"), (0.6, "fail")])
@pytest.mark.slow
def test_the_answers_that_are_said_to_be_needed_settle_it(ratio, aim):
    need = rows(ratio, size=400_000).assess(rate=0).required[0].proxy
    assert need.answers_needed.to == aim
    verdicts = [rows(ratio, seed, size=20_000).verdict(need.answers_needed.answers / 20_000) for seed in range(60)]
    assert 0.65 < verdicts.count(aim) / 60 < 0.97


def test_more_answers_are_needed_where_more_pairs_must_pass():
    def needed(groups):
        size, grouping = np.full(groups, 5000.0), Grouping(("race",), np.arange(groups), tuple(zip("abcd"))[:groups])
        equal = Sample("selection_rate", size, size, np.full(groups, 0.5), np.full(groups, 0.5))
        part, aim = answers_to_settle(LIMIT, [Prospect(equal, np.ones(groups))], grouping)
        answers, rng = round(5000 * part), np.random.default_rng(0)
        drawn = [rng.binomial(answers, equal.mean) / answers for _ in range(400)]
        samples = (replace(equal, effective=size * part, mean=each, square=each) for each in drawn)
        assert np.mean([measure(LIMIT, [each], grouping).verdict == aim for each in samples]) == pytest.approx(
            0.8, abs=0.06
        )
        return answers

    assert needed(4) > 1.3 * needed(2)


def test_probabilities_that_tell_nothing_give_no_regression():
    flat = rows(0.9)
    flat.chances[:] = 0.2
    proxy = flat.assess(rate=0).required[0].proxy
    assert proxy.regression is None
    assert proxy.weighted.value == pytest.approx(1)


def test_the_match_shows_a_miscalibrated_proxy():
    sample = rows(0.9, size=20_000)
    sample.chances = np.sqrt(sample.chances)
    [match] = sample.assess().proxies
    black = match.groups[0]
    assert black.answered_share == pytest.approx(0.2, abs=0.02)
    assert black.mean_probability > 0.3
    assert black.auc == pytest.approx(0.945, abs=0.015)


def test_order_and_counts_change_nothing():
    sample = rows(0.9)
    frame = pd.DataFrame({"p": sample.chances.round(2), "approved": sample.approved, "race": sample.answers(0.2)})
    table = frame.value_counts(dropna=False).reset_index()

    def judged(own, **settings):
        settings |= {"blanks": "sampled", "group_probabilities": {"race": {"Black": own.p}}}
        return assess(None, own.approved, own.race, constraints=FOUR_FIFTHS, **settings).required[0]

    plain = judged(frame)
    for other in (judged(frame.sample(frac=1, random_state=0)), judged(table, counts=table["count"])):
        for ours, theirs in ((plain, other), (plain.proxy.regression, other.proxy.regression)):
            assert [theirs.value, theirs.low, theirs.high] == pytest.approx([ours.value, ours.low, ours.high])


def test_a_persons_further_rows_add_no_evidence():
    once = rows(0.9, size=6000)
    thrice = Rows(*(each.repeat(3) for each in vars(once).values()))
    one, three = once.assess(0.2).required[0], thrice.assess(0.2, ids=np.arange(18_000) // 3).required[0]
    assert three.high - three.low == pytest.approx(one.high - one.low, rel=0.1)


@pytest.mark.parametrize(
    "limit", [{"constraint": "mean_parity", "min_ratio": 0.9}, {"constraint": "demographic_parity", "max_gap": 0.1}]
)
@pytest.mark.slow
def test_amounts_are_judged_more_closely_than_on_the_answers_alone(limit):
    sample = rows(1.0, size=20_000)
    amounts = np.random.default_rng(1).lognormal(np.log(0.7) * sample.members, 0.5)
    [finding] = sample.assess(outputs=amounts, amounts=True, constraints=[{"by": "race"} | limit]).required
    assert finding.verdict == "fail"
    assert finding.low < (0.7 if "min_ratio" in limit else 0.279) < finding.high
    assert finding.high - finding.low < finding.proxy.answers_alone.high - finding.proxy.answers_alone.low


def test_corrected_memberships_give_the_corrected_rates():
    evidence, grouping = rows(0.8, tuning=0.5).evidence()
    memberships = corrected_memberships(evidence.cohort, grouping, evidence.outputs)
    corrected = as_measured(evidence, LIMIT, grouping).sample(SELECTION, grouping)
    assert evidence.outputs @ memberships / memberships.sum(axis=0) == pytest.approx(corrected.mean)


def test_variances_for_contrasts_cover_every_contrast():
    covariance = np.array([[3.0, -1, -1, -1], [-1, 9, 0, 0], [-1, 0, 9, 0], [-1, 0, 0, 9]])
    variances = for_contrasts(covariance, np.array([7.0, 1, 1, 1]))
    for contrast in np.array([[1, -1, 0, 0], [0.8, -1, 0, 0], [0, 1, -1, 0], [1, -1 / 3, -1 / 3, -1 / 3]]):
        assert contrast**2 @ variances >= contrast @ covariance @ contrast - 1e-9


def test_an_array_of_probabilities_is_refused():
    with pytest.raises(InputError, match="a frame whose columns are named for the groups"):
        assess(None, [0, 1], None, group_probabilities={"race": np.eye(2)})
