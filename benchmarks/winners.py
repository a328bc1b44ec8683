"""Default audits of given scores and of trained models: how often they pass, and whether a team would ship the winner.

A table is the population. Samples are drawn from it with replacement, and each winner is judged on all of it, against
the best thresholds per group that meet the limit there.
"""

from dataclasses import dataclass
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.data import populations
from benchmarks.measuring import print_table
from fairness import audit
from fairness.data.arrays import Bools, Floats

DRAWS, BOUNDARY_DRAWS, LIMIT, SCORING_ROWS, POPULATION_ROWS = 40, 200, 0.08, 8000, 40_000
CUT_OFFS = {"Adult": 0.5, "ACS": 0.5, "Credit default": 0.25}


@dataclass(frozen=True)
class Scored:
    """A table with a boosted `score` that was fitted on other rows, and with its label as `outcome`."""

    frame: pd.DataFrame
    cut_off: float
    adverse: bool

    def cost(self, rows: pd.DataFrame, decisions: Bools) -> float:
        """The error rate in points, with the two errors weighed as the cut-off says."""
        errors = np.where(rows.outcome, (1 - self.cut_off) * ~decisions, self.cut_off * decisions)
        return float(200 * errors.mean())

    def best_cost(self, rows: pd.DataFrame, limit: float) -> float:
        """The cost of the best pair of thresholds whose gap on these rows is within the limit."""
        shares, costs = np.linspace(0, 1, 501), []
        for _, own in rows.groupby("sex"):
            saved = np.r_[0, np.cumsum(own.sort_values("score", ascending=False).outcome - self.cut_off)]
            costs.append(own.outcome.sum() * (1 - self.cut_off) - saved[(shares * len(own)).astype(int)])
        allowed = np.abs(shares[:, None] - shares) <= limit + 1e-9
        return float(200 * (costs[0][:, None] + costs[1])[allowed].min() / len(rows))

    def favourable_rates(self, rows: pd.DataFrame, decisions: Bools) -> Floats:
        return np.asarray(pd.Series(decisions != self.adverse).groupby(rows.sex.to_numpy()).mean())


class Outcome(NamedTuple):
    passed: bool
    wrongly: bool
    given_up: float
    volume_change: float
    levels_down: bool
    is_baseline: bool
    overruled: bool  # the baseline's own bound is within the limit, and yet it did not win


def scored_tables() -> dict[str, Scored]:
    tables = {}
    for name, population in populations().items():
        frame, label = population.frame.sample(frac=1, random_state=0).reset_index(drop=True), population.data["label"]
        outcome = (frame.pop(label) == population.data.get("positive", 1)).to_numpy()
        features = frame.drop(columns="sex").apply(
            lambda each: each.astype("category") if each.dtype == "str" else each
        )
        model = HistGradientBoostingClassifier(max_depth=4, learning_rate=0.05, max_iter=200, random_state=0)
        model.fit(features[:SCORING_ROWS], outcome[:SCORING_ROWS])
        frame = frame.assign(score=model.predict_proba(features)[:, 1], outcome=outcome)[SCORING_ROWS:][
            :POPULATION_ROWS
        ]
        tables[name] = Scored(frame, CUT_OFFS[name], population.data.get("positive_is") == "adverse")
    return tables


def trial(table: Scored, way: str, rows: int, limit: float, seed: int) -> Outcome:
    """Audit one sample. `way` is a level of sensitive use for the given score, or a kind of model to train."""
    sample, new = table.frame.sample(rows, replace=True, random_state=seed), table.frame
    is_given = way in ("inferred", "prediction")
    model = {"score": "score"} if is_given else {"kind": way}
    data = {"label": "outcome", "sensitive": "sex", "repeats": "people", "split_seed": seed}
    settings = {
        "data": {**data, "positive_is": "adverse" if table.adverse else "favourable"},
        "model": model if table.cut_off == 0.5 else {**model, "threshold": table.cut_off},
        "require": [{"constraint": "demographic_parity", "by": "sex", "max_gap": limit}],
        "mitigation": {"sensitive_use": way} if is_given else {"methods": ["frontier"]},
        "explain": {"drivers": False, "subgroups": False},
    }
    # The trade-off curves take time, and have no say in the winner.
    with patch("fairness.mitigation.frontier.classifier.trace_curves", return_value=()):
        result = audit(sample if is_given else sample.drop(columns="score"), settings)
    plain, decisions = result.models["baseline"].decide(new), result.model.decide(new)
    before, after = (table.favourable_rates(new, each) for each in (plain, decisions))
    narrowing = np.ptp(before) - np.ptp(after)
    return Outcome(
        result.promotable,
        result.promotable and np.ptp(after) > limit,
        table.cost(new, decisions) - table.best_cost(new, limit),
        abs(decisions.mean() - plain.mean()),
        narrowing >= 0.01 and after.min() - before.min() < 0.1 * narrowing,
        result.selected == "baseline",
        result.baseline.assessment.required[0].high <= limit
        and not (result.promotable and result.selected == "baseline"),
    )


def summary(outcomes: list[Outcome]) -> list[str]:
    shipped = pd.DataFrame([each for each in outcomes if each.passed], columns=Outcome._fields)
    return [
        f"{len(shipped)}/{len(outcomes)}",
        *(str(shipped[name].sum()) for name in ("wrongly", "is_baseline", "levels_down")),
        str(sum(each.overruled for each in outcomes)),
        f"{shipped.given_up.mean():.2f}",
        f"{100 * shipped.volume_change.mean():.1f}, {100 * shipped.volume_change.max():.1f}",
    ]


HEADER = [
    "passes",
    "wrongly",
    "baseline",
    "level down",
    "baseline overruled",
    "points given up",
    "volume change: mean, most",
]


def main() -> None:
    tables = scored_tables()
    rows = [
        [name, way, f"{size:,}", *summary([trial(table, way, size, LIMIT, seed) for seed in range(draws)])]
        for name, table in tables.items()
        for way in ("prediction", "inferred", "linear")
        for size, draws in ((3000, DRAWS), (20_000, DRAWS // 4))
    ]
    print_table(["data", "given score's level, or learner", "rows", *HEADER], rows)
    rows = []
    for name, way in (("ACS", "prediction"), ("Credit default", "prediction"), ("Credit default", "inferred")):
        table = tables[name]
        limit = float(np.ptp(table.favourable_rates(table.frame, table.frame.score.to_numpy() >= table.cut_off))) - 1e-4
        outcomes = [trial(table, way, 6000, limit, seed) for seed in range(BOUNDARY_DRAWS)]
        rows.append([name, way, f"{limit:.3f}", *summary(outcomes)[:2]])
    print_table(["baseline just past the limit", "level", "limit", *HEADER[:2]], rows)
