"""Apply a logged model to a file."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from flows.cli.exit_codes import DONE
from flows.cli.reading_flags import add_reading_flags, read_options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL_URI", help="such as models:/NAME@champion")
    parser.add_argument("data", metavar="DATA")
    parser.add_argument("--out", metavar="FILE", required=True, help="a CSV in input order, with a prediction column")
    parser.add_argument("--keep", metavar="COL", action="append", default=[], help="copy this column, such as an id")
    parser.add_argument("--trust", metavar="TYPE", action="append", default=[], help="a type that the model may hold")
    add_reading_flags(parser)


def run(arguments: Namespace) -> int:
    from flows.cli.console import quiet_libraries

    with quiet_libraries():
        from tasks.predict import predict_file
        from tasks.tracking.models import open_model, trusted_types

        model = open_model(arguments.model, trusted_types(named=arguments.trust))
        rows, repairs = predict_file(
            model, arguments.data, read_options(arguments), Path(arguments.out), arguments.keep
        )
    from fairness.report.terminal import paragraph

    for repair in repairs:
        print(paragraph(repair, "Note: "))
    print(f"Wrote {rows:,} predictions to {arguments.out}")
    return DONE
