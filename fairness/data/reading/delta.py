"""The current rows of a Delta Lake table, through deltalake."""

import pyarrow as pa

from fairness.data.reading.options import check_columns
from fairness.data.reading.raw import RawTable, table_in_memory
from fairness.data.reading.sources import describe_source
from fairness.errors import InputError


def open_delta(folder: str) -> RawTable:
    """Return the latest version of the table in a folder or at a URL."""
    label = describe_source(folder)
    try:
        import deltalake
    except ImportError:
        raise InputError(
            f"{label} is a Delta Lake table, which needs the extra `delta`: pip install 'evenhand[delta]'."
        ) from None
    try:
        table = pa.table(deltalake.DeltaTable(folder).scan())
    except (deltalake.exceptions.DeltaError, pa.ArrowException, OSError) as error:
        cause = type(error).__name__  # its text may hold the URL's credentials
        raise InputError(
            f"{label} cannot be read as a Delta Lake table ({cause}). Check that its log and its files are complete, "
            "and that deltalake has the store's credentials."
        ) from None
    check_columns(table.num_columns, label)
    # Arrow cannot yet filter or encode the views that the scan gives for text.
    fields = [each.with_type(pa.large_string()) if each.type == pa.string_view() else each for each in table.schema]
    columns = table.cast(pa.schema(fields)).columns
    return table_in_memory(label, table.column_names, [[column.combine_chunks() for column in columns]])
