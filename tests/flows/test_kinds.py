"""Classes, bands and amounts, from a config to a champion in service."""

import json

import mlflow
import numpy as np
import pandas as pd
import pytest
from starlette.testclient import TestClient

import fairness
from tasks.endpoint import ChampionFollower, scoring_app
from tasks.system.decision_log import DecisionLog
from tests.samples import graded, graded_settings, write_project

ROWS, NEW = graded(), graded(40, seed=3)
WIDE = {"require": [{"constraint": "demographic_parity", "by": "sex", "max_gap": 0.4}], "mitigation": {"methods": []}}


@pytest.fixture
def promote(project, evenhand, tmp_path):
    """Audits with --promote, and gives the exit code, the result and what was said."""

    def run(kind, rows=ROWS, **changes):
        folder = tmp_path / f"audit {len(list(tmp_path.glob('audit *')))}"
        config = write_project(folder, rows, graded_settings(kind, name=project.name, **changes))
        done = evenhand("audit", config, "--promote", "--out", folder)
        assert (folder / "result.json").exists(), done.err
        return done.code, json.loads((folder / "result.json").read_text()), " ".join(done.out.split())

    return run


@pytest.mark.parametrize("kind", ["ordered", "bands", "amounts"])
def test_what_is_served_is_what_was_audited(kind, promote, project, evenhand, tmp_path):
    code, result, _ = promote(kind)
    assert (code, result["selected"], project.champion()) == (0, "frontier", result["run_id"])
    audited, uri = fairness.audit(ROWS, graded_settings(kind)).model.scores(NEW), f"models:/{project.name}@champion"
    expected = pytest.approx(audited.prediction.tolist())
    assert mlflow.pyfunc.load_model(uri).predict(NEW).tolist() == expected

    NEW.to_csv(tmp_path / "new.csv", index=False)
    predict = ("predict", uri, tmp_path / "new.csv", "--out", tmp_path / "answers.csv")
    assert evenhand(*predict, "--scores").code == 0
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "answers.csv"), audited, check_dtype=False)
    refused = evenhand(*predict, "--reasons", 2)
    assert refused.code == 2 and "--reasons" in refused.err

    log = DecisionLog(tmp_path / "log", "graded", "case", print)
    client = TestClient(scoring_app(ChampionFollower(project.name, (), print), 10**7, log))
    records = NEW.assign(case=np.arange(len(NEW))).to_dict("records")
    with log.writing():
        assert client.post("/invocations", json={"dataframe_records": records}).json()["predictions"] == expected
    logged = pd.concat(map(pd.read_csv, (tmp_path / "log").glob("*.csv")))
    assert logged.prediction.tolist() == expected and np.allclose(logged.score, audited.score)
    graded(10_000, seed=4).to_csv(tmp_path / "batch.csv", index=False)
    assert evenhand("monitor", tmp_path / "audit 0" / "config.yaml", tmp_path / "batch.csv").code == 0
    assert evenhand("compare", project.name, "--out", tmp_path / "compared").code == 0
    status = evenhand("status", "--out", tmp_path / "status")
    assert status.code == 0 and project.name in status.out


@pytest.mark.usefixtures("without_plots")
def test_a_champion_is_compared_only_where_its_answers_mean_the_same(promote, project, evenhand):
    assert promote("classes", **WIDE)[0] == 0
    # The new class sorts first, and so shifts every code.
    code, result, _ = promote("classes", ROWS.assign(grade=ROWS.grade.mask(ROWS.index < 3, "absent")), **WIDE)
    champion = result["champion"]
    assert code == 0 and champion["champion_score"] == pytest.approx(champion["challenger_score"], abs=0.01)
    assert champion["movement"]["changed"] < 0.02 * champion["movement"]["n"]

    later = graded(seed=1)
    for kind, cause in (("classes", "'absent'"), ("ordered", "data.order"), ("bands", "task")):
        code, result, _ = promote(kind, later, **WIDE)
        assert code == 4 and cause in result["champion"]["problem"]
    assert evenhand("promote", project.name, "--uncompared", "--force").code == 0  # it needs a new column

    code, result, _ = promote("bands", later, model={"score": "points", "threshold": 650}, **WIDE)
    assert code == 4 and "number of cut-offs" in result["champion"]["problem"]
    code, result, said = promote("bands", later, model={"score": "points", "threshold": [600, 700]}, **WIDE)
    assert code == 0 and result["champion"]["champion_breaks"] and "the share of band 0" in said
    compared = evenhand("compare", project.name)
    assert compared.code == 0 and "classes or cut-offs" in " ".join(compared.out.split())
