"""The one reader, for every command. docs/data-files.md describes what it accepts.

`read_table`, `read_batches` and `table_of` (in `tables`) give a typed `Table`, under the settings in `ReadOptions`.
`conform` (in `formats`) gives a served column the `ColumnFormat` that it had in training. A read takes these steps:

1. `sources` finds the files, and `files` unpacks and decodes one.
2. `text`, `workbook`, `parquet`, `statistical`, `delta` or `sql` reads it into a `RawTable` (in `raw`). `layout` finds
   the header, and `exclusion` leaves out the rows that the user names.
3. `inference` infers each column's format, and `conversion` makes the values.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fairness.data.reading.formats import ColumnFormat, conform, format_of
from fairness.data.reading.options import ReadOptions
from fairness.data.reading.sources import NoRowsError, SourceUnavailableError, describe_source, expand_source

if TYPE_CHECKING:
    from fairness.data.reading.tables import Table, column_names, read_batches, read_table, table_of

__all__ = [
    "ColumnFormat",
    "NoRowsError",
    "ReadOptions",
    "SourceUnavailableError",
    "Table",
    "column_names",
    "conform",
    "describe_source",
    "expand_source",
    "format_of",
    "read_batches",
    "read_table",
    "table_of",
]


def __getattr__(name: str) -> Any:
    # Late, so that a served model, which only needs `conform`, does not load the file readers.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.tables"), name)
