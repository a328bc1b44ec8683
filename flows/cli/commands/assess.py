"""Assess predictions that any system made. Needs no server and stores nothing."""

import shlex
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from fairness.errors import InputError, printable
from flows.cli.exit_codes import DONE, check_code
from flows.cli.reading_flags import add_reading_flags, read_options

if TYPE_CHECKING:
    from fairness.assessment.files.request import Request


def add_arguments(parser: ArgumentParser) -> None:
    many: dict[str, Any] = {"action": "append", "default": []}
    parser.add_argument("data", metavar="DATA", help="a file, folder, glob or URL")
    add = parser.add_argument_group("columns").add_argument
    add("--label", metavar="COL", help="the true outcome; without it, only demographic parity is assessed")
    add("--prediction", metavar="COL", help="the decision, or the predicted number")
    add("--score", metavar="COL", help="a score, in place of --prediction")
    add("--threshold", metavar="T", type=float, help="a score at or above this is positive")
    add("--sensitive", metavar="COL", required=True, help="may be repeated", **many)
    add("--id", metavar="COL", help="identifies a person who may have several rows")
    add("--positive", metavar="VALUE", help="of labels and predictions alike; may be repeated", **many)
    add("--positive-is", choices=("favourable", "adverse"), default="favourable", help="for the person")
    add("--bins", metavar="COL=25,45,65", type=_bins, help="a bin includes its lower edge", **many)
    add("--categorical", metavar="COL", help="this sensitive column's numbers are codes", **many)
    add = parser.add_argument_group("limits").add_argument
    add("--constraint", metavar="NAME", help="require only these; by default all five parities", **many)
    add("--max-gap", metavar="G", type=float, help="highest group's rate minus lowest's (default 0.1)")
    add("--min-ratio", metavar="R", type=float, help="also limit lowest over highest; 0.8 is the four-fifths rule")
    add("--loss", choices=("squared", "absolute"), help="assess a regression with this loss")
    add("--max-loss", metavar="L", type=float, help="limit the worst group's mean loss, or error rate")
    add("--intersect", action="store_true", help="require the limits on the intersection of the columns too")
    add("--min-share", metavar="S", type=float, default=0.0, help="list smaller groups, but do not judge them")
    add("--confidence", metavar="C", type=float, default=0.95, help="default 0.95")
    add = parser.add_argument_group("running").add_argument
    add("--json", action="store_true", help="print the assessment as JSON")
    add("--out", metavar="DIR", help="write result.json, report.html and local-law-144.csv here")
    add("--check", action="store_true", help="exit with 3 on a fail and 4 if inconclusive")
    add("--dask", metavar="N|ADDRESS", help="count a folder's files in N processes, or on this Dask scheduler")
    add_reading_flags(parser)


def _bins(text: str) -> tuple[str, tuple[float, ...]]:
    column, _, edges = text.rpartition("=")
    try:
        if column:
            return column, tuple(map(float, edges.split(",")))
    except ValueError:
        pass
    raise ArgumentTypeError("write a column and its edges, as in age=25,45,65")


def run(arguments: Namespace) -> int:
    from fairness.assessment.files.assessing import assess_file, count_here
    from fairness.data.reading import SourceUnavailableError
    from fairness.report.terminal import assessment_text
    from tasks.orchestration.dask_counts import dask_counter
    from tasks.system.outputs import as_json, output_folder, write_assessment

    request = _request(arguments)
    folder = output_folder(arguments.out) if arguments.out else None
    try:
        with dask_counter(arguments.dask, request) if arguments.dask else nullcontext(count_here) as count:
            assessment = assess_file(request, count)
    except SourceUnavailableError as error:
        raise InputError(str(error)) from None
    if folder:
        write_assessment(assessment, _origin(request), folder)
    print(as_json(assessment, ascii_only=True) if arguments.json else assessment_text(assessment))
    if folder and not arguments.json:
        print(f"\nReport: {printable(str(folder / 'report.html'))}")
    return check_code(assessment["verdict"]) if arguments.check else DONE


def _request(arguments: Namespace) -> "Request":
    from dataclasses import fields

    from fairness.assessment.files.request import Request

    given = {each.name: getattr(arguments, each.name) for each in fields(Request) if each.name in arguments}
    given = {name: tuple(dict.fromkeys(value)) if isinstance(value, list) else value for name, value in given.items()}
    bins = dict(given["bins"])
    if len(bins) < len(given["bins"]):
        raise InputError("--bins gives one column two sets of edges. Keep one.")
    settings: dict[str, Any] = given | {"bins": bins, "options": read_options(arguments)}
    return Request(arguments.data, **settings)


def _origin(request: "Request") -> dict[str, Any]:
    """What the report says about where the assessment came from."""
    from dataclasses import fields

    from fairness.data.reading import describe_source
    from fairness.data.values import spelling

    settings = {each.name: value for each in fields(request) if (value := getattr(request, each.name)) != each.default}
    settings["bins"] = tuple(f"{name}={','.join(map(spelling, edges))}" for name, edges in request.bins.items())
    settings |= settings.pop("options").model_dump(exclude_defaults=True)
    if "columns" in settings:
        settings["columns"] = ",".join(settings["columns"])
    words = ["evenhand", "assess", describe_source(settings.pop("source"))]
    for name, value in settings.items():
        flag = f"--{name.replace('_', '-')}"
        for item in value if isinstance(value, tuple) else (value,):
            text = item if isinstance(item, str) else spelling(item)
            words += [flag] if item is True else [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return {
        "source": describe_source(request.source, request.options),
        "command": shlex.join(words),
        "label": request.label,
        "positive": list(request.positive),
    }
