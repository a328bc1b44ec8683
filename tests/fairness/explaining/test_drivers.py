"""A gap's drivers sum to it, and name what the model really uses."""

import json

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from fairness import audit
from fairness.assessment.criteria import Criteria
from fairness.assessment.judge import measure_limits
from fairness.assessment.task import CLASSIFICATION
from fairness.auditing import explanation
from fairness.constraints import Requirement
from fairness.data.cohort import Cohort
from fairness.data.features import Feature
from fairness.data.groups import Grouping
from fairness.data.reading.formats import ColumnFormat
from fairness.explaining.drivers import Explained, gap_drivers
from fairness.explaining.shapley import Mixer
from fairness.model.rules import Vote
from fairness.model.served import Interface
from fairness.report.pages import report_page
from fairness.report.terminal import audit_text
from tests.samples import loan_settings, loans, wage_settings, wages

PLAIN = {"methods": []}


def parts(gap):
    assert sum(each.contribution for each in gap.features) == pytest.approx(gap.gap, abs=1e-9)
    return {each.feature: each for each in gap.features}


class Additive(Vote):
    """Its chance is linear, so a feature's true contribution is its weight times the groups' difference in it."""

    def __init__(self, weights):
        self.weights = np.array(weights)

    def chance(self, inputs):
        return inputs.matrix @ self.weights

    score = chance


def drivers_of(rule, matrix, codes, people=None):
    features = tuple(Feature(name=name, format=ColumnFormat(kind="number")) for name in "abc")
    mixer = Mixer(Interface(features=features, labels=(0, 1), draw_key=0), matrix, None, {})
    groupings = {("g",): Grouping(("g",), codes, (("low",), ("high",)))}
    cohort, outputs = Cohort(np.zeros(len(codes), dtype=int), groupings, people=people), rule.predict(mixer.inputs())
    criteria = Criteria(CLASSIFICATION, (Requirement(constraint="demographic_parity", by="g", max_gap=0.1),))
    explained = Explained(rule, mixer, mixer.inputs(), cohort, outputs)
    return parts(gap_drivers(explained, measure_limits(cohort, outputs, criteria), 0)[0])


@pytest.mark.parametrize("rows_each", [1, 8])
@pytest.mark.slow
def test_the_error_covers_the_true_contribution_also_where_people_have_many_rows(rows_each):
    covered, errors = [], []
    for seed in range(60):
        rng, people = np.random.default_rng(seed), np.arange(150).repeat(rows_each)
        codes = rng.integers(2, size=150)
        matrix = 0.4 * rng.random((150, 3)) + np.outer(codes, [0.5, 0, 0.6])
        found = drivers_of(Additive([0.7, 0.3, 0]), matrix[people], codes[people], people)
        assert (found["c"].contribution, found["c"].error) == (0, 0)  # it stands in for the group, and moves nothing
        covered += [
            abs(found[name].contribution - true) <= 2 * found[name].error for name, true in (("a", 0.35), ("b", 0))
        ]
        errors.append(found["a"].error)
    assert np.mean(covered) >= 0.9 and np.mean(errors) < 1.3 * 0.7 * 0.4 * np.sqrt(4 / 12 / 150)


def test_a_decision_too_rare_to_be_sampled_is_still_explained():
    matrix, codes = np.zeros((40_000, 3)), np.arange(40_000) % 2
    matrix[1, 1] = 1
    assert drivers_of(Additive([0, 1, 0]), matrix, codes)["b"].contribution == pytest.approx(1 / 20_000)


@pytest.mark.parametrize("positive_is", ["favourable", "adverse"])
@pytest.mark.slow
def test_every_kind_of_requirement_is_split_exactly_on_messy_rows(positive_is):
    rng, frame = np.random.default_rng(0), loans(3000)
    frame = frame.assign(
        weight=rng.integers(0, 5, 3000),
        approved=frame.approved.mask(rng.random(3000) < 0.05),
        skill=frame.skill.mask(rng.random(3000) < 0.05),
        region=frame.region.mask(rng.random(3000) < 0.05),
        person=rng.integers(2000, size=3000),
    )
    parities = ("demographic_parity", "equalized_odds", "error_rate_parity", "predictive_parity")
    ways = ({"by": "sex"}, {"by": ["sex", "region"], "against": "overall"}, {"by": "sex", "within": "job"})
    require = [{"constraint": name, "max_gap": 0.1, **way} for name in parities for way in ways]
    require += [
        {"constraint": "demographic_parity", "by": "sex", "min_ratio": 0.8},
        {"constraint": "bounded_group_loss", "by": "region", "max_loss": 0.3},
    ]
    data = {"weight": "weight", "positive_is": positive_is}
    baseline = audit(frame, loan_settings(data=data, require=require, mitigation=PLAIN)).baseline
    assert len(baseline.drivers) == len(require)
    for finding, gap in zip(baseline.assessment.required, baseline.drivers, strict=True):
        found = parts(gap)
        assert (gap.constraint, gap.by, gap.within) == (finding.constraint, finding.by, finding.within)
        assert ("(label)" in found) == (gap.rate in ("error_rate", "precision"))
        if finding.measure == "gap":
            assert gap.gap == pytest.approx(finding.value)
        if gap.within:
            assert found["job"].contribution == 0
        if gap.constraint == "demographic_parity":
            assert gap.features[0].feature == "club" and gap.features[0].contribution > 3 * gap.features[0].error
    assert baseline.drivers[-2].gap == pytest.approx(baseline.drivers[0].gap)


