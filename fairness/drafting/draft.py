"""From a table to the text of a config that runs as it stands."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairness.auditing.preparation import Splits, prepare
from fairness.config.schema import Config
from fairness.data.groups import Grouping, GroupRule
from fairness.data.reading import ReadOptions, Table, describe_source, read_table
from fairness.data.values import match_column
from fairness.drafting import names
from fairness.drafting.features import Roles, missing_words, sort_columns
from fairness.drafting.limits import GAPS, decidable_gap, decidable_loss, least_group_size
from fairness.drafting.target import Target, draft_grouping, read_target
from fairness.drafting.writing import Lines, quoted
from fairness.errors import InputError, listing
from fairness.training.development import train_baseline

LEAST_BOOSTING_ROWS = 2000
# Fairlearn's reduction refits the model hundreds of times, and more often with more groups.
MOST_REDUCTION_ROWS, MOST_REDUCTION_GROUPS = 5000, 4
LOPSIDED = 0.2
WIDE_GAP = 0.1


@dataclass(frozen=True)
class Wishes:
    source: str
    written_path: str  # as the config should have it
    name: str
    label: str
    sensitive: Sequence[str]
    positive: Sequence[str]
    positive_is: str | None
    options: ReadOptions


def draft_config(wishes: Wishes) -> Lines:
    needed = [wishes.label, *wishes.sensitive]
    for position, name in enumerate(needed):
        if match_column(name, needed[:position]):
            raise InputError(f"The column {name!r} is named twice. Give each column one role.")
    options = wishes.options
    table = read_table(wishes.source, options, needed=needed)
    if words := missing_words(table.frame, needed):
        options = options.model_copy(update={"missing": (*options.missing, *words)})
        table = read_table(wishes.source, options, needed=needed)
    frame = table.frame
    target = read_target(frame[wishes.label], wishes.positive)
    drafted = [draft_grouping(frame[name]) for name in wishes.sensitive]
    groupings = [grouping for grouping, _ in drafted]
    if not (compared := [grouping for grouping in groupings if len(grouping.groups) > 1]):
        raise InputError(
            f"{listing(wishes.sensitive)} has one group only, so there is nothing to compare. Name another."
        )
    roles = sort_columns(frame.drop(columns=needed), target.values, groupings, not target.positive)
    least = least_group_size([grouping.sizes() for grouping in compared])
    rules = {grouping.by[0]: rule for grouping, rule in drafted}
    kind = "gradient_boosting" if len(frame) >= LEAST_BOOSTING_ROWS else "linear"
    splits = _rehearse(table, wishes, target, roles, rules, least, kind)

    lines = Lines()
    lines.remark(f"Drafted by `evenhand init` from {len(frame):,} rows. It runs as it stands, but CHECK marks a guess.")
    lines.add(f"name: {quoted(_name(wishes.name))}", "the MLflow experiment and registered model")
    lines.add(f"task: {'classification' if target.positive else 'regression'}", "" if target.positive else
              "CHECK: the label has many different numbers; if they are classes, give --positive")  # fmt: skip
    lines.add("\ndata:")
    _source(lines, wishes, options)
    _label(lines, wishes, target)
    _groups(lines, groupings, rules, least, roles)
    _features(lines, roles, rules)
    lines.add("\nmodel:")
    lines.add(f"  kind: {kind}", "gradient_boosting, linear, random_forest, or an estimator's import path")
    lopsided = bool(target.positive) and not LOPSIDED < np.nanmean(target.values) < 1 - LOPSIDED
    _require(lines, splits, compared, lopsided)
    _mitigation(lines, splits, compared, lopsided)
    return lines


def _name(stem: str) -> str:
    return re.sub(r"[^\w.-]+", "-", stem).strip("-.")[:100] or "model"


def _rehearse(
    table: Table, wishes: Wishes, target: Target, roles: Roles, rules: dict[str, GroupRule], least: int, kind: str
) -> Splits:
    """The audit's own split, which refuses what the audit would and gives the test rows' real group sizes."""
    limit: dict[str, Any] = {"constraint": "demographic_parity", "max_gap": 0.1}
    limit = limit if target.positive else {"constraint": "bounded_group_loss", "max_loss": 1}
    data = {
        "path": "table", "label": wishes.label, "positive": target.positive or None, "sensitive": wishes.sensitive,
        "id": roles.id, "drop": list(roles.drop), "min_group_size": least,
        "categorical": [*roles.categorical, *(name for name, rule in rules.items() if rule.categorical)],
        "bins": {name: rule.edges for name, rule in rules.items() if rule.edges},
    }  # fmt: skip
    settings: dict[str, Any] = {
        "name": "draft",
        "task": "classification" if target.positive else "regression",
        "data": data,
    }
    settings |= {"model": {"kind": kind}, "require": [limit | {"by": wishes.sensitive[0]}]}
    return prepare(table, Config.model_validate(settings))


def _source(lines: Lines, wishes: Wishes, options: ReadOptions) -> None:
    if not options.query:
        secret = describe_source(wishes.written_path) != wishes.written_path
        comment = "CHECK: the URL may hold a credential; keep this file private" if secret else ""
        lines.add(f"  path: {quoted(wishes.written_path)}", comment, "path")
    lines.settings(options.model_dump(exclude_defaults=True).items())


def _label(lines: Lines, wishes: Wishes, target: Target) -> None:
    lines.add(f"  label: {quoted(wishes.label)}")
    if not target.positive:
        return
    share = f"{np.nanmean(target.values):.1%} of rows"
    value = quoted(target.positive[0] if len(target.positive) == 1 else target.positive)
    lines.add(f"  positive: {value}", f"CHECK: a guess, as the rarer value ({share})" if target.guessed else share)
    side = wishes.positive_is or ("adverse" if names.sounds_adverse(wishes.label, target.positive) else "favourable")
    doubt = "" if wishes.positive_is else "CHECK: is a positive decision favourable or adverse for the person?"
    lines.add(f"  positive_is: {side}", doubt)


def _groups(lines: Lines, groupings: list[Grouping], rules: dict[str, GroupRule], least: int, roles: Roles) -> None:
    lines.add(f"  sensitive: {quoted(list(rules))}")
    if bins := {name: rule.edges for name, rule in rules.items() if rule.edges}:
        lines.add("  bins:", "a bin includes its lower edge")
        for name, edges in bins.items():
            lines.add(f"    {quoted(name)}: {quoted(edges)}", "CHECK: use the edges that your law or policy names")
    for grouping in groupings:
        name, sizes = grouping.by[0], grouping.sizes()
        if small := [
            f"{group[0]} ({size:,})" for group, size in zip(grouping.groups, sizes, strict=True) if size < least
        ]:
            lines.remark(
                f"CHECK: groups of {name!r} with too few rows to judge: {listing(small)}. They are listed in the "
                "report, but a pass says nothing about them. To judge them together, join them with `merge`.", 2,
            )  # fmt: skip
        if (unknown := float((grouping.codes < 0).mean())) > 0.2:
            lines.remark(f"CHECK: {name!r} is missing in {unknown:.0%} of rows, which bars a pass.", 2)
    if least:
        lines.add(f"  min_group_size: {least}")
    if roles.id:
        lines.add(f"  id: {quoted(roles.id)}", roles.id_reason)
    else:
        lines.add("  # id: COLUMN", "set this if a person can have several rows")


def _features(lines: Lines, roles: Roles, rules: dict[str, GroupRule]) -> None:
    if codes := roles.categorical | {name: "groups, not amounts" for name, rule in rules.items() if rule.categorical}:
        lines.columns("categorical", codes, "read as categories")
    lines.remark("Drop every column that is not yet known when the decision is made.", 2)
    if roles.drop:
        lines.columns("drop", roles.drop, "dropped")
    else:
        lines.add("  # drop:")
    for name, reason in roles.doubtful.items():
        lines.add(
            f"  #   - {quoted(name)}" if not roles.drop else f"    # - {quoted(name)}", reason, f"{name!r} is kept"
        )


def _require(lines: Lines, splits: Splits, compared: list[Grouping], lopsided: bool) -> None:
    development, test = splits.development, splits.test
    lines.add("")
    lines.remark(
        "CHECK: the limits follow from how much data there is, not from any law. Set those that your use calls for."
    )
    lines.add("require:")
    # A person's rows may tell no more than one row does.
    shrink = 1.0 if test.people is None else len(np.unique(test.people)) / len(test.people)
    sizes = {each.by[0]: test.groupings[each.by].sizes()[test.groupings[each.by].judged] * shrink for each in compared}
    if development.learner.regression:
        errors = train_baseline(development).outputs - development.labels
        loss = np.abs(errors) if _is_heavy_tailed(errors) else np.square(errors)
        for name, own in sizes.items():
            limit, widened = decidable_loss(loss, own.min())
            kind = "absolute" if _is_heavy_tailed(errors) else "squared"
            why = "what the smallest group can show" if widened else "a quarter more"
            lines.remark(f"The plain model's loss over everyone is {loss.mean():.3g}; this allows {why}.", 2)
            lines.add(
                f"  - {{constraint: bounded_group_loss, by: {quoted(name)}, loss: {kind}, max_loss: {quoted(limit)}}}"
            )
        return
    base_rate, share = float(development.labels.mean()), splits.record["split"]["test_share"]
    for name, own in sizes.items():
        gap = decidable_gap(own, 0.5 if lopsided else base_rate, share)
        smallest = f"the smallest group of {name!r} has {own.min():,.0f} test {'rows' if shrink == 1 else 'people'}"
        if gap is None:
            lines.remark(f"CHECK: {smallest}, few even for this wide gap. The verdict may be inconclusive.", 2)
        elif gap > WIDE_GAP:
            lines.remark(f"CHECK: this gap is wide, but a tighter one would likely be inconclusive: {smallest}.", 2)
        elif gap > GAPS[0]:
            lines.remark(f"A tighter gap would likely be inconclusive: {smallest}.", 2)
        lines.add(f"  - {{constraint: demographic_parity, by: {quoted(name)}, max_gap: {gap or GAPS[-1]}}}")
    lines.remark(
        "Demographic parity shares outcomes evenly. Where a miss does the harm, use true_positive_rate_parity; for a "
        "false alarm, false_positive_rate_parity; for both, equalized_odds. These need more rows. In place of max_gap, "
        "min_ratio: 0.8 is the four-fifths rule.", 2,
    )  # fmt: skip


def _is_heavy_tailed(errors: Any) -> bool:
    """Where a hundredth of the rows makes a third of the squared loss, its mean is too unsteady to gate on."""
    squares = np.sort(np.square(errors))
    return len(squares) >= 100 and bool(squares[-(len(squares) // 100) :].sum() > squares.sum() / 3)


def _mitigation(lines: Lines, splits: Splits, compared: list[Grouping], lopsided: bool) -> None:
    regression = splits.development.learner.regression
    methods = ["frontier"] if regression else ["frontier", "reweighing"]
    groups = sum(len(grouping.groups) for grouping in compared)
    small = splits.record["rows"] <= MOST_REDUCTION_ROWS and groups <= MOST_REDUCTION_GROUPS
    lines.add("\nmitigation:")
    if small:
        lines.add(f"  methods: {quoted([*methods, 'exponentiated_gradient'])}")
    else:
        lines.add(f"  methods: {quoted(methods)}", "exponentiated_gradient is left out, as slow on this data")
    if regression:
        lines.add("  sensitive_use: training", "the sensitive columns shape the fit, and are never an input")
    else:
        lines.add(
            "  sensitive_use: inferred", "CHECK: the model may estimate a person's group; some law restricts that"
        )
    if lopsided:
        lines.add("  objective: balanced_accuracy", "one outcome is rare, so accuracy would reward a constant")
