"""Statistical power: how likely a model is to pass on other rows, and how many rows would settle a finding."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.special import log_ndtr, ndtri

from fairness.assessment.bounds import band_reach
from fairness.assessment.evidence import Evidence
from fairness.assessment.inequalities import Inequalities
from fairness.assessment.limits import Limit, Part, loss_bounds
from fairness.assessment.missing import as_measured, readings
from fairness.assessment.recounts import recounts_of, without_repeats
from fairness.assessment.samples import Range, Sample, share
from fairness.data.arrays import Floats, Ints
from fairness.data.groups import Grouping
from fairness.results.assessment import RowsNeeded

SIMULATIONS = 4000
# A fail is forecast only where equal groups would differ this much less often than this. It is low because an
# assessment has many findings, and one such forecast among them is taken as an accusation.
CHANCE_OF_NOISE = 0.005
POWER = 0.8
LEAST_GROWTH = 1.5  # the smallest factor on its rows that a repair is said to need
MOST_ROWS_TO_CORRELATE = 5000  # of a group
TestSizes = Callable[[Limit], Ints]  # per group, the rows on which a limit will be judged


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


def forecast(evidence: Evidence, limits: Sequence[Limit], test_sizes: TestSizes) -> Forecast:
    """Simulate the gate from a model's out-of-sample evidence.

    `test_sizes` gives the groups' test rows. Limits are treated as independent, which understates the chance when
    they move together. The cut-offs or classes of one limit are simulated together.
    """
    chance, closeness = 1.0, 0.0
    for limit in limits:
        grouping = evidence.cohort.groupings[limit.by]
        growth = test_sizes(limit) / np.maximum(grouping.sizes(), 1)
        measured = as_measured(evidence, limit, grouping).samples(limit, grouping)
        samples = [replace(each, size=each.size * (growth > 0)) for each in measured]
        parts = limit.parts(samples, grouping, least_groups=2)
        if len(parts) < len(samples) or any(len(part.groups) < len(grouping.judged) for part in parts):
            chance = 0.0
        joint = _joint_normals(evidence, limit, parts, 0)
        draws = joint or [normals(0, len(part.groups)) for part in parts]
        each = zip(parts, allowances(evidence, limit, parts), draws, strict=True)
        tried = [_chance(limit, part.sample, growth[part.groups], hidden, own) for part, hidden, own in each]
        passes, rooms = [own for own, _ in tried], [room for _, room in tried]
        chance *= float(np.all(passes, axis=0).mean() if joint else np.prod([own.mean() for own in passes]))
        closeness += float(log_ndtr(min(rooms) if joint else rooms).sum())
    return Forecast(chance, closeness, excesses(evidence, limits))


def _joint_normals(evidence: Evidence, limit: Limit, parts: Sequence[Part], use: int) -> list[Floats]:
    """For each part, draws per group that are correlated as the parts are; none where they share no rows."""
    if len(parts) < 2 or all(part.sample.cut_off is None and part.sample.of_class is None for part in parts):
        return []
    grouping = evidence.cohort.groupings[limit.by]
    statistics = as_measured(evidence, limit, grouping).row_values(limit, grouping)
    free = normals(use, len(parts) * len(grouping.judged)).reshape(SIMULATIONS, len(grouping.judged), len(parts))
    drawn = np.zeros((len(parts), SIMULATIONS, len(grouping.judged)))
    for at, code in enumerate(grouping.judged):
        rows = np.flatnonzero(grouping.codes == code)
        rows = rows[:: len(rows) // MOST_ROWS_TO_CORRELATE + 1]
        values, weights = np.array([[each[rows] for each in statistics[part.position]] for part in parts]).swapaxes(
            0, 1
        )
        means = share((weights * values).sum(axis=1), weights.sum(axis=1), 0.0)
        influence = weights * (values - means[:, None]) / np.sqrt(np.maximum(evidence.cohort.row_counts[rows], 1))
        influence = share(influence, np.linalg.norm(influence, axis=1, keepdims=True), 0.0)
        correlation = influence @ influence.T
        np.fill_diagonal(correlation, 1.0)
        roots, axes = np.linalg.eigh(correlation)
        # The symmetric root, so that like rules get like draws.
        drawn[:, :, at] = (axes * np.sqrt(np.maximum(roots, 0))) @ axes.T @ free[:, at].T
    return [own[:, np.searchsorted(grouping.judged, part.groups)] for own, part in zip(drawn, parts, strict=True)]


def slacks(evidence: Evidence, limits: Sequence[Limit], share: float, test_sizes: TestSizes | None = None) -> Floats:
    """Return how far within its limit the confidence bound of each inequality is, with blanks and repeats allowed for.

    The bounds have this `share` of the allowed chance of a wrong pass. With `test_sizes`, they are as wide as there.
    """
    found: list[Floats] = [np.zeros(0)]
    for limit in limits:
        limit = replace(limit, confidence=1 - share * (1 - limit.confidence))
        assert limit.bound is not None
        parts = _parts(evidence, limit)
        for part, hidden in zip(parts, allowances(evidence, limit, parts), strict=True):
            ends = Range.exactly(replace(part.sample, effective=_tested_sizes(evidence, limit, part, test_sizes)))
            if limit.measure == "loss":
                slack = limit.bound - limit.bounds(ends).worst
            else:
                form = limit.inequalities(part.sample)
                slack = form.bound - form.upper_bound(ends, ndtri(limit.confidence))
            found.append(slack if hidden is None else slack - hidden)
    return np.concatenate(found)


def slack_errors(evidence: Evidence, limits: Sequence[Limit], test_sizes: TestSizes) -> Floats:
    """Simulate by how much the `slacks` of parities will be smaller on the test rows: a line per sample."""
    errors: list[Floats] = [np.zeros((SIMULATIONS, 0))]
    for limit in limits:
        parts = _parts(evidence, limit)
        joint = _joint_normals(evidence, limit, parts, len(errors))
        for at, part in enumerate(parts):
            both = 1 / (1 / part.sample.effective + 1 / _tested_sizes(evidence, limit, part, test_sizes))
            draws = joint[at] if joint else normals(len(errors), len(both))
            errors.append(limit.inequalities(part.sample).noise(part.sample.mean, both, draws))
    return np.hstack(errors)


def growth_to_show(
    evidence: Evidence, limits: Sequence[Limit], test_sizes: TestSizes
) -> tuple[float, Limit, int] | None:
    """Return the factor on the rows at which the test would probably pass a repair that uses half of each limit.

    `evidence` is that of the safest rule; the repair is taken to get no further than it does. With the factor come the
    limit and the group that are shortest of rows. None if that rule is not within the limits.
    """
    needs = []
    for limit in (limit for limit in limits if limit.measure != "loss"):
        for part in _parts(evidence, limit):
            sample, form = part.sample, limit.inequalities(part.sample)
            at_parity = form.bound - form.side(fair_means(limit, sample))
            if ((room := np.minimum(at_parity / 2, form.bound - form.side(sample.mean))) <= 0).any():
                return None
            tested, z = _tested_sizes(evidence, limit, part, test_sizes), ndtri(limit.confidence) + ndtri(POWER)
            # Where the rows are very few, margins do not yet shrink as 1/sqrt(n).
            rise, drop = 10 * np.array(form.reaches(sample.mean, 100 * tested, z))
            row = int((growth := (np.hypot(rise, drop) / room) ** 2).argmax())
            scarce = _scarce(form, rise, drop)[row]
            needs.append((float(growth[row]), limit, int(part.groups[scarce])))
    return max(needs, key=lambda need: need[0], default=None)


def fair_means(limit: Limit, sample: Sample) -> Floats:
    """Return the groups' means if they were all alike; or, where each is held against zero, all zero."""
    return np.full(len(sample.mean), sample.pooled().mean[0] if limit.definition.is_parity else 0.0)


