"""Processor time of fitting, against ExponentiatedGradient."""

from functools import partial

import numpy as np
from fairlearn.reductions import BoundedGroupLoss, ExponentiatedGradient, SquareLoss
from sklearn.linear_model import LinearRegression

from benchmarks import contestants
from benchmarks.data import Rows, adult, compas, cps_wages
from benchmarks.measuring import print_table, timed
from fairness import FairRegressor
from fairness.constraints import PARITIES
from fairness.data.arrays import Array

LIMIT, MAX_LOSS, SPLITS, DRAWS = 0.05, 0.75, 5, 400
REQUIRE = [{"constraint": "bounded_group_loss", "by": "group", "max_loss": MAX_LOSS}]


def main() -> None:
    rows = []
    for name, load in (("Adult", adult), ("COMPAS", compas)):
        fit, _ = load().split(0)
        theirs = {c: timed(partial(contestants.fit_exponentiated_gradient, fit, c, LIMIT))[1] for c in PARITIES}
        for constraint in ("demographic_parity", "equalized_odds"):
            _, ours = timed(
                partial(contestants.fit_evenhand, contestants.learner(), "inferred", fit, constraint, LIMIT)
            )
            rows.append(_row(f"{name}, one fit, {constraint}", ours, theirs[constraint]))
        _, ours = timed(partial(contestants.evenhand_curves, contestants.learner(), fit))
        rows.append(_row(f"{name}, five curves against five points", ours, sum(theirs.values())))
    print_table(["work", "Evenhand, s", "ExponentiatedGradient, s", "times faster"], rows)
    _group_loss()
    _group_loss_holds()


def _row(work: str, ours: float, theirs: float) -> list[str]:
    return [work, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}"]


def _losses(rows: Rows, predictions: Array) -> tuple[float, float]:
    losses = (predictions - rows.y) ** 2
    return losses.mean(), (np.bincount(rows.groups, losses) / np.bincount(rows.groups)).max()


def _reduction(fit: Rows, new: Rows, bound: float) -> list[float]:
    """Its predictors are averaged, which has a lower loss than the draw that it makes itself."""
    moment = BoundedGroupLoss(SquareLoss(fit.y.min(), fit.y.max()), upper_bound=bound)
    model = ExponentiatedGradient(LinearRegression(), moment)
    _, seconds = timed(partial(model.fit, fit.X, fit.y, sensitive_features=fit.groups))
    mean = sum(weight * model.predictors_[at].predict(new.X) for at, weight in model.weights_.items())
    return [seconds, *_losses(new, mean)]


def _group_loss() -> None:
    """CPS 1988 log wages by part-time work. A margin costs overall loss, so the peer also runs without one."""
    results = []
    for seed in range(SPLITS):
        fit, new = cps_wages().split(seed)
        model, seconds = timed(partial(FairRegressor(LinearRegression(), REQUIRE).fit, fit.X, fit.y, fit.groups))
        reached = _losses(fit, model.predict(fit.X))[1]
        ours = [seconds, *_losses(new, model.predict(new.X))]
        results.append([ours, _reduction(fit, new, MAX_LOSS), _reduction(fit, new, reached)])
    names = (
        f"Evenhand, limit {MAX_LOSS}",
        "ExponentiatedGradient, same limit",
        "the same, at the loss Evenhand reached",
    )
    means = np.mean(results, axis=0)
    rows = [
        [name, *(f"{value:.4f}" for value in mean), f"{mean[0] / means[0, 0]:.1f}"]
        for name, mean in zip(names, means, strict=True)
    ]
    print_table(["linear learner", "seconds", "overall loss", "worst group", "time ratio"], rows)


def _group_loss_holds() -> None:
    """A split leaves too few part-time workers to tell, so the file stands for the population and is sampled."""
    data, held = cps_wages(), 0
    for seed in range(DRAWS):
        rows = np.random.default_rng(seed).integers(len(data.y), size=20_000)
        model = FairRegressor(LinearRegression(), REQUIRE).fit(data.X[rows], data.y[rows], data.groups[rows])
        held += _losses(data, model.predict(data.X))[1] <= MAX_LOSS
    print(f"Evenhand's loss limit held in {held} of {DRAWS} draws.")
