"""Import the large libraries quickly."""

import atexit
import gc
import sys
from importlib import import_module

# skops looks for each of SciPy's special functions in every module that was loaded before them, which takes a second
# if Prefect and pandas were.
FIRST = "scipy.special"
_USUAL_THRESHOLDS = gc.get_threshold()


def collect_garbage_rarely() -> None:
    """Set the collector for a process that is Evenhand's own.

    The libraries make millions of objects on import, which it would scan again and again, and at exit.
    """
    gc.set_threshold(200_000, 30, 100)
    atexit.register(gc.freeze)


def collect_garbage_as_usual() -> None:
    """Undo that where a team's model is to run for weeks: the collector counts objects, and a few may hold much."""
    gc.set_threshold(*_USUAL_THRESHOLDS)


def preload(*modules: str) -> None:
    """Import modules with the garbage collector paused: they make millions of objects, and next to no garbage."""
    if sys.modules.keys() >= set(modules):
        return
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        for name in modules:
            import_module(name)
    finally:
        # Together these move every object to the oldest generation, without a scan.
        gc.freeze()
        gc.unfreeze()
        if was_enabled:
            gc.enable()
