"""Find and fetch the files of a path, folder, glob or URL, and name a source without its credentials."""

import filecmp
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, TYPE_CHECKING, TypeVar

from fairness.data.reading.options import ReadOptions
from fairness.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem
    from sqlalchemy import URL

T = TypeVar("T")

LEAST_COPIED_BYTES = 1000  # smaller files could be identical by chance
CONNECT_SECONDS = 30
SILENT_SECONDS = 300  # without a byte from the server

_URL = re.compile(r"(?:\w+::)*[A-Za-z][\w+.-]+://")
_WILDCARD = re.compile(r"[*?\[]")

Entries = Mapping[str, bool]  # the path of each thing in a folder, and whether it is a folder
Lister = Callable[[str], Entries]

_NOT_DATA = {".crc", ".md", ".rst", ".pdf", ".html", ".png", ".yaml", ".yml", ".ini", ".py", ".ipynb"}
DELTA_LOG = "_delta_log"
_TABLE_LOGS = {DELTA_LOG: "a Delta Lake", ".hoodie": "an Apache Hudi"}


class SourceUnavailableError(Exception):
    """A remote source or database failed in a way that may pass, so a retry is worthwhile."""


class NoRowsError(InputError):
    """A source is there, but has no rows: a header alone, a query that finds none, or an empty folder."""


def is_url(source: str) -> bool:
    """Return whether a source starts with a scheme, such as s3://."""
    return _URL.match(source) is not None


def describe_source(source: str, options: ReadOptions | None = None) -> str:
    """The source for logs and reports: a URL loses its user, password and query string."""
    if options is not None and options.query:
        return _describe_database(options)
    if not is_url(source):
        return source
    return "::".join(map(_without_credentials, re.split(r"::(?=[\w+.-]+://)", source)))


def database_url(options: ReadOptions) -> "URL | None":
    """Return the URL in the variable `url_env`, or None if it holds none."""
    import sqlalchemy

    try:
        return sqlalchemy.make_url(os.environ.get(options.url_env or "", "").strip())
    except (sqlalchemy.exc.ArgumentError, ValueError):
        return None


def _describe_database(options: ReadOptions) -> str:
    """Return the query's database for logs and reports, without its credentials."""
    url = database_url(options)
    # With an unescaped @, part of the password ends up in the host or the database name.
    if url is None or os.environ[options.url_env or ""].count("@") > (url.username is not None):
        return f"query on ${options.url_env}"
    port = f":{url.port}" if url.port else ""
    return f"query on {url.get_backend_name()}://{url.host or ''}{port}/{url.database or ''}"


def _without_credentials(url: str) -> str:
    scheme, mark, rest = url.partition("://")
    authority = re.split(r"[/?#]", rest)[0]
    if "@" in rest and re.search("[:@]", authority):
        # An unescaped password may hold any character, so cut at the last @.
        user, _, rest = rest.rpartition("@")
        if re.search("[?#]", user):
            rest = "..."  # that @ may be inside a query string
    return scheme + mark + re.split(r"[?#]", rest)[0]


def expand_source(source: str) -> list[str]:
    """The files of a source, sorted. URLs keep their credentials: show them through `describe_source`.

    A Delta Lake table is given as the folder of its log, which changes whenever its rows do.
    """
    if not source:
        raise InputError("No data was given. Name a file, folder or URL, or set a query.")
    if is_url(source):
        files = _remotely(lambda: _remote_files(source), source)
    else:
        try:
            files = _local_files(Path(source).expanduser())
        except InputError:
            raise
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"Cannot read {source[:300]!r}: {getattr(error, 'strerror', error)}.") from None
    if not files:
        is_folder = not is_url(source) and Path(source).expanduser().is_dir()
        error_type = NoRowsError if is_folder else InputError
        raise error_type(f"{describe_source(source)} holds or matches no data files. Check the path.")
    return sorted(files)


def is_delta_log(file: str) -> bool:
    """Return whether one of the results of `expand_source` stands for a Delta Lake table."""
    return PurePath(file).name == DELTA_LOG


def copied_files(files: Sequence[str]) -> dict[str, str]:
    """Return each local file that has the same bytes as an earlier one, with that one."""
    copies: dict[str, str] = {}
    alike: dict[tuple[object, ...], list[str]] = {}
    for file in files:
        if is_url(file) or not Path(file).is_file() or (size := Path(file).stat().st_size) < LEAST_COPIED_BYTES:
            continue
        partition = [part for part in Path(file).parent.parts if "=" in part]  # these folders are values of its rows
        earlier = alike.setdefault((size, *partition), [])
        if original := next((each for each in earlier if filecmp.cmp(each, file, shallow=False)), None):
            copies[file] = original
        else:
            earlier.append(file)
    return copies


