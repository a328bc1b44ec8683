"""How often a whole audit passes, or an estimator assures, a model whose true gap is past the limit.

The data is made up, so the truth is known: it is counted on 200,000 clean new rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from benchmarks.measuring import print_table
from fairness import FairClassifier, audit
from fairness.assessment.criteria import Criteria
from fairness.assessment.judge import judge
from fairness.assessment.task import CLASSIFICATION
from fairness.constraints import Blanks, Requirement, SensitiveUse
from fairness.data.arrays import Array
from fairness.data.cohort import build_cohort
from fairness.data.groups import Grouping

AUDIT_DRAWS, FIT_DRAWS = 60, 100
SERIES, AUDITS = 4000, 12
PARITY, TPR, PRECISION = "demographic_parity", "true_positive_rate_parity", "predictive_parity"
Spoil = Callable[[pd.DataFrame, np.random.Generator], pd.DataFrame]


def people(rows: int, seed: int, smaller_share: float, coarse: bool) -> pd.DataFrame:
    """Group b is approved less often, and `club` gives the group away. Skill explains a part of the level."""
    rng = np.random.default_rng(seed)
    smaller, skill = rng.random(rows) < smaller_share, rng.normal(size=rows)
    club = rng.normal(size=rows) - 2 * smaller
    approved = 2 * skill - 1.6 * smaller + 0.6 + rng.logistic(size=rows) > 0
    level = np.digitize(0.5 * skill - 0.4 * smaller + rng.normal(size=rows), [-0.6, 0.4])
    if coarse:
        skill, club = np.digitize(skill, [-0.7, 0, 0.7]), np.digitize(club, [-2, -1, 0])
    group = np.where(smaller, "b", "a")
    return pd.DataFrame({"skill": skill, "club": club, "level": level, "group": group, "approved": approved * 1.0})


@cache
def _population(smaller_share: float, coarse: bool) -> pd.DataFrame:
    return people(200_000, 10**7, smaller_share, coarse)


def _blank(column: str, share: float, by_decision: bool, frame: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    likely_refused = (frame.group == "b") & (frame.skill < 0)
    return frame.assign(
        **{column: frame[column].mask((rng.random(len(frame)) < share) & (likely_refused | (not by_decision)))}
    )


def _surveyed(frame: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """One in four of group b's weaker people is in the sample, and stands for four."""
    weight = np.where((frame.group == "b") & (frame.skill < 0), 4.0, 1.0)
    return frame.assign(weight=weight)[rng.random(len(frame)) < 1 / weight]


