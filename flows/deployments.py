"""The three deployments of a model. `evenhand serve` runs this module; prefect.yaml says the same for a work pool."""

import asyncio
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from prefect.events import DeploymentEventTrigger
from prefect.runner import Runner
from prefect.types.entrypoint import EntrypointType

from fairness.config.loading import load_config
from tasks.orchestration.events import AUDIT_ENDED, AUDIT_REQUESTED, DATA_ARRIVED, ORIGIN_LABEL, RESOURCE_PREFIX
from tasks.system.environment import home
from tasks.system.imports import collect_garbage_rarely

POLL_SECONDS = 2
UNUSED_SCHEDULE = "0 0 1 1 *"  # prefect.yaml needs some cron, also for a schedule that is off


def describe(config: str) -> dict[str, str | bool]:
    """Return what the templates of prefect.yaml need, as its build step. EVENHAND_CONFIG wins over `config`."""
    path = Path(os.environ.get("EVENHAND_CONFIG") or config).expanduser().absolute()
    settings = load_config(path)
    operations = settings.operations
    return {
        "name": settings.name,
        "config": str(path),
        "resource": RESOURCE_PREFIX + settings.name,
        "home": str(home()),
        "audit_schedule": operations.audit_schedule or UNUSED_SCHEDULE,
        "audit_is_scheduled": bool(operations.audit_schedule),
        "monitor_schedule": operations.monitor_schedule or UNUSED_SCHEDULE,
        "monitor_is_scheduled": bool(operations.monitor_schedule),
    }


def deployments(path: str) -> dict[str, dict[str, Any]]:
    """Return, for each flow, the arguments of its deployment for the config at `path`."""
    config = load_config(path)
    name, operations = config.name, config.operations

    def on(event: str, parameters: dict[str, str], labels: dict[str, str]) -> DeploymentEventTrigger:
        match = {"prefect.resource.id": RESOURCE_PREFIX + name, **labels}
        return DeploymentEventTrigger.model_validate(
            {"name": f"{name} on {event}", "expect": [event], "match": match, "parameters": parameters}
        )

    arrived = on(DATA_ARRIVED, {"event": "{{ event.payload | tojson }}"}, {})
    # Someone's trial audit by hand must not reach production unasked.
    passed = on(AUDIT_ENDED["pass"], {"run_id": "{{ event.payload.run_id | string }}"}, {ORIGIN_LABEL: "deployment"})
    common = {"name": name, "parameters": {"config": path}}
    return {
        "audit": common | {"cron": operations.audit_schedule, "triggers": [arrived, on(AUDIT_REQUESTED, {}, {})]},
        "promote": {"name": name, "parameters": {"name": name, "config": path}, "triggers": [passed]},
        "monitor": common | {"cron": operations.monitor_schedule},
    }


async def run(paths: Sequence[str]) -> None:
    """Deploy the configs at `paths`, and run their flows until the process is stopped."""
    from flows.audit import audit
    from flows.monitor import monitor
    from flows.promote import promote

    flows: dict[str, Any] = {"audit": audit, "promote": promote, "monitor": monitor}
    # The limit keeps a burst of events from starting a process each.
    runner = Runner(name="evenhand", query_seconds=POLL_SECONDS, prefetch_seconds=0, limit=len(paths) + 1)
    for path in paths:
        for flow, settings in deployments(path).items():
            await runner.aadd_flow(flows[flow], entrypoint_type=EntrypointType.MODULE_PATH, **settings)
    await runner.start()


if __name__ in ("__main__", "__mp_main__"):  # the latter in the process that Prefect spawns for each flow run
    collect_garbage_rarely()
if __name__ == "__main__":
    asyncio.run(run(sys.argv[1:]))
