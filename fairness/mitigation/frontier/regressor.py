"""The frontier method for regressors: up-weight the groups over the limit, and average the fits."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize

from fairness.assessment.limits import Limit
from fairness.assessment.losses import LOSSES
from fairness.constraints import GROUP_LOSS, Requirement
from fairness.data.arrays import Floats, Ints
from fairness.mitigation.frontier.margins import GroupLoss, Margin, allowing_for_undeclared, growth_needed
from fairness.model.inputs import run_all
from fairness.model.rules import Average
from fairness.results.audit import MethodDetails
from fairness.results.reasons import reason
from fairness.training.corrected import corrected
from fairness.training.development import Baseline, Candidate, Curve, CurvePoint, Development, Proposal
from fairness.training.objectives import MeanLoss

MAX_FITS = 8
MAX_BOOST = 4.0
CURVE_POINTS = 11
PASS_CHANCE = 0.9  # with which a model counts as likely to pass on held-out rows
MARGIN_SHARES = (1.6, 1.3, 1.0, 0.85, 0.7, 0.55, 0.4, 0.25, 0.1)  # of the rules that are offered to a gate


class _Search:
    def __init__(self, development: Development, baseline: Baseline, margin: Margin) -> None:
        development.learner.weight_name()
        self.development, self.margin = development, margin
        self.checks = baseline.criteria.limits
        self.bounds = [
            GroupLoss(check, int(code), rows)
            for check in self.checks
            for code in development.groupings[check.by].judged
            if len(rows := np.flatnonzero(development.groupings[check.by].codes == code))
        ]
        # Where groups are known as probabilities, the answers are weighed up alike for every fit.
        evidence = development.evidence(baseline.outputs)
        cohorts = {check: corrected(evidence, check).cohort for check in self.checks}
        self._factors = {check: own.post_strata.factors for check, own in cohorts.items() if own.post_strata}
        self.limits = np.array([bound.limit.bound for bound in self.bounds])
        self.pressure = np.zeros(len(self.bounds))
        self.row_weights: list[Floats | None] = [None]
        self.predictions = baseline.scores[None]
        self._served: dict[int, Any] = {0: baseline.estimator}

    def add_fit(self, over: Floats) -> None:
        """Weigh up the bounds with the largest `over` (loss / target), and ease those far under it."""
        members = list(map(self._members, self.bounds))
        size = np.mean(members, axis=1)
        boost = MAX_BOOST ** np.clip(1 + 8 * (over / over.max() - 1), -1, 1)
        floor = np.sqrt(size)  # so that a small group's first boost is felt
        self.pressure = np.maximum((self.pressure + floor / 2) * boost - floor / 2, 0.0)
        weights = np.ones(len(self.development.labels))
        for own, pressure, share in zip(members, self.pressure, size, strict=True):
            weights += own * pressure / share
        inputs = self.development.inputs
        answers = self.development.out_of_fold(
            partial(self._fit, weights), lambda estimator, rows: inputs.take(rows).numbers(estimator)
        )
        self.row_weights.append(weights)
        self.predictions = np.vstack([self.predictions, answers])

    def _members(self, bound: GroupLoss) -> Floats:
        by, development = bound.limit.by, self.development
        if by in development.memberships:
            return development.memberships[by][:, bound.code]
        return np.equal(development.groupings[by].codes, bound.code).astype(float)

    def _fit(self, weights: Floats, rows: Ints) -> Any:
        return self.development.fit(rows, weights[rows])

    def _scaled(self, errors: Floats, loss: str, rows: Ints, limit: Limit | None = None) -> Floats:
        """Errors of these rows whose plain mean loss is the weighted one."""
        weights = self.development.weights_of(rows, self._factors[limit][rows] if limit in self._factors else None)
        if weights is None:
            return errors[..., rows]
        return errors[..., rows] * (np.sqrt(weights) if loss == "squared" else weights)

    def losses(self, mix: Floats) -> Floats:
        errors = mix @ self.predictions[: len(mix)] - self.development.labels
        kinds = [(str(bound.limit.loss), bound.rows, bound.limit) for bound in self.bounds]
        return np.array([LOSSES[kind[0]](self._scaled(errors, *kind)).mean() for kind in kinds])

    def _margin_parts(self, mix: Floats) -> tuple[Floats, Floats]:
        evidence = self.development.evidence(mix @ self.predictions[: len(mix)])
        return self.margin.for_losses(evidence, self.bounds, self.losses(mix))

    def margins(self, mix: Floats) -> Floats:
        """What each loss must stay under its limit by."""
        sampling, allowance = self._margin_parts(mix)
        return sampling + allowance

    def best_mix(self, targets: Floats, scales: Floats) -> Floats:
        """Least overall loss with each group's under its target; failing that, least (loss - target) / scale."""
        fits, labels = len(self.predictions), self.development.labels
        if fits == 1:
            return np.ones(1)
        errors = self.predictions - labels
        assert isinstance(self.development.objective, MeanLoss)
        parts: list[tuple[str, Ints, Limit | None]] = [(self.development.objective.loss, np.arange(len(labels)), None)]
        parts += [(str(bound.limit.loss), bound.rows, bound.limit) for bound in self.bounds]
        measures = [_measure(self._scaled(errors, *part), part[0]) for part in parts]
        unit = max(measures[0](np.eye(fits)[0])[0], 1e-300)
        penalty = 200.0

        def cost(x: Floats) -> tuple[float, Floats]:
            value, slope = measures[0](x[:-1])
            return value / unit + penalty * x[-1], np.r_[slope / unit, penalty]

        def slack(x: Floats) -> Any:
            return (targets - np.array([measure(x[:-1])[0] for measure in measures[1:]])) / scales + x[-1]

        def slack_slopes(x: Floats) -> Any:
            slopes = np.array([measure(x[:-1])[1] for measure in measures[1:]])
            return np.c_[-slopes / scales[:, None], np.ones(len(scales))]

        start = np.r_[np.full(fits, 1 / fits), 0.0]
        start[-1] = max(-slack(start).min(), 0.0)
        result = minimize(
            cost, start, jac=True, method="SLSQP", bounds=[(0, 1)] * fits + [(0, None)],
            constraints=[
                {"type": "ineq", "fun": slack, "jac": slack_slopes},
                {"type": "eq", "fun": lambda x: x[:-1].sum() - 1, "jac": lambda x: np.r_[np.ones(fits), 0.0]},
            ],
            options={"ftol": 1e-8, "maxiter": 60},
        )  # fmt: skip
        mix = np.where(result.x[:-1] > 1e-6, result.x[:-1], 0.0)
        normalised: Floats = mix / mix.sum()
        return normalised

    def search(self, limits: Floats) -> tuple[Floats, bool]:
        """Add fits until a mix meets `limits` with margins, or the worst group stops improving."""
        mix, worst = np.eye(len(self.predictions))[0], np.inf
        while True:
            margins, met = self.margins(mix), None
            for _ in range(4):  # the margins shrink with the losses, so the first mix that holds gives up too much
                if (self.losses(mix) + margins <= limits).all():
                    met = mix
                    if mix[0] == 1 or (self.losses(mix) + 1.1 * margins > limits).any():
                        break
                mix = self.best_mix(limits - 1.02 * margins, self.limits)
                previous, margins = margins, self.margins(mix)
                if (self.losses(mix) + previous > limits).any():
                    break
            if (self.losses(mix) + margins <= limits).all():
                return mix, True
            if met is not None:
                return met, True
            over = (self.losses(mix) + margins) / self.limits
            if len(self.predictions) >= MAX_FITS or over.max() > worst * 0.997:
                return mix, False
            worst = float(over.max())
            self.add_fit(over)
            mix = np.r_[mix, 0.0]

    def point(self, limit: float | None, mix: Floats) -> CurvePoint:
        """Only the fits that a mix uses are refitted on all rows."""
        used = np.flatnonzero(mix).tolist()
        new = [fit for fit in used if fit not in self._served]
        rows = np.arange(len(self.development.labels))
        jobs = [partial(self._fit, np.asarray(self.row_weights[fit]), rows) for fit in new]
        self._served |= zip(new, run_all(jobs, self.development.n_jobs), strict=True)
        rule = Average(tuple(self._served[fit] for fit in used), mix[used])
        return CurvePoint(limit, rule, mix @ self.predictions[: len(mix)])

    def curves(self) -> tuple[Curve, ...]:
        self.search(0 * self.limits)
        curves = []
        for check in {check.by: check for check in reversed(self.checks)}.values():
            own = np.array([bound.limit == check for bound in self.bounds])
            loose = 1e3 * self.losses(np.ones(1)).max() + self.limits
            tightest = self.losses(self.best_mix(np.where(own, 0.0, loose), self.limits))[own].max()
            targets = np.linspace(self.losses(np.ones(1))[own].max(), tightest, CURVE_POINTS)
            mixes = [self.best_mix(np.where(own, target, loose), self.limits) for target in targets]
            curves.append(Curve(GROUP_LOSS, check.by, tuple(map(self.point, targets.tolist(), mixes))))
        return tuple(curves)

    def propose(self, mixes: list[Floats], assured: bool) -> Proposal:
        """These mixes as candidates, with what stands in the way of the first unless it is `assured`."""
        points = [self.point(None, mix) for mix in mixes]
        candidates = [Candidate("frontier", "training", point.rule, point.out_of_sample) for point in points]
        if assured:
            return Proposal(candidates, details=MethodDetails(assured=True))
        losses, (sampling, allowance) = self.losses(mixes[0]), self._margin_parts(mixes[0])
        ceilings = losses + sampling + allowance
        worst = int((ceilings / self.limits).argmax())
        limit, code, _ = self.bounds[worst]
        grouping, attainable = self.development.groupings[limit.by], float(f"{1.005 * ceilings[worst]:.3g}")
        requirement = Requirement(constraint=GROUP_LOSS, by=limit.by, loss=limit.loss, max_loss=limit.bound)
        details = MethodDetails(assured=False, attainable=[requirement.with_limit(attainable)])
        best = reason("attainable_loss", group=grouping.groups[code], loss=losses[worst], limit=attainable)
        if losses[worst] >= self.limits[worst]:
            cause = reason("loss_out_of_reach", by=limit.by, limit=limit.bound)
            return Proposal(candidates, (cause, best), details=details.but(out_of_reach=[requirement]))
        need = self.margin.rows_needed(grouping, code, growth_needed(sampling, allowance, self.limits - losses)[worst])
        cause = reason(
            "loss_too_few_rows",
            by=limit.by,
            limit=limit.bound,
            group=need.group,
            rows=need.group_rows,
            now=need.group_rows_now,
        )
        return Proposal(candidates, (cause, best), details=details.but(rows_needed=need))


