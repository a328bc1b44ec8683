"""A rule with all that it needs to take raw columns and answer in the user's own labels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairness.constraints import Section
from fairness.data.arrays import Array, Ints
from fairness.data.features import Column, Feature, encode
from fairness.data.groups import GroupRule, known_group_codes
from fairness.data.hashing import hash_rows, uniform
from fairness.model.inputs import Inputs
from fairness.model.rules import Rule

Label = bool | int | float | str


class GroupColumn(Column):
    rule: GroupRule


class KnownGroups(Section):
    by: tuple[str, ...]
    groups: tuple[tuple[str, ...], ...]


class Interface(Section):
    """Stored inside logged models: new fields need defaults."""

    features: tuple[Feature, ...]
    labels: tuple[Label, Label] | None  # negative, positive; None for regression
    draw_key: int
    sensitive: tuple[GroupColumn, ...] = ()  # only at level "prediction"
    groupings: tuple[KnownGroups, ...] = ()

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.features + self.sensitive

    def inputs(self, frame: pd.DataFrame) -> Inputs:
        matrix = encode(frame, self.features)
        return Inputs(matrix, uniform(hash_rows(matrix), "draw", self.draw_key), self.group_codes(frame))

    def group_codes(self, frame: pd.DataFrame) -> dict[tuple[str, ...], Ints]:
        values = {column.name: column.values_in(frame) for column in self.sensitive}
        rules = {column.name: column.rule for column in self.sensitive}
        return {known.by: known_group_codes(known.by, known.groups, values, rules) for known in self.groupings}


@dataclass(frozen=True)
class Model:
    interface: Interface
    rule: Rule

    def decide(self, frame: pd.DataFrame) -> Array:
        """Booleans, or numbers for regression."""
        if len(frame) == 0:
            return np.zeros(0, dtype=float if self.interface.labels is None else bool)
        return self.rule.predict(self.interface.inputs(frame))

    def predict(self, frame: pd.DataFrame) -> Array:
        decided, labels = self.decide(frame), self.interface.labels
        if labels is None:
            return decided
        is_text = any(isinstance(label, str) for label in labels)
        return np.take(np.array(labels, dtype=object if is_text else None), decided.astype(int))
