"""A rule that does without some features. Class and field names are the stored format."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairness.data.arrays import Array, Floats
from fairness.model.input_column import InputColumn
from fairness.model.inputs import Inputs
from fairness.model.raw import RawColumn
from fairness.model.reference import Cell
from fairness.model.rules import Rule


@dataclass(frozen=True)
class Held:
    """The column at `position` of an estimator's inputs, held at one value for everyone.

    In a frame of named columns it has a `name`. `given` is then its `InputColumn` as JSON, and the fields between
    are those of a `RawColumn`.
    """

    position: int
    value: Cell = 0.0
    name: str = ""
    dtype: str = "float64"
    is_category: bool = False
    categories: tuple[str, ...] | tuple[float, ...] | None = None
    given: str = ""

    def column(self, rows: int) -> pd.Series:
        """Return the value, once per row, with the column's type."""
        kind: InputColumn | RawColumn = RawColumn(
            name=self.name, feature=0, dtype=self.dtype, is_category=self.is_category, categories=self.categories
        )
        if self.given:
            kind = InputColumn.model_validate_json(self.given)
        value = pd.Series([self.value], dtype=self.dtype if self.dtype.startswith("datetime") else object)
        return kind.typed(value).repeat(rows)


@dataclass(frozen=True)
class Reduced(Rule):
    """A rule that was fitted with some columns held constant, so that it learned nothing from them.

    They are held and not removed because a pipeline, or a monotonic constraint, may name a column or its position.
    The rule takes inputs with or without them; `width` counts them in.
    """

    rule: Rule
    held: tuple[Held, ...]  # by rising position
    width: int

    def predict(self, inputs: Inputs) -> Array:
        """Return the inner rule's outputs."""
        return self.rule.predict(self._filled(inputs))

    def score(self, inputs: Inputs) -> Floats:
        """Return the inner rule's score."""
        return self.rule.score(self._filled(inputs))

    def leaning(self, inputs: Inputs) -> Floats:
        """Return the inner rule's leaning."""
        return self.rule.leaning(self._filled(inputs))

    def _filled(self, inputs: Inputs) -> Inputs:
        return inputs.once(self, lambda: with_held(inputs, self.held, self.width))


def with_held(inputs: Inputs, held: tuple[Held, ...], width: int) -> Inputs:
    """Return inputs of `width` columns in which those of `held` are constant, whether they were there or not."""
    matrix = inputs.matrix
    if isinstance(matrix, pd.DataFrame):
        filled = matrix.drop(columns=[each.name for each in held], errors="ignore")
        for each in held:
            filled.insert(each.position, each.name, each.column(len(filled)).set_axis(filled.index))
    else:
        kept = np.delete(np.arange(width), [each.position for each in held])
        filled = np.zeros((len(matrix), width))
        filled[:, kept] = matrix[:, kept] if matrix.shape[1] == width else matrix
    return Inputs(filled, lambda: inputs.draws, inputs.groups)
