"""A model that a team already has, through the whole pipeline: drafted, audited, promoted, served and monitored."""

import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import mlflow
import numpy as np
import pandas as pd
import pytest
import yaml
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from fairness import InputError
from flows.cli import main
from tasks.tracking.client import connect
from tests.own_models import MODELS, settings_for, untidy, untidy_csv
from tests.projects import fair_loans, leave_out_plots, mlflow_server_for
from tests.samples import loan_settings, loans, write_project

pytestmark = pytest.mark.usefixtures("without_plots")
COLUMNS = ["skill", "club", "years", "job"]
NEW = loans(400, seed=8, start=500_000)
ROLES = ("--label", "approved", "--sensitive", "sex")


def register(seed):
    """Trains a pipeline as a team would without Evenhand, and gives it the alias `production`."""
    earlier = loans(4000, seed=seed)
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["job"]), remainder="passthrough")
    pipeline = make_pipeline(encoder, LGBMClassifier(n_estimators=30, max_depth=3, verbose=-1))
    pipeline.fit(earlier[COLUMNS], earlier.approved)
    client = connect()
    experiment = client.create_experiment(
        f"theirs {seed}", (Path(mlflow.get_tracking_uri()[10:]).parent / "a").as_uri()
    )
    with mlflow.start_run(experiment_id=experiment):
        logged = mlflow.sklearn.log_model(
            pipeline,
            name="pipeline",
            registered_model_name="theirs",
            serialization_format="cloudpickle",
            pip_requirements=["lightgbm>=4", "scikit_learn==0.1"],
        )
    client.set_registered_model_alias("theirs", "production", logged.registered_model_version)
    return pipeline


@pytest.fixture(scope="module")
def repaired(new_home, prefect_api, tmp_path_factory):
    folder, home = tmp_path_factory.mktemp("project"), new_home()
    data, config = folder / "repaired.csv", folder / "config.yaml"
    loans(6000).to_csv(data, index=False)
    NEW.to_csv(folder / "new.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EVENHAND_HOME", str(home))
        leave_out_plots(patch)
        pipeline = register(seed=7)
        assert main(["init", str(data), *ROLES, "--uri", "models:/theirs@production", "--out", str(config)]) == 0
        assert main(["audit", str(config), "--promote", "--out", str(folder / "out")]) == 0
    result = json.loads((folder / "out" / "result.json").read_text())
    return SimpleNamespace(folder=folder, home=home, config=config, result=result, pipeline=pipeline)


@pytest.fixture
def team(repaired, monkeypatch):
    monkeypatch.setenv("EVENHAND_HOME", str(repaired.home))
    connect()
    return repaired


def test_the_version_is_recorded_and_its_requirements_are_carried(team):
    assert (team.result["verdict"], team.result["selected"]) == ("pass", "frontier")
    assert team.result["given_model"]["uri"] == "models:/theirs/1"
    listed = Path(mlflow.artifacts.download_artifacts("models:/repaired@champion"), "requirements.txt").read_text()
    assert (
        f"lightgbm=={version('lightgbm')}" in listed and "scikit-learn==" in listed and "==0.1\n" not in f"{listed}\n"
    )


def test_it_gives_the_originals_scores_over_http_from_json_and_csv(team):
    table = mlflow.pyfunc.load_model("models:/repaired@champion").predict(NEW, params={"scores": True})
    server = mlflow_server_for("models:/repaired@champion")
    body = {"dataframe_records": NEW.to_dict("records"), "params": {"scores": True}}
    scored = server.post("/invocations", json=body).json()
    plain = server.post("/invocations", content=NEW.to_csv(index=False), headers={"Content-Type": "text/csv"})
    np.testing.assert_allclose(table.score, team.pipeline.predict_proba(NEW[COLUMNS])[:, 1], atol=1e-8)
    assert ((table.margin > 0) == (table.prediction == "yes")).all()
    assert (table.prediction != team.pipeline.predict(NEW[COLUMNS])).any()
    pd.testing.assert_frame_equal(pd.DataFrame(scored["predictions"]), table, check_dtype=False)
    assert plain.json() == {"predictions": table.prediction.tolist()}


