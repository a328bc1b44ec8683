"""Draft a config that runs as it stands, from a table and, if there is one, the team's own model.

A label with 3 to 10 values and no positive one gives classes, and several thresholds give bands. Many numbers give a
regression, with mean parity and a limit on the loss that leaves room for it; with a threshold, demographic parity at
those amounts takes the mean's place.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from pydantic import ValidationError

from fairness.auditing.cohorts import class_keys
from fairness.auditing.fetching import fetch_model
from fairness.auditing.own_model.columns import columns_of
from fairness.auditing.preparation import Splits, prepare
from fairness.auditing.roles import read_data
from fairness.config.loading import explain
from fairness.config.schema import BUILT_IN_KINDS, Config, DataConfig, MitigationConfig, ModelConfig
from fairness.constraints import Requirement, SensitiveUse, TaskName
from fairness.data.groups import Grouping, GroupRule, group_rows
from fairness.data.probabilities import unanswered
from fairness.data.reading import ReadOptions, Table, column_names, describe_source, read_table
from fairness.data.values import factorize, find_column, match_column
from fairness.drafting.columns import (
    MissingGuess,
    Roles,
    guess_missing,
    infer_roles,
    sounds_adverse,
)
from fairness.drafting.order import guess_order, is_harm
from fairness.drafting.probabilities import drafted_probabilities, guess_probabilities, is_name_or_address
from fairness.drafting.requirements import GAPS, LEAST_SMD, least_group_size, write_mitigation, write_requirements
from fairness.drafting.target import Target, draft_grouping, read_target
from fairness.drafting.undecided import guess_undecided
from fairness.drafting.writer import ConfigWriter, quoted
from fairness.errors import InputError, listing
from fairness.model.original import Original

LEAST_BOOSTING_ROWS = 2000
_TASK_DOUBTS: dict[TaskName, str] = {
    "classification": "",
    "multiclass": "CHECK: each value of the label is a class; for a yes-or-no decision, give --positive",
    "regression": "CHECK: the label has many different numbers; if they are classes, give --positive or --multiclass",
}
_SCORE_MEANINGS: dict[TaskName, str] = {
    "classification": "higher means more positive",
    "multiclass": "the predicted class",
    "regression": "the predicted amount",
}
MAX_UNKNOWN = DataConfig.model_fields["max_unknown"].default


@dataclass(frozen=True)
class DraftRequest:
    """What the user has said about the data. With no `positive` or `positive_is`, the draft guesses them."""

    source: str
    written_path: str  # as the config should have it
    name: str
    label: str
    sensitive: Sequence[str]
    positive: Sequence[str]
    positive_is: str | None
    options: ReadOptions
    model: ModelConfig | None = None  # the team's own; by default a built-in one that suits the data
    keep_groups: Sequence[str] = ()
    multiclass: bool = False
    order: Sequence[str] = ()  # the classes, the most favourable first


def draft_config(request: DraftRequest) -> ConfigWriter:
    """Read the data and return the lines of a config for it, with each guess marked CHECK."""
    needed = [request.label, *request.sensitive]
    for position, name in enumerate(needed):
        if match_column(name, needed[:position]):
            raise InputError(f"The column {name!r} is named twice. Give each column one role.")
    options = request.options
    table, probabilities = _with_probabilities(request)
    needed = [name for name in needed if name in table.frame]
    needed += [column for own in probabilities.values() for column in own.values()]
    excluded = ""
    is_settled = bool(request.multiclass or request.order) or match_column(request.label, options.exclude) is not None
    if not is_settled and (undecided := guess_undecided(table.frame, request.label, request.positive)):
        options = options.model_copy(update={"exclude": options.exclude | {request.label: tuple(undecided.values)}})
        rows, table = len(table.frame), read_table(request.source, options, needed=needed, keep_given=True)
        excluded = (
            f"CHECK: these {rows - len(table.frame):,} rows seem to be no decisions, {undecided.evidence}. Take out "
            "any value that is one, or a pass will say nothing of its rows"
        )
    missing = guess_missing(table.frame, needed, [name for name in request.sensitive if name in needed])
    if _takes_raw_columns(request.model):
        missing = MissingGuess([], {})
    if missing.values:
        options = options.model_copy(update={"missing": (*options.missing, *missing.values)})
        table = read_table(request.source, options, needed=needed, keep_given=True)
    frame = table.frame
    target = read_target(frame[request.label], request.positive, _is_multiclass(request, frame))
    if target.classes and request.positive_is:
        raise InputError(
            "With several classes none is the positive one. Give --order or --positive, or leave out --positive-is."
        )
    if request.order:
        class_keys(factorize(frame[request.label]), request.label, request.order)  # refuses other classes
    order = request.order or (guess_order(request.label, target.classes) if target.classes else None)
    drafted = [_grouping(frame, name, request.keep_groups, probabilities.get(name)) for name in request.sensitive]
    groupings = [grouping for grouping, _ in drafted]
    if not (compared := [grouping for grouping in groupings if len(grouping.groups) > 1]):
        raise InputError(
            f"{listing(request.sensitive)} has one group only, so there is nothing to compare. Name another."
        )
    model = request.model or ModelConfig(kind="gradient_boosting" if len(frame) >= LEAST_BOOSTING_ROWS else "linear")
    fetched = fetch_model(model.uri, model.environment) if model.uri else None
    roles, repair = _roles_and_repair(table, needed, target, groupings, model, fetched)
    least = least_group_size([grouping.expected_sizes().astype(int) for grouping in compared])
    rules = {grouping.by[0]: rule for grouping, rule in drafted}
    data = _data_config(request, target, order, roles, rules, least)
    data = data.model_copy(update={"group_probabilities": probabilities})
    if any(name not in frame or frame[name].isna().all() for name in probabilities):
        table = read_data(data.model_copy(update={**dict(options), "path": request.source}))  # with blank answers
    splits = _trial_split(table, data, target, model, repair, fetched)

    lines = ConfigWriter()
    lines.remark(f"Drafted by `evenhand init` from {len(frame):,} rows. It runs as it stands, but CHECK marks a guess.")
    lines.add(f"name: {quoted(_name(request.name))}", "the MLflow experiment and registered model")
    lines.add(f"task: {target.task}", "" if request.multiclass or request.order else _TASK_DOUBTS[target.task])
    lines.add("\ndata:")
    _source(lines, request, options)
    if options.exclude:
        lines.add(f"  exclude: {quoted(options.exclude)}", excluded)
    _missing(lines, options, missing)
    lines.add(f"  label: {quoted(request.label)}")
    if target.classes:
        _order(lines, target, order, is_guess=not request.order)
    else:
        _direction(lines, request, target)
    _groups(lines, groupings, rules, least, roles)
    _probabilities(lines, probabilities, groupings)
    if request.keep_groups:
        lines.add(f"  keep_groups: {quoted(list(request.keep_groups))}")
    _features(lines, roles, rules)
    _model(lines, model, target)
    write_requirements(lines, splits, compared, target, len(model.cut_offs))
    write_mitigation(lines, splits, compared, target, repair, model.threshold is not None)
    return lines


def _with_probabilities(request: DraftRequest) -> tuple[Table, dict[str, dict[str, str]]]:
    """The table, and any probabilities of groups in it. A sensitive column that has them may be absent."""
    read = partial(read_table, request.source, request.options, keep_given=True)
    columns = column_names(request.source, request.options, [request.label])
    named = [request.label, *request.sensitive]
    table, found = read(needed=[name for name in named if match_column(name, columns)]), dict[str, dict[str, str]]()
    for name in request.sensitive:
        taken = [*named, *(column for own in found.values() for column in own.values())]
        if own := guess_probabilities(table.frame, name, taken):
            found[name] = own
        elif name not in table.frame:
            read(needed=named)  # raises the reader's own error, with its hints
    return table, found


def _grouping(
    frame: pd.DataFrame, name: str, keep_groups: Sequence[str], probabilities: dict[str, str] | None
) -> tuple[Grouping, GroupRule]:
    if not probabilities:
        return draft_grouping(frame[name], keep_groups)
    rule = GroupRule(keep_groups=tuple(keep_groups))
    answers = group_rows(name, frame[name], rule) if name in frame else unanswered(name, len(frame))
    return drafted_probabilities(frame, answers, probabilities), rule


def _probabilities(lines: ConfigWriter, probabilities: dict[str, dict[str, str]], groupings: list[Grouping]) -> None:
    if not probabilities:
        return
    lines.add("  group_probabilities:", "never features")
    for name, columns in probabilities.items():
        lines.add(f"    {quoted(name)}: {quoted(columns)}", "CHECK: these seem to be each group's probability", name)
    answers = min(int(each.sizes().sum()) for each in groupings if each.probabilities is not None)
    lines.remark(
        f"CHECK: a verdict rests on true answers, which {answers:,} rows have, and on how they came about. Set "
        "`blanks: sampled` if you drew them at random, or `blanks: at_random` if people chose whether to answer. "
        "Until then a pass is unlikely. `evenhand plan --probability` says how many answers are needed.", 2,
    )  # fmt: skip


def _is_multiclass(request: DraftRequest, frame: pd.DataFrame) -> bool | None:
    """None where nothing but the label's values can tell. A cut-off or a score ranks the rows by one outcome."""
    if request.multiclass or request.order:
        return True
    if model := request.model:
        score = model.score and match_column(model.score, frame.columns)
        if model.cut_offs or (score and not {*factorize(frame[score]).keys} <= {*factorize(frame[request.label]).keys}):
            return False
    return None


