"""The kinds of task. All that differs between judging decisions and judging numbers is behind `Task`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fairness.assessment.amounts import Amounts
from fairness.assessment.cut_offs import CutOffs, OrderedClasses
from fairness.assessment.decisions import Decisions
from fairness.assessment.evidence import Evidence
from fairness.constraints import CALIBRATION, GROUP_LOSS, OF_AMOUNTS, LossName, Requirement, TaskName
from fairness.data.arrays import Array, Bools, Ints
from fairness.data.cohort import Cohort
from fairness.data.labels import NO_LABEL, Outcomes, numbers, read_classes, read_ordered, read_outcomes
from fairness.data.values import value_key
from fairness.errors import InputError, listing


class Columns(NamedTuple):
    """A user's labels and outputs as numbers, the names of any classes, and notes on what was repaired."""

    labels: Array | None
    outputs: Array
    classes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def like(self, previous: "Columns") -> Array:
        """Return the outputs of an earlier model on the same rows, in the codes of these classes."""
        if not self.classes:
            return previous.outputs
        codes = {value_key(name): code for code, name in enumerate(self.classes)}
        if unknown := [name for name in previous.classes if value_key(name) not in codes]:
            shown = listing(unknown)
            raise InputError(f"Only the previous decisions have the class {shown}. Write both alike.", shown)
        return np.take([*(codes[value_key(name)] for name in previous.classes), -1], previous.outputs)


class Task(ABC):
    """A kind of task: how its columns are read, which requirements it takes, and what evidence it gives."""

    name: TaskName
    default_loss: LossName
    no_label: float  # stands for a missing one

    @abstractmethod
    def check(self, requirement: Requirement) -> None:
        """Raise InputError if the requirement has no meaning on this kind of task."""

    @abstractmethod
    def read(
        self, labels: Any, outputs: Any, names: tuple[str, str], positive: Sequence[Any] | None, counts: Ints | None
    ) -> Columns:
        """Turn a user's labels and outputs into numbers.

        Parameters
        ----------
        labels, outputs
            The columns as the user wrote them. `labels` may be None.
        names
            Their names, for messages.
        positive
            The values that count as positive, if the user named them.
        counts
            How many rows each entry stands for.
        """

    @abstractmethod
    def has_label(self, labels: Array) -> Bools:
        """Return which rows have a label."""

    @abstractmethod
    def has_output(self, outputs: Array) -> Bools:
        """Return which rows have a prediction."""

    @abstractmethod
    def evidence(self, cohort: Cohort, outputs: Array) -> Evidence:
        """Return the evidence in a model's outputs on a cohort."""


class Classification(Task):
    """Yes-or-no decisions."""

    name: TaskName = "classification"
    default_loss: LossName = "zero_one"
    no_label: float = NO_LABEL

    def check(self, requirement: Requirement) -> None:
        """Refuse what is about amounts, and a limit that no model could exceed."""
        if requirement.definition.mean and requirement.definition.is_parity:
            raise InputError(
                f"{requirement} is for amounts (task: regression, --amounts or amounts=True). For decisions, require "
                "demographic_parity or error_rate_parity."
            )
        if requirement.constraint == CALIBRATION and requirement.limit >= 1:
            raise InputError(
                f"{requirement}: a score's error is a share; set max_gap below 1, such as 0.05. For predicted amounts, "
                "add --amounts or amounts=True, or in a config task: regression."
            )
        if requirement.loss in ("squared", "absolute") or requirement.loss_cap:
            raise InputError(
                f"{requirement}: a classifier's loss is zero_one. Remove loss and loss_cap, or use regression."
            )
        if requirement.limit >= 1:
            raise InputError(f"{requirement}: an error rate never exceeds 1; set max_loss below 1.")

    def read(
        self, labels: Any, outputs: Any, names: tuple[str, str], positive: Sequence[Any] | None, counts: Ints | None
    ) -> Columns:
        """Read both columns under one meaning of positive."""
        outcomes = read_outcomes(labels, outputs, positive, names, counts)
        assert outcomes.decisions is not None
        return Columns(outcomes.labels, outcomes.decisions, notes=outcomes.notes)

    def has_label(self, labels: Array) -> Bools:
        """Return which rows are labelled 0 or 1."""
        return np.not_equal(labels, NO_LABEL)

    def has_output(self, outputs: Array) -> Bools:
        """Return which rows have a decision."""
        return outputs >= 0

    def evidence(self, cohort: Cohort, outputs: Array) -> Evidence:
        """Return the counts of right and wrong decisions."""
        return (CutOffs if cohort.cut_offs else Decisions)(cohort, outputs)


