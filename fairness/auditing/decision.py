"""The one decision of an audit: fix an order of rules, then let the test rows say yes or no to each in turn.

Testing stops at the first rule that does not pass. So a wrong pass needs the first unfair rule in the line to pass,
which is no likelier than if it were the only rule.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fairness.assessment.judge import measure_limits
from fairness.auditing.gate import Gate, development_scores, measure_curves
from fairness.auditing.preparation import Splits
from fairness.data.arrays import Array
from fairness.model.served import Model
from fairness.results.assessment import Reason
from fairness.results.audit import Alternative, BrokenGuard, CandidateResult, CurveResult, LinedUpRule, Skipped
from fairness.results.reasons import describe, reason
from fairness.training.development import Baseline, Development, Proposal
from fairness.training.objectives import Objective
from fairness.training.selection import Evaluation, evaluate, line_up, order, pareto_front


@dataclass(frozen=True)
class Decision:
    """One candidate of each method as measured on the test rows, which of them won, and the line that was tested."""

    winner: CandidateResult
    candidates: list[CandidateResult]  # the baseline first
    line: list[LinedUpRule]
    skipped: list[Skipped]
    curves: list[CurveResult]
    models: Mapping[str, Model]  # by candidate name
    alternatives: list[Alternative]
    out_of_sample: Array  # the winner's outputs on the development rows


def decide(splits: Splits, baseline: Baseline, outcomes: Sequence[Proposal | Skipped]) -> Decision:
    """Line up the methods' candidates on the development rows, test them in turn, and keep the last that passes."""
    development = splits.development
    proposals = {
        each.method: each for each in (Proposal([baseline.candidate]), *outcomes) if isinstance(each, Proposal)
    }
    evaluations = [evaluate(each, development, baseline) for offer in proposals.values() for each in offer.candidates]
    line = line_up(evaluations, development)

    # No test row has been read before this point, and the line does not change after it.
    gate = Gate(splits, baseline, development.sensitive_use == "prediction" and not development.unseen_groups())

    def measure(evaluation: Evaluation) -> CandidateResult:
        return gate.measure(evaluation, proposals[evaluation.candidate.method])[0]

    tested: dict[Evaluation, CandidateResult] = {}
    for evaluation in line:
        tested[evaluation] = measure(evaluation)
        if tested[evaluation].assessment.verdict != "pass":
            break
    passed = [each for each, result in tested.items() if result.assessment.verdict == "pass"]
    winner = _winner(tested, passed, evaluations[0], measure(evaluations[0]), development.objective)

    shown = {method: _representative(method, evaluations, [*passed, winner], development) for method in proposals}
    results = {method: measure(evaluation) for method, evaluation in shown.items()}
    chosen = results[winner.candidate.method]
    if winner not in passed and chosen.assessment.verdict == "pass":
        rule = gate.measure(winner, proposals[chosen.name])[1].rule
        results[chosen.name] = chosen.but(assessment=gate.assess(winner, rule, reason("not_reached")))
    front = pareto_front([_coordinates(result, development.objective) for result in results.values()])
    for (method, result), on_front in zip(results.items(), front, strict=True):
        why = (
            None
            if shown[method] is winner
            else _why_not(shown[method], result.broken_guards, winner, line, bool(passed))
        )
        results[method] = result.but(pareto=on_front, not_chosen=why and describe(why), not_chosen_cause=why)
    alternatives = []
    for each in evaluations:
        guards = (tested.get(each) or each).broken_guards
        why = None if each is winner else _why_not(each, guards, winner, line, bool(passed))
        alternatives.append(_alternative(each, line, tested.get(each), why, development, baseline))
    return Decision(
        results[chosen.name],
        list(results.values()),
        [_lined_up(each, tested.get(each), each is winner, development) for each in line],
        [outcome for outcome in outcomes if isinstance(outcome, Skipped)],
        measure_curves([curve for offer in proposals.values() for curve in offer.curves], gate.labelled, splits),
        {method: gate.measure(evaluation, proposals[method])[1] for method, evaluation in shown.items()},
        alternatives,
        winner.candidate.out_of_sample,
    )


def _winner(
    tested: Mapping[Evaluation, CandidateResult],
    passed: Sequence[Evaluation],
    baseline: Evaluation,
    plain: CandidateResult,
    objective: Objective,
) -> Evaluation:
    """The last rule that passed and keeps the guards. Without one: the first if it is of use, else the baseline."""
    if sensible := [each for each in passed if not tested[each].broken_guards]:
        return sensible[-1]
    first, result = next(iter(tested.items()))
    own, others = _coordinates(result, objective), _coordinates(plain, objective)
    if result.broken_guards or all(mine >= theirs for mine, theirs in zip(own, others, strict=True)):
        return baseline
    return first


def _representative(
    method: str, evaluations: Sequence[Evaluation], reached: Sequence[Evaluation], development: Development
) -> Evaluation:
    """The one candidate that the result shows for a method: the furthest that passed, or else its likeliest."""
    if own := [each for each in reached if each.candidate.method == method]:
        return own[-1]
    own = [each for each in evaluations if each.candidate.method == method]
    own = [each for each in own if each.useful] or own
    return order([each for each in own if not each.broken_guards] or own, development)[0]


def _why_not(
    evaluation: Evaluation,
    broken: Sequence[BrokenGuard],
    winner: Evaluation,
    line: Sequence[Evaluation],
    has_pass: bool,
) -> Reason:
    if broken:
        return reason("broken_guards", notes=[guard.note for guard in broken])
    if not evaluation.useful:
        return reason("useless")
    if any(evaluation.contradicted):
        return reason("breaks_limit")
    if evaluation is line[0] and not has_pass:
        return reason("no_better")
    if not has_pass:
        return reason("less_likely")
    if evaluation.cost >= winner.cost:
        return reason("less_accurate")
    if evaluation.intrusion > winner.intrusion and evaluation not in line:
        return reason("more_intrusive")
    if evaluation not in line:
        return reason("redundant")
    return reason("later_in_line")


def _lined_up(each: Evaluation, result: CandidateResult | None, shipped: bool, development: Development) -> LinedUpRule:
    return LinedUpRule(
        method=each.candidate.method,
        sensitive_use=development.use_of(each.candidate.sensitive_use),
        development=development_scores(each, development),
        verdict=result.assessment.verdict if result else None,
        shipped=shipped,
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


def _alternative(
    evaluation: Evaluation,
    line: Sequence[Evaluation],
    tested: CandidateResult | None,
    not_chosen: Reason | None,
    development: Development,
    baseline: Baseline,
) -> Alternative:
    """Return a rule's figures on the development rows, and what became of it. `tested` is its result at the gate."""
    candidate = evaluation.candidate
    turn = line.index(evaluation) + 1 if evaluation in line else None
    if not_chosen and turn and turn > 1:
        if tested is None:
            not_chosen = reason("untested")
        elif tested.assessment.verdict != "pass":
            not_chosen = reason("not_passed")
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
        not_chosen=not_chosen and describe(not_chosen),
        not_chosen_cause=not_chosen,
    )
