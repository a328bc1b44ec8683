"""Measure a trade-off curve, on the test rows and on the development rows."""

from collections.abc import Sequence

import numpy as np

from fairness.assessment.observations import Observations
from fairness.assessment.verdicts import Check, loss_bounds
from fairness.auditing.preparation import Splits
from fairness.auditing.rows import Rows
from fairness.constraints import CONSTRAINTS
from fairness.data.arrays import Array
from fairness.model.inputs import Inputs
from fairness.results.audit import CurvePointResult, CurveResult, TradeOff
from fairness.training.candidates import Curve

MOST_ROWS = 50_000


def measure_curves(curves: Sequence[Curve], inputs: Inputs, splits: Splits) -> list[CurveResult]:
    """Measure the curves on the labelled test rows, whose `inputs` these are; of very many, on a random part."""
    test = splits.test
    if curves and len(inputs) > MOST_ROWS:
        test, inputs = test.take(np.arange(MOST_ROWS)), inputs.take(np.arange(MOST_ROWS))
    return [_measure(curve, test, inputs, splits) for curve in curves]


def _measure(curve: Curve, test: Rows, inputs: Inputs, splits: Splits) -> CurveResult:
    """Return each point's scores beside its gap, or its worst group's loss. `inputs` are of the `test` rows."""
    development = splits.development
    task = development.criteria.task
    check = Check(curve.constraint, curve.by, "gap", None, False)
    if not CONSTRAINTS[curve.constraint].is_parity:
        check = Check.of(
            next(item for item in development.criteria.requirements if item.by == curve.by), task.default_loss
        )

    def trade_off(rows: Rows, outputs: Array) -> TradeOff:
        labels, grouping = rows.labels, rows.groupings[curve.by]
        evidence, values = task.evidence(Observations(labels, outputs, weights=rows.weights)), []
        for sample in evidence.samples(evidence.settle(check), grouping):
            sample = sample.take(grouping.judged[sample.size[grouping.judged] > 0])
            if check.measure == "loss" and len(sample.size):
                values.append(float(loss_bounds(sample, 0.5, 0.5)[0].max()))
            elif len(sample.size) > 1:
                values.append(float(np.ptp(sample.mean)))
        return TradeOff.of(
            development.objective.on(rows.weights).scores(labels, outputs), value=max(values, default=None)
        )

    points = []
    for point in curve.points:
        tested = trade_off(test, point.rule.predict(inputs))
        developed = trade_off(splits.developed, point.out_of_sample)
        points.append(CurvePointResult.of(tested, value=tested.value, limit=point.limit, development=developed))
    return CurveResult(constraint=curve.constraint, by=list(curve.by), measure=check.measure, points=points)
