"""Read each row's probability of each group, such as BISG gives, and put them beside any true answers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairness.data.arrays import Floats, Ints
from fairness.data.columns import as_frame, as_pandas
from fairness.data.counts import quantiles
from fairness.data.groups import Grouping, GroupRule, group_key
from fairness.data.labels import numbers
from fairness.data.values import match_column, spelling, value_key
from fairness.errors import InputError, listing

MOST_GROUPS = 100  # every row has a number for each
LEAST_PERCENT = 1.5  # no row of fractions adds up to so much
SLACK = 0.01  # by which a row may miss 1, beyond what rounding explains


def with_probabilities(
    answers: Grouping,
    columns: Mapping[Any, Any],
    rule: GroupRule | None = None,
    counts: Ints | None = None,
    in_percent: bool | None = None,
) -> Grouping:
    """Return one sensitive column's groups with each row's probability of each.

    Parameters
    ----------
    answers
        The true groups, which any or all of the rows may lack.
    columns
        By the name of a group, its probabilities as the user gave them. One column alone leaves the rest to the other
        group.
    rule
        Groups that it merges have their probabilities added.
    counts
        How many rows each entry stands for.
    in_percent
        Whether they are percentages, if that is known from more rows than these.
    """
    [by], names = answers.by, [spelling(name) for name in columns]
    if not 0 < len(names) <= MOST_GROUPS or len({value_key(name) for name in names} - {None}) < len(names):
        raise InputError(f"The probabilities of {by!r} need 1 to {MOST_GROUPS} columns, each named for another group.")
    table, in_percent, repairs = _read(by, dict(zip(names, columns.values(), strict=True)), counts, in_percent)
    merge = rule.merge if rule else {}
    merged = {value_key(value): name for name, values in merge.items() for value in (name, *values)}
    names = [merged.get(value_key(name), name) for name in names]
    unnamed = [name for (name,) in answers.groups if value_key(name) not in map(value_key, names)]
    if len(names) == 1 and len(unnamed) <= 1:
        names, table, unnamed = [*names, *(unnamed or [f"not {names[0]}"])], np.c_[table, 1 - table], []
    if unnamed:
        shown = listing(unnamed)
        raise InputError(
            f"Column {by!r} holds {shown}, but its probabilities are of {listing(dict.fromkeys(names), 12)}. Name "
            "each group alike in both, give a probability for every group, or join some (data.merge in a config).",
            shown,
        )
    # As the answers spell them, and in an order that does not depend on which groups answered.
    groups = {group_key(group): group for group in (*sorted(zip(names), key=group_key), *answers.groups)}
    places = {key: code for code, key in enumerate(groups)}
    recode = np.array([*(places[group_key(group)] for group in answers.groups), -1])
    return replace(
        answers,
        codes=recode[answers.codes],
        groups=tuple(groups.values()),
        repairs=(*answers.repairs, *repairs),
        in_percent=in_percent,
        probabilities=table @ np.eye(len(groups))[[places[group_key([name])] for name in names]],
    )


def with_given_probabilities(
    sensitive: Sequence[Grouping], given: Any, rows: Ints | slice = slice(None), counts: Ints | None = None
) -> list[Grouping]:
    """Return a caller's sensitive columns with the `rows` of their argument `group_probabilities`.

    A column that only that argument names is added, with no answers.
    """
    groupings = {each.by[0]: each for each in sensitive}
    for name, frame in probability_frames(given).items():
        own, column = frame.iloc[rows], match_column(name, groupings) or name
        answers = groupings.get(column) or unanswered(name, len(own))
        groupings[column] = with_probabilities(answers, {group: own[group] for group in own}, counts=counts)
    return list(groupings.values())


def probability_frames(given: Any) -> dict[str, pd.DataFrame]:
    """Return a caller's argument `group_probabilities` as a frame for each sensitive column."""
    if given is None:
        return {}
    frames = {str(name): as_pandas(each) for name, each in given.items()} if isinstance(given, Mapping) else {"": None}
    if not all(isinstance(each, Mapping | pd.DataFrame) for each in frames.values()):
        raise InputError(
            "group_probabilities takes, by sensitive column, a frame whose columns are named for the groups, as in "
            "{'race': frame[['White', 'Black', 'Other']]}."
        )
    return {name: as_frame(each, argument=f"group_probabilities[{name!r}]") for name, each in frames.items()}


