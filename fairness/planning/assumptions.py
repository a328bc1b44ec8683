"""Shares and rates as the user states them, turned into a population that `judge` could read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairness.assessment.decisions import Decisions
from fairness.constraints import CELLS, CONSTRAINTS, FN, FP, PARITIES, TN, TP, UNLABELLED_NO, UNLABELLED_YES
from fairness.data.arrays import Floats
from fairness.data.cohort import build_cohort
from fairness.data.groups import Grouping
from fairness.data.values import value_key
from fairness.errors import InputError, did_you_mean, listing

COLUMN = "group"
POPULATION = 10**12  # so many that rounding to whole people moves no rate
SHARE_ROUNDING = 0.02
ByGroup = Sequence[tuple[str | None, float]]  # a value with no name is that of every group not named


@dataclass(frozen=True)
class Assumptions:
    """Each field is the flag of the same name. `rate` is the selection rate, for decisions that have no labels."""

    share: ByGroup
    rate: ByGroup = ()
    base_rate: ByGroup = ()
    tpr: ByGroup = ()
    fpr: ByGroup = ()

    def __post_init__(self) -> None:
        if len(self.groups) < 2 or any(name is None for name, _ in self.share):
            raise InputError("Name two or more groups, as in --share women=0.3 --share men=0.7; or give a pilot file.")
        shares = self._of_groups("share")
        if abs(shares.sum() - 1) > SHARE_ROUNDING + 1e-9 or shares.min() * POPULATION < 1e6:
            raise InputError(f"The shares add up to {shares.sum():g}. Give each group over 0.000001, and 1 in all.")
        if self.rate and (self.base_rate or self.tpr or self.fpr):
            raise InputError("--rate follows from --base-rate, --tpr and --fpr. Give it alone, or give those three.")
        if not self.parities:
            raise InputError("Give --rate, the share selected; or --base-rate with --tpr, --fpr or both.")

    @cached_property
    def groups(self) -> list[str]:
        """The groups' names, in the order given."""
        return list({value_key(name): name for name, _ in self.share if name is not None}.values())

    @property
    def parities(self) -> list[str]:
        """The parities that `assess` requires by default, as far as the stated rates determine them."""
        return [name for name in PARITIES if self._determines(name)]

    def check(self, constraints: Sequence[str]) -> None:
        """Refuse a constraint whose rates were not stated."""
        for name in constraints:
            if name in CONSTRAINTS and not self._determines(name):
                raise InputError(f"{name} does not follow from the rates given. Give --base-rate, --tpr and --fpr.")

    def evidence(self) -> Decisions:
        """Return the decisions on a very large population with these shares and rates."""
        cells, shares = self._cells, self._of_groups("share")
        # No limit reads a cell that was left open, so the rows of its label may be split in any way.
        cells = np.where(np.isnan(cells), (1 - np.nansum(cells, axis=1, keepdims=True)) / 2, cells)
        counts = np.rint(cells * (shares / shares.sum() * POPULATION)[:, None]).astype(np.int64)
        codes, cell = np.nonzero(counts)
        grouping = Grouping((COLUMN,), codes, tuple((name,) for name in self.groups))
        labels = None if self.rate else cell // 2
        return Decisions(build_cohort(labels, [grouping], (), counts=counts[codes, cell]), cell % 2)

    def _determines(self, constraint: str) -> bool:
        if self.rate:
            return not CONSTRAINTS[constraint].needs_labels
        return not any(np.isnan(self._cells[:, rate.event]).any() for rate in CONSTRAINTS[constraint].rates)

    @cached_property
    def _cells(self) -> Floats:
        """Each group's shares of the cells of the confusion table; NaN where they were not stated."""
        cells = np.zeros((len(self.groups), CELLS))
        rate, base, tpr, fpr = map(self._of_groups, ("rate", "base_rate", "tpr", "fpr"))
        if self.rate:
            cells[:, [UNLABELLED_NO, UNLABELLED_YES]] = np.transpose([1 - rate, rate])
        else:
            shares = (1 - base) * (1 - fpr), (1 - base) * fpr, base * (1 - tpr), base * tpr
            cells[:, [TN, FP, FN, TP]] = np.transpose(shares)
        return cells

    def _of_groups(self, field: str) -> Floats:
        flag, given = f"--{field.replace('_', '-')}", getattr(self, field)
        values = _by_key(flag, given, {value_key(name): name for name in self.groups})
        own = np.array([values.get(value_key(name), values.get(None, np.nan)) for name in self.groups])
        if given and (lacking := [name for name, value in zip(self.groups, own, strict=True) if np.isnan(value)]):
            raise InputError(f"{flag} has no value for {listing(lacking)}. Add one, or a bare number for all others.")
        return own


def _by_key(flag: str, given: ByGroup, groups: Mapping[str | None, str]) -> dict[str | None, float]:
    values: dict[str | None, float] = {}
    for name, value in given:
        key = None if name is None else value_key(name)
        if name is not None and key not in groups:
            hint = did_you_mean(name, groups.values()) or " Add it there."
            raise InputError(f"{flag} names {name!r}, which has no --share.{hint}")
        if not 0 <= value <= 1:
            raise InputError(f"{flag} is {value:g}. Give a number from 0 to 1, such as 0.3 for 30%.")
        if values.setdefault(key, value) != value:
            raise InputError(f"{flag} gives {'all groups' if name is None else repr(name)} two values. Keep one.")
    return values
