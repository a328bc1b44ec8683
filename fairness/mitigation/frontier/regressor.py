"""The frontier method for regressors: up-weight the groups over the limit, and average the fits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize

from fairness.assessment.limits import Limit, loss_bounds
from fairness.assessment.losses import LOSSES
from fairness.assessment.power import round_up
from fairness.assessment.samples import Sample
from fairness.constraints import GROUP_LOSS, Requirement
from fairness.data.arrays import Floats, Ints
from fairness.model.inputs import run_all
from fairness.model.rules import Average
from fairness.results.audit import GroupRowsNeeded, MethodDetails
from fairness.results.wording import figure, group_name
from fairness.training.candidates import Baseline, Candidate, Curve, CurvePoint, Proposal
from fairness.training.development import Development
from fairness.training.objectives import MeanLoss

MAX_FITS = 8
MAX_BOOST = 4.0
CURVE_POINTS = 11
GATE_CHANCE = 0.9
MARGIN_SHARES = (1.6, 1.3, 1.0, 0.85, 0.7, 0.55, 0.4, 0.25, 0.1)  # of the rules that are offered to a gate
# The mix is picked for looking good on these rows, and "new rows" are themselves a finite sample.
VARIANCE_ALLOWANCE = 1.25


@dataclass(frozen=True)
class _Bound:
    """One group under one requirement."""

    check: Limit
    code: int
    rows: Ints

    @property
    def limit(self) -> float:
        assert self.check.bound is not None
        return self.check.bound


class _Search:
    def __init__(self, development: Development, baseline: Baseline) -> None:
        development.learner.weight_name()
        self.development, self.baseline = development, baseline
        self.checks = baseline.criteria.limits
        self.bounds = [
            _Bound(check, int(code), rows)
            for check in self.checks
            for code in development.groupings[check.by].judged
            if len(rows := np.flatnonzero(development.groupings[check.by].codes == code))
        ]
        self.limits = np.array([bound.limit for bound in self.bounds])
        self.pressure = np.zeros(len(self.bounds))
        self.row_weights: list[Floats | None] = [None]
        self.predictions = baseline.scores[None]
        self._served: dict[int, Any] = {0: baseline.estimator}

    def add_fit(self, over: Floats) -> None:
        """Weigh up the bounds with the largest `over` (loss / target), and ease those far under it."""
        size = np.array([len(bound.rows) for bound in self.bounds]) / len(self.development.labels)
        boost = MAX_BOOST ** np.clip(1 + 8 * (over / over.max() - 1), -1, 1)
        floor = np.sqrt(size)  # so that a small group's first boost is felt
        self.pressure = np.maximum((self.pressure + floor / 2) * boost - floor / 2, 0.0)
        weights = np.ones(len(self.development.labels))
        for bound, pressure, share in zip(self.bounds, self.pressure, size, strict=True):
            weights[bound.rows] += pressure / share
        inputs = self.development.inputs
        answers = self.development.out_of_fold(
            partial(self._fit, weights), lambda estimator, rows: inputs.take(rows).numbers(estimator)
        )
        self.row_weights.append(weights)
        self.predictions = np.vstack([self.predictions, answers])

    def _fit(self, weights: Floats, rows: Ints) -> Any:
        return self.development.fit(rows, weights[rows])

    def _scaled(self, errors: Floats, loss: str, rows: Ints) -> Floats:
        """Errors of these rows whose plain mean loss is the weighted one."""
        weights = self.development.weights_of(rows)
        if weights is None:
            return errors[..., rows]
        return errors[..., rows] * (np.sqrt(weights) if loss == "squared" else weights)

    def losses(self, mix: Floats) -> Floats:
        errors = mix @ self.predictions[: len(mix)] - self.development.labels
        kinds = [(str(bound.check.loss), bound.rows) for bound in self.bounds]
        return np.array([LOSSES[loss](self._scaled(errors, loss, rows)).mean() for loss, rows in kinds])

    def _samples(self, mix: Floats) -> list[Sample]:
        evidence = self.development.evidence(mix @ self.predictions[: len(mix)])
        by_check = {check: evidence.samples(check, self.development.groupings[check.by])[0] for check in self.checks}
        return [by_check[bound.check].take(np.array([bound.code])) for bound in self.bounds]

    def margins(self, mix: Floats) -> Floats:
        """What each loss must stay under its limit by, shared among the bounds that are near theirs."""
        development, samples = self.development, self._samples(mix)
        confidence, gate_sizes = development.criteria.pass_confidence, development.gate
        level = confidence if gate_sizes is None else GATE_CHANCE
        here = [replace(sample, effective=sample.effective / VARIANCE_ALLOWANCE) for sample in samples]
        losses = self.losses(mix)
        reach = np.array([loss_bounds(sample, level, level)[2][0] for sample in here]) - losses
        near = max(int((losses + 2 * reach > min(1.0, (losses / self.limits).max()) * self.limits).sum()), 1)
        level = 1 - (1 - level) / near
        margins = []
        for bound, sample, loss in zip(self.bounds, here, losses, strict=True):
            gate = 0.0
            if gate_sizes is not None:
                growth = max(gate_sizes.labelled[bound.check.by][bound.code], 1) / len(bound.rows)
                on_test = sample.effective * VARIANCE_ALLOWANCE * growth
                gate = loss_bounds(replace(sample, effective=on_test), confidence, confidence)[2][0] - loss
                sample = replace(sample, effective=1 / (1 / sample.effective + 1 / on_test))
            margins.append(gate + loss_bounds(sample, level, level)[2][0] - loss)
        return np.array(margins)

    def best_mix(self, targets: Floats, scales: Floats) -> Floats:
        """Least overall loss with each group's under its target; failing that, least (loss - target) / scale."""
        fits, labels = len(self.predictions), self.development.labels
        if fits == 1:
            return np.ones(1)
        errors = self.predictions - labels
        assert isinstance(self.development.objective, MeanLoss)
        parts: list[tuple[Ints, str]] = [(np.arange(len(labels)), self.development.objective.loss)]
        parts += [(bound.rows, str(bound.check.loss)) for bound in self.bounds]
        measures = [_measure(self._scaled(errors, loss, rows), loss) for rows, loss in parts]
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
            own = np.array([bound.check == check for bound in self.bounds])
            loose = 1e3 * self.losses(np.ones(1)).max() + self.limits
            tightest = self.losses(self.best_mix(np.where(own, 0.0, loose), self.limits))[own].max()
            targets = np.linspace(self.losses(np.ones(1))[own].max(), tightest, CURVE_POINTS)
            mixes = [self.best_mix(np.where(own, target, loose), self.limits) for target in targets]
            curves.append(Curve(GROUP_LOSS, check.by, tuple(map(self.point, targets.tolist(), mixes))))
        return tuple(curves)

    def explain(self, mix: Floats) -> tuple[str, MethodDetails]:
        losses, margins = self.losses(mix), self.margins(mix)
        worst = int(((losses + margins) / self.limits).argmax())
        bound = self.bounds[worst]
        group = list(self.development.groupings[bound.check.by].groups[bound.code])
        subject = f"{GROUP_LOSS} by {' and '.join(bound.check.by)} (max_loss {bound.limit:g})"
        attainable = float(f"{1.005 * (losses + margins)[worst]:.3g}")
        requirement = Requirement(constraint=GROUP_LOSS, by=bound.check.by, loss=bound.check.loss, max_loss=bound.limit)
        details = MethodDetails(assured=False, attainable=[requirement.with_limit(attainable)])
        best = (
            f"The best attainable loss for {group_name(group)} is about {figure(losses[worst])}, "
            f"and this data could show a limit of {figure(attainable)}."
        )
        if losses[worst] >= bound.limit:
            details = details.but(out_of_reach=[requirement])
            return f"Out of reach: no model meets {subject}. {best}", details
        sizes = self.development.gate
        now = len(bound.rows) + (int(sizes.labelled[bound.check.by][bound.code]) if sizes else 0)
        rows = round_up(now * (margins[worst] / (bound.limit - losses[worst])) ** 2)
        needed = GroupRowsNeeded(by=list(bound.check.by), group=group, group_rows=rows, group_rows_now=now)
        details = details.but(rows_needed=needed)
        need = f"It would take about {rows:,} rows of {group_name(group)} (now {now:,})."
        return f"The data is too small to be confident that a model meets {subject}. {need} {best}", details


