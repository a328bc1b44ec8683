"""The one decision of an audit: choose the winner first, then look at the test rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fairness.assessment.engine import assess_observations
from fairness.auditing.curves import measure_curve
from fairness.auditing.impact import impact
from fairness.auditing.preparation import Splits
from fairness.model.inputs import Inputs
from fairness.model.served import Model
from fairness.results.audit import CandidateResult, CurveResult, DevelopmentScores, Skipped
from fairness.training.candidates import Baseline, Candidate
from fairness.training.objectives import Objective
from fairness.training.selection import Evaluation, choose_winner, evaluate, pareto_front


@dataclass(frozen=True)
class Decision:
    """Every candidate as measured on the test rows, and which one won."""

    winner: CandidateResult
    candidates: list[CandidateResult]  # the baseline first
    skipped: list[Skipped]
    curves: list[CurveResult]
    models: Mapping[str, Model]  # by candidate name


def decide(splits: Splits, baseline: Baseline, outcomes: Sequence[Candidate | Skipped]) -> Decision:
    """Choose the winner on the development rows, then measure every candidate on the test rows."""
    development = splits.development
    candidates = [baseline.candidate, *(item for item in outcomes if isinstance(item, Candidate))]
    evaluations = [evaluate(candidate, development, baseline) for candidate in candidates]
    winner = choose_winner(evaluations, development).candidate.method

    # From raw columns through the model that is logged, so that what is assessed is what is served.
    models = {candidate.method: splits.model(candidate) for candidate in candidates}
    interface = max((model.interface for model in models.values()), key=lambda each: len(each.columns))
    inputs = interface.inputs(splits.test.frame)
    at_gate = inputs if splits.gate is splits.test else interface.inputs(splits.gate.frame)
    results = [_measure(evaluation, inputs, at_gate, splits, baseline) for evaluation in evaluations]
    front = pareto_front([_coordinates(result, development.objective) for result in results])
    results = [result.but(pareto=on_front) for result, on_front in zip(results, front, strict=True)]
    return Decision(
        next(result for result in results if result.name == winner),
        results,
        [item for item in outcomes if isinstance(item, Skipped)],
        [measure_curve(curve, inputs, splits) for candidate in candidates for curve in candidate.curves],
        models,
    )


def _measure(
    evaluation: Evaluation, inputs: Inputs, at_gate: Inputs, splits: Splits, baseline: Baseline
) -> CandidateResult:
    development, test, candidate = splits.development, splits.test, evaluation.candidate
    objective, outputs = development.objective, candidate.rule.predict(inputs)
    observations = splits.gate.observe(candidate.rule.predict(at_gate), development.errors(baseline.outputs))
    groupings = {by: test.groupings[by] for by in development.groupings}
    plain = baseline.candidate.rule.predict(inputs)
    return CandidateResult.of(
        objective.scores(test.labels, outputs),
        name=candidate.method,
        run_id=None,
        model_uri=None,
        method=candidate.method,
        sensitive_use=candidate.sensitive_use,
        beats_constant=evaluation.useful,
        drawn_share=float(candidate.rule.drawn(inputs).mean()),
        development=DevelopmentScores.of(
            objective.scores(development.labels, candidate.out_of_sample), pass_chance=evaluation.forecast.chance
        ),
        notes=candidate.notes,
        details=candidate.details,
        assessment=assess_observations(observations, splits.gate.groupings, development.criteria),
        impact=impact(test.labels, plain, outputs, groupings, development.criteria, objective),
        pareto=False,
    )


def _coordinates(result: CandidateResult, objective: Objective) -> list[float]:
    """The objective and each required value, signed so that lower is better."""
    score = result.scores[objective.metric]
    point = [-score if objective.higher_is_better else score]
    for finding in result.assessment.required:
        if finding.value is None:
            point.append(np.inf)
        else:
            point.append(-finding.value if finding.measure == "ratio" else finding.value)
    return point
