"""What each limit measures, and how a row's answer moves it."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fairness.assessment.evidence import Evidence
from fairness.assessment.limits import Limit, loss_bounds
from fairness.assessment.samples import Sample, share
from fairness.constraints import SELECTION
from fairness.data.arrays import Floats
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping
from fairness.mitigation.pricing.menus import AmountMenu, Menu

CHECKS_PER_STRETCH = 5


class Statistics(NamedTuple):
    """The means that one limit compares.

    Attributes
    ----------
    samples
        The baseline's, one for each statistic.
    effects
        How each group's mean moves with its lines of the tally. Axes: statistic, group, label, answer.
    measure
        Gives the true means under some outputs. Axes: statistic, place at which it is checked, group.
    """

    samples: list[Sample]
    effects: Floats
    measure: Callable[[Evidence], Floats]


def statistics_of(limit: Limit, menu: Menu, baseline: Evidence) -> Statistics:
    """Return the limit's statistics."""
    grouping = baseline.cohort.groupings[limit.by]
    if isinstance(menu, AmountMenu) and limit.definition.is_loss:
        return _losses(limit, menu, baseline)
    if isinstance(menu, AmountMenu) and not limit.definition.mean:
        return _shares_of_amounts(limit, menu, baseline)
    samples = baseline.samples(limit, grouping)
    if not isinstance(menu, AmountMenu):
        effects = _effects_on_rates(limit, menu, samples)
    elif limit.definition.is_parity:
        effects = effects_on_means(limit.by, menu)[None]
    else:
        effects = _effects_in_bands(limit, menu, baseline)
    return Statistics(samples, effects, lambda own: np.array([[each.mean] for each in own.samples(limit, grouping)]))


def effects_on_means(by: tuple[str, ...], menu: AmountMenu) -> Floats:
    """Return how each group's mean amount moves with its line of the tally."""
    return _per_group(by, menu, menu.knots - menu.baseline.scores.mean())


def _per_group(by: tuple[str, ...], menu: Menu, values: Floats) -> Floats:
    """The effects on a mean, over all of a group's rows, of these values of each answer."""
    tally = menu.tally_of(by)
    return share(np.broadcast_to(values, tally.shape), tally.sum(axis=(1, 2), keepdims=True), 0.0)


def _effects_on_rates(limit: Limit, menu: Menu, samples: list[Sample]) -> Floats:
    """A rate's events and condition are read off the evidence of one row with each label and answer."""
    cohort, tally = menu.development.cohort, menu.tally_of(limit.by)
    shape = len(cohort.classes) or 2, tally.shape[2]
    labels, answers = np.indices(shape).reshape(2, -1)
    each_once = Cohort(labels, classes=cohort.classes, cut_offs=cohort.cut_offs, ordered=cohort.ordered)
    evidence = menu.development.criteria.task.evidence(each_once, answers)
    cells = evidence.row_values(replace(limit, within=()), Grouping.everyone(len(labels)))
    effects = []
    for sample, (values, coefficients) in zip(samples, cells, strict=True):
        counted = (coefficients > 0).reshape(shape)[: menu.labels]
        events = values.reshape(shape)[: menu.labels] * counted
        if (counted != counted[:, :1]).any():  # as for precision, which is linear only near the baseline
            events = events - np.nan_to_num(sample.mean)[:, None, None] * counted
        effects.append(share(events, (tally * counted).sum(axis=(1, 2), keepdims=True), 0.0))
    return np.array(effects)


def _effects_in_bands(limit: Limit, menu: AmountMenu, baseline: Evidence) -> Floats:
    """The mean error in a band of a group's amounts moves with those amounts alone."""
    grouping, effects = baseline.cohort.groupings[limit.by], []
    for _, coefficients in baseline.row_values(limit, grouping):
        own = np.zeros(menu.tally_of(limit.by).shape)
        for code in np.unique(grouping.codes[coefficients > 0]):
            inside = baseline.outputs[(coefficients > 0) & (grouping.codes == code)]
            reached = np.clip(menu.knots, inside.min() - menu.step / 2, inside.max() + menu.step / 2)
            own[code] = (reached - inside.mean()) * len(baseline.outputs) / len(inside)
        effects.append(own)
    return np.array(effects)


def _losses(limit: Limit, menu: AmountMenu, baseline: Evidence) -> Statistics:
    """A squared loss moves with the distance from the expected label. An absolute one is steered as if it were."""
    grouping, development = baseline.cohort.groupings[limit.by], menu.development
    [sample], known = baseline.samples(limit, grouping), baseline.cohort.mass * development.labelled
    bias = share(grouping.sums(development.errors(baseline.outputs) * known), grouping.sums(known), 0.0)
    expected = menu.knots[[0, -1]] - bias[:, None]
    squares: Floats = (menu.knots - expected[:, :, None]) ** 2
    if limit.loss == "absolute":  # the slope at normal errors
        squares = share(squares, np.pi * sample.unit * sample.mean[:, None, None], 0.0)

    def measure(evidence: Evidence) -> Floats:
        [own] = evidence.samples(limit, grouping)
        return loss_bounds(own, 0.5, 0.5)[0][None, None] / own.unit

    return Statistics([sample], _per_group(limit.by, menu, squares / sample.unit)[None], measure)


def _shares_of_amounts(limit: Limit, menu: AmountMenu, baseline: Evidence) -> Statistics:
    """The share at or above each named cut-off. Without any, each stretch between knots answers for all within it."""
    grouping, knots = baseline.cohort.groupings[limit.by], menu.knots
    of_means = replace(limit, constraint="mean_parity", measure="gap")
    [means], [(_, coefficients)] = baseline.samples(of_means, grouping), baseline.row_values(of_means, grouping)
    places = np.array(baseline.cohort.cut_offs)[:, None]
    if not len(places):
        places = np.linspace(np.nextafter(knots[:-1], np.inf), knots[1:], CHECKS_PER_STRETCH).T
    groups, width = len(grouping.groups), places.size + 1

    def measure(evidence: Evidence) -> Floats:
        cells = np.maximum(grouping.codes, 0).astype(np.intp) * width
        cells += np.searchsorted(places.ravel(), evidence.outputs, side="right")
        below = np.bincount(cells, coefficients, groups * width).reshape(groups, width).cumsum(axis=1)
        reaching: Floats = (1 - below[:, :-1]).T.reshape(*places.shape, groups)
        return reaching

    middle = places.shape[1] // 2
    samples = [
        Sample(SELECTION.name, means.size, means.effective, own, own, counts_selections=True)
        for own in measure(baseline)[:, middle].clip(0, 1)
    ]
    effects = [_per_group(limit.by, menu, (knots >= cut_off) * 1.0) for cut_off in places[:, middle]]
    return Statistics(samples, np.array(effects), measure)
