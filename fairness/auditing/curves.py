"""Measure a trade-off curve, on the test rows and on the development rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fairness.assessment.judge import measure_limits
from fairness.auditing.preparation import Splits
from fairness.constraints import CONSTRAINTS, Requirement
from fairness.data.arrays import Array
from fairness.data.cohort import Cohort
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
