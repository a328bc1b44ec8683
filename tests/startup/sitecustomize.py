"""Every Python process that a test starts loads this, since conftest.py puts its folder on PYTHONPATH."""

import gc

gc.set_threshold(200_000, 30, 100)  # as the command does; it saves a server a quarter of its start
