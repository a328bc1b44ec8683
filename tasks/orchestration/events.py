"""The Prefect events that Evenhand sends and takes. docs/operations.md lists their payloads."""

import json
from collections.abc import Mapping
from uuid import UUID, uuid4

import httpx
from prefect import get_client
from prefect.client.schemas.responses import DeploymentResponse
from prefect.events import Event
from prefect.exceptions import ObjectNotFound
from prefect.runtime import deployment, flow_run

from fairness.errors import InputError, listing
from tasks.orchestration.webhook import call_webhook
from tasks.system.faults import ServiceError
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
MOST_PATH_CHARACTERS = 4096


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
    elif len(data) > MOST_PATH_CHARACTERS:
        problem = f"its `data` is longer than {MOST_PATH_CHARACTERS:,} characters"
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
