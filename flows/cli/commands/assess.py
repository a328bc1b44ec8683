"""`evenhand assess`."""

import csv
import io
import shlex
from contextlib import nullcontext
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import click

from fairness.errors import InputError, printable
from flows.cli.commands import exclude_flag, order_flag, reading_flags
from flows.cli.console import DONE, check_code

if TYPE_CHECKING:
    from fairness.assessment.streaming.request import Request
    from fairness.data.reading import ReadOptions
    from fairness.results.assessment import Origin


def _column_and_edges(text: str) -> tuple[str, tuple[float, ...]]:
    column, _, edges = text.rpartition("=")
    try:
        if column:
            return column, tuple(map(float, edges.split(",")))
    except ValueError:
        pass
    raise click.BadParameter("write a column and its edges, as in age=25,45,65")


def column_and_group(text: str) -> tuple[str, str]:
    """Read a value of `--reference`. A group's name may hold an equals sign, as the bin ">=62" does."""
    column, _, group = text.partition("=")
    if not column.strip() or not group.strip():
        raise click.BadParameter("write a column and one of its groups, as in race=White")
    return column, group


@click.command("assess")
@click.argument("source", metavar="DATA")
@click.option("--label", metavar="COL", help="The true outcome; without it, only what needs none is assessed.")
@click.option("--prediction", metavar="COL", help="The decision, or the predicted number.")
@click.option("--score", metavar="COL", help="A score, in place of --prediction.")
@click.option(
    "--threshold", metavar="T", type=float, multiple=True, help="A score at or above this is positive; may be repeated."
)
@click.option("--sensitive", metavar="COL", multiple=True, help="May be repeated.")
@click.option(
    "--probability",
    metavar="COL:GROUP=P",
    multiple=True,
    help="Column P has each row's probability of this group; repeat it for each. COL holds any true answers.",
)
@click.option(
    "--reference", metavar="COL=GROUP", type=column_and_group, multiple=True, help="Bar only doing worse than it."
)
@click.option("--previous", metavar="COL", help="An earlier model's output, written alike: gives each gap's change.")
@click.option("--previous-threshold", metavar="T", type=float, help="For scores in --previous; by default --threshold.")
@click.option("--id", metavar="COL", help="Identifies a person who may have several rows.")
@click.option("--count", metavar="COL", help="A table of counts: each row is this many people.")
@click.option("--weight", metavar="COL", help="A sampling weight: how much each person stands for, on any scale.")
@click.option("--within", metavar="COL", multiple=True, help="Compare groups among rows that are alike in this column.")
@click.option("--multiclass", is_flag=True, help="Judge each class against the rest; the worst class decides.")
@order_flag
@click.option("--amounts", is_flag=True, help="Judge numbers, such as prices or pay; by default at every cut-off.")
@click.option(
    "--repeats",
    type=click.Choice(["auto", "copies", "people"]),
    default="auto",
    help="Identical rows are copies, which count once, or people. By default all count, but doubt can bar a pass.",
)
@click.option(
    "--blanks",
    type=click.Choice(["worst_case", "at_random", "sampled"]),
    default="worst_case",
    help="Blanks count the worst way, unless you declare them at random, or that you sampled the known rows.",
)
@click.option("--positive", metavar="VALUE", multiple=True, help="Of labels and predictions alike; may be repeated.")
@click.option(
    "--positive-is", type=click.Choice(["favourable", "adverse"]), default="favourable", help="For the person."
)
@click.option(
    "--bins", metavar="COL=25,45,65", type=_column_and_edges, multiple=True, help="A bin includes its lower edge."
)
@click.option("--categorical", metavar="COL", multiple=True, help="This column's numbers are codes.")
@click.option("--keep-group", metavar="WORD", multiple=True, help="Judge this word for 'not stated' as a group.")
@click.option("--constraint", metavar="NAME", multiple=True, help="Require only these; by default five parities.")
@click.option("--max-gap", metavar="G", type=float, help="Highest group's rate (default 0.1) or mean minus lowest's.")
@click.option("--max-smd", metavar="D", type=float, help="Limit the gap between mean amounts, in standard deviations.")
@click.option(
    "--min-ratio", metavar="R", type=float, help="Also limit lowest over highest; 0.8 is the four-fifths rule."
)
@click.option("--loss", type=click.Choice(["squared", "absolute"]), help="Assess a regression with this loss.")
@click.option("--max-loss", metavar="L", type=float, help="Limit the worst group's mean loss, or error rate.")
@click.option("--intersect", is_flag=True, help="Require the limits on the intersection of the columns too.")
@click.option("--min-share", metavar="S", default=0.0, help="List smaller groups, but do not judge them.")
@click.option("--min-cell", metavar="N", default=5, show_default=True, help="Fewer people have no figures in --out.")
@click.option("--confidence", metavar="C", default=0.95, show_default=True)
@click.option("--json", is_flag=True, help="Print the assessment as JSON.")
@click.option("--out", metavar="DIR", help="Write result.json, report.html and the tables as CSV here.")
@click.option("--check", is_flag=True, help="Exit with 3 on a fail, 4 if inconclusive, 5 if a constant passes.")
@click.option("--dask", metavar="N|ADDRESS", help="Count a folder's files in N processes, or on this Dask scheduler.")
@exclude_flag
@reading_flags
def command(json: bool, out: str | None, check: bool, dask: str | None, **flags: Any) -> int:
    """Assess predictions that any system made.

    DATA is a file, folder, glob or URL. Needs no server and stores nothing.
    """
    from fairness.assessment.streaming.files import assess_file, count_here
    from fairness.data.reading import SourceUnavailableError
    from fairness.report.terminal import assessment_text
    from tasks.orchestration.dask_counts import dask_counter
    from tasks.system.outputs import as_json, output_folder, write_assessment

    if not flags["sensitive"] and not flags["probability"]:
        raise click.UsageError("Name the groups with --sensitive COLUMN, or give each one's --probability.")
    try:
        request = request_of(**flags)
        folder = output_folder(out) if out else None
        with dask_counter(dask, request) if dask else nullcontext(count_here) as count:
            assessment = assess_file(request, count)
    except SourceUnavailableError as error:
        raise InputError(str(error)) from None
    if folder:
        write_assessment(assessment, _origin(request), folder)
    print(as_json(assessment, ascii_only=True) if json else assessment_text(assessment))
    if folder and not json:
        print(f"\nReport: {printable(str(folder / 'report.html'))}")
    return check_code(assessment) if check else DONE


