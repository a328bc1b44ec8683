"""The repair of classes and amounts against LinearPost and EquiPy, its speed, and its trial on yes-or-no decisions.

Each peer gets the same learner and three-fold out-of-sample scores. It leaves no margin, so the two are compared at
an equal gap on the same new rows, between several settings of one of them.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import linprog
from scipy.stats import ks_2samp
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import cross_val_predict

from benchmarks import contestants
from benchmarks.data import Rows, acs_marital_status, adult, compas, cps_wages, student_dropout
from benchmarks.measuring import gap, mean_and_error, print_table, timed
from fairness import FairRegressor
from fairness.assessment.criteria import Criteria
from fairness.assessment.task import CLASSIFICATION, MULTICLASS
from fairness.constraints import Requirement, SensitiveUse
from fairness.data.arrays import Array
from fairness.mitigation import frontier, pricing
from fairness.mitigation.frontier.margins import Margin
from fairness.mitigation.pricing.inequalities import blocks_of
from fairness.mitigation.pricing.menus import Menu
from fairness.mitigation.pricing.proposals import CURVE_SHARES, LINE_SHARES, menu_of
from fairness.mitigation.pricing.search import PriceSearch
from fairness.model.rules import Rule
from fairness.training.development import train_baseline
from fairness.training.learners import MulticlassClassifier
from fairness.training.objectives import ClassError

SPLITS, YES_NO_DRAWS = 5, 10
TOLERANCES = (0.001, 0.04, 0.08)
BLENDS = (0.0, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6)


def _parity(limit: float) -> list[dict[str, object]]:
    return [{"constraint": "demographic_parity", "by": "group", "max_gap": limit}]


def _class_gap(rows: Rows, answers: Array) -> float:
    shares = pd.crosstab(rows.groups, answers, normalize="index").to_numpy()
    return float(np.ptp(shares, axis=0).max())


def linear_post(chances: Array, groups: Array, tolerance: float) -> Array:
    """Return the prices of LinearPost (Xian and Zhao, arXiv 2405.04025) for parity, by group and class.

    They are the duals of a linear program over every row's answer, in which each group's share of each class is within
    half the tolerance of a common one. `groups` has each row's chance of each group.
    """
    (rows, classes), width = chances.shape, groups.shape[1]
    shares = sparse.kron(groups.T / groups.mean(axis=0)[:, None], sparse.eye(classes))
    sides = sparse.hstack([shares, -sparse.kron(np.ones((width, 1)), sparse.eye(classes))])
    each_row = sparse.hstack([sparse.kron(sparse.eye(rows), np.ones((1, classes))), sparse.csr_array((rows, classes))])
    found = linprog(
        np.r_[-chances.ravel(), np.zeros(classes)], sparse.vstack([sides, -sides]),
        np.full(2 * width * classes, rows * tolerance / 2), each_row, np.ones(rows), method="highs-ipm",
    )  # fmt: skip
    above, below = -found.ineqlin.marginals.reshape(2, width, classes)
    return (above - below) / groups.mean(axis=0)[:, None]


def _chances(fit: Rows, new: Rows, target: Array) -> tuple[Array, Array]:
    learner = contestants.Remembered()
    by_fold = cross_val_predict(learner, fit.X, target, cv=3, method="predict_proba")
    return by_fold, learner.fit(fit.X, target).predict_proba(new.X)


def _menu(fit: Rows, level: SensitiveUse) -> Menu:
    """What an audit's repair of these classes starts from, at a limit of 0.05."""
    classes = int(fit.y.max()) + 1
    development = contestants.development_of(None, fit)
    development = replace(
        development,
        cohort=replace(development.cohort, classes=tuple(map(str, range(classes)))),
        criteria=replace(development.criteria, task=MULTICLASS),
        learner=MulticlassClassifier(contestants.Remembered(), group_estimator=contestants.learner(), classes=classes),
        objective=ClassError("accuracy", classes),
        sensitive_use=level,
    )
    return menu_of(development, train_baseline(development))


def _rules(menu: Menu, shares: Sequence[float]) -> list[Rule]:
    search = PriceSearch(menu, blocks_of(menu, Margin.for_new_rows(menu.development)))
    return [menu.rule(each.prices) for each in search.rules(shares)]


def _classes(name: str, draw: Callable[[int], tuple[Rows, Rows]]) -> list[list[object]]:
    """Evenhand's curve is read at each of LinearPost's gaps, since LinearPost's need not reach Evenhand's."""
    found: dict[SensitiveUse, list[list[float]]] = {"inferred": [], "prediction": []}
    for seed in range(SPLITS):
        contestants.MEMORY.clear()
        fit, new = draw(seed)
        (chances, new_chances), inputs = _chances(fit, new, fit.y), contestants.inputs(new)
        inputs.groups = {("group",): new.groups}

        def figures(answers: Array, new: Rows = new) -> tuple[float, float]:
            return _class_gap(new, answers), 100 * float((answers == new.y).mean())

        for level, outcomes in found.items():
            groups, new_groups = (np.eye(fit.groups.max() + 1)[each.groups] for each in (fit, new))
            if level == "inferred":
                groups, new_groups = _chances(fit, new, fit.groups)
            prices = (linear_post(chances, groups, each) for each in TOLERANCES)
            theirs = [figures((new_chances - new_groups @ each).argmax(axis=1)) for each in prices]
            rules = _rules(_menu(fit, level), (-1, *CURVE_SHARES, *LINE_SHARES))
            ours = [figures(rule.predict(inputs)) for rule in rules]
            lead = np.mean([_at(gap, ours) - accuracy for gap, accuracy in theirs])
            beyond = np.mean([gap > asked for (gap, _), asked in zip(theirs[1:], TOLERANCES[1:], strict=True)])
            outcomes.append([lead, ours[0][0], ours[-1][0], theirs[0][0], beyond])
    rows: list[list[object]] = []
    for level, outcomes in found.items():
        _, *gaps, beyond = np.mean(outcomes, axis=0)
        lead = mean_and_error([each[0] for each in outcomes])
        rows.append([name, level, *(f"{each:.3f}" for each in gaps), lead, f"{beyond:.0%}"])
    return rows


