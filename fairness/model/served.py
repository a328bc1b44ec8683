"""A rule with all that it needs to take raw columns and answer in the user's own labels."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from fairness.constraints import Section
from fairness.data.arrays import Array, Floats, Ints
from fairness.data.columns import as_pandas
from fairness.data.features import Column, Feature, encode
from fairness.data.groups import GroupRule, known_group_codes
from fairness.errors import InputError, listing
from fairness.model.carried import Carried
from fairness.model.input_column import InputColumn
from fairness.model.inputs import Inputs, draws, steady
from fairness.model.original import Original
from fairness.model.raw import RawColumn, raw_frame
from fairness.model.reference import Reference
from fairness.model.rule_inputs import Groups, rule_inputs
from fairness.model.rules import Likeliest, Rule
from fairness.model.sent import chosen_cells, frame_of, record_cells
from fairness.model.unscored import Unscored

Label = bool | int | float | str


class GroupColumn(Column):
    """A sensitive column that the model reads, and how it becomes groups."""

    rule: GroupRule


class KnownGroups(Section):
    """The groups that training saw, in the order of their codes."""

    by: tuple[str, ...]
    groups: tuple[tuple[str, ...], ...]


class Interface(Section):
    """What a model takes and answers. It is stored inside logged models: new fields need defaults.

    A rule's matrix is the encoded features. With `carried`, the fitted model's score is put before them; with `raw`
    alone, the matrix is a frame of the named columns.
    """

    features: tuple[Feature, ...]
    labels: tuple[Label, Label] | None  # negative, positive; None unless it answers yes or no
    draw_key: int
    sensitive: tuple[GroupColumn, ...] = ()  # only at level "prediction"
    groupings: tuple[KnownGroups, ...] = ()
    draw_steps: tuple[float, ...] = ()
    raw: tuple[InputColumn | RawColumn, ...] = ()
    carried: Carried | None = None
    classes: tuple[Label, ...] = ()  # in the order of their codes; for bands, their numbers
    ordered: bool = False  # whether the classes run from the most favourable to the least
    cut_offs: tuple[float, ...] = ()  # those of the unmitigated model, if it answers with a band

    @property
    def answers(self) -> Array | None:
        """What the model says for each code that its rule gives; None if it answers with an amount."""
        if not (answers := self.labels or self.classes):
            return None
        return np.array(answers, dtype=object if any(isinstance(each, str) for each in answers) else None)

    @property
    def columns(self) -> tuple[Column, ...]:
        """Every column that the model reads."""
        names = {feature.name for feature in self.features}
        return self.features + tuple(column for column in self.sensitive if column.name not in names)

    @property
    def names(self) -> list[str]:
        """The name of every column that the model reads."""
        return [column.name for column in self.columns]

    @property
    def takes_as_given(self) -> list[str]:
        """The columns that reach a team's own model uncleaned."""
        return [self.features[each.feature].name for each in self.raw if isinstance(each, InputColumn)]

    def without_groups(self) -> Self:
        """Return the interface of a model whose rule does not read the groups."""
        return self.model_copy(update={"sensitive": (), "groupings": ()})

    def without_features(self, names: Collection[str]) -> Self:
        """Return the interface of a model that does not read these features, and draws nothing."""
        kept = [position for position, feature in enumerate(self.features) if feature.name not in names]
        raw = (
            each.model_copy(update={"feature": kept.index(each.feature)}) for each in self.raw if each.feature in kept
        )
        features = tuple(self.features[position] for position in kept)
        return self.model_copy(update={"features": features, "raw": tuple(raw), "draw_steps": ()})

    def frame_from(self, records: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
        """Return records as a frame of the model's columns, refusing one that lacks any. Logged models call this."""
        return frame_of(record_cells(records, self.columns))

    def inputs(self, frame: pd.DataFrame, original: Original | None = None) -> Inputs:
        """Encode raw columns for the rule. `original` is the fitted model that `carried` describes."""
        if not frame.columns.is_unique:  # a column may come twice if its copies agree
            whole, frame = frame, frame.loc[:, ~frame.columns.duplicated()]
            chosen_cells(list(map(str, whole.columns)), self.columns, lambda place: whole.iloc[:, place])
        encoded, groups = encode(frame, self.features), self.group_codes(frame)
        columns = raw_frame(frame, self.features, self.raw) if self.raw else None
        return self.assemble(encoded, columns, groups, original)

    def assemble(
        self,
        encoded: Floats,
        columns: pd.DataFrame | None,
        groups: Mapping[tuple[str, ...], Ints],
        original: Original | None,
    ) -> Inputs:
        """Return the rule's inputs from the encoded features, the `raw` columns if it has any, and the groups."""
        # A score's last digits may vary with the batch, so the draw follows from the features alone.
        row_draws = partial(draws, encoded, self.draw_steps, self.draw_key)
        if columns is None:
            return Inputs(encoded, row_draws, groups)
        if self.carried is None:
            return Inputs(columns, row_draws, groups, encoded)
        assert original is not None
        return Inputs(np.column_stack([steady(self.carried.leading(original, columns)), encoded]), row_draws, groups)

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
    unmitigated: Rule | None = None  # the baseline, for its scores; models of the first release have none
    original: Original | None = None
    reference: Reference | None = None  # for the reasons of yes-or-no decisions; models of the first release have none
    inferred: tuple[KnownGroups, ...] = ()  # the groups that the rule estimates; earlier releases did not store them

    @property
    def groups(self) -> Groups:
        """The groups that the rule reads or estimates, by their columns."""
        return {known.by: known.groups for known in (*self.interface.groupings, *self.inferred)}

    @property
    def scorer(self) -> Rule:
        """The rule whose score is served."""
        return self.unmitigated or self.rule

    def inputs(self, frame: Any) -> Inputs:
        """Encode raw columns for the rule."""
        return self.interface.inputs(as_pandas(frame), self.original)

    def decide(self, frame: Any) -> Array:
        """Return whether each row is selected, the code of its class or band, or its amount."""
        if len(frame) == 0:
            return np.zeros(0, dtype=bool if self.interface.labels else int if self.interface.classes else float)
        return self.rule.predict(self.inputs(frame))

    def predict(self, frame: Any) -> Array:
        """Return each row's label as the training data wrote it, the number of its band, or its amount.

        Parameters
        ----------
        frame
            The feature columns, by name; at level "prediction" also the sensitive ones. Others are ignored.
        """
        return self._as_written(self.decide(frame))

    def predict_and_score(self, frame: Any) -> tuple[Array, Floats | Unscored]:
        """Return the `prediction` and `score` of `scores`. Where the score can wait, it is left to `all_scores`."""
        if len(frame) == 0:
            return self.predict(frame), np.zeros(0)
        inputs = self.inputs(frame)
        predictions = self._as_written(self.rule.predict(inputs))
        if self.unmitigated and isinstance(inputs.matrix, np.ndarray):  # frames may change their types when joined
            return predictions, Unscored(self.unmitigated, inputs.matrix)
        return predictions, self.scorer.score(inputs)

    def scores(self, frame: Any) -> pd.DataFrame:
        """Return each row's `prediction`, the unmitigated model's own `score`, and its `margin` under this rule.

        The margin ranks the rows, and is positive where the rule selects; only yes-or-no decisions have one. The limits
        hold for the predictions, not for another cut-off on either number. For classes, `score` is the unmitigated
        model's chance of its own answer, and a column such as `score(A)` has its chance of each class.
        """
        decided: Array = self.decide(frame[:0])
        score: Floats = np.zeros(0)
        margin: Floats = np.zeros(0)
        plain = self.scorer
        classes = self.interface.classes if isinstance(plain, Likeliest) else ()
        chances: Floats = np.zeros((0, len(classes)))
        if len(frame):
            inputs = self.inputs(frame)
            decided, score = self.rule.predict(inputs), plain.score(inputs)
            chances = plain.chances(inputs) if isinstance(plain, Likeliest) else chances
            margin = np.full(len(frame), np.nan) if self.interface.labels is None else self.rule.margin(inputs)
        columns = {"prediction": self._as_written(decided), "score": score, "margin": margin}
        columns |= {f"score({name})": own for name, own in zip(classes, chances.T, strict=True)}
        return pd.DataFrame(columns, index=getattr(frame, "index", None))

    def rule_inputs(self, frame: Any) -> pd.DataFrame:
        """Return the numbers from which the rule decides each row, as the `rule` of its audit's result names them.

        They are the score, the groups that it reads or their estimated chances, the members' answers, and the draw.
        """
        rows = as_pandas(frame)
        if rows.empty:
            raise InputError("There are no rows. Give at least one.")
        return pd.DataFrame(rule_inputs(self.rule, self.inputs(rows), self.groups), rows.index)

    def _as_written(self, decided: Array) -> Array:
        if (answers := self.interface.answers) is None:
            return decided
        if self.interface.classes and (lacking := (decided < 0) | (decided >= len(answers))).any():
            raise InputError(
                f"Row {lacking.argmax() + 1:,} has none of the classes {listing(answers.tolist())} from the given "
                "model. Give it one, or leave the row out."
            )
        return np.take(answers, decided.astype(int))
