"""The limits and the guards as inequalities: linear in the solver's tally, and measured on the true groups."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from fairness.assessment.evidence import Evidence
from fairness.assessment.inequalities import Inequalities
from fairness.assessment.limits import Limit, loss_bounds
from fairness.assessment.power import allowances, fair_means
from fairness.assessment.samples import Sample
from fairness.constraints import ERROR
from fairness.data.arrays import Floats, Ints
from fairness.mitigation.frontier.guards import PLANNED_LIFT, PRIORITY
from fairness.mitigation.frontier.margins import PICKING_ALLOWANCE, Margin
from fairness.mitigation.frontier.search import MOST_ROOM_TAKEN, SAFEST_Z
from fairness.mitigation.pricing.menus import AmountMenu, Menu
from fairness.mitigation.pricing.statistics import Statistics, effects_on_means, statistics_of
from fairness.results.reasons import MethodNotApplicableError, reason
from fairness.training.corrected import corrected
from fairness.training.development import VOLUME_NOISE
from fairness.training.guards import LEAST_NARROWING, standings, volumes_of

MOST_COEFFICIENTS = 3_000_000
GRAIN = 0.1  # of a standard error: how closely a rule is asked to meet an inequality


@dataclass(frozen=True)
class Block:
    """The inequalities of one limit, or of a guard. Each is scaled like one between shares.

    Attributes
    ----------
    rows
        Their coefficients on the solver's tally.
    excess
        Gives by how much some outputs truly break each.
    grain
        The excess that does not matter.
    widest
        The margin with which a rule is as safe as the rows allow.
    """

    rows: sparse.csr_array
    excess: Callable[[Evidence], Floats]
    grain: Floats
    widest: Floats
    limit: Limit | None = None

    def scaled(self, factor: float) -> "Block":
        """Return the same inequalities, which are this many times as costly to break."""
        rows, grain, widest = (factor * each for each in (self.rows, self.grain, self.widest))
        return Block(rows, lambda evidence: factor * self.excess(evidence), grain, widest, self.limit)


def blocks_of(menu: Menu, margin: Margin) -> list[Block]:
    """Return a block for each limit that has groups to compare, and then those of the guards."""
    development = menu.development
    baseline, limits, guards = development.evidence(menu.baseline.outputs), [], _volume_blocks(menu)
    for limit in menu.baseline.criteria.limits:
        statistics = statistics_of(limit, menu, corrected(baseline, limit))
        if block := _limit_block(limit, statistics, menu, baseline, margin):
            limits.append(block)
            must_narrow = limit.definition.is_parity and (block.excess(baseline) + block.widest > 0).any()
            if must_narrow and development.guards.refuses_levelling_down(limit.constraint):
                guards += _lifting_blocks(limit, statistics, menu, baseline)
    return [*limits, *(each.scaled(PRIORITY) for each in guards)]


def _rows(weights: Floats, effects: Floats, groups: Ints, by: tuple[str, ...], menu: Menu) -> sparse.csr_array:
    """The coefficients of weighted sums of these groups' means, given each group's `effects`."""
    width = effects[0].size
    lines, columns = np.indices((len(groups), width)).reshape(2, -1)
    columns = menu.first_line(by) * effects.shape[-1] + groups[lines] * width + columns
    means = sparse.csr_array((effects[groups].ravel(), (lines, columns)), (len(groups), menu.plain_tally.size))
    return sparse.csr_array(weights) @ means


def _limit_block(limit: Limit, statistics: Statistics, menu: Menu, baseline: Evidence, margin: Margin) -> Block | None:
    grouping = baseline.cohort.groupings[limit.by]
    if not (parts := limit.parts(statistics.samples, grouping)):
        return None
    forms = [limit.inequalities(part.sample) for part in parts]
    if sum(len(form.up) for form in forms) * statistics.effects[0, 0].size > MOST_COEFFICIENTS:
        raise MethodNotApplicableError(reason("too_many_pairs", by=limit.by, groups=len(grouping.judged)))
    hidden = allowances(baseline, limit, limit.parts(corrected(baseline, limit).samples(limit, grouping), grouping))
    allowance = max((float(each.max()) for each in hidden if each is not None), default=0.0)
    scale = _scale(limit, parts[0].sample, menu)
    flipped = limit.flips(parts[0].sample.counts_selections)
    rows, grain, widest = [], [], []
    for (position, sample, groups), form in zip(parts, forms, strict=True):
        weights = form.side(np.eye(len(groups))).T * (-scale if flipped else scale)
        rows.append(_rows(weights, statistics.effects[position], groups, limit.by, menu))
        checked, check_z = margin.check_of(limit, grouping, groups, sample.effective)
        both = 1 / (PICKING_ALLOWANCE / sample.effective + 1 / checked)
        certain = _reach(limit, form, sample, checked, check_z) + allowance / sample.unit
        most = MOST_ROOM_TAKEN * (form.bound - form.side(fair_means(limit, sample)))
        if limit.definition.is_loss:  # prices lower a loss only a little, so a wide margin would be out of reach
            most = np.maximum((form.bound - sample.mean) / 2, certain + _reach(limit, form, sample, both, 1.0))
        widest.append(np.minimum(certain + _reach(limit, form, sample, both, SAFEST_Z), most))
        grain.append(GRAIN * _reach(limit, form, sample, sample.effective, 1.0))

    def excess(evidence: Evidence) -> Floats:
        evidence = corrected(evidence, limit)
        means, bounds = statistics.measure(evidence), [form.bound for form in forms]
        if limit.measure == "smd":  # the deviation is that of these outputs
            measured = limit.parts(evidence.samples(limit, grouping), grouping)
            bounds = [limit.inequalities(part.sample).bound for part in measured]
        sides = [
            form.side((1 - means if flipped else means)[part.position][:, part.groups]).max(axis=0) - bound
            for part, form, bound in zip(parts, forms, bounds, strict=True)
        ]
        beyond: Floats = scale * np.nan_to_num(np.concatenate(sides))
        return beyond

    grains, margins = (scale * np.concatenate(each) for each in (grain, widest))
    return Block(sparse.vstack(rows, "csr"), excess, grains, margins, limit)


def _scale(limit: Limit, sample: Sample, menu: Menu) -> float:
    """The factor that gives a statistic of amounts about the spread of a share."""
    if not isinstance(menu, AmountMenu) or sample.counts_selections:
        return 1.0
    return 0.5 * sample.unit / menu.deviation ** (2 if limit.loss == "squared" else 1)


def _reach(limit: Limit, form: Inequalities, sample: Sample, sizes: Floats, z: float) -> Floats:
    """What `z` standard errors add to each inequality, at these effective sizes."""
    if not limit.definition.is_loss:
        return form.margin(fair_means(limit, sample), sizes, z)
    mean, _, ceiling = loss_bounds(replace(sample, effective=sizes), ndtr(z), 0.5)
    return (ceiling - mean) / sample.unit


def _volume_blocks(menu: Menu) -> list[Block]:
    """The share of each answer, or the mean amount, stays near the baseline's, with some to spare for other rows."""
    development, plain = menu.development, menu.baseline.outputs
    volumes = volumes_of(development.cohort, plain, plain, development.criteria)
    if development.guards.max_volume_change == 1 or not volumes:
        return []
    answers, scale = np.eye(menu.plain_tally.shape[1]), 1.0
    if isinstance(menu, AmountMenu):
        answers, scale = (menu.knots - plain.mean())[None], 0.5 / menu.deviation
    elif len(volumes) == 1:
        answers = answers[[0 if development.criteria.adverse else 1]]
    allowed = scale * np.array(list(map(development.guards.volume_allowance, volumes)))
    first = development.criteria.limits[0]
    tested = development.rows_behind(first.by, development.sizes_to_judge(first))
    noise = VOLUME_NOISE / np.sqrt(max(min(len(plain), tested), 1))
    reach = np.tile(allowed - np.minimum(allowed / 2, noise), 2)
    rows = sparse.csr_array(scale * np.r_[answers, -answers])
    rows.resize(len(reach), menu.plain_tally.size)

    def excess(evidence: Evidence) -> Floats:
        moved = volumes_of(development.cohort, plain, evidence.outputs, development.criteria)
        changes = scale * np.array([each.after - each.before for each in moved])
        beyond: Floats = np.r_[changes, -changes] - reach
        return beyond

    return [Block(rows, excess, (np.tile(allowed, 2) - reach) / 4, reach / 2)]


