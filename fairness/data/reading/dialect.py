"""Find what separates the cells of a text file."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from fairness.data.reading.limits import MAX_CELL_BYTES
from fairness.data.reading.spellings import SPACES
from fairness.data.values import value_key

# In order of preference: commas and spaces are the likeliest to occur inside cells.
_DELIMITERS = ("\t", ";", "|", ",", " ")
_SEP_LINE = re.compile(r'\s*"?sep=(.)"?[,;\t ]*\n', re.IGNORECASE)


def records(lines: Iterable[str], delimiter: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row with the number of its last line."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_BYTES))
    if delimiter == " ":
        lines = (line.strip(" \n") + "\n" for line in lines)
    elif strict:
        # Strict parsing would refuse spaces after a closing quote, which are harmless.
        padded = re.compile(rf'(?<=[^"{re.escape(delimiter)}]") +(?={re.escape(delimiter)}|$)')
        lines = (_unpadded(line, padded) if '" ' in line else line for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    for row in reader:
        yield reader.line_num, row


def _unpadded(line: str, padded: re.Pattern[str]) -> str:
    return padded.sub(lambda spaces: spaces[0] if line.count('"', 0, spaces.start()) % 2 else "", line)


def sample_rows(text: str, delimiter: str, most: int) -> list[tuple[int, list[str]]]:
    """Return up to `most` rows, each with the number of its last line, stopping at one that cannot be parsed."""
    rows: list[tuple[int, list[str]]] = []
    try:
        for row in islice(records(io.StringIO(text), delimiter, strict=False), most):
            rows.append(row)
    except csv.Error:
        pass  # the full read reports it, with its line
    return rows


def declared_delimiter(text: str) -> tuple[str, int] | None:
    """The delimiter of Excel's `sep=` line, and where that line ends."""
    found = _SEP_LINE.match(text)
    return (found[1], found.end()) if found and found[1].isascii() and found[1] != '"' else None


def find_delimiter(text: str, needed: Sequence[str]) -> str | None:
    """The one that shows the needed names and gives the most rows one width; None for a single column."""
    keys = {value_key(name) for name in needed}
    best, best_score = None, (0, 0)
    for delimiter in _DELIMITERS:
        if delimiter not in text:
            continue
        rows = [row for _, row in sample_rows(text, delimiter, 200) if "".join(row).strip(SPACES)]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        if not widths:
            continue
        width, agreeing = widths.most_common(1)[0]
        named = max(len(keys & set(map(value_key, row[:2000]))) for row in rows[:12]) if keys else 0
        if delimiter == " ":
            separated = any(len(row) > 1 and all(cell[-1:] in ",;|" for cell in row[:-1]) for row in rows[-3:])
            if separated or (width == 2 and agreeing < len(rows) and named < 2):
                continue
        if len(rows[0]) == 1 and named < 2 and (agreeing < len(rows) / 2 or value_key(rows[0][0]) in keys):
            continue  # one column, in which some cells hold this character
        score = (named if named > 1 else 0, agreeing)
        if score > best_score:
            best, best_score = delimiter, score
    return best
