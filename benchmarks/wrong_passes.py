"""How often a whole audit passes, or an estimator assures, a model whose true gap is past the limit.

The data is made up, so the truth is known: it is measured on 200,000 clean new rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from benchmarks.measuring import print_table
from fairness import FairClassifier, assess, audit

DRAWS, LIMIT = 200, 0.1
Spoil = Callable[[pd.DataFrame, np.random.Generator], pd.DataFrame]


def people(rows: int, seed: int, smaller_share: float = 0.45, coarse: bool = False) -> pd.DataFrame:
    """Group b is approved less often, and `club` gives the group away."""
    rng = np.random.default_rng(seed)
    smaller, skill = rng.random(rows) < smaller_share, rng.normal(size=rows)
    club = rng.normal(size=rows) - 2 * smaller
    approved = 2 * skill - 1.6 * smaller + 0.6 + rng.logistic(size=rows) > 0
    if coarse:
        skill, club = np.digitize(skill, [-0.7, 0, 0.7]), np.digitize(club, [-2, -1, 0])
    return pd.DataFrame(
        {"skill": skill, "club": club, "group": np.where(smaller, "b", "a"), "approved": approved * 1.0}
    )


def _blank(column: str, share: float, by_decision: bool, frame: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    likely_refused = (frame.group == "b") & (frame.skill < 0)
    return frame.assign(
        **{column: frame[column].mask((rng.random(len(frame)) < share) & (likely_refused | (not by_decision)))}
    )


@dataclass(frozen=True)
class Case:
    spoil: Spoil = lambda frame, _: frame
    constraint: str = "demographic_parity"
    rows: int = 4000
    smaller_share: float = 0.45
    coarse: bool = False

    def sample(self, seed: int) -> pd.DataFrame:
        return self.spoil(people(self.rows, seed, self.smaller_share, self.coarse), np.random.default_rng(seed + 10**6))

    def holds(self, decide: Callable[[pd.DataFrame], np.ndarray]) -> bool:
        new = people(200_000, 10**7, self.smaller_share, self.coarse)
        return (
            assess(new.approved, decide(new) * 1.0, new.group, constraints=self.constraint).required[0].value <= LIMIT
        )

    @property
    def require(self) -> list[dict[str, object]]:
        return [{"constraint": self.constraint, "by": "group", "max_gap": LIMIT}]


TPR = "true_positive_rate_parity"
CASES = {
    "clean rows": Case(),
    "every row there three times": Case(lambda frame, _: pd.concat([frame] * 3, ignore_index=True)),
    "10% of groups blank at random": Case(partial(_blank, "group", 0.1, False)),
    "10% of labels blank at random": Case(partial(_blank, "approved", 0.1, False), TPR, 8000),
    "one group's refusals: 15% of groups blank": Case(partial(_blank, "group", 0.15, True)),
    "one group's refusals: 35% of labels blank": Case(partial(_blank, "approved", 0.35, True), TPR, 8000),
    "two features of four values": Case(coarse=True),
    "a group of 8%": Case(rows=10_000, smaller_share=0.08),
}


def _audited(case: Case, seed: int) -> tuple[bool, bool]:
    settings = {"data": {"label": "approved", "sensitive": ["group"]}, "model": {"kind": "linear"}}
    result = audit(case.sample(seed), settings | {"require": case.require, "mitigation": {"methods": ["frontier"]}})
    return result.verdict == "pass", case.holds(result.model.decide)


def _fitted(case: Case, seed: int) -> tuple[bool, bool]:
    rows, features = case.sample(seed), ["skill", "club"]
    model = FairClassifier(DecisionTreeClassifier() if case.coarse else LogisticRegression(), case.require)
    model.fit(rows[features], rows.approved, rows.group)
    return model.report_["assured"], case.holds(lambda new: model.predict(new[features]))


def _row(name: str, trial: Callable[[int], tuple[bool, bool]], draws: int) -> list[str]:
    passed, holds = np.array(Parallel(-1)(delayed(trial)(seed) for seed in range(draws))).T
    return [name, f"{passed.mean():.0%}", f"{(passed & ~holds).sum()}/{draws}"]


def main(draws: int = DRAWS) -> None:
    print_table(
        ["audit", "passes", "wrongly"], [_row(name, partial(_audited, case), draws) for name, case in CASES.items()]
    )
    labelled = {name: case for name, case in CASES.items() if "labels" not in name}
    rows = [_row(name, partial(_fitted, case), draws) for name, case in labelled.items()]
    print_table(["FairClassifier", "assured", "wrongly"], rows)
