"""How other commands find a running `evenhand serve` through the home."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from filelock import FileLock, Timeout

from fairness.errors import InputError
from tasks.system.environment import home


@contextmanager
def only_server() -> Iterator[None]:
    """Hold the home's lock for `evenhand serve`, or refuse if another has it.

    The lock shows that the published addresses are of a live process, which a file alone could not.
    """
    home().mkdir(parents=True, exist_ok=True)
    lock = FileLock(home() / "serve.lock")
    try:
        lock.acquire(timeout=2)
    except Timeout:
        raise InputError(
            f"`evenhand serve` is already running on {home()}. Stop it, and give one command all the configs."
        ) from None
    try:
        (home() / "serve.json").unlink(missing_ok=True)
        yield
    finally:
        (home() / "serve.json").unlink(missing_ok=True)
        lock.release()


def publish_addresses(addresses: Mapping[str, str]) -> None:
    """Tell other commands on this home where the servers are, as values of environment variables."""
    draft = home() / "serve.json.part"
    draft.touch(mode=0o600)
    draft.write_text(json.dumps(addresses))
    draft.replace(home() / "serve.json")


def join_server() -> None:
    """Use the servers of an `evenhand serve` on this home, unless the environment names others."""
    try:
        addresses = json.loads((home() / "serve.json").read_text())
        with FileLock(home() / "serve.lock", timeout=0):
            return
    except Timeout:
        os.environ.update({name: value for name, value in addresses.items() if not os.environ.get(name)})
    except OSError:
        return
