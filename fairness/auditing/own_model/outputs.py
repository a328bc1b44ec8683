"""Find the score and the decisions in a fitted model's answers, and the cut-off that leads from one to the other."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairness.auditing.cohorts import LabelColumn
from fairness.config.schema import Config
from fairness.data.arrays import Array, Floats
from fairness.data.labels import meaning
from fairness.data.values import value_key
from fairness.errors import InputError, listing
from fairness.model.carried import Carried, Output
from fairness.model.inputs import steady
from fairness.model.original import Original
from fairness.model.rules import CutOff
from fairness.results.model_checks import DecisionBasis
from fairness.training.cut_off_costs import ranking_z
from fairness.training.own_cut_off import cut_off_between

Answer = Mapping[str, Array]
Meanings = set[str | bool | None]
_SCORING: dict[str, Output] = {"predict_proba": "probability", "decision_function": "margin"}
_DECISION_NAMES = ("0", "prediction", "predictions", "decision", "label", "class")
MOST_CLASSES = 50


@dataclass(frozen=True)
class Outputs:
    """How the model is read, and what it gave on all rows."""

    carried: Carried
    basis: DecisionBasis
    cut_off: CutOff
    scores: Floats | None  # its own, also where they do not lead to its decisions
    decisions: Floats | None  # its own, as 1 for positive
    decider: Carried | None = None  # how those are read

    @property
    def judged(self) -> Floats:
        """What `carried` reads on all rows."""
        own = self.decisions if self.carried.output == "decision" else self.scores
        assert own is not None
        return own


def read_outputs(
    original: Original, frame: pd.DataFrame, answer: Answer, label: LabelColumn, config: Config
) -> Outputs:
    """Return how to read the model. `answer` is what its `predict` gave for `frame`."""
    reader = _Reader(original, label, config)
    if label.classes:
        return _of_several_classes(reader, frame, answer, label)
    if label.is_amount:
        carried = reader.regression(answer)
        return Outputs(carried, "numbers", CutOff(0.5), carried.read(answer), None)
    outputs = _of_classifier(reader, frame, answer, config)
    scores = outputs.decisions if outputs.scores is None else outputs.scores
    # A model that was fitted on 0 and 1 does not say which of the label's words each stood for. The labels do.
    if reader.is_coded and scores is not None and ranking_z(scores, label.values, 50_000) < -3:
        reader.coded_positive = False
        return _of_classifier(reader, frame, answer, config)
    return outputs


def _of_several_classes(reader: "_Reader", frame: pd.DataFrame, answer: Answer, label: LabelColumn) -> Outputs:
    decider, scorer = reader.of_classes(answer, tuple(label.keys or ()))
    if decider is None:
        assert scorer is not None
        return Outputs(scorer, "chances_only", CutOff(0.5), scorer.read(answer), None)
    own = decider.read(answer)
    if scorer is None:
        return Outputs(decider, "own_classes", CutOff(0.5), None, own, decider)
    chances = scorer.leading(reader.original, frame)
    if (steady(chances).argmax(axis=1) != own).any():
        return Outputs(decider, "not_likeliest", CutOff(0.5), None, own, decider)
    return Outputs(scorer, "own_likeliest", CutOff(0.5), chances @ np.arange(chances.shape[1]), own, decider)


def _of_classifier(reader: "_Reader", frame: pd.DataFrame, answer: Answer, config: Config) -> Outputs:
    facts, threshold, decider = reader.facts, next(iter(config.model.cut_offs), None), reader.decider(answer)
    scored = list(reader.scorers(frame, answer, decider))
    stated = [value for own in facts.cut_offs for value in (own, 1 - own, -own)]
    for each in [decider] if decider else reader.in_other_words(answer):
        decisions = each.read(answer)
        for carried, scores in scored:
            likely = [*stated, 0.0 if carried.output == "margin" else 0.5]
            found = cut_off_between(steady(scores), decisions == 1, likely if threshold is None else [threshold])
            if found and threshold is None:
                return Outputs(carried, "own_cut_off", found, scores, decisions, each)
            # Another threshold is on an estimator's first method, and on the column that a pyfunc decides by.
            if found and threshold is not None and (found.threshold == threshold or not facts.methods):
                return Outputs(carried, "given_threshold", CutOff(threshold), scores, decisions, each)
    if decider and scored and not facts.is_native and not reader.is_plainly_decision(decider, answer):
        if config.model.output is None:
            raise reader.unclear(answer)
        decider = None  # a flag, beside the score that the user named
    own = None if decider is None else decider.read(answer)
    if decider and not (scored and (threshold is not None or config.mitigation.select_share)):
        basis: DecisionBasis = "no_cut_off" if scored else "own_decisions"
        return Outputs(decider, basis, CutOff(0.5), scored[0][1] if scored else None, own, decider)
    carried, scores = scored[0]
    if carried.output == "number" and len(answer) > 1 and config.model.output is None:
        raise reader.unclear(answer)
    if threshold is not None:
        return Outputs(carried, "given_threshold", CutOff(threshold), scores, own, decider)
    # A tie goes to the first class.
    cut_off = CutOff(0.5, inclusive=carried.output != "probability" or carried.positive == (0,))
    return Outputs(carried, "score_only", cut_off, scores, own, decider)


class _Reader:
    def __init__(self, original: Original, label: LabelColumn, config: Config) -> None:
        self.original, self.facts, self.chosen = original, original.facts, config.model.output
        self.keys = tuple(value_key(value) or "" for value in config.data.positive or (label.answers or ())[1:])
        self.positive: Meanings = set(map(meaning, self.keys))
        self.labels = _meanings([*(label.keys or ()), *(label.answers or ())])
        self.decision_names = {*_DECISION_NAMES, value_key(config.data.label)}
        self.is_coded, self.coded_positive = False, True  # whether 0 and 1 were taken for other values, and how
        if self.chosen is not None and self.facts.methods:
            raise InputError(f"model.output: the model {original.uri} says itself what its score is. Leave it out.")

    def _carried(self, output: Output, positive: tuple[int, ...] | tuple[str, ...], *columns: str) -> Carried:
        uri, environment = self.original.uri, self.original.environment
        return Carried(uri=uri, output=output, positive=positive, environment=environment, columns=columns)

    def unclear(self, answer: Answer) -> InputError:
        return InputError(
            f"The model {self.original.uri} gives the columns {listing(answer)}, and it is not clear which to "
            "judge. Name that one as model.output: its decision, or a score for which higher means more positive."
        )

    def _chosen(self, answer: Answer) -> str:
        by_position = {str(position): name for position, name in enumerate(answer)}
        if (name := self.chosen if self.chosen in answer else by_position.get(self.chosen or "")) is None:
            raise InputError(f"model.output: the model gives the columns {listing(answer)}. Name one of those.")
        return name

    def regression(self, answer: Answer) -> Carried:
        if self.facts.classes or not any(map(_is_numeric, answer.values())):
            raise InputError(f"The model {self.original.uri} does not give one number per row. Check `task`.")
        if self.chosen is None and len(answer) > 1:
            raise self.unclear(answer)
        return self._carried("number", (), *([] if self.chosen is None else [self._chosen(answer)]))

    def of_classes(self, answer: Answer, keys: tuple[str, ...]) -> tuple[Carried | None, Carried | None]:
        """How to read its class, and its chances of the classes, which are the label's `keys`. It has one or both."""

        def reading(output: Output, classes: Sequence[object], *columns: str) -> Carried:
            codes = tuple(keys.index(value_key(name) or "") for name in classes)
            return self._carried(output, codes, *columns).model_copy(update={"classes": keys})

        def are_known(classes: Sequence[object] | Array) -> bool:
            return set(map(value_key, classes)) <= {*keys, None}

        if own := self.facts.classes:
            if not are_known(own):
                raise InputError(
                    f"The model {self.original.uri} has the classes {listing(own)}, and the label has only "
                    f"{listing(keys)}. Write the label as the model does, with rows of each class."
                )
            has_chances = "predict_proba" in self.facts.methods
            return reading("decision", ()), reading("probability", own) if has_chances else None
        names = list(answer) if self.chosen is None else [self._chosen(answer)]
        decided = [name for name in names if are_known(_distinct(answer[name]))]
        rest = {name: column for name, column in answer.items() if name not in decided and _is_numeric(column)}
        scorer = None
        for classes in (list(rest), [name.partition("_")[2] for name in rest]) if self._are_chances(rest) else ():
            if are_known(classes) and len(set(map(value_key, classes)) - {None}) == len(rest):
                scorer = reading("probability", classes, *rest)
        if len(decided) > 1 or not (decided or scorer):
            raise InputError(
                f"The model {self.original.uri} gives the columns {listing(answer)}. For task: multiclass it must give "
                "one with the label's classes, which model.output can name, or a chance for each class under its name."
            )
        return reading("decision", (), *decided) if decided else None, scorer

    def decider(self, answer: Answer) -> Carried | None:
        """The column that holds classes, if one does."""
        if self.facts.classes:
            positions = self._positions(self.facts.classes)
            own = _meanings(self.facts.classes)
            if not _meanings(_distinct(first := next(iter(answer.values())))) <= own and _is_numeric(first):
                return None  # a booster's `predict` can give scores
            return self._carried("decision", tuple(value_key(self.facts.classes[at]) or "" for at in positions))
        if self._are_chances(answer):
            return None
        names = list(answer) if self.chosen is None else [self._chosen(answer), *answer]
        found = {name: _meanings(_distinct(answer[name])) - {None} for name in names}
        classes = [name for name, own in found.items() if own <= self.labels or own <= {False, True}]
        if len(classes) > 1 and self.chosen is None and len({self._reads(name, found, answer) for name in classes}) > 1:
            raise self.unclear(answer)
        if classes:
            return self._decision(classes[0], found, answer)
        if not any(map(_is_numeric, answer.values())):
            raise InputError(
                f"The model {self.original.uri} answers with values that the label does not have, so it is not clear "
                "which are positive. Write the label in the model's own words, or have the model give a score."
            )
        return None

    def is_plainly_decision(self, decider: Carried, answer: Answer) -> bool:
        """Of a column that is no cut-off on the score. Any flag has two values, so it takes a name or words."""
        (name,) = decider.columns
        if self.chosen is not None:
            return name == self._chosen(answer)
        return value_key(name) in self.decision_names or isinstance(answer[name][0], str)

    def in_other_words(self, answer: Answer) -> list[Carried]:
        """Each way to read a column of two words that the label does not have."""
        words = {name: _distinct(column) for name, column in answer.items() if not _is_numeric(column)}
        return [
            self._carried("decision", (value_key(word) or "",), name)
            for name, own in words.items()
            if len(own) == 2
            for word in own
        ]

    def _decision(self, name: str, found: Mapping[str, Meanings], answer: Answer) -> Carried:
        is_coded = found[name] <= {False, True} and not self.positive <= {False, True}
        return self._carried("decision", ("1",) if is_coded else self.keys, *([name] if len(answer) > 1 else []))

    def _reads(self, name: str, found: Mapping[str, Meanings], answer: Answer) -> bytes:
        return self._decision(name, found, answer).read(answer).tobytes()

    def scorers(self, frame: pd.DataFrame, answer: Answer, decider: Carried | None) -> Iterator[tuple[Carried, Floats]]:
        """Each thing that may be the model's score, the likeliest first."""
        for method in self.facts.methods:
            carried = self._carried(_SCORING[method], self._positions(self.facts.classes or (0, 1)))
            yield carried, carried.scores(self.original, frame)
        if self.facts.methods:
            return
        taken = (decider.columns or tuple(answer)) if decider else ()
        rest = {name: column for name, column in answer.items() if name not in taken and _is_numeric(column)}
        if self.chosen is not None:
            options = [self._carried("number", (1,), name) for name in rest if name == self._chosen(answer)]
        elif self._are_chances(rest):
            options = [self._carried("probability", self._class_columns(list(rest), answer), *rest)]
        elif self.facts.is_native and len(rest) == 1:  # a bare booster, fitted on 0 and 1
            output: Output = "probability" if _within_unit(*rest.values()) else "number"
            options = [self._carried(output, self._positions((0, 1)))]
        else:
            options = [self._carried("number", (1,), *([name] if len(answer) > 1 else [])) for name in rest]
        yield from ((carried, carried.read(answer)) for carried in options)

    def _are_chances(self, columns: Answer) -> bool:
        if len(columns) < 2 or not all(_is_numeric(each) and _within_unit(each) for each in columns.values()):
            return False
        return bool(np.allclose(np.sum([each.astype(float) for each in columns.values()], axis=0), 1, atol=0.011))

    def _class_columns(self, names: list[str], answer: Answer) -> tuple[int, ...]:
        """Columns may be named for the classes, perhaps after a prefix such as `p_`."""
        for classes in (names, [name.rpartition("_")[2] for name in names]):
            own = _meanings(classes)
            if len(own) == len(names) and (own <= self.labels or own == {False, True}):
                return self._positions(classes)
        raise self.unclear(answer)

    def _positions(self, classes: Sequence[object]) -> tuple[int, ...]:
        keys = [meaning(value_key(name)) for name in classes]
        if set(keys) == {False, True} and not self.labels <= {False, True}:
            self.is_coded = True
            return (keys.index(self.coded_positive),)
        if len(keys) > 2 and set(keys) - self.labels and self.labels - set(keys):
            raise InputError(
                f"The model {self.original.uri} has the classes {listing(classes)}, which are not the label's values, "
                "so it is not clear which are positive. Write the label as the model does."
            )
        if positions := tuple(position for position, key in enumerate(keys) if key in self.positive):
            return positions
        raise InputError(
            f"The model {self.original.uri} has the classes {listing(classes)}, none of them data.positive. Name one."
        )


def _distinct(column: Array) -> Array:
    values: Array = pd.unique(column)[: MOST_CLASSES + 1]
    return values


def _meanings(values: Sequence[object] | Array) -> Meanings:
    return {meaning(value_key(value)) for value in values}


def _is_numeric(column: Array) -> bool:
    if column.dtype.kind == "O":  # a table that also holds classes as text
        return bool(pd.to_numeric(pd.Series(column).dropna(), errors="coerce").notna().all())
    return column.dtype.kind in "fiu" or (column.dtype.kind == "U" and _is_numeric(column.astype(object)))


def _within_unit(column: Array) -> bool:
    numbers = column.astype(float)
    return not ((numbers < 0) | (numbers > 1)).any()
