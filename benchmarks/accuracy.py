"""Accuracy on new rows against the peers, on Adult by sex and COMPAS by race, at a limit of 0.05."""

import numpy as np

from benchmarks import contestants
from benchmarks.data import Rows, adult, compas
from benchmarks.measuring import gap, mean_and_error, print_table

SPLITS, LIMIT = 10, 0.05
CONSTRAINTS = ("demographic_parity", "equalized_odds")


def main() -> None:
    post, equal = [], []
    for name, load, slow_splits in (("Adult", adult, 4), ("COMPAS", compas, 12)):
        data = load()
        for constraint in CONSTRAINTS:
            post.append([name, constraint, *_against_post_processors(data, constraint)])
            equal.append([name, constraint, *_at_equal_gap(data, constraint, slow_splits)])
        contestants.MEMORY.clear()
    print_table(["data", "constraint", "Evenhand, prediction", "best post-processor", "difference, points"], post)
    print_table(
        ["data", "constraint", "gap", "Evenhand, inferred", "ExponentiatedGradient", "difference, points"], equal
    )


def _against_post_processors(data: Rows, constraint: str) -> list[str]:
    entrants = {"ours": contestants.OURS["Evenhand, prediction"], **contestants.POST_PROCESSORS}
    scores: dict[str, list[float]] = {name: [] for name in entrants}
    for seed in range(SPLITS):
        fit, new = data.split(seed)
        for name, entrant in entrants.items():
            scores[name].append(100 * (entrant(fit, new, constraint, LIMIT) == new.y).mean())
    ours = np.array(scores.pop("ours"))
    best = max(scores, key=lambda name: np.mean(scores[name]))
    return [f"{ours.mean():.2f}", f"{np.mean(scores[best]):.2f} ({best})", mean_and_error(list(ours - scores[best]))]


def _at_equal_gap(data: Rows, constraint: str, splits: int) -> list[str]:
    """Our curve on the new rows, read off at the gap that ExponentiatedGradient has on them."""
    results = []
    for seed in range(splits):
        fit, new = data.split(seed)
        theirs = contestants.exponentiated_gradient(fit, new, constraint, LIMIT)
        curve = next(
            c for c in contestants.evenhand_curves(contestants.Remembered(), fit) if c.constraint == constraint
        )
        asked = contestants.inputs(new)
        decided = [point.rule.predict(asked) for point in curve.points]
        gaps, scores = np.array(sorted((gap(constraint, new, each), (each == new.y).mean()) for each in decided)).T
        their_gap = gap(constraint, new, theirs)
        results.append((their_gap, 100 * np.interp(their_gap, gaps, scores), 100 * (theirs == new.y).mean()))
    their_gaps, ours, peer = np.array(results).T
    return [f"{their_gaps.mean():.3f}", f"{ours.mean():.2f}", f"{peer.mean():.2f}", mean_and_error(list(ours - peer))]
