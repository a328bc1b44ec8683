"""Find the copies in a source, so that an export that was added twice counts once."""

import filecmp
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from fairness.assessment.files.request import Request
from fairness.assessment.files.tally import binned
from fairness.assessment.recounts import IF_COPIES, IF_PEOPLE
from fairness.data.arrays import Bools, Hashes
from fairness.data.copies import find_copies, may_be_people, row_hashes
from fairness.data.hashing import hash_numbers, mix
from fairness.data.reading import expand_source, read_table
from fairness.data.reading.tables import Reader
from fairness.errors import InputError

# Whole rows are compared in memory, up to this many rows and cells.
MOST_ROWS = 500_000
MOST_CELLS = 10_000_000
# Smaller files could be identical by chance, and fewer rows cannot show how likely a chance repeat is.
LEAST_ROWS = 20
LEAST_FILE_BYTES = 1000
AS_PEOPLE = "give --repeats people"


@dataclass(frozen=True)
class Repeats:
    """The request's columns without the copies, if there are any, and a note on the search for them."""

    frame: pd.DataFrame | None = None
    note: str | None = None
    recounts: Mapping[str, pd.DataFrame] = field(default_factory=dict)  # rows on which a pass must hold too, by reason


def copied_files(request: Request) -> dict[str, str]:
    """Return each local file of the source that is identical to an earlier one, with that one."""
    if request.repeats == "people" or request.options.query:
        return {}
    copies: dict[str, str] = {}
    by_size: dict[int, list[str]] = {}
    for file in expand_source(request.source):
        if "://" in file or not Path(file).is_file() or (size := Path(file).stat().st_size) < LEAST_FILE_BYTES:
            continue
        earlier = by_size.setdefault(size, [])
        if original := next((each for each in earlier if filecmp.cmp(each, file, shallow=False)), None):
            copies[file] = original
        else:
            earlier.append(file)
    return copies


def describe_copied_files(copies: dict[str, str]) -> str:
    """Return a note on the files that `copied_files` found."""
    copy, original = (Path(file).name for file in next(iter(copies.items())))
    more = f", and {len(copies) - 1:,} more files are copies too" if len(copies) > 1 else ""
    return (
        f"The file {copy!r} is a copy of {original!r}{more}. Each is assessed once; "
        "--repeats people would count them all."
    )


def find_repeats(request: Request, rows: int, whatever_the_size: bool) -> Repeats:
    """Compare the whole rows of a source that has this many, and leave out those that are copies."""
    insist = whatever_the_size or request.repeats == "copies"
    if request.repeats == "people" or (rows < LEAST_ROWS and not insist):
        return Repeats()
    frame = _whole_rows(request, rows, insist)
    if isinstance(frame, Repeats):
        return frame
    return _search(frame, request)


def find_own_copies(request: Request, ids: pd.Series) -> Repeats:
    """Compare the whole rows of a source with ids.

    A person's rows all count, as a cluster, but a pass must hold without their copies. Rows with no id are searched as
    if there were no ids.
    """
    if request.repeats == "people" or ids.is_unique:
        return Repeats()
    frame = _whole_rows(request, len(ids), insist=False)
    if isinstance(frame, Repeats):
        return frame if ids.isna().any() else Repeats()
    return _search(frame, request, frame[request.id].notna().to_numpy())


def _search(frame: pd.DataFrame, request: Request, has_id: Bools | None = None) -> Repeats:
    """Leave out the copies among the rows with no id, and name the recounts."""
    has_id = np.zeros(len(frame), dtype=bool) if has_id is None else has_id
    cells = [hash_numbers(pd.factorize(column)[0]) for _, column in frame.items()]
    values, groups = row_hashes(cells), _joint_groups(frame, request)
    surplus, doubtful = np.zeros((2, len(frame)), dtype=bool)
    if (no_id := ~has_id).any():
        surplus[no_id] = find_copies([column[no_id] for column in cells], groups[no_id], request.repeats)
    if request.repeats == "auto" and surplus.any():
        doubtful[no_id] = may_be_people(values[no_id], groups[no_id], surplus[no_id])
    readings = {
        IF_PEOPLE.format(setting="--repeats"): ~surplus | doubtful,
        IF_COPIES.format(remedy=AS_PEOPLE): ~surplus & ~(has_id & pd.Index(values).duplicated()),
    }
    recounts = {reason: _only(frame, rows, request) for reason, rows in readings.items() if (rows != ~surplus).any()}
    if not surplus.any():
        return Repeats(recounts=recounts)
    note = (
        f"{surplus.sum():,} of {len(frame):,} rows are copies of another row in every column, and are assessed once. "
        "If they are different people who look alike, give --repeats people."
    )
    return Repeats(_only(frame, ~surplus, request), note, recounts)


def _whole_rows(request: Request, rows: int, insist: bool) -> pd.DataFrame | Repeats:
    """All the columns of the source; or, where they cannot be compared, the outcome of the search."""
    try:
        others = _other_columns(request)
        if not (insist or others or request.score or request.weight or request.is_regression):
            return Repeats()  # people who agree in label, decision and groups merely look alike
        if not insist and (rows > MOST_ROWS or rows * (len(others) + len(request.columns)) > MOST_CELLS):
            return Repeats(note=_unchecked(f"that is done up to {MOST_ROWS:,} rows and {MOST_CELLS:,} cells"))
        as_text = [*others, request.id] if request.id else others
        return read_table(request.source, request.options, needed=request.columns, as_text=as_text).frame
    except InputError as error:  # a fault in a column that the assessment does not need
        if insist:
            raise
        return Repeats(note=_unchecked(f"the other columns cannot be read ({str(error).rstrip('.')})"))


def _only(frame: pd.DataFrame, rows: Bools, request: Request) -> pd.DataFrame:
    return frame.loc[rows, request.columns].reset_index(drop=True)


def _unchecked(why: str) -> str:
    return (
        f"The rows were not searched for copies: {why}. Copies make the bounds too narrow, so give each row an --id "
        "or give --repeats copies if there may be any, or --repeats people if not."
    )


def _other_columns(request: Request) -> Sequence[str]:
    with ExitStack() as stack:
        reader = Reader(request.source, request.options, request.columns, False, (), {}, stack)
    return [column.name for column in reader.columns if column.name not in request.columns]


def _joint_groups(frame: pd.DataFrame, request: Request) -> Hashes:
    joint = np.zeros(len(frame), dtype=np.uint64)
    for name in request.sensitive:
        rule = request.rule(name)
        codes = binned(name, frame[name], rule)[0] if rule.edges else pd.factorize(frame[name])[0]
        joint = mix(joint ^ hash_numbers(codes))
    return joint
