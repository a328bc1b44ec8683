"""Subgroups that a model serves much worse: searched for on some rows, and confirmed on others.

The confirming rows see only the best few, and share the chance of a wrong confirmation among them (Bonferroni).
"""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from fairness.assessment.bounds import mean_ceiling, mean_floor
from fairness.assessment.criteria import Criteria
from fairness.assessment.evidence import Evidence
from fairness.assessment.limits import Limit
from fairness.assessment.losses import LOSSES
from fairness.constraints import LossName
from fairness.data.arrays import Array, Bools, Floats, Ints
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping
from fairness.explaining.search import Attribute, Conditions, meets, search
from fairness.results.explanation import Subgroup

LEAST_PEOPLE = 30  # among the confirming rows, inside a subgroup and outside it
MOST_TESTED = 5
MUCH_WORSE = 1.25  # times the rest's rate
LEAST_CONFIDENCE = 0.95
SEARCH_CAP = 0.99  # a regressor's losses are cut at this quantile, or a few rows would steer the search


def find_subgroups(
    attributes: Sequence[Attribute],
    cohort: Cohort,
    outputs: Array,
    confirming: Bools,
    criteria: Criteria,
    loss: LossName,
) -> list[Subgroup]:
    """Return the subgroups that were tested, the confirmed ones first.

    Parameters
    ----------
    attributes, cohort, outputs
        Of the same rows, each with a label and an output from a fit that did not see it.
    confirming
        The rows that confirm. The others are searched, and share no person with them.
    """
    errors = np.subtract(outputs, cohort.labels, dtype=float)
    losses = LOSSES.get(loss, np.abs)(errors)
    weights = cohort.mass
    searched, held_out = np.flatnonzero(~confirming), cohort.take(confirming)
    if loss in LOSSES:
        losses = np.minimum(losses, np.quantile(losses[searched], SEARCH_CAP))
    # Enough that a subgroup is likely to have the least number of people among the confirming rows too.
    least_rows = round(1.3 * LEAST_PEOPLE * max(len(searched) / _people(held_out.people, confirming[confirming]), 1))

    def is_much_worse(conditions: Conditions) -> bool:
        inside = meets(attributes, conditions)[searched]
        value, rest = (_mean(losses, weights, searched[side]) for side in (inside, ~inside))
        return value >= MUCH_WORSE * rest

    offered = search(attributes, searched, losses, weights, cohort.people, least_rows)
    found = list(filter(is_much_worse, islice(offered, MOST_TESTED)))
    evidence = criteria.task.evidence(held_out, outputs[confirming])
    limit = criteria.with_caps_from(held_out, outputs[confirming]).loss_limit((), loss)
    confidence = 1 - (1 - max(criteria.confidence, LEAST_CONFIDENCE)) / max(len(found), 1)
    subgroups, confirmed = [], list[Bools]()
    for number, conditions in enumerate(found):
        inside = meets(attributes, conditions)[confirming]
        if min(_people(held_out.people, inside), _people(held_out.people, ~inside)) < LEAST_PEOPLE:
            continue
        grouping = Grouping((str(number),), inside.astype(np.intp), (("rest",), ("subgroup",)))
        subgroup = _tested(evidence, grouping, limit, confidence)
        if subgroup.confirmed:
            if confirmed and not _is_independent(inside, confirmed, losses[confirming], weights[confirming]):
                continue
            confirmed.append(inside)
        subgroup = subgroup.but(where=[attributes[at].condition(bins) for at, bins in conditions.items()])
        if loss not in LOSSES and len(wrong := np.flatnonzero(confirming)[inside & (errors[confirming] != 0)]):
            against = errors > 0 if criteria.adverse else errors < 0
            subgroup = subgroup.but(unfavourable_share=_mean(against * 1.0, weights, wrong))
        subgroups.append(subgroup)
    return sorted(subgroups, key=lambda each: (not each.confirmed, -each.least_excess))


def _tested(evidence: Evidence, grouping: Grouping, limit: Limit, confidence: float) -> Subgroup:
    """The engine's samples allow for weights and for people with several rows."""
    [sample] = evidence.samples(limit, grouping)
    moments = sample.mean, sample.square, sample.effective
    rise = (mean_ceiling(*moments, confidence) - sample.mean)[0]
    drop = (sample.mean - mean_floor(*moments, confidence))[1]
    least_excess = float((sample.mean[1] - sample.mean[0] - np.hypot(rise, drop)) * sample.unit)
    rest, value = (sample.mean * sample.unit + (0.0 if sample.excess is None else sample.excess)).tolist()
    return Subgroup(
        where=[], rate=sample.name, n=int(grouping.sizes()[1]), value=value, rest=rest, least_excess=least_excess,
        confirmed=least_excess > 0 and value >= MUCH_WORSE * rest,
    )  # fmt: skip


def _is_independent(inside: Bools, earlier: Sequence[Bools], losses: Floats, weights: Floats) -> bool:
    """Whether a subgroup's losses are clearly higher than its overlap with the `earlier` ones would make them."""
    roots = np.sqrt(weights)[:, None]
    known, own = np.column_stack([np.ones(len(inside)), *earlier]) * roots, np.column_stack([inside, losses]) * roots
    terms = (own - known @ np.linalg.lstsq(known, own)[0]).prod(axis=1)
    return bool(terms.sum() > 2 * np.linalg.norm(terms))


def _mean(values: Floats, weights: Floats, rows: Ints) -> float:
    return float(np.average(values[rows], weights=weights[rows]))


def _people(people: Ints | None, rows: Bools) -> int:
    return int(rows.sum()) if people is None else len(np.unique(people[rows]))
