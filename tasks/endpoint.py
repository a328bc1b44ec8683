"""Serve the champion over HTTP, by MLflow's scoring protocol, and follow the alias. Imports no Prefect."""

import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import mlflow
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from fairness.data.given import as_written
from fairness.errors import InputError, ModelProcessError, listing
from fairness.model.original import NAMED_BY_USER
from fairness.model.served import Model
from tasks.scoring_protocol import CONTENT_TYPES, CSV, JSON, read_request, write_answer
from tasks.system.faults import without_secrets
from tasks.tracking.audits import known_experiment
from tasks.tracking.client import connect
from tasks.tracking.models import open_model, trusted_types
from tasks.tracking.registry import Registry

VERSION_HEADER = "X-Evenhand-Model-Version"


@dataclass(frozen=True)
class Serving:
    """A loaded version. A request takes one of these, so its answer and its version number always agree."""

    version: str
    model: Model


class ChampionFollower:
    """Holds the champion of `name`, and replaces it once another has loaded. `say` gets a line for each change."""

    def __init__(self, name: str, trust: Sequence[str], say: Callable[[str], None]) -> None:
        client = connect(create=False)
        known_experiment(client, name)
        self._registry, self._say = Registry(client, name), say
        self._trusted = trusted_types(named=[*trust, NAMED_BY_USER])
        self.problem: str | None = None  # why the model in service may not be the champion
        self.serving = self._champion(None)

    def refresh(self) -> None:
        """Look at the alias once. Whatever goes wrong, the model in service stays."""
        try:
            serving, problem = self._champion(self.serving), None
        except Exception as error:
            serving, problem = self.serving, without_secrets(str(error).partition("\n")[0])[:400]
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
        if loaded and loaded.version == str(version.version):
            return loaded
        return Serving(str(version.version), open_model(self._registry.uri(version), self._trusted))


def scoring_app(follower: ChampionFollower, max_bytes: int) -> Starlette:
    """Return the web application. `/invocations` takes requests of up to `max_bytes`."""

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
        return await run_in_threadpool(_answer, follower.serving, bytes(body), kind, max_bytes)

    async def health(_request: Request) -> Response:
        version = follower.serving.version
        return JSONResponse({"model_version": version, "problem": follower.problem}, headers={VERSION_HEADER: version})

    async def mlflow_version(_request: Request) -> Response:
        return Response(mlflow.__version__, media_type=JSON)  # unquoted, as MLflow's server sends it

    routes = [Route("/ping", health), Route("/health", health), Route("/version", mlflow_version)]
    return Starlette(routes=[Route("/invocations", invocations, methods=["POST"]), *routes])


def _answer(serving: Serving, body: bytes, kind: str, max_bytes: int) -> Response:
    model = serving.model
    try:
        rows, with_scores = read_request(body, kind, model.interface.columns, most_cells=max_bytes)
        if kind == CSV and (uncleaned := model.interface.takes_as_given):
            rows = as_written(rows, uncleaned)
        answers = model.scores(rows) if with_scores else model.predict(rows)
    except ModelProcessError as error:
        return _refusal(503, str(error)[:1000], "TEMPORARILY_UNAVAILABLE")
    except InputError as error:
        return _refusal(400, str(error)[:1000])
    except (ValueError, TypeError, RecursionError) as error:
        return _refusal(400, f"The request cannot be read as rows for this model: {str(error)[:300]}")
    return Response(write_answer(answers, serving.version), media_type=JSON, headers={VERSION_HEADER: serving.version})


def _refusal(status: int, message: str, code: str = "BAD_REQUEST") -> Response:
    return JSONResponse({"error_code": code, "message": message}, status)