def unanswered(column: str, rows: int) -> Grouping:
    """Return the groups of a sensitive column that the data lacks."""
    return Grouping((column,), np.full(rows, -1, dtype=np.intp), ())


def _read(
    by: str, columns: Mapping[str, Any], counts: Ints | None, in_percent: bool | None
) -> tuple[Floats, bool, list[str]]:
    """The probabilities as fractions, with NaN across a row that has none; if they were percentages; any repairs."""
    titles = [str(getattr(column, "name", None) or name) for name, column in columns.items()]
    given = np.column_stack([_numbers(column, title) for column, title in zip(columns.values(), titles, strict=True)])
    in_percent = _are_percentages(given, counts) if in_percent is None else in_percent
    whole = 100 if in_percent else 1
    repairs = [f"Read the probabilities of {by!r} as percentages."] if in_percent else []
    table = given / whole
    if (outside := (table < -1e-6) | (table > 1 + 1e-6)).any():
        row, at = np.argwhere(outside)[0]
        shown = f"{given[row, at]:g}"
        raise InputError(
            f"Column {titles[at]!r} has {shown} in row {row + 1:,}, but the probabilities of {by!r} run from 0 to "
            f"{whole}. Correct the value, or leave the row's probabilities blank.",
            shown,
        )
    table = table.clip(0, 1)
    if len(titles) == 1:
        return table, in_percent, repairs
    sums = np.nansum(table, axis=1)
    adds_up = np.abs(sums - 1) <= SLACK + len(titles) * _rounding(table) / 2 + 1e-9
    partial = np.isnan(table).any(axis=1) & (sums > 0) & (sums < 1) & ~adds_up
    if (wrong := ~adds_up & ~partial & (sums > 0)).any():
        row = int(wrong.argmax())
        shown = f"{sums[row] * whole:.3g}"
        raise InputError(
            f"The probabilities of {by!r} ({listing(titles, 12)}) add up to {shown} in row {row + 1:,}, not to "
            f"{whole}. Give a column for every group, with one such as Other for the rest, and all on one scale.",
            shown,
        )
    if partial.any():
        repairs.append(f"Rows that have only some of the probabilities of {by!r} count as having none.")
    return np.nan_to_num(table) / np.where(adds_up & (sums > 0), sums, np.nan)[:, None], in_percent, repairs


def _numbers(column: Any, title: str) -> Floats:
    series = pd.Series(column)
    if series.dtype.kind in "mM":
        raise InputError(f"Column {title!r} holds dates or durations, not probabilities. Name a column of numbers.")
    if pd.api.types.is_numeric_dtype(series):
        return numbers(series, title)
    texts = series.astype("string").str.strip()
    signed, values = texts.str.endswith("%").to_numpy(bool, na_value=False), numbers(texts.str.rstrip("% "), title)
    if signed.any() and (bare := ~signed & (values > 0)).any():
        raise InputError(
            f"Column {title!r} has a percent sign in row {signed.argmax() + 1:,} and none in row "
            f"{bare.argmax() + 1:,}, which may be a fraction or a percentage. Write all its probabilities alike."
        )
    return values / 100 if signed.any() else values


def _are_percentages(given: Floats, counts: Ints | None) -> bool:
    """By the typical row, so that a stray value is reported and does not change the scale."""
    sums = np.nansum(given, axis=1)
    if not (sums > 0).any():
        return False
    level = 0.5 if given.shape[1] > 1 else 0.9  # most rows are unlikely to be in a small group
    return bool(quantiles(np.where(sums > 0, sums, np.nan), counts, level) > LEAST_PERCENT)


def _rounding(table: Floats) -> float:
    """The step to which the values were rounded, if it is coarse enough to matter."""
    known = table[~np.isnan(table)]
    return next(
        (step for step in (0.1, 0.01, 0.001) if np.allclose(known / step, (known / step).round(), atol=1e-4)), 0
    )
