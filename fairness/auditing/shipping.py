"""Measure on the test rows what would change if the winner replaced the baseline."""

from dataclasses import replace

import numpy as np

from fairness.assessment.criteria import Criteria
from fairness.assessment.evidence import Fields
from fairness.assessment.samples import share
from fairness.assessment.widening import widened_gaps
from fairness.auditing.decision import Decision
from fairness.auditing.movement import measure_movement
from fairness.auditing.preparation import Splits
from fairness.config.schema import DataConfig
from fairness.data.arrays import Array, Bools
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping
from fairness.data.labels import NO_LABEL
from fairness.data.values import spelling
from fairness.results.movement import Movement
from fairness.results.shipping import BeforeAfter, GroupEffect, Shipping, WidenedGap
from fairness.training.corrected import groups_moved, weighed_up


def measure_shipping(splits: Splits, decision: Decision, data: DataConfig) -> Shipping | None:
    """Return the winner beside the baseline on all test rows, with a label or not; None unless it answers yes or no."""
    if (answers := splits.interface.labels) is None:
        return None
    criteria, (before, after) = splits.development.criteria, decision.tested_outputs
    decided = splits.gate.kept & (before >= 0) & (after >= 0)
    rows, before, after = splits.gate.without_frame().take(decided), before[decided], after[decided]
    favoured = before != criteria.adverse, after != criteria.adverse
    groups = [
        GroupEffect.model_validate({"by": grouping.by, "group": name, **effect})
        for grouping in (groups_moved(rows, rows.groupings[by], before, after, criteria) for by in criteria.required_by)
        for name, effect in zip(grouping.groups, _effects(rows, grouping, *favoured), strict=True)
    ]
    return Shipping.model_validate(
        {
            **_effects(rows, Grouping.everyone(len(rows)), *favoured)[0],
            "label": data.label,
            "positive": [spelling(value) for value in data.positive or answers[1:]],
            "changed_unlabelled": int(((before != after) & (rows.labels == NO_LABEL)).sum()),
            "groups": groups,
            "widened": _widened(rows, before, after, criteria),
        }
    )


def _widened(rows: Cohort, before: Array, after: Array, criteria: Criteria) -> list[WidenedGap]:
    """Each grouping that has probabilities needs weights of its own. All share the chance of a wrong finding."""
    stated = {by: each for by, each in rows.groupings.items() if each.probabilities is None}
    if len(stated) == len(rows.groupings):
        return widened_gaps(rows, before, after, criteria.confidence)
    parts = [replace(rows, groupings=stated)] + [
        replace(weighed_up(rows, each, before, after, criteria), groupings={by: each})
        for by, each in rows.groupings.items()
        if by not in stated and each.sizes().any()
    ]
    error = (1 - criteria.confidence) / len(rows.groupings)
    found = [gap for each in parts for gap in widened_gaps(each, before, after, 1 - error * len(each.groupings))]
    return sorted(found, key=lambda gap: (len(gap.by), gap.before - gap.after))


def measure_winner_movement(splits: Splits, decision: Decision) -> Movement | None:
    """Return the same for classes, bands and amounts; None for yes-or-no decisions."""
    if splits.interface.labels:
        return None
    criteria = splits.development.criteria
    return measure_movement(splits.gate, *decision.tested_outputs, criteria, criteria.required_by)


def _effects(rows: Cohort, grouping: Grouping, before: Bools, after: Bools) -> list[Fields]:
    """The fields of an `Effect` for each group, given the rows that each model favours."""
    mass = rows.mass

    def shares(*of_each_model: tuple[Bools, Bools]) -> list[BeforeAfter]:
        rates = [share(grouping.sums(mass * part), grouping.sums(mass * whole)) for part, whole in of_each_model]
        return list(map(BeforeAfter.of, *rates))

    everyone, positive, labelled = np.ones(len(rows), dtype=bool), rows.labels == 1, rows.labels != NO_LABEL
    columns = {
        "n": grouping.sizes().tolist(),
        "gained": grouping.sums(after & ~before).round().astype(int).tolist(),
        "lost": grouping.sums(before & ~after).round().astype(int).tolist(),
        "favourable_share": shares((before, everyone), (after, everyone)),
        "outcome_rate": shares(*((favoured & positive, favoured & labelled) for favoured in (before, after))),
    }
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
