"""Who gains and who loses when a candidate replaces the plain model."""

import numpy as np

from fairness.assessment.counts import share
from fairness.assessment.criteria import Criteria
from fairness.assessment.evidence import Decisions
from fairness.assessment.observations import Observations
from fairness.data.arrays import Array, Floats
from fairness.data.groups import Grouping, Groupings
from fairness.errors import listing
from fairness.results.audit import GroupImpact, Impact, LevellingDown
from fairness.training.objectives import Objective

LEAST_NARROWING = 0.01
# Below this share of the narrowing, a rise of the worst-off group is incidental.
LEAST_LIFT = 0.1


def impact(
    labels: Array,
    plain: Array,
    outputs: Array,
    groupings: Groupings,
    criteria: Criteria,
    objective: Objective,
) -> Impact:
    """Per group, the rows that gain or lose the favourable outcome; for regression, a lower or higher loss."""
    changes: dict[str, Array]
    if objective.metric == "loss":
        change = objective.costs(labels, outputs) - objective.costs(labels, plain)
        benefit, changes, flags = -change, {"loss_change": change}, []
    else:
        benefit = (outputs.astype(float) - plain) * (-1 if criteria.adverse else 1)
        changes = {
            "favourable_change": benefit,
            "accuracy_change": (outputs == labels) * 1.0 - (plain == labels),
        }
        flags = levelling_down(labels, plain, outputs, groupings, criteria)
    groups = []
    for by, grouping in groupings.items():
        sizes = grouping.sizes()
        gained, lost = _sums(grouping, benefit > 0), _sums(grouping, benefit < 0)
        means = {name: share(_sums(grouping, values), sizes) for name, values in changes.items()}
        for code, name in enumerate(grouping.groups):
            own = {key: float(mean[code]) if sizes[code] else None for key, mean in means.items()}
            counts = {"n": int(sizes[code]), "gained": int(gained[code]), "lost": int(lost[code])}
            groups.append(GroupImpact.model_validate({"by": by, "group": name, **counts, **own}))
    return Impact(groups=groups, levelling_down=flags)


def _sums(grouping: Grouping, values: Array) -> Floats:
    return np.bincount(grouping.codes + 1, values, len(grouping.groups) + 1)[1:].astype(float)


def levelling_down(
    labels: Array, plain: Array, outputs: Array, groupings: Groupings, criteria: Criteria
) -> list[LevellingDown]:
    """Return the required parities whose gap narrows from `plain` to `outputs` with no lift for the worst-off."""
    before, after = (Decisions(Observations(labels, each)) for each in (plain, outputs))
    flags = []
    parities = {(item.definition, item.by) for item in criteria.requirements if item.definition.is_parity}
    for definition, by in sorted(parities, key=lambda pair: (pair[0].name, pair[1])):
        grouping = groupings[by]
        for rate in definition.rates:
            old, new = (each.sample(rate, grouping).favourable(criteria.adverse).mean for each in (before, after))
            groups = grouping.judged[~np.isnan(old[grouping.judged])]
            if len(groups) < 2:
                continue
            old, new = (each[groups] if rate.counts_selections else 1 - each[groups] for each in (old, new))
            narrowing = np.ptp(old) - np.ptp(new)
            if narrowing >= LEAST_NARROWING and new.min() - old.min() < LEAST_LIFT * narrowing:
                worse = [grouping.groups[code] for code in groups[new < old - LEAST_NARROWING / 2]]
                note = (
                    f"Levelling down: the gap in {rate.title} by {' and '.join(by)} narrows only by making "
                    f"{listing(map(' / '.join, worse))} worse off; the worst-off group gains next to nothing."
                )
                names = [list(group) for group in worse]
                flags.append(LevellingDown(constraint=definition.name, by=list(by), groups=names, note=note))
    return flags