def _name(stem: str) -> str:
    return re.sub(r"[^\w.-]+", "-", stem).strip("-.")[:100] or "model"


def _roles_and_repair(
    table: Table,
    needed: list[str],
    target: Target,
    groupings: list[Grouping],
    model: ModelConfig,
    fetched: Original | None,
) -> tuple[Roles, MitigationConfig | None]:
    """The other columns' roles and, for a model that is fitted already, how to repair it."""
    others = table.frame.drop(columns=needed)
    if model.score:
        others = others.drop(columns=find_column(model.score, list(others.columns), "the score"))
    roles = infer_roles(
        others,
        target.values,
        groupings,
        target.is_regression,
        not model.is_given,
        drop_by_name=not _takes_raw_columns(model),
        classes=target.classes,
    )
    if any(each.probabilities is not None for each in groupings):
        sources = [name for name in others if is_name_or_address(name) and name != roles.id]
        roles.drop |= dict.fromkeys(sources, "CHECK: a name or an address, from which the groups can be worked out")
        roles.categorical, roles.doubtful = (
            {name: why for name, why in each.items() if name not in sources}
            for each in (roles.categorical, roles.doubtful)
        )
    features = [name for name in others.columns if name not in (*roles.drop, roles.id)]
    inputs = _model_inputs(fetched, table, features)
    if _takes_raw_columns(model):
        roles = _keeping_inputs(roles, inputs)
    if not model.is_given:
        return roles, None
    sensitive = {*needed, *(each.feature for each in roles.stand_ins if each.use == "prediction")}
    if any(each.probabilities is not None for each in groupings):  # nothing that is served may read those
        return roles, _post_processing(False, True)
    return roles, _post_processing(bool(set(inputs) & sensitive), bool(inputs or features))


