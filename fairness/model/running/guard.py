"""End a child's process group and remove its folder, once the parent has gone without doing so.

It is a process of its own, since a thread could not act while a model hangs in native code. The parent writes the
group's id to its standard input, which the system closes however the parent ends.
"""

import os
import shutil
import signal
import sys
from contextlib import suppress

if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a supervisor sends it to every process of a service
    if group := sys.stdin.read():
        with suppress(OSError):
            os.killpg(int(group), signal.SIGKILL)
    for _ in range(3):  # a process that is being killed may write one more file
        shutil.rmtree(sys.argv[1], ignore_errors=True)
