"""Count the files of a source on Dask, a task per file."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from fairness.assessment.streaming.files import Counter
from fairness.assessment.streaming.request import Request
from fairness.assessment.streaming.tally import Tally, Window
from fairness.data.reading import SourceUnavailableError, describe_source
from fairness.data.reading.raw import Notes
from fairness.data.reading.tables import Piece, split_source
from fairness.errors import InputError

_FAN_IN = 4
# A refusal travels as a value: Dask would add a traceback to it, and raise whichever came first in time.
_Counted = tuple[Tally, Notes] | InputError | SourceUnavailableError


@contextmanager
def dask_counter(where: str, request: Request) -> Iterator[Counter]:
    """Yield a function that counts a request's files on Dask.

    `where` is a number of local processes, or the address of a scheduler whose workers see the same paths.
    """
    if request.id or request.loss:
        raise InputError("--dask adds up counts, which --id and --loss cannot work from. Remove --dask.")
    if request.probability:
        raise InputError("--dask adds up counts, and --probability needs each row's own numbers. Remove --dask.")
    if request.options.query:
        raise InputError("--dask divides the work by file, and a query has none. Remove --dask.")
    try:
        import distributed
    except ImportError:
        raise InputError("--dask needs Dask. Install Evenhand with its extra `dask`.") from None
    if re.fullmatch(r"[1-9]\d{0,2}", where):
        yield partial(_count, {"scheduler": "processes", "num_workers": int(where), "chunksize": 1})
        return
    if not re.fullmatch(r"(\w+://)?.+:\d+", where):
        raise InputError("--dask takes a number of processes, such as 4, or an address, such as tcp://HOST:8786.")
    try:
        client = distributed.Client(where, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"No Dask scheduler answers at {describe_source(where)}. Check the address.") from None
    with client:
        yield partial(_count, {"scheduler": client})


def _count(settings: Mapping[str, object], request: Request, window: Window | None) -> tuple[Tally, tuple[str, ...]]:
    from dask.delayed import delayed

    pieces, notes = split_source(request.source, request.reading, request.columns)
    parts = [delayed(partial(_count_piece, piece, request, window), pure=False)() for piece in pieces]
    while len(parts) > 1:
        parts = [delayed(_merge)(*parts[start : start + _FAN_IN]) for start in range(0, len(parts), _FAN_IN)]
    counted: _Counted = parts[0].compute(**settings)
    if isinstance(counted, Exception):
        raise counted
    tally, later = counted
    if not tally.cells and not request.count:  # a table that counts nobody has its own error
        raise InputError(f"{describe_source(request.source)} has no rows of data. Check the export that made it.")
    notes.merge(later)
    return tally, notes.sentences()


def _count_piece(piece: Piece, request: Request, window: Window | None) -> _Counted:
    tally, notes = Tally(request, window), Notes()
    try:
        for frame in piece.frames(notes):
            tally.add(frame)
    except (InputError, SourceUnavailableError) as error:
        return error
    return tally, notes


def _merge(*parts: _Counted) -> _Counted:
    """Into a new tally: Dask may run a task again on the same inputs."""
    total, notes = None, Notes()
    for part in parts:
        if isinstance(part, Exception):
            return part
        total = total or Tally(part[0].request, part[0].window)
        try:
            total.merge(part[0])
        except InputError as error:
            return error
        notes.merge(part[1])
    assert total is not None
    return total, notes
