"""Line up the candidates for testing, on the development rows alone. docs/statistics.md gives the reasons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from fairness.assessment.power import Forecast, forecast
from fairness.constraints import SENSITIVE_USES
from fairness.data.arrays import Array, Floats
from fairness.results.audit import BrokenGuard
from fairness.training.development import Baseline, Candidate, Development
from fairness.training.objectives import measurably_lower
from fairness.training.scan import BACKWARD_SHARES, Scan, plan_scan

# Rules whose chances of passing differ by less are equally safe to start with.
AS_LIKELY = 0.01
# Beyond that, the share of its chance that the first rule may give up for the whole of the baseline's gain.
CHANCE_PER_GAIN = 0.25
# Development rows that are this many standard errors beyond a limit contradict a pass.
CONTRADICTION = 1.0
# A less intrusive mitigation is as good as another unless it is worse at this confidence: about a standard error.
AS_GOOD = 0.85
# Undeclared blanks or repeats rule out a pass if they leave less than this share of its chance.
LEAST_CHANCE_LEFT = 0.2
# The baseline is tested alone if no repair is likelier to pass by more than this many standard errors.
AS_SAFE = 0.35
# Otherwise, unless it has next to no chance, this share of the error rate tests it out of turn.
BASELINE_SHARE, NO_CHANCE = 0.1, 0.01
# A scan spends some of the error rate and tests one method alone, so it must add this much to the chance of a pass.
WORTH_A_SCAN = 0.04
LEAST_REPAIR = 0.5  # standard errors of the test


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How a candidate does out of sample on the development rows."""

    candidate: Candidate
    costs: Floats
    forecast: Forecast
    forecast_if_declared: Forecast  # were the undeclared blanks and repeats harmless
    gain: float  # the share of the baseline's gain over the best constant that it keeps
    useful: bool  # better than the best constant, and not just barely
    changed: float  # the mean distance of its outputs from the baseline's
    drawn_share: float
    broken_guards: list[BrokenGuard]

    @property
    def cost(self) -> float:
        """The mean cost."""
        return float(self.costs.mean())

    @property
    def contradicted(self) -> list[bool]:
        """For each requirement, whether the development rows clearly break it."""
        return [excess > CONTRADICTION for excess in self.forecast.excesses]

    @property
    def is_within_limits(self) -> bool:
        """Whether its values on the development rows are, with no margin."""
        return max(self.forecast.excesses) <= 0

    @property
    def is_sensible(self) -> bool:
        """Whether it is better than a constant, and keeps the guards."""
        return self.useful and not self.broken_guards

    @property
    def intrusion(self) -> tuple[int, bool]:
        """Lower for a rule that uses the sensitive columns less, and then for one that draws nothing."""
        return SENSITIVE_USES.index(self.candidate.sensitive_use), self.drawn_share > 0


@dataclass(frozen=True)
class Line:
    """The rules to test, from the strongest repair to the baseline, and how they share the chance of a wrong pass.

    Three tests can err: the baseline's out of turn (`baseline_share`), the backward scan (`scan.share`), and the
    forward sequence, which has the rest.
    """

    rules: list[Evaluation]
    baseline_share: float = 0.0  # with which the last rule, the baseline, is tested out of turn
    scan: Scan | None = None
    mirror: "Line | None" = None  # the scan for the case that the other of two groups is the one that is worse off

    def share_of(self, rule: Evaluation) -> float:
        """Return the share with which a rule is tested in its turn. The baseline then gets its own share back."""
        return 1 - (self.scan.share if self.scan else 0) - (0 if rule is self.rules[-1] else self.baseline_share)


def evaluate(candidate: Candidate, development: Development, baseline: Baseline) -> Evaluation:
    """Measure a candidate's costs, check the guards, and forecast its verdict."""
    skill = development.skill_score(baseline.outputs)
    costs = development.costs(candidate.out_of_sample)
    drawn_share = candidate.drawn_share(development)

    def forecast_on(rows: Development) -> Forecast:
        return forecast(rows.evidence(candidate.out_of_sample), baseline.criteria.limits, rows.sizes_to_judge)

    expected = forecast_on(development)
    distances = np.abs(np.subtract(candidate.out_of_sample, baseline.outputs, dtype=float))
    return Evaluation(
        candidate,
        costs,
        expected,
        forecast_on(development.as_if_declared()) if development.undeclared else expected,
        skill.gain_kept(costs),
        is_useful(development, baseline.outputs, candidate.out_of_sample),
        float(np.mean(distances > 0 if development.cohort.classes else distances)),
        drawn_share,
        development.broken_guards(baseline.outputs, candidate.out_of_sample, drawn_share),
    )


def is_useful(development: Development, baseline: Array, outputs: Array) -> bool:
    """Say whether out-of-sample `outputs` are better than the best constant, and not just barely or by being flat."""
    is_flat = not development.criteria.bounds_losses_only and development.objective.is_flat(
        development.labels, baseline, outputs
    )
    return development.skill_score(baseline).is_useful(development.costs(outputs)) and not is_flat


