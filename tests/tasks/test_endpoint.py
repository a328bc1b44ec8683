"""The endpoint, on the registry of the frozen home."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import httpx
import pandas as pd
import pytest
from starlette.testclient import TestClient

from fairness.data.reading import read_table
from fairness.errors import ModelProcessError
from tasks import endpoint
from tasks.endpoint import VERSION_HEADER, ChampionFollower, Serving, scoring_app
from tasks.system import progress
from tasks.system.decision_log import DecisionLog
from tasks.tracking.client import connect
from tests.frozen.test_stores import NAME, unpack
from tests.servers import BIN, HTTP, free_port, running, wait_for
from tests.tasks.system.test_decision_log import full_disk


@pytest.fixture
def follower(tmp_path, monkeypatch):
    unpack(tmp_path, made_in=tmp_path)
    monkeypatch.setenv("EVENHAND_HOME", str(tmp_path / "home"))
    return ChampionFollower(NAME, (), print)


def test_it_follows_the_alias_and_keeps_a_model_that_it_cannot_replace(follower, tmp_path, capsys):
    client, rows = TestClient(scoring_app(follower, 10**7)), pd.read_csv(tmp_path / "batch.csv.gz")
    frozen, registry = pd.read_csv(tmp_path / "predictions.csv"), connect()
    shutil.rmtree(registry.get_model_version_download_uri(NAME, "3").removeprefix("file://"))
    for champion, served in ((2, 2), (1, 1), (3, 1), (2, 2)):
        registry.set_registered_model_alias(NAME, "champion", str(champion))
        follower.refresh()
        answer = client.post("/invocations", json={"dataframe_split": rows.to_dict("split", index=False)})
        assert answer.json() == {"predictions": frozen[f"version_{served}"].tolist(), "model_version": str(served)}
        assert answer.headers[VERSION_HEADER] == str(served)
        assert bool(client.get("/health").json()["problem"]) == (champion != served)
    assert "Still serving version 1" in capsys.readouterr().out
    for form in (
        {"content": rows.to_csv(index=False), "headers": {"content-type": "text/csv"}},
        {"json": {"instances": rows.to_dict("records")}},
        {"json": {"inputs": rows.to_dict("list")}},
    ):
        assert client.post("/invocations", **form).json() == answer.json()


def test_a_bad_request_is_told_its_fault(follower):
    client, as_json = TestClient(scoring_app(follower, 1000)), {"content-type": "application/json"}
    for content, headers, status, cause in (
        (b" " * 1001, as_json, 413, "1,000 bytes"),
        (iter([b" " * 600] * 2), as_json, 413, "1,000 bytes"),
        (b"{}", {"content-type": "text/plain"}, 415, "text/csv"),
        (b"{", as_json, 400, "cannot be read"),
        (b"[]", as_json, 400, "dataframe_records"),
        (b'{"dataframe_records": [{"age": 1}]}', as_json, 400, "needs the column"),
    ):
        answer = client.post("/invocations", content=content, headers=headers)
        assert answer.status_code == status and cause in answer.json()["message"]


def test_a_model_whose_process_died_is_unavailable_and_not_the_clients_fault(follower, tmp_path):
    class Dead:
        def predict(self, _inputs):
            raise ModelProcessError("The model's process died.")

    follower.serving = Serving("2", replace(follower.serving.model, rule=Dead()))
    rows = pd.read_csv(tmp_path / "batch.csv.gz")[:1].to_dict("records")
    answer = TestClient(scoring_app(follower, 10**7)).post("/invocations", json={"dataframe_records": rows})
    assert (answer.status_code, answer.json()["message"]) == (503, "The model's process died.")


def test_the_log_has_each_served_decision_and_no_feature(follower, tmp_path):
    log, rows = DecisionLog(tmp_path / "log", NAME, "ticket", print), pd.read_csv(tmp_path / "batch.csv.gz")[:3]
    client, model = TestClient(scoring_app(follower, 10**7, log)), follower.serving.model
    rows["ticket"] = ["007", "08", str(2**64 + 1)]
    records, expected = rows.to_dict("records"), model.scores(rows)
    with log.writing():
        for form in (
            {"content": rows.to_csv(index=False), "headers": {"content-type": "text/csv"}},
            {"content": rows.to_parquet(), "headers": {"content-type": "application/vnd.apache.parquet"}},
            {"json": {"instances": [*records[:2], records[2] | {"ticket": 2**64 + 1}]}},
        ):
            assert client.post("/invocations", **form).json()["predictions"] == expected.prediction.tolist()
        for second in (records[1] | {"ticket": None}, rows.drop(columns="ticket").to_dict("records")[1]):
            answer = client.post("/invocations", json={"instances": [records[0], second]})
            assert answer.status_code == 400 and "row 2" in answer.json()["message"]
    logged = read_table(str(tmp_path / "log"), as_text=["ticket"]).frame.drop(columns="time")
    served = {"ticket": rows.ticket, "model_version": 2, "prediction": expected.prediction, "score": expected.score}
    assert logged.to_dict("records") == pd.DataFrame(served).to_dict("records") * 3
    assert client.get("/health").json() == {
        "model_version": "2",
        "problem": None,
        "columns": [column.name for column in model.interface.columns],
        "log": {"id": "ticket", "written": 9, "waiting": 0, "lost": 0},
    }


def test_a_log_that_cannot_be_kept_shows_in_health_and_stops_no_decision(follower, tmp_path, evenhand):
    feature = follower.serving.model.interface.columns[0].name
    body = {"instances": pd.read_csv(tmp_path / "batch.csv.gz")[:2].assign(ticket=1).to_dict("records")}
    for id_name, cause, count in (("ticket", "cannot be written", "waiting"), (feature, "holds no feature", "lost")):
        log = DecisionLog(tmp_path / "log", NAME, id_name, lambda _line: None)
        client = TestClient(scoring_app(follower, 10**7, log))
        for _ in range(2):
            assert client.post("/invocations", json=body).is_success
            with full_disk():
                log.flush()
        health = client.get("/health").json()
        assert cause in health["problem"] and health["log"][count] == 4
    assert "holds no feature" in evenhand("endpoint", NAME, "--log", tmp_path / "log", "--id", feature).err
    assert "Give both" in evenhand("endpoint", NAME, "--log", tmp_path / "log").err


@pytest.mark.server
def test_sigterm_writes_the_last_decisions(follower, tmp_path):
    url = f"http://127.0.0.1:{(port := free_port())}"
    rows = pd.read_csv(tmp_path / "batch.csv.gz")[:2].assign(ticket=["a", "b"]).to_dict("records")
    command = [BIN / "evenhand", "endpoint", NAME, "--port", port, "--log", tmp_path / "log", "--id", "ticket"]
    with running(command, tmp_path / "printed", health=f"{url}/ping") as process:
        assert HTTP.post(f"{url}/invocations", json={"instances": rows}).is_success
        process.terminate()
        assert process.wait(60) == 0
    assert read_table(str(tmp_path / "log")).frame.ticket.tolist() == ["a", "b"]
    assert "Logged 2 decisions, and lost 0" in (tmp_path / "printed").read_text()


def test_a_champion_that_keeps_failing_is_tried_ever_less_often_and_delays_no_other(follower, tmp_path, monkeypatch):
    registry, clock = connect(), SimpleNamespace(now=0)
    monkeypatch.setattr(endpoint, "time", SimpleNamespace(monotonic=lambda: clock.now))
    folder = Path(registry.get_model_version_download_uri(NAME, "3").removeprefix("file://"))

    def served(champion, *times):
        registry.set_registered_model_alias(NAME, "champion", champion)
        for clock.now in times:
            follower.refresh()
        return follower.serving.version, bool(follower.problem)

    aside = folder.rename(tmp_path / "aside")
    assert served("3", 0, 0) == ("2", True) and served("1", 0) == ("1", False)
    assert served("3", 0, 0, 5, 15) == ("1", True)
    aside.rename(folder)
    assert served("3", 34) == ("1", True) and served("3", 35) == ("3", False)


def test_nothing_that_it_prints_quotes_a_cell(follower, tmp_path, capfd, monkeypatch):
    class Talkative:
        def predict(self, _inputs):
            raise KeyError("Jane Roe")

    monkeypatch.setattr(progress, "listeners", [print])
    follower.serving = Serving("2", replace(follower.serving.model, rule=Talkative()))
    rows = pd.read_csv(tmp_path / "batch.csv.gz")[:1].to_dict("records")
    assert TestClient(scoring_app(follower, 10**7)).post("/invocations", json={"inputs": rows}).status_code == 500
    printed = "".join(capfd.readouterr())
    assert "failed with KeyError" in printed and "Jane" not in printed


HANGING = """
import time
from fairness.model.served import Model
from flows.cli import start
Model.predict = lambda *_: (print("deciding", flush=True), time.sleep(600))
start()
"""


@pytest.mark.server
def test_a_model_that_hangs_does_not_keep_it_from_stopping(follower, tmp_path):
    url, printed = f"http://127.0.0.1:{(port := free_port())}", tmp_path / "printed"
    body = {"instances": pd.read_csv(tmp_path / "batch.csv.gz")[:1].to_dict("records")}
    command = [sys.executable, "-c", HANGING, "endpoint", NAME, "--port", port]
    with running(command, printed, health=f"{url}/ping") as process:
        with pytest.raises(httpx.ReadTimeout):
            HTTP.post(f"{url}/invocations", json=body, timeout=httpx.Timeout(60, read=0.5))
        wait_for(lambda: "deciding" in printed.read_text(), "the model's call")
        process.terminate()
        assert process.wait(60) == 0
