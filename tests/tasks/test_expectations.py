"""Broken data stops a run before training."""

import json
from concurrent.futures import ThreadPoolExecutor

import great_expectations as gx
import mlflow
import pytest

from fairness import InputError
from fairness.auditing.roles import read_data
from fairness.config.loading import load_config
from tasks.expectations import validate_table
from tests.samples import loan_settings, loans, wage_settings, wages, write_project

AT_LEAST_20 = {"type": "expect_column_values_to_be_between", "kwargs": {"column": "years", "min_value": 20}}


def validate(folder, frame, settings=None):
    config = load_config(write_project(folder, frame, settings or loan_settings()))
    return validate_table(read_data(config.data), config).to_dict()


def spoiled(column, value, rows=slice(None), frame=None):
    frame = (loans(400) if frame is None else frame).astype({column: object})
    frame.loc[rows, column] = value
    return frame


def with_suite(folder, suite):
    (folder / "suite.json").write_text(json.dumps(suite))
    return loan_settings(validation={"suite": "suite.json"})


@pytest.mark.parametrize(
    ("frame", "settings", "words"),
    [
        (spoiled("approved", "maybe", [3, 5]), None, ["'approved'", "'maybe'"]),
        (spoiled("approved", "maybe", [3]), None, ["'approved'", "rare value", "data row 4"]),
        (spoiled("approved", "yes"), None, ["'approved'", "only"]),
        (spoiled("approved", None, slice(0, 300)), None, ["'approved'", "75%"]),
        (loans(400), loan_settings(data={"positive": "granted"}), ["'granted'", "'approved'"]),
        (spoiled("skill", "unknown", [7]), None, ["'skill'", "numbers", "row 8"]),
        (spoiled("skill", None), None, ["'skill'", "100%"]),
        (spoiled("job", None, slice(0, 99)), loan_settings(validation={"max_missing": 0.1}), ["'job'", "25%"]),
        (spoiled("sex", None), None, ["'sex'", "missing"]),
        (spoiled("sex", "male"), None, ["'sex'", "one group"]),
        (spoiled("sex", "x", [1, 2]), loan_settings(validation={"min_group_rows": 5}), ["'sex'", "x (2)"]),
        (spoiled("pay", "lots", [0], wages(400)), wage_settings(), ["'pay'", "numbers"]),
    ],
)
def test_broken_data_is_named(tmp_path, frame, settings, words):
    validation = validate(tmp_path, frame, settings)
    assert not validation["success"]
    assert all(word in " ".join(validation["errors"]) for word in words), validation["errors"]


def test_untidy_data_passes_with_warnings(tmp_path):
    frame = spoiled("job", None, slice(0, 300), spoiled("sex", "x", [1], spoiled("approved", " YES", [2])))
    validation = validate(tmp_path, frame)
    assert validation["success"] and len(validation["warnings"]) == 2


def test_the_users_suite_counts_and_no_cell_is_kept(tmp_path):
    expectations = [
        {"type": "expect_column_values_to_be_between", "kwargs": {"column": "years", "min_value": 0}},
        {"type": "expect_column_values_to_match_regex", "kwargs": {"column": "person", "regex": "^Q"}},
        {"type": "expect_column_values_to_not_be_null", "kwargs": {"column": "absent"}},
    ]
    validation = validate(tmp_path, loans(400), with_suite(tmp_path, {"name": "mine", "expectations": expectations}))
    assert [check["success"] for check in validation["checks"] if check["suite"] == "user"] == [True, False, False]
    assert "'person'" in validation["errors"][0] and "400 rows" in validation["errors"][0]
    assert "P000" not in json.dumps(validation)


@pytest.mark.parametrize(
    ("suite", "message"),
    [
        ({"name": "empty", "expectations": []}, "no expectations"),
        ({"expectation_suite_name": "old", "expectations": [{"expectation_type": "x", "kwargs": {}}]}, "0.x"),
        ({"name": "odd", "expectations": [{"type": "expect_nothing", "kwargs": {}}]}, "not a valid suite"),
        ({"expectations": [AT_LEAST_20, {"type": "expect_column_to_exist", "kwargs": {}}]}, "expectation 2"),
    ],
)
def test_a_suite_that_cannot_check_is_refused(tmp_path, suite, message):
    with pytest.raises(InputError, match=message):
        validate(tmp_path, loans(100), with_suite(tmp_path, suite))


