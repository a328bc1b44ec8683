"""The test rows: judge a model on them, and measure its scores, who gains and loses, and the trade-off curves."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest

import numpy as np
from scipy.special import ndtri

from fairness.assessment.change import paired_changes
from fairness.assessment.criteria import Criteria
from fairness.assessment.evidence import Evidence
from fairness.assessment.judge import judge, measure_limits
from fairness.assessment.recounts import Recount
from fairness.assessment.samples import share
from fairness.assessment.streaming.scores import Scores, with_scores
from fairness.auditing.preparation import Splits
from fairness.constraints import CONSTRAINTS, Requirement
from fairness.data.arrays import Array, Floats
from fairness.data.cohort import Cohort
from fairness.model.inputs import Inputs
from fairness.model.rules import Rule
from fairness.model.served import Model
from fairness.results.assessment import Assessment, Reason
from fairness.results.audit import (
    BrokenGuard,
    CandidateResult,
    CurvePointResult,
    CurveResult,
    DevelopmentScores,
    GroupImpact,
    Impact,
    MethodDetails,
    TradeOff,
)
from fairness.results.base import Verdict
from fairness.results.reasons import reason
from fairness.training.corrected import groups_moved
from fairness.training.cut_off_costs import ranking_z
from fairness.training.development import Baseline, Curve, Development
from fairness.training.guards import levelling_down, volumes_of
from fairness.training.objectives import LEAST_GAIN_KEPT, ErrorCost, Objective, measurably_lower
from fairness.training.selection import Evaluation

MOST_ROWS = 50_000


def judged_outputs(rule: Rule, inputs: Inputs, is_given: bool) -> Array:
    """Return a rule's outputs, with none where a given model has no score: what today's system does then is unknown."""
    return _without_unscored(rule.predict(inputs), inputs, is_given)


def _without_unscored(outputs: Array, inputs: Inputs, is_given: bool) -> Array:
    if not is_given or not (unscored := np.isnan(inputs.matrix[:, 0])).any():
        return outputs
    return np.where(unscored, np.nan if outputs.dtype.kind == "f" else -1, outputs)


def judge_test_rows(
    splits: Splits,
    outputs_on: Callable[[Cohort], Array],
    scores_on: Callable[[Cohort], Floats],
    criteria: Criteria,
    contradicted: Sequence[bool],
    obstacle: Reason | None = None,
) -> Assessment:
    """Judge a model on the test rows: a candidate, or the champion that it would replace.

    Parameters
    ----------
    outputs_on, scores_on
        Give the model's outputs on some rows, and the score that it serves, in case its calibration is required.
    contradicted
        For each limit, whether the model clearly breaks it on the development rows.
    obstacle
        Anything else that bars every pass.
    """

    def scored(rows: Cohort) -> Cohort:
        return replace(rows, scores=scores_on(rows)) if criteria.needs_scores else rows

    def recounts() -> Iterator[Recount]:
        if (rows := splits.with_undated) is not None:
            yield Recount(reason("undated", column=splits.summary.split.time), scored(rows), outputs_on(rows))

    causes = [obstacle or (reason("contradicted") if broken else None) for broken in contradicted]
    return judge(scored(splits.gate), outputs_on(splits.gate), criteria, recounts, causes)


class Gate:
    """The test rows, read from their raw columns as a served model would, so what is assessed is what is served."""

    def __init__(self, splits: Splits, baseline: Baseline, reads_groups: bool) -> None:
        self._splits, self._baseline, self.limits = splits, baseline, baseline.criteria.limits
        self._interface = splits.interface if reads_groups else splits.interface.without_groups()
        self._inputs: dict[int, Inputs] = {}
        self.labelled = self._inputs_of(splits.test)
        self._plain = baseline.candidate.fitted(splits.development)
        self._rules: dict[Evaluation, Rule] = {}
        self._answered: dict[tuple[int, int], Array] = {}
        self._judged: dict[Evaluation, Assessment] = {}
        self._measured: dict[Evaluation, CandidateResult] = {}
        self._broken: dict[Evaluation, list[BrokenGuard]] = {}
        self._ranked: tuple[Floats, Scores | None] | None = None  # the last scores, which most rules share

    def measure(self, evaluation: Evaluation) -> CandidateResult:
        """Return a candidate's figures, and the verdict on it if it were the only one."""
        if evaluation not in self._measured:
            self._measured[evaluation] = self._measure(evaluation)
        return self._measured[evaluation]

    def verdict(self, evaluation: Evaluation) -> Verdict:
        """Return the verdict on a candidate if it were the only one."""
        return self.judged(evaluation).verdict

    def judged(self, evaluation: Evaluation) -> Assessment:
        """Return a candidate's assessment if it were the only one."""
        if evaluation not in self._judged:
            self._judged[evaluation] = self._judge(evaluation, self._splits.development.obstacle)
        return self._judged[evaluation]

    def broken_guards(self, evaluation: Evaluation) -> list[BrokenGuard]:
        """Return the guards that a candidate breaks on the development rows, or else on the test rows."""
        if evaluation not in self._broken:
            self._broken[evaluation] = evaluation.broken_guards or self._broken_here(evaluation)
        return self._broken[evaluation]

    def model(self, evaluation: Evaluation) -> Model:
        """Return the candidate as the model that would be served."""
        candidate = evaluation.candidate
        return self._splits.model(self._rule(evaluation), candidate.sensitive_use, self._plain, candidate.without)

    def outputs(self, evaluation: Evaluation) -> Array:
        """Return a candidate's outputs on all test rows, as they are judged."""
        return self._outputs(evaluation, self._splits.gate)

    def evidence(self, evaluation: Evaluation) -> list[Evidence]:
        """Return a candidate's evidence on each set of rows on which a pass must hold."""
        tested = (rows for rows in (self._splits.gate, self._splits.with_undated) if rows is not None)
        return [self._baseline.criteria.task.evidence(rows, self._outputs(evaluation, rows)) for rows in tested]

    def assess(self, evaluation: Evaluation, obstacle: Reason | None) -> Assessment:
        """Return a candidate's assessment, with each requirement's change from the baseline. `obstacle` bars a pass."""
        criteria, rows = self._baseline.criteria, self._splits.gate
        is_usual = obstacle is self._splits.development.obstacle
        assessment = self.judged(evaluation) if is_usual else self._judge(evaluation, obstacle)
        if evaluation.candidate is self._baseline.candidate:
            return assessment
        outputs, before = self._outputs(evaluation, rows), self._judged_answers(self._plain, rows)
        changes = paired_changes(rows, outputs, before, criteria, self.limits, "baseline")
        findings = zip_longest(assessment.constraints, changes)
        return assessment.but(constraints=[finding.but(change=change) for finding, change in findings])

    def _judge(self, evaluation: Evaluation, obstacle: Reason | None) -> Assessment:
        outputs_on, scores_on = partial(self._outputs, evaluation), partial(self._scores, evaluation)
        criteria = self._baseline.criteria
        return judge_test_rows(self._splits, outputs_on, scores_on, criteria, evaluation.contradicted, obstacle)

    def with_scores(self, evaluation: Evaluation, assessment: Assessment) -> Assessment:
        """Return a classifier's assessment with the AUC and calibration of the score that it would serve."""
        if not (self._interface.labels or self._interface.cut_offs):
            return assessment
        rows = self._splits.gate
        scores = self._scores(evaluation, rows)
        if self._ranked is None or not np.array_equal(self._ranked[0], scores, equal_nan=True):
            self._ranked = scores, Scores.of_rows(rows, scores, assessment.min_cell)
        return with_scores(assessment, self._ranked[1], rows)

    def _scores(self, evaluation: Evaluation, rows: Cohort) -> Floats:
        return self.model(evaluation).scorer.score(self._inputs_of(rows))

    def curves(self, curves: Sequence[Curve]) -> list[CurveResult]:
        """Measure the curves on the test rows; of very many, on a random part."""
        test, inputs = self._splits.gate, self._inputs_of(self._splits.gate)
        if curves and len(inputs) > MOST_ROWS:
            test, inputs = test.take(np.arange(MOST_ROWS)), inputs.head(MOST_ROWS)
        return [_measure(curve, test, inputs, self._splits) for curve in curves]

    def _rule(self, evaluation: Evaluation) -> Rule:
        if evaluation not in self._rules:
            self._rules[evaluation] = evaluation.candidate.fitted(self._splits.development)
        return self._rules[evaluation]

    def _outputs(self, evaluation: Evaluation, rows: Cohort) -> Array:
        return self._judged_answers(self._rule(evaluation), rows)

    def _judged_answers(self, rule: Rule, rows: Cohort) -> Array:
        return _without_unscored(self._answers(rule, rows), self._inputs_of(rows), self._splits.given_model is not None)

    def _answers(self, rule: Rule, rows: Cohort) -> Array:
        if (key := (id(rule), id(rows))) not in self._answered:
            self._answered[key] = rule.predict(self._inputs_of(rows))
        return self._answered[key]

    def _inputs_of(self, rows: Cohort) -> Inputs:
        """Encoded once, since a given model scores the rows in doing so."""
        if id(rows) not in self._inputs:
            self._inputs[id(rows)] = self._interface.inputs(rows.frame, self._splits.original)
        return self._inputs[id(rows)]

    def _beside_baseline(self, evaluation: Evaluation, rows: Cohort) -> tuple[Array, Array]:
        """The baseline's answers on these rows, and the candidate's."""
        return self._answers(self._plain, rows), self._answers(self._rule(evaluation), rows)

    def _compared(self, evaluation: Evaluation) -> tuple[Cohort, Array, Array, Criteria]:
        """All test rows, since an answer counts with a label or without, with both models' answers."""
        development, everyone = self._splits.development, self._splits.gate
        rows = replace(everyone, groupings={by: everyone.groupings[by] for by in development.groupings})
        return rows, *self._beside_baseline(evaluation, everyone), development.criteria

    def _drawn_share(self, evaluation: Evaluation) -> float:
        return float(self._rule(evaluation).drawn(self._inputs_of(self._splits.gate)).mean())

    def _broken_here(self, evaluation: Evaluation) -> list[BrokenGuard]:
        test, objective, compared = self._splits.test, self._splits.test_objective, self._compared(evaluation)
        before, after = (objective.costs(test.labels, each) for each in self._beside_baseline(evaluation, test))
        return self._splits.development.guards.broken(
            self._drawn_share(evaluation),
            float((after - before).mean()),
            volumes_of(*compared),
            levelling_down(*compared),
        )

    def _measure(self, evaluation: Evaluation) -> CandidateResult:
        splits, candidate = self._splits, evaluation.candidate
        development, test, objective = splits.development, splits.test, splits.test_objective
        before, outputs = self._beside_baseline(evaluation, test)
        is_flat = self._has_collapsed(evaluation, outputs) or self._is_flat(before, outputs)
        return CandidateResult.of(
            objective.scores(test.labels, outputs),
            name=candidate.method,
            run_id=None,
            model_uri=None,
            method=candidate.method,
            sensitive_use=development.use_of(candidate),
            beats_constant=self._is_skilled(evaluation, outputs) and not is_flat,
            drawn_share=self._drawn_share(evaluation),
            development=development_scores(evaluation, development),
            notes=[],
            details=MethodDetails(),
            assessment=self.assess(evaluation, development.obstacle),
            impact=impact(*self._compared(evaluation), objective),
            pareto=False,
            broken_guards=self.broken_guards(evaluation),
            not_chosen=None,
            without=candidate.without,
            drivers=[],
        )

    def _is_skilled(self, evaluation: Evaluation, outputs: Array) -> bool:
        """Whether the rule is measurably better than either side's best constant, on both sides together."""
        development, test, objective = self._splits.development, self._splits.test, self._splits.test_objective
        is_split, people = self._splits.summary.development_rows > 0, development.people
        if is_split and people is not None and test.clusters is not None:
            people = np.append(people, test.clusters + people.max() + 1)

        def costs(developed: Array, tested: Array) -> Floats:
            own = development.costs(developed)
            return np.append(own, objective.costs(test.labels, tested)) if is_split else own

        own = costs(evaluation.candidate.out_of_sample, outputs)
        answers = {development.skill_score(self._baseline.outputs).answer, objective.best_constant(test.labels)}
        constants = (costs(np.full(len(development.labels), each), np.full(len(outputs), each)) for each in answers)
        confidence = development.criteria.confidence
        if development.presumed_labels is not None:  # they follow the score, so the real ones must bear it out
            scores, labels = development.inputs.matrix[:, 0], development.cohort.labels
            if is_split:
                scores, labels = np.append(scores, self.labelled.matrix[:, 0]), np.append(labels, test.labels)
            if ranking_z(scores, labels) <= ndtri(confidence):
                return False
        return evaluation.useful and all(measurably_lower(own, each, people, confidence) for each in constants)

    def _is_flat(self, baseline: Array, outputs: Array) -> bool:
        """Whether a parity is required, and the outputs hardly vary. Shrinking them meets no bound on a loss."""
        has_parity = not self._baseline.criteria.bounds_losses_only
        return has_parity and self._splits.test_objective.is_flat(self._splits.test.labels, baseline, outputs)

    def _has_collapsed(self, evaluation: Evaluation, outputs: Array) -> bool:
        """Whether the rule is near-constant on test rows that the user chose, and so meets any parity there.

        Such rows can differ from the development rows, as when a feature is no longer filled in.
        """
        splits, recipe = self._splits, self._splits.summary.split
        if not (recipe.time or recipe.test_set):
            return False
        development, test, objective = splits.development, splits.test, splits.test_objective
        own, labels = development.objective, development.labels
        guess = np.full(len(labels), own.best_constant(labels))
        expected_gain = (own.costs(labels, guess) - own.costs(labels, evaluation.candidate.out_of_sample)).mean()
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
    """Per group, the rows that gain or lose the favourable decision.

    Of classes, bands and amounts, they are the labelled rows whose prediction gets better or worse.
    """
    flags, is_yes_or_no = levelling_down(rows, plain, outputs, criteria), isinstance(objective, ErrorCost)
    if not is_yes_or_no:
        labelled = criteria.task.has_label(rows.labels)
        rows, plain, outputs = rows.without_frame().take(labelled), plain[labelled], outputs[labelled]
    labels, weights = rows.labels, rows.mass
    changes: dict[str, Array] = {"accuracy_change": (outputs == labels) * 1.0 - (plain == labels)}
    if is_yes_or_no:
        benefit = changes["favourable_change"] = (outputs.astype(float) - plain) * (-1 if criteria.adverse else 1)
    elif rows.classes:
        benefit = changes["accuracy_change"]
    else:
        change = objective.on(None).costs(labels, outputs) - objective.on(None).costs(labels, plain)
        benefit, changes = -change, {"loss_change": change}
    groups = []
    for by, given in rows.groupings.items():
        grouping = groups_moved(rows, given, plain, outputs, criteria)
        sizes, whole = grouping.sizes(), grouping.sums(weights)
        gained, lost = grouping.sums(benefit > 0), grouping.sums(benefit < 0)
        means = {name: share(grouping.sums(values * weights), whole) for name, values in changes.items()}
        if "accuracy_change" in means:
            known = weights * criteria.task.has_label(labels)
            means["accuracy_change"] = share(grouping.sums(changes["accuracy_change"] * known), grouping.sums(known))
        for code, name in enumerate(grouping.groups):
            own = {key: None if np.isnan(mean[code]) else float(mean[code]) for key, mean in means.items()}
            counts = {"n": int(sizes[code]), "gained": round(gained[code]), "lost": round(lost[code])}
            groups.append(GroupImpact.model_validate({"by": by, "group": name, **counts, **own}))
    return Impact(groups=groups, levelling_down=flags)


