"""A finished audit's test rows, found again in its data."""

import mlflow
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import fairness
from fairness.auditing.preparation import splits_of
from fairness.auditing.roles import frame_as_data
from fairness.errors import InputError
from tests.projects import fair_loans
from tests.samples import loan_settings

pytestmark = pytest.mark.usefixtures("winner_only")
ROWS = fair_loans(1200).assign(day=range(1200))
OWN = "sklearn.linear_model.LogisticRegression"
MODELS = {
    "trained": {"kind": "linear"},
    "weighted": {"kind": "linear", "params": {"class_weight": {"no": 1, "yes": 3}}},
    "own": {"kind": OWN},
    "score": {"score": "skill", "threshold": 0},
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder, earlier = tmp_path_factory.mktemp("models"), fair_loans(seed=7)
    estimator = LogisticRegression().fit(earlier[["skill", "club"]], earlier.approved)
    mlflow.sklearn.save_model(estimator, folder, pip_requirements=[], serialization_format="cloudpickle")
    return MODELS | {"uri": {"uri": str(folder)}}


def audited(model, methods=(), **data):
    settings = loan_settings(data=data, mitigation={"methods": methods}, explain={"drivers": False, "subgroups": False})
    return fairness.audit(ROWS, settings | {"model": model})


def again(result, rows=ROWS):
    return splits_of(result, frame_as_data(rows, result.settings.data))


@pytest.mark.parametrize("data", [{}, {"time": "day"}, {"id": None, "drop": ["person"]}], ids=["ids", "time", "rows"])
@pytest.mark.parametrize(
    ("model", "methods"),
    [*((name, []) for name in (*MODELS, "uri")), ("score", ["frontier"]), ("uri", ["frontier"])],
)
@pytest.mark.slow
def test_they_give_the_winner_the_score_that_it_had(models, model, methods, data):
    result = audited(models[model], methods, **data)
    splits = again(result, ROWS.sample(frac=1, random_state=0))
    assert len(splits.test.labels) == result.data.test_rows
    scores = splits.test_objective.scores(splits.test.labels, result.model.decide(splits.test.frame))
    assert scores.scores == pytest.approx(result.winner.scores)


def test_other_data_other_test_rows_and_an_unknown_objective_are_refused():
    result = audited(MODELS["trained"])
    for rows in (ROWS[1:], ROWS[:5], pd.concat([ROWS, fair_loans(1, start=5000).assign(day=0)])):
        with pytest.raises(InputError, match="not the data"):
            again(result, rows)
    with pytest.raises(InputError, match="other test rows"):
        again(result.but(data=result.data.but(test_digest="0" * 16)))
    weighted = audited({"kind": OWN, "params": {"class_weight": {"no": 1, "yes": 3}}})
    assert again(weighted).test_objective.error_costs(ROWS.day) == (1, 3)
    with pytest.raises(InputError, match="class weights"):
        again(weighted.but(costs=None))  # as an earlier release stored it
