"""How likely a model is to pass the gate, from its out-of-sample figures and the test set's group sizes."""

from collections.abc import Callable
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
    excesses: tuple[float, ...]  # per requirement, the standard errors by which these rows are beyond its limit


@lru_cache(maxsize=32)
def normals(part: int, groups: int) -> Floats:
    """Fixed draws, so that a forecast is the same every time; `part` tells independent uses apart."""
    half = np.random.default_rng(part).standard_normal((SIMULATIONS // 2, groups))
    return np.concatenate([half, -half])


def forecast(
    evidence: Evidence, groupings: Groupings, criteria: Criteria, test_sizes: Callable[[str, tuple[str, ...]], Ints]
) -> Forecast:
    """Simulate the gate from a model's out-of-sample evidence.

    `test_sizes(constraint, by)` gives the groups' test rows. Requirements are treated as independent, which
    understates the chance when they move together.
    """
    chance, closeness = 1.0, 0.0
    for check in required_checks(evidence, criteria):
        grouping = groupings[check.by]
        growth = test_sizes(check.constraint, check.by) / np.maximum(grouping.sizes(), 1)
        for sample in evidence.samples(check, grouping):
            groups = np.array([g for g in grouping.judged if sample.size[g] and growth[g]], dtype=int)
            if len(groups) < max(len(grouping.judged), 2):
                chance = 0.0
            if len(groups) >= 2:
                sample = sample.take(groups).favourable(criteria.adverse and check.measure == "ratio")
                part, room = _part(check, sample, growth[groups], criteria.pass_confidence)
                chance *= part
                closeness += float(log_ndtr(room))
    return Forecast(chance, closeness, excesses(evidence, groupings, criteria))


def excesses(evidence: Evidence, groupings: Groupings, criteria: Criteria) -> tuple[float, ...]:
    """Return, per requirement, by how many of their own standard errors these rows are beyond its limit."""
    found = []
    for check in required_checks(evidence, criteria):
        grouping, own = groupings[check.by], [-np.inf]
        for sample in evidence.samples(check, grouping):
            if len(groups := grouping.judged[sample.size[grouping.judged] > 0]) >= 2:
                own.append(
                    _excess(check, sample.take(groups).favourable(criteria.adverse and check.measure == "ratio"))
                )
        found.append(max(own))
    return tuple(found)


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


def _excess(check: Check, sample: Sample) -> float:
    assert check.limit is not None
    if check.measure == "loss":
        mean = loss_bounds(sample, 0.5, 0.5)[0]
        return float(((mean - check.limit) / (sample.unit * _spread(sample) / np.sqrt(sample.effective))).max())
    form = Inequalities.of(sample.size, check.measure, check.limit, check.against)
    return float(((form.side(sample.mean) - form.bound) / form.standard_error(sample.mean, sample.effective)).max())


def _spread(sample: Sample) -> Floats:
    spread: Floats = np.sqrt(np.maximum(sample.square - sample.mean**2, 1e-18) + 1 / (sample.effective + 2) ** 2)
    return spread


def loss_room(sample: Sample, limit: float, confidence: float, on_test: Floats, both: Floats) -> Floats:
    """Per group, the standard errors between the bound that the gate would compute and the limit."""
    _, _, high = loss_bounds(replace(sample, effective=on_test), confidence, confidence)
    room: Floats = (limit - high) / (sample.unit * _spread(sample) / np.sqrt(both))
    return room
