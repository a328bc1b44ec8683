"""Wrong passes with a reference group, and how often the interval of a change covers the truth.

The data is made up. Beside the reference there is a group just past the limit, and one that does far better.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.measuring import print_table
from fairness import assess, audit
from fairness.data.arrays import Floats

DRAWS, FAIR_DRAWS, AUDIT_DRAWS = 2000, 200, 200
NAMES = np.array(["reference", "worse", "better"])
GAP, RATIO = {"max_gap": 0.1}, {"min_ratio": 0.8}


@dataclass(frozen=True)
class Design:
    """The groups' sizes, the limit, and what is untidy about the rows."""

    limit: dict[str, Any]
    sizes: tuple[int, ...] = (2000, 1000, 500)
    adverse: bool = False
    weighted: bool = False
    rows_each: int = 1
    blank_share: float = 0.0  # of the worse group's refusals, whose decision is missing

    def judge(self, rng: np.random.Generator, rates: list[float], before: list[float] | None = None) -> Any:
        """Return the finding on one sample, in which both models cut the same score."""
        codes = np.arange(len(self.sizes)).repeat(self.sizes).repeat(self.rows_each)
        score = rng.random(sum(self.sizes)).repeat(self.rows_each)

        def decide(by_group: list[float]) -> Floats:
            favoured = score < np.take(by_group, codes)
            hidden = ~favoured & (codes == 1) & (rng.random(len(codes)) < self.blank_share)
            return np.where(hidden, np.nan, favoured ^ self.adverse)

        limit = {"constraint": "demographic_parity", "by": "g", "reference": "0"} | self.limit
        return assess(
            None, decide(rates), {"g": codes}, constraints=[limit],
            positive_is="adverse" if self.adverse else "favourable", previous=before and decide(before),
            sample_weight=rng.lognormal(0, 1, len(codes)) if self.weighted else None,
            ids=np.arange(len(codes)) // self.rows_each if self.rows_each > 1 else None,
            strata={"s": rng.integers(0, 5, len(codes))} if "within" in self.limit else None,
        ).required[0]  # fmt: skip


DESIGNS = {
    "Gap 0.1": Design(GAP),
    "Ratio 0.8": Design(RATIO),
    "Ratio, an adverse positive": Design(RATIO, adverse=True),
    "Ratio, a group of 60": Design(RATIO, (2000, 60, 500)),
    "Ratio, a reference of 60": Design(RATIO, (60, 1000, 500)),
    "Ratio, log-normal weights": Design(RATIO, weighted=True),
    "Ratio, three rows a person": Design(RATIO, rows_each=3),
    "Ratio, within 5 strata": Design(RATIO | {"within": "s"}),
    "Ratio, 10% of one group's refusals blank": Design(RATIO, blank_share=0.1),
}
ALL_PAIRS = {"reference": []}
# A design, the rates before and after, and the true change.
CHANGES = {
    "A gap of 0.2 narrows by 0.02": (Design(GAP | ALL_PAIRS, (1000, 1000)), [0.5, 0.3], [0.5, 0.32], -0.02),
    "The same, in groups of 60": (Design(GAP | ALL_PAIRS, (60, 60)), [0.5, 0.3], [0.5, 0.32], -0.02),
    "A gap of 0.2 closes, in 8 groups": (Design(GAP | ALL_PAIRS, (300,) * 8), [0.5, 0.3] * 4, [0.4] * 8, -0.2),
    "8 equal groups stay so, at another rate": (Design(GAP | ALL_PAIRS, (300,) * 8), [0.5] * 8, [0.3] * 8, 0.0),
    "A ratio to the reference rises by 0.2": (Design(RATIO), [0.5, 0.3, 0.8], [0.5, 0.4, 0.8], 0.2),
    "The same, with weights": (Design(RATIO, weighted=True), [0.5, 0.3, 0.8], [0.5, 0.4, 0.8], 0.2),
    "The same, three rows a person": (Design(RATIO, rows_each=3), [0.5, 0.3, 0.8], [0.5, 0.4, 0.8], 0.2),
    "From level with the reference to above it": (Design(GAP), [0.5, 0.5, 0.5], [0.4, 0.6, 0.6], 0.0),
}


def _share(happens: Callable[[np.random.Generator], bool], draws: int) -> str:
    rng = np.random.default_rng(0)
    return f"{np.mean([happens(rng) for _ in range(draws)]):.1%}"


def _passes(design: Design, worse: float, draws: int) -> str:
    return _share(lambda rng: design.judge(rng, [0.5, worse, 0.8]).verdict == "pass", draws)


def _change_row(design: Design, before: list[float], after: list[float], truth: float) -> list[str]:
    rng = np.random.default_rng(0)
    changes = [design.judge(rng, after, before).change for _ in range(DRAWS)]
    covered = np.mean([each.low <= truth <= each.high for each in changes])
    return [f"{covered:.1%}", f"{np.mean([each.reading != 'unclear' for each in changes]):.1%}"]


def applicants(rows: int, seed: int, handicap: float) -> pd.DataFrame:
    """Scored applicants. With a `handicap` of 0.259, the worse group's ratio at a score of 0 is 0.796."""
    rng = np.random.default_rng(seed)
    codes = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    score = rng.normal(size=rows) + np.take([0, -handicap, 0.8], codes)
    repaid = (2 * score + rng.logistic(size=rows) > 0) * 1
    return pd.DataFrame(
        {"score": score, "club": 2 * codes + rng.normal(size=rows), "g": NAMES[codes], "repaid": repaid}
    )


def _audit_row(handicap: float) -> list[str]:
    settings = {
        "data": {"label": "repaid", "sensitive": ["g"]},
        "model": {"score": "score", "threshold": 0},
        "require": [{"constraint": "demographic_parity", "by": "g", "reference": "reference", **RATIO}],
        "mitigation": {"methods": ["frontier"]},
        "explain": {"drivers": False, "subgroups": False},
    }
    new, ratios = applicants(200_000, 10**7, handicap), []
    for seed in range(AUDIT_DRAWS):
        if (result := audit(applicants(4000, seed, handicap), settings)).verdict == "pass":
            rates = pd.Series(result.model.decide(new)).groupby(new.g).mean()
            ratios.append(rates.drop("reference").min() / rates["reference"])
    return [f"{len(ratios)}/{AUDIT_DRAWS}", f"{np.sum(np.array(ratios) < 0.8)}/{AUDIT_DRAWS}"]


def main() -> None:
    rows = [[name, _passes(each, 0.399, DRAWS), _passes(each, 0.5, FAIR_DRAWS)] for name, each in DESIGNS.items()]
    print_table(["assessment", f"passes just past the limit, of {DRAWS:,}", f"at no gap, of {FAIR_DRAWS}"], rows)
    rows = [[name, *_change_row(*case)] for name, case in CHANGES.items()]
    print_table(["change", f"covered, of {DRAWS:,}", "shown as a change"], rows)
    rows = [[name, *_audit_row(handicap)] for name, handicap in (("just past the limit", 0.259), ("at 0.62", 0.5))]
    print_table(["audit of a score whose ratio is", "passes", "wrongly"], rows)
