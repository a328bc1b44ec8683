"""Unpack a file and tell its format from its content, since extensions are often wrong."""

import bz2
import gzip
import lzma
import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import PurePosixPath
from typing import IO, Any

import pyarrow as pa

from fairness.data.reading.encoding import find_encoding
from fairness.data.reading.limits import check_expansion
from fairness.data.reading.options import ReadOptions
from fairness.data.reading.parts import Part
from fairness.data.reading.sources import describe_source, open_file
from fairness.errors import InputError, listing

_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda stream: pa.CompressedInputStream(stream, "zstd"),
}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError, RuntimeError)
_OTHER_FORMATS = {
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    rb"%PDF-": "a PDF",
    rb"SQLite format 3": "a SQLite database, which is read with `query`",
    rb"ARROW1": "an Arrow file",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml|table)": "a web page or XML",
    rb"version https://git-lfs": "a Git LFS pointer whose data was not fetched",
}
_ARFF = re.compile(r"(?:\s*+%[^\r\n]*)*+\s*+@relation\s", re.IGNORECASE)
_JSON = re.compile(r'\s*((```|//|#)[^\n]*\n\s*)*(\{\s*("[^\n]*"\s*:|\})|\[\s*(\{|\]\s*$))')


def open_part(file: str, options: ReadOptions, needed: Sequence[str], stack: ExitStack) -> Part:
    """Unpack and open one file of any format. It can be read, any number of times, until `stack` is closed."""
    label = describe_source(file)
    stream = _unpacked(stack.enter_context(open_file(file)), label, stack)
    head = _head(stream)
    if not head:
        raise InputError(f"{label} is empty. Export the data again.")
    if head.startswith(b"PAR1\x15") or (head.startswith(b"PAR1") and b"\0" in head):
        from fairness.data.reading.parquet import open_parquet

        return open_parquet(stream, label)
    if head.startswith(b"PK\x03\x04"):
        from fairness.data.reading.workbook import open_workbook

        return open_workbook(stream, label, options, needed)
    for magic, what in _OTHER_FORMATS.items():
        if re.match(magic, head):
            raise InputError(f"{label} is {what}. Save the table as CSV, xlsx or Parquet.")
    encoding = options.encoding or find_encoding(stream, label)
    stream.seek(0)
    start = stream.read(1 << 16).decode(encoding, "ignore").lstrip("\ufeff")
    if _ARFF.match(start):
        raise InputError(
            f"{label} is an ARFF file, as Weka and OpenML write. Save the table as CSV or Parquet, for example with "
            "scipy.io.arff.loadarff and pandas, or download it in one of those formats."
        )
    if _JSON.match(start[:4096]):
        from fairness.data.reading.json_lines import open_json

        return open_json(stream, label, encoding)
    from fairness.data.reading.delimited import open_delimited

    return open_delimited(stream, label, encoding, options, needed)


def _head(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    head = stream.read(4096)
    stream.seek(0)
    return head


def _unpacked(stream: IO[bytes], label: str, stack: ExitStack) -> IO[bytes]:
    packed = stream.seek(0, 2)
    for _ in range(4):
        try:
            inner = _inner(stream, label)
            if inner is None:
                return stream
            # A copy, since the content is read more than once; and damage shows before any row is used.
            stream = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            with inner:
                while block := inner.read(1 << 20):
                    stream.write(block)
                    check_expansion(packed, stream.tell(), label)
        except _DAMAGE as error:
            if isinstance(error, OSError) and error.errno == 28:
                raise
            raise InputError(
                f"{label} cannot be unpacked: it is truncated, damaged or encrypted. Copy or export it again."
            ) from None
    raise InputError(f"{label} is an archive within archives. Unpack it and give the table itself.")


def _inner(stream: IO[bytes], label: str) -> Any:
    """A stream of what a compressed file or archive holds, or None if this is neither."""
    head = _head(stream)
    for magic, opener in _COMPRESSIONS.items():
        if re.match(magic, head):
            return opener(stream)
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        archive = zipfile.ZipFile(stream)
        names = archive.namelist()
        if "[Content_Types].xml" in names:
            return None
        if "mimetype" in names:
            raise InputError(f"{label} is an OpenDocument file. Save the table as CSV or xlsx.")
        return archive.open(_only([name for name in names if not name.endswith("/")], label))
    if head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:257]:
        tar = tarfile.open(fileobj=stream, mode="r:")  # noqa: SIM115
        return tar.extractfile(_only([member.name for member in tar if member.isfile()], label))
    return None


def _only(names: list[str], label: str) -> str:
    names = [name for name in names if not PurePosixPath(name).name.startswith(".")]
    if len(names) != 1:
        held = f"{len(names)} files ({listing(names)})" if names else "no file"
        raise InputError(f"{label} holds {held}. Unpack it and give the table or its folder.")
    return names[0]
