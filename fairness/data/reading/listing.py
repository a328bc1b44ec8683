"""Find the data files of a folder or a glob, by the same rules on a disk and in a remote store.

`glob` and fsspec's `find`, `glob` and `walk` all skip a subfolder that they cannot list, which would lose a partition
in silence. So this goes one folder at a time, and lets the error through.
"""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import PurePath

from fairness.errors import InputError

Entries = Mapping[str, bool]  # the path of each thing in a folder, and whether it is a folder
Lister = Callable[[str], Entries]

_NOT_DATA = {".crc", ".md", ".rst", ".pdf", ".html", ".png", ".yaml", ".yml", ".ini", ".py", ".ipynb"}
_TABLE_LOGS = {"_delta_log": "a Delta Lake", ".hoodie": "an Apache Hudi"}


def data_files(folder: str, pattern: Sequence[str], entries_of: Lister) -> set[str]:
    """Return the data files under `folder`.

    Parameters
    ----------
    pattern
        The steps of a glob below the folder, or none for all of it. A folder that matches is read whole.
    entries_of
        Lists one folder, and raises if it cannot.
    """
    _refuse_part_of_table(folder, entries_of)
    return set(_matching(folder, pattern, entries_of))


def _matching(folder: str, pattern: Sequence[str], entries_of: Lister) -> Iterator[str]:
    entries = entries_of(folder)
    _refuse_table(folder, entries, entries_of)
    if pattern and pattern[0] == "**":
        yield from _matching(folder, pattern[1:], entries_of)
    for path, is_folder in entries.items():
        name = PurePath(path).name
        if not pattern or pattern[0] == "**":
            wanted, rest = _is_data(name, is_folder), pattern
        else:
            wanted, rest = _matches(name, pattern[0]), pattern[1:]
        if wanted and is_folder:
            yield from _matching(path, rest, entries_of)
        elif wanted and not rest:
            yield path


def _is_data(name: str, is_folder: bool) -> bool:
    """Leaves out what Spark, Excel and editors put beside the data."""
    if name.startswith((".", "_", "~$")) and "=" not in name:
        return False
    return is_folder or (PurePath(name).suffix.lower() not in _NOT_DATA and name.lower() != "thumbs.db")


def _matches(name: str, step: str) -> bool:
    hidden = name.startswith((".", "~$", "_SUCCESS", "_temporary")) and name[0] != step[0]
    return not hidden and fnmatch(name, step)


def _refuse_table(folder: str, entries: Entries, entries_of: Lister) -> None:
    """In these formats only a log says which Parquet files are live; the others hold deleted and outdated rows."""
    for path, is_folder in entries.items():
        name = PurePath(path).name
        kind = _TABLE_LOGS.get(name)
        if is_folder and name == "metadata" and any(".metadata.json" in file for file in entries_of(path)):
            kind = "an Apache Iceberg"
        if kind:
            raise InputError(
                f"The folder {PurePath(folder).name!r} is {kind} table, whose files also hold deleted and outdated "
                "rows. Export its current rows to Parquet or CSV, or read it with `query` through a SQL engine."
            )


def _refuse_part_of_table(folder: str, entries_of: Lister) -> None:
    """A table's partitions, such as `year=2024`, and Iceberg's `data` folder lie below its log."""
    folder, name = os.path.split(folder.rstrip("/"))
    if "=" in name or name == "data":
        entries: Entries = {}
        with suppress(Exception):  # the right to read may end at the folder that was named
            entries = entries_of(folder)
        _refuse_table(folder, entries, entries_of)
        _refuse_part_of_table(folder, entries_of)
