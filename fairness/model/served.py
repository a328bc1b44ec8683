"""A rule with all that it needs to take raw columns and answer in the user's own labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fairness.constraints import Section
from fairness.data.arrays import Array, Floats, Ints
from fairness.data.features import Column, Feature, encode
from fairness.data.groups import GroupRule, known_group_codes
from fairness.model.draws import draws
from fairness.model.inputs import Inputs
from fairness.model.rules import Rule

Label = bool | int | float | str


class GroupColumn(Column):
    """A sensitive column that the model reads, and how it becomes groups."""

    rule: GroupRule


class KnownGroups(Section):
    """The groups that training saw, in the order of their codes."""

    by: tuple[str, ...]
    groups: tuple[tuple[str, ...], ...]


class Interface(Section):
    """What a model takes and answers. It is stored inside logged models: new fields need defaults."""

    features: tuple[Feature, ...]
    labels: tuple[Label, Label] | None  # negative, positive; None for regression
    draw_key: int
    sensitive: tuple[GroupColumn, ...] = ()  # only at level "prediction"
    groupings: tuple[KnownGroups, ...] = ()
    draw_steps: tuple[float, ...] = ()

    @property
    def columns(self) -> tuple[Column, ...]:
        """Every column that the model reads."""
        return self.features + self.sensitive

    def without_groups(self) -> Self:
        """Return the interface of a model that does not read the sensitive columns."""
        return self.model_copy(update={"sensitive": (), "groupings": ()})

    def inputs(self, frame: pd.DataFrame) -> Inputs:
        """Encode raw columns for the rule."""
        matrix = encode(frame, self.features)
        return Inputs(matrix, self.draws(matrix), self.group_codes(frame))

    def draws(self, matrix: Floats) -> Floats:
        """Return the draw of each encoded row."""
        return draws(matrix, self.draw_steps, self.draw_key)

    def group_codes(self, frame: pd.DataFrame) -> dict[tuple[str, ...], Ints]:
        """Return each row's group, refusing one that training never saw."""
        values = {column.name: column.values_in(frame) for column in self.sensitive}
        rules = {column.name: column.rule for column in self.sensitive}
        return {known.by: known_group_codes(known.by, known.groups, values, rules) for known in self.groupings}


@dataclass(frozen=True)
class Model:
    """A fitted rule that takes raw columns. A row gets the same answer in any order, batch or dtype."""

    interface: Interface
    rule: Rule

    def decide(self, frame: pd.DataFrame) -> Array:
        """Return whether each row is selected, or the predicted numbers."""
        if len(frame) == 0:
            return np.zeros(0, dtype=float if self.interface.labels is None else bool)
        return self.rule.predict(self.interface.inputs(frame))

    def predict(self, frame: pd.DataFrame) -> Array:
        """Return each row's label as the training data wrote it, or the predicted numbers.

        Parameters
        ----------
        frame
            The feature columns, by name; at level "prediction" also the sensitive ones. Others are ignored.
        """
        decided, labels = self.decide(frame), self.interface.labels
        if labels is None:
            return decided
        is_text = any(isinstance(label, str) for label in labels)
        return np.take(np.array(labels, dtype=object if is_text else None), decided.astype(int))