def test_a_gap_in_errors_that_only_the_labels_make_is_put_down_to_them():
    rng, male = np.random.default_rng(0), np.arange(8000) % 2 == 0
    approved = rng.random(8000) < np.where(male, 0.45, 0.05)
    frame = pd.DataFrame(
        {"sex": np.where(male, "m", "f"), "approved": approved, "skill": approved + rng.normal(size=8000)}
    )
    require = [{"constraint": name, "by": "sex", "max_gap": 0.1} for name in ("error_rate_parity", "predictive_parity")]
    settings = loan_settings(data={"id": None, "sensitive": ["sex"]}, require=require, mitigation=PLAIN)
    for gap in audit(frame, settings).baseline.drivers:
        found = parts(gap)
        assert abs(found["skill"].contribution) < 3 * found["skill"].error < found["(label)"].contribution


def test_the_group_and_the_draw_are_named_where_a_rule_uses_them():
    mitigation = {"methods": ["threshold_optimizer"], "sensitive_use": "prediction", "max_drawn_share": 1}
    result = audit(loans(), loan_settings(mitigation=mitigation))
    [gap], [plain] = result.winner.drivers, result.baseline.drivers
    found = parts(gap)
    assert result.winner.drawn_share and (found["sex"].kind, found["(draw)"].kind) == ("group", "draw")
    assert found["sex"].contribution * found["club"].contribution < -0.02  # the thresholds undo the stand-in
    assert set(parts(plain)) == {"skill", "club", "years", "job"}


def test_a_fitted_model_is_explained_in_the_columns_of_the_data(tmp_path):
    def with_twin(rows):
        return rows.assign(**{"Twin Of Sex": rows.sex.map({"male": "a", "female": "b"})})

    earlier = with_twin(loans(2000, seed=5))
    theirs = make_pipeline(make_column_transformer(("passthrough", ["skill", "club"])), LogisticRegression())
    theirs.fit(earlier[["skill", "club", "Twin Of Sex"]], earlier.approved)
    mlflow.sklearn.save_model(theirs, tmp_path / "theirs", pip_requirements=[], serialization_format="cloudpickle")
    model = {"uri": str(tmp_path / "theirs"), "unseen_rows": True}
    [gap] = audit(with_twin(loans(2000)), loan_settings(mitigation=PLAIN) | {"model": model}).baseline.drivers
    assert gap.features[0].feature == "club" and parts(gap)["Twin Of Sex"].contribution == 0


def test_a_regressor_s_worst_group_is_set_against_everyone():
    baseline = audit(wages(), wage_settings(mitigation=PLAIN)).baseline
    [gap], [finding] = baseline.drivers, baseline.assessment.required
    found = parts(gap)
    assert gap.gap == pytest.approx(finding.value - baseline.assessment.overall.squared_loss)
    assert found["skill"].contribution > 3 * found["skill"].error and gap.lowest is None
    assert abs(found["years"].contribution) < 3 * found["years"].error


def test_a_score_column_has_no_drivers_and_the_report_says_why():
    frame = loans(1000).assign(points=lambda rows: 2 * rows.skill + rows.club)
    result = audit(frame, loan_settings(mitigation=PLAIN) | {"model": {"score": "points", "threshold": 1}})
    assert result.to_dict()["candidates"][0]["drivers"] == []
    for text in (json.dumps(result.to_dict()), report_page(result)):
        assert "a column of scores" in text
    assert "Drivers" not in audit_text(result)  # the terminal keeps to what calls for action


def test_neither_a_fault_nor_turning_them_off_changes_anything_else(monkeypatch):
    def outcome(**changes):
        result = audit(loans(1000), loan_settings(mitigation=PLAIN, **changes))
        return result, (result.summary, result.baseline.but(drivers=[]), result.alternatives)

    whole, expected = outcome()
    off, without = outcome(explain={"drivers": False, "subgroups": False})
    for name in ("gap_drivers", "find_subgroups", "reference_cells"):
        monkeypatch.setattr(explanation, name, lambda *_: {}["a person's value"])
    broken, despite = outcome()
    assert expected == without == despite and whole.baseline.drivers
    assert not (off.baseline.drivers or off.subgroups or broken.baseline.drivers or broken.subgroups)
    assert "KeyError" in report_page(broken) and "a person's value" not in str(broken.to_dict())
