"""`evenhand plan`."""

from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from fairness.errors import InputError
from flows.cli.commands import assess, exclude_flag, reading_flags
from flows.cli.console import DONE

if TYPE_CHECKING:
    from fairness.assessment.criteria import Criteria
    from fairness.assessment.evidence import Evidence

_RATES = ("share", "rate", "base_rate", "tpr", "fpr")
# The flags of `assess` that mean the same here, so that the rows are planned for the very command that will judge them.
_LIMITS = ("constraint", "max_gap", "min_ratio", "positive_is", "confidence")
_PILOT = (
    "label", "prediction", "score", "threshold", "sensitive", "id", "weight", "count", "within", "multiclass", "blanks",
    "positive", "bins", "categorical", "keep_group", "intersect", "min_share", "probability",
)  # fmt: skip
_UNPLANNED = ("amounts", "order", "max_smd")  # taken only to be refused with a remedy
_INSTEAD = "Assess a pilot: it says how many rows it lacks."


def _group_and_number(text: str) -> tuple[str | None, float]:
    group, _, number = text.rpartition("=")
    try:
        return group.strip() or None, float(number)
    except ValueError:
        raise click.BadParameter("write a group and a number, as in women=0.3") from None


def _by_group(flag: str, text: str, metavar: str = "[GROUP=]R") -> click.Option:
    return click.Option([flag], metavar=metavar, type=_group_and_number, multiple=True, help=text)


def _of_assess(names: tuple[str, ...]) -> list[click.Parameter]:
    flags = [copy(flag) for flag in assess.command.params if flag.name in names]
    for flag in flags:
        flag.required = False
        if isinstance(flag, click.Option):
            flag.hidden = flag.name in _UNPLANNED
    return flags


@click.command(
    "plan",
    params=[
        _by_group("--share", "A group and its share of the rows; repeat it for each.", "GROUP=S"),
        _by_group("--rate", "The share given the positive decision. A bare number is for all other groups."),
        _by_group("--base-rate", "In place of --rate: the share with a positive label."),
        _by_group("--tpr", "With --base-rate: the true positive rate."),
        _by_group("--fpr", "With --base-rate: the false positive rate."),
        click.Option(["--reference"], metavar="[COL=]GROUP", multiple=True, help="Bar only doing worse than it."),
        *_of_assess(_LIMITS),
        *_of_assess(_PILOT),
        *_of_assess(_UNPLANNED),
    ],
)
@click.argument("source", metavar="[PILOT]", required=False)
@click.option("--power", metavar="P", default=0.8, show_default=True, help="The wanted chance of showing the verdict.")
@click.option("--planned-audits", metavar="N", default=1, help="Share the chance of a wrong pass among so many.")
@click.option("--test-share", metavar="S", type=float, help="Of an audit's rows; by default as auto would choose it.")
@click.option("--rows", metavar="N", type=click.IntRange(1), help="With --explained: the rows that have probabilities.")
@click.option("--explained", metavar="R2", type=float, help="Plan true answers, for probabilities of this quality.")
@click.option("--json", is_flag=True, help="Print the plan as JSON.")
@exclude_flag
@reading_flags
def command(
    power: float, planned_audits: int, test_share: float | None, rows: int | None, explained: float | None, json: bool,
    **flags: Any,
) -> int:  # fmt: skip
    """Say how many rows the limits need, or how many true answers beside probabilities, before they are collected.

    Give the groups' shares and rates, or a PILOT file with the flags of assess.
    """
    from fairness.planning.answers import answers_for_pilot, answers_for_rates
    from fairness.planning.sample_size import plan_rows
    from fairness.report.plan import answer_plan_text, plan_text
    from tasks.system.outputs import as_json

    is_pilot = flags["source"] is not None
    _refuse_others(flags, is_pilot)
    if (rows is None) != (explained is None):
        raise InputError("--rows and --explained go together: the rows, and how well their probabilities tell a group.")
    has_probabilities = bool(flags["probability"] or rows)
    if has_probabilities and test_share is not None:
        raise InputError("A plan of answers is for the rows that are judged, and has no --test-share. Remove it.")
    rates = {name: flags.pop(name) for name in _RATES}
    evidence, criteria = _of_pilot(flags) if is_pilot else _of_rates(rates, flags)
    criteria = replace(criteria, planned_audits=planned_audits)
    if has_probabilities:
        if rows and explained is not None:
            answers = answers_for_rates(evidence, criteria, power, rows, explained)
        else:
            answers = answers_for_pilot(evidence, criteria, power)
        print(as_json(answers, ascii_only=True) if json else answer_plan_text(answers))
        return DONE
    plan = plan_rows(evidence, criteria, is_pilot=is_pilot, power=power, test_share=test_share)
    print(as_json(plan, ascii_only=True) if json else plan_text(plan))
    return DONE


