"""The development rows, cross-fitting on them, and the candidates that come of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import starmap
from typing import Literal, NamedTuple, Self, TypeVar

import numpy as np

from fairness.assessment.criteria import Criteria
from fairness.assessment.evidence import Evidence
from fairness.assessment.limits import Limit
from fairness.assessment.recounts import recounts_of
from fairness.constraints import CONSTRAINTS, SENSITIVE_USES, SensitiveUse
from fairness.data.arrays import Array, Bools, Floats, Ints
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping, Groupings
from fairness.errors import InputError
from fairness.model.inputs import Inputs, run_all, weight_keyword
from fairness.model.rules import CutOff, Rule, Threshold
from fairness.model.served import Interface
from fairness.results.assessment import Reason
from fairness.results.audit import BrokenGuard, MethodDetails
from fairness.results.data import StandIn
from fairness.results.reasons import describe_note
from fairness.training.guards import Guards, Volume, levelling_down, volumes_of
from fairness.training.learners import Learner, MulticlassClassifier, last_step
from fairness.training.objectives import ErrorCost, Objective, SkillScore

T = TypeVar("T")
FOLDS = 3
CUT_OFF = "cut_off"  # the frontier's rules that are one cut-off for everyone are shown under this name
# Over the root of the rows: about two standard errors of the change in volume, where a tenth of the decisions change.
VOLUME_NOISE = 0.7


@dataclass(frozen=True)
class GateSizes:
    """How many test rows, or true answers, each group has: the one thing about them that may shape a fit."""

    everyone: Mapping[tuple[str, ...], Ints]
    labelled: Mapping[tuple[str, ...], Ints]

    def of(self, constraint: str, by: tuple[str, ...]) -> Ints:
        """Return, per group, the test rows on which this constraint will be judged."""
        return (self.labelled if CONSTRAINTS[constraint].needs_labels else self.everyone)[by]


class _MeasuredBaseline(NamedTuple):
    outputs: Array
    evidence: Evidence
    skill: SkillScore


@dataclass(frozen=True)
class Development:
    """All that a method may use: the rows that are not test rows, and what to fit on them.

    Rows with no label are among them only if a limit needs none. They weigh nothing in the `objective`.
    """

    inputs: Inputs
    cohort: Cohort
    folds: Ints
    criteria: Criteria
    learner: Learner
    objective: Objective
    sensitive_use: SensitiveUse
    guards: Guards = field(default_factory=Guards)
    gate: GateSizes | None = None  # None where no test rows follow, as for the estimators
    n_jobs: int | None = None
    obstacle: Reason | None = None  # why no model may pass on these rows, whatever its bounds
    interface: Interface | None = None  # what the inputs' columns are; the estimators have none
    feature_search_fits: int = 0
    recodings: Sequence[StandIn] = ()  # the features that are a sensitive column in another coding
    reads_features: bool = True  # false for a given score, beside which they serve only to estimate groups
    presumed_labels: Floats | None = None  # the labels, with a chance for each row that a given score leaves without
    # Rows by groups, for each required grouping that has probabilities: a row's answer, or else its learned chances.
    memberships: Mapping[tuple[str, ...], Floats] = field(default_factory=dict)
    imputed: tuple[tuple[str, ...], ...] = ()  # those of them whose groups were drawn, for want of answers

    @cached_property
    def labelled(self) -> Bools:
        """Which rows have a label."""
        return self.criteria.task.has_label(self.cohort.labels)

    @cached_property
    def labels(self) -> Array:
        """Each row's label, with 0 where it has none."""
        return self.cohort.labels if self.labelled.all() else np.where(self.labelled, self.cohort.labels, 0)

    @property
    def needs_labels(self) -> bool:
        """Whether some limit can only be measured on labelled rows."""
        return any(item.definition.needs_labels for item in self.criteria.requirements)

    def labelled_rows(self) -> tuple[Inputs, Array]:
        """Return the inputs and the labels of the rows that have one."""
        if self.labelled.all():
            return self.inputs, self.labels
        return self.inputs.take(np.flatnonzero(self.labelled)), self.labels[self.labelled]

    def with_labels(self, rows: Ints) -> Ints:
        """Return those of the rows that have a label."""
        kept: Ints = rows[self.labelled[rows]]
        return kept

    @property
    def groupings(self) -> Groupings:
        """Each row's group, by each sensitive column and each required intersection."""
        return self.cohort.groupings

    @property
    def people(self) -> Ints | None:
        """A code per row, which is the same for rows that are not independent."""
        return self.cohort.clusters

    @cached_property
    def weights(self) -> Floats | None:
        """How many people each row stands for, with a mean of 1; None if the rows have no weights."""
        return self.objective.on(self.cohort.weights).weights

    def weights_of(self, rows: Ints, factors: Floats | None = None) -> Floats | None:
        """Return the weights for a fit on these rows: their own, times a method's `factors`, with a mean of 1."""
        if self.weights is not None:
            factors = self.weights[rows] if factors is None else factors * self.weights[rows]
        return None if factors is None else factors / (factors.mean() or 1.0)

    def fit(self, rows: Ints, factors: Floats | None = None) -> object:
        """Return the learner, fitted on the labels of these rows. `factors` multiply their weights."""
        factors, rows = None if factors is None else factors[self.labelled[rows]], self.with_labels(rows)
        return self.learner.fit(self.inputs.take(rows).matrix, self.labels[rows], self.weights_of(rows, factors))

    def cross_fit_scores(self, factors: Callable[[Ints], Floats | None]) -> tuple[object, Floats]:
        """Return the learner fitted on all rows, and its out-of-fold scores. `factors` are as for `fit`, by rows."""
        return self.cross_fit(
            lambda rows: self.fit(rows, factors(rows)),
            lambda fitted, rows: self.learner.scores(fitted, self.inputs.take(rows)),
        )

    @property
    def required_groupings(self) -> list[Grouping]:
        """The groupings that some requirement names."""
        return [self.groupings[by] for by in self.criteria.required_by]

    def unseen_groups(self, *, left_out: bool = False) -> list[tuple[str, ...]]:
        """Required groups with no development row, whose rate a rule at level "prediction" cannot set.

        Those that are `left_out` of the limits count only if asked for, since they can keep the plain answer.
        """
        return [
            grouping.groups[code]
            for grouping in self.required_groupings
            for code in np.flatnonzero(grouping.sizes() == 0)
            if left_out or code not in grouping.left_out
        ]

    @property
    def error_costs(self) -> tuple[float, float]:
        """A classifier's cost of a false positive and of a false negative."""
        assert isinstance(self.objective, ErrorCost)
        return self.objective.error_costs(self.labels)

    @property
    def threshold(self) -> float | None:
        """The score above which an unmitigated classifier selects a row; None unless it answers yes or no."""
        return self.learner.threshold(self.objective, self.labels)

    @property
    def class_weights(self) -> Floats:
        """For several classes, a weight for each. The baseline's answer has the highest weight times chance."""
        assert isinstance(self.learner, MulticlassClassifier)
        return self.learner.answer_weights(self.objective, self.labels)

    def sizes_to_judge(self, limit: Limit) -> Ints:
        """Return, per group, the rows on which a limit will be judged; with no gate, as many as there are here."""
        return self.gate.of(limit.constraint, limit.by) if self.gate else self.groupings[limit.by].sizes()

    def rows_behind(self, by: tuple[str, ...], sizes: Ints) -> float:
        """Return the rows that groups of these sizes come from. With probabilities, the sizes count only answers."""
        grouping = self.groupings[by]
        if grouping.probabilities is None:
            return float(sizes.sum())
        return float(sizes.sum() * len(grouping.codes) / max(grouping.sizes().sum(), 1))

    @cached_property
    def undeclared(self) -> tuple[Literal["blanks", "repeats"], ...]:
        """The settings that the rows call for but the user left open, so that the limits must hold the worst way."""
        evidence, settings = self.evidence(self.labels), list[Literal["blanks", "repeats"]]()
        kinds = {kind for limit in self.criteria.limits for kind in evidence.blanks(limit, self.groupings[limit.by])}
        if self.cohort.blanks == "worst_case" and kinds - {"overlap"}:
            settings.append("blanks")
        if any(recounts_of(self.cohort, self.labels)):
            settings.append("repeats")
        return tuple(settings)

    def as_if_declared(self) -> Self:
        """Return the rows as they would count if blanks were declared random, and repeated rows to be people."""
        blanks = self.cohort.blanks
        if "blanks" in self.undeclared:  # only under "sampled" do probabilities of the groups add precision
            blanks = "sampled" if self.memberships else "at_random"
        return replace(self, cohort=replace(self.cohort, blanks=blanks, repeats="people", twins=None))

    def errors(self, outputs: Array) -> Floats:
        """Return each output minus its label."""
        return np.subtract(outputs, self.labels, dtype=float)

    def evidence(self, outputs: Array) -> Evidence:
        """Return the evidence in out-of-sample `outputs`."""
        return self.criteria.task.evidence(self.cohort, outputs)

    @cached_property
    def _judged_by(self) -> tuple[Objective, Array]:
        if self.presumed_labels is None:
            return self.objective, self.labels
        return self.objective.on(self.weights), self.presumed_labels

    def costs(self, outputs: Array) -> Floats:
        """Return what each of these outputs costs."""
        objective, labels = self._judged_by
        return objective.costs(labels, outputs)

    def skill_score(self, baseline: Array) -> SkillScore:
        """Return the scale from the best constant to the `baseline`'s out-of-sample outputs.

        Where test rows follow, any gain will do here: whether it is measurable is left to all the rows together.
        """
        return self._measured(baseline).skill

    def _measured(self, baseline: Array) -> _MeasuredBaseline:
        if id(baseline) not in self._baselines:
            confidence = 0.5 if self.gate else self.criteria.confidence
            skill = SkillScore.of(*self._judged_by, baseline, self.people, confidence)
            self._baselines[id(baseline)] = _MeasuredBaseline(baseline, self.evidence(baseline), skill)
        return self._baselines[id(baseline)]

    @cached_property
    def _baselines(self) -> dict[int, _MeasuredBaseline]:
        """By the id of their outputs, which each keeps alive. Every rule is compared with the same one."""
        return {}

    def broken_guards(self, baseline: Array, outputs: Array, drawn_share: float = 0.0) -> list[BrokenGuard]:
        """Return the guards that a rule with these out-of-sample `outputs` breaks."""
        compared, before = (self.cohort, baseline, outputs, self.criteria), self._measured(baseline)
        drop = self.costs(outputs) - before.skill.baseline
        flags = [] if self.guards.levelling_down == "allow" else levelling_down(*compared, before.evidence)
        return self.guards.broken(drawn_share, float(drop.mean()), volumes_of(*compared), flags)

    def share_selected(self, decisions: Array) -> float:
        """Return the share of the rows that these decisions select."""
        return float(np.average(decisions, weights=self.weights))

    def volume_range(self, baseline: Array) -> tuple[float, float]:
        """Return the least and the most that a repair should select, so that it keeps its volume on other rows too."""
        if self.select_share:
            return self.select_share, self.select_share
        own = self.share_selected(baseline)
        most = self.guards.volume_allowance(Volume(own, own))
        tested = max(starmap(self.rows_behind, self.gate.everyone.items() if self.gate else ()), default=np.inf)
        reach = most - min(most / 2, VOLUME_NOISE / np.sqrt(max(min(len(self.labels), tested), 1)))
        return own - reach, own + reach

    @property
    def select_share(self) -> float | None:
        """The share of rows that every classifier must select, if that is fixed."""
        return self.objective.select_share if isinstance(self.objective, ErrorCost) else None

    def share_to_keep(self, decisions: Array, baseline: Array) -> float | None:
        """Return the share to select in place of these decisions' own; None if theirs is within `volume_range`."""
        (least, most), own = self.volume_range(baseline), self.share_selected(decisions)
        return None if least < own < most else float(np.clip(own, least, most))

    def threshold_on(self, scores: Floats, baseline: Array | None = None) -> float | None:
        """Return `threshold`, moved as far as `select_share` or a `baseline`'s volume demands on these scores."""
        share = self.select_share
        if self.threshold is not None and baseline is not None:
            share = self.share_to_keep(scores > self.threshold, baseline)
        return self.threshold if share is None else self.threshold_for(share, scores)

    def threshold_for(self, share: float, scores: Floats) -> float:
        """Return the threshold that this share of the rows' `scores` are above."""
        return self.thresholds_on(scores)(share)

    def thresholds_on(self, scores: Floats) -> Callable[[float], float]:
        """Like `threshold_for`, as a function of the share, so that the scores are sorted once."""
        values, member = np.unique(np.where(np.isnan(scores), -np.inf, scores), return_inverse=True)
        counts = np.bincount(member, self.weights)
        above = 1 - np.cumsum(counts) / counts.sum()  # tied rows get one decision, so the share may be a little off

        def threshold(share: float) -> float:
            last = int(np.abs(above[:-1] - share).argmin()) if len(values) > 1 else 0
            return float(np.mean(values[last : last + 2]) if np.isfinite(values[last]) else values[-1])

        return threshold

    def plain_rule(self, estimator: object, scores: Floats, baseline: Array | None = None) -> tuple[Rule, Array]:
        """Return the rule that uses a fitted estimator as it is, and its outputs for these out-of-sample `scores`."""
        if (threshold := self.threshold_on(scores, baseline)) is None:
            return self.learner.as_fitted(estimator, scores, self.objective, self.labels)
        return Threshold(estimator, threshold), scores > threshold

    def use_of(self, candidate: "Candidate") -> SensitiveUse:
        """Return a candidate's use of the sensitive columns: its rule's, unless its inputs hold them in any coding."""
        uses = [candidate.sensitive_use]
        if self.learner.reads_sensitive:
            uses.append("prediction")
        if self.reads_features or candidate.sensitive_use == "inferred":
            uses += [each.use for each in self.recodings if each.feature not in candidate.without]
        return max(uses, key=SENSITIVE_USES.index)

    def out_of_fold(self, fit: Callable[[Ints], T], ask: Callable[[T, Ints], Array]) -> Array:
        """Return cross-validated predictions for each row, as `cross_val_predict` does. Callables take row numbers."""
        return self._gather(run_all(self._fold_jobs(fit, ask), self.n_jobs))

    def cross_fit(self, fit: Callable[[Ints], T], ask: Callable[[T, Ints], Array]) -> tuple[T, Array]:
        """Return the fit on all rows, which is the one to serve, and the out-of-fold predictions."""
        jobs: list[Callable[[], object]] = [
            partial(fit, np.arange(len(self.labels))),
            *self._fold_jobs(fit, ask),
        ]
        whole, *answers = run_all(jobs, self.n_jobs)
        return whole, self._gather(answers)  # type: ignore[return-value, arg-type]

    def _fold_jobs(self, fit: Callable[[Ints], T], ask: Callable[[T, Ints], Array]) -> list[Callable[[], Array]]:
        def job(fold: int) -> Array:
            return ask(fit(np.flatnonzero(self.folds != fold)), np.flatnonzero(self.folds == fold))

        return [partial(job, fold) for fold in np.unique(self.folds)]

    def _gather(self, answers: list[Array]) -> Array:
        by_fold = np.concatenate(answers)
        gathered = np.empty_like(by_fold)
        gathered[np.argsort(self.folds, kind="stable")] = by_fold
        return gathered


@dataclass(frozen=True)
class CurvePoint:
    """A rule that is fitted to `limit` with no margin, and its out-of-sample outputs."""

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
    paths: Sequence[Sequence[Candidate]] = ()  # for a scan: each from past parity back towards the baseline

    @property
    def notes(self) -> tuple[str, ...]:
        """The `reasons` in words."""
        return tuple(map(describe_note, self.reasons))

    @property
    def method(self) -> str:
        """The name of the method."""
        return "frontier" if (name := self.candidates[0].method) == CUT_OFF else name


@dataclass(frozen=True)
class Baseline:
    """The model with no mitigation."""

    candidate: Candidate
    estimator: object
    scores: Floats  # out of sample: P(positive), a column of chances per class, or the predicted amount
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
    elif learner.own_rule:
        rule, outputs = learner.own_rule, learner.own_rule.predict(inputs)
    criteria = development.criteria.with_caps_from(development.cohort, outputs)
    return Baseline(Candidate("baseline", "none", rule, outputs), estimator, scores, criteria)
