"""The events that start audits, and those that `evenhand serve` reports."""

import json
from datetime import UTC, datetime
from uuid import uuid4

import pytest

from fairness.errors import InputError
from tasks.orchestration.events import BREACHED, RESOURCE_PREFIX, EventPoller, data_named_by
from tests.projects import prefect_post
from tests.servers import wait_for


@pytest.mark.parametrize(
    "payload",
    [
        {},
        [],
        {"path": "a.csv"},
        {"data": 3},
        {"data": " "},
        {"data": "a\0"},
        {"data": ["a"]},
        {"data": "a", "out": "b"},
    ],
)
def test_a_malformed_event_is_refused(payload):
    with pytest.raises(InputError, match="Malformed"):
        data_named_by(json.dumps(payload))


def test_a_burst_of_more_than_a_page_of_events_is_told_once_each(prefect_api):
    name, lines = uuid4().hex, []
    poller = EventPoller([name])
    event = {"event": BREACHED, "resource": {"prefect.resource.id": RESOURCE_PREFIX + name}}
    now = datetime.now(UTC).isoformat()
    prefect_post(
        "/events", [event | {"id": str(uuid4()), "occurred": now, "payload": {"version": n}} for n in range(1, 71)]
    )
    wait_for(lambda: lines.extend(poller.poll()) or len(lines) >= 70, "the events", 30)
    assert sorted(int(line.rpartition(" ")[2]) for line in lines) == list(range(1, 71))
