"""The kinds of task. All that differs between judging decisions and judging numbers is behind `Task`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from fairness.assessment.evidence import Decisions, Evidence, Predictions
from fairness.assessment.observations import Observations
from fairness.constraints import GROUP_LOSS, LossName, Requirement, TaskName
from fairness.data.arrays import Array, Bools, Ints
from fairness.data.labels import NO_LABEL, numbers, read_classes, read_outcomes
from fairness.errors import InputError


class Task(ABC):
    """A kind of task: how its columns are read, which requirements it takes, and what evidence it gives."""

    name: TaskName
    default_loss: LossName

    @abstractmethod
    def check(self, requirement: Requirement) -> None:
        """Raise InputError if the requirement has no meaning on this kind of task."""

    @abstractmethod
    def read(
        self, labels: Any, outputs: Any, names: tuple[str, str], positive: Sequence[Any] | None, counts: Ints | None
    ) -> tuple[Observations, list[str]]:
        """Turn a user's columns into observations, and return them with notes on what was repaired.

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
    def evidence(self, observations: Observations) -> Evidence:
        """Return the evidence in these observations."""


class Classification(Task):
    """Yes-or-no decisions."""

    name: TaskName = "classification"
    default_loss: LossName = "zero_one"

    def check(self, requirement: Requirement) -> None:
        """Refuse a regression loss, and an error rate that no model could exceed."""
        if requirement.loss in ("squared", "absolute") or requirement.loss_cap:
            raise InputError(
                f"{requirement}: a classifier's loss is zero_one. Remove loss and loss_cap, or use regression."
            )
        if requirement.limit >= 1:
            raise InputError(f"{requirement}: an error rate never exceeds 1; set max_loss below 1.")

    def read(
        self, labels: Any, outputs: Any, names: tuple[str, str], positive: Sequence[Any] | None, counts: Ints | None
    ) -> tuple[Observations, list[str]]:
        """Read both columns under one meaning of positive."""
        outcomes = read_outcomes(labels, outputs, positive, names, counts)
        assert outcomes.decisions is not None
        return Observations(outcomes.labels, outcomes.decisions, counts=counts), list(outcomes.notes)

    def has_label(self, labels: Array) -> Bools:
        """Return which rows are labelled 0 or 1."""
        return np.not_equal(labels, NO_LABEL)

    def has_output(self, outputs: Array) -> Bools:
        """Return which rows have a decision."""
        return outputs >= 0

    def evidence(self, observations: Observations) -> Evidence:
        """Return the counts of right and wrong decisions."""
        return Decisions(observations)


class Multiclass(Classification):
    """Decisions among several classes, each of which is judged against the rest."""

    def read(
        self, labels: Any, outputs: Any, names: tuple[str, str], positive: Sequence[Any] | None, counts: Ints | None
    ) -> tuple[Observations, list[str]]:
        """Read both columns as codes into the classes that either has."""
        if positive:
            raise InputError("multiclass judges every class, and positive only those named. Remove one of the two.")
        outcomes, classes = read_classes(labels, outputs, names, counts)
        assert outcomes.decisions is not None
        return Observations(outcomes.labels, outcomes.decisions, counts=counts, classes=classes), list(outcomes.notes)

    def has_label(self, labels: Array) -> Bools:
        """Return which rows have a class."""
        return labels >= 0


class Regression(Task):
    """Predicted numbers."""

    name: TaskName = "regression"
    default_loss: LossName = "squared"

    def check(self, requirement: Requirement) -> None:
        """Refuse the parities and the zero-one loss."""
        if requirement.definition.is_parity or requirement.loss == "zero_one":
            raise InputError(
                f"{requirement} is for classifiers; regression takes {GROUP_LOSS} with loss squared or absolute."
            )

    def read(
        self, labels: Any, outputs: Any, names: tuple[str, str], positive: Sequence[Any] | None, counts: Ints | None
    ) -> tuple[Observations, list[str]]:
        """Read both columns as numbers."""
        if labels is None:
            raise InputError(f"A regression loss needs {names[0]}.")
        truth, predicted = numbers(labels, names[0]), numbers(outputs, names[1])
        if np.isnan(truth - predicted).all():
            raise InputError("No row has both a label and a prediction. Check the two columns.")
        return Observations(truth, predicted), []

    def has_label(self, labels: Array) -> Bools:
        """Return which labels are not NaN."""
        return np.logical_not(np.isnan(labels))

    def has_output(self, outputs: Array) -> Bools:
        """Return which predictions are not NaN."""
        return np.logical_not(np.isnan(outputs))

    def evidence(self, observations: Observations) -> Evidence:
        """Return the losses."""
        return Predictions(observations)


CLASSIFICATION, REGRESSION = Classification(), Regression()
MULTICLASS = Multiclass()  # for assessments only, so no config can name it
TASKS: dict[TaskName, Task] = {task.name: task for task in (CLASSIFICATION, REGRESSION)}
