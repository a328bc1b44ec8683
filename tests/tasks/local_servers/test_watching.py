"""What `evenhand serve` prints of the server's events."""

from datetime import UTC, datetime
from uuid import uuid4

from tasks.local_servers.watching import Watcher
from tasks.orchestration.events import BREACHED, RESOURCE_PREFIX
from tests.projects import prefect_post
from tests.servers import wait_for


def test_a_burst_of_more_than_a_page_of_events_is_told_once_each(prefect_api):
    name, lines = uuid4().hex, []
    watcher = Watcher([name])
    event = {"event": BREACHED, "resource": {"prefect.resource.id": RESOURCE_PREFIX + name}}
    now = datetime.now(UTC).isoformat()
    prefect_post(
        "/events", [event | {"id": str(uuid4()), "occurred": now, "payload": {"version": n}} for n in range(1, 71)]
    )
    wait_for(lambda: lines.extend(watcher.news()) or len(lines) >= 70, "the events", 30)
    assert sorted(int(line.rpartition(" ")[2]) for line in lines) == list(range(1, 71))
