"""Folders, globs, URLs and queries; and that no credential gets out."""

import os
import socket
import sqlite3
import threading
import time
import traceback
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import aiohttp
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
    sources,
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


@pytest.mark.parametrize("scheme", ["", "file://"])
@pytest.mark.parametrize("pattern", ["job=*", "job=*/", "*/*", "**", "**/*.csv", "job=?/part.csv", "*"])
def test_a_glob_is_the_same_as_a_path_and_as_a_url(write, tmp_path, scheme, pattern):
    for job in "ab":
        write(f"g,y\n{job},1\n", f"job={job}/part.csv")
        write("", f"job={job}/_SUCCESS")
        write("junk", f"job={job}/.part.csv.crc")
    write("g,y\nuncommitted,1\n", "_temporary/part.csv")
    assert values(read_table(f"{scheme}{tmp_path}/{pattern}"))["g"] == ["a", "b"]


@pytest.mark.parametrize("scheme", ["", "file://"])
@pytest.mark.parametrize("source", ["", "/t", "/t/**/*.parquet", "/t/data", "/t/data/year=1", "/t/data/year=1/*"])
@pytest.mark.parametrize(
    ("log", "name"),
    [
        ("_delta_log/0.json", "Delta Lake"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_a_table_with_a_log_is_refused_by_name(write, tmp_path, scheme, source, log, name):
    write("{}", f"t/{log}")
    write("g,y\ndeleted,1\n", "t/data/year=1/part.parquet")
    words = f"'t' is .*{name} table.*Export"
    if name == "Delta Lake":
        words = "cannot be read as a Delta Lake table" if source == "/t" else "'t' is a Delta Lake table.*Name that"
    with pytest.raises(InputError, match=words):
        read_table(f"{scheme}{tmp_path}{source}")


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_a_subfolder_that_cannot_be_listed_stops_the_read(write, tmp_path, monkeypatch, scheme):
    write("g,y\na,1\n", "in/open/a.csv")
    write("g,y\nb,1\n", "in/shut/b.csv")
    scandir = os.scandir

    def refusing(path):  # file modes do not stop root, who may be running the tests
        if str(path).endswith("shut"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    for source in ("", "/in/*/*.csv", "/**/*.csv"):
        with pytest.raises(InputError, match=r"Cannot list .*shut|refused"):
            read_table(f"{scheme}{tmp_path}{source}")
    assert values(read_table(f"{scheme}{tmp_path}/in/o*/*.csv"))["g"] == ["a"]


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
        if self.path.startswith("http:"):  # only a proxy is asked for a whole URL
            body = b"g,y\nproxied,1\n"
        self.send_response(int(name) if name.isdigit() else 200)
        self.send_header("Content-Length", str(len(body) + 50 * (name == "cut")))
        self.end_headers()
        time.sleep(0.3 * (name == "slow"))
        with suppress(ConnectionError):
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


def test_a_download_may_take_long_but_not_fall_silent(url, monkeypatch):
    monkeypatch.setattr(aiohttp.client, "DEFAULT_TIMEOUT", aiohttp.ClientTimeout(total=0.05))
    fsspec.get_filesystem_class("http").clear_instance_cache()
    assert values(read_table(url("slow")))["g"] == ["a"]
    monkeypatch.setattr(sources, "SILENT_SECONDS", 0.05)
    with pytest.raises(SourceUnavailableError, match="Timeout"):
        read_table(url("slow"))


def test_the_environment_s_proxy_is_used(url, monkeypatch):
    server = describe_source(url(""))
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", server)
    assert values(read_table(f"{server}200"))["g"] == ["proxied"]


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


def test_a_real_delta_table_is_not_read_with_its_deleted_rows(tmp_path):
    from deltalake import DeltaTable, write_deltalake

    write_deltalake(tmp_path, pd.DataFrame({"person": [1, 2, 3], "year": [2024, 2024, 2025]}), partition_by="year")
    DeltaTable(tmp_path).delete("person = 1")
    for source in (str(tmp_path), f"{tmp_path}/", tmp_path.as_uri()):
        assert sorted(read_table(source).frame.to_numpy().tolist()) == [[2, 2024], [3, 2025]]
    for source in (tmp_path / "year=2024", tmp_path / "*/*.parquet"):
        with pytest.raises(InputError, match="Delta Lake"):
            read_table(str(source))
