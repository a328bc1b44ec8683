"""The one decision of an audit: fix an order of rules, test them in turn, and say why each won or did not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairness.assessment.judge import measure_limits
from fairness.assessment.limits import Limit
from fairness.assessment.power import LEAST_GROWTH, growth_to_show, round_up
from fairness.auditing.gate import Gate, development_scores
from fairness.auditing.preparation import Splits
from fairness.auditing.sequence import facing_the_gap, verdicts_in_turn
from fairness.data.arrays import Array, Floats
from fairness.mitigation.answers import SHORT_OF_ANSWERS, answers_short
from fairness.model.served import Model
from fairness.results.assessment import Finding, Reason, RowsNeeded
from fairness.results.audit import Alternative, CandidateResult, CurveResult, GroupRowsNeeded, LinedUpRule, Skipped
from fairness.results.base import Verdict
from fairness.results.proxy import AnswersNeeded
from fairness.results.reasons import describe, describe_note, reason
from fairness.training.development import CUT_OFF, Baseline, Development, Proposal
from fairness.training.objectives import Objective
from fairness.training.selection import Evaluation, Line, evaluate, line_up, order, pareto_front, real_repairs

# What a method expected of too few rows. A pass, or an estimate of the rows for the whole audit, replaces it.
_FORECASTS = ("too_few_rows", *SHORT_OF_ANSWERS, "demonstrable", "lottery")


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
    out_of_sample: Array  # the winner's outputs on the labelled development rows
    baseline_scores: Floats  # out of sample, on all development rows
    tested_outputs: tuple[Array, Array]  # the baseline's and the winner's, on all test rows


@dataclass(frozen=True)
class _Test:
    """A line after its test: the verdict on each rule that was reached."""

    line: Line
    verdicts: Mapping[Evaluation, Verdict]
    gate: Gate
    baseline: Evaluation
    development: Development

    @cached_property
    def shippable(self) -> list[Evaluation]:
        """The rules that passed, and keep the guards on the test rows too."""
        passed = (each for each, verdict in self.verdicts.items() if verdict == "pass")
        return [each for each in passed if not self.gate.broken_guards(each)]

    @cached_property
    def safest(self) -> Evaluation:
        """The rule of the line that was likeliest to pass. A scan starts beyond it."""
        rules = self.line.rules
        return max(rules, key=lambda each: each.forecast.closeness) if self.line.scan else rules[0]

    @cached_property
    def is_barred(self) -> bool:
        """Whether something other than too few rows, such as blanks, keeps the safest rule from passing."""
        first = self.gate.judged(self.safest)
        return first.verdict == "inconclusive" and any(each.cause for each in first.required)

    @cached_property
    def winner(self) -> Evaluation:
        """The last shippable rule. Without one: the least change that is within the limits, or else the closest.

        Where a pass is barred, it is the safest rule, whose verdict says what would lift the bar.
        """
        if self.shippable:
            return self.shippable[-1]
        rules, measure = self.line.rules, self.gate.measure
        choices = [each for each in reversed(rules) if each.is_within_limits]
        choices = [self.safest] if self.is_barred else [*choices, self.safest]
        standing = (each for each in choices if self.gate.verdict(each) != "fail" and not self.gate.broken_guards(each))
        shown = next(standing, self.baseline)
        own, plain = (_coordinates(measure(each), self.development.objective) for each in (shown, self.baseline))
        no_better = all(mine >= theirs for mine, theirs in zip(own, plain, strict=True))
        return self.baseline if no_better else shown

    def representative(self, own: Sequence[Evaluation]) -> Evaluation:
        """The one of a method's rules that the result shows: the furthest that passed, or else its likeliest."""
        if reached := [each for each in (*self.shippable, self.winner) if each in own]:
            return reached[-1]
        own = [each for each in own if each.useful] or own
        return order([each for each in own if not each.broken_guards] or own, self.development)[0]

    def result(self, rule: Evaluation) -> CandidateResult:
        """A rule's figures. A pass of the winner or the baseline is the audit's, so it needs the test's own."""
        result = self.gate.measure(rule)
        if rule in (self.winner, self.baseline) and self.gate.verdict(rule) == "pass" != self.verdicts.get(rule):
            cause = reason("narrow_pass" if rule in self.verdicts else "not_reached")
            result = result.but(assessment=self.gate.assess(rule, cause))
        why, result = self.why_not(rule), result.but(assessment=self.gate.with_scores(rule, result.assessment))
        return result.but(not_chosen=why and describe(why), not_chosen_cause=why)

    def why_not(self, rule: Evaluation) -> Reason | None:
        """Why a rule is not the winner."""
        winner, verdict = self.winner, self.verdicts.get(rule)
        if rule is winner:
            return None
        if broken := self.gate.broken_guards(rule) if verdict else rule.broken_guards:
            return reason("broken_guards", notes=[guard.note for guard in broken])
        if not rule.useful:
            return reason("useless")
        if winner is self.baseline and self.shippable:
            return reason("baseline_passes")
        if any(rule.contradicted):
            return reason("breaks_limit")
        if verdict == "pass":
            return reason("smaller_change")
        if verdict or (rule is self.baseline and self.gate.verdict(rule) != "pass"):
            return reason("not_passed")
        if rule in self.line.rules:
            return reason("untested")
        if self.line.rules == [self.baseline] or not real_repairs([rule], self.baseline, self.development):
            return reason("no_safer")
        if not self.shippable or self.line.scan:
            return reason("not_lined_up")
        if rule.cost >= winner.cost:
            return reason("less_accurate")
        if rule.forecast.chance <= self.baseline.forecast.chance:
            return reason("no_safer")
        return reason("more_intrusive" if rule.intrusion > winner.intrusion else "redundant")


