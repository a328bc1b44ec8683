"""Fairlearn's methods, and our limits in their terms: they take one constraint, and bound it against the whole."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.base import BaseEstimator, clone

from fairness.assessment.limits import Limit, loss_bounds
from fairness.assessment.samples import Sample
from fairness.constraints import GROUP_LOSS
from fairness.data.arrays import Array, Bools, Floats, Ints
from fairness.data.groups import Grouping
from fairness.mitigation.reweighting import LagrangianCosts, RefitPath
from fairness.model.inputs import one_thread, steady
from fairness.model.rules import Decorrelated, GroupThresholds, Rule
from fairness.model.scorer import one_hot
from fairness.results.assessment import Reason
from fairness.results.reasons import MethodNotApplicableError, reason
from fairness.training.binning import binned_for
from fairness.training.development import Baseline, Candidate, Development, Proposal
from fairness.training.objectives import ErrorCost

MOMENTS = {
    "demographic_parity": "DemographicParity",
    "true_positive_rate_parity": "TruePositiveRateParity",
    "false_positive_rate_parity": "FalsePositiveRateParity",
    "equalized_odds": "EqualizedOdds",
    "error_rate_parity": "ErrorRateParity",
}
SEARCH_ROWS = 6000
ROWS_PER_GROUP = 500
SEARCH_ROUNDS = 8
GRID_SIZE = 15
MAX_GROUPS = 8
THRESHOLD_CONSTRAINTS = (
    "demographic_parity",
    "true_positive_rate_parity",
    "false_positive_rate_parity",
    "equalized_odds",
)


@dataclass(frozen=True)
class Target:
    """The requirement that a one-constraint method works on, tightened to leave room for the gate's margin."""

    limit: Limit
    grouping: Grouping
    samples: list[Sample]  # as the limit compares them
    bound: float  # the tightened one
    reasons: tuple[Reason, ...]
    counted: Bools  # the rows that the limit is measured on
    labels: Array  # with the baseline's decision for a row that has none

    def rows(self, among: Ints) -> Ints:
        """Return those of the rows that count in a compared group; Fairlearn has no place for others."""
        return among[self.counted[among]]

    def as_gap(self) -> float:
        """Return the limit as a gap; a ratio is converted at the overall rate."""
        if self.limit.measure == "gap":
            return self.bound
        rates = [np.average(each.mean, weights=each.size) for each in self.samples]
        return float((1 - self.bound) * min(rates))


def choose_target(development: Development, baseline: Baseline, supported: Any = None) -> Target:
    """Of the requirements on `supported` constraints, the one that the plain model misses by most."""
    evidence, limits = development.evidence(baseline.outputs), baseline.criteria.limits
    options, labels = [], np.where(development.labelled, development.labels, baseline.outputs)
    for limit in limits:
        grouping = development.groupings[limit.by]
        every = evidence.samples(limit, grouping)
        samples = [part.sample for part in limit.parts(every, grouping, least_groups=2)]
        is_supported = limit.constraint in (supported or (*MOMENTS, GROUP_LOSS)) and not limit.within
        if is_supported and len(samples) == len(every):
            miss, bound = _miss_and_bound(limit, samples, development)
            alone = reason("one_constraint", constraint=limit.constraint, by=limit.by)
            counted = np.isin(grouping.codes, grouping.judged) & (
                development.labelled | (not limit.definition.needs_labels)
            )
            reasons = (alone,) if len(limits) > 1 else ()
            options.append((miss, Target(limit, grouping, samples, bound, reasons, counted, labels)))
    if not options:
        named = [{"constraint": limit.constraint, "within": limit.within} for limit in limits]
        raise MethodNotApplicableError(reason("unsupported_limits", limits=named))
    return max(options, key=lambda option: option[0])[1]


