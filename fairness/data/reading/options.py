"""The settings of a read, which are keys of the config's `data` section, and the sizes that it refuses."""

import re
from typing import Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from fairness.constraints import Names, Section, Values
from fairness.data.values import spelling
from fairness.errors import InputError

Decimal = Literal[".", ","]
DateOrder = Literal["day_first", "month_first"]

_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "bar": "|"}

# So that a damaged or hostile file cannot use up the machine.
MAX_COLUMNS = 10_000
MAX_CELL_BYTES = 1_000_000
MAX_LINE_CHARACTERS = 16_000_000
MAX_TABLE_CELLS = 500_000_000  # held in memory at once; batches have no such limit
MAX_TEXT_BYTES = 1_000_000_000  # of one sheet, or of one column in one batch
MAX_SHEET_CELLS = 20_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000
FREE_EXPANSION_BYTES = 64_000_000
MAX_EXPANSION = 200


def setting(name: str) -> str:
    """A setting as messages name it."""
    return f"`{name}` (data.{name} in a config, or --{name.replace('_', '-')})"


class ReadOptions(Section):
    """How to read a source. What is left unset is found from the data."""

    # A URL typed in the wrong place must not come back in an error.
    model_config = ConfigDict(hide_input_in_errors=True)

    columns: Names | None = Field(default=None, min_length=1)
    """Column names, for a file with no header."""
    header_row: int | None = Field(default=None, ge=1, le=1000)
    """The line or sheet row that holds the column names, counted from 1. Found by default."""
    sheet: str | None = None
    """The name of the sheet to read, in a workbook with several tables."""
    delimiter: str | None = None
    """What separates the cells: one character, or tab or space. Found by default."""
    encoding: str | None = None
    """The text encoding, such as cp1251. UTF-8, UTF-16 and Windows-1252 are found by default."""
    decimal: Decimal | None = None
    """The decimal mark, for numbers such as 1,234 that can be read in two ways."""
    date_order: DateOrder | None = None
    """day_first or month_first, for dates such as 01/02/2024 that can be read in two ways."""
    missing: Names = ()
    """Values that mean "missing" in every column, besides blanks and ?."""
    exclude: dict[str, Values] = {}
    """Per column, the values of rows that are no decisions, such as withdrawn applications. They are not read."""
    query: str | None = None
    """A SQL query to read in place of a file. Needs url_env."""
    url_env: str | None = None
    """The name of the environment variable that holds the database's SQLAlchemy URL."""

    @property
    def skips_copied_files(self) -> bool:
        """Whether files with identical bytes are read once, as they are where rows are evidence."""
        return False

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, given: str | None) -> str | None:
        if given is None:
            return None
        delimiter = _DELIMITERS.get(given.lower(), given)
        if len(delimiter) != 1 or not delimiter.isascii() or delimiter.isalnum() or delimiter in '"\r\n\0':
            raise ValueError("give one punctuation character, such as ';', or the word tab or space.")
        return delimiter

    @field_validator("exclude")
    @classmethod
    def _as_text(cls, exclude: dict[str, Values]) -> dict[str, Values]:
        return {name: tuple(map(spelling, values)) for name, values in exclude.items()}  # so that 4 equals "4"

    @field_validator("encoding")
    @classmethod
    def _text_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except (LookupError, ValueError):
            raise ValueError(f"{name!r} is not a known encoding; try utf-8, cp1252 or cp1251.") from None
        return name

    @field_validator("url_env")
    @classmethod
    def _variable_name(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise ValueError("give the name of an environment variable, such as DATABASE_URL, not the URL.")
        return name

    @model_validator(mode="after")
    def _query_has_database(self) -> Self:
        if self.query is not None and not (self.query.strip() and self.url_env):
            raise ValueError(
                "query needs a SELECT statement, and url_env, the name of the environment variable that "
                "holds the database's URL."
            )
        return self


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
