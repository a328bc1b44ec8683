"""Where data lives: files, folders, globs and URLs, and how to name them without their credentials."""

import glob
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import IO, TypeVar

from fairness.data.reading.options import ReadOptions
from fairness.errors import InputError, did_you_mean

T = TypeVar("T")

_URL = re.compile(r"(?:\w+::)*[A-Za-z][\w+.-]+://")
_WILDCARD = re.compile(r"[*?\[]")
_NOT_DATA = {".crc", ".md", ".rst", ".pdf", ".html", ".png", ".yaml", ".yml", ".ini", ".py", ".ipynb"}


class SourceUnavailableError(Exception):
    """A remote source or database failed in a way that may pass, so a retry is worthwhile."""


def is_url(source: str) -> bool:
    return _URL.match(source) is not None


def describe_source(source: str, options: ReadOptions | None = None) -> str:
    """The source for logs and reports: a URL loses its user, password and query string."""
    if options is not None and options.query:
        from fairness.data.reading.sql import describe_database

        return describe_database(options)
    if not is_url(source):
        return source
    return "::".join(map(_without_credentials, re.split(r"::(?=[\w+.-]+://)", source)))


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
    """The files of a source, sorted. URLs keep their credentials: show them through `describe_source`."""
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
        raise InputError(f"{describe_source(source)} holds or matches no data files. Check the path.")
    return sorted(files)


def _is_data(relative: str) -> bool:
    """Leaves out what Spark, Excel and editors put beside the data."""
    path = PurePosixPath(relative)
    hidden = any(part.startswith((".", "_", "~$")) and "=" not in part for part in path.parts)
    return not hidden and path.suffix.lower() not in _NOT_DATA and path.name.lower() != "thumbs.db"


def _local_files(path: Path) -> list[str]:
    if path.is_dir():
        # Unlike Path.rglob, this follows links to folders.
        names = glob.glob("**", root_dir=path, recursive=True)  # noqa: PTH207
        return [str(path / name) for name in names if _is_data(Path(name).as_posix()) and not (path / name).is_dir()]
    if path.exists():
        return [str(path)]
    # Brackets in the name of a folder that exists are not a pattern.
    base = next((parent for parent in path.parents if parent.is_dir()), Path())
    pattern = str(path.relative_to(base))
    if not _WILDCARD.search(pattern):
        hint = did_you_mean(path.name, (item.name for item in base.iterdir())) if base == path.parent else ""
        raise InputError(f"There is no file {path}.{hint or ' Check the path.'}")
    found = [base / name for name in glob.glob(pattern, root_dir=base, recursive=True)]  # noqa: PTH207
    matches = [match for match in found if not match.name.startswith(("~$", "_SUCCESS"))]
    return list({file for match in matches for file in _local_files(match)})


def _is_http(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def _remote_files(url: str) -> list[str]:
    if _is_http(url):
        return [url]
    import fsspec

    system, path = fsspec.core.url_to_fs(url, skip_instance_cache=True)
    if system.isdir(path):
        names = [name for name in system.find(path) if _is_data(name.removeprefix(path).lstrip("/"))]
    elif _WILDCARD.search(path) and not system.exists(path):
        names = [name for name, entry in system.glob(path, detail=True).items() if entry["type"] == "file"]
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
        fsspec.filesystem("http", encoded=signed).get_file(url, copy)
        return
    system, path = fsspec.core.url_to_fs(url, skip_instance_cache=True)
    with system.open(path, "rb") as remote:
        shutil.copyfileobj(remote, copy, 1 << 22)


def _remotely(action: Callable[[], T], url: str) -> T:
    try:
        return action()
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