def _miss_and_bound(limit: Limit, samples: list[Sample], development: Development) -> tuple[float, float]:
    assert limit.bound is not None
    confidence = limit.confidence
    growth = development.sizes_to_judge(limit).sum() / development.groupings[limit.by].sizes().sum()
    # The gate's own margin, and about as much again for the luck of the test rows.
    widen = 2 / np.sqrt(max(growth, 1e-6))
    if limit.measure == "loss":
        mean, _, high = loss_bounds(samples[0], confidence, confidence)
        margin = widen * (high - mean)[mean.argmax()]
        return float(mean.max() / limit.bound), float(max(limit.bound - margin, 0.8 * limit.bound))
    misses, shares = [], []
    for sample in samples:
        form = limit.inequalities(sample)
        even = form.side(np.full(len(sample.size), np.average(sample.mean, weights=sample.size)))
        room = np.maximum(form.bound - even, 1e-9)
        misses.append(((form.side(sample.mean) - even) / room).max())
        shares.append((1 - widen * form.margin(sample.mean, sample.effective, ndtri(confidence)) / room).min())
    share = float(max(min(shares), 0.2))
    return float(max(misses)), share * limit.bound if limit.measure == "gap" else 1 - share * (1 - limit.bound)


def difference_bound(gap: float, sizes: list[Floats], against: str = "groups") -> float:
    """Return the bound under which Fairlearn keeps groups within `gap` of each other.

    Fairlearn bounds each group's distance from the overall rate, so two groups can be twice that apart.
    """
    if against == "overall":
        return gap
    return float(min(gap * (size.max() / size.sum() if len(size) == 2 else 0.5) for size in sizes))


def make_moment(target: Target, labels: Array) -> Any:
    """Return Fairlearn's constraint object for the target."""
    from fairlearn import reductions  # slow to import, and most audits' winner does not need it

    limit = target.limit
    if limit.measure == "loss":
        # The losses clip to their range, so it is made wider than any prediction.
        low, high = labels.min() - np.ptp(labels), labels.max() + np.ptp(labels)
        losses = {
            "squared": reductions.SquareLoss(low, high),
            "absolute": reductions.AbsoluteLoss(low, high),
            "zero_one": reductions.ZeroOneLoss(),
        }
        return reductions.BoundedGroupLoss(losses[str(limit.loss)], upper_bound=target.bound)
    moment = getattr(reductions, MOMENTS[limit.constraint])
    if limit.measure == "ratio" and not limit.flips(target.samples[0].counts_selections):
        return moment(ratio_bound=target.bound if limit.against == "overall" else float(np.sqrt(target.bound)))
    sizes = [sample.size for sample in target.samples]
    return moment(difference_bound=difference_bound(target.as_gap(), sizes, limit.against))


def fit_exponentiated_gradient(development: Development, baseline: Baseline) -> Proposal:
    """Offer a line of models for the requirement that the baseline misses by most.

    The reduction's own answer is a mixture that decides many rows by a draw, and costs dozens of fits per fold. So it
    runs once, on a sample, to find the constraint's multipliers, and single models are fitted on those.
    """
    development.learner.weight_name()
    target = choose_target(development, baseline)
    rows = target.rows(np.arange(len(development.labels)))
    # The development rows are in the order of their hashes, so the first are a fair sample.
    sample = rows[: max(SEARCH_ROWS, ROWS_PER_GROUP * len(target.grouping.judged))]
    prices = _lagrangian_costs(target, development, rows, _multipliers(target, development, sample))
    return Proposal(RefitPath("exponentiated_gradient", prices, development, baseline).candidates(), target.reasons)


def _multipliers(target: Target, development: Development, rows: Ints) -> pd.Series:
    """The multipliers of the reduction's predictors, averaged with their weights."""
    from fairlearn.reductions import ErrorRate, ExponentiatedGradient

    learner, labels = development.learner, target.labels
    # Its step size and stopping rule assume losses of order 1.
    scale, tolerance = 1.0, None
    if target.limit.loss_cap is not None:
        scale, tolerance = target.bound, 0.005 * target.bound
    objective = None
    if target.limit.measure != "loss":
        false_positive, false_negative = _relative_costs(development)
        objective = ErrorRate(costs={"fp": false_positive, "fn": false_negative})
    search = ExponentiatedGradient(
        learner.estimator,
        make_moment(target, labels),
        objective=objective,
        max_iter=SEARCH_ROUNDS,
        eta0=2.0 / scale,
        nu=tolerance,
        sample_weight_name=learner.weight_name(),
    )
    matrix = binned_for(learner.estimator, development.inputs.take(rows).matrix)
    with one_thread():
        search.fit(matrix, labels[rows], sensitive_features=target.grouping.codes[rows])
    return search.lambda_vecs_ @ search.weights_[search.lambda_vecs_.columns]


