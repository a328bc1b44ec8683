"""Who gains and who loses when a candidate replaces the plain model."""

import numpy as np

from fairness.assessment.counts import share
from fairness.assessment.criteria import Criteria
from fairness.auditing.rows import Rows
from fairness.data.arrays import Array, Floats
from fairness.data.groups import Grouping, Groupings
from fairness.results.audit import GroupImpact, Impact
from fairness.training.guards import levelling_down
from fairness.training.objectives import Objective


def impact(
    rows: Rows,
    plain: Array,
    outputs: Array,
    groupings: Groupings,
    criteria: Criteria,
    objective: Objective,
) -> Impact:
    """Per group, the rows that gain or lose the favourable outcome; for regression, a lower or higher loss."""
    labels, weights = rows.labels, np.ones(len(plain)) if rows.weights is None else rows.weights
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
        flags = levelling_down(rows.observe(plain), rows.observe(outputs), groupings, criteria)
    groups = []
    for by, grouping in groupings.items():
        sizes, whole = grouping.sizes(), _sums(grouping, weights)
        gained, lost = _sums(grouping, benefit > 0), _sums(grouping, benefit < 0)
        means = {name: share(_sums(grouping, values * weights), whole) for name, values in changes.items()}
        for code, name in enumerate(grouping.groups):
            own = {key: float(mean[code]) if whole[code] else None for key, mean in means.items()}
            counts = {"n": int(sizes[code]), "gained": int(gained[code]), "lost": int(lost[code])}
            groups.append(GroupImpact.model_validate({"by": by, "group": name, **counts, **own}))
    return Impact(groups=groups, levelling_down=flags)


def _sums(grouping: Grouping, values: Array) -> Floats:
    return np.bincount(grouping.codes + 1, values, len(grouping.groups) + 1)[1:].astype(float)
