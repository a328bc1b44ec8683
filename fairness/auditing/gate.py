"""Measure one rule on the test rows."""

from functools import cached_property

import numpy as np

from fairness.assessment.engine import assess_observations
from fairness.assessment.recounts import after_recount, without_pass
from fairness.auditing.impact import impact
from fairness.auditing.preparation import Splits
from fairness.auditing.rows import Rows
from fairness.data.arrays import Array
from fairness.model.inputs import Inputs
from fairness.model.rules import Rule
from fairness.model.served import Model
from fairness.results.assessment import Assessment
from fairness.results.audit import CandidateResult, DevelopmentScores
from fairness.training.candidates import Baseline, Proposal
from fairness.training.development import Development
from fairness.training.objectives import LEAST_GAIN_KEPT, measurably_lower
from fairness.training.selection import Evaluation

CONTRADICTED = (
    "the development rows are clearly beyond the limit, so these test rows are a lucky draw. Mitigate, or gather more "
    "rows; another split_seed is no remedy"
)


class Gate:
    """The test rows, read from their raw columns as a served model would, so what is assessed is what is served."""

    def __init__(self, splits: Splits, baseline: Baseline, reads_groups: bool) -> None:
        self._splits, self._baseline = splits, baseline
        interface = splits.interface if reads_groups else splits.interface.without_groups()
        self.labelled: Inputs = interface.inputs(splits.test.frame, splits.original)
        self._everyone = (
            self.labelled if splits.gate is splits.test else interface.inputs(splits.gate.frame, splits.original)
        )
        self._recounted = [interface.inputs(each.rows.frame, splits.original) for each in splits.recounts]
        self._measured: dict[Evaluation, tuple[CandidateResult, Model]] = {}

    def measure(self, evaluation: Evaluation, proposal: Proposal) -> tuple[CandidateResult, Model]:
        """Return a candidate's figures and verdict on the test rows, and its model."""
        if evaluation not in self._measured:
            self._measured[evaluation] = self._measure(evaluation, proposal)
        return self._measured[evaluation]

    @cached_property
    def _plain(self) -> Array:
        return self._baseline.candidate.fitted(self._splits.development).predict(self.labelled)

    def _measure(self, evaluation: Evaluation, proposal: Proposal) -> tuple[CandidateResult, Model]:
        splits, candidate = self._splits, evaluation.candidate
        development, test, objective = splits.development, splits.test, splits.test_objective
        rule = candidate.fitted(development)
        outputs = rule.predict(self.labelled)
        gated = outputs if self._everyone is self.labelled else rule.predict(self._everyone)
        assessment = self._after_recounts(self._assess(splits.gate, self._everyone, gated), rule)
        if development.obstacle:
            assessment = without_pass(assessment, development.obstacle)
        groupings = {by: test.groupings[by] for by in development.groupings}
        changes = impact(test, self._plain, outputs, groupings, development.criteria, objective)
        drawn_share = float(rule.drawn(self._everyone).mean())
        drop = float((objective.costs(test.labels, outputs) - objective.costs(test.labels, self._plain)).mean())
        result = CandidateResult.of(
            objective.scores(test.labels, outputs),
            name=candidate.method,
            run_id=None,
            model_uri=None,
            method=candidate.method,
            sensitive_use=development.use_of(candidate.sensitive_use),
            beats_constant=evaluation.useful and not self._has_collapsed(evaluation, outputs),
            drawn_share=drawn_share,
            development=development_scores(evaluation, development),
            notes=proposal.notes,
            details=proposal.details.but(assured=False) if development.obstacle else proposal.details,
            assessment=without_pass(assessment, CONTRADICTED, evaluation.contradicted),
            impact=changes,
            pareto=False,
            broken_guards=evaluation.broken_guards
            or development.guards.broken(drawn_share, drop, changes.levelling_down),
            not_chosen=None,
            without=candidate.without,
            drivers=[],
        )
        unmitigated = self._baseline.candidate.fitted(development)
        return result, splits.model(rule, candidate.sensitive_use, unmitigated, candidate.without)

    def _assess(self, rows: Rows, inputs: Inputs, outputs: Array) -> Assessment:
        development, outputs = self._splits.development, self._splits.as_judged(inputs, outputs)
        observations = rows.observe(outputs, development.errors(self._baseline.outputs))
        return assess_observations(observations, rows.groupings, development.criteria)

    def _after_recounts(self, assessment: Assessment, rule: Rule) -> Assessment:
        for recount, inputs in zip(self._splits.recounts, self._recounted, strict=True):
            again = self._assess(recount.rows, inputs, rule.predict(inputs))
            assessment = after_recount(assessment, again, recount.reason)
        return assessment

    def _has_collapsed(self, evaluation: Evaluation, outputs: Array) -> bool:
        """Whether the rule is near-constant on test rows that the user chose, and so meets any parity there.

        Such rows can differ from the development rows, as when a feature is no longer filled in.
        """
        splits, recipe = self._splits, self._splits.summary.split
        if not (recipe.time or recipe.test_set):
            return False
        development, test, objective = splits.development, splits.test, splits.test_objective
        expected_gain = development.skill_score(self._baseline.outputs).constant.mean() - evaluation.cost
        costs = objective.costs(test.labels, outputs)
        constant = objective.costs(test.labels, np.full(len(costs), objective.best_constant(test.labels)))
        gains_little = bool((constant - costs).mean() < LEAST_GAIN_KEPT * expected_gain)
        beyond_chance = measurably_lower(constant - expected_gain, costs, test.people, development.criteria.confidence)
        return bool((outputs == outputs[0]).all()) or (gains_little and beyond_chance)


def development_scores(evaluation: Evaluation, development: Development) -> DevelopmentScores:
    """Return a candidate's out-of-sample scores and its forecast chance of passing."""
    scores = development.objective.scores(development.labels, evaluation.candidate.out_of_sample)
    return DevelopmentScores.of(scores, pass_chance=evaluation.forecast.chance)