def last_modified(source: str) -> float | None:
    """Return when a source's newest file last changed, in seconds since 1970, or None if that cannot be told."""
    if _is_http(source):
        return None
    try:
        if not is_url(source):
            return max(Path(file).stat().st_mtime for file in expand_source(source))
        system, _ = _file_system(source)
        return max(float(system.modified(file).timestamp()) for file in expand_source(source))
    except Exception:  # each kind of store has errors of its own, which reading the source will report
        return None


def _local_files(path: Path) -> Collection[str]:
    if path.is_dir():
        return data_files(str(path), (), _local_entries)
    if path.exists():
        return [str(path)]
    # Brackets in the name of a folder that exists are not a pattern.
    base = next((parent for parent in path.parents if parent.is_dir()), Path())
    pattern = path.relative_to(base)
    if not _WILDCARD.search(str(pattern)):
        hint = did_you_mean(path.name, (item.name for item in base.iterdir())) if base == path.parent else ""
        raise InputError(f"There is no file {path}.{hint or ' Check the path.'}")
    return data_files(str(base), pattern.parts, _local_entries)


def _local_entries(folder: str) -> Entries:
    try:
        with os.scandir(folder or ".") as entries:
            return {str(Path(entry)): entry.is_dir() for entry in entries}
    except OSError as error:
        raise InputError(
            f"Cannot list the folder {folder}: {error.strerror}. Its rows would be missing; make it readable, "
            "or name the other folders with a glob."
        ) from None


