"""Checks on real rows that the model which is judged is the team's own. A mismatch stops the audit."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairness.auditing.own_model.columns import Input
from fairness.auditing.own_model.trials import SAME_SCORE, Scorer, differ, spread_rows, typical_size
from fairness.data.arrays import Bools, Floats
from fairness.data.features import MIN_CATEGORY_PEOPLE
from fairness.data.values import as_number, value_key
from fairness.errors import InputError, ModelCallError, listing
from fairness.results.model_checks import KnownShare

ROWS_ALONE = 30
# Of a column's rows. New values are ordinary, but another spelling of a known one points to cleaning that we lack.
MOST_UNKNOWN, MOST_RESPELLED, NOTABLY_UNKNOWN = 0.1, 0.01, 0.01
MOST_DECIMALS = 9


def known_shares(inputs: Sequence[Input], excused: Sequence[str] | None) -> list[KnownShare]:
    """Return how much of each column the model was not fitted on, where it says. Raise InputError if that is much.

    `excused` columns, or all if that is None, may have any share.
    """
    shares = []
    for each in inputs:
        if (
            each.known is None
            or each.known.values is None
            or each.column.format is None
            or each.column.format.kind == "date"
        ):
            continue
        known = set(each.known.values)
        if each.known.as_category:  # a booster has a way for blanks, seen or not
            known.add(None)
        counts = each.column.plain(each.cells, exact=False).value_counts(dropna=False)
        rows = {None if pd.isna(value) else value: count for value, count in counts.items()}
        unknown = {value: count for value, count in rows.items() if value not in known}
        spellings = {_fold(value): value for value in each.known.values}
        respelled = {value: count for value, count in unknown.items() if _fold(value) in spellings}
        share, other = (sum(found.values()) / len(each.cells) for found in (unknown, respelled))
        shares.append(KnownShare(column=each.source.name, unknown=share))
        if excused is None or each.source.name in excused or (share <= MOST_UNKNOWN and other <= MOST_RESPELLED):
            continue
        common = [value for value, count in (respelled or unknown).items() if count >= MIN_CATEGORY_PEOPLE][:1]
        example = "".join(
            f" It gets {_shown(value)}" + (f", and knows {_shown(spellings[_fold(value)])}." if respelled else ".")
            for value in common
        )
        raise InputError(
            f"The model was not fitted on the values that {share:.0%} of the rows have in {each.source.name!r}."
            f"{example} Give the column as your own code gives it to the model, or list what that code reads as blank "
            "under model.missing. If the model really gets such values, list the column under model.new_values."
        )
    return shares


def _fold(value: object) -> object:
    key = value_key(value)
    return key if key is None or (number := as_number(key)) is None else number


def _shown(value: object) -> str:
    return "a blank" if value is None else listing([value]) if isinstance(value, str) else f"the number {value}"


def check_alone(frame: pd.DataFrame, score: Scorer, scores: Floats) -> int:
    """Raise InputError unless rows get the `scores` that they got in `frame` alone, and in a batch of other rows too.

    Return how many were scored alone: some at even steps, both extremes, and one with a blank in each column.
    """
    with_blanks = [int(blank.argmax()) for name in frame if (blank := frame[name].isna().to_numpy()).any()]
    ranked, evenly = np.argsort(scores), np.arange(len(frame))[spread_rows(len(frame), ROWS_ALONE)]
    alone = np.unique([*with_blanks[:ROWS_ALONE], ranked[0], ranked[-1], *evenly])
    # The higher half, backwards, has other means and neighbours than the whole.
    higher, size = ranked[len(frame) // 2 :][::-1], typical_size(scores)
    for rows in (*alone[:, None], higher[spread_rows(len(higher))]):
        numbers, said = frame.index[rows] + 1, "alone" if len(rows) == 1 else "among other rows"
        try:
            again = score(frame.iloc[rows].reset_index(drop=True))
        except ModelCallError as error:
            raise InputError(
                f"Data row {numbers[0]:,} has a score in the whole table, but none {said}. {error} Make the model "
                "treat each row by itself, since it will be served so.",
                error.cells,
            ) from None
        if (different := differ(again, scores[rows], size)).any():
            raise InputError(
                f"The model gives data row {numbers[different.argmax()]:,} another score {said} than in the whole "
                "table, so no verdict would hold when it is served. Something in it depends on the batch or on chance, "
                "such as a mean, a rank or category codes. Fix those when it is fitted."
            )
    return len(alone)


def check_expected(name: str, expected: Floats, own: Floats, frame: pd.DataFrame) -> int:
    """Raise InputError unless the model's `own` scores are the `expected` ones, as far as those were rounded.

    Return the number of rows compared. `name` is the column of `model.expect`, and `frame` the model's inputs.
    """
    filled = ~np.isnan(expected)
    if not filled.any():
        raise InputError(f"model.expect: the column {name!r} is empty. Fill it in for some rows, or leave the key out.")
    decimals = next((places for places in range(MOST_DECIMALS) if _has_decimals(expected[filled], places)), np.inf)
    size = typical_size(own)
    # Rounding that is as coarse as the scores' spread would let any model match.
    rounding = 0.5 * 10.0**-decimals if 10.0**-decimals <= 2 * size else 0.0
    wrong = filled & ~(np.abs(own - expected) <= rounding + SAME_SCORE * (size + np.abs(own)))
    if not wrong.any():
        return int(filled.sum())
    if np.allclose(own[filled], 1 - expected[filled], atol=rounding + SAME_SCORE):
        cause = "They are the chances of the other class: check data.positive, or give 1 minus that column."
    elif suspect := _suspect(frame[filled], wrong[filled]):
        cause = (
            f"They differ for some values of {suspect!r}: give that column as production does, or see model.missing."
        )
    else:
        cause = "Check the model's version and model.environment, and that the columns are as production gives them."
    largest = np.nanmax(np.abs(own - expected)[wrong], initial=0)
    raise InputError(
        f"model.expect: the model's scores differ from {name!r} in {wrong.sum():,} of {filled.sum():,} rows, first in "
        f"data row {wrong.argmax() + 1:,}, and by up to {largest:.3g}. {cause}"
    )


def _has_decimals(numbers: Floats, places: int) -> bool:
    return bool(np.allclose(numbers, numbers.round(places), rtol=1e-7, atol=0))


def _suspect(frame: pd.DataFrame, wrong: Bools) -> str | None:
    """The column whose common values best tell the rows that differ from the others, if they tell most."""
    explained = {}
    for name in frame if not wrong.all() else ():
        groups = pd.Series(wrong).groupby(pd.factorize(frame[name])[0])
        rates = groups.transform("mean").where(groups.transform("size") >= MIN_CATEGORY_PEOPLE, wrong.mean())
        explained[name] = float(rates.var() / wrong.var())
    best = max(explained, key=lambda name: explained[name], default=None)
    return best if best and explained[best] > 0.3 else None
