"""`evenhand export`."""

from pathlib import Path

import click

from flows.cli.exit_codes import DONE


@click.command("export")
@click.argument("name")
@click.option("--run", metavar="ID", help="The audit's run_id; by default the champion's, or else the latest.")
@click.option("--out", metavar="FILE.zip", required=True, help="The file to write.")
def command(name: str, run: str | None, out: str) -> int:
    """Write one zip with all that a reviewer needs on an audit, and no person's row."""
    from flows.cli.console import quiet_libraries

    with quiet_libraries():
        from tasks.tracking.export import export_audit

        run_id = export_audit(name, run, Path(out).expanduser())
    print(f"Wrote the audit {run_id} of {name} to {out}")
    return DONE
