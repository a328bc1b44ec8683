import csv

import numpy as np
import pandas as pd
import pytest

ODD_NAMES = ["<25", ">25", "65+", "Müller", "=1+1", "</script>", "<img src=x>", "$\\frac$", "{{ 7*7 }}", "a\x1b[2Jb"]
PLAIN = "--label y --prediction p --sensitive g"
SCORED = "--label y --score s --threshold 0.5 --sensitive g"


def decisions(rows=600, seed=0, groups=("a", "b", "c")):
    rng = np.random.default_rng(seed)
    score = rng.random(rows)
    return pd.DataFrame(
        {
            "y": (rng.random(rows) < score).astype(int),
            "p": (score >= 0.5).astype(int),
            "s": score,
            "g": rng.choice(groups, rows),
            "h": rng.choice(["north", "south"], rows),
            "age": rng.integers(18, 80, rows),
        }
    )


def selected(**counts):
    """Rows with so many selected of so many, per group."""
    rows = [(name, int(row < chosen)) for name, (chosen, total) in counts.items() for row in range(total)]
    return pd.DataFrame(rows, columns=["g", "p"])


def group(assessment, *name):
    (found,) = [each for each in assessment["groups"] if each["group"] == list(name)]
    return found


def required(assessment):
    return {
        (item["constraint"], *item["by"], item["measure"]): item
        for item in assessment["constraints"]
        if item["required"]
    }


def sheet(folder):
    with (folder / "local-law-144.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def assert_alike(ours, theirs, where=()):
    """Two JSON values are the same, but for rounding."""
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys(), where
        for key in ours:
            assert_alike(ours[key], theirs[key], (*where, key))
    elif isinstance(ours, list):
        assert len(ours) == len(theirs), (where, ours, theirs)
        for at, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_alike(*pair, (*where, at))
    else:
        assert ours == (pytest.approx(theirs, rel=1e-6, abs=1e-9) if isinstance(ours, float) else theirs), where
