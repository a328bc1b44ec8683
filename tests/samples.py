"""Made-up data with a known bias, and configs for it."""

import numpy as np
import pandas as pd
import yaml

GRADES = ["top", "middle", "bottom"]


def loans(rows=4000, seed=0, bias=1.2, start=0):
    """Men are approved more often, and `club` gives sex away. `start` is the first id."""
    rng = np.random.default_rng(seed)
    male = rng.random(rows) < 0.55
    skill = rng.normal(size=rows)
    return pd.DataFrame(
        {
            "person": [f"P{number:07d}" for number in range(start, start + rows)],
            "skill": skill.round(4),
            "club": (2.5 * male + rng.normal(size=rows)).round(4),
            "years": rng.integers(0, 30, rows),
            "job": rng.choice(["clerk", "nurse", "driver"], rows),
            "sex": np.where(male, "male", "female"),
            "region": rng.choice(["north", "south"], rows),
            "approved": np.where(2.2 * skill + bias * (2 * male - 1) + rng.logistic(size=rows) > 0, "yes", "no"),
        }
    )


def wages(rows=4000, seed=0):
    """Pay rises with skill, but falls with it for the smaller group, so one line cannot suit both."""
    rng = np.random.default_rng(seed)
    part_time = rng.random(rows) < 0.25
    skill = rng.normal(size=rows)
    return pd.DataFrame(
        {
            "skill": skill.round(4),
            "years": (years := rng.normal(size=rows)).round(4),
            "contract": np.where(part_time, "part", "full"),
            "pay": (np.where(part_time, -0.2, 1.0) * skill + years + 0.4 * rng.normal(size=rows)).round(4),
        }
    )


def loan_settings(**changes):
    """A quick config for `loans`; a mapping given for a section is merged into it."""
    settings = {
        "name": "loans",
        "data": {"path": "data.csv", "label": "approved", "id": "person", "sensitive": ["sex", "region"]},
        "model": {"kind": "linear"},
        "require": [{"constraint": "demographic_parity", "by": "sex", "max_gap": 0.15}],
        "mitigation": {"methods": ["frontier"]},
    }
    for key, value in changes.items():
        settings[key] = {**settings.get(key, {}), **value} if isinstance(value, dict) else value
    return settings


def wage_settings(**changes):
    return loan_settings(
        **{
            "name": "wages",
            "task": "regression",
            "data": {"label": "pay", "id": None, "sensitive": ["contract"]},
            "require": [{"constraint": "bounded_group_loss", "by": "contract", "max_loss": 0.8}],
            **changes,
        }
    )


def write_project(folder, frame, settings):
    """Writes data.csv and config.yaml, and returns the config's path."""
    folder.mkdir(parents=True, exist_ok=True)
    frame.to_csv(folder / "data.csv", index=False)
    (folder / "config.yaml").write_text(yaml.safe_dump(settings), encoding="utf-8")
    return folder / "config.yaml"


def coarse_loans(rows=4000, seed=0, bias=0.5):
    """Different people who look alike: two features of four values each, one of which goes with sex."""
    rng = np.random.default_rng(seed)
    male = rng.random(rows) < 0.5
    grade, club = (
        rng.integers(4, size=rows),
        np.clip(rng.integers(3, size=rows) + (rng.random(rows) < 0.7 * male), 0, 3),
    )
    odds = 0.9 * (grade - 1.5) + 0.3 * (club - 1.3) + bias * (2 * male - 1)
    return pd.DataFrame(
        {
            "grade": grade,
            "club": club,
            "sex": np.where(male, "male", "female"),
            "approved": np.where(odds + rng.logistic(size=rows) > 0, "yes", "no"),
        }
    )


def scorecard(rows, seed=0):
    """Different people with seven answers each, of which two give the group away. The scorecard's gap is 0.15."""
    rng = np.random.default_rng(seed)
    smaller = rng.random(rows) < 0.5
    typical = 2 * smaller[:, None] + rng.integers(2, size=(rows, 2))
    regions = np.where(rng.random((rows, 2)) < 0.85, typical, rng.integers(4, size=(rows, 2)))
    answers = np.c_[regions, rng.choice(4, (rows, 5), p=[0.4, 0.3, 0.2, 0.1])]
    merit = answers[:, 2:].sum(axis=1) - (regions[:, 0] >= 2) - 4.5
    points = np.random.default_rng(1).normal(size=(7, 4))[np.arange(7), answers].sum(axis=1)
    repaid = (3 * merit + rng.logistic(size=rows) > 0) * 1
    frame = pd.DataFrame({"group": np.where(smaller, "b", "a"), "score": merit + points / 100, "repaid": repaid})
    return frame.round(6), answers


def graded(rows=6000, seed=0, bias=0.4):
    """One merit as a grade, an amount and a yes or no, with a team's `points`. `club` gives sex away."""
    rng = np.random.default_rng(seed)
    male = rng.random(rows) < 0.5
    skill = rng.normal(size=rows) + bias * (male - 0.5)
    merit = skill + 0.7 * rng.normal(size=rows)
    return pd.DataFrame(
        {
            "skill": skill.round(4),
            "club": (2.5 * male + rng.normal(size=rows)).round(4),
            "sex": np.where(male, "male", "female"),
            "grade": np.array(GRADES)[np.digitize(-merit, [-0.5, 0.5])],
            "limit": (1000 + 100 * merit).round(2),
            "repaid": np.where(merit > 0, "yes", "no"),
            "points": (650 + 60 * skill).round(2),
        }
    )


def graded_settings(kind, **changes):
    """A quick config for `graded`, in which the columns of the other kinds are dropped."""
    label, own = {
        "classes": ("grade", {"task": "multiclass"}),
        "ordered": ("grade", {"task": "multiclass"}),
        "bands": ("repaid", {"model": {"score": "points", "threshold": [620, 680]}}),
        "amounts": (
            "limit",
            {"task": "regression", "require": [{"constraint": "mean_parity", "by": "sex", "max_smd": 0.2}]},
        ),
    }[kind]
    settings = {
        "name": "graded",
        "model": {"kind": "linear"},
        "require": [{"constraint": "demographic_parity", "by": "sex", "max_gap": 0.1}],
        "mitigation": {"methods": ["frontier"]},
    }
    settings |= own | changes
    kept = (label, settings["model"].get("score"))
    data = {
        "path": "data.csv",
        "label": label,
        "sensitive": ["sex"],
        **({"order": GRADES} if kind == "ordered" else {}),
    }
    data["drop"] = [name for name in ("grade", "limit", "repaid", "points") if name not in kept]
    return settings | {"data": data | changes.get("data", {})}
