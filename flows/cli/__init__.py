"""The `evenhand` command. Each module in `flows.cli.commands` is a subcommand, and imports heavy libraries late."""

import argparse
import atexit
import gc
import pkgutil
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module

from fairness import __version__
from fairness.errors import InputError, printable
from flows.cli import commands
from flows.cli.exit_codes import BAD_INPUT, FAULT, INTERRUPTED
from tasks.system.faults import ServiceError, plain_faults, without_secrets


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="evenhand",
        description="Audit tabular models for fairness, mitigate, and promote only on evidence.",
        epilog="Exit codes: 0 done, 1 unexpected fault, 2 bad input. With --check, and on a refused promotion: "
        "3 fail, 4 inconclusive, 5 within its limits but not accurate enough.",
    )
    parser.add_argument("--version", action="version", version=f"evenhand {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for found in pkgutil.iter_modules(commands.__path__):
        module = import_module(f"flows.cli.commands.{found.name}")
        subparser = subparsers.add_parser(
            found.name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.add_arguments(subparser)
        subparser.set_defaults(command=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = make_parser().parse_args(argv)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with plain_faults():
            return int(arguments.command(arguments))
    except InputError as error:
        _complain("error", str(error))
        return BAD_INPUT
    except ServiceError as error:
        _complain("error", str(error))
        return FAULT
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception as error:
        notes = getattr(error, "__notes__", None)
        if not notes:  # no log file has the traceback
            print(without_secrets(traceback.format_exc()), file=sys.stderr)
        said = without_secrets(f"{type(error).__name__}: {error}")[:1000]
        _complain("unexpected fault", "\n".join([said, *(notes or ())]))
        return FAULT


def start() -> int:
    """The command's own process, as against a call to `main` from someone else's."""
    # The libraries make millions of objects on import, which the collector would scan again and again, and at exit.
    gc.set_threshold(200_000, 30, 100)
    atexit.register(gc.freeze)
    return main()


def _complain(kind: str, message: str) -> None:
    print(f"evenhand: {kind}:", "\n".join(map(printable, message.splitlines())), file=sys.stderr)
