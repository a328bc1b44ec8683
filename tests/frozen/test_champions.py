"""A home and pickles that release 0.1.0 made last, from the made-up data of tests/samples.py.

The home has three models, each with a champion and the evidence of two monitored batches:

- `trained` has ids and a schedule. Version 1 was the first champion and version 2 is the champion, each with a
  sign-off. Its latest audit passed and was never ruled on.
- `carried` has ids, and repairs the fitted model of `model.uri`.
- `score` has no ids, and repairs a column of scores.

`expected/` holds what that release gave, also for the third batch and the promotion, which came after the home was
frozen. The store is a SQL dump, the plots are left out, and /FROZEN_ROOT stands for the folder that it was in.
"""

import json
import pickle
import tarfile
from hashlib import sha256
from pathlib import Path
from zipfile import ZipFile

import mlflow
import numpy as np
import pandas as pd
import pytest
from starlette.testclient import TestClient

import fairness
from tasks.endpoint import ChampionFollower, scoring_app
from tasks.tracking.client import connect
from tests.frozen.test_stores import assert_kept, unpack

FOLDER = Path(__file__).parent / "format-1-champions"
CHAMPIONS = {"trained": 2, "carried": 1, "score": 1}
each_model = pytest.mark.parametrize("name", CHAMPIONS)


class Home:
    def __init__(self, folder):
        unpack(folder, made_in=folder, fixtures=FOLDER)
        self.folder, self.store = folder, f"sqlite:///{folder}/home/mlflow.db"

    def batch(self, name, number):
        return self.folder / f"{'scores' if name == 'score' else 'batch'}-{number}.csv"

    def expected(self, file):
        path = self.folder / "expected" / file
        return pd.read_csv(path) if path.suffix == ".csv" else json.loads(path.read_text())

    def predicted(self, evenhand, name, *flags):
        out = self.folder / "predicted.csv"
        done = evenhand("predict", f"models:/{name}@champion", self.batch(name, 3), "--out", out, *flags)
        assert done.code == 0, done.err
        return pd.read_csv(out)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return Home(tmp_path_factory.mktemp("frozen"))


@pytest.fixture
def old(shared, monkeypatch):
    """The home, for tests that leave it as it is."""
    monkeypatch.setenv("EVENHAND_HOME", str(shared.folder / "home"))
    return shared


@pytest.fixture
def own(tmp_path, monkeypatch, prefect_api):
    """A copy of the home, for a test that changes it."""
    monkeypatch.setenv("EVENHAND_HOME", str(tmp_path / "home"))
    return Home(tmp_path)


@pytest.fixture(scope="module")
def pickles():
    with tarfile.open(FOLDER / "estimators.tar.xz") as archive:
        yield archive.extractfile


def figures(assessment):
    """What an assessment counts and concludes, without its wording."""
    keys = ("constraint", "by", "measure", "required", "limit", "value", "verdict")
    findings = [{key: finding[key] for key in keys} for finding in assessment["constraints"]]
    return {"constraints": findings} | {key: assessment[key] for key in ("verdict", "rows", "groups")}


@each_model
def test_the_champion_decides_and_scores_as_it_did(old, evenhand, name):
    expected = old.expected(f"{name}-{CHAMPIONS[name]}.csv")
    assert set(expected.prediction) == {"yes", "no"}
    pd.testing.assert_frame_equal(old.predicted(evenhand, name, "--scores"), expected)

    connect()
    served = mlflow.pyfunc.load_model(f"models:/{name}@champion")
    answers = served.predict(pd.read_csv(old.batch(name, 3)), params={"scores": True})
    pd.testing.assert_frame_equal(answers, expected, check_dtype=False)


def test_the_champion_gives_the_reasons_that_it_gave(old, evenhand):
    expected = old.expected("trained-2-reasons.csv")
    assert expected.reason_1.nunique() > 1
    pd.testing.assert_frame_equal(old.predicted(evenhand, "trained", "--reasons", 2), expected)


def test_the_endpoint_serves_a_champion_that_carries_a_model(old):
    client, rows = (
        TestClient(scoring_app(ChampionFollower("carried", (), print), 10**7)),
        pd.read_csv(old.batch("carried", 3)),
    )
    answer = client.post("/invocations", json={"dataframe_records": rows.to_dict("records")})
    assert answer.json() == {"predictions": old.expected("carried-1.csv").prediction.tolist(), "model_version": "1"}


@each_model
def test_the_audits_compare_as_they_did(old, evenhand, name):
    assert_kept(json.loads(evenhand("compare", name, "--json").out), old.expected(f"{name}-comparison.json"))


