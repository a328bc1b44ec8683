"""From a batch's columns to what is judged: its groups beside those of training, its outcomes, and the decisions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri

from fairness.auditing.cohorts import cohort_of
from fairness.auditing.gate import judged_outputs
from fairness.auditing.roles import group_rule
from fairness.config.schema import Config, DataConfig
from fairness.data.arrays import Array, Bools, Floats, Ints
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping, Groupings, as_known, group_key, group_rows
from fairness.data.ids import Ids
from fairness.data.labels import meaning, numbers
from fairness.data.probabilities import unanswered, with_probabilities
from fairness.data.values import factorize, find_column, match_column, value_key
from fairness.errors import InputError, listing
from fairness.model.served import Model
from fairness.results.audit import AuditResult
from fairness.results.data import GroupSize
from fairness.results.monitor import GroupOverrides, Overrides, ShareShift

# A new value that fewer rows have may be somebody's stray text, so no result names it.
LEAST_ROWS_TO_NAME = 3
RARE = "(rare new values)"
LEAST_RELATIVE_SHIFT = 0.1  # in a large batch, any difference at all is significant


def absent_inputs(frame: pd.DataFrame, model: Model) -> list[str]:
    """Return the columns that the model reads and a batch lacks."""
    return [each.name for each in model.interface.columns if match_column(each.name, frame.columns) is None]


def champion_decisions(frame: pd.DataFrame, model: Model, is_given: bool, notes: list[str]) -> Array:
    """Return the model's decisions. One that reads the groups refuses a row of a new group, which then has none."""
    known = _of_known_groups(frame, model)
    if known.all():
        return judged_outputs(model.rule, model.inputs(frame), is_given)
    notes.append(f"{(~known).sum():,} rows are of a group that the champion never saw, so it gives them no decision.")
    decided = np.full(len(frame), np.nan if model.interface.answers is None else -1)
    decided[known] = judged_outputs(model.rule, model.inputs(frame[known]), is_given)
    return decided


def champion_scores(frame: pd.DataFrame, model: Model) -> Floats:
    """Return the scores that a classifier serves beside its decisions."""
    known, scores = _of_known_groups(frame, model), np.full(len(frame), np.nan)
    scores[known] = model.scorer.score(model.inputs(frame[known]))
    return scores


def _of_known_groups(frame: pd.DataFrame, model: Model) -> Bools:
    interface, known = model.interface, np.ones(len(frame), dtype=bool)
    values = {each.name: each.values_in(frame) for each in interface.sensitive}
    rules = {each.name: each.rule for each in interface.sensitive}
    for trained in interface.groupings:
        grouping, keys = as_known(trained.by, trained.groups, values, rules), set(map(group_key, trained.groups))
        known &= np.array([*(group_key(group) in keys for group in grouping.groups), True])[grouping.codes]
    return known if known.any() else ~known  # with none, the model's own refusal says what is wrong


def overrides(column: str, made: Array, predicted: Array, cohort: Cohort, config: Config) -> Overrides:
    """Count, per group, the decisions that were `made` above and below those that the champion `predicted`."""
    known = config.task_kind.has_output(made)
    differs = (
        known
        & config.task_kind.has_output(predicted)
        & ~np.isclose(made.astype(float), predicted.astype(float), rtol=1e-6)
    )
    kinds = [np.ones_like(known), differs & (made > predicted), differs & (made < predicted), ~known]
    groups = [
        GroupOverrides(by=list(by), group=list(group), n=size, raised=raised, lowered=lowered, missing=missing)
        for by, grouping in cohort.groupings.items()
        for group, size, raised, lowered, missing in zip(
            grouping.groups, *(cohort.sizes(grouping, rows).tolist() for rows in kinds), strict=True
        )
        if size
    ]
    return Overrides(column=column, differing=cohort.rows_in(differs), groups=groups)


