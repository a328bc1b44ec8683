"""Runs a command, and kills its own process at a chosen moment."""

import os
import signal
from unittest import mock

import psutil

from flows.cli import main
from tasks.system.progress import listeners


def run(moment, arguments, environment):
    """`moment` is how a progress line starts, or the dotted name of a function that is about to be called."""
    os.environ.clear()
    os.environ.update(environment)

    def die_if(now):
        if now:
            os.kill(os.getpid(), signal.SIGKILL)

    if "." in moment:
        mock.patch(moment, lambda *_, **__: die_if(True)).start()
    listeners.append(lambda message: die_if(message.startswith(moment)))
    main(arguments)


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
