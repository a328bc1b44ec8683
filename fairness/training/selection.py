"""Choose among candidates on the development rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass

from fairness.assessment.forecast import Forecast, forecast
from fairness.data.arrays import Floats
from fairness.training.development import Baseline, Candidate, Development
from fairness.training.objectives import measurably_lower

LIKELY = 0.8


@dataclass(frozen=True)
class Standing:
    candidate: Candidate
    costs: Floats
    forecast: Forecast
    useful: bool  # measurably better than the best constant


def stand(candidate: Candidate, development: Development, baseline: Baseline) -> Standing:
    assert development.test_sizes is not None
    costs = development.objective.costs(development.labels, candidate.out_of_sample)
    evidence = development.evidence(candidate.out_of_sample, baseline.outputs)
    outlook = forecast(evidence, development.groupings, development.criteria, development.test_sizes)
    return Standing(candidate, costs, outlook, development.yardstick(baseline.outputs).is_useful(costs))


def best(standings: Sequence[Standing]) -> Standing:
    """The most accurate that is likely to pass, else the likeliest; near-constant ones only as a last resort."""
    useful = [standing for standing in standings if standing.useful] or standings
    if likely := [standing for standing in useful if standing.forecast.chance >= LIKELY]:
        return min(likely, key=lambda standing: float(standing.costs.mean()))
    return max(useful, key=lambda standing: (round(standing.forecast.chance, 2), standing.forecast.closeness))


def choose_winner(standings: Sequence[Standing], development: Development) -> Standing:
    """The first standing is the baseline's."""
    plain = standings[0]
    winner = best([plain, *(standing for standing in standings[1:] if standing.useful)])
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