@each_model
def test_the_export_has_the_sign_off_and_the_batches(old, evenhand, name, tmp_path):
    assert evenhand("export", name, "--out", tmp_path / "review.zip").code == 0
    with ZipFile(tmp_path / "review.zip") as archive:
        files = {path: archive.read(path) for path in archive.namelist()}
    sums = dict(line.split()[::-1] for line in files.pop("SHA256SUMS").decode().splitlines())
    assert sums == {path: sha256(data).hexdigest() for path, data in files.items()}
    assert len(json.loads(files["monitoring/batches.json"])) == 2
    assert json.loads(files["monitoring/latest.json"]) == old.expected(f"{name}-monitor-2.json")
    (decision,) = json.loads(files["decisions.json"])
    assert (decision["decision"], decision["by"]) == ("promoted", "B. Reviewer" if name == "trained" else None)
    assert (b"Approved at the March review." in files["model-card.md"]) == (name == "trained")


@each_model
def test_the_monitor_keeps_the_evidence_and_counts_no_batch_twice(own, name):
    from flows.monitor import monitor

    config, before = str(own.folder / f"{name}.yaml"), own.expected(f"{name}-monitor-2.json")["evidence"]
    seen = monitor(config, str(own.batch(name, 1)))["evidence"]
    assert (seen["batches"], seen["new_rows"], seen["new_labels"]) == (2, 0, 0)
    assert_kept(seen, {key: before[key] for key in ("since", "value", "history")})

    now, then = monitor(config, str(own.batch(name, 3))), own.expected(f"{name}-monitor-3.json")
    assert (then["evidence"]["batches"], then["evidence"]["new_rows"]) == (3, 500)
    del then["evidence"]["history"][-1]["created"]
    kept = ("evidence", "breach", "scores", "shifts", "model_version", "audit_run_id", "trained_share")
    assert_kept(now, {key: then[key] for key in kept})
    assert_kept(now["assessment"], figures(then["assessment"]))


def test_its_last_audit_is_promoted_on_its_own_test_rows_and_rolled_back(own, evenhand):
    from flows.promote import promote, rollback

    def decides_as(version):
        return (
            own.predicted(evenhand, "trained", "--scores")
            .round(9)
            .equals(own.expected(f"trained-{version}.csv").round(9))
        )

    promoted, then = promote("trained"), own.expected("trained-promotion.json")
    assert_kept(promoted, {key: then[key] for key in ("decision", "version", "previous_version", "run_id")})
    assert promoted["decision"] == "promoted" and decides_as(3)
    for version in (2, 1):
        assert rollback("trained", by="C. Reviewer")["version"] == str(version) and decides_as(version)


@pytest.mark.parametrize("name", ["carried", "score"])
@pytest.mark.usefixtures("without_plots")
def test_a_new_audit_is_compared_with_the_champion_and_replaces_it(own, name):
    from flows.audit import audit
    from flows.promote import promote, rollback

    config, (then,) = str(own.folder / f"{name}.yaml"), own.expected(f"{name}-comparison.json")["runs"]
    result = audit(config)
    assert result["data"]["test_rows"] > result["champion"]["rows"] == then["test_rows"]  # those that neither saw
    assert_kept(result["champion"], {"problem": None, "champion_verdict": "pass", "may_have_seen_rows": None})
    assert promote(name, config=config)["decision"] == "promoted"
    assert rollback(name, trust=["models:/theirs/1"])["version"] == "1"


@pytest.mark.parametrize("name", ["classifier-training", "classifier-inferred", "classifier-prediction", "regressor"])
def test_a_pickled_estimator_predicts_as_it_did(pickles, name):
    estimator, rows = pickle.load(pickles(f"{name}.pickle")), pd.read_csv(pickles(f"{name}.csv"))
    features = rows[estimator.feature_names_in_]
    assert rows.expected.nunique() > 1 and estimator.report_["assured"] and estimator.get_params()["require"]
    if name == "regressor":
        np.testing.assert_allclose(estimator.predict(features), rows.expected, rtol=1e-9)
    else:
        assert estimator.predict(features, sensitive_features=rows[["sex"]]).tolist() == rows.expected.tolist()


def test_a_pickled_assessment_opens_and_the_same_rows_give_it_again(pickles):
    then, rows = pickle.load(pickles("assessment.pickle")), pd.read_csv(pickles("decisions.csv"))
    now = fairness.assess(rows.approved, rows.decision, rows[["sex", "region"]], ids=rows.person)
    assert then.verdict == "fail" and then.rows == 1000
    assert_kept(now.to_dict(), figures(then.to_dict()))


def test_the_assess_command_gives_the_figures_that_it_gave(pickles, evenhand, tmp_path):
    (tmp_path / "decisions.csv").write_bytes(pickles("decisions.csv").read())
    roles = "--label approved --prediction decision --sensitive sex --sensitive region --id person"
    now = json.loads(evenhand("assess", tmp_path / "decisions.csv", *roles.split(), "--json").out)
    then = json.load(pickles("assessment.json"))
    assert_kept(now, figures(then))
    assert then.keys() <= now.keys()
