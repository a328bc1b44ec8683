"""`evenhand predict`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from flows.cli.exit_codes import DONE
from flows.cli.reading_flags import reading_flags

if TYPE_CHECKING:
    from fairness.data.reading.options import ReadOptions


@click.command("predict")
@click.argument("model_uri")
@click.argument("data")
@click.option("--out", metavar="FILE", required=True, help="A CSV in input order, with a prediction column.")
@click.option("--keep", metavar="COL", multiple=True, help="Copy this column, such as an id.")
@click.option("--scores", is_flag=True, help="Add the unmitigated model's score, and the margin under the served rule.")
@click.option(
    "--reasons",
    metavar="N",
    type=click.IntRange(1, 100),
    help="Add the N strongest reasons for each unfavourable decision.",
)
@click.option("--trust", metavar="TYPE", multiple=True, help="A type that the model may hold.")
@reading_flags
def command(
    model_uri: str,
    data: str,
    out: str,
    keep: tuple[str, ...],
    scores: bool,
    reasons: int | None,
    trust: tuple[str, ...],
    options: "ReadOptions",
) -> int:
    """Apply a logged model to a file.

    MODEL_URI is such as models:/NAME@champion. If it carries a fitted model of your own, that model's code is run.
    """
    from flows.cli.console import quiet_libraries

    with quiet_libraries():
        from fairness.model.original import NAMED_BY_USER
        from tasks.system.predictions import write_predictions
        from tasks.tracking.models import open_model, trusted_types

        model = open_model(model_uri, trusted_types(named=[*trust, NAMED_BY_USER]))
        rows, repairs = write_predictions(model, data, options, Path(out), keep, scores=scores, reasons=reasons or 0)
    from fairness.report.terminal import paragraph

    for repair in repairs:
        print(paragraph(repair, "Note: "))
    print(f"Wrote {rows:,} predictions to {out}")
    return DONE
