"""Every Python process that a test starts loads this, since conftest.py puts its folder on PYTHONPATH."""

import atexit
import gc

# These processes are short-lived, and by default spend half of their start and their end in the collector.
gc.set_threshold(2_000_000, 30, 100)
atexit.register(gc.freeze)