def _trial_split(
    table: Table,
    data: DataConfig,
    target: Target,
    model: ModelConfig,
    repair: MitigationConfig | None,
    fetched: Original | None,
) -> Splits:
    """The audit's own split, which refuses what the audit would and gives the test rows' real group sizes."""
    limit: dict[str, object] = {"constraint": "demographic_parity", "max_gap": GAPS[0]}  # it holds out the most rows
    if target.is_regression and not model.cut_offs:
        limit = {"constraint": "mean_parity", "max_smd": LEAST_SMD}
    require = tuple(Requirement.model_validate({"by": name, **limit}) for name in data.sensitive)
    try:
        config = Config(name="draft", task=target.task, data=data, model=model, require=require)
    except ValidationError as error:
        raise InputError(explain(error.errors())) from None
    return prepare(table, config.model_copy(update={"mitigation": repair or config.mitigation}), fetched)


def _data_config(
    request: DraftRequest,
    target: Target,
    order: Sequence[str] | None,
    roles: Roles,
    rules: dict[str, GroupRule],
    least: int,
) -> DataConfig:
    return DataConfig(
        path="table",
        label=request.label,
        positive=tuple(target.positive) or None,
        order=tuple(order) if order else None,
        sensitive=tuple(request.sensitive),
        id=roles.id,
        drop=tuple(roles.drop),
        min_group_size=least,
        keep_groups=tuple(request.keep_groups),
        categorical=(*roles.categorical, *(name for name, rule in rules.items() if rule.categorical)),
        bins={name: rule.edges for name, rule in rules.items() if rule.edges},
    )


