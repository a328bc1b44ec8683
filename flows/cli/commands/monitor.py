"""Assess the champion on a new batch, with or without labels."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from flows.cli.exit_codes import DONE, check_code


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG")
    parser.add_argument("data", metavar="DATA", nargs="?", help="by default the batch that `operations` names")
    parser.add_argument("--out", metavar="DIR", help="write result.json and report.html here")
    parser.add_argument("--check", action="store_true", help="exit with 3 on a breach, and 4 if it is inconclusive")


def run(arguments: Namespace) -> int:
    from fairness.config.loading import load_config
    from fairness.report.terminal import paragraph
    from flows.cli.console import quiet_libraries
    from tasks.local_servers.temporary import prefect_server
    from tasks.system.outputs import output_folder
    from tasks.system.progress import show

    config = load_config(arguments.config, arguments.data)
    out = arguments.out and str(output_folder(arguments.out))
    with quiet_libraries():
        show(f"Monitoring {config.name}; connecting to Prefect and MLflow")
        with prefect_server("flows.monitor", "tasks.validation.batch"):
            from flows.monitor import monitor
            from tasks.read import as_parameter

            result = monitor(str(Path(arguments.config).absolute()), as_parameter(arguments.data), out)
    print()
    for note in result["notes"]:
        print(paragraph(note, "Note: "))
    for sentence in result["summary"]:
        print(paragraph(sentence))
    print(f"\nModel:  {result['model_uri']}")
    if out:
        print(f"Report: {Path(out) / 'report.html'}")
    return check_code(result["verdict"]) if arguments.check else DONE