def decide(splits: Splits, baseline: Baseline, outcomes: Sequence[Proposal | Skipped]) -> Decision:
    """Line up the methods' candidates on the development rows, test them in turn, and keep the last that passes."""
    development = splits.development
    proposals = [each for each in (Proposal([baseline.candidate]), *outcomes) if isinstance(each, Proposal)]
    evaluations = [evaluate(each, development, baseline) for offer in proposals for each in offer.candidates]
    paths = [path for offer in proposals for path in offer.paths]
    line = line_up(evaluations, paths, development, baseline)

    # No test row has been read before this point, and no rule or way of testing changes after it.
    gate = Gate(splits, baseline, development.sensitive_use == "prediction" and not development.unseen_groups())
    line = facing_the_gap(line, gate)
    test = _Test(line, verdicts_in_turn(line, gate), gate, evaluations[0], development)
    if line.scan:  # its rules stand in for the others of their method
        others = [each for each in evaluations[1:] if each.candidate.method != line.rules[0].candidate.method]
        evaluations = [evaluations[0], *line.rules[:-1], *others]

    by_name: dict[str, list[Evaluation]] = {}
    for each in evaluations:
        by_name.setdefault(each.candidate.method, []).append(each)
    shown = {name: test.representative(own) for name, own in by_name.items()}
    results = {name: test.result(each) for name, each in shown.items()}
    selected = test.winner.candidate.method
    need = None if test.shippable or test.is_barred else _rows_to_show(test.safest, splits, baseline)
    in_answers = need is not None and splits.gate.groupings[need[0].by].probabilities is not None
    if need and results[selected].assessment.verdict == "inconclusive" and not in_answers:
        results[selected] = _with_rows_needed(results[selected], *need)
    for offer in proposals:
        name = offer.method if offer.method in results else CUT_OFF
        results[name] = _with_findings(results[name], offer, bool(test.shippable or need), development)
    if need and results[selected].assessment.verdict == "inconclusive" and in_answers:
        results[selected] = _with_answers_needed(results[selected], test, *need)
    front = pareto_front([_coordinates(result, development.objective) for result in results.values()])
    results = {name: result.but(pareto=own) for (name, result), own in zip(results.items(), front, strict=True)}
    return Decision(
        results[selected],
        list(results.values()),
        [_lined_up(each, test) for each in line.rules],
        [outcome for outcome in outcomes if isinstance(outcome, Skipped)],
        gate.curves([curve for offer in proposals for curve in offer.curves]),
        {name: gate.model(each) for name, each in shown.items()},
        [_alternative(each, test, baseline) for each in evaluations],
        test.winner.candidate.out_of_sample[development.labelled],
        baseline.scores,
        (gate.outputs(test.baseline), gate.outputs(test.winner)),
    )