def _scarce(form: Inequalities, rise: Floats, drop: Floats) -> Ints:
    """For each inequality, the group that does most to widen its margin."""
    if form.contrast.zero:
        return np.minimum(form.up, form.down)
    return np.where(rise >= drop, form.up, form.down) % len(form.contrast.sizes)


def _parts(evidence: Evidence, limit: Limit) -> list[Part]:
    grouping = evidence.cohort.groupings[limit.by]
    return limit.parts(as_measured(evidence, limit, grouping).samples(limit, grouping), grouping, least_groups=2)


def _tested_sizes(evidence: Evidence, limit: Limit, part: Part, test_sizes: TestSizes | None) -> Floats:
    if test_sizes is None:
        return part.sample.effective
    growth = np.maximum(test_sizes(limit), 1) / np.maximum(evidence.cohort.groupings[limit.by].sizes(), 1)
    sizes: Floats = part.sample.effective * growth[part.groups]
    return sizes


def allowances(evidence: Evidence, limit: Limit, parts: Sequence[Part]) -> list[Floats | None]:
    """Return, for each part, what blanks and repeated rows add to the bound of each of its inequalities.

    It is None where the rows leave no doubt. A loss has one inequality for each group, in the loss's own unit.
    """
    cohort, doubts = evidence.cohort, []
    for cause, rows, outputs in [(None, cohort, evidence.outputs), *recounts_of(cohort, evidence.outputs)]:
        each, grouping = type(evidence)(rows, outputs) if cause else evidence, rows.groupings[limit.by]
        if (kinds := each.blanks(limit, grouping)) or cause:
            doubts += readings(each, limit, grouping, cohort.blanks, kinds)
        if cause and cause.code == "repeated_ids":
            doubts.append(without_repeats(each, limit, grouping))
    if not doubts:
        return [None] * len(parts)

    def upper(ends: Range, sample: Sample) -> Floats:
        if limit.measure == "loss":
            return np.nan_to_num(limit.bounds(ends).worst, nan=sample.unit)
        return limit.inequalities(sample).upper_bound(ends, ndtri(limit.confidence))

    added: list[Floats | None] = []
    for position, sample, groups in parts:
        compared = (limit.oriented(each[position], cohort.groupings[limit.by]).take(groups) for each in doubts)
        worst = np.max([upper(ends, sample) for ends in compared], axis=0)
        added.append(np.maximum(worst - upper(Range.exactly(sample), sample), 0))
    return added


