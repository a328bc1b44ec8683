"""Applicants whose race is known as probabilities, and for some as an answer."""

import numpy as np
import pandas as pd

from benchmarks.made_up_proxy import made_up_proxy

COLUMNS = {"White": "p_white", "Black": "p_black", "Other": "p_other"}
FLAGS = " ".join(f"--probability race:{group}={column}" for group, column in COLUMNS.items())


def applicants(rows, seed=0, asked=(0.15, 0.15), handicap=0.3):
    """`asked` holds the shares of the refused and of the approved who answer."""
    rng = np.random.default_rng(seed)
    groups = rng.choice(3, rows, p=[0.65, 0.25, 0.1])
    score = (rng.normal(size=rows) - handicap * (groups == 1)).round(5)
    truth, approved = pd.Series(np.array(list(COLUMNS))[groups]), (score >= 0) * 1
    chances = made_up_proxy(groups, score, "calibrated", rng).round(6)
    return pd.DataFrame(chances, columns=list(COLUMNS.values())).assign(
        truth=truth,
        race=truth.where(rng.random(rows) < np.take(asked, approved)),
        score=score,
        approved=approved,
        earlier=(score + rng.normal(size=rows) / 3).round(5),
        region=rng.choice(["north", "south"], rows),
        person=np.arange(rows),
        n=rng.integers(1, 4, rows),
    )


def probabilities(frame):
    return {"race": pd.DataFrame({group: frame[column] for group, column in COLUMNS.items()})}
