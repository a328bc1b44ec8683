"""Timing, gaps and tables."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from benchmarks.data import Rows
from fairness import assess
from fairness.data.arrays import Array

T = TypeVar("T")
ROUND_SECONDS = 0.3


def timed(work: Callable[[], T]) -> tuple[T, float]:
    """Processor seconds, which other work on the machine disturbs least."""
    start = time.process_time()
    return work(), time.process_time() - start


def fastest(*works: Callable[[], object], rounds: int = 7) -> list[float]:
    """Each one's least time. They take turns, so that a busy spell of the machine falls on all alike."""
    least = [np.inf] * len(works)
    for _ in range(rounds):
        for at, work in enumerate(works):
            times = list[float]()
            while sum(times) < ROUND_SECONDS:
                times.append(timed(work)[1])
            least[at] = min(least[at], *times)
    return least


def gap(constraint: str, rows: Rows, decisions: Array) -> float:
    [finding] = assess(rows.y, np.asarray(decisions).astype(int), rows.groups, constraints=constraint).required
    assert finding.value is not None
    return finding.value


def mean_and_error(values: Sequence[float], digits: int = 2) -> str:
    return f"{np.mean(values):+.{digits}f} ± {np.std(values, ddof=1) / np.sqrt(len(values)):.{digits}f}"


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, cells))} |")
    print(flush=True)
