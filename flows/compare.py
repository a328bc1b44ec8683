"""The comparison of a name's audits, as a flow."""

from typing import Any

import tasks  # noqa: F401  (turns telemetry off before Prefect loads)

# isort: split
from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from fairness.lifecycle.history import compare_runs
from tasks.system.outputs import output_folder, write_comparison
from tasks.system.progress import progress
from tasks.tracking.history import read_history

_read_history = task(cache_policy=NO_CACHE)(read_history)


@flow(name="evenhand-compare")
def compare(name: str, out: str | None = None, last: int = 20, between: list[str] | None = None) -> dict[str, Any]:
    """Compare the audits recorded under `name`. `out` is a folder for comparison.json and comparison.html."""
    folder = output_folder(out) if out else None
    comparison = compare_runs(_read_history(name, last, between or ()))
    for warning in comparison["warnings"]:
        progress(warning)
    if folder:
        write_comparison(comparison, folder)
    return comparison
