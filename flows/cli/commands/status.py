"""`evenhand status`."""

import click

from fairness.errors import printable
from flows.cli.console import DONE, quiet_libraries


@click.command("status")
@click.option("--json", is_flag=True, help="Print the status as JSON.")
@click.option("--out", metavar="DIR", help="Write status.json and status.html here.")
def command(json: bool, out: str | None) -> int:
    """Show every model in the store, and what needs attention first."""
    from fairness.report.status import status_text
    from tasks.system.outputs import as_json, output_folder, write_status

    folder = output_folder(out) if out else None
    with quiet_libraries():
        from tasks.tracking.status import read_status

        status = read_status()
    if folder:
        write_status(status, folder)
    print(as_json(status, ascii_only=True) if json else status_text(status))
    if folder and not json:
        print(f"\nPage: {printable(str(folder / 'status.html'))}")
    return DONE