def test_it_serves_where_evenhand_and_the_original_are_out_of_reach(team, tmp_path):
    folder = mlflow.artifacts.download_artifacts("models:/repaired@champion", dst_path=tmp_path / "model")
    script = (
        "import os, sys, mlflow, pandas as pd\n"
        "sys.path[:] = [entry for entry in sys.path if not os.path.isdir(os.path.join(entry, 'fairness'))]\n"
        "print(*mlflow.pyfunc.load_model(sys.argv[1]).predict(pd.read_csv(sys.argv[2])))\n"
        "assert 'library.zip' in sys.modules['fairness.model.store'].__file__"
    )
    command = [sys.executable, "-c", script, folder, team.folder / "new.csv"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == mlflow.pyfunc.load_model(folder).predict(NEW).tolist()


def test_its_code_runs_only_for_someone_who_names_it(team, evenhand):
    from tasks.tracking.models import open_model

    with pytest.raises(InputError, match="code would run"):
        open_model("models:/repaired@champion").predict(NEW)
    run = evenhand("predict", "models:/repaired@champion", team.folder / "new.csv", "--out", team.folder / "p.csv")
    assert run.code == 0, run.err
    run = evenhand("monitor", team.config, team.folder / "new.csv")
    assert run.code == 0, run.err
    other = team.folder / "other.yaml"
    other.write_text(yaml.safe_dump(yaml.safe_load(team.config.read_text()) | {"model": {"kind": "linear"}}))
    run = evenhand("monitor", other, team.folder / "new.csv")
    assert run.code == 2 and "code would run" in run.err


def test_an_alias_that_has_moved_is_audited_anew_and_compared(team):
    from flows.audit import audit

    assert audit(str(team.config), retrain=False)["run_id"] == team.result["run_id"]
    register(seed=9)
    result = audit(str(team.config), retrain=False)
    assert result["given_model"]["uri"] == "models:/theirs/2"
    assert result["champion"]["problem"] is None and result["champion"]["rows"] == result["data"]["test_rows"]


def test_a_model_audited_as_it_is_meets_a_later_champion_on_all_its_rows(project, tmp_path):
    from flows.promote import promote

    earlier, audits = fair_loans(seed=7), []
    for column in ("skill", "interview"):
        model = LogisticRegression().fit(earlier[[column]], earlier.approved)
        mlflow.sklearn.save_model(model, tmp_path / column, pip_requirements=[], serialization_format="cloudpickle")
        audits.append(project.audit(model={"kind": "gradient_boosting", "uri": str(tmp_path / column)}))
    (good, rough), trust = audits, [str(tmp_path / column) for column in ("skill", "interview")]
    assert rough["champion"] is None and rough["data"]["test_rows"] == 3000
    assert promote(project.name, good["run_id"], trust=trust)["decision"] == "promoted"

    refusal = promote(project.name, rough["run_id"], trust=trust)
    assert refusal["cause"] == "less_accurate" and project.champion() == good["run_id"]
    said = " ".join(refusal["reasons"])
    assert "3,000 test rows" in said and all(f"{each['candidates'][0]['accuracy']:.3f}" in said for each in audits)


def test_a_score_is_drafted_repaired_on_later_rows_promoted_and_monitored(home, evenhand, tmp_path):
    def scored(frame):
        points = (600 + 40 * (2 * frame.skill + 0.6 * frame.club)).round()
        return frame[["person", "sex", "approved"]].assign(points=points)

    config, data, batch = tmp_path / "vendor.yaml", tmp_path / "vendor.csv", tmp_path / "batch.csv"
    scored(loans(6000)).to_csv(data, index=False)
    assert "--threshold" in evenhand("init", data, *ROLES, "--score", "points", "--out", config).err
    assert evenhand("init", data, *ROLES, "--score", "points", "--threshold", 630, "--out", config).code == 0
    settings = yaml.safe_load(config.read_text())
    settings["data"] |= {"time": "day", "test_from": "2025-09-01"}
    config.write_text(yaml.safe_dump(settings))
    days = pd.date_range("2025-01-01", "2025-12-31", periods=6000).date
    scored(loans(6000)).assign(day=days).to_csv(data, index=False)
    run = evenhand("audit", config, "--promote")
    assert run.code == 0 and "PROMOTED" in run.out, run.out + run.err

    scored(NEW).drop(columns="approved").to_csv(batch, index=False)
    assert evenhand("monitor", config, batch).code == 0
    connect()
    table = mlflow.pyfunc.load_model("models:/vendor@champion").predict(
        scored(NEW)[["points", "sex"]], {"scores": True}
    )
    assert (table.score == scored(NEW).points).all()


@pytest.mark.parametrize("maker", ["named_columns", "with_a_lambda"])
def test_an_own_pipeline_is_promoted_or_else_the_obstacle_is_said_before_training(maker, home, evenhand, tmp_path):
    model = {"kind": f"tests.fairness.mitigation.learners:{maker}", "inputs": "raw", "params": {"booster": "lightgbm"}}
    settings = loan_settings(mitigation={"methods": []}) | {"model": model}
    run = evenhand("audit", write_project(tmp_path, fair_loans(), settings), "--promote")
    assert "PASS" in run.out
    if maker == "with_a_lambda":
        assert run.code == 2 and run.err.index("Define that in a module") < run.err.index("Trained the baseline")
    else:
        assert run.code == 0 and "Warning" not in run.err
        connect()
        folder = mlflow.artifacts.download_artifacts(f"models:/{settings['name']}@champion")
        assert "lightgbm==" in Path(folder, "requirements.txt").read_text()


def test_untidy_values_reach_the_model_in_the_monitor_and_when_it_meets_a_challenger(home, evenhand, tmp_path):
    theirs, config = MODELS["pipeline"](), tmp_path / "config.yaml"
    (tmp_path / "data.csv").write_text(untidy_csv(3000))
    settings = settings_for(uri := theirs.save(tmp_path / "theirs"))
    config.write_text(yaml.safe_dump(settings))
    assert evenhand("audit", config, "--promote").code == 0

    (tmp_path / "batch.csv").write_text(untidy_csv(500, seed=3))
    assert evenhand("monitor", config, tmp_path / "batch.csv", "--out", tmp_path / "monitor").code == 0
    batch = json.loads((tmp_path / "monitor" / "result.json").read_text())
    assert batch["assessment"]["overall"]["selected"] == theirs.decisions(untidy(500, seed=3)).sum()

    # The challenger is one of Evenhand's learners, which gets cleaned values, and so is less accurate.
    trained = {"kind": "linear", "trusted_types": [str(uri)]}
    config.write_text(yaml.safe_dump(settings | {"model": trained, "data": settings["data"] | {"test_share": 0.5}}))
    assert evenhand("audit", config, "--out", tmp_path / "out").code == 0
    compared, rows = json.loads((tmp_path / "out" / "result.json").read_text())["champion"], untidy(3000)
    accuracy = (theirs.decisions(rows) == (rows.approved == "yes")).mean()
    assert compared["champion_is_better"] and compared["champion_score"] == pytest.approx(accuracy, abs=0.02)
