"""What the probabilities of the groups suggest by themselves, and how many true answers would settle a limit.

Each estimate rests on an assumption that a model can break, so none gives a verdict.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtri

from fairness.assessment.bounds import mean_ceiling, mean_floor
from fairness.assessment.evidence import Evidence, RowValues
from fairness.assessment.findings import measure
from fairness.assessment.limits import Limit
from fairness.assessment.missing import reweighted
from fairness.assessment.post_strata import LEAST_ANSWERS, for_contrasts, independent_units
from fairness.assessment.power import POWER, SIMULATIONS, normals, round_up
from fairness.assessment.samples import Sample, share
from fairness.data.arrays import Floats
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping
from fairness.results.proxy import AnswersNeeded, Estimate, GroupEstimate, ProxyEstimates

MOST_GROWTH = 1e4  # of the rows; a value that needs more sits on the limit
LEAST_SPREAD = 1e-6  # in the probabilities, against their size, from which a regression can tell the groups apart


class Prospect(NamedTuple):
    """One statistic as it would be measured if every row answered, and how much of that the proxy leaves to answers."""

    complete: Sample
    unexplained: Floats  # per group; 1 where the probabilities tell nothing

    def with_answers(self, part: float) -> Sample:
        """Return the sample if this share of the rows answered. Above 1, there are more rows, which all answer."""
        complete = self.complete
        if part >= 1:
            return replace(complete, effective=complete.effective * part)
        # The probabilities help only as far as a group has answers to correct them with.
        trust = complete.effective * part / (complete.effective * part + LEAST_ANSWERS)
        unexplained = trust * self.unexplained + (1 - trust) * np.maximum(self.unexplained, 1.0)
        return replace(complete, effective=complete.effective / (1 + (1 / part - 1) * unexplained))


class _FromProxy(NamedTuple):
    """One statistic by each method. The regression is None where the probabilities do not tell the groups apart."""

    weighted: Sample
    regression: Sample | None
    prospect: Prospect  # at the regression's means, or else the weighted ones


def proxy_estimates(limit: Limit, evidence: Evidence, grouping: Grouping, unsettled: bool) -> ProxyEstimates:
    """Return a limit's value by each method, and if it is `unsettled` the answers that it needs.

    The two estimates from the probabilities alone are not adjusted for strata, so a limit with `within` has none.
    """
    alone = _estimate(limit, evidence.samples(limit, grouping), grouping)
    found = _from_proxy(replace(limit, within=()), evidence, grouping)
    regressed = [each.regression for each in found if each.regression]
    needed = _needed(limit, evidence, grouping, found) if unsettled else None
    if limit.within:
        return ProxyEstimates(answers_alone=alone, answers_needed=needed)
    return ProxyEstimates(
        weighted=_estimate(limit, [each.weighted for each in found], grouping),
        regression=_estimate(limit, regressed, grouping) if len(regressed) == len(found) else None,
        answers_alone=alone,
        answers_needed=needed,
    )


def prospects(limit: Limit, evidence: Evidence, grouping: Grouping) -> list[Prospect]:
    """Return each statistic's prospect: by the answers if every group has enough, or else by the probabilities."""
    found = _from_proxy(replace(limit, within=()), evidence, grouping)
    return _by_answers(limit, evidence, grouping) or [each.prospect for each in found]


def answers_to_settle(
    limit: Limit, expected: Sequence[Prospect], grouping: Grouping, power: float = POWER
) -> tuple[float, Literal["pass", "fail"]] | None:
    """Return the share of the rows that must answer for a verdict with this `power`, and that verdict."""
    if not expected:
        return None
    value = measure(limit, [each.complete for each in expected], grouping).value
    if value is None or limit.bound is None:
        return None
    aim: Literal["pass", "fail"] = "fail" if limit.sign * value > limit.sign * limit.bound else "pass"
    z = ndtri(limit.confidence if aim == "pass" else 1 - limit.fail_alpha / 2)

    def settles(part: float) -> bool:
        samples = [each.with_answers(part) for each in expected]
        if aim == "pass" and limit.measure != "loss":  # every pair must pass at once
            return _chance_to_pass(limit, samples, grouping) >= power
        wider = [replace(each, effective=each.effective * (z / (z + ndtri(power))) ** 2) for each in samples]
        return measure(limit, wider, grouping).verdict == aim

    low, high = 1e-9, MOST_GROWTH
    if not settles(high):
        return None
    while high > 1.02 * low:
        middle = float(np.sqrt(low * high))
        low, high = (low, middle) if settles(middle) else (middle, high)
    return high, aim


