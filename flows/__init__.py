"""The Prefect flows, which put the tasks in order, and the command line.

The flows are `audit.audit`, `promote.promote`, `promote.rollback`, `monitor.monitor` and `compare.compare`.
`deployments` gives them schedules and triggers, and `cli` is the `evenhand` command.
"""

import sys
from importlib import import_module
from pathlib import Path

# Prefect puts the working directory first on the path while it loads a flow, and a user's own tasks.py may be there.
# Importing ours also turns telemetry off before any flow imports Prefect.
_beside = str(Path(__file__).parent.parent)
sys.path.insert(0, _beside)
try:
    import_module("tasks")
finally:
    sys.path.remove(_beside)