def _at(gap: float, curve: Sequence[tuple[float, float]]) -> float:
    """The figure at this gap; beyond the curve's ends, that of the nearer one."""
    return float(np.interp(gap, *zip(*sorted(curve), strict=True)))


def _amounts() -> list[list[object]]:
    from equipy.fairness import FairWasserstein

    found: dict[float, list[list[float]]] = {0.06: [], 0.1: [], 0.2: []}
    for seed in range(2 * SPLITS):
        fit, new = cps_wages().split(seed)
        learner = HistGradientBoostingRegressor(random_state=0)

        def figures(amounts: Array, new: Rows = new) -> tuple[float, float]:
            apart = ks_2samp(amounts[new.groups == 0], amounts[new.groups == 1]).statistic
            return float(apart), float(np.square(amounts - new.y).mean())

        peer = FairWasserstein()
        peer.fit(cross_val_predict(learner, fit.X, fit.y, cv=3), fit.groups)
        plain = learner.fit(fit.X, fit.y).predict(new.X)
        curve = [figures(peer.transform(plain, new.groups, epsilon=each)) for each in BLENDS]
        for limit, outcomes in found.items():
            model = FairRegressor(learner, _parity(limit), "prediction", repeats="people")
            own, loss = figures(model.fit(fit.X, fit.y, fit.groups).predict(new.X, new.groups))
            outcomes.append([*figures(plain), own, loss, loss - _at(own, curve)])
    return [
        [limit, *(f"{each:.3f}" for each in np.mean(outcomes, axis=0)[:4]), mean_and_error([o[4] for o in outcomes], 4)]
        for limit, outcomes in found.items()
    ]


def _speed() -> list[list[object]]:
    fit, _ = acs_marital_status().split(0, 100_000)
    one_fit, menu = timed(partial(contestants.learner().fit, fit.X, fit.y))[1], _menu(fit, "inferred")
    work = {"one rule": (0.5,), f"the line of {len(LINE_SHARES)} rules": LINE_SHARES}
    times = {name: timed(partial(_rules, menu, shares))[1] for name, shares in work.items()}
    return [[name, f"{seconds:.2f}", f"{one_fit:.2f}", f"{seconds / one_fit:.2f}"] for name, seconds in times.items()]


def _yes_or_no() -> list[list[object]]:
    """The two solvers on the same scores, each with its own margin for new rows, at a limit of 0.05."""
    samples = {"Adult, sex": (adult(), 15_000), "COMPAS": (compas(), 6000)}
    rows: list[list[object]] = []
    for name, (everyone, size) in samples.items():
        for constraint in ("demographic_parity", "equalized_odds"):
            outcomes, require = [], (Requirement(constraint=constraint, by=("group",), max_gap=0.05),)
            for seed in range(YES_NO_DRAWS):
                contestants.MEMORY.clear()
                drawn = np.random.default_rng(seed).integers(len(everyone.y), size=size)
                fit = Rows(everyone.X[drawn], everyone.y[drawn], everyone.groups[drawn])
                development = contestants.development_of(contestants.Remembered(), fit)
                development = replace(development, criteria=Criteria(CLASSIFICATION, require))
                baseline, new = train_baseline(development), everyone.split(seed, 1, 100_000)[1]
                for solver in (frontier.best_classifier, pricing.best_rule):
                    proposal = solver(development, baseline)
                    decided = proposal.candidates[0].fitted(development).predict(contestants.inputs(new))
                    held = gap(constraint, new, decided) <= 0.05
                    outcomes.append([bool(proposal.details.assured), held, (decided == new.y).mean()])
            means = np.reshape(outcomes, (-1, 2, 3)).mean(axis=0)
            rows.append([name, constraint, *(f"{a:.0%}, {h:.0%}, {100 * right:.2f}" for a, h, right in means)])
    return rows


def main() -> None:
    print_table(["100,000 rows, 5 classes, 5 groups", "seconds", "one fit", "ratio"], _speed())
    header = ["limit", "plain gap", "plain loss", "gap", "loss", "loss less EquiPy's at that gap"]
    print_table(header, _amounts())
    acs, students = acs_marital_status(), student_dropout()
    rows = _classes("ACS", lambda seed: acs.split(seed, 20_000, 150_000)) + _classes("Students", students.split)
    header = ["plain gap", "Evenhand's tightest", "LinearPost's tightest", "lead in accuracy", "LinearPost misses"]
    print_table(["data", "level", *header], rows)
    print_table(["data", "constraint", "thresholds: assured, held, accuracy", "prices"], _yes_or_no())