def _chance_to_pass(limit: Limit, samples: Sequence[Sample], grouping: Grouping) -> float:
    """Statistics of one limit get the same draws, since they move together more than not."""
    passes = np.ones(SIMULATIONS, dtype=bool)
    for _, sample, groups in limit.parts(samples, grouping):
        form, means, sizes = limit.inequalities(sample), sample.mean, sample.effective
        slack = form.bound - form.side(means) - form.margin(means, sizes, ndtri(limit.confidence))
        passes &= form.worst_overshoot(means, sizes, slack, normals(0, len(groups))) <= 0
    return float(passes.mean())


def _needed(limit: Limit, evidence: Evidence, grouping: Grouping, found: Sequence[_FromProxy]) -> AnswersNeeded | None:
    by_answers = _by_answers(limit, evidence, grouping)
    if not (settled := answers_to_settle(limit, by_answers or [each.prospect for each in found], grouping)):
        return None
    part, aim = settled
    answers = round_up(max(part * evidence.rows, 1.05 * evidence.sizes(grouping).sum()))
    assuming: Literal["regression", "weighted"] = "regression" if all(each.regression for each in found) else "weighted"
    return AnswersNeeded(
        answers=answers if part > 1 else min(answers, evidence.rows), to=aim, rows=answers if part > 1 else None,
        assuming="answers" if by_answers else assuming,
    )  # fmt: skip


def _by_answers(limit: Limit, evidence: Evidence, grouping: Grouping) -> list[Prospect]:
    """From the precision that today's answers have with the probabilities, and without them."""
    alone, part = evidence.samples(limit, grouping), evidence.sizes(grouping).sum() / evidence.rows
    if not all((each.effective[grouping.judged] >= LEAST_ANSWERS).all() for each in alone):
        return []
    found = []
    for own, corrected in zip(
        alone, reweighted(evidence, limit, grouping, ["group"]).samples(limit, grouping), strict=True
    ):
        complete = np.maximum(own.effective / part, corrected.effective)
        unexplained = (share(complete, corrected.effective, 1.0) - 1) / max(1 / part - 1, 1e-9)
        if evidence.cohort.blanks == "at_random":  # they must pass alone too
            unexplained = np.maximum(unexplained, 1.0)
        found.append(Prospect(replace(corrected, effective=complete), unexplained))
    return found


def _from_proxy(limit: Limit, evidence: Evidence, grouping: Grouping) -> list[_FromProxy]:
    everyone = Grouping.everyone(len(evidence.cohort))
    of_everyone = replace(limit, reference=())
    statistics = zip(evidence.samples(of_everyone, everyone), evidence.row_values(of_everyone, everyone), strict=True)
    return [_one_statistic(evidence.cohort, grouping, pooled, rows) for pooled, rows in statistics]


