"""Repairs by race on ACS income, with probabilities and one answer in ten, against the same with known groups.

The table is the population. Samples are drawn from it, and each model is judged on all of it, by the true groups.
"""

from typing import NamedTuple, get_args

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.data import Rows, acs_income
from benchmarks.made_up_proxy import Proxy, made_up_proxy
from benchmarks.measuring import mean_and_error, print_table
from fairness import FairClassifier, audit
from fairness.data.arrays import Array, Floats

ROWS, POPULATION_ROWS, ANSWERED, DRAWS = 40_000, 200_000, 0.1, 5
LIMITS = {2: 0.08, 4: 0.2}  # of the gap in selection rates, by the number of groups
LEARNER = {"max_iter": 30, "learning_rate": 0.25}


class Outcome(NamedTuple):
    passed: bool
    gap: float
    accuracy: float  # in points


def _outcome(passed: bool, decisions: Array, everyone: Rows) -> Outcome:
    rates = np.bincount(everyone.groups, decisions) / np.bincount(everyone.groups)
    return Outcome(passed, float(np.ptp(rates)), 100 * float((decisions == everyone.y).mean()))


def _named(matrix: Array) -> pd.DataFrame:
    return pd.DataFrame(matrix).add_prefix("x")


def audited(sample: Rows, answers: Array, chances: Floats | None, limit: float, everyone: Rows) -> Outcome:
    frame = _named(sample.X).assign(rich=sample.y, race=answers)
    data: dict[str, object] = {"label": "rich", "sensitive": ["race"], "blanks": "sampled", "repeats": "people"}
    if chances is not None:
        frame = frame.join(pd.DataFrame(chances).add_prefix("p"))
        data["group_probabilities"] = {"race": {str(code): f"p{code}" for code in range(chances.shape[1])}}
    result = audit(frame, {
        "data": data,
        "model": {"params": LEARNER},
        "require": [{"constraint": "demographic_parity", "by": "race", "max_gap": limit}],
        "mitigation": {"methods": ["frontier"]},
        "explain": {"drivers": False, "subgroups": False},
    })  # fmt: skip
    return _outcome(result.promotable, np.asarray(result.model.predict(_named(everyone.X)), dtype=int), everyone)


def fitted(sample: Rows, answers: Array, chances: Floats | None, limit: float, everyone: Rows) -> Outcome:
    require = {"constraint": "demographic_parity", "by": "race", "max_gap": limit}
    model = FairClassifier(HistGradientBoostingClassifier(**LEARNER), require, blanks="sampled", repeats="people")
    model.fit(sample.X, sample.y, answers, group_probabilities=None if chances is None else pd.DataFrame(chances))
    return _outcome(model.report_["assured"], model.predict(everyone.X), everyone)


def population(groups: int) -> Rows:
    """In two groups, White and all others."""
    rows = acs_income("race").split(0, POPULATION_ROWS)[0]
    return rows if groups == 4 else Rows(rows.X, rows.y, (rows.groups != np.bincount(rows.groups).argmax()) * 1)


def _cells(own: list[Outcome], known: list[Outcome], limit: float) -> list[object]:
    passed = [(each, other) for each, other in zip(own, known, strict=True) if each.passed]
    changes = [each.accuracy - other.accuracy for each, other in passed if other.passed]
    return [
        f"{len(passed)} of {len(own)}",
        sum(each.gap > limit for each, _ in passed),
        f"{np.mean([each.gap for each, _ in passed]):.3f}" if passed else "",
        f"{np.mean([each.accuracy for each, _ in passed]):.2f}" if passed else "",
        mean_and_error(changes) if len(changes) > 1 and own is not known else "",
    ]


def main(draws: int = DRAWS) -> None:
    table = []
    for groups, limit in LIMITS.items():
        everyone = population(groups)
        for way in (audited, fitted):
            outcomes: dict[str, list[Outcome]] = {}
            for seed in range(draws):
                rng = np.random.default_rng(seed)
                rows = rng.integers(POPULATION_ROWS, size=ROWS)
                sample = Rows(everyone.X[rows], everyone.y[rows], everyone.groups[rows])
                outcomes.setdefault("known groups", []).append(way(sample, sample.groups, None, limit, everyone))
                for kind in get_args(Proxy):
                    chances = made_up_proxy(sample.groups, sample.y, kind, rng)
                    answers = np.where(rng.random(ROWS) < ANSWERED, sample.groups, np.nan)
                    outcomes.setdefault(kind, []).append(way(sample, answers, chances, limit, everyone))
            for kind, own in outcomes.items():
                table.append([groups, limit, way.__name__, kind, *_cells(own, outcomes["known groups"], limit)])
    header = ["passes", "wrong", "true gap", "accuracy", "against known groups, where both pass"]
    print_table(["groups", "limit", "model", "proxy", *header], table)
