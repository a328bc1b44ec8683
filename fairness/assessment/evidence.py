"""What the engine asks of a model's outputs. `decisions` and `losses` answer it for each kind of task."""

from collections.abc import Collection
from typing import Protocol

from fairness.assessment.counts import Range, Sample
from fairness.assessment.decisions import Decisions
from fairness.assessment.losses import LOSSES, Predictions
from fairness.assessment.verdicts import Blank, Check
from fairness.data.arrays import Floats, Ints
from fairness.data.groups import Grouping

__all__ = ["LOSSES", "Decisions", "Evidence", "Predictions"]


class Evidence(Protocol):
    """A model's outputs on some rows, as samples and figures per group. Counts are of rows with a prediction."""

    rows: int
    unlabelled: int
    has_labels: bool
    parities: tuple[str, ...]

    def settle(self, check: Check) -> Check:
        """Return the check with anything that depends on the data filled in."""

    def sizes(self, grouping: Grouping) -> Ints:
        """Return the rows in each group."""

    def samples(self, check: Check, grouping: Grouping) -> list[Sample]:
        """Return, for each rate or loss that the check is about, its mean and sample size per group.

        They are weighted, and adjusted for the check's strata. Rows that a blank leaves in doubt are not in them.
        """

    def blanks(self, check: Check, grouping: Grouping) -> dict[Blank, Floats]:
        """Return the kinds of blank that bear on the check, each with the share of every group that it concerns."""

    def ranges(self, check: Check, grouping: Grouping, blanks: Collection[Blank]) -> list[Range]:
        """Return, for each of `samples`, how low and how high these kinds of blank allow it to be."""

    def figures(self, grouping: Grouping, confidence: float, adverse: bool) -> list[dict[str, object]]:
        """Return, per group, the fields of its `Figures`."""

    def constant_note(self) -> str | None:
        """Return a sentence if the outputs are the same for everyone."""