def _refuse_others(flags: dict[str, Any], is_pilot: bool) -> None:
    """A flag that had no effect would be taken to be allowed for."""
    from fairness.constraints import CONSTRAINTS

    source = click.get_current_context().get_parameter_source
    for name in (*_RATES, "rows", "explained") if is_pilot else (*_PILOT, *flags["options"].model_fields_set):
        if source(name) is click.core.ParameterSource.COMMANDLINE:
            fault = "states what the pilot shows. Give one of the two" if is_pilot else "is for a pilot file. Give one"
            raise InputError(f"--{name.replace('_', '-')} {fault}.")
    for name in flags["constraint"]:
        if name in CONSTRAINTS and (CONSTRAINTS[name].is_loss or CONSTRAINTS[name].mean):
            raise InputError(f"plan covers the parities of decisions, not {name}. {_INSTEAD}")
    for name in _UNPLANNED:
        if flags.pop(name):
            raise InputError(f"plan does not cover --{name.replace('_', '-')}. {_INSTEAD}")


def _references(given: tuple[str, ...], columns: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    """With one column, its name may be left out. A group's own name may hold an equals sign, as ">=62" does."""
    from fairness.data.values import match_column

    return tuple(
        (columns[0], text)
        if len(columns) == 1 and not ("=" in text and match_column(text.partition("=")[0], columns))
        else assess.column_and_group(text)
        for text in given
    )


def _of_pilot(flags: dict[str, Any]) -> "tuple[Evidence, Criteria]":
    from fairness.assessment.streaming.files import read_evidence
    from fairness.data.reading import SourceUnavailableError

    if not flags["sensitive"] and not flags["probability"]:
        raise InputError("Name the pilot's groups with --sensitive COLUMN, or give each one's --probability.")
    given = flags.pop("reference")
    try:
        columns = assess.request_of(reference=(), **flags).sensitive if flags["probability"] else flags["sensitive"]
        request = assess.request_of(reference=_references(given, columns), **flags)
        return read_evidence(request), request.criteria()
    except SourceUnavailableError as error:
        raise InputError(str(error)) from None


def _of_rates(rates: dict[str, Any], flags: dict[str, Any]) -> "tuple[Evidence, Criteria]":
    from fairness.planning.assumptions import COLUMN, Assumptions

    assumptions = Assumptions(**rates)
    assumptions.check(flags["constraint"])
    limits = {name: flags[name] for name in _LIMITS} | {"reference": _references(flags["reference"], (COLUMN,))}
    label = None if assumptions.rate else "label"
    criteria = assess.request_of(
        bins=(), source="", sensitive=(COLUMN,), label=label, prediction="decision", **limits
    ).criteria()
    if not flags["constraint"]:
        stated = tuple(each for each in criteria.requirements if each.constraint in assumptions.parities)
        criteria = replace(criteria, requirements=stated)
    if flags["min_ratio"] and not any(each.min_ratio for each in criteria.requirements):
        raise InputError("--min-ratio limits demographic parity, which these rates leave open. Name a --constraint.")
    return assumptions.evidence(), criteria
