"""Guess which values of a label are no decision at all, as a withdrawn application is neither granted nor refused."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairness.data.labels import positive_keys
from fairness.data.values import NO_VALUE, Factor, factorize, spelling
from fairness.drafting.names import name_words
from fairness.drafting.target import MOST_CODES
from fairness.errors import listing

# The beginnings of words. For a student or a subscriber "withdrawn" is an outcome, so some value must be a refusal.
_UNDECIDED = ("withdr", "incomplet", "pending", "cancel", "abandon", "expired", "purchased", "duplicate", "undecided")
_REFUSED = ("deni", "deny", "reject", "declin", "refus")
LEAST_ROWS, LEAST_COLUMNS = 5, 2
NEARLY_ALL, MOST_BLANK = 0.98, 0.2


class Undecided(NamedTuple):
    """Values of the label to exclude, and what suggests it."""

    values: list[str]
    evidence: str


def guess_undecided(frame: pd.DataFrame, label: str, positive: Sequence[str]) -> Undecided | None:
    """Return the label's values that seem to be no decision: by their words or, for codes, by what their rows lack."""
    factor = factorize(frame[label])
    if not 2 < len(factor.keys) <= MOST_CODES:
        return None
    chosen = positive_keys(factor, positive, label) if positive else frozenset()
    others = [code for code, key in enumerate(factor.keys) if key not in chosen]
    if frame[label].dtype.kind not in "iuf":
        return _by_words(factor, others)
    return _by_blanks(frame, factor, others) if chosen and others else None


def _by_words(factor: Factor, others: Sequence[int]) -> Undecided | None:
    def sounds(value: object, beginnings: tuple[str, ...]) -> bool:
        return any(word.startswith(beginnings) for word in name_words(str(value)))

    values = [factor.values[code] for code in others]
    undecided = [spelling(value) for value in values if sounds(value, _UNDECIDED) and not sounds(value, _REFUSED)]
    if undecided and any(sounds(value, _REFUSED) for value in factor.values):
        return Undecided(undecided, "by their names")
    return None


def _by_blanks(frame: pd.DataFrame, factor: Factor, others: Sequence[int]) -> Undecided | None:
    """A case that was never decided lacks all that either decision lacks, and also what both rest on."""
    blank = pd.DataFrame({name: _is_blank(column) for name, column in frame.items()})
    shares = blank.groupby(factor.codes).mean()
    positive = blank[(factor.codes >= 0) & ~np.isin(factor.codes, others)].mean()
    negative = shares.loc[max(others, key=lambda code: factor.counts[code])]
    basis = (positive <= MOST_BLANK) & (negative <= MOST_BLANK)
    lacks = {code: shares.loc[code] >= NEARLY_ALL for code in others if factor.counts[code] >= LEAST_ROWS}
    lacked_too = (positive >= NEARLY_ALL) | (negative >= NEARLY_ALL)
    found = [
        code
        for code, own in lacks.items()
        if own[basis].sum() >= LEAST_COLUMNS and (shares.loc[code, lacked_too] >= 1 - MOST_BLANK).all()
    ]
    if not found:
        return None
    columns = [name for name in frame if basis[name] and any(lacks[code][name] for code in found)]
    evidence = f"since they lack {listing(columns, 3)}, which both outcomes have"
    return Undecided([spelling(factor.values[code]) for code in found], evidence)


def _is_blank(column: pd.Series) -> pd.Series:
    return column.isna() | (column.str.lower().isin(NO_VALUE) if pd.api.types.is_string_dtype(column) else False)