def _lifting_blocks(limit: Limit, statistics: Statistics, menu: Menu, baseline: Evidence) -> list[Block]:
    """Each group's rise above the old lowest standing is at least a share of that rise plus the best-off's fall."""
    judged, sign, blocks = baseline.cohort.groupings[limit.by].judged, -1.0 if limit.adverse else 1.0, []
    rows = corrected(baseline, limit).cohort  # one set of weights for every rule

    def standings_in(evidence: Evidence) -> dict[str, Floats]:
        return standings(evidence if rows is baseline.cohort else evidence.on(rows), limit, baseline.outputs)

    for name, before in standings_in(baseline).items():
        groups = judged[~np.isnan(before[judged])]
        if len(groups) < 2 or np.ptp(old := before[groups]) < LEAST_NARROWING:
            continue
        if isinstance(menu, AmountMenu):
            effects = sign * effects_on_means(limit.by, menu) / menu.deviation
        else:
            own = [at for at, sample in enumerate(statistics.samples) if sample.name == name]
            turned = name == ERROR.name or (limit.adverse and statistics.samples[own[0]].counts_selections)
            effects = (-1 if turned else 1) * statistics.effects[own].mean(axis=0)
        each = np.eye(len(groups))
        weights = -(1 - PLANNED_LIFT) * each - PLANNED_LIFT * each[old.argmax()]
        bound = PLANNED_LIFT * (LEAST_NARROWING - old.max()) - (1 - PLANNED_LIFT) * old.min()

        def excess(
            evidence: Evidence, name: str = name, groups: Ints = groups, weights: Floats = weights, bound: float = bound
        ) -> Floats:
            return np.nan_to_num(weights @ standings_in(evidence)[name][groups] - bound)

        grain = np.full(len(groups), PLANNED_LIFT * LEAST_NARROWING)
        blocks.append(Block(_rows(weights, effects, groups, limit.by, menu), excess, grain, 0 * grain))
    return blocks
