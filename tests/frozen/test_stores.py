"""A home and fitted estimators that the release of format 1 made, from the made-up data of tests/samples.py.

The home has three versions: 1 was the first champion, 2 is the champion, and 3 was rolled back. It has one monitor
run. Its store is a SQL dump, its plots are left out, and /FROZEN_ROOT stands for the folder that it was in.
"""

import json
import pickle
import sqlite3
import tarfile
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from zipfile import ZipFile

import mlflow
import numpy as np
import pandas as pd
import pytest
import yaml

from fairness.results.monitor import MonitorResult
from tasks.tracking.client import connect
from tests.projects import forget_artifact_folders

FOLDER = Path(__file__).parent / "format-1-stores"
NAME = "frozen-home"


def assert_kept(now, then, path=""):
    """Every field of `then` has its value in `now`, which may have more fields."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{path}.{key}"
            assert_kept(now[key], value, f"{path}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), path
        for at, pair in enumerate(zip(now, then, strict=True)):
            assert_kept(*pair, f"{path}[{at}]")
    else:
        assert now == (pytest.approx(then, rel=1e-9) if isinstance(then, float) else then), path


def unpack(folder, made_in, fixtures=FOLDER):
    forget_artifact_folders()
    with tarfile.open(fixtures / "home.tar.xz") as archive:
        for member in archive:
            path = folder / member.name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(archive.extractfile(member).read().replace(b"/FROZEN_ROOT", made_in.as_posix().encode()))
    with closing(sqlite3.connect(folder / "home/mlflow.db")) as database:
        database.executescript((folder / "home/mlflow.sql").read_text(encoding="utf-8"))


@pytest.fixture
def old(tmp_path, monkeypatch):
    unpack(tmp_path, made_in=tmp_path)
    monkeypatch.setenv("EVENHAND_HOME", str(tmp_path / "home"))
    return tmp_path


@pytest.fixture
def decides_as(evenhand, tmp_path):
    """The versions whose frozen predictions the champion gives."""

    def versions():
        done = evenhand("predict", f"models:/{NAME}@champion", tmp_path / "batch.csv.gz", "--out", tmp_path / "p.csv")
        assert done.code == 0, done.err
        answers, frozen = pd.read_csv(tmp_path / "p.csv").prediction, pd.read_csv(tmp_path / "predictions.csv")
        return [version for version in (1, 2, 3) if frozen[f"version_{version}"].equals(answers)]

    return versions


def champion(folder):
    return int(mlflow.MlflowClient(f"sqlite:///{folder}/home/mlflow.db").get_registered_model(NAME).aliases["champion"])


def test_the_champion_decides_as_it_did(old, decides_as):
    assert 2 in decides_as()
    connect()
    served = mlflow.pyfunc.load_model(f"models:/{NAME}@champion").predict(pd.read_csv(old / "batch.csv.gz"))
    assert list(served) == pd.read_csv(old / "predictions.csv").version_2.tolist()


def test_another_version_of_scikit_learn_is_warned_of_on_the_terminal(old, evenhand, monkeypatch):
    monkeypatch.setattr("sklearn.base.__version__", "99.0")
    done = evenhand("predict", f"models:/{NAME}@champion", old / "batch.csv.gz", "--out", old / "p.csv")
    assert done.code == 0 and done.err.count("was saved with scikit-learn 1.") == 1


def test_the_audits_compare_as_they_did(old, evenhand):
    assert_kept(json.loads(evenhand("compare", NAME, "--json").out), json.loads((old / "comparison.json").read_text()))


def test_a_home_that_was_moved_keeps_its_champion(tmp_path, monkeypatch, evenhand, decides_as):
    unpack(tmp_path, made_in=tmp_path / "gone")
    monkeypatch.setenv("EVENHAND_HOME", str(tmp_path / "home"))
    assert 2 in decides_as()
    assert json.loads(evenhand("compare", NAME, "--json").out)["warnings"] == []
    assert not (tmp_path / "gone").exists()


def test_the_monitor_finds_the_same_and_continues_the_series(old, prefect_api):
    from flows.monitor import monitor

    then, now = (
        json.loads((old / "monitor.json").read_text()),
        monitor(str(old / "config.yaml"), str(old / "batch.csv.gz")),
    )
    assert MonitorResult.model_validate(then).model_dump(mode="json", exclude_unset=True) == then
    for key in ("verdict", "breach", "shifts", "validation", "model_version", "audit_run_id"):
        assert now[key] == then[key]
    assert len(now["summary"]) == len(then["summary"]) and now["summary"][0] == then["summary"][0]
    assert_kept(*([each for each in run["assessment"]["constraints"] if each["required"]] for run in (now, then)))
    assert now["scores"] == pytest.approx(then["scores"], rel=1e-14)  # the sums are taken in another order
    run = mlflow.MlflowClient(f"sqlite:///{old}/home/mlflow.db").get_run(now["run_id"])
    assert run.data.metrics["batch"] == 1


@pytest.mark.usefixtures("without_plots")
def test_rollback_and_promotion_go_on_from_its_history(old, prefect_api, evenhand, decides_as):
    refused = evenhand("promote", NAME)
    assert refused.code == 2 and "rolled back as version 3" in " ".join(refused.out.split())
    assert evenhand("rollback", NAME).code == 0 and champion(old) == 1 and 1 in decides_as()
    forced = evenhand("promote", NAME, "--force")
    assert forced.code == 0 and "On the same" in forced.out and champion(old) == 3 and 3 in decides_as()

    audited = evenhand("audit", old / "config.yaml", "--promote")
    assert audited.code == 2 and "rolled back as version 2" in " ".join(audited.out.split())  # this is its config
    forced = evenhand("promote", NAME, "--force")
    assert forced.code == 0 and "(version 3)" in " ".join(forced.out.split()) and champion(old) == 4
    assert evenhand("rollback", NAME).code == 0 and champion(old) == 3


def test_a_model_that_it_rolled_back_is_known_by_its_decisions(old, prefect_api, evenhand):
    config = yaml.safe_load((old / "config.yaml").read_text())
    config["model"]["params"]["C"] = 2.0  # as for version 3
    config["require"][0]["max_gap"] += 0.01
    (old / "looser.yaml").write_text(yaml.safe_dump(config))
    again = evenhand("audit", old / "looser.yaml", "--promote")
    assert again.code == 2 and "rolled back as version 3" in " ".join(again.out.split()) and champion(old) == 2


def test_the_champion_is_exported_with_checksums_and_no_row(old, evenhand):
    assert evenhand("export", NAME, "--out", old / "review.zip").code == 0
    with ZipFile(old / "review.zip") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    sums = dict(line.split()[::-1] for line in files.pop("SHA256SUMS").decode().splitlines())
    assert sums == {name: sha256(data).hexdigest() for name, data in files.items()}
    assert {"report.html", "config.yaml", "validation.json", "versions.json", "monitoring/latest.html"} < set(files)
    assert [each["decision"] for each in json.loads(files["decisions.json"])] == ["promoted", "restored"]
    assert b"*not stated*" in files["model-card.md"] and b"P000" not in b"".join(files.values())


@pytest.mark.parametrize("name", ["classifier-inferred", "classifier-prediction", "regressor"])
def test_a_pickled_estimator_predicts_as_it_did(name):
    with tarfile.open(FOLDER / "estimators.tar.xz") as archive:
        estimator = pickle.load(archive.extractfile(f"{name}.pickle"))
        rows = pd.read_csv(archive.extractfile(f"{name}.csv"))
    features = rows[estimator.feature_names_in_]
    assert rows.expected.nunique() > 1 and estimator.report_["assured"]
    if name == "regressor":
        np.testing.assert_allclose(estimator.predict(features), rows.expected, rtol=1e-9)
    else:
        assert estimator.predict(features, sensitive_features=rows[["sex"]]).tolist() == rows.expected.tolist()
