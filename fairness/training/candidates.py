"""What a mitigation method returns, and the baseline that every method starts from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from fairness.assessment.criteria import Criteria
from fairness.constraints import SensitiveUse
from fairness.data.arrays import Array, Floats
from fairness.errors import InputError
from fairness.model.inputs import weight_keyword
from fairness.model.rules import CutOff, Rule
from fairness.results.assessment import Reason
from fairness.results.audit import MethodDetails
from fairness.results.method_notes import describe_note
from fairness.training.development import Development
from fairness.training.learners import last_step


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
    """A rule that may become the winner.

    `rule` may be a function that fits it, for a rule that costs a fit of its own and draws nothing. It is called only
    if the rule is tested or shown.
    """

    method: str
    sensitive_use: SensitiveUse
    rule: Rule | Callable[[Development], Rule]
    out_of_sample: Array  # its outputs on the development rows, from fits that did not see them
    without: tuple[str, ...] = ()  # the features that it does not read

    def fitted(self, development: Development) -> Rule:
        """Return the rule, fitting it now if that was put off."""
        return self.rule if isinstance(self.rule, Rule) else self.rule(development)

    def drawn_share(self, development: Development) -> float:
        """Return the share of the development rows that it decides by a draw."""
        return float(self.rule.drawn(development.inputs).mean()) if isinstance(self.rule, Rule) else 0.0


@dataclass(frozen=True)
class Proposal:
    """What one method offers: one candidate, or several from the safest to the most accurate, and what it found out."""

    candidates: Sequence[Candidate]
    reasons: tuple[Reason, ...] = ()
    curves: tuple[Curve, ...] = ()
    details: MethodDetails = field(default_factory=MethodDetails)

    @property
    def notes(self) -> tuple[str, ...]:
        """The `reasons` in words."""
        return tuple(map(describe_note, self.reasons))

    @property
    def method(self) -> str:
        """The name of the method."""
        return self.candidates[0].method


@dataclass(frozen=True)
class Baseline:
    """The model with no mitigation."""

    candidate: Candidate
    estimator: object
    scores: Floats  # out of sample: P(positive), or the prediction for regression
    criteria: Criteria  # with a regression's losses capped by this model's, for every candidate alike

    @property
    def outputs(self) -> Array:
        """Its out-of-sample decisions or predictions."""
        return self.candidate.out_of_sample


def train_baseline(development: Development) -> Baseline:
    """Fit the learner on all development rows, and once per fold for out-of-sample scores."""
    inputs, learner = development.inputs, development.learner
    if development.weights is not None and not learner.fixed and weight_keyword(learner.estimator) is None:
        name = type(last_step(learner.estimator)).__name__
        raise InputError(f"The rows have weights, but {name} takes no sample_weight. Choose an estimator that does.")
    estimator, scores = development.cross_fit_scores(lambda rows: None)
    rule, outputs = development.plain_rule(estimator, scores)
    if cut_off := learner.cut_off:
        if development.select_share:
            cut_off = CutOff(development.threshold_on(cut_off.score(inputs)) or 0.0)
        rule, outputs = cut_off, cut_off.predict(inputs)
    criteria = development.criteria.with_caps_from(development.cohort, outputs)
    return Baseline(Candidate("baseline", "none", rule, outputs), estimator, scores, criteria)
