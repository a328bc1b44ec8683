"""What all of Evenhand's Prefect tasks have in common."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar, cast

from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.utilities import annotations

from tasks.system.faults import plain_faults
from tasks.system.progress import working_on

P = ParamSpec("P")
T = TypeVar("T")


def stage(title: str, run_name: str | None = None) -> Callable[[Callable[P, T]], Task[P, T]]:
    """Make a function a Prefect task that shows its progress and words its faults without credentials.

    The task has no cache key, since Prefect's default hashes whole tables and misses changes in called functions.
    Its result may hold rows, so it is never persisted, whatever Prefect's settings say.

    Parameters
    ----------
    title
        What a terminal shows while the task runs. It may name arguments, as in "Mitigating with {method}".
    run_name
        The name of the task's runs in Prefect, which may name arguments too.
    """

    def decorate(function: Callable[P, T]) -> Task[P, T]:
        @wraps(function)
        def run(*args: P.args, **kwargs: P.kwargs) -> T:
            arguments = inspect.signature(function).bind(*args, **kwargs).arguments
            with working_on(title.format_map(arguments)), plain_faults():
                return function(*args, **kwargs)

        return task(cache_policy=NO_CACHE, persist_result=False, task_run_name=run_name)(run)

    return decorate


def opaque(argument: T) -> T:
    """Mark a task's argument so that Prefect links it to the task that made it, but does not search inside it.

    This is Prefect's `opaque`, typed as what the task receives. It saves time on results with many groups or
    columns, and is never required.
    """
    return cast(T, annotations.opaque(argument))
