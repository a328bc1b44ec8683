"""Accuracy on new rows against the post-processors, on Adult by sex and COMPAS by race, at a limit of 0.05."""

import numpy as np

from benchmarks import contestants
from benchmarks.data import Rows, adult, compas
from benchmarks.measuring import gap, mean_and_error, print_table

SPLITS, LIMIT = 10, 0.05
CONSTRAINTS = ("demographic_parity", "equalized_odds")


def main() -> None:
    rows = []
    for name, load in (("Adult", adult), ("COMPAS", compas)):
        data = load()
        rows += [[name, constraint, *_against_post_processors(data, constraint)] for constraint in CONSTRAINTS]
        contestants.MEMORY.clear()
    print_table(["data", "constraint", "Evenhand: held, accuracy %", "best post-processor", "difference, points"], rows)


def _against_post_processors(data: Rows, constraint: str) -> list[str]:
    entrants = {"ours": contestants.OURS["Evenhand, prediction"], **contestants.POST_PROCESSORS}
    scores: dict[str, list[float]] = {name: [] for name in entrants}
    held = dict.fromkeys(entrants, 0)
    for seed in range(SPLITS):
        fit, new = data.split(seed)
        for name, entrant in entrants.items():
            decisions = entrant(fit, new, constraint, LIMIT)
            scores[name].append(100 * (decisions == new.y).mean())
            held[name] += gap(constraint, new, decisions) <= LIMIT
    ours = np.array(scores.pop("ours"))
    best = max(scores, key=lambda name: np.mean(scores[name]))
    return [
        f"{held['ours']}/{SPLITS}, {ours.mean():.2f}",
        f"{held[best]}/{SPLITS}, {np.mean(scores[best]):.2f} ({best})",
        mean_and_error(list(ours - scores[best])),
    ]
