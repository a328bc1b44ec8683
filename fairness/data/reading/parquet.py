"""Parquet files, in batches, with text left in its dictionary encoding."""

import re
from collections.abc import Iterator, Sequence
from typing import IO
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fairness.data.reading.inference import EXACT_INTEGERS
from fairness.data.reading.options import check_columns, check_expansion
from fairness.data.reading.raw import Notes, RawTable
from fairness.errors import InputError

BATCH_ROWS = 1 << 19
_BATCH_CELLS = 1 << 22
_PROBE_ROWS = 1 << 15


def open_parquet(stream: IO[bytes], label: str) -> RawTable:
    """Return a Parquet file as a raw table, with a column for each partition folder in `label`."""
    try:
        plain = pq.ParquetFile(stream)
        metadata, schema = plain.metadata, plain.schema_arrow
    except (pa.ArrowException, OSError):
        raise _damaged(label) from None
    check_columns(len(schema), label)
    unpacked = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    check_expansion(stream.seek(0, 2), unpacked, label)
    fields = [place for place, name in enumerate(schema.names) if not re.fullmatch(r"__index_level_\d+__", name)]
    stored = [schema.names[place] for place in fields]
    texts = [field.name for field in schema if _is_text(field.type)]
    partitions = {name: value for name, value in _partitions(label).items() if name not in stored}
    constants = list(partitions.values())
    repeated = len(set(schema.names)) < len(schema.names)

    def read(positions: Sequence[int], notes: Notes) -> Iterator[list[pa.Array]]:
        own = [position for position in positions if position < len(stored)]
        # Arrow selects by name, so with a repeated name it has to read everything.
        names = None if repeated else [stored[position] for position in own] or stored[:1]
        size = max(1024, min(BATCH_ROWS, _BATCH_CELLS // len(names or stored)))
        try:
            encoded = [name for name in names or () if name in texts]
            if encoded and metadata.num_rows > size:
                encoded = _repetitive(_open(stream, metadata, encoded), encoded)
            file = _open(stream, metadata, encoded)
            for batch in file.iter_batches(size, columns=names, use_threads=False):
                for column in batch.columns:
                    if not pa.types.is_primitive(column.type):
                        column.validate(full=True)  # reading checks neither UTF-8 nor a dictionary's codes
                keys = fields if repeated else stored
                yield [
                    batch.column(keys[position])
                    if position < len(stored)
                    else pa.repeat(pa.scalar(constants[position - len(stored)], pa.string()), len(batch))
                    for position in positions
                ]
        except MemoryError:
            raise
        except (pa.ArrowException, OSError):
            raise _damaged(label) from None

    types = {position: schema.types[place] for position, place in enumerate(fields)}
    for position in _long_integers(metadata, stored, types):
        types[position] = pa.string()  # only the cells can tell whether they fit a number column
    return RawTable(label, [*stored, *partitions], read, types=types, rows=metadata.num_rows)


def _open(stream: IO[bytes], metadata: pq.FileMetaData, encoded: list[str]) -> pq.ParquetFile:
    return pq.ParquetFile(
        stream,
        metadata=metadata,
        read_dictionary=encoded,
        pre_buffer=False,
        buffer_size=1 << 20,
        page_checksum_verification=True,
    )


def _repetitive(file: pq.ParquetFile, names: list[str]) -> list[str]:
    """Leaves out columns such as ids, whose dictionary would grow with every batch of a row group."""
    probe = next(file.iter_batches(_PROBE_ROWS, columns=names, use_threads=False))

    def is_like_ids(column: pa.DictionaryArray) -> bool:
        # Long values stay encoded whatever their number, since repeats of them could fill the memory.
        many = len(column.dictionary) > _PROBE_ROWS / 2
        return many and pc.max(pc.binary_length(column.dictionary)).as_py() < 1000

    return [name for name in names if not is_like_ids(probe.column(name))]


def _long_integers(metadata: pq.FileMetaData, names: list[str], types: dict[int, pa.DataType]) -> list[int]:
    """The columns that may hold whole numbers which a float cannot tell apart."""
    leaves = {metadata.schema.column(leaf).path: leaf for leaf in range(metadata.num_columns)}
    groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]

    def is_short(name: str) -> bool:
        ranges = (group.column(leaves[name]).statistics for group in groups)
        return all(ends and ends.has_min_max and max(ends.max, -ends.min) <= EXACT_INTEGERS for ends in ranges)

    wide = (position for position, kind in types.items() if kind in (pa.int64(), pa.uint64()))
    return [position for position in wide if not is_short(names[position])]


def _is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _partitions(path: str) -> dict[str, str | None]:
    """Spark and Arrow move a partition's column out of the file, into folders named like `year=2024`."""
    found: dict[str, str | None] = {}
    for folder in reversed(re.split(r"[/\\]", path)[:-1]):
        name, mark, value = folder.partition("=")
        if not (name and mark):
            break
        found[unquote(name)] = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
    return dict(reversed(found.items()))


def _damaged(label: str) -> InputError:
    return InputError(f"{label} is a truncated or damaged Parquet file. Copy or export it again.")
