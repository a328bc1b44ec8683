"""What earlier releases stored still opens, whole. The folders beside this file are never rewritten."""

import json
from pathlib import Path

import mlflow
import pandas as pd
import pytest

from fairness.auditing.splits import why_test_rows_may_be_seen
from fairness.config.loading import load_config, read_settings
from fairness.promotion.history import History, StoredRun, compare_runs
from fairness.promotion.rules import check_limits, check_verdict, weigh, with_caveats
from fairness.report.pages import report_page
from fairness.results.audit import AuditResult
from fairness.results.data import SplitRecipe
from flows.audit import audit


@pytest.fixture(params=sorted(Path(__file__).parent.glob("format-*/result.json")), ids=lambda path: path.parent.name)
def frozen(request):
    return request.param.parent


@pytest.fixture
def result(frozen):
    return json.loads((frozen / "result.json").read_text(encoding="utf-8"))


def fields(value, path=""):
    if isinstance(value, dict):
        return {path}.union(*(fields(item, f"{path}.{key}") for key, item in value.items()))
    return {path}.union(*(fields(item, path) for item in value)) if isinstance(value, list) else {path}


def test_the_model_decides_as_it_did(frozen, evenhand, home, tmp_path):
    expected = pd.read_csv(frozen / "predictions.csv.gz").prediction.tolist()
    assert set(expected) == {"yes", "no"}
    assert (
        list(mlflow.pyfunc.load_model(str(frozen / "model")).predict(pd.read_csv(frozen / "loans.csv.gz"))) == expected
    )
    assert evenhand("predict", frozen / "model", frozen / "loans.csv.gz", "--out", tmp_path / "p.csv").code == 0
    assert pd.read_csv(tmp_path / "p.csv").prediction.tolist() == expected


def test_the_model_gives_scores_and_says_what_reasons_would_take(frozen, evenhand, home, tmp_path):
    command = "predict", frozen / "model", frozen / "loans.csv.gz", "--out", tmp_path / "p.csv"
    refused = evenhand(*command, "--reasons", "2")
    assert refused.code == 2 and "audit again" in refused.err and not (tmp_path / "p.csv").exists()
    assert evenhand(*command, "--scores").code == 0
    table = pd.read_csv(tmp_path / "p.csv")
    assert ((table.margin > 0) == (table.prediction == "yes")).all() and table.score.between(0, 1).all()


def test_the_result_can_be_shown_compared_and_promoted(frozen, result):
    result = AuditResult.model_validate(result)
    assert "376 rows show, at 95% confidence" in report_page(result)
    history = History(result.name, [StoredRun(result.run_id, result.created, "finished", result)], None, None, 0)
    assert compare_runs(history).runs[0].verdict == "pass"
    config = load_config(frozen / "config.yaml")
    assert result.settings.require == config.require
    assert check_verdict(result) is None and check_limits(result, result.settings) is None
    assert "moved_volume" in with_caveats(weigh(result, None, False), result, None, None).codes
    # Its winner moved the volume by seven points, which its config file now has to allow.
    assert "max_volume_change" in check_limits(result, config).reasons[0]
    allowing = config.mitigation.model_copy(update={"max_volume_change": 0.1})
    assert check_limits(result, config.model_copy(update={"mitigation": allowing})) is None


def test_the_config_gives_the_same_split_fields_and_metric_keys(frozen, result, home):
    settings = read_settings(frozen / "config.yaml")
    settings["data"] |= {"path": str(frozen / settings["data"]["path"]), "test_share": 0.25}  # the default then
    now = json.loads(json.dumps(audit(settings)))
    assert [now["data"][key] for key in ("digest", "test_digest")] == [
        result["data"]["digest"],
        result["data"]["test_digest"],
    ]
    assert why_test_rows_may_be_seen(*(SplitRecipe(**each["data"]["split"]) for each in (result, now))) is None
    assert fields(result) - fields(now) == set()
    logged = mlflow.MlflowClient(f"sqlite:///{home}/mlflow.db").get_run(now["run_id"]).data.metrics
    assert set((frozen / "metric-keys.txt").read_text().splitlines()) <= set(logged)