class Multiclass(Classification):
    """Decisions among several classes, each of which is judged against the rest; or, if ordered, at each boundary."""

    name: TaskName = "multiclass"
    no_label: float = -1

    def check(self, requirement: Requirement) -> None:
        """Refuse calibration too."""
        if requirement.constraint == CALIBRATION:
            raise InputError(f"{requirement} is for one score or an amount, which several classes lack. Remove it.")
        super().check(requirement)

    def read(
        self, labels: Any, outputs: Any, names: tuple[str, str], positive: Sequence[Any] | None, counts: Ints | None
    ) -> Columns:
        """Read both columns as codes into the classes that either has."""
        if positive:
            raise InputError("multiclass judges every class, and positive only those named. Remove one of the two.")
        outcomes, classes = self._classes(labels, outputs, names, counts)
        assert outcomes.decisions is not None
        return Columns(outcomes.labels, outcomes.decisions, classes, outcomes.notes)

    def has_label(self, labels: Array) -> Bools:
        """Return which rows have a class."""
        return labels >= 0

    def evidence(self, cohort: Cohort, outputs: Array) -> Evidence:
        """Return the counts of each class, or of each side of each boundary."""
        return (OrderedClasses if cohort.ordered else Decisions)(cohort, outputs)

    def _classes(
        self, labels: Any, outputs: Any, names: tuple[str, str], counts: Ints | None
    ) -> tuple[Outcomes, tuple[str, ...]]:
        return read_classes(labels, outputs, names, counts)


class Ordered(Multiclass):
    """Classes whose order the user gave, by which the columns are then read."""

    def __init__(self, order: Sequence[Any]) -> None:
        self.order = order

    def _classes(
        self, labels: Any, outputs: Any, names: tuple[str, str], counts: Ints | None
    ) -> tuple[Outcomes, tuple[str, ...]]:
        return read_ordered(labels, outputs, self.order, names, counts)


class Regression(Task):
    """Predicted numbers."""

    name: TaskName = "regression"
    default_loss: LossName = "squared"
    no_label: float = np.nan

    def check(self, requirement: Requirement) -> None:
        """Refuse the parities that count wrong decisions, and the zero-one loss."""
        if requirement.constraint not in (*OF_AMOUNTS, GROUP_LOSS) or requirement.loss == "zero_one":
            raise InputError(
                f"{requirement} is for classifiers; regression takes {', '.join(OF_AMOUNTS)}, and {GROUP_LOSS} with "
                "loss squared or absolute."
            )

    def read(
        self, labels: Any, outputs: Any, names: tuple[str, str], positive: Sequence[Any] | None, counts: Ints | None
    ) -> Columns:
        """Read both columns as numbers."""
        truth, predicted = None if labels is None else numbers(labels, names[0]), numbers(outputs, names[1])
        if truth is not None and np.isnan(truth - predicted).all():
            raise InputError("No row has both a label and a prediction. Check the two columns.")
        return Columns(truth, predicted)

    def has_label(self, labels: Array) -> Bools:
        """Return which labels are not NaN."""
        return np.logical_not(np.isnan(labels))

    def has_output(self, outputs: Array) -> Bools:
        """Return which predictions are not NaN."""
        return np.logical_not(np.isnan(outputs))

    def evidence(self, cohort: Cohort, outputs: Array) -> Evidence:
        """Return the amounts, their errors and their losses."""
        return Amounts(cohort, outputs)


CLASSIFICATION, MULTICLASS, REGRESSION = Classification(), Multiclass(), Regression()
TASKS: dict[TaskName, Task] = {task.name: task for task in (CLASSIFICATION, MULTICLASS, REGRESSION)}