def request_of(
    bins: tuple[tuple[str, tuple[float, ...]], ...], reference: tuple[tuple[str, str], ...], **flags: Any
) -> "Request":
    """Return the flags of `assess` as a checked request."""
    from fairness.assessment.streaming.request import Request

    if len(dict(bins)) < len(set(bins)):
        raise InputError("--bins gives one column two sets of edges. Keep one.")
    if len(dict(reference)) < len(set(reference)):
        raise InputError("--reference gives one column two groups. Keep one.")
    for name, value in flags.items():
        if isinstance(value, tuple):  # a value that is given twice counts once
            flags[name] = tuple(dict.fromkeys(value))
    if given := flags.pop("probability", ()):
        flags |= _with_probabilities(given, flags["sensitive"], flags["source"], flags["options"])
    return Request(bins=dict(bins), reference=dict(reference), order=tuple(flags.pop("order", ())), **flags)


def _with_probabilities(
    given: tuple[str, ...], sensitive: tuple[str, ...], source: str, options: "ReadOptions"
) -> dict[str, Any]:
    """The fields of a request that `--probability` and the data's header settle."""
    from fairness.assessment.streaming.probability_flags import read_probability_flags
    from fairness.data.reading import column_names
    from fairness.data.values import match_column

    # A header below some title rows is found by the names in it.
    likely = [text.rpartition("=")[2].strip() for text in given if text.count("=") == 1 and ":" in text]
    columns = column_names(source, options, list(dict.fromkeys(filter(None, likely))))
    probability = read_probability_flags(given, sensitive, columns)
    return {
        "probability": probability,
        "sensitive": tuple(dict.fromkeys([*sensitive, *probability])),
        "unanswered": tuple(name for name in probability if match_column(name, columns) is None),
    }


def _origin(request: "Request") -> "Origin":
    """What the report says about where the assessment came from."""
    from fairness.data.reading import describe_source
    from fairness.results.assessment import Origin

    return Origin(
        source=describe_source(request.source, request.options),
        command=_command_line(request),
        label=request.label,
        positive=list(request.positive),
    )


def _command_line(request: "Request") -> str:
    """The command that makes this assessment again, without any credential."""
    from fairness.data.reading import describe_source
    from fairness.data.values import spelling

    settings = {each.name: value for each in fields(request) if (value := getattr(request, each.name)) != each.default}
    settings["bins"] = tuple(f"{name}={','.join(map(spelling, edges))}" for name, edges in request.bins.items())
    settings["reference"] = tuple(f"{name}={group}" for name, group in request.reference.items())
    settings["probability"] = tuple(
        f"{name}:{group}={column}" for name, own in request.probability.items() for group, column in own.items()
    )
    settings.pop("unanswered", None)
    settings |= settings.pop("options").model_dump(exclude_defaults=True)
    settings["exclude"] = tuple(
        f'{name}="{value}"' if "," in value else f"{name}={value}"
        for name, values in request.options.exclude.items()
        for value in map(spelling, values)
    )
    if request.order:
        csv.writer(line := io.StringIO(), lineterminator="").writerow(request.order)
        settings["order"] = line.getvalue()
    if "columns" in settings:
        settings["columns"] = ",".join(settings["columns"])
    words = ["evenhand", "assess", describe_source(settings.pop("source"))]
    for name, value in settings.items():
        flag = f"--{name.replace('_', '-')}"
        for item in value if isinstance(value, tuple) else (value,):
            text = item if isinstance(item, str) else spelling(item)
            if item is True:
                words.append(flag)
            elif text.startswith("-"):
                words.append(f"{flag}={text}")
            else:
                words += [flag, text]
    return shlex.join(words)
