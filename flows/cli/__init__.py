"""The `evenhand` command.

`main` runs it from Python and `start` as a process. The subcommands are in `flows.cli.commands`, and
import heavy libraries late so that the help is quick.
"""

import sys
import traceback
from collections.abc import Sequence

import click

from fairness import __version__
from fairness.errors import InputError, printable
from flows.cli.commands import assess, init, lifecycle, plan, services, status
from flows.cli.console import BAD_INPUT, FAULT, INTERRUPTED
from flows.cli.repeated_flags import StrictGroup
from tasks.system.faults import ServiceError, plain_faults, said_on_terminal, without_secrets
from tasks.system.imports import collect_garbage_rarely

_COMMANDS = (
    init.command,
    plan.command,
    assess.command,
    lifecycle.audit_command,
    lifecycle.promote_command,
    lifecycle.rollback_command,
    lifecycle.predict_command,
    lifecycle.monitor_command,
    status.command,
    lifecycle.compare_command,
    lifecycle.export_command,
    services.endpoint_command,
    services.trigger_command,
    services.serve_command,
)


@click.group(
    cls=StrictGroup,
    commands=_COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    epilog="Exit codes: 0 done, 1 unexpected fault, 2 bad input. With --check, and on a refused promotion: "
    "3 fail, 4 inconclusive, 5 within its limits but not accurate enough.",
)
@click.version_option(__version__, message="evenhand %(version)s")
def evenhand() -> None:
    """Audit tabular models for fairness, mitigate, and promote only on evidence."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with `argv`, or else with the process's arguments, and return its exit code.

    The help, the version and a mistake in the flags end in `SystemExit`, as with any command-line parser.
    """
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with plain_faults():
            return _dispatch(sys.argv[1:] if argv is None else argv)
    except InputError as error:
        _complain("error", said_on_terminal(error))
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
        said = without_secrets(f"{type(error).__name__}: {said_on_terminal(error)}")[:1000]
        _complain("unexpected fault", "\n".join([said, *(notes or ())]))
        return FAULT


def start() -> int:
    """Run the command in a process of its own, and return its exit code."""
    collect_garbage_rarely()
    return main()


def _dispatch(arguments: Sequence[str]) -> int:
    # Not click's own `main`, which would take the EOFError of a cut-off file for the user's Ctrl-D.
    try:
        with evenhand.make_context("evenhand", list(arguments)) as context:
            return int(evenhand.invoke(context))
    except click.exceptions.Exit as done:
        raise SystemExit(done.exit_code) from None
    except click.UsageError as error:
        error.show()
        raise SystemExit(BAD_INPUT) from None


def _complain(kind: str, message: str) -> None:
    print(f"evenhand: {kind}:", "\n".join(map(printable, message.splitlines())), file=sys.stderr)
