"""`evenhand endpoint`."""

import socket
import threading
from contextlib import suppress

import click

from fairness.errors import InputError, printable
from flows.cli.exit_codes import DONE

_POSITIVE = click.FloatRange(0, min_open=True)


@click.command("endpoint")
@click.argument("name")
@click.option("--host", default="127.0.0.1", show_default=True, help="It has no login: keep it behind a proxy.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", default=5001, show_default=True, help="0 for any.")
@click.option("--max-mb", type=_POSITIVE, metavar="MB", default=10, show_default=True, help="The largest request.")
@click.option(
    "--poll", type=_POSITIVE, metavar="SECONDS", default=2, show_default=True, help="Between looks at the alias."
)
@click.option("--trust", metavar="TYPE", multiple=True, help="A type that the models may hold.")
def command(name: str, host: str, port: int, max_mb: float, poll: float, trust: tuple[str, ...]) -> int:
    """Serve the champion over HTTP, and follow promotions and rollbacks, until Ctrl-C."""
    import uvicorn

    from tasks.endpoint import ChampionFollower, scoring_app
    from tasks.system.progress import listeners

    listeners.append(_say)
    follower, stop = ChampionFollower(name, trust, _say), threading.Event()
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error.strerror}. Give another --host or --port.") from None
    threading.Thread(target=follower.follow, args=(poll, stop), daemon=True).start()
    address = f"http://{host}:{listener.getsockname()[1]}/invocations"
    _say(f"Serving version {follower.serving.version} of {name} at {address}; a request may hold {max_mb:g} MB")
    server = uvicorn.Server(uvicorn.Config(scoring_app(follower, int(max_mb * 1e6)), log_level="warning"))
    with listener, suppress(KeyboardInterrupt):
        server.run([listener])
    stop.set()
    return DONE


def _say(line: str) -> None:
    with suppress(OSError):  # a closed terminal is no reason to stop serving
        print(printable(line), flush=True)
