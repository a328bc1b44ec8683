"""`evenhand compare` on a real MLflow store."""

import copy
import json
import sqlite3
from contextlib import closing

import pytest
from mlflow import MlflowClient

from fairness.promotion.history import History, StoredRun, compare_runs
from fairness.results.audit import AuditResult


@pytest.fixture
def store(audits, tmp_path, monkeypatch):
    """A copy of the store, whose artifacts stay where they are."""

    with (
        closing(sqlite3.connect(audits["home"] / "mlflow.db")) as source,
        closing(sqlite3.connect(tmp_path / "mlflow.db")) as own,
    ):
        source.backup(own)
    monkeypatch.setenv("EVENHAND_HOME", str(tmp_path))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / 'mlflow.db'}")
    return MlflowClient(f"sqlite:///{tmp_path / 'mlflow.db'}")


@pytest.fixture
def champion(store, audits):
    first = audits["first"]
    store.create_registered_model("loans")
    version = store.create_model_version("loans", first["model_uri"], tags={"evenhand.audit_run_id": first["run_id"]})
    store.set_registered_model_alias("loans", "champion", version.version)


def compared(evenhand, *arguments):
    done = evenhand("compare", *arguments, "--json")
    assert done.code == 0, done.err
    return json.loads(done.out)


def test_runs_candidates_changes_and_warnings(evenhand, audits, store):
    found, first, second = compared(evenhand, "loans"), audits["first"], audits["second"]
    assert [(run["status"], run["verdict"]) for run in found["runs"]] == [
        ("finished", first["verdict"]),
        ("finished", second["verdict"]),
        ("failed", None),
    ]
    assert [item["accuracy"] for item in found["runs"][0]["candidates"]] == [
        item["accuracy"] for item in first["candidates"]
    ]
    assert found["champion"] is None
    assert {"name": "require[1].max_gap", "before": 0.15, "after": 0.12} in found["changes"]["config"]
    assert {"name": "rows", "before": 2500, "after": 3300} in found["changes"]["data"]
    rows, groups, limits = found["warnings"]
    assert "different test rows" in rows and "trained on" not in rows  # with ids, grown data keeps its sides
    assert "different groups" in groups and "east" in groups and "different limits" in limits


def test_the_champion_is_marked_however_old(evenhand, audits, champion):
    found = compared(evenhand, "loans", "--last", 1, "--between", audits["second"]["run_id"][:8], "champion")
    assert found["champion"] == {"version": 1, "run_id": audits["first"]["run_id"]}
    assert [run["champion"] for run in found["runs"]] == [True, False, False]
    assert (found["changes"]["from"], found["changes"]["to"]) == (audits["second"]["run_id"], audits["first"]["run_id"])
    (line,) = [line for line in evenhand("compare", "loans").out.splitlines() if "CHAMPION" in line]
    assert f"* {audits['first']['selected']}" in line


def test_the_page(evenhand, audits, champion, open_page, tmp_path):
    evenhand("compare", "loans", "--out", tmp_path / "out")
    page = open_page(tmp_path / "out" / "comparison.html", width=360)
    assert page.locator("#trend svg").count() == 2
    titles = page.locator("#curves svg").first.locator("title").all_text_contents()
    assert {title[:5] for title in titles} == {"run 1", "run 2"}
    assert "</script><b>east" in page.inner_text("#changes") and "Champion" in page.inner_text("#runs")
    assert page.evaluate("document.documentElement.scrollWidth <= window.innerWidth")


def test_the_flow_gives_what_the_command_gives(evenhand, store, prefect_api, tmp_path):
    from flows.compare import compare

    found = compare("wages", out=str(tmp_path / "out"))
    assert found == compared(evenhand, "wages") == json.loads((tmp_path / "out" / "comparison.json").read_text())
    assert found["changes"] is None and found["runs"][0]["loss"] > 0


def test_a_run_without_its_result_is_listed_with_a_warning(evenhand, store, tmp_path):
    experiment = store.create_experiment("moved", (tmp_path / "gone").as_uri())
    store.set_terminated(store.create_run(experiment, tags={"evenhand.kind": "audit"}).info.run_id)
    found = compared(evenhand, "moved", "--out", tmp_path / "out")
    assert found["runs"][0]["status"] == "unreadable" and "cannot be read" in found["warnings"][0]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["loan"], "Did you mean 'loans'?"),
        (["x' OR name LIKE '%"], "no experiment"),
        (["loans", "--last", 0], "1 or more"),
        (["loans", "--between", "zz", "yy"], "starts with 'zz'"),
        (["loans", "--between", "champion", "a"], "Promote one"),
    ],
)
def test_refusals(evenhand, store, arguments, words):
    done = evenhand("compare", *arguments)
    assert (done.code, done.out) == (2, "") and words in done.err


def test_no_store_is_made(evenhand, tmp_path, monkeypatch):
    monkeypatch.setenv("EVENHAND_HOME", str(tmp_path / "none"))
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    assert evenhand("compare", "loans").code == 2 and not (tmp_path / "none").exists()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda result: None, None),
        (
            lambda result: result["data"].update(test_digest="x", split=result["data"]["split"] | {"split_seed": 1}),
            "may have been trained on",
        ),
        (lambda result: result["candidates"][0]["assessment"]["groups"][0].update(left_out=True), "'sex: female'"),
        (lambda result: result["config"]["data"].update(positive=["no"]), "different things"),
        (lambda result: result.update(objective="balanced_accuracy"), "objectives"),
    ],
)
def test_each_difference_gets_its_warning(audits, change, words):
    later = copy.deepcopy(audits["first"])
    change(later)
    runs = [
        StoredRun("a", "", "finished", AuditResult.model_validate(audits["first"])),
        StoredRun("b", "", "finished", AuditResult.model_validate(later)),
    ]
    warnings = compare_runs(History("loans", runs, None, None, 0)).warnings
    assert [words in warning for warning in warnings] == ([True] if words else [])
