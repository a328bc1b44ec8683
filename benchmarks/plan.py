"""Whether the rows that `evenhand plan` asks for give its verdict as often as it says, when `assess` judges them."""

import io
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.measuring import print_table
from fairness import assess
from fairness.results.plan import Plan
from flows.cli import main as evenhand

RUNS, PILOTS, RUNS_A_PILOT = 1000, 100, 6


@dataclass(frozen=True)
class Case:
    """A population of groups a, b and so on, and the limits as `assess` takes them."""

    share: tuple[float, ...]
    tpr: tuple[float, ...]  # with no `base_rate`, the selection rate
    fpr: tuple[float, ...] = ()
    base_rate: tuple[float, ...] = ()
    limits: dict[str, Any] = field(default_factory=dict)
    planned_audits: int = 1
    blank_share: float = 0.0
    uneven_weights: bool = False

    @property
    def limit_flags(self) -> list[str]:
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in self.limits.items()]
        return [*flags, f"--planned-audits={self.planned_audits}"]

    @property
    def rate_flags(self) -> list[str]:
        rates = {"tpr": self.tpr, "fpr": self.fpr, "base-rate": self.base_rate} if self.fpr else {"rate": self.tpr}
        given = {"share": self.share, **rates}
        return [
            f"--{flag}={name}={value}" for flag, own in given.items() for name, value in zip("abcde", own, strict=False)
        ]

    def sample(self, rows: int, rng: np.random.Generator, in_each_group: bool = False) -> pd.DataFrame:
        groups = len(self.share)
        code = np.repeat(np.arange(groups), rows) if in_each_group else rng.choice(groups, rows, p=self.share)
        label = rng.random(len(code)) < np.take(self.base_rate or [1.0] * groups, code)
        chance = np.where(label, np.take(self.tpr, code), np.take(self.fpr or self.tpr, code))
        frame = pd.DataFrame({"group": np.take(list("abcde"), code), "p": (rng.random(len(code)) < chance) * 1.0})
        frame["p"] = frame.p.mask(rng.random(len(code)) < self.blank_share)
        if self.uneven_weights:
            frame["w"] = rng.lognormal(0, 0.7, len(code))
        return frame.assign(y=label * 1) if self.fpr else frame

    def verdict(self, frame: pd.DataFrame) -> str:
        if frame.group.nunique() < len(self.share):  # `assess` cannot know that a group is absent
            return "inconclusive"
        confidence = 1 - 0.05 / self.planned_audits
        settings = {"sample_weight": frame.get("w"), "confidence": confidence, **self.limits}
        return assess(frame.get("y"), frame.p, frame.group, **settings).verdict


STATED = {
    "Gap, two equal groups": Case((0.5, 0.5), (0.4, 0.4)),
    "Gap of 0.05, a group of 10%": Case((0.1, 0.9), (0.4, 0.45)),
    "The same, 12 planned audits": Case((0.1, 0.9), (0.4, 0.45), planned_audits=12),
    "Ratio, rates near 5%": Case((0.3, 0.7), (0.05, 0.052), limits={"min_ratio": 0.8}),
    "Ratio, adverse": Case((0.3, 0.7), (0.6, 0.57), limits={"min_ratio": 0.8, "positive_is": "adverse"}),
    "Five groups": Case((0.05, 0.1, 0.15, 0.2, 0.5), (0.5, 0.52, 0.48, 0.5, 0.51)),
    "Three groups, a reference": Case((0.6, 0.3, 0.1), (0.5, 0.46, 0.65), limits={"reference": "a"}),
    "Five parities, with labels": Case((0.3, 0.7), (0.8, 0.82), (0.2, 0.18), (0.3, 0.35)),
    "A fail: gap of 0.15": Case((0.3, 0.7), (0.3, 0.45)),
    "A fail: gap of 0.5, a group of 5%": Case((0.05, 0.95), (0.1, 0.6)),
}
PILOTED = {
    "Gap of 0.03, 2,000 rows": (Case((0.3, 0.7), (0.42, 0.45)), 2000),
    "Gap of 0.03, 500 rows": (Case((0.3, 0.7), (0.42, 0.45)), 500),
    "Gap of 0.07, 2,000 rows": (Case((0.3, 0.7), (0.38, 0.45)), 2000),
    "Gap of 0.03, weights, 1% blanks, 4,000 rows": (
        Case((0.3, 0.7), (0.42, 0.45), blank_share=0.01, uneven_weights=True),
        4000,
    ),
}


def planned(*flags: str) -> Plan:
    with redirect_stdout(io.StringIO()) as printed:
        evenhand(["plan", *flags, "--json"])
    return Plan.model_validate_json(printed.getvalue())


def shown(case: Case, verdict: str, rows: int, runs: int, seed: int = 0, in_each_group: bool = False) -> float:
    """The share of samples of so many rows to which `assess` gives the verdict."""
    rng = np.random.default_rng(seed)
    return float(np.mean([case.verdict(case.sample(rows, rng, in_each_group)) == verdict for _ in range(runs)]))


def _stated(name: str, case: Case) -> list[str]:
    plan = planned(*case.rate_flags, *case.limit_flags)
    assert plan.rows and plan.rows_each
    by_group = shown(case, plan.to, plan.rows_each, RUNS, 1, in_each_group=True)
    figures = plan.chance, shown(case, plan.to, plan.rows, RUNS), by_group
    return [name, f"{plan.rows:,}", *(f"{each:.1%}" for each in figures)]


def _piloted(name: str, case: Case, rows: int, file: Path) -> list[str]:
    passes: dict[str, list[float]] = {"allowing": [], "exact": []}
    for seed in range(PILOTS):
        case.sample(rows, np.random.default_rng([seed, 1])).to_csv(file, index=False)
        plan = planned(str(file), "--prediction=p", "--sensitive=group", *["--weight=w"] * case.uneven_weights)
        assert plan.pilot
        for kind, size in (("allowing", plan.rows), ("exact", plan.pilot.rows_if_exact)):
            if plan.to == "pass" and size:  # at this many rows, each case is sure to pass
                passes[kind].append(shown(case, "pass", min(size, 100_000), RUNS_A_PILOT, seed))
    return [name, str(len(passes["allowing"])), *(f"{np.mean(each):.0%}" for each in passes.values())]


def main() -> None:
    rows = [_stated(name, case) for name, case in STATED.items()]
    print_table(["stated rates", "rows", "planned chance", f"of {RUNS:,} assessments", "collected by group"], rows)
    with TemporaryDirectory() as folder:
        rows = [_piloted(name, case, size, Path(folder, "pilot.csv")) for name, (case, size) in PILOTED.items()]
    print_table(["pilot", f"of {PILOTS}, plan a pass", "which then pass", "if its rates were taken as exact"], rows)
