"""How often the gate passes a model that is just past its limit, by simulation."""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.measuring import print_table
from fairness import assess

TRIALS = 4000
Trial = Callable[[np.random.Generator], str]


def _rates(
    rates: list[float], sizes: list[int], repeats: int, limit: dict[str, float], rng: np.random.Generator
) -> str:
    people = np.repeat(np.arange(sum(sizes)), repeats)
    groups = np.repeat([0, 1], sizes)
    decisions = rng.random(len(groups)) < np.take(rates, groups)
    require = [{"constraint": "demographic_parity", "by": "sensitive", **limit}]
    return assess(
        None, decisions[people], groups[people], constraints=require, ids=people if repeats > 1 else None
    ).verdict


def _losses(sigma: float, sizes: list[int], rng: np.random.Generator) -> str:
    groups = np.repeat([0, 1], sizes)
    losses = rng.lognormal(-(sigma**2) / 2, sigma, len(groups)) * np.take([1.001, 0.5], groups)
    return assess(np.zeros(len(groups)), losses, groups, loss="absolute", max_loss=1).verdict


CASES: dict[str, Trial] = {
    "gap, 2,000 rows a group": partial(_rates, [0.501, 0.4], [2000, 2000], 1, {"max_gap": 0.1}),
    "gap, groups of 50 and 2,000, low rates": partial(_rates, [0.121, 0.02], [50, 2000], 1, {"max_gap": 0.1}),
    "gap, three identical rows a person": partial(_rates, [0.501, 0.4], [300, 300], 3, {"max_gap": 0.1}),
    "ratio, 2,000 rows a group": partial(_rates, [0.3995, 0.5], [2000, 2000], 1, {"min_ratio": 0.8}),
    "ratio, groups of 100 and 2,000, low rates": partial(_rates, [0.0799, 0.1], [100, 2000], 1, {"min_ratio": 0.8}),
    "uncapped loss, log-normal with sigma 1, 2,000 rows": partial(_losses, 1.0, [2000, 2000]),
    "uncapped loss, sigma 1.5, 50 rows": partial(_losses, 1.5, [50, 2000]),
    "uncapped loss, sigma 1.5, 2,000 rows": partial(_losses, 1.5, [2000, 2000]),
    "uncapped loss, sigma 2, 2,000 rows": partial(_losses, 2.0, [2000, 2000]),
}


def main() -> None:
    rng = np.random.default_rng(0)
    rows = [[name, f"{np.mean([trial(rng) == 'pass' for _ in range(TRIALS)]):.1%}"] for name, trial in CASES.items()]
    print_table(["just past the limit", "passes"], rows)