def excesses(evidence: Evidence, limits: Sequence[Limit]) -> tuple[float, ...]:
    """Return, per limit, by how many of their own standard errors these rows are beyond it."""
    found = []
    for limit in limits:
        found.append(max((_excess(limit, part.sample) for part in _parts(evidence, limit)), default=-np.inf))
    return tuple(found)


def _chance(limit: Limit, sample: Sample, growth: Floats, hidden: Floats | None, draws: Floats) -> tuple[Floats, float]:
    """The chance that one rate passes in each of the `draws`, and the least room to its limit in standard errors."""
    assert limit.bound is not None
    on_test, added = sample.effective * growth, 0.0 if hidden is None else hidden
    both = 1 / (1 / sample.effective + 1 / on_test)
    if limit.measure == "loss":
        high = limit.bounds(Range.exactly(replace(sample, effective=on_test))).worst
        room = (limit.bound - added - high) / (sample.unit * _spread(sample) / np.sqrt(both))
        exact = np.exp(log_ndtr(room).sum(keepdims=True))
        return exact if sample.cut_off is None else (draws <= room).all(axis=1).astype(float), float(room.min())
    form = limit.inequalities(sample)
    slack = form.bound - added - form.side(sample.mean) - form.margin(sample.mean, on_test, ndtri(limit.confidence))
    overshoot = form.worst_overshoot(sample.mean, both, slack, draws)
    return (overshoot <= 0).astype(float), float((slack / _errors(form, sample.mean, both)).min())


def _excess(limit: Limit, sample: Sample) -> float:
    assert limit.bound is not None
    if limit.measure == "loss":
        mean = loss_bounds(sample, 0.5, 0.5)[0]
        return float(((mean - limit.bound) / (sample.unit * _spread(sample) / np.sqrt(sample.effective))).max())
    form = limit.inequalities(sample)
    return float(((form.side(sample.mean) - form.bound) / _errors(form, sample.mean, sample.effective)).max())


def _errors(form: Inequalities, means: Floats, effective: Floats) -> Floats:
    """Amounts that are all the same have no standard error."""
    return np.maximum(form.standard_error(means, effective), 1e-100)


def _spread(sample: Sample) -> Floats:
    spread: Floats = np.sqrt(np.maximum(sample.square - sample.mean**2, 1e-18) + 1 / (sample.effective + 2) ** 2)
    return spread


