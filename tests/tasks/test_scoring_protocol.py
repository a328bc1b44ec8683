"""One champion behind both `evenhand endpoint` and the real `mlflow models serve`, which get the same requests."""

import signal
import socket
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import mlflow
import numpy as np
import pandas as pd
import pytest

from fairness.errors import InputError
from flows.cli.commands.services import listen
from tasks.scoring_protocol import CSV, PARQUET, read_request, write_answer
from tasks.tracking.client import connect, experiment_id, tracked_run
from tasks.tracking.model_logging import log_model
from tests.fairness.helpers import audit
from tests.samples import loan_settings, loans
from tests.servers import BIN, free_port, running, wait_for

pytestmark = pytest.mark.server
URI = "models:/loans@champion"


def coded(rows, seed=0):
    """The branch decides. As numbers, its codes 01 and 001 cannot be told apart."""
    frame = loans(rows, seed).drop(columns="club")
    branch = np.random.default_rng(seed).choice(["007", "020", "01", "001"], rows)
    return frame.assign(branch=branch, approved=np.where(np.isin(branch, ["007", "01"]), "yes", "no"))


ALL = coded(60, seed=1)[["skill", "years", "job", "branch"]].astype({"years": object, "job": object})
ALL.loc[0, ["job", "years", "branch"]] = None, None, "007"
ROWS = ALL[ALL.branch.isin(["007", "020"])]
RECORDS = ALL.to_dict("records")


@pytest.fixture(scope="module")
def both(new_home, tmp_path_factory):
    home, folder = new_home(), tmp_path_factory.mktemp("serving")
    model = audit(coded(1000), loan_settings(mitigation={"methods": []})).models["baseline"]
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setenv("EVENHAND_HOME", str(home))
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{home}/mlflow.db")
        client = connect()
        with tracked_run(client, experiment_id(client, "loans"), None, {}) as run:
            mlflow.register_model(log_model(model, "baseline", run), "loans")
        client.set_registered_model_alias("loans", "champion", "1")
        ports, clients = (free_port(), free_port()), []
        serve = [BIN / "mlflow", "models", "serve", "-m", URI, "--env-manager", "local", "-h", "127.0.0.1"]
        stack.enter_context(running([*serve, "-p", ports[1]], folder / "mlflow.log", cwd=folder))
        command = [BIN / "evenhand", "endpoint", "loans", "--port", ports[0]]
        process = stack.enter_context(running(command, folder / "endpoint.log", cwd=folder))
        for port in ports:
            clients.append(stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60)))
            wait_for(lambda: clients[-1].get("/ping").is_success, "a server")
        yield SimpleNamespace(model=model, ours=clients[0], theirs=clients[1], process=process, port=ports[0])


def post(client, body, kind=CSV):
    if isinstance(body, dict):
        return client.post("/invocations", json=body)
    return client.post("/invocations", content=body, headers={"content-type": kind})


@pytest.mark.parametrize(
    ("body", "kind", "rows"),
    [
        ({"dataframe_records": RECORDS}, None, ALL),
        ({"dataframe_split": ALL.to_dict("split")}, None, ALL),
        ({"instances": RECORDS}, None, ALL),
        ({"inputs": RECORDS}, None, ALL),
        ({"inputs": ALL.to_dict("list")}, None, ALL),
        ({"inputs": RECORDS[0]}, None, ALL[:1]),
        ({"dataframe_records": []}, None, ALL[:0]),
        (ALL.to_parquet(), PARQUET, ALL),
        (ALL.astype({"branch": "category"}).to_parquet(), PARQUET, ALL),
        (ROWS.to_csv(index=False), CSV, ROWS),
        (ROWS.to_csv(), f"{CSV}; charset=UTF-8", ROWS),
    ],
    ids=range(11),
)
def test_both_give_each_form_the_same_decisions(both, body, kind, rows):
    expected = ["yes" if branch in ("007", "01") else "no" for branch in rows.branch]
    assert post(both.theirs, body, kind).json() == {"predictions": expected}
    assert post(both.ours, body, kind).json() == {"predictions": expected, "model_version": "1"}


def test_both_give_the_same_scores_and_version(both):
    body = {"dataframe_records": RECORDS, "params": {"scores": True}}
    expected = both.model.scores(ALL).to_dict("records")
    assert post(both.ours, body).json()["predictions"] == post(both.theirs, body).json()["predictions"] == expected
    assert both.ours.get("/version").text == both.theirs.get("/version").text == mlflow.__version__


@pytest.mark.parametrize(
    ("body", "kind", "status"),
    [
        ({"dataframe_records": RECORDS, "inputs": RECORDS}, None, 400),
        ({"instances": RECORDS, "inputs": RECORDS}, None, 400),
        ({"dataframe_records": RECORDS[0]}, None, 400),
        ({"inputs": [[0.1, 3, "nurse", "007"]]}, None, 400),
        ({"inputs": RECORDS[1] | {"years": [1, 2]}}, None, 400),
        ({"instances": [RECORDS[1], {"skill": 1, "job": "nurse", "branch": "007"}]}, None, 400),
        (b"PAR1", PARQUET, 400),
        (b"job\n\xe9", CSV, 400),
        (ROWS.to_csv(), f"{CSV}; charset=latin-1", 415),
    ],
    ids=range(9),
)
def test_both_refuse_the_same_requests(both, body, kind, status):
    assert post(both.ours, body, kind).status_code == post(both.theirs, body, kind).status_code == status


