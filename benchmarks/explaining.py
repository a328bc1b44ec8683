"""Drivers and subgroups: whether planted ones are found, how often chance is confirmed, and what they cost."""

import time
from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
import yaml
from scipy.special import expit

from benchmarks.data import BUNDLED
from benchmarks.measuring import print_table, timed
from fairness import audit
from fairness.auditing.decision import decide
from fairness.auditing.expectations import check_table
from fairness.auditing.pipeline import train
from fairness.auditing.preparation import prepare
from fairness.auditing.result import audit_result
from fairness.auditing.roles import frame_as_data
from fairness.config.loading import config_from_mapping
from fairness.explaining.reasons import give_reasons
from fairness.mitigation.methods import run_method
from fairness.results.explanation import Subgroup

PLANTED_DRAWS, NOISE_DRAWS = 20, 100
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
    _close_cases()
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
        means = (f"{share:z.0%}" for share in np.mean(shares, axis=0))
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
        found = dict.fromkeys((4000, 15_000), 0)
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


def _close_cases() -> None:
    """The odds follow skill and age, so the model errs most on middling skill. A blind spot has them reversed."""
    cases: dict[str, tuple[str | None, float | None]] = {
        "a trained model": (None, None),
        "a calibrated score": (None, 1),
        "a score with three times the true log-odds": (None, 3),
        "the same, and blind for 8% of the rows": (SUBGROUPS[0], 3),
    }
    table = []
    for case, (blind, stretch) in cases.items():
        offered = confirmed = 0
        for seed in range(NOISE_DRAWS):
            frame = _applicants(6000, rng := np.random.default_rng(seed))
            odds = 3 * frame.skill + (frame.age - 44) / 15
            frame["hired"] = rng.random(len(frame)) < expit(odds.mask(frame.eval(blind), -odds) if blind else odds)
            settings = SETTINGS | {"explain": {"drivers": False}}
            if stretch:
                frame["score"], settings["model"] = expit(stretch * odds), {"score": "score"}
            subgroups = audit(frame, settings).subgroups
            offered, confirmed = offered + bool(subgroups), confirmed + any(each.confirmed for each in subgroups)
        table.append([case, NOISE_DRAWS, offered, confirmed])
    print_table(["close cases", "audits", "with a subgroup tested", "with one confirmed"], table)


def _cost() -> None:
    adult, default = pd.read_csv(BUNDLED / "adult.csv.gz"), yaml.safe_load((BUNDLED.parent / "adult.yaml").read_text())
    default_seconds, alone_seconds = _seconds(adult, default, ["frontier"])
    scores = _applicants(1_000_000, rng := np.random.default_rng(0))[["sex", "skill", "club"]]
    scores["points"] = scores.skill + scores.club
    scores["hired"] = scores.points + rng.normal(size=len(scores)) > 0.5
    repair = {
        "name": "scores",
        "model": {"score": "points", "threshold": 0.5},
        "mitigation": {"methods": ["frontier"], "sensitive_use": "prediction"},
    }
    cases = {
        "Adult, default methods": default_seconds,
        "Adult, frontier alone": alone_seconds,
        "a million scores, frontier": _seconds(scores, SETTINGS | repair)[0],
    }
    table = [[name, f"{off:.1f}", f"{on:.1f}", f"{on / off:.2f}"] for name, (off, on) in cases.items()]
    print_table(["audit", "without, s", "with drivers and subgroups, s", "ratio"], table)
    print(f"Default methods against frontier alone: {default_seconds[1] / alone_seconds[1]:.1f}")

    model, rows = audit(adult, default | OFF | {"mitigation": {"methods": []}}).model, adult[:2000]
    works = partial(model.predict, rows), partial(give_reasons, model, rows, 3)
    predicting, explaining = np.median([[timed(work)[1] for work in works] for _ in range(9)], axis=0)
    print(f"Reasons for 2,000 Adult rows: {explaining:.1f} s, {explaining / predicting:.0f} times their predictions")


def _seconds(frame: pd.DataFrame, settings: Mapping[str, object], *fewer: list[str]) -> list[tuple[float, float]]:
    """An audit's time without and with explanations: for its own methods, and for each list of `fewer`.

    These are the steps of `fairness.audit`. Each is timed once, so the noise of training does not enter the ratio.
    """
    config, off = (config_from_mapping({**settings, **more}, data_path="DataFrame") for more in ({}, OFF))
    start = time.process_time()
    table = frame_as_data(frame, config.data)
    validation, splits = check_table(table, config), prepare(table, config)
    baseline = train(splits.development)
    shared = time.process_time() - start
    runs = {name: timed(partial(run_method, name, splits.development, baseline)) for name in config.mitigation.methods}
    found = []
    for methods in (config.mitigation.methods, *fewer):
        decision, deciding = timed(partial(decide, splits, baseline, [runs[name][0] for name in methods]))
        before = shared + sum(runs[name][1] for name in methods) + deciding
        without, with_them = (
            timed(partial(audit_result, each, validation, splits, decision))[1] for each in (off, config)
        )
        found.append((before + without, before + with_them))
    return found