def rows_needed(limit: Limit, evidence: Evidence, grouping: Grouping) -> RowsNeeded | None:
    """Estimate the rows that would settle the limit, if the rates stayed as they are.

    Margins are taken to shrink as 1/sqrt(n). Returns None where the value sits on the limit. A value beyond the limit
    that may be mere noise forecasts no fail: the estimate is then of the rows with which groups that are truly equal
    would pass.
    """
    assert limit.bound is not None
    parts = limit.parts(as_measured(evidence, limit, grouping).samples(limit, grouping), grouping)
    confidence, fail_alpha = limit.confidence, limit.fail_alpha
    if_equal = limit.measure != "loss" and _beyond_by_noise(limit, [part.sample for part in parts])
    to_pass: list[tuple[float, int]] = []
    to_fail: list[tuple[float, int]] = []
    room: Floats
    pass_margin: Floats
    fail_margin: Floats
    for _, sample, groups in parts:
        if limit.measure == "loss":
            mean, low, high = loss_bounds(sample, confidence, 1 - fail_alpha / len(groups))
            room, pass_margin, fail_margin, scarce = limit.bound - mean, high - mean, mean - low, groups
        else:
            pairs = len(limit.contrast(sample))
            pass_z, fail_z = ndtri(confidence), ndtri(1 - fail_alpha / len(parts) / pairs)
            if if_equal:
                sample = replace(sample, mean=fair_means(limit, sample))
                pass_z += ndtri(1 - (1 - POWER) / pairs / len(parts))  # new rows will differ by chance too
            kept = limit.deciding_groups(sample, pass_z, fail_z)
            sample, groups = sample.take(kept), groups[kept]
            form = limit.inequalities(sample)
            room = form.bound - form.side(sample.mean)
            rise, drop = form.reaches(sample.mean, sample.effective, pass_z)
            pass_margin = np.hypot(rise, drop)
            fail_margin = form.fail_margin(sample.mean, sample.effective, fail_z)
            if sample.scanned:
                reach = band_reach(form.contrast.effective(sample.effective), fail_alpha / pairs)
                fail_margin = form.up_weight * np.hypot(reach[form.up], reach[form.down])
            scarce = groups[_scarce(form, rise, drop)]
        factor = share(np.where(room > 0, pass_margin, fail_margin), np.abs(room)) ** 2
        factor[np.isnan(factor)] = np.inf
        for needs, side, extreme in ((to_pass, room >= 0, np.max), (to_fail, room < 0, np.min)):
            if side.any():
                growth = float(extreme(factor[side]))
                needs.append((growth, int(extreme(scarce[side & (factor == growth)]))))
    growth, group = min(to_fail) if to_fail else max(to_pass)
    if growth > 1e4:  # the value sits on the limit
        return None
    growth, sizes = max(growth, 1.05), evidence.sizes(grouping)
    need = RowsNeeded(
        rows=round_up(evidence.rows * growth),
        group=list(grouping.groups[group]),
        to="fail" if to_fail else "pass",
        group_rows=round_up(sizes[group] * growth),
        group_rows_now=int(sizes[group]),
    )
    return need.but(if_equal=True) if if_equal else need


def _beyond_by_noise(limit: Limit, samples: Sequence[Sample]) -> bool:
    """Whether the value breaks the limit, but only in pairs of groups that do not measurably differ."""
    beyond = False
    for sample in samples:
        z = ndtri(1 - CHANCE_OF_NOISE / len(samples) / len(limit.contrast(sample)))
        sample = sample.take(limit.deciding_groups(sample, z))
        form = limit.inequalities(sample)
        broken = form.side(sample.mean) >= form.bound - 1e-9
        gaps = replace(form, up_weight=np.ones(len(broken)), down_weight=np.ones(len(broken)))
        if np.any(broken & (gaps.side(sample.mean) > gaps.fail_margin(sample.mean, sample.effective, z))):
            return False
        beyond |= bool(broken.any())
    return beyond


def round_up(count: float) -> int:
    """Round an estimate up to two significant digits."""
    step = 10 ** max(int(np.log10(max(count, 1))) - 1, 0)
    return int(np.ceil(count / step) * step)