def batch_groups(
    frame: pd.DataFrame, data: DataConfig, training: Sequence[GroupSize], counts: Ints | None = None
) -> list[Grouping]:
    """Return the groups of each sensitive column in a batch, with those of `training` that it lacks.

    Of a column that has probabilities, these are its true answers.
    """
    rules = {
        name: group_rule(name, data).as_trained(group for (group,) in trained_sizes(training, [name]))
        for name in data.sensitive
    }
    columns = [
        group_rows(name, frame[name], rule, counts) if name in frame else unanswered(name, len(frame))
        for name, rule in rules.items()
    ]
    columns = [each if rules[each.by[0]].edges else _without_stray_text(each, training, counts) for each in columns]
    return [_with_trained(each, trained_sizes(training, each.by), data.min_group_size, counts) for each in columns]


def batch_cohort(
    frame: pd.DataFrame,
    labels: Array | None,
    ids: Ids | None,
    config: Config,
    audit: AuditResult,
    counts: Ints | None = None,
) -> Cohort:
    """Return a batch's rows, with the audit's groups that it lacks: a group that is absent must bar a pass."""
    training = audit.data.groups
    answers = batch_groups(frame, config.data, training, counts)
    sensitive = [_with_probabilities(each, frame, config.data, audit, counts) for each in answers]
    cohort = cohort_of(frame, labels, config, sensitive, ids, counts, audit.data.classes or ())
    least = config.data.min_group_size
    groupings = {
        by: _with_trained(each, trained_sizes(training, by), least, counts) for by, each in cohort.groupings.items()
    }
    return replace(cohort, groupings=groupings)


def _with_probabilities(
    answers: Grouping, frame: pd.DataFrame, data: DataConfig, audit: AuditResult, counts: Ints | None
) -> Grouping:
    [name] = answers.by
    if not (names := data.probabilities_of(name)):
        return answers
    if (stray := answers.code_of([RARE])) is not None:  # somebody's stray text is no answer
        codes = np.where(answers.codes == stray, -1, answers.codes - (answers.codes > stray))
        answers = replace(answers, codes=codes, groups=answers.groups[:stray] + answers.groups[stray + 1 :])
    columns = {group: frame[find_column(own, frame, "data.group_probabilities")] for group, own in names.items()}
    # Several columns show their scale by their sum. A few rows of one cannot show it, and the audit did.
    in_percent = any(match.in_percent for match in audit.winner.assessment.proxies if match.by == [name])
    return with_probabilities(answers, columns, group_rule(name, data), counts, in_percent if len(names) == 1 else None)


def _without_stray_text(grouping: Grouping, training: Sequence[GroupSize], counts: Ints | None) -> Grouping:
    known = set(map(group_key, trained_sizes(training, grouping.by)))
    names = [
        group if size >= LEAST_ROWS_TO_NAME or group_key(group) in known else (RARE,)
        for group, size in zip(grouping.groups, grouping.sizes(counts), strict=True)
    ]
    if (RARE,) not in names:
        return grouping
    position = {name: code for code, name in enumerate(dict.fromkeys(names))}
    codes = np.array([*(position[name] for name in names), -1])[grouping.codes]
    return replace(grouping, codes=codes, groups=tuple(position), repairs=grouping.unstated)  # others quote spellings


def _with_trained(
    grouping: Grouping, trained: Mapping[tuple[str, ...], int], least: int, counts: Ints | None
) -> Grouping:
    names = {group_key(group): group for group in trained}
    for group in grouping.groups:
        names.setdefault(group_key(group), group)
    position = {key: code for code, key in enumerate(names)}
    places = [position[group_key(group)] for group in grouping.groups]
    joined = replace(grouping, codes=np.array([*places, -1])[grouping.codes], groups=tuple(names.values()))
    if grouping.probabilities is not None:
        joined = replace(joined, probabilities=grouping.probabilities @ np.eye(len(names))[places])
    # A group that was judged in training stays judged, however few of its rows one batch has.
    sizes = np.maximum(joined.expected_sizes(counts), [trained.get(group, 0) for group in joined.groups])
    return replace(joined, left_out=frozenset(np.flatnonzero(sizes < least).tolist()))


