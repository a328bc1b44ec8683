"""Time and memory of `fairness.audit` as the groups, the rows and the columns grow. Each runs in a new process."""

import resource
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.measuring import print_table, timed
from fairness import audit


class Case(NamedTuple):
    rows: int
    groups: int
    features: int = 0
    level: str = "prediction"
    is_scored: bool = True
    limit: float = 0.2


# The first of each series is the one that the others are compared with.
SERIES = {
    "given scores, groups read": [Case(200_000, groups) for groups in (10, 100, 1000)],
    "given scores, groups estimated": [Case(200_000, groups, 2, "inferred") for groups in (10, 100)],
    "given scores, more rows": [Case(rows, 3, limit=0.05) for rows in (1_000_000, 10_000_000)],
    "a trained model, default methods": [
        Case(rows, 2, features, "inferred", is_scored=False, limit=0.1)
        for rows, features in ((30_000, 12), (300_000, 12), (30_000, 120))
    ],
}


def table(case: Case) -> pd.DataFrame:
    """Groups of equal size, with a plain gap of about 0.26. The first feature tells something of the group."""
    rng = np.random.default_rng(0)
    group, features = rng.integers(case.groups, size=case.rows), rng.normal(size=(case.rows, case.features))
    shift, skill = np.linspace(0.5, -0.5, case.groups)[group], rng.normal(size=case.rows)
    features[:, :1] += 3 * shift[:, None]
    chance = expit(1.5 * skill + shift)
    names = np.array([f"group {code}" for code in range(case.groups)])
    own = {"score": chance} if case.is_scored else {"skill": skill}
    return pd.DataFrame(features).add_prefix("x").assign(**own, group=names[group], paid=rng.random(case.rows) < chance)


def _measure(case: Case) -> tuple[float, float, str]:
    warnings.simplefilter("ignore")
    given = {"model": {"score": "score"}, "mitigation": {"methods": ["frontier"], "sensitive_use": case.level}}
    settings = {
        "data": {"label": "paid", "sensitive": ["group"]},
        "require": [{"constraint": "demographic_parity", "by": "group", "max_gap": case.limit}],
        **(given if case.is_scored else {}),
    }
    audit(table(case._replace(rows=2000, groups=2)), settings)  # imports are not timed
    result, seconds = timed(partial(audit, table(case), settings))
    assert not [each for each in result.skipped if each.status == "failed"]
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, result.verdict


def main() -> None:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as processes:
        for name, cases in SERIES.items():
            found, rows = list(processes.map(_measure, cases)), []
            for case, (seconds, peak, verdict) in zip(cases, found, strict=True):
                times = f"{seconds:.1f}", f"{seconds / found[0][0]:.1f}", f"{peak:.2f}"
                rows.append([f"{case.rows:,}", case.groups, case.features, *times, verdict])
            print_table(
                [f"{name}: rows", "groups", "features", "seconds", "times the first", "peak, GB", "verdict"], rows
            )
