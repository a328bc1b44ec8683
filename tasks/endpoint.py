"""Serve the champion over HTTP, by MLflow's scoring protocol, and follow the alias. Imports no Prefect."""

import re
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import mlflow
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from fairness.data.arrays import Floats
from fairness.data.given import as_written
from fairness.errors import InputError, ModelProcessError, listing
from fairness.model.original import NAMED_BY_USER
from fairness.model.served import Model
from fairness.model.unscored import Unscored
from tasks.scoring_protocol import CONTENT_TYPES, CSV, JSON, plain_values, read_request, write_answer
from tasks.system.decision_log import DecisionLog, ids_as_text
from tasks.system.faults import without_secrets
from tasks.system.progress import show
from tasks.tracking.audits import known_experiment
from tasks.tracking.client import connect
from tasks.tracking.models import open_model, trusted_types
from tasks.tracking.registry import Registry

VERSION_HEADER = "X-Evenhand-Model-Version"
LEAST_PAUSE_SECONDS, MOST_PAUSE_SECONDS = 5, 600  # between tries to load a champion that has failed twice


@dataclass(frozen=True)
class Serving:
    """A loaded version. A request takes one of these, so its answer and its version number always agree."""

    version: str
    model: Model


@dataclass(frozen=True)
class _Failure:
    """A version that would not load, and the seconds to `pause` before the next try."""

    version: str
    problem: str
    at: float
    pause: float


class ChampionFollower:
    """Holds the champion of `name`, and replaces it once another has loaded. `say` gets a line for each change."""

    def __init__(self, name: str, trust: Sequence[str], say: Callable[[str], None]) -> None:
        client = connect(create=False)
        known_experiment(client, name)
        self._registry, self._say = Registry(client, name), say
        self._trusted = trusted_types(named=[*trust, NAMED_BY_USER])
        self.problem: str | None = None  # why the model in service may not be the champion
        self._failed: _Failure | None = None
        self.serving = self._champion(None)

    def refresh(self) -> None:
        """Look at the alias once. Whatever goes wrong, the model in service stays."""
        try:
            serving, problem = self._champion(self.serving), None
        except Exception as error:
            serving, problem = self.serving, _in_a_line(error)
        if serving is not self.serving:
            self._say(f"Now serving version {serving.version}")
        if problem and problem != self.problem:
            self._say(f"Still serving version {serving.version}, since the champion cannot be loaded: {problem}")
        self.serving, self.problem = serving, problem

    def follow(self, seconds: float, stop: threading.Event) -> None:
        """Refresh every so many `seconds`, until `stop` is set."""
        while not stop.wait(seconds):
            self.refresh()

    def _champion(self, loaded: Serving | None) -> Serving:
        if (version := self._registry.champion()) is None:
            raise InputError(f"{self._registry.name!r} has no champion. Run `evenhand audit CONFIG --promote` first.")
        number = str(version.version)
        failed = self._failed if self._failed and self._failed.version == number else None
        if failed and time.monotonic() < failed.at + failed.pause:
            raise InputError(failed.problem)
        self._failed = None
        if loaded and loaded.version == number:
            return loaded
        try:
            return Serving(number, open_model(self._registry.uri(version), self._trusted))
        except Exception as error:
            # A try may build a whole environment. The alias is still watched, so another version does not wait.
            pause = min(max(2 * failed.pause, LEAST_PAUSE_SECONDS), MOST_PAUSE_SECONDS) if failed else 0
            self._failed = _Failure(number, _in_a_line(error), time.monotonic(), pause)
            raise


def _in_a_line(error: Exception) -> str:
    return without_secrets(str(error).partition("\n")[0])[:400] or type(error).__name__


