"""How often a limit of 0.05 holds on new rows, and the accuracy against the best post-processor that holds it as often.

The post-processors leave no margin themselves, so each is run at several tolerances. All contestants read the group.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from benchmarks import contestants
from benchmarks.data import Rows, acs_income, compas
from benchmarks.measuring import gap, print_table

DRAWS, LIMIT = 20, 0.05
CONSTRAINTS = ("demographic_parity", "equalized_odds")
TOLERANCES = (0.002, 0.02, 0.035, 0.05)
_acs_income, _compas = cache(acs_income), cache(compas)


class Record(NamedTuple):
    """A contestant's share of draws in which the limit held, and its mean accuracy."""

    held: float
    accuracy: float

    def __str__(self) -> str:
        return f"{self.held:.0%}, {100 * self.accuracy:.2f}"


def _acs_draw(by: str, seed: int) -> tuple[Rows, Rows]:
    return _acs_income(by).split(seed, 30_000, 150_000)


def _compas_draw(seed: int) -> tuple[Rows, Rows]:
    """A test set of these few rows would be noisier than the limit, so the table stands for the population."""
    everyone = _compas()
    rows = np.random.default_rng(seed).integers(len(everyone.y), size=len(everyone.y))
    return Rows(everyone.X[rows], everyone.y[rows], everyone.groups[rows]), everyone


def _peers(constraint: str) -> dict[str, Callable[[Rows, Rows, str], np.ndarray]]:
    entrants: dict[str, Callable[[Rows, Rows, str], np.ndarray]] = {}
    for name, entrant in contestants.POST_PROCESSORS.items():
        takes_none = name == "ThresholdOptimizer" and constraint == "equalized_odds"
        for tolerance in (0.0,) if takes_none else TOLERANCES:
            entrants[f"{name} at {tolerance:g}"] = partial(entrant, limit=tolerance)
    return entrants


def _best_at(held: float, peers: Mapping[str, Record]) -> float:
    """The best accuracy of a setting, or a mix of two, that holds as often; failing that, as often as any does."""
    held = min(held, max(each.held for each in peers.values()))
    safer = [each for each in peers.values() if each.held >= held]
    bolder = [each for each in peers.values() if each.held < held]
    mixed = [float(np.interp(held, *zip(low, high, strict=True))) for low in bolder for high in safer]
    return max([each.accuracy for each in safer] + mixed)


def _rows(name: str, draw: Callable[[int], tuple[Rows, Rows]], draws: int) -> list[list[object]]:
    outcomes: dict[str, dict[str, list[tuple[bool, float]]]] = {each: defaultdict(list) for each in CONSTRAINTS}
    assured: dict[str, list[bool]] = defaultdict(list)
    for seed in range(draws):
        contestants.MEMORY.clear()
        fit, new = draw(seed)
        for constraint in CONSTRAINTS:
            model = contestants.fit_evenhand(contestants.Remembered(), "prediction", fit, constraint, LIMIT)
            assured[constraint].append(model.report_["assured"])
            decided = {label: peer(fit, new, constraint) for label, peer in _peers(constraint).items()}
            decided["Evenhand"] = model.predict(new.X, sensitive_features=new.groups)
            for label, decisions in decided.items():
                outcome = gap(constraint, new, decisions) <= LIMIT, (decisions == new.y).mean()
                outcomes[constraint][label].append(outcome)
    rows: list[list[object]] = []
    for constraint, by_label in outcomes.items():
        peers = {label: Record(*np.mean(each, axis=0)) for label, each in by_label.items()}
        ours = peers.pop("Evenhand")
        safest = max(peers, key=lambda label: peers[label])
        at_limit = max(each for label, each in peers.items() if label.endswith(f" {LIMIT:g}"))
        lead = 100 * (ours.accuracy - _best_at(ours.held, peers))
        kept = [held for (held, _), promised in zip(by_label["Evenhand"], assured[constraint], strict=True) if promised]
        promises = f"{sum(kept)} of {len(kept)}"
        rows.append([name, constraint, promises, ours, at_limit, f"{peers[safest]} ({safest})", f"{lead:+.2f}"])
    return rows


def main(draws: int = DRAWS) -> None:
    samples = {f"ACS, {by}": partial(_acs_draw, by) for by in ("sex", "race")} | {"COMPAS, race": _compas_draw}
    rows = [row for name, draw in samples.items() for row in _rows(name, draw, draws)]
    header = ["Evenhand: held, accuracy", "safest peer at the limit", "safest peer", "lead at an equal hold rate"]
    print_table(["data", "constraint", "assured fits that held", *header], rows)