def _is_http(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def _http_options() -> dict[str, object]:
    """By default aiohttp ignores HTTP_PROXY, and ends a download after five minutes however well it goes."""
    from aiohttp import ClientTimeout

    timeout = ClientTimeout(total=None, sock_connect=CONNECT_SECONDS, sock_read=SILENT_SECONDS)
    return {"client_kwargs": {"trust_env": True, "timeout": timeout}}


def _file_system(url: str) -> tuple["AbstractFileSystem", str]:
    import fsspec

    # In a chain such as zip://a.csv::https://host/a.zip, each link takes its options under its scheme.
    options = {scheme: _http_options() for scheme in ("http", "https") if f"::{scheme}://" in url}
    system, path = fsspec.core.url_to_fs(url, skip_instance_cache=True, **options)
    return system, path


def _remote_entries(system: "AbstractFileSystem", folder: str) -> Entries:
    entries = {}
    for entry in system.ls(folder, detail=True):
        path = entry["name"].rstrip("/")
        if path.strip("/") != folder.strip("/"):  # object stores may list a marker for the folder itself
            entries[path] = entry["type"] == "directory" or (entry["type"] == "link" and system.isdir(path))
    return entries


def _remote_files(url: str) -> Collection[str]:
    if _is_http(url):
        return [url]
    system, path = _file_system(url)
    entries_of = partial(_remote_entries, system)
    if system.isdir(path):
        names = data_files(path, (), entries_of)
    elif (wildcard := _WILDCARD.search(path)) and not system.exists(path):
        base = path[: path.rfind("/", 0, wildcard.start()) + 1]
        names = data_files(base, PurePosixPath(path.removeprefix(base)).parts, entries_of)
    else:
        system.info(path)
        return [url]
    # Listings drop the host and credentials, which the URL of each file needs again.
    before, found, after = url.rpartition(path.strip("/")) if path.strip("/") else ("", "", "")
    if not found:
        return [system.unstrip_protocol(name) for name in names]
    return [before + name.lstrip("/") + after.lstrip("/") for name in names]


def open_file(file: str) -> IO[bytes]:
    """A seekable stream. A remote file is copied to a temporary file that has no name to leave behind."""
    if not is_url(file):
        try:
            stream = Path(file).open("rb")  # noqa: SIM115
        except OSError as error:
            raise InputError(f"Cannot read {file}: {error.strerror}.") from None
        if stream.seekable():
            return stream
    copy = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        if is_url(file):
            _remotely(lambda: _download(file, copy), file)
        else:
            with stream:
                shutil.copyfileobj(stream, copy)
        copy.seek(0)
    except BaseException:
        copy.close()
        raise
    return copy


def _download(url: str, copy: IO[bytes]) -> None:
    import fsspec

    if _is_http(url):
        # One plain GET: fsspec's `open` reports every failure as a missing file.
        signed = "%" in url.partition("?")[2]
        fsspec.filesystem("http", encoded=signed, **_http_options()).get_file(url, copy)
        return
    system, path = _file_system(url)
    with system.open(path, "rb") as remote:
        shutil.copyfileobj(remote, copy, 1 << 22)


def _remotely(action: Callable[[], T], url: str) -> T:
    try:
        return action()
    except InputError:
        raise
    except Exception as error:
        failure = _failure(error, url)
    # Raised outside the handler: the original holds the full URL and must not be chained.
    raise failure


def _failure(error: Exception, url: str) -> Exception:
    shown = describe_source(url)
    status = getattr(error, "status", None)
    cause = f"HTTP {status}" if isinstance(status, int) else type(error).__name__
    if isinstance(error, OSError) and error.errno == 28:
        return OSError(28, f"No space is left for a temporary copy of {shown}")
    if isinstance(error, FileNotFoundError | IsADirectoryError | NotADirectoryError):
        return InputError(f"There is no file at {shown}. Check the URL.")
    if isinstance(error, ImportError):
        return InputError(
            f"Reading {shown} needs fsspec's package for that kind of URL, such as s3fs, gcsfs, adlfs or "
            "aiohttp. Install it."
        )
    refused = isinstance(status, int) and 400 <= status < 500 and status not in (408, 425, 429)
    if refused or re.search("Permission|Credential|Authenticat|Certificate|error_perm", cause):
        return InputError(f"Access to {shown} was refused ({cause}). Check the URL and the credentials.")
    if isinstance(error, ValueError | TypeError):
        return InputError(f"{shown} is not a URL that fsspec can open ({cause}). Check its spelling.")
    return SourceUnavailableError(f"{shown} could not be fetched ({cause}). Try again later.")


def data_files(folder: str, pattern: Sequence[str], entries_of: Lister) -> set[str]:
    """Return the data files under `folder`, by the same rules on a disk and in a remote store.

    `glob` and fsspec's `find`, `glob` and `walk` all skip a subfolder that they cannot list, which would lose a
    partition in silence. So this goes one folder at a time, and lets the error through.

    Parameters
    ----------
    pattern
        The steps of a glob below the folder, or none for all of it. A folder that matches is read whole.
    entries_of
        Lists one folder, and raises if it cannot.
    """
    _refuse_part_of_table(folder, entries_of)
    if not pattern and (logs := set(filter(is_delta_log, entries_of(folder)))):
        return logs
    return set(_matching(folder, pattern, entries_of))


def _matching(folder: str, pattern: Sequence[str], entries_of: Lister) -> Iterator[str]:
    entries = entries_of(folder)
    _refuse_table(folder, entries, entries_of)
    if pattern and pattern[0] == "**":
        yield from _matching(folder, pattern[1:], entries_of)
    for path, is_folder in entries.items():
        name = PurePath(path).name
        if not pattern or pattern[0] == "**":
            wanted, rest = _is_data(name, is_folder), pattern
        else:
            wanted, rest = _matches(name, pattern[0]), pattern[1:]
        if wanted and is_folder:
            yield from _matching(path, rest, entries_of)
        elif wanted and not rest:
            yield path


def _is_data(name: str, is_folder: bool) -> bool:
    """Leaves out what Spark, Excel and editors put beside the data."""
    if name.startswith((".", "_", "~$")) and "=" not in name:
        return False
    return is_folder or (PurePath(name).suffix.lower() not in _NOT_DATA and name.lower() != "thumbs.db")


def _matches(name: str, step: str) -> bool:
    hidden = name.startswith((".", "~$", "_SUCCESS", "_temporary")) and name[0] != step[0]
    return not hidden and fnmatch(name, step)


def _refuse_table(folder: str, entries: Entries, entries_of: Lister) -> None:
    """In these formats only a log says which Parquet files are live; the others hold deleted and outdated rows."""
    for path, is_folder in entries.items():
        name = PurePath(path).name
        kind = _TABLE_LOGS.get(name)
        if is_folder and name == "metadata" and any(".metadata.json" in file for file in entries_of(path)):
            kind = "an Apache Iceberg"
        if kind:
            remedy = "Export its current rows to Parquet or CSV, or read it with `query` through a SQL engine."
            if name == DELTA_LOG:
                remedy = "Name that folder itself, to read its current rows."
            raise InputError(
                f"The folder {PurePath(folder).name!r} is {kind} table, whose files also hold deleted and outdated "
                f"rows. {remedy}"
            )


def _refuse_part_of_table(folder: str, entries_of: Lister) -> None:
    """A table's partitions, such as `year=2024`, and Iceberg's `data` folder lie below its log."""
    folder, name = os.path.split(folder.rstrip("/"))
    if "=" in name or name == "data":
        entries: Entries = {}
        with suppress(Exception):  # the right to read may end at the folder that was named
            entries = entries_of(folder)
        _refuse_table(folder, entries, entries_of)
        _refuse_part_of_table(folder, entries_of)
