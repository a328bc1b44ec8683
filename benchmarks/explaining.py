"""Drivers and subgroups: whether planted ones are found, how often noise is confirmed, and what they cost."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
import yaml

from benchmarks.data import BUNDLED
from benchmarks.measuring import print_table, timed
from fairness import audit
from fairness.explaining.reasons import give_reasons
from fairness.results.explanation import Subgroup

PLANTED_DRAWS, NOISE_DRAWS, REPEATS = 40, 200, 2
OFF = {"explain": {"drivers": False, "subgroups": False}}
SETTINGS = {
    "data": {"label": "hired", "sensitive": ["sex"]},
    "model": {"kind": "linear"},
    "require": [{"constraint": "demographic_parity", "by": "sex", "max_gap": 0.1}],
    "mitigation": {"methods": []},
}
SUBGROUPS = ("job == 'clerk' and age >= 50", "sex == 'f' and job == 'cook' and age < 40")


def main() -> None:
    _planted_drivers()
    _planted_subgroups()
    _noise()
    _cost()


def _applicants(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """`club` and `hobby` both stand in for sex."""
    male = rng.random(rows) < 0.5
    return pd.DataFrame(
        {
            "sex": np.where(male, "m", "f"),
            "skill": rng.normal(size=rows),
            "club": male + rng.normal(size=rows),
            "hobby": 2 * male + rng.normal(size=rows),
            "age": rng.integers(18, 70, rows),
            "job": rng.choice(["clerk", "nurse", "driver", "cook", "teacher"], rows),
        }
    )


def _planted_drivers() -> None:
    """Hiring follows `skill` and `club`, so the whole gap is `club`'s."""
    table = []
    for rows in (2000, 10_000):
        first, shares, within = 0, [], []
        for seed in range(PLANTED_DRAWS):
            frame = _applicants(rows, rng := np.random.default_rng(seed))
            frame["hired"] = 2 * frame.skill + 1.5 * frame.club + rng.logistic(size=rows) > 0.75
            [gap] = audit(frame, SETTINGS).baseline.drivers
            parts = {each.feature: each for each in gap.features}
            first += gap.features[0].feature == "club"
            shares.append([parts[name].contribution / gap.gap for name in ("club", "hobby")])
            within.append(abs(parts["skill"].contribution) <= 2 * parts["skill"].error)
        means = (f"{share:.0%}" for share in np.mean(shares, axis=0))
        table.append([f"{rows:,}", f"{first} of {PLANTED_DRAWS}", *means, f"{sum(within)} of {PLANTED_DRAWS}"])
    print_table(
        ["rows", "planted driver first", "its share", "idle stand-in's share", "neutral one within 2 errors"], table
    )


def _members(frame: pd.DataFrame, subgroup: Subgroup) -> pd.Series:
    inside = pd.Series(True, frame.index)
    for each in subgroup.where:
        if each.values is not None:
            inside &= frame[each.column].isin(each.values)
        if each.low is not None:
            inside &= frame[each.column] >= each.low
        if each.high is not None:
            inside &= frame[each.column] < each.high
    return inside


def _planted_subgroups() -> None:
    """Labels are flipped for 40% of the subgroup and 10% of the rest. Found means an overlap (Jaccard) of 70%."""
    table = []
    for planted in SUBGROUPS:
        found = dict.fromkeys((4000, 10_000, 30_000), 0)
        for rows, seed in ((rows, seed) for rows in found for seed in range(PLANTED_DRAWS)):
            frame = _applicants(rows, rng := np.random.default_rng(seed))
            truth = frame.eval(planted)
            frame["hired"] = (frame.skill > 0) != (rng.random(rows) < np.where(truth, 0.4, 0.1))
            confirmed = [_members(frame, each) for each in audit(frame, SETTINGS).subgroups if each.confirmed]
            found[rows] += any((inside & truth).sum() >= 0.7 * (inside | truth).sum() for inside in confirmed)
        table.append([planted, f"{truth.mean():.0%}", *(f"{count} of {PLANTED_DRAWS}" for count in found.values())])
    print_table(["planted subgroup", "share of rows", *(f"found in {rows:,} rows" for rows in found)], table)


def _noise() -> None:
    """Labels are coin flips, so every subgroup's true error rate is a half."""
    cases: dict[str, Mapping[str, str]] = {
        "independent rows": {},
        "five rows a person": {"id": "person"},
        "uneven weights": {"weight": "weight"},
        "every row copied three times": {},
    }
    table = []
    for case, data in cases.items():
        offered = confirmed = 0
        for seed in range(NOISE_DRAWS):
            frame = _applicants(2000, rng := np.random.default_rng(seed)).assign(hired=rng.random(2000) < 0.5)
            if "id" in data:
                frame = frame.assign(person=frame.index).loc[frame.index.repeat(5)]
                frame["skill"] += 0.1 * rng.normal(size=len(frame))
            if "weight" in data:
                frame["weight"] = rng.lognormal(0, 1, len(frame))
            if "copied" in case:
                frame = pd.concat([frame] * 3)
            settings = SETTINGS | {"data": {**SETTINGS["data"], **data}, "explain": {"drivers": False}}
            subgroups = audit(frame, settings).subgroups
            offered, confirmed = offered + bool(subgroups), confirmed + any(each.confirmed for each in subgroups)
        table.append([case, NOISE_DRAWS, offered, confirmed])
    print_table(["pure noise", "audits", "with a subgroup tested", "with one confirmed"], table)


def _cost() -> None:
    adult, default = pd.read_csv(BUNDLED / "adult.csv.gz"), yaml.safe_load((BUNDLED.parent / "adult.yaml").read_text())
    scores = _applicants(1_000_000, rng := np.random.default_rng(0))[["sex", "skill", "club"]]
    scores = scores.assign(
        points=scores.skill + scores.club, hired=scores.skill + scores.club + rng.normal(size=10**6) > 0.5
    )
    repair = {
        "model": {"score": "points", "threshold": 0.5},
        "mitigation": {"methods": ["frontier"], "sensitive_use": "prediction"},
    }
    cases = {
        "Adult, default methods": (adult, default),
        "Adult, frontier alone": (adult, default | {"mitigation": {"methods": ["frontier"]}}),
        "a million scores, frontier": (scores, SETTINGS | repair),
    }
    table, seconds = [], {}
    for name, (frame, settings) in cases.items():
        runs = [[timed(partial(audit, frame, settings | more)) for more in (OFF, {})] for _ in range(REPEATS)]
        without, seconds[name] = np.min([[spent for _, spent in pair] for pair in runs], axis=0)
        table.append([name, f"{without:.1f}", f"{seconds[name]:.1f}", f"{seconds[name] / without:.2f}"])
        if frame is adult:
            model = runs[0][1][0].model
    print_table(["audit", "without, s", "with drivers and subgroups, s", "ratio"], table)
    slower = seconds["Adult, default methods"] / seconds["Adult, frontier alone"]
    print(f"Default methods against frontier alone: {slower:.1f}")
    predicting, explaining = (
        timed(work)[1] for work in (partial(model.predict, adult[:5000]), partial(give_reasons, model, adult[:5000], 3))
    )
    print(f"Reasons for 5,000 Adult rows: {explaining:.1f} s, {explaining / predicting:.0f} times their predictions")
