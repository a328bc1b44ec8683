"""What a mitigation method returns, and the baseline that every method starts from."""

from dataclasses import dataclass, field

from fairness.constraints import SensitiveUse
from fairness.data.arrays import Array, Floats
from fairness.model.rules import Rule
from fairness.results.audit import MethodDetails
from fairness.training.development import Development


@dataclass(frozen=True)
class CurvePoint:
    """A rule that aims at `limit` with no margin, and its out-of-sample outputs."""

    limit: float | None
    rule: Rule
    out_of_sample: Array


@dataclass(frozen=True)
class Curve:
    """The trade-off for one constraint on one grouping, from the baseline to the tightest limit."""

    constraint: str
    by: tuple[str, ...]
    points: tuple[CurvePoint, ...]


@dataclass(frozen=True)
class Candidate:
    """A fitted rule that may become the winner."""

    method: str
    sensitive_use: SensitiveUse
    rule: Rule
    out_of_sample: Array  # its outputs on the development rows, from fits that did not see them
    notes: tuple[str, ...] = ()
    curves: tuple[Curve, ...] = ()
    details: MethodDetails = field(default_factory=MethodDetails)


@dataclass(frozen=True)
class Baseline:
    """The model with no mitigation."""

    candidate: Candidate
    estimator: object
    scores: Floats  # out of sample: P(positive), or the prediction for regression

    @property
    def outputs(self) -> Array:
        """Its out-of-sample decisions or predictions."""
        return self.candidate.out_of_sample


def train_baseline(development: Development) -> Baseline:
    """Fit the learner on all development rows, and once per fold for out-of-sample scores."""
    inputs, labels, learner = development.inputs, development.labels, development.learner
    estimator, scores = development.cross_fit(
        lambda rows: learner.fit(inputs.take(rows).matrix, labels[rows]),
        lambda fitted, rows: learner.scores(fitted, inputs.take(rows)),
    )
    threshold = development.threshold
    outputs = scores if threshold is None else scores > threshold
    return Baseline(Candidate("baseline", "none", development.plain_rule(estimator), outputs), estimator, scores)
