"""What the reader refuses, so that a damaged or hostile file cannot use up the machine."""

from fairness.errors import InputError

MAX_COLUMNS = 10_000
MAX_CELL_BYTES = 1_000_000
MAX_LINE_CHARACTERS = 16_000_000
MAX_TABLE_CELLS = 500_000_000  # held in memory at once; batches have no such limit
MAX_TEXT_BYTES = 1_000_000_000  # of one sheet, or of one column in one batch
MAX_SHEET_CELLS = 20_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000
FREE_EXPANSION_BYTES = 64_000_000
MAX_EXPANSION = 200


def check_columns(count: int, label: str) -> None:
    """Refuse a table with too many columns."""
    if count > MAX_COLUMNS:
        raise InputError(
            f"{label} has {count:,} columns; the limit is {MAX_COLUMNS:,}. Keep only the columns you need."
        )


def check_cells(count: int, label: str) -> None:
    """Refuse a table with too many cells to hold in memory."""
    if count > MAX_TABLE_CELLS:
        raise InputError(
            f"{label} has more than {MAX_TABLE_CELLS:,} cells, the limit for a table that is held in memory. "
            "Use fewer rows or columns."
        )


def check_text(size: int, label: str) -> None:
    """Refuse too many bytes of text. Parquet and xlsx store a repeated text once, so a small file can hold much."""
    if size > MAX_TEXT_BYTES:
        raise InputError(
            f"{label} expands to more than the limit of {MAX_TEXT_BYTES:,} bytes of text. "
            "Remove the columns of long text."
        )


def check_expansion(packed: int, unpacked: int, label: str) -> None:
    """Refuse a file that unpacks to far more bytes than it has."""
    if unpacked > max(FREE_EXPANSION_BYTES, packed * MAX_EXPANSION):
        raise InputError(
            f"{label} expands to more than {MAX_EXPANSION} times its size, which is the limit. "
            "If you trust it, unpack it or save it as CSV, and give that file."
        )
