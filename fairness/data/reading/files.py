"""Unpack a file, tell its format from its content, since extensions are often wrong, and decode its text."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import PurePosixPath
from typing import IO, Any, Literal, NamedTuple

import chardet
import pyarrow as pa

from fairness.data.reading.options import MAX_LINE_CHARACTERS, check_expansion, setting
from fairness.data.reading.sources import describe_source, open_file
from fairness.errors import InputError, listing

_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda stream: pa.CompressedInputStream(stream, "zstd"),
}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError, RuntimeError)
Statistical = Literal["Stata", "SPSS", "SAS", "SAS transport"]
_STATISTICAL: dict[bytes, Statistical] = {
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": "Stata",
    rb"\$FL[23]@\(#\)": "SPSS",
    rb"\0{12}\xc2\xea\x81\x60": "SAS",
    rb"HEADER RECORD\*{7}LIB": "SAS transport",
}
_OTHER_FORMATS = {
    rb"\0{12}\xc2\xea\x81\x63": "a SAS catalog, which holds formats and no rows",
    rb"\*\*COMPRESSED\*\* ": "a SAS CPORT file, which only SAS can read",
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    rb"%PDF-": "a PDF",
    rb"SQLite format 3": "a SQLite database, which is read with `query`",
    rb"ARROW1": "an Arrow file",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml|table)": "a web page or XML",
    rb"version https://git-lfs": "a Git LFS pointer whose data was not fetched",
}
_ARFF = re.compile(r"(?:\s*+%[^\r\n]*)*+\s*+@relation\s", re.IGNORECASE)
_JSON = re.compile(r'\s*((```|//|#)[^\n]*\n\s*)*(\{\s*("[^\n]*"\s*:|\})|\[\s*(\{|\]\s*$))')

BLOCK_CHARACTERS = 1 << 23
# Given more to choose from, detectors take a short Western file for Greek or Chinese.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
DETECTED_BYTES = 1 << 24
_REMEDY = f"Save it as UTF-8, or set {setting('encoding')}."


class Content(NamedTuple):
    """An unpacked file, its format, and its encoding if it is text."""

    stream: IO[bytes]
    format: Literal["parquet", "xlsx", "json", "delimited"] | Statistical
    encoding: str = ""


def open_content(file: str, encoding: str | None, stack: ExitStack) -> Content:
    """Unpack a file and tell its format. It can be read, any number of times, until `stack` is closed."""
    label = describe_source(file)
    stream = _unpacked(stack.enter_context(open_file(file)), label, stack)
    head = _head(stream)
    if not head:
        raise InputError(f"{label} is empty. Export the data again.")
    if head.startswith(b"PAR1\x15") or (head.startswith(b"PAR1") and b"\0" in head):
        return Content(stream, "parquet")
    if head.startswith(b"PK\x03\x04"):
        return Content(stream, "xlsx")
    for magic, package in _STATISTICAL.items():
        if re.match(magic, head):
            return Content(stream, package)
    for magic, what in _OTHER_FORMATS.items():
        if re.match(magic, head):
            raise InputError(f"{label} is {what}. Save the table as CSV, xlsx or Parquet.")
    encoding = encoding or find_encoding(stream, label)
    stream.seek(0)
    start = stream.read(1 << 16).decode(encoding, "ignore").lstrip("\ufeff")
    if _ARFF.match(start):
        raise InputError(
            f"{label} is an ARFF file, as Weka and OpenML write. Save the table as CSV or Parquet, for example with "
            "scipy.io.arff.loadarff and pandas, or download it in one of those formats."
        )
    return Content(stream, "json" if _JSON.match(start[:4096]) else "delimited", encoding)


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


def find_encoding(stream: IO[bytes], label: str, remedy: str = _REMEDY) -> str:
    """Return the one of `ENCODINGS` that chardet finds in the stream, or refuse it with the `remedy`."""
    stream.seek(0)
    found = chardet.detect(
        stream.read(DETECTED_BYTES + 1),  # one byte more tells chardet that the last character may be cut
        max_bytes=DETECTED_BYTES,
        include_encodings=ENCODINGS,
        no_match_encoding=None,
        compat_names=False,
        prefer_superset=False,
    )
    if found["encoding"] is None:
        raise InputError(f"{label} is binary, or holds control characters, or is in an unusual encoding. {remedy}")
    return "utf-8" if found["encoding"] == "ascii" else found["encoding"]  # the first accent may come later


def text_blocks(
    stream: IO[bytes], label: str, encoding: str, size: int | None = None, remedy: str = _REMEDY
) -> Iterator[str]:
    """Yield the text in blocks of whole lines, with every kind of line end as a line feed."""
    stream.seek(0)
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    rest, first = "", True
    while True:
        chunk = stream.read(size or BLOCK_CHARACTERS)
        try:
            text = rest + decoder.decode(chunk, final=not chunk)
        except UnicodeError:
            raise InputError(
                f"{label} is not valid {encoding} throughout: it is cut short, damaged or in another encoding. {remedy}"
            ) from None
        if first and text:
            text, first = text.lstrip("\ufeff"), False
        if not chunk:
            if text := text.removesuffix("\x1a"):  # the end-of-file mark of DOS
                yield text
            return
        end = text.rfind("\n") + 1
        rest = text[end:]
        if len(rest) > MAX_LINE_CHARACTERS:
            raise InputError(
                f"{label} has a line of more than {MAX_LINE_CHARACTERS:,} characters, which is the limit. "
                "Save it with one row a line."
            )
        if end:
            yield text[:end]