def _lagrangian_costs(target: Target, development: Development, rows: Ints, multipliers: pd.Series) -> LagrangianCosts:
    labels, moment = target.labels, make_moment(target, target.labels)
    moment.load_data(np.zeros((len(rows), 1)), labels[rows], sensitive_features=target.grouping.codes[rows])
    penalty: Floats = np.zeros(len(labels))
    penalty[rows] = moment.signed_weights(multipliers.reindex(moment.index, fill_value=0.0))
    if development.threshold is None:
        return LagrangianCosts(np.ones(len(labels)), penalty)
    if target.limit.measure == "loss":  # weights on errors, which become savings from selecting
        return LagrangianCosts(2.0 * labels - 1, penalty * (2.0 * labels - 1))
    false_positive, false_negative = _relative_costs(development)
    return LagrangianCosts(np.where(labels == 1, false_negative, -false_positive), penalty)


def _relative_costs(development: Development) -> tuple[float, float]:
    false_positive, false_negative = development.error_costs
    largest = max(false_positive, false_negative)
    return false_positive / largest, false_negative / largest


def fit_grid_search(development: Development, baseline: Baseline) -> Proposal:
    """Return a candidate for each point of a grid of multipliers, judged out of sample and not by Fairlearn."""
    from fairlearn.reductions import GridSearch

    inputs, learner = development.inputs, development.learner
    weight_name, target = learner.weight_name(), choose_target(development, baseline)
    labels, codes = target.labels, target.grouping.codes
    if development.select_share:
        raise MethodNotApplicableError(reason("select_share"))
    if len(target.grouping.judged) > MAX_GROUPS:
        raise MethodNotApplicableError(reason("too_many_groups", allowed=MAX_GROUPS))
    # A multiplier beyond a group's share of the rows turns all of its labels one way.
    reach = 1.0 if target.limit.measure == "loss" else min(s.size.min() for s in target.samples) / len(labels) * 2

    def fit_rows(rows: Ints) -> list[Rule]:
        rows = target.rows(rows)
        rows = rows[np.lexsort((labels[rows], codes[rows]))]  # its grid follows the order in which groups appear
        moment = make_moment(target, labels)
        fitted = GridSearch(
            learner.estimator, moment, grid_size=GRID_SIZE, grid_limit=reach, sample_weight_name=weight_name
        )
        with one_thread():
            fitted.fit(
                binned_for(learner.estimator, inputs.take(rows).matrix), labels[rows], sensitive_features=codes[rows]
            )
        return [learner.ensemble((predictor,), np.ones(1)) for predictor in fitted.predictors_]

    def ask(rules: list[Rule], rows: Ints) -> Array:
        held_out = inputs.take(rows)
        return np.column_stack([rule.predict(held_out) for rule in rules])

    rules, outputs = development.cross_fit(fit_rows, ask)
    candidates = [Candidate("grid_search", "training", rule, outputs[:, at]) for at, rule in enumerate(rules)]
    return Proposal(candidates, target.reasons)


class _Scores(BaseEstimator):  # type: ignore[misc]
    """Hands the optimizer scores that already exist."""

    def fit(self, scores: Floats, labels: Array) -> "_Scores":
        self.fitted_ = True
        return self

    def predict(self, scores: Floats) -> Floats:
        return scores[:, 0]


