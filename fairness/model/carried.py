"""How to read a score from the answers of a team's fitted model."""

from collections.abc import Mapping
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from fairness.constraints import Section
from fairness.data.arrays import Array, Floats
from fairness.data.labels import meaning
from fairness.data.values import value_key
from fairness.errors import InputError, ModelCallError
from fairness.model.failures import where_it_fails
from fairness.model.original import Environment, Original

Output = Literal["probability", "margin", "number", "decision"]
_TIE_BREAK = 1e-8  # well above what `steady` rounds off
_METHODS = {"probability": "predict_proba", "margin": "decision_function"}


class Carried(Section):
    """The fitted model that a repaired one carries. Stored inside logged models: new fields need defaults."""

    uri: str
    output: Output
    positive: tuple[int, ...] | tuple[str, ...]  # the positive classes' positions; for decisions, their keys
    environment: Environment = "shared"
    columns: tuple[str, ...] = ()  # those of its answer that are read; by default all
    # Of several classes: their keys, by code. `positive` then has the code of each column of chances.
    classes: tuple[str, ...] = ()

    def method(self, original: Original) -> str:
        """Return the name of the model's method that gives this output."""
        wanted = _METHODS.get(self.output, "predict")
        return wanted if wanted in original.facts.methods else "predict"

    def scores(self, original: Original, frame: pd.DataFrame) -> Floats:
        """Return a number per row that is higher the more positive the model finds it."""
        return self.read(answer_of(original, self.method(original), frame))

    @property
    def width(self) -> int:
        """How many columns `leading` gives."""
        return len(self.classes) if self.classes and self.output != "decision" else 1

    def leading(self, original: Original, frame: pd.DataFrame) -> Floats:
        """Return what goes before the features: the score, the code of the class, or the chance of each class."""
        answer = answer_of(original, self.method(original), frame)
        return self.chances(answer) if self.width > 1 else self.read(answer)

    def chances(self, answer: Mapping[str, Array]) -> Floats:
        """Return a column per class. The likeliest is the one that the model's own order of classes would give."""
        own = np.column_stack([answer[name].astype(float) for name in self.columns or answer])
        if not np.isfinite(own).all():
            raise InputError(f"The model {self.uri} gives some rows no chances. Make it answer for every row.")
        own[np.arange(len(own)), own.argmax(axis=1)] += _TIE_BREAK
        table = np.zeros((len(own), len(self.classes)))
        table[:, list(map(int, self.positive))] = own
        return table

    def read(self, answer: Mapping[str, Array]) -> Floats:
        """Return the scores in an answer of the model; of several classes, the code or the expected code."""
        columns = [answer[name] for name in self.columns or answer]
        scores: Floats
        if self.output == "decision":
            codes, values = pd.factorize(columns[0])
            scores = np.array([*map(self._code_of, values), np.nan])[codes]
        elif self.classes:
            scores = self.chances(answer) @ np.arange(len(self.classes))
        elif len(columns) > 1:
            scores = np.sum([columns[int(position)].astype(float) for position in self.positive], axis=0)
        else:
            scores = columns[0].astype(float)
            if self.positive == (0,):  # one column speaks of the second class
                scores = 1 - scores if self.output == "probability" else -scores
        return scores

    def _code_of(self, decision: object) -> float:
        key = value_key(decision)
        if self.classes:
            return self.classes.index(key) if key in self.classes else np.nan
        return float(meaning(key) in {meaning(str(each)) for each in self.positive})


def answer_of(original: Original, method: str, frame: pd.DataFrame) -> dict[str, Array]:
    """Return the model's answer. If it raises, say on which row."""
    try:
        return original.call(method, frame)
    except ModelCallError as error:
        where = where_it_fails(partial(original.call, method), frame)
        message = f"The model {original.uri} cannot score {where}: {str(error).rstrip('.')}."
        raise ModelCallError(message, error.cells) from None