def line_up(
    evaluations: Sequence[Evaluation],
    paths: Sequence[Sequence[Candidate]],
    development: Development,
    baseline: Baseline,
) -> Line:
    """Return the rules to test, from the likeliest to pass to the baseline, whose evaluation is the first.

    Each repair in the line is an improvement on the one before. One that is near-constant, breaks a guard, or is no
    likelier to pass than the baseline has no place in it. Where that line is in doubt, the `paths` may be
    scanned instead.
    """
    plain, repairs = evaluations[0], [each for each in evaluations[1:] if each.is_sensible]
    if not plain.useful:
        return Line(order(repairs, development) if repairs else [plain])
    repairs = [each for each in real_repairs(repairs, plain, development) if _is_safer(each, plain)]
    is_plausible = plain.forecast.chance >= NO_CHANCE and not any(plain.contradicted)
    share = BASELINE_SHARE if is_plausible or len(paths) > 1 else 0.0
    line = Line([*order(repairs, development), plain], share) if repairs else Line([plain])
    chance = line.rules[0].forecast.chance
    if chance < 1 - WORTH_A_SCAN:
        along = [[evaluate(each, development, baseline) for each in path] for path in paths]
        usable = [[each for each in own if each.is_sensible and not any(each.contradicted)] for own in along]
        scanned = [[*rules, plain] for rules in usable if rules]
        for backward_share in BACKWARD_SHARES if scanned else ():
            scan, own_chance = _scan_of(scanned, share, backward_share, development, baseline)
            if scan and own_chance >= chance + WORTH_A_SCAN:
                line, chance = scan, own_chance
    own, best = ndtri(np.clip([plain.forecast.chance, chance], NO_CHANCE / 10, 1 - NO_CHANCE))
    return Line([plain]) if plain.is_within_limits and own >= best - AS_SAFE else line


def real_repairs(rules: Sequence[Evaluation], plain: Evaluation, development: Development) -> list[Evaluation]:
    """Return the rules that narrow some gap enough for the test to tell. Others could only win by luck."""
    limits = development.criteria.limits
    tested = max(development.rows_behind(limit.by, development.sizes_to_judge(limit)) for limit in limits)
    least = LEAST_REPAIR * np.sqrt(len(development.labels) / max(tested, 1))
    ceilings = np.subtract(plain.forecast.excesses, least)
    return [each for each in rules if (each.forecast.excesses <= ceilings).any()]


def _scan_of(
    paths: Sequence[list[Evaluation]], share: float, backward_share: float, development: Development, baseline: Baseline
) -> tuple[Line | None, float]:
    """The line that scans one path, or two that mirror each other, and its chance of giving a pass."""
    lines, passes, shares = [], [], (1 - backward_share - share, backward_share)
    for rules in paths:
        evidence = [development.evidence(each.candidate.out_of_sample) for each in rules]
        if not (scan := plan_scan(evidence, baseline.criteria.limits, development.sizes_to_judge, shares)):
            return None, 0.0
        lines.append(Line(rules, share, scan))
        passes.append(scan.passes)
    return replace(lines[0], mirror=lines[1] if len(lines) > 1 else None), float(np.any(passes, axis=0).mean())


def order(evaluations: Sequence[Evaluation], development: Development) -> list[Evaluation]:
    """Sort from the likeliest to pass, and keep only the rules that improve on all before them.

    Where undeclared blanks or repeats rule out a pass, the order is the one that declaring them would give. The first
    rule is then a sensible one, whose verdict names the setting.
    """
    forecasts = {each: each.forecast for each in evaluations}
    if_declared = {each: each.forecast_if_declared for each in evaluations}
    best, best_if_declared = (max(own.chance for own in each.values()) for each in (forecasts, if_declared))
    if best <= LEAST_CHANCE_LEFT * best_if_declared:
        forecasts = if_declared
    ranked = sorted(evaluations, key=lambda each: (-round(forecasts[each].chance, 2), -forecasts[each].closeness))
    line = [ranked[0]]
    for each in ranked[1:]:
        if any(each.contradicted) or not _improves(each, line[-1], development):
            continue
        if len(line) == 1 and _is_better_start(each, ranked[0], forecasts):
            line.clear()
        line.append(each)
    return line


def _is_better_start(each: Evaluation, safest: Evaluation, forecasts: Mapping[Evaluation, Forecast]) -> bool:
    """A first step that is hardly likelier to pass could only stop the test early, or ship a poor model."""
    allowed = max(AS_LIKELY, CHANCE_PER_GAIN * (each.gain - safest.gain))
    return forecasts[each].chance >= forecasts[safest].chance * (1 - allowed) > 0


def _is_safer(each: Evaluation, baseline: Evaluation) -> bool:
    pairs = (each.forecast, baseline.forecast), (each.forecast_if_declared, baseline.forecast_if_declared)
    return any((own.chance, own.closeness) > (plain.chance, plain.closeness) for own, plain in pairs)


def _improves(later: Evaluation, earlier: Evaluation, development: Development) -> bool:
    """Luck in the folds is no reason to use the sensitive columns more, or to draw."""
    people, confidence = development.people, development.criteria.confidence
    if later.intrusion > earlier.intrusion:
        return measurably_lower(later.costs, earlier.costs, people, confidence)
    if later.intrusion < earlier.intrusion and later.cost >= earlier.cost:
        return not measurably_lower(earlier.costs, later.costs, people, AS_GOOD)
    if later.intrusion == earlier.intrusion and later.candidate.method != earlier.candidate.method:
        # Another method's rule has luck of its own on the test rows, so it adds a chance of stopping early.
        return measurably_lower(later.costs, earlier.costs, people, AS_GOOD)
    if later.cost < earlier.cost:
        return True
    return later.changed < earlier.changed and not measurably_lower(earlier.costs, later.costs, people, confidence)


def pareto_front(points: Sequence[Sequence[float]]) -> list[bool]:
    """Return which points no other matches or beats on every axis; lower is better."""
    return [
        not any(list(other) != list(point) and all(map(float.__le__, other, point)) for other in points)
        for point in points
    ]