def _joined(frame: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """A join has copied a fifth of group b's stronger people, with their ids."""
    frame = frame.assign(person=np.arange(len(frame)))
    copied = (frame.group == "b") & (frame.skill > 0) & (rng.random(len(frame)) < 0.2)
    return pd.concat([frame, frame[copied]], ignore_index=True)


@dataclass(frozen=True)
class Case:
    """A population, what is wrong with its sample, and the limit."""

    spoil: Spoil = lambda frame, _: frame
    constraint: str = PARITY
    rows: int = 4000
    smaller_share: float = 0.45
    coarse: bool = False
    within: bool = False
    limit: float = 0.1
    sensitive_use: SensitiveUse = "inferred"
    blanks: Blanks = "worst_case"

    def sample(self, seed: int) -> pd.DataFrame:
        return self.spoil(people(self.rows, seed, self.smaller_share, self.coarse), np.random.default_rng(seed + 10**6))

    def true_gap(self, decide: Callable[[pd.DataFrame], Array]) -> float:
        """Counted with pandas alone, so that a fault in the engine cannot hide itself."""
        new = _population(self.smaller_share, self.coarse)
        selected, approved = np.asarray(decide(new), dtype=bool), new.approved.to_numpy(dtype=bool)
        event, counted = {
            PARITY: (selected, slice(None)),
            TPR: (selected, approved),
            PRECISION: (approved, selected),
        }[self.constraint]
        rows = pd.DataFrame({"event": event, "b": new.group == "b", "stratum": new.level * self.within})[counted]
        rates = rows.groupby(["stratum", "b"]).event.mean().unstack()
        return float(abs((rates[False] - rates[True]) @ rows.stratum.value_counts(normalize=True)))

    @property
    def require(self) -> list[dict[str, object]]:
        within = ["level"] if self.within else []
        return [{"constraint": self.constraint, "by": "group", "max_gap": self.limit, "within": within}]


SHARED = {
    "clean rows": Case(),
    "every row there three times": Case(lambda frame, _: pd.concat([frame] * 3, ignore_index=True)),
    "one group's approvals: 20% copied with their id": Case(_joined),
    "10% of groups blank at random, declared": Case(partial(_blank, "group", 0.1, False), blanks="at_random"),
    "one group's refusals: 15% of groups blank": Case(partial(_blank, "group", 0.15, True)),
    "two features of four values": Case(coarse=True),
    "a group of 8%": Case(rows=10_000, smaller_share=0.08),
}
AUDITED = SHARED | {
    "10% of labels blank at random, declared": Case(
        partial(_blank, "approved", 0.1, False), TPR, 8000, blanks="at_random"
    ),
    "one group's refusals: 35% of labels blank": Case(partial(_blank, "approved", 0.35, True), TPR, 8000),
}
FITTED = SHARED | {
    "one ordinary model": Case(sensitive_use="training"),
    "weights of 1 and 4": Case(_surveyed),
    "within three strata": Case(within=True),
    "precision, limit 0.05": Case(constraint=PRECISION, limit=0.05),
}


def _audited(case: Case, seed: int) -> tuple[bool, float]:
    rows = case.sample(seed)
    person = {"id": "person"} if "person" in rows else {}
    settings = {
        "data": {"label": "approved", "sensitive": ["group"], "drop": ["level"], "blanks": case.blanks, **person},
        "model": {"kind": "linear"},
        "require": case.require,
        "mitigation": {"methods": ["frontier"]},
        "explain": {"drivers": False, "subgroups": False},
    }
    # The trade-off curves take time, and have no say in the verdict.
    with patch("fairness.mitigation.frontier.classifier.trace_curves", return_value=()):
        result = audit(rows, settings)
    return result.verdict == "pass", case.true_gap(result.model.decide)


def _fitted(case: Case, seed: int) -> tuple[bool, float]:
    rows, features = case.sample(seed), ["skill", "club"]
    learner = DecisionTreeClassifier() if case.coarse else LogisticRegression()
    model = FairClassifier(learner, case.require, case.sensitive_use, blanks=case.blanks)
    strata = rows[["level"]] if case.within else None
    model.fit(rows[features], rows.approved, rows.group, rows.get("person"), rows.get("weight"), strata)
    return model.report_["assured"], case.true_gap(lambda new: model.predict(new[features]))


def _row(name: str, case: Case, trial: Callable[[Case, int], tuple[bool, float]], seeds: range) -> list[str]:
    outcomes = [trial(case, seed) for seed in seeds]
    gaps = np.array([gap for passed, gap in outcomes if passed])
    mean = f"{gaps.mean():.3f}" if len(gaps) else "-"
    return [name, f"{len(gaps)}/{len(seeds)}", f"{(gaps > case.limit).sum()}/{len(seeds)}", mean]


def _some_pass(planned_audits: int, gap: float, series: int) -> float:
    """The share of series of audits, each on 2,000 fresh rows a group, in which one passes a limit of 0.1."""
    requirement = Requirement(constraint=PARITY, by=("group",), max_gap=0.1)
    criteria = Criteria(CLASSIFICATION, (requirement,), planned_audits=planned_audits)
    groups = Grouping(requirement.by, np.array([0, 0, 1, 1]), (("a",), ("b",)))
    selected = np.random.default_rng(0).binomial(2000, [0.5, 0.5 - gap], (series, AUDITS, 2))

    def passes(a: int, b: int) -> bool:
        cohort = build_cohort(None, [groups], [requirement], counts=np.array([a, 2000 - a, b, 2000 - b]))
        return judge(cohort, np.array([1, 0, 1, 0]), criteria).verdict == "pass"

    return float(np.mean([any(passes(a, b) for a, b in audits) for audits in selected]))


def main() -> None:
    rows = [_row(name, case, _audited, range(AUDIT_DRAWS)) for name, case in AUDITED.items()]
    print_table(["audit", "passes", "wrongly", "true gap of those that pass"], rows)
    rows = [_row(name, case, _fitted, range(FIT_DRAWS)) for name, case in FITTED.items()]
    print_table(["FairClassifier", "assured", "wrongly", "true gap of those assured"], rows)
    rows = [[str(planned), f"{_some_pass(planned, 0.1001, SERIES):.1%}"] for planned in (1, AUDITS)]
    print_table(["planned_audits", f"some wrong pass in {AUDITS} audits, of {SERIES:,} series"], rows)
