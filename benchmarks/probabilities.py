"""Verdicts on groups that are known as probabilities, against the answers alone and the usual workarounds.

ACS stands for the population, with a made-up proxy. Decisions cut a boosted model's score so that the true value of
the limit is known. Each trial draws rows, and then those among them that answer.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.data import acs_income
from benchmarks.made_up_proxy import Proxy, made_up_proxy
from benchmarks.measuring import print_table
from fairness import assess
from fairness.constraints import CONSTRAINTS
from fairness.data.arrays import Array, Floats
from fairness.results.assessment import Finding

DRAWS, FAIR_DRAWS, UNTIDY_DRAWS = 1000, 300, 600
LIMIT, SELECTED, FAIR = 0.8, 0.5, 0.9
NAMES = np.array(["White", "Black", "Asian", "Other"], dtype=object)


@dataclass(frozen=True)
class People:
    """A population, or some rows drawn from it."""

    groups: Array
    labels: Array
    scores: Floats
    probabilities: Floats
    outputs: Array

    def take(self, rows: Array) -> "People":
        return People(*(each[rows] for each in vars(self).values()))


@cache
def scored() -> tuple[Array, Array, Floats]:
    """The groups, labels and scores of the rows that the model was not fitted on."""
    fit, rest = acs_income("race").split(0, fit=30_000)
    model = HistGradientBoostingClassifier(random_state=0).fit(fit.X, fit.y)
    jitter = np.random.default_rng(1).normal(0, 1e-6, len(rest.y))
    return np.take([3, 0, 1, 2], rest.groups), rest.y, model.decision_function(rest.X) + jitter


@cache
def population(groups: int, proxy: Proxy, tuned: bool, ratio: float, of_positives: bool = False) -> People:
    """The second group's selection rate is `ratio` times the first's, and any others' lie halfway.

    Each group has a bonus on the score. A `tuned` model can hand that out only by the probabilities.
    """
    codes, labels, scores = (each[scored()[0] < groups] for each in scored())
    probabilities = made_up_proxy(codes, scores, proxy, np.random.default_rng(2))
    wanted = SELECTED * np.array([1, ratio, (1 + ratio) / 2, (1 + ratio) / 2])[:groups]
    shares, bonus = probabilities if tuned else np.eye(groups)[codes], np.zeros(groups)
    counted = labels == 1 if of_positives else np.ones(len(labels), dtype=bool)
    for _ in range(400):
        selected = scores + shares @ bonus > 0
        bonus += 3 * (wanted - np.bincount(codes, selected & counted) / np.bincount(codes, counted))
    return People(codes, labels, scores + shares @ bonus, probabilities, selected.astype(np.int8))


@dataclass(frozen=True)
class Design:
    """A population, who answers, and what is untidy. The limit is set to the true value at a ratio of 0.8."""

    groups: int = 2
    proxy: Proxy = "calibrated"
    tuned: bool = True
    answering: Callable[[People], Array | float] = lambda people: 0.1
    blanks: Any = "sampled"
    constraint: str = "demographic_parity"
    measure: str = "min_ratio"
    options: tuple[tuple[str, str], ...] = ()
    amounts: bool = False
    rows: int = 10_000  # for each group, so that more groups have about as many answers each
    rows_each: int = 1
    weighted: bool = False
    changed: Callable[[People], People] = lambda people: people

    def people(self, ratio: float) -> People:
        people = population(self.groups, self.proxy, self.tuned, ratio, self.constraint == "true_positive_rate_parity")
        if self.amounts:  # skewed, and related to the proxy as the tuned scores are
            fair = np.exp(0.7 * people.scores / people.scores.std())
            fair /= (np.bincount(people.groups, fair) / np.bincount(people.groups))[people.groups]
            labels = fair * np.random.default_rng(5).uniform(0.5, 1.5, len(fair))
            people = replace(people, labels=labels, outputs=fair * np.where(people.groups, ratio, 1))
        return self.changed(people)

    @cached_property
    def bound(self) -> float:
        people = self.people(LIMIT)
        return self.judge(people, people.groups, None, 0.5).value or 0.0

    def judge(
        self, rows: People, groups: Array, probabilities: Floats | None, bound: float, **settings: Any
    ) -> Finding:
        names, limit = NAMES[: self.groups], {"constraint": self.constraint, "by": "race", **dict(self.options)}
        return assess(
            rows.labels if CONSTRAINTS[self.constraint].needs_labels else None, rows.outputs,
            {"race": pd.Categorical.from_codes(groups, names)}, constraints=[limit | {self.measure: bound}],
            group_probabilities=None if probabilities is None else {"race": pd.DataFrame(probabilities, columns=names)},
            strata={"s": np.arange(len(groups)) % 5} if "within" in limit else None,
            blanks=self.blanks, repeats="people", amounts=self.amounts, **settings,
        ).required[0]  # fmt: skip

    def trial(self, people: People, rng: np.random.Generator) -> tuple[People, Callable[..., Finding]]:
        """Draw rows. The function judges them, by default on their answers and probabilities."""
        # Weighted rows are drawn with unequal chances, so that the population stays the truth.
        odds = softmax(people.scores / people.scores.std() / 2) if self.weighted else None
        drawn = rng.choice(len(people.groups), self.rows * self.groups // self.rows_each, p=odds)
        answered = rng.random(len(drawn)) < self.answering(people.take(drawn))
        drawn, answered = drawn.repeat(self.rows_each), answered.repeat(self.rows_each)
        rows = people.take(drawn)
        return rows, partial(
            self.judge, rows, groups=np.where(answered, rows.groups, -1), probabilities=rows.probabilities,
            bound=self.bound, sample_weight=None if odds is None else 1 / odds[drawn],
            ids=np.arange(len(drawn)) // self.rows_each if self.rows_each > 1 else None,
        )  # fmt: skip


def _with_proxy(change: Callable[[People], Floats]) -> Callable[[People], People]:
    return lambda people: replace(people, probabilities=change(people))


def _nearly_perfect(people: People) -> Floats:
    """It is wrong about 3% of the second group, all of whom were refused."""
    hidden = (people.groups == 1) & (people.outputs == 0) & (np.arange(len(people.groups)) % 20 == 0)
    return np.eye(2)[np.where(hidden, 0, people.groups)]


PROXIES: dict[str, dict[str, Any]] = {
    "calibrated": {"tuned": False},
    "miscalibrated": {"proxy": "miscalibrated", "tuned": False},
    "related to income": {"proxy": "related to income", "tuned": False},
    "the model tuned on it": {},
}
UNTIDY = {
    "One answer in 50": Design(answering=lambda people: 0.02, rows=25_000),
    "One answer in 2": Design(answering=lambda people: 0.5, rows=2000),
    "Refusals asked four times as often": Design(answering=lambda people: np.where(people.outputs, 0.04, 0.16)),
    "Likely members asked 30 times as often": Design(
        answering=lambda people: np.where(people.probabilities[:, 1] > 0.3, 0.6, 0.02)
    ),
    "Asked in proportion to the probability": Design(answering=lambda people: 0.05 + 0.5 * people.probabilities[:, 1]),
    "A proxy of pure noise": Design(changed=_with_proxy(lambda people: np.roll(people.probabilities, 1, axis=0))),
    "A proxy that is right but for some refusals": Design(changed=_with_proxy(_nearly_perfect)),
    "No probabilities for 20% of refusals": Design(
        changed=_with_proxy(
            lambda people: np.where(
                ((people.outputs == 0) & (np.arange(len(people.groups)) % 5 == 0))[:, None],
                np.nan,
                people.probabilities,
            )
        )
    ),
    "Weights": Design(weighted=True),
    "Three rows a person": Design(rows_each=3, rows=21_000),
    "Within 5 strata": Design(options=(("within", "s"),)),
    "Four groups, against a reference": Design(4, options=(("reference", "White"),)),
    "Four groups, a gap to everyone": Design(4, measure="max_gap", options=(("against", "overall"),)),
    "A gap in true positive rates": Design(constraint="true_positive_rate_parity", measure="max_gap", rows=20_000),
    "Skewed amounts, a ratio of means": Design(constraint="mean_parity", amounts=True, rows=5000),
    "The same, standardized": Design(constraint="mean_parity", measure="max_smd", amounts=True, rows=5000),
    "The same, every cut-off": Design(measure="max_gap", amounts=True, rows=5000),
    "The same, mean errors": Design(constraint="mean_error_parity", measure="max_gap", amounts=True, rows=2500),
    "Volunteers, by group": Design(answering=lambda people: np.where(people.groups, 0.08, 0.16), blanks="at_random"),
    "Volunteers, by decision": Design(
        answering=lambda people: np.where(people.outputs, 0.16, 0.08), blanks="at_random"
    ),
    "Volunteers, by both together": Design(
        answering=lambda people: np.where(people.groups & ~people.outputs.astype(bool), 0.08, 0.16), blanks="at_random"
    ),
}


def at_limit(design: Design, draws: int, workaround_draws: int = 0) -> list[str]:
    """Wrong passes and wrong fails; then the passes by the likeliest group, by weighting and by regression."""
    people, rng, found = design.people(LIMIT), np.random.default_rng(3), []
    for draw in range(draws):
        rows, judge = design.trial(people, rng)
        finding, others = judge(), [np.nan] * 3
        if draw < workaround_draws and finding.proxy and finding.proxy.weighted and finding.proxy.regression:
            likeliest = judge(groups=rows.probabilities.argmax(axis=1), probabilities=None).verdict == "pass"
            others = [likeliest, finding.proxy.weighted.low >= LIMIT, finding.proxy.regression.low >= LIMIT]
        found.append([finding.verdict == "pass", finding.verdict == "fail", *others])
    return [f"{each:.1%}" for each in np.nanmean(np.array(found, dtype=float), axis=0)]


def true_passes(design: Design, ratio: float, draws: int) -> list[str]:
    """With the probabilities, and from the same answers alone."""
    people, rng = design.people(ratio), np.random.default_rng(4)
    judges = (design.trial(people, rng)[1] for _ in range(draws))
    passes = np.mean([[each.verdict == "pass" for each in (judge(), judge(probabilities=None))] for judge in judges], 0)
    return [f"{each:.0%}" for each in passes]


def main() -> None:
    header = ["Groups", "Proxy", "Wrong passes", "Wrong fails", "Likeliest", "Weighted", "Regression", "At 0.9", "At 1"]
    rows = []
    for groups in (2, 4):
        for name, settings in PROXIES.items():
            design = Design(groups, **settings)
            fair = (", ".join(true_passes(design, ratio, FAIR_DRAWS)) for ratio in (FAIR, 1.0))
            rows.append([groups, name, *at_limit(design, DRAWS, FAIR_DRAWS), *fair])
    print_table(header, rows)
    rows = []
    for name, design in UNTIDY.items():
        draws = UNTIDY_DRAWS // 3 if design.amounts else UNTIDY_DRAWS
        rows.append([name, draws, *at_limit(design, draws)[:2], true_passes(design, 1.0, draws // 6)[0]])
    print_table(["Design", "Draws", "Wrong passes", "Wrong fails", "True passes"], rows)
