"""How amounts, bands or ordered classes are spread in each group: the shares that reach some common cut-offs."""

from collections.abc import Sequence

import numpy as np

from fairness.assessment.amounts import Amounts
from fairness.assessment.criteria import Criteria
from fairness.assessment.cut_offs import SteppedEvidence
from fairness.assessment.evidence import Evidence
from fairness.assessment.samples import share
from fairness.constraints import SELECTION
from fairness.data.arrays import Array, Floats
from fairness.data.groups import Grouping
from fairness.results.amounts import Distribution, GroupShares
from fairness.results.assessment import Finding
from fairness.results.base import CutOff


def distributions(evidence: Evidence, criteria: Criteria, findings: Sequence[Finding]) -> list[Distribution]:
    """Return one for each grouping; none where the outputs have no order."""
    found = []
    for by, grouping in evidence.cohort.groupings.items():
        of_shares = (each for each in findings if each.constraint == "demographic_parity" and tuple(each.by) == by)
        worst = next((each.cut_off for each in of_shares), None)
        cut_offs: list[CutOff]
        if isinstance(evidence, SteppedEvidence):
            cut_offs = list(evidence.decisions)
            shares = np.array([own.sample(SELECTION, grouping).mean for own in evidence.decisions.values()]).T
        elif isinstance(evidence, Amounts) and criteria.scale:
            marked = [*([] if worst is None else [float(worst)]), *evidence.cohort.cut_offs]
            rising = sorted({*marked, *criteria.scale.cut_offs})
            cut_offs, shares = [*rising], _of_amounts(evidence, grouping, rising, marked, criteria.min_cell)
        else:
            return []
        groups = [
            GroupShares(group=list(name), n=rows, shares=[None if np.isnan(each) else each for each in own])
            for name, rows, own in zip(grouping.groups, evidence.sizes(grouping).tolist(), shares.tolist(), strict=True)
        ]
        found.append(Distribution(by=list(by), cut_offs=cut_offs, worst=worst, groups=groups))
    return found


def _of_amounts(
    evidence: Amounts, grouping: Grouping, cut_offs: Sequence[float], marked: Sequence[float], min_cell: int
) -> Floats:
    """By group and cut-off. A share is NaN if it and another would close in on fewer than `min_cell` rows' amounts."""
    rows, shape = (grouping.codes >= 0) & ~np.isnan(evidence.outputs), (len(grouping.groups), len(cut_offs) + 1)
    cells = grouping.codes[rows].astype(np.intp) * shape[1] + np.searchsorted(cut_offs, evidence.outputs[rows], "right")

    def reaching(each: Array) -> Floats:
        table = np.bincount(cells, each[rows], shape[0] * shape[1]).astype(float).reshape(shape)
        return table[:, ::-1].cumsum(axis=1)[:, ::-1]

    mass, counts = reaching(evidence.cohort.mass), reaching(evidence.cohort.row_counts)
    shown = np.zeros(shape, dtype=bool)
    shown[:, 0] = True  # everyone
    for at in dict.fromkeys([*(cut_offs.index(each) + 1 for each in marked), *range(1, shape[1])]):
        between = np.column_stack([np.abs(counts - counts[:, [at]]) * shown, counts[:, at]])
        shown[:, at] = ((between == 0) | (between >= min_cell)).all(axis=1)
    return np.where(shown, share(mass, mass[:, :1]), np.nan)[:, 1:]