def fit_threshold_optimizer(development: Development, baseline: Baseline) -> Proposal:
    """Find two thresholds per group on the out-of-fold scores, for the requirement that the baseline misses most."""
    from fairlearn.postprocessing import ThresholdOptimizer

    objective = development.objective
    assert isinstance(objective, ErrorCost)
    if objective.metric == "cost" and objective.source != "cut_off":
        raise MethodNotApplicableError(reason("error_costs"))
    if objective.metric == "cost":  # it takes no costs, so it gets the accuracy that is nearest to the cut-off's
        wanted = objective.threshold(development.labels)
        nearest = (each.on(objective.weights) for each in (ErrorCost("accuracy"), ErrorCost("balanced_accuracy")))
        objective = min(nearest, key=lambda each: abs(each.threshold(development.labels) - wanted))
    if development.select_share:
        raise MethodNotApplicableError(reason("select_share"))
    target = choose_target(development, baseline, THRESHOLD_CONSTRAINTS)
    labels, codes, scores = target.labels, target.grouping.codes, baseline.scores
    constraint = target.limit.constraint

    def fit_rows(rows: Ints) -> GroupThresholds:
        rows = target.rows(rows)
        for code in np.unique(codes[rows]):
            if np.ptp(labels[rows[codes[rows] == code]]) == 0:
                raise MethodNotApplicableError(reason("one_label", groups=[target.grouping.groups[code]]))
        optimizer = ThresholdOptimizer(
            estimator=_Scores(),
            constraints=constraint,
            objective=f"{objective.metric}_score",
            predict_method="predict",
            tol=None if constraint == "equalized_odds" else target.as_gap(),
        ).fit(scores[rows, None], labels[rows], sensitive_features=codes[rows])
        found = optimizer.interpolated_thresholder_.interpolation_dict
        plain = (0.0, [1.0, 0.0], [1.0, 1.0], [development.threshold or 0.5] * 2)
        table = [_steps(found[code]) if code in found else plain for code in range(len(target.grouping.groups) + 1)]
        return GroupThresholds(baseline.estimator, target.grouping.by, *map(np.array, zip(*table, strict=True)))

    def ask(rule: GroupThresholds, rows: Ints) -> Array:
        return development.inputs.draws[rows] < steady(rule.chance_at(scores[rows], codes[rows]))

    rule, decisions = development.cross_fit(fit_rows, ask)
    return Proposal([Candidate("threshold_optimizer", "prediction", rule, decisions)], target.reasons)


def _steps(found: Any) -> tuple[float, list[float], list[float], list[float]]:
    ignore = found.get("p_ignore", 0.0)
    operations = found.operation0, found.operation1
    return (
        float(ignore * found.get("prediction_constant", 0.0)),
        [float((1 - ignore) * chance) for chance in (found.p0, found.p1)],
        [1.0 if operation.operator == ">" else -1.0 for operation in operations],
        [float(np.clip(operation.threshold, -1.0, 2.0)) for operation in operations],  # JSON has no infinity
    )


def fit_correlation_remover(development: Development, baseline: Baseline) -> Proposal:
    """Train the learner on features less each group's mean shift. It reads the group to predict."""
    from fairlearn.preprocessing import CorrelationRemover

    inputs, labels, learner = development.inputs, development.labels, development.learner
    if learner.dense_encoder is None:
        raise MethodNotApplicableError(reason("needs_encoded_features", cause=learner.fixed or reason("raw_columns")))
    groupings = development.required_groupings
    widths = [len(grouping.groups) for grouping in groupings]
    threshold = development.threshold

    def fit_rows(rows: Ints) -> Decorrelated:
        encoder = clone(learner.dense_encoder)
        matrix = encoder.fit_transform(inputs.take(rows).matrix)
        members = np.hstack([one_hot(g.codes[rows], width) for g, width in zip(groupings, widths, strict=True)])
        remover = CorrelationRemover(sensitive_feature_ids=list(range(sum(widths)))).fit(np.hstack([members, matrix]))
        # Its projection, as a table of shifts: looking one up gives the same bits in any batch.
        cuts = np.cumsum(widths)[:-1]
        shifts = tuple(
            (np.eye(len(mean) + 1, len(mean)) - mean) @ beta
            for mean, beta in zip(np.split(remover.sensitive_mean_, cuts), np.split(remover.beta_, cuts), strict=True)
        )
        for grouping, shift in zip(groupings, shifts, strict=True):
            matrix = matrix - shift[grouping.codes[rows]]
        known = development.labelled[rows]
        estimator = replace(learner, estimator=learner.dense_estimator).fit(matrix[known], labels[rows][known])
        return Decorrelated(encoder, tuple(grouping.by for grouping in groupings), shifts, estimator, threshold)

    rule, scores = development.cross_fit(fit_rows, lambda rule, rows: rule.score(inputs.take(rows)))
    rule = replace(rule, threshold=development.threshold_on(scores, baseline.outputs))
    outputs = scores if rule.threshold is None else scores > rule.threshold
    return Proposal([Candidate("correlation_remover", "prediction", rule, outputs)])
