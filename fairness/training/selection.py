"""Choose among candidates on the development rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass

from fairness.assessment.forecast import Forecast, forecast
from fairness.data.arrays import Floats
from fairness.training.candidates import Baseline, Candidate
from fairness.training.development import Development
from fairness.training.objectives import measurably_lower

LIKELY = 0.8


@dataclass(frozen=True)
class Evaluation:
    """How a candidate does out of sample on the development rows."""

    candidate: Candidate
    costs: Floats
    forecast: Forecast
    useful: bool  # measurably better than the best constant


def evaluate(candidate: Candidate, development: Development, baseline: Baseline) -> Evaluation:
    """Measure a candidate's costs, and forecast its verdict."""
    assert development.test_sizes is not None
    costs = development.objective.costs(development.labels, candidate.out_of_sample)
    evidence = development.evidence(candidate.out_of_sample, baseline.outputs)
    outlook = forecast(evidence, development.groupings, development.criteria, development.test_sizes)
    return Evaluation(candidate, costs, outlook, development.skill_score(baseline.outputs).is_useful(costs))


def best(evaluations: Sequence[Evaluation]) -> Evaluation:
    """The most accurate that is likely to pass, else the likeliest; near-constant ones only as a last resort."""
    useful = [each for each in evaluations if each.useful] or evaluations
    if likely := [each for each in useful if each.forecast.chance >= LIKELY]:
        return min(likely, key=lambda each: float(each.costs.mean()))
    return max(useful, key=lambda each: (round(each.forecast.chance, 2), each.forecast.closeness))


def choose_winner(evaluations: Sequence[Evaluation], development: Development) -> Evaluation:
    """Return the candidate to judge on the test rows. The first evaluation is the baseline's."""
    plain = evaluations[0]
    winner = best([plain, *(each for each in evaluations[1:] if each.useful)])
    if plain.useful and plain.forecast.chance >= max(LIKELY, winner.forecast.chance - 0.02):
        # Luck in the folds is no reason to use the sensitive columns.
        confidence = development.criteria.confidence
        return winner if measurably_lower(winner.costs, plain.costs, development.people, confidence) else plain
    return winner


def pareto_front(points: Sequence[Sequence[float]]) -> list[bool]:
    """Which points no other matches or beats on every axis; lower is better."""
    return [
        not any(list(other) != list(point) and all(map(float.__le__, other, point)) for other in points)
        for point in points
    ]
