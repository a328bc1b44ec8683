"""One thread per fit, several fits at once.

Sums then add up in the same order on every machine, and OpenMP does not spin on cores that are busy.
"""

import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

T = TypeVar("T")


@cache
def _controller() -> Any:
    import sklearn  # noqa: F401  (loads the OpenMP runtime that the controller has to find)

    return ThreadpoolController().select(user_api="openmp")


def one_thread() -> Any:
    """Return a context in which OpenMP uses one thread. Its limit belongs to the calling thread."""
    return _controller().limit(limits=1)


def run_all(jobs: Iterable[Callable[[], T]], n_jobs: int | None) -> list[T]:
    """Run the jobs on `n_jobs` threads, and return their results in order."""
    workers = effective_n_jobs(n_jobs)
    if workers == 1:
        return [job() for job in jobs]
    # scikit-learn swaps the process's warning filters during a fit, and fits side by side can leave them emptied.
    with warnings.catch_warnings(), ThreadPoolExecutor(workers) as pool:
        return list(pool.map(lambda job: job(), jobs))
