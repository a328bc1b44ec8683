"""Who gains and who loses when a candidate replaces the plain model."""

from fairness.assessment.criteria import Criteria
from fairness.assessment.samples import share
from fairness.data.arrays import Array
from fairness.data.cohort import Cohort
from fairness.results.audit import GroupImpact, Impact
from fairness.training.guards import levelling_down
from fairness.training.objectives import Objective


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
