"""Tables as CSV text that a spreadsheet opens safely."""

import csv
import io
from collections.abc import Iterable, Sequence


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Return rows as CSV text, with a byte-order mark, without which Excel garbles accents."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)  # so that a semicolon in a name starts no new cell
    writer.writerows([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return "\ufeff" + text.getvalue()


def as_text(cell: str) -> str:
    """Put an apostrophe before a cell that starts like a formula, so that a spreadsheet does not run it."""
    starts = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")
    cell = "".join(char if char >= " " else " " for char in cell)
    return f"'{cell}" if cell.lstrip().startswith(starts) else cell