def _with_findings(result: CandidateResult, offer: Proposal, is_settled: bool, rows: Development) -> CandidateResult:
    """Add what the candidate's method found out."""
    reasons = [each for each in offer.reasons if not (is_settled and each.code in _FORECASTS)]
    details = offer.details.but(assured=False) if rows.obstacle else offer.details
    if result.details.rows_needed:
        details = details.but(rows_needed=result.details.rows_needed)
    return result.but(notes=list(map(describe_note, reasons)), reasons=reasons, details=details)


def _rows_to_show(safest: Evaluation, splits: Splits, baseline: Baseline) -> tuple[Limit, RowsNeeded] | None:
    """The rows in all with which an audit would probably pass a rule near the limits, and the limit that needs them."""
    development = splits.development
    evidence = development.evidence(safest.candidate.out_of_sample)
    found = growth_to_show(evidence, baseline.criteria.limits, development.sizes_to_judge)
    if not found or safest.candidate is baseline.candidate:
        return None
    growth, limit, code = max(found[0], LEAST_GROWTH), *found[1:]
    group = list(development.groupings[limit.by].groups[code])
    now = next(each.n for each in splits.summary.groups if (tuple(each.by), each.group) == (limit.by, group))
    return limit, RowsNeeded(
        rows=round_up(splits.summary.rows * growth), group=group, to="pass", group_rows=round_up(now * growth),
        group_rows_now=now, of_audit=True,
    )  # fmt: skip


def _with_rows_needed(result: CandidateResult, limit: Limit, need: RowsNeeded) -> CandidateResult:
    """No number of rows shows a rule that sits on its limit, so this estimate replaces those of the findings."""

    def replaced(finding: Finding) -> Finding:
        if not finding.required or finding.verdict != "inconclusive":
            return finding
        return finding.but(rows_needed=need if tuple(finding.by) == limit.by else None)

    assessment = result.assessment.but(constraints=list(map(replaced, result.assessment.constraints)))
    rows = GroupRowsNeeded(by=list(limit.by), **need.model_dump(include={"group", "group_rows", "group_rows_now"}))
    return result.but(assessment=assessment, details=result.details.but(rows_needed=rows))


def _with_answers_needed(result: CandidateResult, test: _Test, limit: Limit, need: RowsNeeded) -> CandidateResult:
    """Like `_with_rows_needed`, where it is true answers that are short."""
    growth = (need.group_rows or 0) / max(need.group_rows_now or 0, 1)
    short = answers_short(test.development, test.safest.candidate.out_of_sample, limit.by, need.group, growth)
    if short is None:
        return result
    answers = short.data["answers"]
    rows = answers if short.code == "too_few_rows_to_answer" else None
    needed = AnswersNeeded.model_validate({"answers": answers, "rows": rows, "to": "pass", "assuming": "answers"})

    def replaced(finding: Finding) -> Finding:
        if not finding.required or finding.verdict != "inconclusive":
            return finding
        own = needed if tuple(finding.by) == limit.by else None
        return finding.but(rows_needed=None, proxy=finding.proxy and finding.proxy.but(answers_needed=own))

    return result.but(
        assessment=result.assessment.but(constraints=list(map(replaced, result.assessment.constraints))),
        reasons=[*result.reasons, short],
        notes=[*result.notes, describe_note(short)],
    )


def _lined_up(rule: Evaluation, test: _Test) -> LinedUpRule:
    return LinedUpRule(
        method=rule.candidate.method,
        sensitive_use=test.development.use_of(rule.candidate),
        development=development_scores(rule, test.development),
        verdict=test.verdicts.get(rule),
        shipped=rule is test.winner,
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


def _alternative(evaluation: Evaluation, test: _Test, baseline: Baseline) -> Alternative:
    """Return a rule's figures on the development rows, and what became of it."""
    candidate, development, rules = evaluation.candidate, test.development, test.line.rules
    not_chosen = test.why_not(evaluation)
    return Alternative.of(
        development.objective.scores(development.labels, candidate.out_of_sample),
        method=candidate.method,
        without=candidate.without,
        sensitive_use=development.use_of(candidate),
        values=[each.value for each in measure_limits(development.cohort, candidate.out_of_sample, baseline.criteria)],
        drawn_share=evaluation.drawn_share,
        pass_chance=evaluation.forecast.chance,
        turn=rules.index(evaluation) + 1 if evaluation in rules else None,
        verdict=test.verdicts.get(evaluation),
        not_chosen=not_chosen and describe(not_chosen),
        not_chosen_cause=not_chosen,
    )
