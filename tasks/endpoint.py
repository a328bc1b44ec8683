"""Serve the champion over HTTP, by MLflow's scoring protocol, and follow the alias. Imports no Prefect."""

import json
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from io import BytesIO, StringIO

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.pyfunc.scoring_server import infer_and_parse_data, predictions_to_json
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from fairness.errors import InputError
from fairness.model.original import NAMED_BY_USER
from fairness.model.served import Model
from tasks.system.faults import without_secrets
from tasks.tracking.audits import known_experiment
from tasks.tracking.client import connect
from tasks.tracking.models import open_model, trusted_types
from tasks.tracking.registry import Registry

VERSION_HEADER = "X-Evenhand-Model-Version"
_JSON, _CSV = "application/json", "text/csv"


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
    """Return the web application: `/invocations`, which takes requests of up to `max_bytes`, `/ping` and `/health`."""

    async def invocations(request: Request) -> Response:
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if kind not in (_JSON, _CSV):
            return _refusal(415, f"Send {_JSON} or {_CSV}, and say so in Content-Type.")
        too_large = _refusal(413, f"A request may hold {max_bytes:,} bytes. Send fewer rows at a time.")
        if int(request.headers.get("content-length", 0)) > max_bytes:
            return too_large
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > max_bytes:
                return too_large
        return await run_in_threadpool(_answer, follower.serving, bytes(body), kind)

    async def health(_request: Request) -> Response:
        version = follower.serving.version
        return JSONResponse({"model_version": version, "problem": follower.problem}, headers={VERSION_HEADER: version})

    routes = [Route("/invocations", invocations, methods=["POST"]), Route("/ping", health), Route("/health", health)]
    return Starlette(routes=routes)


def _answer(serving: Serving, body: bytes, kind: str) -> Response:
    try:
        rows, with_scores = _rows(body, kind)
        predictions = serving.model.scores(rows) if with_scores else serving.model.predict(rows)
    except (InputError, MlflowException) as error:
        return _refusal(400, str(error)[:1000])
    except (ValueError, TypeError, RecursionError) as error:
        return _refusal(400, f"The request cannot be read as rows for this model: {str(error)[:300]}")
    text = StringIO()
    predictions_to_json(predictions, text, {"model_version": serving.version})
    return Response(text.getvalue(), media_type=_JSON, headers={VERSION_HEADER: serving.version})


def _rows(body: bytes, kind: str) -> tuple[pd.DataFrame, bool]:
    """A request's rows, and whether it asks for scores."""
    if kind == _CSV:  # as text: the model types each column as in training, and NA may be a category
        return pd.read_csv(BytesIO(body), dtype=str, keep_default_na=False, na_values=[""], index_col=False), False
    request = json.loads(body)
    if not isinstance(request, dict):
        raise InputError('Send an object, such as {"dataframe_records": [{"age": 41}]}.')
    params = request.get("params") or {"scores": False}
    if params not in ({"scores": False}, {"scores": True}):
        raise InputError('The only parameter is "scores", true or false. Leave the others out.')
    for key in ("instances", "inputs"):  # MLflow would make arrays of them, which turns a blank into text
        if key in request:
            return pd.DataFrame(request[key]), params["scores"]
    return infer_and_parse_data(request), params["scores"]


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"error_code": "BAD_REQUEST", "message": message}, status)
