"""The endpoint's record of its decisions: a folder of CSV files that can be read at any moment."""

import csv
import math
import os
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from io import StringIO
from pathlib import Path
from secrets import token_hex
from typing import Any

from fairness.data.arrays import Floats
from fairness.data.features import Column
from fairness.data.reading.formats import PADDING, ColumnFormat
from fairness.data.reading.inference import EXACT_INTEGERS
from fairness.data.reading.raw import text_of
from fairness.data.values import spelling, value_key
from fairness.errors import InputError, listing
from fairness.model.unscored import Unscored, all_scores
from tasks.system.predictions import FORMULA

COLUMNS = ("time", "model_version", "prediction", "score")  # after the id
FLUSH_SECONDS = 2
CLOSING_SECONDS = 10
FILE_BYTES = 1_000_000  # each flush copies the file, so it stays small
MOST_WAITING_BYTES = 64_000_000
MOST_UNSCORED_ROWS = 1000
MAX_ID_CHARACTERS = 200
_STALE_SECONDS = 3600
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class DecisionLog:
    """The log of the model `name` in `folder`. `say` gets a line when writing fails, and when it works again.

    An append can be read half done, or be cut by a kill. So a flush replaces the file with a longer copy instead.
    """

    def __init__(self, folder: Path, name: str, id_name: str, say: Callable[[str], None]) -> None:
        if value_key(id_name) in (None, *COLUMNS):
            raise InputError(
                f"--id {id_name!r} will not do: the log has its own {listing(COLUMNS)}. Send the id under another name."
            )
        self.id = Column(name=id_name, format=ColumnFormat(kind="text"))
        self.problem: str | None = None  # why the last flush failed
        self._folder, self._say = folder, say
        self._ending, self._header = f"_{name}.csv", _lines([(id_name, *COLUMNS)])
        self._file: Path | None = None
        self._fresh: list[tuple[Any, ...]] = []  # decisions, less their scores
        self._scores: list[Floats | Unscored] = []
        self._waiting, self._served, self._written, self._lost = bytearray(), 0, 0, 0
        self._lock, self._due = threading.Lock(), threading.Event()

    def clash(self, columns: Sequence[Column]) -> str | None:
        """Say why the decisions of a model that reads these `columns` cannot be logged, if they cannot."""
        if value_key(self.id.name) not in (value_key(column.name) for column in columns):
            return None
        return f"The model reads {self.id.name!r}, and the log holds no feature. Give --id a column of its own."

    def add(self, ids: Sequence[str], version: str, predictions: Iterable[Any], scores: Floats | Unscored) -> None:
        """Keep decisions for the next flush. It never touches the disk."""
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        rows = [(each, now, version, prediction) for each, prediction in zip(ids, predictions, strict=True)]
        with self._lock:
            self._served += len(rows)
            self._fresh += rows
            self._scores += [scores] if rows else []
            if len(self._fresh) >= MOST_UNSCORED_ROWS:
                self._settle()

    def _settle(self) -> None:
        """Turn fresh decisions into lines, or count them as lost if too many wait. The caller holds the lock."""
        if len(self._waiting) >= MOST_WAITING_BYTES:
            self._lost += len(self._fresh)
        else:
            scores = [score if math.isfinite(score) else None for score in all_scores(self._scores).tolist()]
            self._waiting += _lines((*row, score) for row, score in zip(self._fresh, scores, strict=True))
        self._fresh, self._scores = [], []
        if len(self._waiting) >= FILE_BYTES and not self.problem:
            self._due.set()

    def lose(self, decisions: int) -> None:
        """Count decisions that were served and cannot be logged."""
        with self._lock:
            self._served += decisions
            self._lost += decisions

    def counts(self) -> dict[str, int]:
        """Return how many of this process's decisions are `written`, `waiting` and `lost`."""
        written, lost = self._written, self._lost  # without the lock, which is held while a batch is scored
        return {"written": written, "waiting": self._served - written - lost, "lost": lost}

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Check the folder, flush in the background during the block, and once more at its end."""
        self._prepare()
        closing = threading.Event()

        def write() -> None:
            while not closing.is_set():
                self._due.wait(FLUSH_SECONDS)
                self._due.clear()
                self.flush()
            self.flush()

        writer = threading.Thread(target=write, daemon=True)
        writer.start()
        try:
            yield
        finally:
            closing.set()
            self._due.set()
            writer.join(CLOSING_SECONDS)  # a disk that hangs must not keep the process
            counts = self.counts()
            self._say(f"Logged {counts['written']:,} decisions, and lost {counts['lost'] + counts['waiting']:,}")

    def flush(self) -> None:
        """Write the decisions that wait. If the disk refuses, they wait on."""
        with self._lock:
            self._settle()
            lines = bytes(self._waiting)
        if lines and self._append(lines):
            with self._lock:
                del self._waiting[: len(lines)]
                self._written += lines.count(b"\n")

    def _prepare(self) -> None:
        try:
            self._folder.mkdir(0o750, parents=True, exist_ok=True)
            files = [path for path in self._folder.iterdir() if not path.name.startswith((".", "_"))]
            others = sorted(path.name for path in files if not self._is_ours(path))
        except OSError as error:
            raise InputError(f"Cannot log to {self._folder}: {error.strerror}. Give another --log.") from None
        if not os.access(self._folder, os.W_OK):
            raise InputError(f"Cannot log to {self._folder}: it is not writable. Give another --log.")
        if others:
            raise InputError(
                f"{self._folder} holds {listing(others, 3)}, which is no log of this model with this --id. The folder "
                "is read as one table, so give --log a folder of its own."
            )
        for draft in self._folder.glob(f".*{self._ending}.part"):  # left by a kill
            with suppress(OSError):
                if time.time() - draft.stat().st_mtime > _STALE_SECONDS:
                    draft.unlink()
        if not files:
            self._append(b"")  # so that a reader finds no rows yet, and not a wrong path

    def _is_ours(self, path: Path) -> bool:
        if f"_{path.name.partition('_')[2]}" != self._ending:
            return False
        with suppress(PermissionError), path.open("rb") as file:  # another account's endpoint may share the folder
            return file.readline() == self._header
        return True

    def _append(self, lines: bytes) -> bool:
        problem = None
        try:
            self._replace(lines)
        except OSError as error:
            problem = f"The log cannot be written: {error.strerror}. Free some space, or mend its folder."
        if problem != self.problem:
            self._say(problem or f"The log is written again; {self._lost:,} decisions have been lost")
        self.problem = problem
        return problem is None

    def _replace(self, lines: bytes) -> None:
        now, file, earlier = datetime.now(UTC), self._file, b""
        if file and file.name.startswith(f"{now:%Y%m%d}"):
            with suppress(FileNotFoundError):  # it was archived
                earlier = file.read_bytes() if file.stat().st_size < FILE_BYTES else b""
        if not (file and earlier):
            file = self._folder / f"{now:%Y%m%dT%H%M%SZ}-{token_hex(4)}{self._ending}"
        draft = file.with_name(f".{file.name}.part")
        self._folder.mkdir(0o750, exist_ok=True)
        try:
            with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o640)) as stream:
                stream.write((earlier or self._header) + lines)
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
        self._file = file


def ids_as_text(name: str, cells: Iterable[Any]) -> list[str]:
    """Return the ids of a request as the log writes them, or refuse the first that would not join."""
    ids = []
    for row, cell in enumerate(cells, 1):
        text = (spelling(cell) if isinstance(cell, float) else text_of(cell)).strip(PADDING)
        if value_key(cell) is None or not text:
            problem = "is blank. Give every row an id"
        elif isinstance(cell, float) and abs(cell) >= EXACT_INTEGERS:
            problem = "came as a float, and has lost digits. Send it as text"
        elif len(text) > MAX_ID_CHARACTERS or _CONTROL.search(text):
            problem = f"is not one line of at most {MAX_ID_CHARACTERS} characters. Send a plainer id"
        else:
            # A spreadsheet runs nothing behind a tab, and Evenhand's reader trims it, so the id still joins.
            ids.append(f"\t{text}" if re.match(FORMULA, text) else text)
            continue
        raise InputError(f"The id in row {row:,}, column {name!r}, {problem}.")
    return ids


def _lines(rows: Iterable[Sequence[Any]]) -> bytes:
    """Text is quoted, so that no id can suggest another separator."""
    text = StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows(rows)
    return text.getvalue().encode(errors="backslashreplace")
