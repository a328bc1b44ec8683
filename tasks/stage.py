"""What all of Evenhand's Prefect tasks have in common."""

import inspect
import weakref
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext
from prefect.utilities.annotations import opaque
from pydantic import BaseModel

from tasks.system.faults import cells_removed, plain_faults
from tasks.system.progress import working_on

P = ParamSpec("P")
T = TypeVar("T")


def stage(title: str, run_name: str | None = None) -> Callable[[Callable[P, T]], Task[P, T]]:
    """Make a function a Prefect task that shows its progress and words its faults without credentials or cells.

    The task has no cache key, since Prefect's default hashes whole tables and misses changes in called functions.
    Its result may hold rows, so it is never persisted, whatever Prefect's settings say. Tables, splits and results
    connect it to the tasks that made them, without Prefect walking through them.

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
            with working_on(title.format_map(arguments)), cells_removed(), plain_faults():
                return function(*args, **kwargs)

        return _Stage(run, cache_policy=NO_CACHE, persist_result=False, task_run_name=run_name)

    return decorate


class _Stage(Task[P, T]):
    """A task that marks its arguments as opaque, so that no flow has to."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        result = super().__call__(*map(_marked, args), **{name: _marked(value) for name, value in kwargs.items()})
        _keep_ids_in_use(result)
        return result

    def submit(self, *args: Any, **kwargs: Any) -> Any:
        return super().submit(*map(_marked, args), **{name: _marked(value) for name, value in kwargs.items()})


def _keep_ids_in_use(result: Any) -> None:
    """Hold a result's plain fields, such as tuples and dicts, for as long as the flow runs.

    Prefect knows those by `id` alone. Once one is freed, whatever takes its address seems to come from its task.
    """
    if (flow_run := FlowRunContext.get()) and (is_dataclass(result) or isinstance(result, BaseModel)):
        plain = [value for value in getattr(result, "__dict__", {}).values() if not type(value).__weakrefoffset__]
        weakref.finalize(flow_run, plain.clear)


def _marked(argument: Any) -> Any:
    """Prefect links an `opaque` argument to the task that made it, but does not search inside it.

    That search takes time with many groups or columns, and finds false links through shared values such as `()`.
    """
    if isinstance(argument, list):
        return [_marked(item) for item in argument]
    if is_dataclass(argument) or isinstance(argument, BaseModel):
        return opaque(argument)
    return argument
