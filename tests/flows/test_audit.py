"""One whole audit, against the real Prefect, Great Expectations and MLflow, and the models that it logs."""

import json
import os
import subprocess
import sys
import zipfile
from types import SimpleNamespace

import mlflow
import numpy as np
import pandas as pd
import pytest

from fairness import assess
from fairness.constraints import CONSTRAINTS, PARITIES
from flows.cli import main
from tasks.tracking.client import connect
from tests.projects import mlflow_server_for, task_graph
from tests.samples import loan_settings, loans, wage_settings, wages, write_project

OF_DECISIONS = [name for name, constraint in CONSTRAINTS.items() if constraint.rates]
METHODS = ["frontier", "reweighing", "threshold_optimizer"]


@pytest.fixture(scope="module")
def audited(new_home, prefect_api, tmp_path_factory):
    folder, home = tmp_path_factory.mktemp("project"), new_home()
    frame = loans().assign(email=lambda rows: rows.person + "@example.org")
    settings = loan_settings(mitigation={"methods": METHODS, "sensitive_use": "prediction"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EVENHAND_HOME", str(home))
        code = main(["audit", str(write_project(folder, frame, settings)), "--out", str(folder / "out"), "--check"])
    result = json.loads((folder / "out" / "result.json").read_text())
    uri = f"sqlite:///{home}/mlflow.db"
    return SimpleNamespace(
        code=code, result=result, folder=folder, home=home, frame=frame, uri=uri, client=mlflow.MlflowClient(uri)
    )


def test_the_result(audited):
    result = audited.result
    assert (audited.code, result["format"], result["verdict"]) == (0, 1, "pass")
    by_name = {entry["name"]: entry for entry in result["candidates"]}
    assert list(by_name) == ["baseline", *METHODS]
    assert by_name["baseline"]["assessment"]["verdict"] == "fail"
    assert result["model_uri"] == by_name[result["selected"]]["model_uri"]
    assessed = {(item["constraint"], *item["by"]) for item in by_name["baseline"]["assessment"]["constraints"]}
    assert assessed == {(name, *by) for name in OF_DECISIONS for by in (["sex"], ["region"], ["sex", "region"])}


def test_the_runs_share_their_metric_keys(audited):
    parent = audited.client.get_run(audited.result["run_id"])
    children = audited.client.search_runs(
        [parent.info.experiment_id], f"tags.mlflow.parentRunId = '{parent.info.run_id}'"
    )
    assert {run.info.status for run in (parent, *children)} == {"FINISHED"}
    metrics = {run.info.run_name: run.data.metrics for run in children}
    assert len({frozenset(each) for each in metrics.values()}) == 1
    assert metrics[audited.result["selected"]].items() <= parent.data.metrics.items()
    for entry in audited.result["candidates"]:
        assert metrics[entry["name"]]["accuracy"] == entry["accuracy"]
        assert metrics[entry["name"]]["demographic_parity/sex/gap"] == entry["assessment"]["constraints"][0]["value"]


def test_the_parent_run_holds_the_record(audited):
    run_id = audited.result["run_id"]
    parent = audited.client.get_run(run_id)
    assert parent.inputs.dataset_inputs[0].dataset.digest == audited.result["data"]["digest"]
    assert parent.data.params["data.label"] == "approved" and parent.data.params["version.mlflow"] == mlflow.__version__
    files = {item.path for folder in (None, "plots") for item in audited.client.list_artifacts(run_id, folder)}
    assert {"config.yaml", "validation.json", "result.json", *(f"plots/{name}.png" for name in OF_DECISIONS)} <= files
    for name in PARITIES:
        assert len(audited.client.get_metric_history(run_id, f"curve/{name}/sex/gap")) >= 10


def test_the_steps_are_connected_prefect_tasks(audited):
    flow_run = audited.client.get_run(audited.result["run_id"]).data.tags["prefect.flow_run_id"]
    mitigations = {f"mitigate-{method}" for method in METHODS}
    assert task_graph(flow_run, "announce_audit") == {
        "read_data": set(),
        "validate_data": {"read_data"},
        "split_data": {"read_data", "validate_data"},
        "record_provenance": {"read_data", "split_data"},
        "check_storage": {"split_data"},
        "train_baseline": {"split_data"},
        **{name: {"split_data", "train_baseline"} for name in mitigations},
        "choose_winner": {"validate_data", "split_data", "train_baseline", *mitigations},
        "compare_with_champion": {"choose_winner", "split_data"},
        "record_twins": {"compare_with_champion", "split_data"},
        "record_audit": {"compare_with_champion"},
        "save_result": {"record_audit"},
        "announce_audit": {"record_audit"},
    }


def test_nothing_stored_holds_a_row_or_a_pickle(audited):
    files = [path for root in (audited.home, audited.folder / "out") for path in root.rglob("*") if path.is_file()]
    assert sum(path.name == "MLmodel" for path in files) == 1 + len(METHODS)
    for path in files:
        content = path.read_bytes()
        assert path.suffix not in (".pkl", ".pickle") and not content.startswith((b"\x80\x04", b"\x80\x05")), path
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                content = b"".join(map(archive.read, archive.namelist()))
        assert b"p000" not in content.lower() or path.suffix == ".png", path


def test_what_is_served_is_what_was_assessed(audited, evenhand, monkeypatch, tmp_path):
    from tests.fairness.helpers import split

    monkeypatch.setenv("EVENHAND_HOME", str(audited.home))
    test_rows = split(audited.frame, loan_settings()).test.frame
    test_rows.to_csv(tmp_path / "test.csv", index=False)
    for entry in audited.result["candidates"]:
        run = evenhand(
            "predict", entry["model_uri"], tmp_path / "test.csv", "--out", tmp_path / "p.csv", "--keep", "person"
        )
        answers = pd.read_csv(tmp_path / "p.csv")
        assert run.code == 0 and answers.person.tolist() == test_rows.person.tolist()
        again = assess(test_rows.approved, answers.prediction, test_rows[["sex"]]).to_dict()["groups"]
        audited_groups = [group for group in entry["assessment"]["groups"] if group["by"] == ["sex"]]
        assert again == [{key: group[key] for key in again[0]} for group in audited_groups]  # less those of scores


LOAD = """
import json, os, sys, mlflow, pandas as pd
# As if Evenhand were not installed, nor those of its dependencies that a model's requirements leave out.
sys.path[:] = [entry for entry in sys.path if not os.path.isdir(os.path.join(entry, "fairness"))]
sys.modules.update(dict.fromkeys(["fairlearn", "prefect", "great_expectations", "openpyxl", "fsspec", "cronsim"]))
frame = pd.read_csv("data.csv")[:200].astype({"job": "category"})
frame.loc[0, ["job", "years"]] = None
models = [mlflow.pyfunc.load_model(uri) for uri in sys.argv[1:]]
assert all("job" in model.model_config["columns"] for model in models)
assert "library.zip" in sys.modules["fairness.model.store"].__file__
print(json.dumps([model.predict(frame).tolist() for model in models]))
"""


def test_models_load_in_a_new_process_and_answer_over_http(audited, monkeypatch):
    from tasks.tracking.models import open_model

    monkeypatch.setenv("EVENHAND_HOME", str(audited.home))
    frame = audited.frame[:200].astype({"job": object, "years": object})
    frame.loc[0, ["job", "years"]] = None
    uris = [entry["model_uri"] for entry in audited.result["candidates"]]
    expected = [open_model(uri).predict(frame).tolist() for uri in uris]
    env, command = {**os.environ, "MLFLOW_TRACKING_URI": audited.uri}, [sys.executable, "-c", LOAD, *uris]
    loaded = subprocess.run(command, env=env, cwd=audited.folder, capture_output=True, text=True)
    assert loaded.returncode == 0, loaded.stderr
    assert json.loads(loaded.stdout.splitlines()[-1]) == expected
    connect()
    body = {"dataframe_split": json.loads(frame.to_json(orient="split", index=False))}
    answer = mlflow_server_for(uris[1]).post("/invocations", json=body)
    assert answer.json() == {"predictions": expected[1]}


def test_a_model_loads_beside_a_users_own_fairness_module(audited, tmp_path):
    (tmp_path / "fairness.py").write_text("MINE = True")
    script = (
        "import sys; sys.path.insert(0, '.'); import fairness, mlflow, pandas as pd\n"
        "answers = mlflow.pyfunc.load_model(sys.argv[1]).predict(pd.read_csv(sys.argv[2]))\n"
        "import fairness; print(fairness.MINE, *sorted(set(answers)))"
    )
    command = [sys.executable, "-c", script, audited.result["model_uri"], audited.folder / "data.csv"]
    env = {**os.environ, "MLFLOW_TRACKING_URI": audited.uri}
    done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.endswith("True no yes\n"), done.stderr


def test_predict_refuses_clearly_and_leaves_no_file(audited, evenhand, monkeypatch, tmp_path):
    monkeypatch.setenv("EVENHAND_HOME", str(audited.home))
    audited.frame.drop(columns="skill").to_csv(tmp_path / "short.csv", index=False)
    audited.frame.assign(sex="other").to_csv(tmp_path / "other.csv", index=False)
    model = audited.result["candidates"][-1]["model_uri"]
    for uri, data, message in (
        (model, "short", "'skill'"),
        (model, "other", "'other'"),
        ("models:/x@y", "other", "x@y"),
    ):
        run = evenhand("predict", uri, tmp_path / f"{data}.csv", "--out", tmp_path / "out.csv")
        assert run.code == 2 and message in run.err and "Traceback" not in run.err
    assert not list(tmp_path.glob("*out.csv*"))


def test_regression_and_the_terminal(home, evenhand, tmp_path):
    config = write_project(tmp_path, wages(), wage_settings(mitigation={"methods": ["frontier", "reweighing"]}))
    run = evenhand("audit", config, "--out", tmp_path / "out")
    result = json.loads((tmp_path / "out" / "result.json").read_text())
    assert (run.code, result["verdict"], result["selected"]) == (0, "pass", "frontier")
    assert [each["method"] for each in result["skipped"]] == ["reweighing"]
    assert "PASS" in run.out and "reweighing skipped" not in run.out and "ui --backend-store-uri" in run.out
    assert "Trained the baseline" in run.err
    metrics = mlflow.MlflowClient(f"sqlite:///{home}/mlflow.db").get_run(result["run_id"]).data.metrics
    assert metrics["bounded_group_loss/contract/loss"] < 0.8 and "loss" in metrics and "accuracy" not in metrics
    predictions = mlflow.pyfunc.load_model(result["model_uri"]).predict(wages(500, seed=3))
    assert np.corrcoef(predictions, wages(500, seed=3).pay)[0, 1] > 0.8


def test_a_pass_above_the_allowed_sensitive_use_opens_no_gate(home, evenhand, tmp_path):
    frame = loans(1500).assign(title=lambda rows: rows.sex.str.upper())
    loose = [{"constraint": "demographic_parity", "by": "sex", "max_gap": 0.9}]
    config = write_project(tmp_path, frame, loan_settings(require=loose, mitigation={"methods": []}))
    assert evenhand("audit", config, "--out", tmp_path, "--check").code == 4
    result = json.loads((tmp_path / "result.json").read_text())
    assert (result["verdict"], result["promotable"]) == ("pass", False)
    assert "not fit to promote" in (tmp_path / "report.html").read_text()
    assert evenhand("promote", "loans").code == 4


def test_stored_rows_are_not_logged_and_audits_are_counted(home, evenhand, tmp_path):
    settings = loan_settings(model={"kind": "sklearn.neighbors.KNeighborsClassifier"}, mitigation={"methods": []})
    results = []
    for allowed in (False, True):
        settings["model"]["allow_stored_rows"] = allowed
        run = evenhand("audit", write_project(tmp_path, loans(), settings), "--out", tmp_path, "--check")
        assert run.code == 3
        results.append(json.loads((tmp_path / "result.json").read_text()))
    assert results[0]["model_uri"] is None and "allow_stored_rows" in " ".join(results[0]["notes"])
    assert len(mlflow.pyfunc.load_model(results[1]["model_uri"]).predict(loans(5))) == 5
    assert [result["audits_of_test_rows"] for result in results] == [1, 2]