def read_answers(frame: pd.DataFrame, name: str, config: Config, audit: AuditResult, notes: list[str]) -> Array | None:
    """Return a column of labels or decisions as a cohort has its labels; or None if it is absent or empty.

    Unlike training data, a batch may hold one outcome only, or one that is not settled yet. A sentence on any that
    the champion's `audit` did not have is added to `notes`.
    """
    if name not in frame or frame[name].isna().all():
        return None
    if config.task == "regression":
        return numbers(frame[name], name)
    data, trained = config.data, audit.data.label_values
    factor, what = factorize(frame[name]), "label" if name == data.label else "decision"
    if config.answer_kind == "classes":
        coded = [trained.index(key) if trained and key in trained else None for key in factor.keys]
    else:
        named = {meaning(value_key(value)) for value in data.positive or (True,)}
        seen = {meaning(key) for key in trained or factor.keys}
        coded = [int(each in named) if each in seen else None for each in map(meaning, factor.keys)]
    new = [at for at, code in enumerate(coded) if code is None]
    least = max(LEAST_ROWS_TO_NAME, data.min_cell)
    others = listing(dict.fromkeys(factor.values[at] if factor.counts[at] >= least else RARE for at in new))
    if len(new) == len(factor.keys):
        raise InputError(
            f"The {what} {name!r} holds {others}, but the champion was trained on {listing(trained or ())}. "
            f"Write the {what}s as in training."
        )
    if new:
        notes.append(f"Training had no label {others}; rows with it count as having no {what}.")
    codes = [config.task_kind.no_label if code is None else code for code in (*coded, None)]
    answers: Array = np.array(codes, dtype=np.int8)[factor.codes]
    return answers


def read_decisions(frame: pd.DataFrame, name: str, config: Config, audit: AuditResult, notes: list[str]) -> Array:
    """Like `read_answers`, for the decisions that were really made, which must be there. A missing one is -1 or NaN."""
    if config.answer_kind == "bands" and name in frame and frame[name].notna().any():
        return _read_bands(frame[name], name, len(config.model.cut_offs))
    if (made := read_answers(frame, name, config, audit, notes)) is None:
        raise InputError(f"The column {name!r} holds no decisions. Name the one that does.")
    return made if config.task == "regression" else np.where(made == config.task_kind.no_label, -1, made)


def _read_bands(column: pd.Series, name: str, cut_offs: int) -> Ints:
    factor = factorize(column)
    if not set(factor.keys) <= set(map(str, range(cut_offs + 1))):
        raise InputError(
            f"The column {name!r} does not hold the champion's bands. Write each as the number of cut-offs that the "
            f"row reached, from 0 to {cut_offs}."
        )
    bands: Ints = np.array([*map(int, factor.keys), -1], dtype=np.int8)[factor.codes]
    return bands


def trained_sizes(training: Sequence[GroupSize], by: Sequence[str]) -> dict[tuple[str, ...], int]:
    """Return the rows that each group by these columns had in training. `training` is an audit's `data.groups`."""
    return {tuple(item.group): item.n for item in training if group_key(item.by) == group_key(by)}


def share_shifts(
    groupings: Groupings, training: Sequence[GroupSize], confidence: float, counts: Ints | None = None
) -> list[ShareShift]:
    """Test each group's share of a batch against its share in `training`.

    It is a two-sample test, with the chance of a wrong `shifted` shared among all groups.
    """
    z = ndtri(1 - (1 - confidence) / 2 / max(sum(len(each.groups) for each in groupings.values()), 1))
    shifts = []
    for by, grouping in groupings.items():
        before, sizes = trained_sizes(training, by), grouping.expected_sizes(counts)
        then, now = sum(before.values()), float(sizes.sum())
        if not then or not now:
            continue
        for group, size in zip(grouping.groups, sizes.tolist(), strict=True):
            old, new = before.get(group, 0) / then, size / now
            pooled = (before.get(group, 0) + size) / (then + now)
            noise = z * np.sqrt(pooled * (1 - pooled) * (1 / then + 1 / now)) + 0.5 / then + 0.5 / now
            shifted = bool(abs(new - old) > max(noise, LEAST_RELATIVE_SHIFT * old))
            shifts.append(ShareShift(by=list(by), group=list(group), training_share=old, share=new, shifted=shifted))
    return shifts
