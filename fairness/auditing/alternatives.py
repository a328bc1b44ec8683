"""The record of each rule that an audit tried, by any method."""

from collections.abc import Sequence

from fairness.assessment.judge import measure_limits
from fairness.results.audit import Alternative, CandidateResult
from fairness.training.candidates import Baseline
from fairness.training.development import Development
from fairness.training.selection import Evaluation


def alternative(
    evaluation: Evaluation,
    line: Sequence[Evaluation],
    tested: CandidateResult | None,
    not_chosen: str | None,
    development: Development,
    baseline: Baseline,
) -> Alternative:
    """Return a rule's figures on the development rows, and what became of it. `tested` is its result at the gate."""
    candidate = evaluation.candidate
    turn = line.index(evaluation) + 1 if evaluation in line else None
    if not_chosen and turn and turn > 1:
        if tested is None:
            not_chosen = "the test stopped before its turn"
        elif tested.assessment.verdict != "pass":
            not_chosen = "it did not pass on the test rows"
    return Alternative.of(
        development.objective.scores(development.labels, candidate.out_of_sample),
        method=candidate.method,
        without=candidate.without,
        sensitive_use=development.use_of(candidate.sensitive_use),
        values=[each.value for each in measure_limits(development.cohort, candidate.out_of_sample, baseline.criteria)],
        drawn_share=evaluation.drawn_share,
        pass_chance=evaluation.forecast.chance,
        turn=turn,
        verdict=tested.assessment.verdict if tested else None,
        not_chosen=not_chosen,
    )
