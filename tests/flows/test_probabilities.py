"""Groups that are known as probabilities, from a config to a champion in service."""

import json

import mlflow
import pandas as pd

from tests.fairness.auditing.test_probabilities import PARITY, SERVED, applicants, settings
from tests.samples import write_project


def test_answers_that_come_later_make_a_champion_that_reads_none_of_it(project, evenhand, tmp_path):
    def audit(name, rows):
        given = settings(
            {"path": "data.csv"}, name=project.name, require=[PARITY | {"max_gap": 0.4}], mitigation={"methods": []}
        )
        done = evenhand("audit", write_project(tmp_path / name, rows, given), "--promote", "--out", tmp_path / name)
        assert (tmp_path / name / "result.json").exists(), done.err
        return done.code, json.loads((tmp_path / name / "result.json").read_text())

    rows = applicants(4000, answered=0.3)
    code, result = audit("unasked", rows.drop(columns="race"))
    assert code != 0 and (result["verdict"], project.champion()) == ("inconclusive", None)

    code, result = audit("asked", rows)
    assert (code, project.champion()) == (0, result["run_id"])
    uri = f"models:/{project.name}@champion"
    model = mlflow.pyfunc.load_model(uri)
    assert model.model_config["columns"] == ["skill", "wealth"]
    SERVED[:20].to_csv(tmp_path / "new.csv", index=False)
    assert evenhand("predict", uri, tmp_path / "new.csv", "--out", tmp_path / "answers.csv").code == 0
    assert pd.read_csv(tmp_path / "answers.csv").prediction.tolist() == model.predict(SERVED[:20]).tolist()

    _, result = audit("asked again", rows.assign(race=rows.race.fillna(rows.truth[::20])))
    assert (result["champion"]["champion_verdict"], result["champion"]["may_have_seen_rows"]) == ("pass", None)
