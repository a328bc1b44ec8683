"""Folders, globs, URLs and queries; and that no credential gets out."""

import socket
import sqlite3
import threading
import traceback
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import fsspec
import pandas as pd
import pytest

from fairness.data.reading import (
    ReadOptions,
    SourceUnavailableError,
    describe_source,
    expand_source,
    read_batches,
    read_table,
)
from fairness.errors import InputError
from tests.fairness.data.reading.helpers import joined, values

SECRET = "hunter2"


def assert_discreet(error):
    assert error.__cause__ is None and error.__context__ is None
    assert SECRET not in "".join(traceback.format_exception(error))


def test_folders_and_globs(write, tmp_path):
    second = write("Y;g\n007;b\n", "in [1]/b.csv")
    first = write("g,y\na,1\n", "in [1]/a.csv")
    for junk in ("_SUCCESS", ".a.csv.crc", "README.md"):
        write("junk", f"in [1]/{junk}")
    for source in (f"{tmp_path}/in [1]", f"{tmp_path}/in [1]/*.csv"):
        assert expand_source(source) == [first, second]
        assert values(read_table(source)) == joined(read_batches(source)) == {"g": ["a", "b"], "y": ["1", "007"]}


def test_files_must_have_the_same_columns(write, tmp_path):
    write("g,y\na,1\n", "a.csv")
    write("g,z\na,1\n", "b.csv")
    with pytest.raises(InputError, match=r"b\.csv has other columns.*lacks 'y' and adds 'z'"):
        read_table(str(tmp_path))


def test_one_file_s_decimal_comma_is_not_forced_on_another(write, tmp_path):
    write("g,x\na,1.234\n", "a.csv")
    write("g;x\na;1,5\n", "b.csv")
    with pytest.raises(InputError, match="two ways"):
        read_table(str(tmp_path))


def test_partition_folders_are_columns(tmp_path):
    pd.DataFrame({"y": [1, 0], "g": ["a b", "c"]}).to_parquet(tmp_path / "set", partition_cols=["g"])
    assert values(read_table(str(tmp_path / "set"))) == {"y": [1, 0], "g": ["a b", "c"]}


def test_missing_sources(write, tmp_path):
    write("g,y\na,1\n")
    with pytest.raises(InputError, match=r"Did you mean 'data\.csv'"):
        read_table(f"{tmp_path}/dat.csv")
    with pytest.raises(InputError, match="matches no data files"):
        read_table(f"{tmp_path}/*.tsv")
    with pytest.raises(InputError, match="not a URL that fsspec can open"):
        read_table("nosuch://bucket/data.csv")


def test_fsspec_folders_and_globs(tmp_path):
    folder = f"memory://{tmp_path.name}"
    fsspec.filesystem("memory").pipe({f"{folder}/{name}.csv": f"g,y\n{name},1\n".encode() for name in "ba"})
    for source in (folder, f"{folder}/", f"{folder}/*.csv"):
        assert values(read_table(source))["g"] == ["a", "b"]
    with pytest.raises(InputError, match="no file"):
        read_table(f"{folder}/c.csv")


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        (f"https://me:{SECRET}@host/a.csv?sig={SECRET}#x", "https://host/a.csv"),
        (f"ftp://me:a/b@{SECRET}@host/a.csv", "ftp://host/a.csv"),
        (f"https://host/a.csv?user=a@b&token={SECRET}", "https://host/a.csv"),
        (f"https://host:8443/a.csv?user=a@b&token={SECRET}", "https://..."),
        (f"zip://a.csv::s3://key:{SECRET}@bucket/a.zip", "zip://a.csv::s3://bucket/a.zip"),
        ("data/a?.csv", "data/a?.csv"),
    ],
)
def test_descriptions_hold_no_credential(url, shown):
    assert describe_source(url, ReadOptions()) == shown


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path[1:].partition("?")[0]
        body = b"g,y\na,1\nb\n" if name == "ragged" else b"g,y\na,1\n"
        self.send_response(int(name) if name.isdigit() else 200)
        self.send_header("Content-Length", str(len(body) + 50 * (name == "cut")))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def url():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield lambda name: f"http://me:{SECRET}@127.0.0.1:{server.server_port}/{name}?token={SECRET}"
        server.shutdown()


def test_http(url):
    assert values(read_table(url("200"))) == {"g": ["a"], "y": [1]}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("404", InputError),
        ("403", InputError),
        ("503", SourceUnavailableError),
        ("cut", SourceUnavailableError),
    ],
)
def test_http_failures(url, name, expected):
    with pytest.raises(expected) as caught:
        read_table(url(name))
    assert_discreet(caught.value)


def test_bad_remote_data_is_named_without_credentials(url):
    with pytest.raises(InputError, match=r"http://127\.0\.0\.1:\d+/ragged, line 3"):
        read_table(url("ragged"))


@pytest.fixture
def query(tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "t.db")) as database:
        database.executescript("create table t (g, y); insert into t values ('a:b', 1), ('c', 0);")
    monkeypatch.setenv("DB", f"sqlite:///{tmp_path}/t.db")
    return lambda text: read_table("", ReadOptions(query=text, url_env="DB"))


def test_a_query_runs_as_written_and_changes_nothing(query):
    for text in ("drop table t", "delete from t returning g", "select * from nothing"):
        with pytest.raises(InputError, match="Correct the query"):
            query(text)
    with pytest.raises(InputError, match="no rows"):
        query("select * from t where y = 5")
    assert values(query("select * from t where g like '%:b'")) == {"g": ["a:b"], "y": [1]}


@pytest.mark.parametrize(
    ("url", "message"),
    [("", "is not set"), (SECRET, "not a database URL"), (f"nosuch://me:{SECRET}@host/db", "driver")],
)
def test_bad_database_urls(query, monkeypatch, url, message):
    monkeypatch.setenv("DB", url)
    with pytest.raises(InputError, match=message) as caught:
        query("select 1")
    assert_discreet(caught.value)


def test_a_database_that_is_down_is_worth_a_retry(query, monkeypatch):
    pytest.importorskip("psycopg")
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))  # ours, and not listening
        place = f"127.0.0.1:{held.getsockname()[1]}/db"
        monkeypatch.setenv("DB", f"postgresql+psycopg://me:{SECRET}@{place}?application_name={SECRET}")
        with pytest.raises(SourceUnavailableError) as caught:
            query("select 1")
    assert_discreet(caught.value)
    assert describe_source("", ReadOptions(query="select 1", url_env="DB")) == f"query on postgresql://{place}"