def _one_statistic(cohort: Cohort, grouping: Grouping, pooled: Sample, row_values: RowValues) -> _FromProxy:
    assert grouping.probabilities is not None
    chances, (values, weights) = np.nan_to_num(grouping.probabilities), row_values
    dilution, weighted = share(cohort.squares, cohort.mass**2, 1.0), weights[:, None] * chances
    sizes = weighted.sum(axis=0)
    template = replace(pooled.take(np.zeros(len(sizes), dtype=np.intp)), size=sizes * pooled.size)

    def sample(means: Floats, influence: Floats) -> Sample:
        units = independent_units(cohort, influence, dilution)
        return _with_variance(template, means, for_contrasts(units.T @ units, sizes))

    coefficients = share(weighted, sizes, 0.0)
    means = values @ coefficients
    by_weight, by_regression = sample(means, coefficients * (values[:, None] - means)), None
    present = sizes > 0
    gram = coefficients[:, present].T @ chances[:, present]
    if present.any() and np.abs(np.linalg.eigvals(gram)).min() > LEAST_SPREAD:
        slopes = np.zeros_like(coefficients)
        slopes[:, present] = np.linalg.solve(gram, coefficients[:, present].T).T
        means = values @ slopes
        by_regression = sample(means, slopes * (values - chances @ means)[:, None])

    # If the probabilities were right: the variance of a group's mean with all answers, and the part that is theirs.
    best = by_regression or by_weight
    influence = share(weights, sizes[:, None], 0.0).T * (values[:, None] - np.nan_to_num(best.mean))
    by_chance = independent_units(cohort, influence * chances, dilution)
    complete = (independent_units(cohort, influence * np.sqrt(chances), dilution) ** 2).sum(axis=0)
    doubt = for_contrasts(np.diag(complete) - by_chance.T @ by_chance, sizes)
    kish = share(np.ones(len(sizes)), (independent_units(cohort, coefficients, dilution) ** 2).sum(axis=0), 0.0)
    effective = kish * share((coefficients**2).sum(axis=0), share(weights @ coefficients, sizes, 0.0), 0.0)
    prospect = Prospect(replace(best, effective=np.maximum(effective, 1e-9)), share(doubt, complete, 1.0))
    return _FromProxy(by_weight, by_regression, prospect)


def _with_variance(template: Sample, means: Floats, variances: Floats) -> Sample:
    """The sample with these means, and the effective sizes that give them these variances."""
    if template.spread:
        means = means.clip(template.spread.floor, template.spread.ceiling)
        spread = template.spread.variance
    else:
        means = means.clip(0, 1)
        # Everyone's spread, since a mean that was cut off at 0 or 1 would show none.
        spread = np.minimum(template.square - template.mean**2, np.maximum(means * (1 - means), np.sqrt(variances)))
    effective = np.fmin(share(spread, variances, np.inf), np.maximum(template.size, template.effective))
    square = spread + means**2 if template.spread else np.minimum(spread + means**2, means)
    means = np.where(template.size > 0, means, np.nan)
    return replace(template, mean=means, square=square, effective=np.maximum(effective, 1e-9))


def _estimate(limit: Limit, samples: Sequence[Sample], grouping: Grouping) -> Estimate | None:
    found = measure(replace(limit, fail_alpha=1 - limit.confidence), samples, grouping)
    if found.value is None or found.low is None or found.high is None or found.rate is None:
        return None
    deciding = next(
        each
        for each in samples
        if (each.name, each.of_class, each.cut_off) == (found.rate, found.of_class, found.cut_off)
        and (each.band is None or each.band + 1 == found.band)
    )
    return Estimate(
        value=round(found.value, 12), low=found.low, high=found.high, rate=found.rate, of_class=found.of_class,
        beyond_limit=limit.bound is not None and limit.sign * found.value > limit.sign * limit.bound,
        clearly_beyond=found.verdict == "fail", cut_off=found.cut_off, highest=found.highest, lowest=found.lowest,
        groups=_of_groups(deciding, grouping, limit.confidence),
    )  # fmt: skip


def _of_groups(sample: Sample, grouping: Grouping, confidence: float) -> list[GroupEstimate]:
    present = np.flatnonzero(sample.size > 0)
    sample, level = sample.take(present), (1 + confidence) / 2
    if sample.spread:
        reach = ndtri(level) * np.sqrt(sample.spread.variance / sample.effective)
        ends = np.array([sample.mean, sample.mean - reach, sample.mean + reach])
    else:
        moments = sample.mean, sample.square, sample.effective, level
        ends = sample.unit * np.array([sample.mean, mean_floor(*moments), mean_ceiling(*moments)])
    return [
        GroupEstimate(group=list(grouping.groups[code]), value=value, low=low, high=high)
        for code, (value, low, high) in zip(present, ends.T, strict=True)
    ]