def test_a_suite_saved_by_great_expectations_keeps_its_severities(tmp_path):
    suite = gx.ExpectationSuite("mine", [gx.expectations.ExpectColumnToExist(column="years")]).to_json_dict()
    suite["expectations"] += [AT_LEAST_20 | {"severity": level} for level in ("warning", "critical")]
    validation = validate(tmp_path, loans(400), with_suite(tmp_path, suite))
    assert (len(validation["errors"]), len(validation["warnings"])) == (1, 1)


@pytest.mark.slow
def test_validations_at_the_same_time_keep_their_own_verdicts(tmp_path):
    frames = [loans(400), spoiled("skill", None)] * 3
    with ThreadPoolExecutor(6) as pool:
        results = pool.map(validate, [tmp_path / str(number) for number in range(6)], frames)
    assert [result["success"] for result in results] == [True, False] * 3


@pytest.mark.parametrize("frame", [spoiled("skill", "oops", [5]), loans(400).drop(columns="sex")], ids=["skill", "sex"])
def test_the_run_fails_and_keeps_the_validation_result(home, evenhand, tmp_path, frame, request):
    column = repr(request.node.callspec.id)
    run = evenhand("audit", write_project(tmp_path, frame, loan_settings()), "--out", tmp_path / "out")
    assert run.code == 2 and column in run.err
    assert "Traceback" not in run.err and "Trained" not in run.err and not (tmp_path / "out").exists()
    client = mlflow.MlflowClient(f"sqlite:///{home}/mlflow.db")
    [failed] = client.search_runs([client.get_experiment_by_name("loans").experiment_id])
    kept = mlflow.artifacts.load_dict(f"{failed.info.artifact_uri}/validation.json")
    assert failed.info.status == "FAILED" and not kept["success"] and column in kept["errors"][0]


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Jane Doe,1984,f,1\nJohn Roe,1985,m,0\n", "header"),
        ("Jane Doe,f,north,yes\nJohn Roe,m,south,no\n", "'approved'"),
        ("person,born,sex,region,approved\na,01/02/1984,f,north,yes\nb,03/04/1985,m,south,no\n", "'born'"),
    ],
)
def test_a_file_that_cannot_be_read_leaves_no_cell_in_the_record(home, evenhand, tmp_path, text, kept):
    config = write_project(tmp_path, loans(5), loan_settings())
    (tmp_path / "data.csv").write_text(text)
    assert evenhand("audit", config).code == 2
    [stored] = [path.read_text() for path in home.rglob("validation.json")]
    assert kept in stored and "Jane" not in stored and "1984" not in stored


@pytest.mark.parametrize(("least", "holds"), [(0, True), (20, False)])
def test_a_suites_parameters_are_filled_in(tmp_path, least, holds):
    expectation = gx.expectations.ExpectColumnValuesToBeBetween(column="years", min_value={"$PARAMETER": "least"})
    suite = gx.ExpectationSuite("mine", [expectation], suite_parameters={"least": least})
    last = validate(tmp_path, loans(400), with_suite(tmp_path, suite.to_json_dict()))["checks"][-1]
    assert (last["success"], last["arguments"]["min_value"]) == (holds, least)


@pytest.mark.parametrize(("written", "holds"), [("%Y-%m-%d", True), ("%d.%m.%Y", False)])
def test_expectations_on_how_dates_are_written_get_their_text(tmp_path, written, holds):
    formatted = {"column": "applied", "strftime_format": written}
    expectations = [
        {"type": "expect_column_values_to_match_strftime_format", "kwargs": formatted},
        {"type": "expect_column_values_to_be_dateutil_parseable", "kwargs": {"column": "applied"}},
        {"type": "expect_column_values_to_be_between", "kwargs": {"column": "applied", "min_value": "2025-01-01"}},
    ]
    frame = loans(400).assign(applied=[f"2025-03-{day % 28 + 1:02d}" for day in range(400)])
    checks = validate(tmp_path, frame, with_suite(tmp_path, {"name": "dates", "expectations": expectations}))["checks"]
    assert [check["success"] for check in checks if check["suite"] == "user"] == [holds, True, True]