def _measure(errors: Floats, loss: str) -> Callable[[Floats], tuple[float, Floats]]:
    """The mean loss of a mix of fits, and its gradient."""
    if loss == "squared":
        products = errors @ errors.T / errors.shape[1]
        return lambda mix: (float(mix @ products @ mix), 2 * products @ mix)
    return lambda mix: (float(np.abs(mix @ errors).mean()), errors @ np.sign(mix @ errors) / errors.shape[1])


def propose_regressors(development: Development, baseline: Baseline) -> Proposal:
    """Return a line of averages of reweighted fits to test on held-out rows, and their trade-off curves."""
    margin = Margin.for_held_out_rows(development, PASS_CHANCE)

    def propose(rows: Development) -> Proposal:
        search = _Search(rows, baseline, margin)
        mix, assured = search.search(search.limits)
        curves, margins = search.curves(), search.margins(mix)
        others = [search.best_mix(search.limits - share * margins, search.limits) for share in MARGIN_SHARES]
        return replace(search.propose([mix, *others], assured), curves=curves)

    return allowing_for_undeclared(propose, development, margin)


def best_regressor(development: Development, baseline: Baseline) -> Proposal:
    """Return the average of reweighted fits with the least loss among those whose limits should hold on new rows."""
    margin = Margin.for_new_rows(development)

    def propose(rows: Development) -> Proposal:
        search = _Search(rows, baseline, margin)
        mix, assured = search.search(search.limits)
        return search.propose([mix], assured)

    return allowing_for_undeclared(propose, development, margin)
