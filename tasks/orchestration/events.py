"""The Prefect events that Evenhand sends, takes and polls, and the webhook. docs/operations.md lists their payloads.

The webhook's URL is a secret, and reaches no message and no log.
"""

import json
import logging
import os
import re
from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import UUID, uuid4

import httpx
from prefect import get_client
from prefect.client.schemas.responses import DeploymentResponse
from prefect.events import Event
from prefect.exceptions import ObjectNotFound
from prefect.runtime import deployment, flow_run
from tenacity import retry_if_exception

from fairness.config.schema import NAME_PATTERN
from fairness.data.reading.sources import describe_source, expand_source, is_url
from fairness.errors import InputError, listing
from tasks.system.faults import ServiceError, retry_delays, retry_policy, without_secrets
from tasks.system.progress import warn

DATA_ARRIVED = "evenhand.data.arrived"
AUDIT_REQUESTED = "evenhand.audit.requested"
AUDIT_ENDED = {
    "pass": "evenhand.audit.passed",
    "fail": "evenhand.audit.failed",
    "inconclusive": "evenhand.audit.inconclusive",
}
AUDIT_UNCHANGED = "evenhand.audit.unchanged"
AUDIT_BROKE = "evenhand.audit.broke"
DECIDED = {
    "promoted": "evenhand.model.promoted",
    "refused": "evenhand.model.refused",
    "restored": "evenhand.model.rolled-back",
}
BREACHED = "evenhand.monitor.breached"
ACCURACY_DROPPED = "evenhand.monitor.accuracy-dropped"
WEBHOOK_FAILED = "evenhand.webhook.failed"
RESOURCE_PREFIX = "evenhand.model."
ORIGIN_LABEL = "evenhand.origin"  # deployment or manual
AUDIT_FLOW = "evenhand-audit"
MAX_PATH_CHARACTERS = 4096
WEBHOOK_RETRIES = 3
WEBHOOK_TIMEOUT_SECONDS = 10
_FAULTS = ["prefect.flow-run.Failed", "prefect.flow-run.Crashed", "prefect.automation.action.failed"]
_LOOK_BACK = timedelta(seconds=60)  # the server stores events in batches, so they turn up late


def is_unattended() -> bool:
    """Say whether this flow run comes from a deployment, and not from someone's command or program."""
    return bool(deployment.id)


def emit(kind: str, name: str, payload: Mapping[str, object], event_id: str | None = None) -> Event:
    """Send an event about the model `name`, and return once the server has it.

    Prefect's own `emit_event` queues an event and may drop it silently.
    """
    resource = {
        "prefect.resource.id": RESOURCE_PREFIX + name,
        "prefect.resource.name": name,
        ORIGIN_LABEL: "deployment" if is_unattended() else "manual",
    }
    related = [{"prefect.resource.id": f"prefect.flow-run.{flow_run.id}", "prefect.resource.role": "flow-run"}]
    event = Event.model_validate(
        {
            "id": UUID(event_id) if event_id else uuid4(),
            "event": kind,
            "resource": resource,
            "related": related if flow_run.id else [],
            "payload": dict(payload),
        }
    )
    try:
        with get_client(sync_client=True) as client:
            client.request("POST", "/events", json=[event.model_dump(mode="json")])
    except httpx.HTTPError as error:
        raise ServiceError(
            f"Prefect did not take the event {kind} ({type(error).__name__}). Check its server, then run the "
            "command again."
        ) from None
    return event


def announce(
    kind: str, name: str, payload: Mapping[str, object], webhook_env: str | None, event_id: str | None = None
) -> None:
    """Send an event, and the same to the webhook. A webhook that fails undoes nothing, but is reported."""
    event = emit(kind, name, payload, event_id)
    body = {"event": kind, "id": str(event.id), "occurred": event.occurred.isoformat(), **payload}
    if webhook_env and (problem := call_webhook(webhook_env, body)):
        warn(f"The webhook was not told of {kind}: {problem}.")
        emit(WEBHOOK_FAILED, name, {"name": name, "event": kind, "event_id": str(event.id), "problem": problem})


def data_named_by(payload: str) -> str:
    """Return the path in a data-arrived event's payload, which comes as JSON text and may hold nothing else."""
    try:
        fields = json.loads(payload)
    except ValueError:
        fields = None
    if not isinstance(fields, dict) or "data" not in fields:
        problem = "its payload has no `data`"
    elif extra := sorted(set(fields) - {"data"}):
        problem = f"an event can name data only, and this one also has {listing(extra)}"
    elif not isinstance(data := fields["data"], str) or not data.strip() or not data.isprintable():
        problem = "its `data` is not a path or URL"
    elif len(data) > MAX_PATH_CHARACTERS:
        problem = f"its `data` is longer than {MAX_PATH_CHARACTERS:,} characters"
    else:
        return data
    raise InputError(f'Malformed {DATA_ARRIVED} event: {problem}. Send the payload {{"data": "PATH"}}.')


