"""Among many groups, the few pairs that are looked at give what all pairs would."""

import numpy as np
import pytest

import fairness
from fairness.assessment import limits
from fairness.assessment.contenders import contenders


def test_a_group_is_dropped_only_if_two_others_beat_it():
    first, second = np.random.default_rng(0).integers(0, 12, (2, 80)).astype(float)
    first[3] = second[7] = np.nan
    beaten_by = ((first > first[:, None]) & (second >= second[:, None])).sum(axis=1)
    assert contenders((first, second)).tolist() == np.flatnonzero(beaten_by < 2).tolist()


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.slow
def test_the_findings_are_those_of_all_pairs(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    rows = rng.choice([500, 4000, 30_000])
    groups = rng.choice(50, rows, p=rng.dirichlet(np.full(50, 5)))
    scores = rng.random(rows) * rng.choice([0.55, 1]) + rng.choice([0, 0.3]) * groups / 50
    labels = rng.random(rows) < scores
    scores[rng.random(rows) < rng.choice([0, 0.01])] = np.nan
    kind = {"amounts": True, "constraints": "mean_parity"} if seed % 4 == 3 else {"threshold": 0.5}
    limit = {"max_gap": rng.choice([0.05, 0.3]), "min_ratio": 0.6, "positive_is": ["favourable", "adverse"][seed % 2]}
    weights = rng.lognormal(0, 0.5, rows) if seed % 3 == 0 else None

    def findings():
        names = np.char.add("g", groups.astype(str))
        return fairness.assess(labels * 1.0, scores, names, sample_weight=weights, **kind, **limit).constraints

    of_few = findings()
    monkeypatch.setattr(limits, "MANY_GROUPS", 1000)
    assert of_few == findings()
