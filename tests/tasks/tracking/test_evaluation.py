"""Fairness metrics in MLflow's own evaluation of a model that Evenhand did not make."""

import doctest

import mlflow
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

from fairness import assess
from fairness.results.metric_keys import assessment_metrics
from tasks.tracking.client import connect, experiment_id
from tasks.tracking.evaluation import fairness_metrics
from tests.samples import loans, wages

pytestmark = pytest.mark.slow  # MLflow draws plots for every evaluation


@pytest.fixture
def logged(empty_store):
    frame = loans(6000, bias=0)

    def log(features):
        model = LogisticRegression().fit(frame[features], frame.approved)
        return model, mlflow.sklearn.log_model(model, name="own", pip_requirements=[]).model_uri

    with mlflow.start_run(experiment_id=experiment_id(connect(), "own")):
        yield frame, log


def evaluate(uri, data, metrics):
    return mlflow.models.evaluate(uri, data, targets="approved", model_type="classifier", extra_metrics=metrics)


def test_the_figures_are_those_of_assess_under_an_audits_keys(logged):
    frame, log = logged
    frame = frame.sample(frac=0.5, random_state=0)  # an index that is not the rows' positions
    metrics = fairness_metrics(frame[["sex", "region"]], positive="no", confidence=0.9)
    for features in (["skill"], ["skill", "club"]):  # the same metrics serve a second model
        model, uri = log(features)
        evaluation = evaluate(uri, frame[[*features, "approved"]], metrics)
        expected = assessment_metrics(
            assess(frame.approved, model.predict(frame[features]), frame[["sex", "region"]], "no", confidence=0.9)
        )
        assert {"equalized_odds/sex/gap_low", "equalized_odds/sex/gap_high", "group/sex/male/tpr"} <= set(expected)
        assert expected.items() <= evaluation.metrics.items()
        assert expected.items() <= mlflow.get_run(mlflow.active_run().info.run_id).data.metrics.items()
    with pytest.raises(Exception, match="Give the same rows"):
        evaluate(uri, frame[[*features, "approved"]][:100], metrics)


def test_the_example(logged):
    frame, log = logged
    names = {"mlflow": mlflow, "fairness_metrics": fairness_metrics, "frame": frame}
    names["model_uri"] = log(["skill", "years"])[1]
    example = doctest.DocTestParser().get_doctest(fairness_metrics.__doc__, names, "fairness_metrics", None, 0)
    assert tuple(doctest.DocTestRunner().run(example)) == (0, 2)


def test_a_regressor_gets_the_figures_of_its_amounts(empty_store):
    frame = wages(1000)
    model, metrics = LinearRegression().fit(frame[["skill"]], frame.pay), fairness_metrics(frame.contract, max_smd=0.3)
    data = frame.assign(predicted=model.predict(frame[["skill"]]))
    with mlflow.start_run(experiment_id=experiment_id(connect(), "own")):
        found = mlflow.models.evaluate(data=data, targets="pay", predictions="predicted", extra_metrics=metrics).metrics
    expected = assessment_metrics(assess(frame.pay, data.predicted, frame.contract, max_smd=0.3))
    assert {"mean_parity/contract/smd_high", "calibration/contract/gap"} <= set(expected)
    assert expected.items() <= found.items()
