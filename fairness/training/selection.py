"""Line up the candidates for testing, on the development rows alone. docs/statistics.md gives the reasons."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from fairness.assessment.power import Forecast, forecast
from fairness.constraints import SENSITIVE_USES
from fairness.data.arrays import Floats
from fairness.results.audit import BrokenGuard
from fairness.training.development import Baseline, Candidate, Development
from fairness.training.guards import levelling_down
from fairness.training.objectives import measurably_lower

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


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How a candidate does out of sample on the development rows."""

    candidate: Candidate
    costs: Floats
    forecast: Forecast
    forecast_if_declared: Forecast  # were the undeclared blanks and repeats harmless
    gain: float  # the share of the baseline's gain over the best constant that it keeps
    useful: bool  # measurably better than the best constant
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
    def intrusion(self) -> tuple[int, bool]:
        """Lower for a rule that uses the sensitive columns less, and then for one that draws nothing."""
        return SENSITIVE_USES.index(self.candidate.sensitive_use), self.drawn_share > 0


def evaluate(candidate: Candidate, development: Development, baseline: Baseline) -> Evaluation:
    """Measure a candidate's costs, check the guards, and forecast its verdict."""
    skill = development.skill_score(baseline.outputs)
    costs = development.objective.costs(development.labels, candidate.out_of_sample)
    flags = []
    if development.guards.refuse_levelling_down:
        flags = levelling_down(development.cohort, baseline.outputs, candidate.out_of_sample, development.criteria)
    drawn_share = candidate.drawn_share(development)

    def forecast_on(rows: Development) -> Forecast:
        return forecast(rows.evidence(candidate.out_of_sample), baseline.criteria.limits, rows.sizes_to_judge)

    expected = forecast_on(development)
    return Evaluation(
        candidate,
        costs,
        expected,
        forecast_on(development.as_if_declared()) if development.undeclared else expected,
        skill.gain_kept(costs),
        skill.is_useful(costs),
        drawn_share,
        development.guards.broken(drawn_share, float(costs.mean() - skill.baseline.mean()), flags),
    )


def line_up(evaluations: Sequence[Evaluation], development: Development) -> list[Evaluation]:
    """Return the rules to test, from the likeliest to pass to the most accurate.

    The first evaluation is the baseline's. Each rule in the line
    is an improvement on the one before. A rule that is near-constant, breaks a guard, or is worse than the
    baseline both on the objective and at the gate has no place in the line.
    """
    baseline = evaluations[0]
    eligible = [each for each in evaluations[1:] if each.useful and not each.broken_guards]
    eligible = [each for each in eligible if not _is_dominated(each, baseline)]
    if baseline.useful or not eligible:
        eligible.insert(0, baseline)
    return order(eligible, development)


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


def _is_dominated(each: Evaluation, baseline: Evaluation) -> bool:
    pairs = zip(each.forecast.excesses, baseline.forecast.excesses, strict=True)
    no_likelier = each.forecast.chance <= baseline.forecast.chance + AS_LIKELY
    return each.cost >= baseline.cost and no_likelier and all(own >= plain for own, plain in pairs)


def _improves(later: Evaluation, earlier: Evaluation, development: Development) -> bool:
    """Luck in the folds is no reason to use the sensitive columns more, or to draw."""
    people, confidence = development.people, development.criteria.confidence
    if later.intrusion > earlier.intrusion:
        return measurably_lower(later.costs, earlier.costs, people, confidence)
    if later.intrusion < earlier.intrusion and later.cost >= earlier.cost:
        is_baseline = later.candidate.sensitive_use == "none"
        return not measurably_lower(earlier.costs, later.costs, people, confidence if is_baseline else AS_GOOD)
    if later.intrusion == earlier.intrusion and later.candidate.method != earlier.candidate.method:
        # Another method's rule has luck of its own on the test rows, so it adds a chance of stopping early.
        return measurably_lower(later.costs, earlier.costs, people, AS_GOOD)
    return later.cost < earlier.cost


def pareto_front(points: Sequence[Sequence[float]]) -> list[bool]:
    """Return which points no other matches or beats on every axis; lower is better."""
    return [
        not any(list(other) != list(point) and all(map(float.__le__, other, point)) for other in points)
        for point in points
    ]