def audit_deployment(name: str) -> DeploymentResponse | None:
    """Return the deployment that would audit this model on an event, unless there is none or it is paused."""
    with get_client(sync_client=True) as client:
        try:
            found = client.read_deployment_by_name(f"{AUDIT_FLOW}/{name}")
        except ObjectNotFound:
            return None
        automations = client.read_resource_related_automations(f"prefect.deployment.{found.id}")
    enabled = {kind for each in automations if each.enabled for kind in getattr(each.trigger, "expect", ())}
    return found if DATA_ARRIVED in enabled and not found.paused else None


def announce_data(name: str, data: str) -> str:
    """Tell the deployment of `name` that `data` has arrived, and return the source as it was sent."""
    if describe_source(data) != data:
        raise InputError(
            "Prefect stores and shows events, so this URL may hold no login or query string. Give the credentials "
            "to the machine that audits, in its environment."
        )
    if not is_url(data):
        expand_source(data)  # a mistyped path is better refused here than in a run that nobody watches
        data = str(Path(data).expanduser().absolute())
    payload = {"data": data}
    data_named_by(json.dumps(payload))
    deployment = audit_deployment(name) if re.fullmatch(NAME_PATTERN, name) else None
    if deployment is None:
        raise ServiceError(f"Nothing is listening for {name!r}. Check the name, and serve or deploy its config.")
    if deployment.status != "READY" and not _has_worker(deployment.work_pool_name):
        raise ServiceError(f"Nothing is listening for {name!r}: it is deployed, but no worker is running. Start one.")
    emit(DATA_ARRIVED, name, payload)
    return data


def _has_worker(pool: str | None) -> bool:
    """A new deployment is not ready until a worker's next poll."""
    if pool is None:
        return False
    with get_client(sync_client=True) as client:
        return any(worker.status == "ONLINE" for worker in client.read_workers_for_work_pool(pool))


def call_webhook(variable: str, body: Mapping[str, object]) -> str | None:
    """Post `body` as JSON to the URL in the environment variable `variable`. Return what went wrong, or None."""
    url = os.environ.get(variable, "").strip()
    if not url.startswith(("http://", "https://")):
        return f"{variable} is not set to an http or https URL"

    def unrelated(record: logging.LogRecord) -> bool:
        return httpx.URL(url).host not in record.getMessage()

    logger = logging.getLogger("httpx")  # which logs each request's URL
    logger.addFilter(unrelated)
    try:
        retry_policy(retry_delays()[:WEBHOOK_RETRIES]).copy(retry=retry_if_exception(_is_transient))(_post, url, body)
    except httpx.HTTPStatusError as error:
        return f"it answered HTTP {error.response.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        return f"the call failed ({type(error).__name__})"
    finally:
        logger.removeFilter(unrelated)
    return None


def _post(url: str, body: Mapping[str, object]) -> None:
    with httpx.stream("POST", url, json=body, timeout=WEBHOOK_TIMEOUT_SECONDS) as response:
        response.raise_for_status()


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.is_server_error or error.response.status_code in (408, 429)
    return isinstance(error, httpx.TransportError)


def _events(since: datetime) -> list[Event]:
    """Newest first, from every page."""
    wanted = {"event": {"prefix": ["evenhand.", *_FAULTS]}, "occurred": {"since": since.isoformat()}}
    with get_client(sync_client=True) as client:
        page = client.request("POST", "/events/filter", json={"filter": wanted}).json()
        events = page["events"]
        while page["next_page"]:
            token = httpx.URL(page["next_page"]).params["page-token"]
            page = client.request("GET", "/events/filter/next", params={"page-token": token}).json()
            events += page["events"]
    return [Event.model_validate(event) for event in events]


class EventPoller:
    """Follows the events and failed runs of the models in `names`."""

    def __init__(self, names: Collection[str]) -> None:
        self._names = names
        self._started = datetime.now(UTC)
        self._seen: dict[UUID, datetime] = {}

    def poll(self) -> Iterator[str]:
        """Yield a line for each event since the last call, oldest first."""
        since = max(self._started, datetime.now(UTC) - _LOOK_BACK)
        try:
            events = _events(since)
        except httpx.HTTPError:  # someone else's server may be restarting
            return
        for event in reversed(events):
            if event.id in self._seen:  # at the last call, or on another page if events came meanwhile
                continue
            self._seen[event.id] = event.occurred
            if line := self._describe(event):
                yield f"{event.occurred.astimezone():%Y-%m-%d %H:%M:%S}  {line[:500]}"
        self._seen = {key: occurred for key, occurred in self._seen.items() if occurred >= since}

    def _describe(self, event: Event) -> str | None:
        kind, resource, payload = event.event, event.resource, event.payload
        if kind in _FAULTS:
            related = {each.role: each.name for each in event.related}
            name = related.get("deployment") or str(resource.name).rpartition(" on ")[0]
            cause = without_secrets(str(resource.get("prefect.state-message") or payload.get("reason")))
            return f"{name}: {related.get('flow') or 'a trigger'} failed: {cause}" if name in self._names else None
        name = resource.id.removeprefix(RESOURCE_PREFIX)
        if name not in self._names or name == resource.id:
            unheard = f"{kind} for {resource.id!r}, which is not a model served here"
            return unheard if kind == DATA_ARRIVED else None
        details = [f"{key} {payload[key]}" for key in ("version", "cause", "problem", "run_id") if payload.get(key)]
        return f"{name}: {', '.join([kind, *details])}"
