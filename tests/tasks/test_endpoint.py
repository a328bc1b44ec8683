"""The endpoint, on the registry of the frozen home."""

import shutil
from dataclasses import replace

import pandas as pd
import pytest
from starlette.testclient import TestClient

from fairness.errors import ModelProcessError
from tasks.endpoint import VERSION_HEADER, ChampionFollower, Serving, scoring_app
from tasks.tracking.client import connect
from tests.frozen.test_stores import NAME, unpack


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