def scoring_app(follower: ChampionFollower, max_bytes: int, log: DecisionLog | None = None) -> Starlette:
    """Return the web application. `/invocations` takes up to `max_bytes`, and adds its decisions to `log`."""

    async def invocations(request: Request) -> Response:
        kind, _, options = request.headers.get("content-type", "").lower().replace(" ", "").partition(";")
        if kind not in CONTENT_TYPES or re.search(r'charset=(?!"?utf-?8)', options):
            return _refusal(415, f"Send one of {listing(CONTENT_TYPES)}, with text in UTF-8, and set Content-Type.")
        too_large = _refusal(413, f"A request may hold {max_bytes:,} bytes. Send fewer rows at a time.")
        if int(request.headers.get("content-length", 0)) > max_bytes:
            return too_large
        body = bytearray()
        try:
            async for chunk in request.stream():
                body += chunk
                if len(body) > max_bytes:
                    return too_large
        except ClientDisconnect:
            return _refusal(400, "The request was cut short. Send it again.")
        return await run_in_threadpool(_answer, follower.serving, bytes(body), kind, max_bytes, log)

    async def health(_request: Request) -> Response:
        serving = follower.serving
        columns = serving.model.interface.columns
        problems = [follower.problem, *((log.problem, log.clash(columns)) if log else ())]
        state = {
            "model_version": serving.version,
            "problem": " ".join(filter(None, problems)) or None,
            "columns": serving.model.interface.names,
            "log": {"id": log.id.name, **log.counts()} if log else None,
        }
        return JSONResponse(state, headers={VERSION_HEADER: serving.version})

    async def mlflow_version(_request: Request) -> Response:
        return Response(mlflow.__version__, media_type=JSON)  # unquoted, as MLflow's server sends it

    routes = [Route("/ping", health), Route("/health", health), Route("/version", mlflow_version)]
    return Starlette(routes=[Route("/invocations", invocations, methods=["POST"]), *routes])


def _answer(serving: Serving, body: bytes, kind: str, max_bytes: int, log: DecisionLog | None) -> Response:
    try:
        answer = _decide(serving, body, kind, max_bytes, log)
    except ModelProcessError as error:
        return _refusal(503, str(error)[:1000], "TEMPORARILY_UNAVAILABLE")
    except InputError as error:
        return _refusal(400, str(error)[:1000])
    except (ValueError, TypeError, RecursionError) as error:
        return _refusal(400, f"The request cannot be read as rows for this model: {str(error)[:300]}")
    except Exception as error:  # the server would print its message, which may quote a cell
        where = traceback.extract_tb(error.__traceback__)[-1]
        show(f"A request failed with {type(error).__name__} at {where.filename}:{where.lineno}")
        return _refusal(500, f"The model failed with {type(error).__name__}: {str(error)[:300]}", "INTERNAL_ERROR")
    return Response(answer, media_type=JSON, headers={VERSION_HEADER: serving.version})


def _decide(serving: Serving, body: bytes, kind: str, max_bytes: int, log: DecisionLog | None) -> str:
    model, columns = serving.model, serving.model.interface.columns
    id_column = log.id if log and not log.clash(columns) else None
    wanted = (*columns, id_column) if id_column else columns
    rows, with_scores = read_request(body, kind, wanted, max_bytes, typed=bool(model.interface.raw))
    if kind == CSV and (uncleaned := model.interface.takes_as_given):
        rows = as_written(rows, uncleaned)
    if not (log and id_column):
        answer = write_answer(model.scores(rows) if with_scores else model.predict(rows), serving.version)
        if log:
            log.lose(len(rows))
        return answer
    ids = ids_as_text(id_column.name, rows[id_column.name].tolist())
    scores: Floats | Unscored
    if with_scores:
        table = model.scores(rows)
        predictions, scores = table["prediction"].to_numpy(), table["score"].to_numpy()
    else:
        predictions, scores = model.predict_and_score(rows)
    log.add(ids, serving.version, plain_values(predictions), scores)
    return write_answer(table if with_scores else predictions, serving.version)


def _refusal(status: int, message: str, code: str = "BAD_REQUEST") -> Response:
    return JSONResponse({"error_code": code, "message": message}, status)