def _source(lines: ConfigWriter, request: DraftRequest, options: ReadOptions) -> None:
    if not options.query:
        secret = describe_source(request.written_path) != request.written_path
        comment = "CHECK: the URL may hold a credential; keep this file private" if secret else ""
        lines.add(f"  path: {quoted(request.written_path)}", comment, "path")
    for key, value in options.model_dump(exclude_defaults=True, exclude={"missing", "exclude"}).items():
        lines.add(f"  {key}: {quoted(value)}")


def _missing(lines: ConfigWriter, options: ReadOptions, guess: MissingGuess) -> None:
    if options.missing:
        doubt = f"CHECK: among numbers, {listing(guess.values)} seems to stand for no value" if guess.values else ""
        lines.add(f"  missing: {quoted(options.missing)}", doubt)
    for name, values in guess.doubtful.items():
        lines.remark(
            f"CHECK: {listing(values)} in {name!r} seems to stand for no value. `missing` would also remove it from "
            "another column, so blank it in the data, or list it there if that does no harm.", 2,
        )  # fmt: skip


def _order(lines: ConfigWriter, target: Target, order: Sequence[str] | None, is_guess: bool) -> None:
    shares = (f"{name} ({share:.1%})" for name, share in zip(target.classes, target.shares, strict=True))
    lines.remark(f"Its classes: {listing(shares, 12)}.", 2)
    if order:
        doubt = "CHECK: a guess from their names; the most favourable must come first"
        lines.add(f"  order: {quoted(order)}", doubt if is_guess else "the most favourable first")
    else:
        doubt = "CHECK: if some classes are better to get, list all, the most favourable first"
        lines.add(f"  # order: {quoted(target.classes)}", doubt, "order")


def _direction(lines: ConfigWriter, request: DraftRequest, target: Target) -> None:
    if target.is_regression:
        guess = "adverse" if is_harm(request.label) else "favourable"
        doubt = "" if request.positive_is else "CHECK: is a higher amount favourable or adverse for the person?"
        lines.add(f"  positive_is: {request.positive_is or guess}", doubt)
        return
    share = f"{np.nanmean(target.values):.1%} of rows"
    value = quoted(target.positive[0] if len(target.positive) == 1 else target.positive)
    lines.add(f"  positive: {value}", f"CHECK: a guess, as the rarer value ({share})" if target.guessed else share)
    if len(target.negative) > 1:
        lines.remark(
            f"CHECK: {listing(target.negative, 12)} all count as negative. Name any that is no decision, such as a "
            "withdrawn application, under `exclude`.", 2,
        )  # fmt: skip
    guess = "adverse" if sounds_adverse(request.label, target.positive) else "favourable"
    doubt = "" if request.positive_is else "CHECK: is a positive decision favourable or adverse for the person?"
    lines.add(f"  positive_is: {request.positive_is or guess}", doubt)
    if not request.model or len(request.model.cut_offs) < 2:
        lines.remark("outcomes: {favourable: approved, unfavourable: declined} puts your own words in every report.", 2)


def _groups(
    lines: ConfigWriter, groupings: list[Grouping], rules: dict[str, GroupRule], least: int, roles: Roles
) -> None:
    lines.add(f"  sensitive: {quoted(list(rules))}")
    if bins := {name: rule.edges for name, rule in rules.items() if rule.edges}:
        lines.add("  bins:", "a bin includes its lower edge")
        for name, edges in bins.items():
            lines.add(f"    {quoted(name)}: {quoted(edges)}", "CHECK: use the edges that your law or policy names")
    for grouping in groupings:
        name, sizes = grouping.by[0], grouping.expected_sizes().astype(int)
        if small := [
            f"{group[0]} ({size:,})" for group, size in zip(grouping.groups, sizes, strict=True) if size < least
        ]:
            lines.remark(
                f"CHECK: groups of {name!r} with too few rows to judge: {listing(small)}. They are listed in the "
                "report, but a pass says nothing about them. To judge them together, join them with `merge`.", 2,
            )  # fmt: skip
        for repair in grouping.unstated:
            lines.remark(repair, 2)
    unknown = {grouping.by[0]: float(grouping.is_unknown.mean()) for grouping in groupings}
    if many := [f"{name!r} ({share:.0%})" for name, share in unknown.items() if share > MAX_UNKNOWN]:
        lines.remark(
            f"CHECK: so many rows have no group in {', '.join(many)} that a limit can fail but never pass. If you know "
            "that those rows are like the others, set `blanks: at_random` and raise `max_unknown`.", 2,
        )  # fmt: skip
    if least:
        lines.add(f"  min_group_size: {least}")
    if roles.id:
        lines.add(f"  id: {quoted(roles.id)}", roles.id_reason)
    else:
        lines.add("  # id: COLUMN", "set this if a person can have several rows")


