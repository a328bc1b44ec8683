"""What happens on the Prefect server, as lines for the operator's terminal."""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from uuid import UUID

import httpx
from prefect import get_client
from prefect.events import Event

from tasks.orchestration.events import DATA_ARRIVED, RESOURCE_PREFIX
from tasks.system.faults import without_secrets

_FAULTS = ["prefect.flow-run.Failed", "prefect.flow-run.Crashed", "prefect.automation.action.failed"]
_LOOK_BACK = timedelta(seconds=60)  # the server stores events in batches, so they turn up late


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


class Watcher:
    """Follows the events and failed runs of the models in `names`."""

    def __init__(self, names: Collection[str]) -> None:
        self._names = names
        self._started = datetime.now(UTC)
        self._seen: dict[UUID, datetime] = {}

    def news(self) -> Iterator[str]:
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
