"""Turn bytes into text: chardet names the encoding, and the text is read as blocks of whole lines."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import dropwhile, islice
from typing import IO

import chardet

from fairness.data.reading.limits import MAX_LINE_CHARACTERS
from fairness.data.reading.options import setting
from fairness.errors import InputError

BLOCK_CHARACTERS = 1 << 23
# Given more to choose from, detectors take a short Western file for Greek or Chinese.
ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_SAMPLE_BYTES = 1 << 15
_REMEDY = f"Save it as UTF-8, or set {setting('encoding')}."
# Any bytes pass for Windows-1252. But no Western text has a letter of UTF-8, or a whole word of accented letters.
_GARBLED = re.compile(rb"[\xc3\xc5\xd0\xd1][\x80-\xbf]|[\xe2-\xe9][\x80-\x9f][\x80-\xbf]|[\xc0-\xff]{4}")


def find_encoding(stream: IO[bytes], label: str, remedy: str = _REMEDY) -> str:
    """Return the one of `ENCODINGS` that the stream is in, or refuse it with the `remedy`."""
    chunks = _chunks(stream)
    # The start, and the next part that is not ASCII: a file's only accent may be on its last line.
    sample = b"".join([next(chunks, b""), *islice(dropwhile(bytes.isascii, chunks), 2)])
    found = chardet.detect(
        sample, include_encodings=ENCODINGS, no_match_encoding=None, compat_names=False, prefer_superset=False
    )
    encoding = found["encoding"]
    if encoding is None:
        raise InputError(f"{label} is binary, or holds control characters, or is in an unusual encoding. {remedy}")
    if encoding == "cp1252" and any(_GARBLED.search(chunk) for chunk in _chunks(stream) if not chunk.isascii()):
        raise InputError(
            f"{label} is not UTF-8, UTF-16 or Windows-1252 throughout: it is in another encoding, is cut short, or "
            f"mixes encodings, which would split one name into two. {remedy}"
        )
    return encoding


def _chunks(stream: IO[bytes]) -> Iterator[bytes]:
    stream.seek(0)
    return iter(lambda: stream.read(_SAMPLE_BYTES), b"")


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