def _features(lines: ConfigWriter, roles: Roles, rules: dict[str, GroupRule]) -> None:
    if codes := roles.categorical | {name: "groups, not amounts" for name, rule in rules.items() if rule.categorical}:
        lines.columns("categorical", codes, "read as categories")
    lines.remark("Drop every column that is not yet known when the decision is made.", 2)
    if roles.drop:
        lines.columns("drop", roles.drop, "dropped")
    else:
        lines.add("  # drop:")
    lines.entries("    # - " if roles.drop else "  #   - ", roles.doubtful, "kept")


def _takes_raw_columns(model: ModelConfig | None) -> bool:
    """Return whether the model prepares its own inputs, so that no guess may recode a column on its way there."""
    return model is not None and (model.uri is not None or model.inputs == "raw")


def _model_inputs(fetched: Original | None, table: Table, candidates: Sequence[str]) -> list[str]:
    """Return the columns that a fitted model reads. One that names none is taken to read the `candidates`."""
    return list(columns_of(fetched, table, candidates)) if fetched else []


def _keeping_inputs(roles: Roles, inputs: Sequence[str]) -> Roles:
    """Return the roles for a model that prepares its own columns and cannot do without its `inputs`."""
    needed = {name: reason for name, reason in roles.drop.items() if name in inputs}
    if roles.id in inputs:
        needed[str(roles.id)] = "seems to be an id"
    doubts = {name: f"CHECK: the model reads it, but {why.removeprefix('CHECK: ')}" for name, why in needed.items()}
    return replace(
        roles,
        id=None if roles.id in inputs else roles.id,
        drop={name: reason for name, reason in roles.drop.items() if name not in inputs},
        doubtful=roles.doubtful | doubts,
        categorical={},
    )


def _post_processing(reads_sensitive: bool, has_features: bool) -> MitigationConfig:
    """Return how a model that is never refitted can be repaired, with the least use of the sensitive columns."""
    use: SensitiveUse = "prediction" if reads_sensitive or not has_features else "inferred"
    return MitigationConfig(methods=("frontier",), sensitive_use=use)


def _model(lines: ConfigWriter, model: ModelConfig, target: Target) -> None:
    """Add the `model` section."""
    lines.add("\nmodel:")
    if model.uri:
        lines.add(f"  uri: {quoted(model.uri)}", "never refitted; loading it runs its code")
        if model.environment == "own":
            lines.add("  environment: own", "it runs with the packages that it was logged with")
    elif model.score:
        lines.add(f"  score: {quoted(model.score)}", _SCORE_MEANINGS[target.task])
    else:
        lines.add(f"  kind: {quoted(model.kind)}", f"{', '.join(BUILT_IN_KINDS)}, or an estimator's import path")
    if model.inputs == "raw":
        lines.add("  inputs: raw", "it gets the named columns as a DataFrame")
    if model.threshold is not None:
        meaning = "today's cut-off" if len(model.cut_offs) == 1 else "today's cut-offs, which make bands from 0"
        lines.add(
            f"  threshold: {quoted(model.threshold)}", "where parity is judged" if target.is_regression else meaning
        )
    elif model.is_given and target.positive:
        lines.add("  # threshold: 0.5", "today's cut-off, if it is another")
    if model.uri:
        lines.add("  # expect: COLUMN", "the scores that it gave in production, to prove that this is that model")
