"""Damaged rows get the same decision, or the same refusal, from the endpoint, `predict` and the logged model."""

import csv
import json
from io import StringIO
from types import SimpleNamespace

import mlflow
import numpy as np
import pandas as pd
import pytest
from starlette.testclient import TestClient

from fairness.data.reading import ReadOptions, read_table
from fairness.errors import InputError
from tasks.endpoint import Serving, scoring_app
from tasks.system.decision_log import DecisionLog
from tasks.system.predictions import write_predictions
from tasks.tracking.client import connect, experiment_id, tracked_run
from tasks.tracking.model_logging import log_model
from tests.fairness.helpers import audit
from tests.samples import loan_settings, loans

GOOD, POOR = {"skill": 3.5, "job": "nurse", "sex": "male"}, {"skill": -3, "job": "clerk", "sex": "female"}
HEAD, FIRST, SECOND = "skill,job,sex\n", "3.5,nurse,male\n", "-3,clerk,female\n"
BOTH = ["yes", "no"]


@pytest.fixture(scope="module")
def models(new_home):
    """One that reads three columns, the group among them; one that reads `skill` alone; and one fitted anew."""
    methods = {"methods": ["threshold_optimizer", "reweighing"], "sensitive_use": "prediction", "max_drawn_share": 1}
    wide, narrow = (
        audit(loans(2000), loan_settings(data={"drop": drop}, mitigation=mitigation)).models
        for drop, mitigation in ((["club", "years"], methods), (["club", "years", "job"], {"methods": []}))
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EVENHAND_HOME", str(new_home()))
        client, found = connect(), {"refitted": wide["reweighing"]}
        with tracked_run(client, experiment_id(client, "loans"), None, {}) as run:
            for name, model in (("wide", wide["threshold_optimizer"]), ("narrow", narrow["baseline"])):
                found[name] = SimpleNamespace(own=model, logged=mlflow.pyfunc.load_model(log_model(model, name, run)))
    return SimpleNamespace(**found)


def endpoint(model, log=None):
    return TestClient(scoring_app(SimpleNamespace(serving=Serving("1", model)), 10**7, log))


def over_http(model, text, kind):
    answer = endpoint(model.own).post("/invocations", content=text, headers={"content-type": kind})
    assert answer.status_code in (200, 400)
    return answer.json().get("predictions") or answer.json()["message"]


def from_a_file(model, text, folder):
    (folder / "rows").write_bytes(text.encode())
    try:
        write_predictions(model.own, str(folder / "rows"), ReadOptions(), folder / "out.csv")
    except InputError as error:
        return str(error)
    return pd.read_csv(folder / "out.csv").prediction.tolist()


def through_mlflow(model, rows):
    try:
        return model.logged.predict(rows).tolist()
    except InputError as error:
        return str(error)


def assert_all(answers, expected):
    """`expected` is the decisions, or words that each refusal has."""
    for way, answer in answers.items():
        if isinstance(expected, list):
            assert answer == expected, way
        else:
            assert isinstance(answer, str) and all(word in answer.lower() for word in expected), (way, answer)


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        (POOR, BOTH),
        (POOR | {"job": None, "note": [1]}, BOTH),
        (POOR | {"job": "pilot", "skill": "-3"}, BOTH),
        ({"Skill": -3, "job ": "clerk", "SEX": "Female"}, BOTH),
        ({"skill": -3, "sex": "female"}, ("'job'", "row 2")),
        ({"skil": -3, "job": "clerk", "sex": "female"}, ("'skill'", "row 2", "did you mean 'skil'")),
        ({"skill": -3, "job": "clerk"}, ("'sex'", "row 2")),
        ({}, ("row 2",)),
        (POOR | {"job": ["clerk"]}, ("'job'", "row 2")),
        (POOR | {"skill": "low"}, ("'skill'", "row 2", "not a number")),
        (POOR | {"skill": float("inf")}, ("'skill'", "row 2", "infinit")),
        (POOR | {"sex": "other"}, ("row 2", "never saw")),
    ],
)
def test_records(models, tmp_path, second, expected):
    model, records = models.wide, [GOOD, second]
    answers = {
        "endpoint": over_http(model, json.dumps({"dataframe_records": records}), "application/json"),
        "JSON": from_a_file(model, json.dumps(records), tmp_path),
        "JSON Lines": from_a_file(model, "\r\n".join(map(json.dumps, records)), tmp_path),
        "pyfunc": through_mlflow(model, records),
    }
    assert_all(answers, expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"\ufeff{HEAD}{FIRST}{SECOND}", BOTH),
        (f"{HEAD}{FIRST}{SECOND}\n".replace("\n", "\r\n"), BOTH),
        (f"{HEAD}{FIRST}{SECOND}".replace("\n", "\r"), BOTH),
        (f'Skill, job, sex\n{FIRST}-3, "clerk, senior", female', BOTH),
        (f'{HEAD}{FIRST}-3,"night\nclerk",female', BOTH),
        (f"{HEAD}{FIRST}-3,,female\n", BOTH),
        (f"job,{HEAD}Nurse,{FIRST}clerk,{SECOND}", BOTH),
        (f"job,{HEAD}nurse,{FIRST}nurse,{SECOND}", ("'job'", "twice", "row 2")),
        (f"skil,job,sex\n{FIRST}{SECOND}", ("'skill'", "did you mean 'skil'")),
        (f"{HEAD}{FIRST}-3,clerk\n{FIRST}", ("2 cells",)),
        (f"{HEAD}{FIRST}-3,clerk,senior,female\n{FIRST}", ("4 cells",)),
        (f'{HEAD}{FIRST}-3,"clerk,female\n{FIRST}', ("quotation mark",)),
        (f'{HEAD}{FIRST}-3,",female\n{FIRST}-3,",female\n', ("two quotation marks",)),
        (f"{HEAD}{FIRST}low,clerk,female\n", ("'skill'", "row 2", "not a number")),
        (f"{HEAD}{FIRST}-inf,clerk,female\n", ("'skill'", "row 2", "infinit")),
        (f"{HEAD}{FIRST}-3,clerk,other\n", ("row 2", "never saw")),
    ],
)
def test_tables(models, tmp_path, text, expected):
    model = models.wide
    answers = {"endpoint": over_http(model, text, "text/csv"), "predict": from_a_file(model, text, tmp_path)}
    header, *rows = filter(None, csv.reader(StringIO(text.lstrip("\ufeff"), newline=None), skipinitialspace=True))
    if not any(word.endswith(("cells", "mark", "marks")) for word in expected):  # no frame has such faults
        answers["pyfunc"] = through_mlflow(model, pd.DataFrame(rows, columns=header))
    assert_all(answers, expected)


