"""The test rows: judge a model on them, and measure its scores, who gains and loses, and the trade-off curves."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from fairness.assessment.criteria import Criteria
from fairness.assessment.judge import judge, measure_limits
from fairness.assessment.recounts import Recount
from fairness.assessment.samples import share
from fairness.auditing.preparation import Splits
from fairness.constraints import CONSTRAINTS, Requirement
from fairness.data.arrays import Array
from fairness.data.cohort import Cohort
from fairness.model.inputs import Inputs
from fairness.model.rules import Rule
from fairness.model.served import Model
from fairness.results.assessment import Assessment, Reason
from fairness.results.audit import (
    CandidateResult,
    CurvePointResult,
    CurveResult,
    DevelopmentScores,
    GroupImpact,
    Impact,
    TradeOff,
)
from fairness.results.reasons import reason
from fairness.training.development import Baseline, Curve, Development, Proposal
from fairness.training.guards import levelling_down
from fairness.training.objectives import LEAST_GAIN_KEPT, Objective, measurably_lower
from fairness.training.selection import Evaluation

MOST_ROWS = 50_000


def judged_outputs(rule: Rule, inputs: Inputs, is_given: bool) -> Array:
    """Return a rule's outputs, with none where a given model has no score: what today's system does then is unknown."""
    outputs = rule.predict(inputs)
    if not is_given:
        return outputs
    return np.where(np.isnan(inputs.matrix[:, 0]), np.nan if outputs.dtype.kind == "f" else -1, outputs)


def judge_test_rows(
    splits: Splits,
    outputs_on: Callable[[Cohort], Array],
    criteria: Criteria,
    contradicted: Sequence[bool],
    obstacle: Reason | None = None,
) -> Assessment:
    """Judge a model on the test rows: a candidate, or the champion that it would replace.

    Parameters
    ----------
    outputs_on
        Gives the model's outputs on some rows.
    contradicted
        For each limit, whether the model clearly breaks it on the development rows.
    obstacle
        Anything else that bars every pass.
    """

    def recounts() -> Iterator[Recount]:
        if (rows := splits.with_undated) is not None:
            yield Recount(reason("undated", column=splits.summary.split.time), rows, outputs_on(rows))

    causes = [obstacle or (reason("contradicted") if broken else None) for broken in contradicted]
    return judge(splits.gate, outputs_on(splits.gate), criteria, recounts, causes)


class Gate:
    """The test rows, read from their raw columns as a served model would, so what is assessed is what is served."""

    def __init__(self, splits: Splits, baseline: Baseline, reads_groups: bool) -> None:
        self._splits, self._baseline = splits, baseline
        self._interface = splits.interface if reads_groups else splits.interface.without_groups()
        self._inputs: dict[int, Inputs] = {}
        self.labelled = self._inputs_of(splits.test)
        self._measured: dict[Evaluation, tuple[CandidateResult, Model]] = {}

    def measure(self, evaluation: Evaluation, proposal: Proposal) -> tuple[CandidateResult, Model]:
        """Return a candidate's figures and verdict on the test rows, and its model."""
        if evaluation not in self._measured:
            self._measured[evaluation] = self._measure(evaluation, proposal)
        return self._measured[evaluation]

    def assess(self, evaluation: Evaluation, rule: Rule, obstacle: Reason | None) -> Assessment:
        """Return the verdict on a candidate's fitted `rule`. An `obstacle` bars a pass."""
        is_given = self._splits.given_model is not None

        def outputs_on(rows: Cohort) -> Array:
            return judged_outputs(rule, self._inputs_of(rows), is_given)

        return judge_test_rows(self._splits, outputs_on, self._baseline.criteria, evaluation.contradicted, obstacle)

    def _inputs_of(self, rows: Cohort) -> Inputs:
        """Encoded once, since a given model scores the rows in doing so."""
        if id(rows) not in self._inputs:
            self._inputs[id(rows)] = self._interface.inputs(rows.frame, self._splits.original)
        return self._inputs[id(rows)]

    @cached_property
    def _plain(self) -> Array:
        return self._baseline.candidate.fitted(self._splits.development).predict(self.labelled)

    def _measure(self, evaluation: Evaluation, proposal: Proposal) -> tuple[CandidateResult, Model]:
        splits, candidate = self._splits, evaluation.candidate
        development, test, objective = splits.development, splits.test, splits.test_objective
        rule = candidate.fitted(development)
        outputs = rule.predict(self.labelled)
        compared = replace(test, groupings={by: test.groupings[by] for by in development.groupings})
        changes = impact(compared, self._plain, outputs, development.criteria, objective)
        drawn_share = float(rule.drawn(self._inputs_of(splits.gate)).mean())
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
            reasons=proposal.reasons,
            details=proposal.details.but(assured=False) if development.obstacle else proposal.details,
            assessment=self.assess(evaluation, rule, development.obstacle),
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
        beyond_chance = measurably_lower(
            constant - expected_gain, costs, test.clusters, development.criteria.confidence
        )
        return bool((outputs == outputs[0]).all()) or (gains_little and beyond_chance)


