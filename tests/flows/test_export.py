"""A validator's way: from the export and the champion's inputs to its decisions."""

import json
from zipfile import ZipFile

import pandas as pd

from tests.fairness.explaining.test_rule import redone
from tests.projects import fair_loans


def test_the_champion_s_decisions_follow_from_the_export(project, champion, evenhand, tmp_path):
    fair_loans(200, seed=7).to_csv(tmp_path / "new.csv", index=False)
    command = "predict", f"models:/{project.name}@champion", tmp_path / "new.csv", "--out", tmp_path / "out.csv"
    assert evenhand(*command, "--rule-inputs").code == 0
    assert evenhand("export", project.name, "--out", tmp_path / "review.zip").code == 0
    with ZipFile(tmp_path / "review.zip") as archive:
        rule, text = json.loads(archive.read("result.json"))["rule"], archive.read("rule.txt").decode()
        compared = pd.read_csv(archive.open("comparisons.csv"))
    assert {"sex", "region"} <= set(compared.by) and compared.p_value.between(0, 1).all()
    rows = pd.read_csv(tmp_path / "out.csv")
    assert set(rows.prediction) == {"yes", "no"} and (redone(rule, rows) == (rows.prediction == "yes")).all()
    assert all(line in text for line in (*rule["sentences"], *rule["instructions"]))