def _measure(curve: Curve, test: Cohort, inputs: Inputs, splits: Splits) -> CurveResult:
    """Return each point's scores beside its gap, or its worst group's loss. `inputs` are of the `test` rows."""
    development = splits.development
    if splits.interface.labels and CONSTRAINTS[curve.constraint].is_parity:  # it need not be required
        measured = Requirement(constraint=curve.constraint, by=curve.by, max_gap=0.5)  # only its value is read
    else:
        required = development.criteria.requirements
        measured = next(item for item in required if (item.constraint, item.by) == (curve.constraint, curve.by))
    criteria = replace(development.criteria, requirements=(measured,))

    def trade_off(rows: Cohort, outputs: Array) -> TradeOff:
        [finding] = measure_limits(rows, outputs, criteria)
        labelled = criteria.task.has_label(rows.labels)
        known = slice(None) if labelled.all() else labelled
        objective = development.objective.on(None if rows.weights is None else rows.weights[known])
        return TradeOff.of(objective.scores(rows.labels[known], outputs[known]), value=finding.value)

    points = []
    test, cohort = replace(test, people=None), replace(development.cohort, people=None)  # ids widen only the bounds
    for point in curve.points:
        tested = trade_off(test, point.rule.predict(inputs))
        developed = trade_off(cohort, point.out_of_sample)
        points.append(CurvePointResult.of(tested, value=tested.value, limit=point.limit, development=developed))
    return CurveResult(constraint=curve.constraint, by=list(curve.by), measure=measured.measure, points=points)