def _measure(errors: Floats, loss: str) -> Callable[[Floats], tuple[float, Floats]]:
    """The mean loss of a mix of fits, and its gradient."""
    if loss == "squared":
        products = errors @ errors.T / errors.shape[1]
        return lambda mix: (float(mix @ products @ mix), 2 * products @ mix)
    return lambda mix: (float(np.abs(mix @ errors).mean()), errors @ np.sign(mix @ errors) / errors.shape[1])


def fit_regressor(development: Development, baseline: Baseline) -> Proposal:
    """Return averages of reweighted fits: a line of them, with curves, where a gate follows; else the best one.

    The best has the least overall loss among those whose group losses should hold on new rows.
    """
    search = _Search(development, baseline)
    mix, assured = search.search(search.limits)
    notes, details = tuple[str, ...](), MethodDetails(assured=True)
    if not assured:
        note, details = search.explain(mix)
        notes = (note,)
    mixes, curves = [mix], tuple[Curve, ...]()
    if development.gate:
        curves, margins = search.curves(), search.margins(mix)
        mixes += [search.best_mix(search.limits - share * margins, search.limits) for share in MARGIN_SHARES]
    points = [search.point(None, each) for each in mixes]
    candidates = [Candidate("frontier", "training", point.rule, point.out_of_sample) for point in points]
    return Proposal(candidates, notes, curves, details)
