"""Order of steps, and the command line."""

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
