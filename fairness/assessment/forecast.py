"""How likely a model is to pass the gate, from its out-of-sample figures and the test set's group sizes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.special import log_ndtr, ndtri

from fairness.assessment.contrasts import Inequalities
from fairness.assessment.counts import Sample
from fairness.assessment.criteria import Criteria
from fairness.assessment.engine import required_checks
from fairness.assessment.evidence import Evidence
from fairness.assessment.verdicts import Check, loss_bounds
from fairness.data.arrays import Floats, Ints
from fairness.data.groups import Groupings

SIMULATIONS = 4000


@dataclass(frozen=True)
class Forecast:
    """The chance that a model passes the gate."""

    chance: float
    closeness: float  # a log chance that still ranks models whose chance rounds to 0


@lru_cache(maxsize=32)
def normals(part: int, groups: int) -> Floats:
    """Fixed draws, so that a forecast is the same every time; `part` tells independent uses apart."""
    half = np.random.default_rng(part).standard_normal((SIMULATIONS // 2, groups))
    return np.concatenate([half, -half])


def forecast(
    evidence: Evidence, groupings: Groupings, criteria: Criteria, test_sizes: Mapping[tuple[str, ...], Ints]
) -> Forecast:
    """Simulate the gate at `test_sizes`, from a model's out-of-sample evidence.

    Requirements are treated as independent, which understates the chance when they move together.
    """
    chance, closeness = 1.0, 0.0
    for check in required_checks(evidence, criteria):
        grouping = groupings[check.by]
        growth = test_sizes[check.by] / np.maximum(grouping.sizes(), 1)
        for sample in evidence.samples(check, grouping):
            groups = np.array([g for g in grouping.judged if sample.size[g] and growth[g]], dtype=int)
            if len(groups) < max(len(grouping.judged), 2):
                chance = 0.0
            if len(groups) >= 2:
                sample = sample.take(groups).favourable(criteria.adverse and check.measure == "ratio")
                part, room = _part(check, sample, growth[groups], criteria.confidence)
                chance *= part
                closeness += float(log_ndtr(room))
    return Forecast(chance, closeness)


def _part(check: Check, sample: Sample, growth: Floats, confidence: float) -> tuple[float, float]:
    """The chance that one rate passes, and the least room to its limit in standard errors."""
    assert check.limit is not None
    on_test = sample.effective * growth
    both = 1 / (1 / sample.effective + 1 / on_test)
    if check.measure == "loss":
        room = loss_room(sample, check.limit, confidence, on_test, both)
        return float(np.exp(log_ndtr(room).sum())), float(room.min())
    form = Inequalities.of(sample.size, check.measure, check.limit, check.against)
    slack = form.bound - form.side(sample.mean) - form.margin(sample.mean, on_test, ndtri(confidence))
    overshoot = form.worst_overshoot(sample.mean, both, slack, normals(0, len(both)))
    return float((overshoot <= 0).mean()), float((slack / form.standard_error(sample.mean, both)).min())


def loss_room(sample: Sample, limit: float, confidence: float, on_test: Floats, both: Floats) -> Floats:
    """Per group, the standard errors between the bound that the gate would compute and the limit."""
    _, _, high = loss_bounds(replace(sample, effective=on_test), confidence, confidence)
    spread = np.sqrt(np.maximum(sample.square - sample.mean**2, 1e-18) + 1 / (sample.effective + 2) ** 2)
    room: Floats = (limit - high) / (sample.unit * spread / np.sqrt(both))
    return room