def development_scores(evaluation: Evaluation, development: Development) -> DevelopmentScores:
    """Return a candidate's out-of-sample scores and its forecast chance of passing."""
    scores = development.objective.scores(development.labels, evaluation.candidate.out_of_sample)
    return DevelopmentScores.of(scores, pass_chance=evaluation.forecast.chance)


def impact(
    rows: Cohort,
    plain: Array,
    outputs: Array,
    criteria: Criteria,
    objective: Objective,
) -> Impact:
    """Per group, the rows that gain or lose the favourable outcome; for regression, a lower or higher loss."""
    labels, weights = rows.labels, rows.mass
    changes: dict[str, Array]
    if objective.metric == "loss":
        change = objective.on(None).costs(labels, outputs) - objective.on(None).costs(labels, plain)
        benefit, changes, flags = -change, {"loss_change": change}, []
    else:
        benefit = (outputs.astype(float) - plain) * (-1 if criteria.adverse else 1)
        changes = {
            "favourable_change": benefit,
            "accuracy_change": (outputs == labels) * 1.0 - (plain == labels),
        }
        flags = levelling_down(rows, plain, outputs, criteria)
    groups = []
    for by, grouping in rows.groupings.items():
        sizes, whole = grouping.sizes(), grouping.sums(weights)
        gained, lost = grouping.sums(benefit > 0), grouping.sums(benefit < 0)
        means = {name: share(grouping.sums(values * weights), whole) for name, values in changes.items()}
        for code, name in enumerate(grouping.groups):
            own = {key: float(mean[code]) if whole[code] else None for key, mean in means.items()}
            counts = {"n": int(sizes[code]), "gained": int(gained[code]), "lost": int(lost[code])}
            groups.append(GroupImpact.model_validate({"by": by, "group": name, **counts, **own}))
    return Impact(groups=groups, levelling_down=flags)


def measure_curves(curves: Sequence[Curve], inputs: Inputs, splits: Splits) -> list[CurveResult]:
    """Measure the curves on the labelled test rows, whose `inputs` these are; of very many, on a random part."""
    test = splits.test
    if curves and len(inputs) > MOST_ROWS:
        test, inputs = test.take(np.arange(MOST_ROWS)), inputs.take(np.arange(MOST_ROWS))
    return [_measure(curve, test, inputs, splits) for curve in curves]


def _measure(curve: Curve, test: Cohort, inputs: Inputs, splits: Splits) -> CurveResult:
    """Return each point's scores beside its gap, or its worst group's loss. `inputs` are of the `test` rows."""
    development = splits.development
    if CONSTRAINTS[curve.constraint].is_parity:
        measured = Requirement(constraint=curve.constraint, by=curve.by, max_gap=0.5)  # only its value is read
    else:
        measured = next(item for item in development.criteria.requirements if item.by == curve.by)
    criteria = replace(development.criteria, requirements=(measured,))

    def trade_off(rows: Cohort, outputs: Array) -> TradeOff:
        [finding] = measure_limits(replace(rows, people=None), outputs, criteria)  # ids widen only the bounds
        return TradeOff.of(development.objective.on(rows.weights).scores(rows.labels, outputs), value=finding.value)

    points = []
    for point in curve.points:
        tested = trade_off(test, point.rule.predict(inputs))
        developed = trade_off(splits.developed, point.out_of_sample)
        points.append(CurvePointResult.of(tested, value=tested.value, limit=point.limit, development=developed))
    return CurveResult(constraint=curve.constraint, by=list(curve.by), measure=measured.measure, points=points)
