"""Measure how classes, bands or amounts move from one model to another."""

from collections.abc import Sequence

import numpy as np

from fairness.assessment.criteria import Criteria
from fairness.assessment.evidence import Fields
from fairness.assessment.samples import share
from fairness.data.arrays import Array
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping
from fairness.results.movement import Movement
from fairness.results.shipping import BeforeAfter
from fairness.training.corrected import groups_moved
from fairness.training.guards import volumes_of


def measure_movement(
    rows: Cohort, before: Array, after: Array, criteria: Criteria, by: Sequence[tuple[str, ...]] = ()
) -> Movement | None:
    """Return the change from the outputs `before` to those `after`, for everyone and for the groupings in `by`.

    None for a regressor that is held to its loss alone, of which nobody has said that its amounts are handed out.
    """
    answered = rows.kept & criteria.task.has_output(before) & criteria.task.has_output(after)
    rows, before, after = rows.without_frame().take(answered), before[answered], after[answered]
    if not (volumes := volumes_of(rows, before, after, criteria)):
        return None
    answers = [each.of for each in volumes if each.of is not None]
    rise = np.subtract(after, before, dtype=float)
    gain = -rise if criteria.adverse or rows.ordered else rise
    has_order = rows.ordered or not rows.classes
    steps = {"most_steps": int(np.abs(rise).max(initial=0)), "leaps": int((np.abs(rise) > 1).sum())}

    def moves(grouping: Grouping) -> list[Fields]:
        def counts(chosen: Array) -> list[int]:
            return [round(each) for each in grouping.sums(chosen)]

        def means(*of_each_model: Array) -> list[BeforeAfter]:
            old, new = (share(grouping.sums(rows.mass * each), grouping.sums(rows.mass)) for each in of_each_model)
            return list(map(BeforeAfter.of, old, new))

        nothing = [None] * len(grouping.groups)
        columns: dict[str, Sequence[object]] = {
            "n": grouping.sizes().tolist(),
            "changed": counts(rise != 0),
            "gained": counts(gain > 0) if has_order else nothing,
            "lost": counts(gain < 0) if has_order else nothing,
        }
        if answers:
            of_each = [means(before == code, after == code) for code in range(len(answers))]
            columns["shares"] = list(zip(*of_each, strict=True))
        else:
            columns["mean"] = means(before, after)
        return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]

    groupings = [groups_moved(rows, rows.groupings[columns], before, after, criteria) for columns in by]
    return Movement.model_validate({
        **moves(Grouping.everyone(len(rows)))[0],
        "kind": "class" if rows.classes else "band" if answers else "amount",
        "answers": answers,
        "higher_is": None if rows.classes else "adverse" if criteria.adverse else "favourable",
        **(steps if answers and has_order else {}),
        "scale": volumes[0].scale,
        "groups": [
            {"by": grouping.by, "group": name, **own}
            for grouping in groupings
            for name, own in zip(grouping.groups, moves(grouping), strict=True)
        ],
    })  # fmt: skip