@pytest.mark.parametrize(
    ("model", "text"),
    [
        ("narrow", "skill\n3.5\n\n-3\n"),
        ("narrow", 'skill\n3.5\n""\n-3\n'),
        ("narrow", f"{HEAD}{FIRST}\n{SECOND}"),
        ("narrow", f"{HEAD}{FIRST},,\n{SECOND}"),
        ("wide", f"{HEAD}{FIRST}{HEAD}{SECOND}"),
    ],
)
def test_the_endpoint_refuses_a_line_that_predict_skips(models, tmp_path, model, text):
    model = getattr(models, model)
    assert from_a_file(model, text, tmp_path) == BOTH
    assert over_http(model, text, "text/csv").startswith("Row 2 ")


def test_a_key_that_comes_twice_must_agree(models, tmp_path):
    for again, expected in ((3.5, ["yes"]), (-3, ("'skill'", "twice"))):
        record = f'{{"skill": 3.5, "skill": {again}}}'
        served = over_http(models.narrow, f'{{"instances": [{record}]}}', "application/json")
        assert_all({"endpoint": served, "predict": from_a_file(models.narrow, record, tmp_path)}, expected)


def test_other_keys_cost_predict_nothing_and_rows_are_counted_through_the_file(models, tmp_path):
    lines = [json.dumps({"skill": 3.5, f"k{number}": 1}) for number in range(20_005)]
    assert from_a_file(models.narrow, "\n".join(lines), tmp_path) == ["yes"] * 20_005
    assert "row 20,006 lacks" in from_a_file(models.narrow, "\n".join([*lines, "{}"]), tmp_path)


def test_other_reads_still_take_an_absent_key_for_a_blank(models, tmp_path):
    assert "row 2 lacks" in from_a_file(models.narrow, '{"skill": 1}\n{"job": "clerk"}', tmp_path)
    assert read_table(str(tmp_path / "rows")).frame.skill.isna().tolist() == [False, True]


def test_scores_that_the_log_makes_later_are_those_of_each_row_and_version(models, tmp_path):
    log, rows = DecisionLog(tmp_path / "log", "loans", "person", print), loans(8, seed=3)
    served = [models.refitted, models.refitted, models.narrow.own, models.wide.own] * 2
    with log.writing():
        for at, model in enumerate(served):
            body = {"instances": rows[at : at + 1].to_dict("records"), "params": {"scores": at == 5}}
            assert endpoint(model, log).post("/invocations", json=body).is_success
    logged = read_table(str(tmp_path / "log")).frame
    expected = pd.concat([model.scores(rows[at : at + 1]) for at, model in enumerate(served)])
    assert logged.person.tolist() == rows.person.tolist() and logged.prediction.tolist() == expected.prediction.tolist()
    np.testing.assert_array_equal(logged.score, expected.score)
