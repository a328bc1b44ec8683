"""The endpoint's log, as the reader of tables finds it."""

import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager

import pandas as pd
import pytest

from fairness.data.reading import read_table
from fairness.errors import InputError
from tasks.system import decision_log
from tasks.system.decision_log import DecisionLog, ids_as_text
from tests.servers import wait_for


def new_log(folder, name="loans", id_name="person"):
    return DecisionLog(folder, name, id_name, print)


def add(log, ids):
    log.add(ids_as_text(log.id.name, ids), "3", ["yes"] * len(ids), [0.125] * len(ids))


def logged(folder, id_name="person"):
    return read_table(str(folder), as_text=[id_name]).frame


@contextmanager
def full_disk():
    """The system refuses to let any file of this process grow."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    "ids",
    [
        ["007", "7", 2**70 + 1, 2**53 + 1, 12.0, "NA", "Total", "person", "# 1", "+44 20", "Zoë"],
        ['say "a", b', "a;b;c", "a|b", "a b c d e f"],
        ["=1+1", "@SUM(A1)"],
        ["é"],
    ],
)
def test_ids_join_with_the_teams_own_file(tmp_path, ids):
    log = new_log(tmp_path / "log")
    with log.writing():
        add(log, ids)
    own = pd.DataFrame({"person": ["12" if each == 12 else str(each) for each in ids], "n": 1, "m": 2})
    own.to_parquet(tmp_path / "own.parquet")
    rows = logged(tmp_path / "log")
    assert rows.person.tolist() == logged(tmp_path / "own.parquet").person.tolist()
    assert list(rows) == ["person", "time", "model_version", "prediction", "score"]
    assert rows.iloc[0, 2:].tolist() == [3, "yes", 0.125]
    assert abs(rows.time[0] - pd.Timestamp.now("UTC").tz_localize(None)) < pd.Timedelta(minutes=1)
    (file,) = (tmp_path / "log").iterdir()
    assert '"=' not in file.read_text("utf-8") and not file.stat().st_mode & 0o027


@pytest.mark.parametrize("bad", [None, float("nan"), pd.NA, "", " ", "?", "a\nb", "a\0b", "a" * 201, 2.0**60])
def test_an_id_that_would_not_join_is_refused_by_its_row(bad):
    with pytest.raises(InputError, match="row 2, column 'person'"):
        ids_as_text("person", ["a", bad])


def test_writers_share_a_folder_in_few_files_and_may_have_them_archived(tmp_path, monkeypatch):
    monkeypatch.setattr(decision_log, "FILE_BYTES", 1000)
    logs = new_log(tmp_path), new_log(tmp_path)
    for number in range(60):
        add(logs[number % 2], [number])
        logs[number % 2].flush()
    assert sorted(logged(tmp_path).person.astype(int)) == list(range(60)) and len(list(tmp_path.iterdir())) == 4
    for file in tmp_path.iterdir():
        file.unlink()
    add(logs[0], [60])
    logs[0].flush()
    assert logged(tmp_path).person.tolist() == ["60"]


def test_a_folder_is_for_one_model_and_one_id(tmp_path):
    for _restart in range(2):
        with new_log(tmp_path, "car_loans").writing():
            assert len(list(tmp_path.iterdir())) == 1
    for other in (new_log(tmp_path), new_log(tmp_path, "car_loans", "customer")):
        with pytest.raises(InputError, match="a folder of its own"), other.writing():
            pass
    with pytest.raises(InputError, match="under another name"):
        new_log(tmp_path, id_name="Time")


def test_a_full_disk_keeps_a_bounded_number_waiting_and_counts_the_rest(tmp_path, monkeypatch):
    monkeypatch.setattr(decision_log, "MOST_WAITING_BYTES", 100)
    said = []
    log = DecisionLog(tmp_path, "loans", "person", said.append)
    add(log, ["before"])
    log.flush()
    with full_disk():
        for number in range(10):
            add(log, [number])
            log.flush()
    assert log.counts() == {"written": 1, "waiting": 3, "lost": 7} and said == [log.problem]
    assert logged(tmp_path).person.tolist() == ["before"] and len(list(tmp_path.iterdir())) == 1
    log.flush()
    assert logged(tmp_path).person.tolist() == ["before", "0", "1", "2"] and log.problem is None


WRITER = """
import itertools, pathlib, sys
from tasks.system.decision_log import DecisionLog
log = DecisionLog(pathlib.Path(sys.argv[1]), "loans", "person", print)
for start in itertools.count(0, 100):
    log.add([str(start + n) for n in range(100)], "1", ["yes"] * 100, [0.5] * 100)
    log.flush()
"""


@pytest.mark.slow
def test_the_folder_is_whole_while_it_is_written_and_after_a_kill(tmp_path):
    def assert_whole():
        rows = logged(tmp_path)
        assert len(rows) % 100 == 0 and rows.person.is_unique and (rows.score == 0.5).all()

    with subprocess.Popen([sys.executable, "-c", WRITER, tmp_path]) as writer:
        try:
            wait_for(lambda: any(tmp_path.glob("[0-9]*.csv")), "a first file")
            for _ in range(3):
                assert_whole()
        finally:
            os.kill(writer.pid, signal.SIGKILL)
    assert_whole()
