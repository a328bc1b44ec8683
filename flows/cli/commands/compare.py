"""`evenhand compare`."""

import click

from fairness.errors import printable
from flows.cli.exit_codes import DONE


@click.command("compare")
@click.argument("name")
@click.option("--last", metavar="N", default=20, show_default=True, help="Show this many of the newest audits.")
@click.option("--between", metavar="RUN RUN", nargs=2, help="Two run ids, their first characters, or champion.")
@click.option("--json", is_flag=True, help="Print the comparison as JSON.")
@click.option("--out", metavar="DIR", help="Write comparison.json and comparison.html here.")
def command(name: str, last: int, between: tuple[str, str] | None, json: bool, out: str | None) -> int:
    """Show a model's audits over time, and what changed between two.

    NAME is the name in the model's config.
    """
    from fairness.lifecycle.history import compare_runs
    from fairness.report.terminal import comparison_text
    from tasks.system.outputs import as_json, output_folder, write_comparison
    from tasks.tracking.history import read_history

    folder = output_folder(out) if out else None
    comparison = compare_runs(read_history(name, last, between or ()))
    if folder:
        write_comparison(comparison, folder)
    print(as_json(comparison, ascii_only=True) if json else comparison_text(comparison))
    if folder and not json:
        print(f"\nPage: {printable(str(folder / 'comparison.html'))}")
    return DONE
