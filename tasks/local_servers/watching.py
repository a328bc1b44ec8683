"""What happens on the Prefect server, as lines for the operator's terminal."""

from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

import httpx
from prefect import get_client

from tasks.orchestration.events import DATA_ARRIVED, RESOURCE_PREFIX
from tasks.system.faults import without_secrets

_FAULTS = ["prefect.flow-run.Failed", "prefect.flow-run.Crashed", "prefect.automation.action.failed"]
_LOOK_BACK = timedelta(seconds=60)  # the server stores events in batches, so they turn up late


class Watcher:
    def __init__(self, names: Collection[str]) -> None:
        self._names = names
        self._started = datetime.now(UTC)
        self._seen: set[str] = set()

    def news(self) -> Iterator[str]:
        since = max(self._started, datetime.now(UTC) - _LOOK_BACK)
        wanted = {"event": {"prefix": ["evenhand.", *_FAULTS]}, "occurred": {"since": since.isoformat()}}
        try:
            with get_client(sync_client=True) as client:
                events = client.request("POST", "/events/filter", json={"filter": wanted}).json()["events"]
        except httpx.HTTPError:  # someone else's server may be restarting
            return
        for event in reversed(events):
            if event["id"] not in self._seen and (line := self._describe(event)):
                yield f"{datetime.fromisoformat(event['occurred']).astimezone():%Y-%m-%d %H:%M:%S}  {line[:500]}"
        self._seen = {event["id"] for event in events}

    def _describe(self, event: Mapping[str, Any]) -> str | None:
        kind, resource, payload = event["event"], event["resource"], event["payload"]
        if kind in _FAULTS:
            related = {each["prefect.resource.role"]: each.get("prefect.resource.name") for each in event["related"]}
            name = related.get("deployment") or str(resource.get("prefect.resource.name")).rpartition(" on ")[0]
            cause = without_secrets(str(resource.get("prefect.state-message") or payload.get("reason")))
            return f"{name}: {related.get('flow') or 'a trigger'} failed: {cause}" if name in self._names else None
        name = resource["prefect.resource.id"].removeprefix(RESOURCE_PREFIX)
        if name not in self._names or name == resource["prefect.resource.id"]:
            unheard = f"{kind} for {resource['prefect.resource.id']!r}, which is not a model served here"
            return unheard if kind == DATA_ARRIVED else None
        details = [f"{key} {payload[key]}" for key in ("version", "cause", "problem", "run_id") if payload.get(key)]
        return f"{name}: {', '.join([kind, *details])}"
