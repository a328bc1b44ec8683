"""The one reader, for every command. docs/data-files.md describes what it accepts.

`read_table`, `read_batches` and `table_of` (in `tables`) give a typed `Table`, under the settings in `ReadOptions`.
`conform` gives a served column the `ColumnFormat` that it had in training. `reader` takes a read through these steps:

1. `sources` and `listing` find the files; `files` unpacks one and tells its format; `encoding` decodes it.
2. `delimited`, `workbook`, `parquet`, `json_lines`, `sql` or `frames` hands it over as a `Part` (in `parts`).
   In text and sheets, `dialect`, `layout` and `body` find the separator, the header and the rows of data.
3. `names` picks the columns, `survey` settles each one's format from its `cells`, and `convert` makes the values,
   by the rules in `spellings`. `limits` says what is refused as too large.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fairness.data.reading.formats import ColumnFormat, conform, format_of
from fairness.data.reading.options import ReadOptions
from fairness.data.reading.sources import SourceUnavailableError, describe_source, expand_source

if TYPE_CHECKING:
    from fairness.data.reading.tables import Table, read_batches, read_table, table_of

__all__ = [
    "ColumnFormat",
    "ReadOptions",
    "SourceUnavailableError",
    "Table",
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