def test_both_name_a_missing_column(both):
    for client in (both.ours, both.theirs):
        answer = post(client, ROWS.drop(columns="years").to_csv())
        assert answer.status_code == 400 and "needs the column 'years'" in answer.json()["message"]


def test_mlflows_server_refuses_codes_that_its_csv_reader_has_merged(both):
    assert post(both.ours, ALL.to_csv()).json()["predictions"] == both.model.predict(ALL).tolist()
    answer = post(both.theirs, ALL.to_csv())
    assert answer.status_code == 400 and "'branch' came as numbers, and 1 does not say" in answer.json()["message"]


def test_pyfunc_takes_categories_whole_numbers_and_blanks(both):
    frame = ALL.astype({"job": "category", "branch": "category", "years": "Int64"}).assign(skill=1)
    loaded = mlflow.pyfunc.load_model(URI)
    with pytest.raises(InputError, match="not a number"):
        loaded.predict(frame.assign(skill="high"))
    answers = loaded.predict(frame, params={"scores": True})
    pd.testing.assert_frame_equal(answers, both.model.scores(ALL.assign(skill=1.0)))


HEADER = "skill,years,job,branch\n"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"dataframe_records": [RECORDS[1], {"skill": 1, "job": "nurse", "branch": "007"}]}, "'years', which row 2"),
        (
            {"instances": [RECORDS[1], {"skill": 1, "yaers": 1, "job": None, "branch": "007"}]},
            "row 2 lacks. Did you mean 'yaers'",
        ),
        ({"dataframe_split": {"columns": list(ALL), "data": [[1, 2, "nurse", "007"], [1]]}}, "Row 2 has 1 cells"),
        ({"dataframe_records": [RECORDS[1] | {"job": ["nurse"]}]}, "'job' holds lists"),
        (f"{HEADER}1,2,nurse,007\n1,2,nurse\n", "Row 2 has 3 cells"),
        (f"{HEADER}1,2,nurse,night,007\n", "Row 1 has 5 cells"),
        (f"{HEADER}1,2,nurse,007\n\n1,2,nurse,007\n", "Row 2 is an empty line"),
        (f'{HEADER}1,2,"nurse,007\n1,2,nurse,007\n', "not valid CSV"),
        (f"years,{HEADER}3,1,2,nurse,007\n", "'years' appears twice"),
    ],
)
def test_the_endpoint_guesses_no_cell(both, body, cause):
    answer = post(both.ours, body)
    assert answer.status_code == 400 and cause in answer.json()["message"]


def test_values_reach_the_model_as_they_were_sent(both):
    columns = both.model.interface.columns
    sent = {"skill": [1, 2.5], "years": [2**60 + 1, None], "job": [" 2024-01-02", "NA"], "branch": ["007", 7]}
    rows = read_request(httpx.Request("POST", "/", json={"inputs": sent}).content, "application/json", columns, 99).rows
    assert repr(rows[list(sent)].to_dict("list")) == repr(sent)
    rows = read_request(f"id,years,{HEADER}a,2,1.0,2, NA,007\nb,,,,,\n".encode(), CSV, columns, 99).rows
    assert rows[list(sent)].fillna("blank").to_numpy().tolist() == [["1.0", "2", " NA", "007"], ["blank"] * 4]
    job = [column for column in columns if column.name == "job"]
    assert read_request(b'id,job\na,""\nb,nurse\n\n', CSV, job, 99).rows.job.isna().tolist() == [True, False]
    assert read_request(b'{"inputs": ["a", "b"]}', "application/json", job, 99).rows.job.tolist() == ["a", "b"]


def test_what_a_request_takes_is_in_step_with_its_size(both):
    columns = both.model.interface.columns
    body = httpx.Request("POST", "/", json={"instances": [RECORDS[1] | {f"k{n}": 1} for n in range(4000)]}).content
    assert read_request(body, "application/json", columns, len(body)).rows.shape == (4000, 4)
    packed = ALL.iloc[np.ones(3_000_000, int)].to_parquet(index=False)
    assert len(packed) < 100_000 and "Send fewer rows" in post(both.ours, packed, PARQUET).json()["message"]


def test_a_score_that_is_no_number_is_null():
    answer = write_answer(pd.DataFrame({"prediction": [1.5], "margin": [np.nan]}), "1")
    assert answer == '{"predictions": [{"prediction": 1.5, "margin": null}], "model_version": "1"}'


def test_a_kept_connection_does_not_wait_for_a_delayed_acknowledgement():
    with (
        listen("127.0.0.1", 0) as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as taken,
    ):
        assert taken.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_a_stalled_upload_does_not_keep_it_from_stopping(both):
    with socket.create_connection(("127.0.0.1", both.port)) as stalled:
        stalled.sendall(
            b"POST /invocations HTTP/1.1\r\nHost: a\r\nContent-Type: text/csv\r\nContent-Length: 9\r\n\r\na"
        )
        assert both.ours.get("/ping").is_success
        both.process.send_signal(signal.SIGTERM)
        assert both.process.wait(60) in (0, -signal.SIGTERM)
