"""The task, the positive value, and how the sensitive columns become groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from fairness.auditing.cohorts import class_keys
from fairness.auditing.screening import stray_words
from fairness.constraints import TaskName
from fairness.data.arrays import Array, Floats
from fairness.data.groups import MAX_NUMBER_GROUPS, Grouping, GroupRule, group_rows
from fairness.data.labels import NO_LABEL, binary_labels, numbers, positive_keys
from fairness.data.reading.formats import is_code
from fairness.data.reading.options import setting
from fairness.data.unstated import is_unstated
from fairness.data.values import as_number, factorize, spelling
from fairness.drafting.names import CODES, ends_like, is_age
from fairness.errors import InputError, listing

MOST_CLASSES = 10
MOST_CODES = 12
RARE = 0.2
MOST_UNLABELLED = 0.5  # beyond this, validation stops an audit
AGE_EDGES = (25, 40, 60)
LEAST_BIN_SHARE = 0.02


@dataclass(frozen=True)
class Target:
    """The label as the draft reads it. `guessed` says that the positive value is a guess."""

    values: Array  # 0 or 1, codes into `classes`, or numbers; NaN where there is no label
    positive: list[str]  # empty unless it is yes or no
    guessed: bool = False
    negative: Sequence[str] = ()  # the other values, each with its number of rows
    classes: Sequence[str] = ()

    @property
    def is_regression(self) -> bool:
        """Whether the label is a quantity."""
        return not (self.positive or self.classes)

    @property
    def task(self) -> TaskName:
        """The config's `task`."""
        return "regression" if self.is_regression else "multiclass" if self.classes else "classification"

    @property
    def is_imbalanced(self) -> bool:
        """Whether all outcomes but one are rare."""
        return not self.is_regression and bool(self.shares.max() >= 1 - RARE)

    @property
    def shares(self) -> Floats:
        """The share of the labelled rows that has each outcome."""
        sizes = np.bincount(self.values[~np.isnan(self.values)].astype(int))
        shares: Floats = sizes / sizes.sum()
        return shares


def read_target(column: pd.Series, positive: Sequence[str], multiclass: bool | None = None) -> Target:
    """Return the label as a quantity, as yes or no, or as classes. With no `positive`, the rarer of two is guessed.

    With `multiclass` None, a few values are taken for classes.
    """
    name, factor = str(column.name), factorize(column)
    if (share := float((factor.codes < 0).mean())) > MOST_UNLABELLED:
        raise InputError(f"The label {name!r} is missing in {share:.0%} of rows. Fill it in, or remove those rows.")
    if multiclass and positive:
        raise InputError("--positive makes the label yes or no, and does not go with --multiclass or --order.")
    is_quantity = column.dtype.kind in "iuf" and (len(factor.keys) > MOST_CLASSES or (column.dropna() % 1).any())
    if multiclass is None:
        multiclass = not (positive or is_quantity) and 2 < len(factor.keys) <= MOST_CLASSES
    if multiclass:
        class_keys(factor, name, None)  # refuses too few or too many
        return Target(np.where(factor.codes < 0, np.nan, factor.codes), [], classes=list(map(spelling, factor.values)))
    if not positive and len(factor.keys) > 2:
        if is_quantity:
            return Target(numbers(column, name), [])
        if len(factor.keys) > MOST_CLASSES and (words := stray_words(column)):
            raise InputError(
                f"The label {name!r} holds numbers, but {listing(words)} first in data row "
                f"{column.isin(words).argmax() + 1:,}. Correct that, or if it means no value, list it under "
                f"{setting('missing')}.",
                listing(words),
            )
        raise InputError(
            f"The label {name!r} holds {listing(factor.values)}. Say which of them count as positive, with --positive, "
            "and leave out any that are no decision with --exclude. To predict each class, give --multiclass.",
            listing(factor.values),
        )
    guessed = False
    if not positive and len(factor.keys) == 2:
        try:
            positive_keys(factor, None, name)
        except InputError:
            positive, guessed = [spelling(factor.values[1 - int(factor.counts[::-1].argmin())])], True
    labels = binary_labels(factor, positive, name)
    chosen = [spelling(factor.values[code]) for code in np.unique(factor.codes[labels == 1])]
    negative = [
        f"{spelling(factor.values[code])} ({factor.counts[code]:,})" for code in np.unique(factor.codes[labels == 0])
    ]
    return Target(np.where(labels == NO_LABEL, np.nan, labels), chosen, guessed, negative)


def draft_grouping(column: pd.Series, keep_groups: Sequence[str] = ()) -> tuple[Grouping, GroupRule]:
    """Return a sensitive column's groups and the rule that makes them, with bins for a quantity."""
    name, rule = str(column.name), GroupRule(keep_groups=tuple(keep_groups))
    factor = factorize(column)
    stated = ~np.array(rule.unstated(name, list(map(spelling, factor.values))), dtype=bool)
    if not stated.any():
        raise InputError(f"The sensitive column {name!r} is empty, or never stated. Fill it in, or name another.")
    stated &= [not is_unstated(str(value), name) for value in factor.values]  # a kept word stands beside the bins
    parsed = [None if is_code(key) else as_number(key) for key in compress(factor.keys, stated)]
    if parsed and None not in parsed:
        values = np.repeat(np.array(parsed, dtype=float), factor.counts[stated])
        distinct = len(np.unique(values))
        codes = not (values % 1).any() and ends_like(name, CODES)
        if distinct > (4 if is_age(name) else MOST_CODES) and not codes:
            rule = rule.model_copy(update={"edges": _edges(values, is_age(name))})
        elif distinct > MAX_NUMBER_GROUPS or (values % 1).any():
            rule = rule.model_copy(update={"categorical": True})
    return group_rows(name, column, rule), rule


def _edges(values: Floats, ages: bool) -> tuple[float, ...]:
    """Customary ages where they fit, else round numbers near the quartiles."""
    quartiles = np.quantile(values, [0.25, 0.5, 0.75], method="lower")
    spread = float(np.ptp(quartiles) or np.ptp(values))
    digits = -int(np.floor(np.log10(spread / 2)))
    rounded = [round(float(edge), digits) for edge in quartiles]
    for wanted in (AGE_EDGES if ages else (), rounded, quartiles):
        edges: list[float] = []
        for edge in wanted:
            below = (values < edge) & (values >= (edges[-1] if edges else -np.inf))
            if min(below.mean(), (values >= edge).mean()) >= LEAST_BIN_SHARE:
                edges.append(float(edge))
        if edges:
            return tuple(edges)
    return (float(np.unique(values)[1]),)  # nearly all rows share one value
