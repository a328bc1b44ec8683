"""Find a text file's encoding, and read it as blocks of whole lines."""

import codecs
import io
import re
from collections.abc import Iterator
from typing import IO

from fairness.data.reading.limits import MAX_LINE_CHARACTERS
from fairness.data.reading.options import setting
from fairness.errors import InputError

BLOCK_CHARACTERS = 1 << 23

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19]")
# Accents, quotation marks and other scripts in UTF-8; Windows-1252 text has no such sequences.
_UTF8_TEXT = re.compile(rb"[\xc3\xc5\xd0\xd1][\x80-\xbf]|[\xe2-\xe9][\x80-\x9f][\x80-\xbf]")


def marked_encoding(head: bytes) -> str | None:
    """The encoding that a byte-order mark, or the zero bytes of UTF-16, give away."""
    for mark, name in _MARKS:
        if head.startswith(mark):
            return name
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 8 and min(even, odd) < max(even, odd) / 4:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def find_encoding(stream: IO[bytes], label: str, given: str | None) -> str:
    stream.seek(0)
    head = stream.read(1 << 16)
    marked = marked_encoding(head)
    text = head.decode(marked or given or "latin-1", "ignore")
    # Runs of zeros count once: fixed-width exports pad their cells with them.
    if len(_CONTROLS.findall(re.sub("\0+", "\0", text))) > 2 + len(text) / 25 or set(text) == {"\0"}:
        raise InputError(f"{label} is binary, not a table. Save the data as CSV, xlsx or Parquet.")
    if encoding := marked or given:
        return encoding
    if _is_utf8(stream):
        return "utf-8"
    _check_western(stream, label)
    return "cp1252"


def _chunks(stream: IO[bytes]) -> Iterator[bytes]:
    stream.seek(0)
    return iter(lambda: stream.read(1 << 20), b"")


def _is_utf8(stream: IO[bytes]) -> bool:
    """Looks at the whole file: its only accent may be on the last line."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for chunk in _chunks(stream):
            decoder.decode(chunk)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False
    return True


def _check_western(stream: IO[bytes], label: str) -> None:
    accents = in_runs = 0
    sample, mixed = b"", False
    for chunk in _chunks(stream):
        if not chunk.isascii():
            sample = sample or chunk
            mixed = mixed or _UTF8_TEXT.search(chunk) is not None
            lengths = list(map(len, re.findall(rb"[\x80-\xff]+", chunk)))
            accents += sum(lengths)
            in_runs += sum(length for length in lengths if length > 3)
    if in_runs > accents / 3:
        # Whole words of non-ASCII bytes are another script. Detection is a guess, so it only advises.
        from charset_normalizer import from_bytes

        guess = from_bytes(sample[: sample.rfind(b"\n") + 1 or None]).best()
        hint = f"; it may be {guess.encoding}" if guess and guess.encoding != "utf_8" else ""
        raise InputError(
            f"{label} is not valid UTF-8, UTF-16 or Windows-1252{hint}. Save it as UTF-8, or set {setting('encoding')}."
        )
    if mixed:
        raise InputError(
            f"{label} is partly UTF-8: it is cut short or mixes encodings, which would split one name into "
            f"two. Save it again as UTF-8, or set {setting('encoding')}."
        )


def text_blocks(stream: IO[bytes], label: str, encoding: str, size: int | None = None) -> Iterator[str]:
    """The text in blocks of whole lines, with every kind of line end as a line feed."""
    stream.seek(0)
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    rest, first = "", True
    while True:
        chunk = stream.read(size or BLOCK_CHARACTERS)
        try:
            text = rest + decoder.decode(chunk, final=not chunk)
        except UnicodeError:
            raise InputError(
                f"{label} is not valid {encoding} throughout: it is cut short, damaged or in another "
                f"encoding. Save it again as UTF-8, or set {setting('encoding')}."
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
