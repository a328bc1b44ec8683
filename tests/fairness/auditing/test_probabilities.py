"""Audits whose groups are known as probabilities, with true answers from some rows or from none."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fairness
from fairness.assessment.judge import measure_limits
from fairness.auditing.cohorts import sensitive_groups
from fairness.auditing.expectations import check_table
from fairness.auditing.roles import frame_as_data
from fairness.config.loading import config_from_mapping
from fairness.errors import InputError
from tests.fairness.helpers import advice, split

PARITY = {"constraint": "demographic_parity", "by": "race", "max_gap": 0.1}
COLUMNS = {"White": "p_white", "Black": "p_black"}


def applicants(rows, answered=0.2, seed=0):
    """The column `truth` is for the tests alone."""
    rng = np.random.default_rng(seed)
    black = rng.random(rows) < 0.35
    chance = expit(np.log(0.35 / 0.65) + 2.2 * (2.2 * (black - 0.5) + rng.normal(size=rows)))
    frame = pd.DataFrame({"skill": rng.normal(size=rows), "wealth": rng.normal(size=rows) - 1.2 * black})
    frame["repaid"] = frame.skill + 0.5 * frame.wealth + 0.6 * rng.normal(size=rows) > -0.2
    frame["truth"] = np.where(black, "Black", "White")
    frame["race"] = frame.truth.where(rng.random(rows) < answered)
    return frame.assign(p_white=1 - chance, p_black=chance)


def settings(data=(), **more):
    own = {"label": "repaid", "sensitive": ["race"], "drop": ["truth"], "blanks": "sampled"}
    return {
        "name": "loans",
        "data": {"path": "rows", **own, "group_probabilities": {"race": COLUMNS}, **dict(data)},
        "model": {"kind": "linear"},
        "require": [PARITY],
        "mitigation": {"methods": ["frontier"]},
        **more,
    }


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"data": {"group_probabilities": {"rase": COLUMNS}}}, "not under sensitive"),
        ({"data": {"group_probabilities": {"race": {}}}}, "needs each group"),
        ({"data": {"group_probabilities": {"race": COLUMNS, "Race": {"Black": "p"}}}}, "twice"),
        ({"data": {"weight": "p_black"}}, "named twice"),
        ({"mitigation": {"sensitive_use": "prediction"}}, "sensitive_use: prediction"),
        ({"data": {"sensitive": ["race", "sex"]}, "require": [PARITY | {"by": "sex", "within": "race"}]}, "within"),
    ],
)
def test_a_config_is_refused_by_name(changed, message):
    with pytest.raises(InputError, match=message):
        config_from_mapping(settings(**changed))


@pytest.mark.parametrize("answers", ["absent", "blank", "spelled otherwise"])
def test_the_answers_may_be_absent_and_the_probabilities_text(answers):
    given, config = applicants(400), config_from_mapping(settings())
    frame = given.assign(**{name: (100 * given[name]).map("{:.1f}%".format) for name in COLUMNS.values()})
    frame = {
        "absent": frame.drop(columns="race"),
        "blank": frame.assign(race=np.nan),
        "spelled otherwise": frame.rename(columns={"race": "Race"}),
    }[answers]
    table = frame_as_data(frame, config.data)
    grouping, validation = sensitive_groups(table.frame, "race", config.data), check_table(table, config)
    assert grouping.probabilities[:, grouping.code_of(["Black"])] == pytest.approx(given.p_black, abs=0.001)
    assert grouping.sizes().sum() == (given.race.count() if answers == "spelled otherwise" else 0)
    assert validation.success and not validation.warnings
    assert split(frame, settings()).summary.features == ["skill", "wealth"]


def test_a_groups_only_answer_is_not_masked_as_stray_text():
    frame = applicants(400)
    frame["race"] = frame.truth.where(~frame.truth.duplicated())
    splits = split(frame, settings(mitigation={"methods": []}))
    assert sorted(each.group for each in splits.summary.groups) == [["Black"], ["White"]]


def test_no_row_moves_when_answers_come_in_or_probabilities_change():
    frame, fixed = applicants(600), settings({"test_share": 0.4})
    later = frame.assign(race=frame.truth, p_white=frame.p_white.round(2), p_black=frame.p_black.round(2))
    first, *others = (split(each, fixed) for each in (frame, later, frame.drop(columns="race")))
    for other in others:
        assert other.gate.frame.skill.tolist() == first.gate.frame.skill.tolist()
        assert other.summary.split == first.summary.split
        assert other.summary.digest != first.summary.digest


NEW = applicants(60_000, seed=1)
SERVED = NEW[["skill", "wealth"]]


def true_gap(outputs):
    return float(np.ptp(pd.Series(np.asarray(outputs, dtype=float)).groupby(NEW.truth).mean()))


@pytest.fixture(scope="module")
def repaired():
    """Those who were refused before are asked three times as often, so the answers alone would mislead."""
    frame = applicants(8000)
    asked = np.random.default_rng(2).random(len(frame)) < np.where(frame.repaid, 0.2, 0.6)
    frame["race"] = frame.truth.where(asked)
    return frame, fairness.audit(frame, settings(require=[PARITY | {"max_gap": 0.12}], mitigation={}))


@pytest.mark.slow
def test_a_repair_holds_on_the_true_groups_and_is_served_without_them(repaired):
    _, result = repaired
    assert (result.verdict, result.selected, result.promotable) == ("pass", "frontier", True)
    assert true_gap(result.model.predict(SERVED)) < 0.12 < true_gap(result.models["baseline"].predict(SERVED))
    assert [column.name for column in result.model.interface.columns] == ["skill", "wealth"]
    assert {each.cause.code for each in result.skipped} == {"needs_true_groups"}


@pytest.mark.slow
def test_what_explains_a_repair_is_of_all_rows_and_not_of_the_answers(repaired):
    _, result = repaired
    assert result.winner.drivers[0].gap == pytest.approx(result.winner.assessment.required[0].value)
    before = pd.Series(result.models["baseline"].predict(SERVED)).groupby(NEW.truth).mean()
    for group in result.shipping.groups:
        assert group.favourable_share.before == pytest.approx(before[group.group[0]], abs=0.04)
    assert sum(each.n for each in result.shipping.groups) == pytest.approx(result.shipping.n, abs=1)
    assert sum(each.gained for each in result.shipping.groups) == pytest.approx(result.shipping.gained, abs=1)
    assert "estimated_moves" in advice(result) and not any(result.unexplained.to_dict().values())


@pytest.mark.slow
def test_with_no_answers_a_repair_is_learned_but_nothing_passes():
    result = fairness.audit(applicants(4000).drop(columns="race"), settings())
    [finding], repair = result.winner.assessment.required, result.candidate("frontier")
    assert (result.verdict, result.promotable, finding.cause.code) == ("inconclusive", False, "no_answers")
    assert finding.proxy.regression.beyond_limit and not result.shipping.groups
    assert advice(result)["answers_for_audit"]["answers"] > finding.proxy.answers_needed.answers
    assert "learned_without_answers" in [each.code for each in repair.reasons] and not repair.details.assured
    assert true_gap(result.models["frontier"].predict(SERVED)) < 0.1


@pytest.mark.parametrize(
    ("blanks", "answered", "code"), [("sampled", 0.05, "too_few_answers"), ("worst_case", 0.5, "margin_for_answers")]
)
@pytest.mark.usefixtures("winner_only")
@pytest.mark.slow
def test_an_audit_asks_for_answers_or_for_their_declaration(blanks, answered, code):
    quick = {"explain": {"drivers": False, "subgroups": False}, "require": [PARITY | {"max_gap": 0.12}]}
    result = fairness.audit(applicants(6000, answered), settings({"blanks": blanks}, **quick))
    reasons = [each.code for each in result.candidate("frontier").reasons]
    assert not result.promotable and code in reasons and "too_few_rows" not in reasons


@pytest.mark.parametrize("task", ["regression", "multiclass"])
@pytest.mark.slow
def test_amounts_and_classes_are_priced(task):
    frame = applicants(8000, 0.3)
    amount = frame.skill + 0.5 * frame.wealth + 0.3 * np.random.default_rng(3).normal(size=len(frame))
    frame["repaid"] = amount if task == "regression" else np.digitize(amount, [-0.7, 0.3])
    limit = (
        {"constraint": "mean_parity", "by": "race", "max_gap": 0.35}
        if task == "regression"
        else PARITY | {"max_gap": 0.14}
    )
    result = fairness.audit(frame, settings(task=task, require=[limit]))
    outputs = np.asarray(result.model.predict(SERVED))
    gaps = [true_gap(outputs)] if task == "regression" else [true_gap(outputs == code) for code in range(3)]
    assert (result.verdict, result.selected) == ("pass", "frontier") and max(gaps) < limit["max_gap"]
    assert sum(each.n for each in result.movement.groups) == pytest.approx(result.movement.n, abs=1)


def test_answers_may_be_drawn_by_the_decisions_of_a_given_score():
    """Refusals are asked eight times as often, so those that a repair turns would count eight times."""
    frame = applicants(12_000).eval("score = skill + 0.5 * wealth")
    frame["race"] = frame.truth.where(np.random.default_rng(5).random(len(frame)) < np.where(frame.score < 0, 0.8, 0.1))
    splits = split(frame.assign(p_white=0.65, p_black=0.35), settings(model={"score": "score", "threshold": 0}))
    for rows in (splits.gate, splits.development_rows):
        repaired = (rows.frame.score > np.where(rows.frame.truth == "Black", -0.4, 0)).to_numpy()
        [finding] = measure_limits(rows, repaired, splits.development.criteria)
        assert finding.value == pytest.approx(np.ptp(pd.Series(repaired).groupby(rows.frame.truth).mean()), abs=0.05)


def with_places(rows):
    """The probabilities come from a tract, which lies in a state, and a surname."""
    rng = np.random.default_rng(4)
    frame, tracts, names = applicants(rows), rng.normal(size=300), rng.normal(size=400)
    tract, name = rng.integers(300, size=rows), rng.integers(400, size=rows)
    chance = expit(1.5 * tracts[tract] + 1.5 * names[name] + np.linspace(-1.5, 0, 20)[tract % 20])
    truth = pd.Series(np.where(rng.random(rows) < chance, "Black", "White"))
    return frame.assign(
        truth=truth, race=truth.where(frame.race.notna()), p_white=1 - chance, p_black=chance,
        wealth=(frame.wealth - 1.2 * (truth == "Black")).round(1), state=[f"S{code % 20}" for code in tract],
        surname=[f"N{code}" for code in name], zip=10_000 + tract, logit=np.log(chance / (1 - chance)),
        likeliest=np.where(chance > 0.5, "B", "W"),
    )  # fmt: skip


def test_copies_names_and_places_are_found_and_ordinary_features_are_not():
    stand_ins = split(with_places(6000), settings()).summary.stand_ins
    found = {each.feature: each.recodes for each in stand_ins if each.recodes}
    assert found == {"logit": "wholly", "likeliest": "wholly", "surname": "wholly", "zip": "partly"}


def test_a_model_that_reads_a_name_is_not_promoted():
    frame = with_places(3000).drop(columns=["zip", "logit", "likeliest"])
    result = fairness.audit(frame, settings(require=[PARITY | {"max_gap": 0.5}], mitigation={"methods": []}))
    [warning] = [each for each in result.warnings if "'surname'" in each]
    assert (result.verdict, result.promotable) == ("pass", False)
    assert "data.drop" in warning and "sensitive_use: prediction" not in warning
