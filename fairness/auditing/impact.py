"""Who gains and who loses when a candidate replaces the plain model."""

from typing import Any

import numpy as np

from fairness.assessment.counts import share
from fairness.assessment.engine import Criteria, Groupings
from fairness.assessment.evidence import Decisions
from fairness.data.arrays import Array, Floats
from fairness.data.groups import Grouping
from fairness.errors import listing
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
) -> dict[str, Any]:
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
        flags = _levelling_down(Decisions(labels, plain), Decisions(labels, outputs), groupings, criteria)
    groups = []
    for by, grouping in groupings.items():
        sizes = grouping.sizes()
        gained, lost = _sums(grouping, benefit > 0), _sums(grouping, benefit < 0)
        means = {name: share(_sums(grouping, values), sizes) for name, values in changes.items()}
        groups += [
            {"by": list(by), "group": list(name), "n": int(sizes[code])}
            | {"gained": int(gained[code]), "lost": int(lost[code])}
            | {key: float(mean[code]) if sizes[code] else None for key, mean in means.items()}
            for code, name in enumerate(grouping.groups)
        ]
    return {"groups": groups, "levelling_down": flags}


def _sums(grouping: Grouping, values: Array) -> Floats:
    return np.bincount(grouping.codes + 1, values, len(grouping.groups) + 1)[1:].astype(float)


def _levelling_down(
    before: Decisions, after: Decisions, groupings: Groupings, criteria: Criteria
) -> list[dict[str, Any]]:
    """Required parities whose gap narrowed without lifting the worst-off group."""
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
                flags.append(
                    {
                        "constraint": definition.name,
                        "by": list(by),
                        "groups": list(map(list, worse)),
                        "note": note,
                    }
                )
    return flags
