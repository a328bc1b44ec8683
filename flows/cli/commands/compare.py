"""Show a name's audits over time, their candidates, and what changed between two of them."""

from argparse import ArgumentParser, Namespace

from flows.cli.exit_codes import DONE


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME", help="the config's name")
    add("--last", metavar="N", type=int, default=20, help="show this many of the newest audits (default 20)")
    add("--between", metavar="RUN", nargs=2, default=(), help="two run ids, their first characters, or champion")
    add("--json", action="store_true", help="print the comparison as JSON")
    add("--out", metavar="DIR", help="write comparison.json and comparison.html here")


def run(arguments: Namespace) -> int:
    from fairness.errors import printable
    from fairness.lifecycle.history import compare_runs
    from fairness.report.run_tables import comparison_text
    from tasks.system.outputs import as_json, output_folder, write_comparison
    from tasks.tracking.history import read_history

    folder = output_folder(arguments.out) if arguments.out else None
    comparison = compare_runs(read_history(arguments.name, arguments.last, arguments.between))
    if folder:
        write_comparison(comparison, folder)
    print(as_json(comparison, ascii_only=True) if arguments.json else comparison_text(comparison))
    if folder and not arguments.json:
        print(f"\nPage: {printable(str(folder / 'comparison.html'))}")
    return DONE
