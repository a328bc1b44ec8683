"""What stands beside a gap that is adjusted for strata: the raw gap, and the gap within each stratum."""

from dataclasses import replace

import numpy as np

from fairness.assessment.decisions import Decisions
from fairness.assessment.verdicts import Check, Strictness, judge
from fairness.data.groups import Grouping
from fairness.results.assessment import Adjustment, Finding, Stratum


def with_strata(
    finding: Finding, check: Check, evidence: Decisions, grouping: Grouping, strictness: Strictness
) -> Finding:
    """Return the finding of a check with `within`, with its `adjustment` filled in."""
    raw = judge(check, evidence.samples(replace(check, within=()), grouping), grouping, strictness, None)
    names, measured = evidence.observations.strata[check.within].groups, evidence.by_stratum(check, grouping)
    # The worst of many strata looks bad by chance, so the bound that shows one beyond the limit is corrected for them.
    each = replace(strictness, fail_alpha=strictness.fail_alpha / max(len(measured), 1))
    strata = []
    for name, (rows, samples) in zip(names, measured, strict=True):
        if not rows:
            continue
        own = judge(check, samples, grouping, each, None)
        sizes = np.array([sample.size[grouping.judged] for sample in samples])
        lacking = grouping.judged[(sizes[sizes.any(axis=1)] == 0).any(axis=0)]
        strata.append(
            Stratum(
                stratum=list(name), n=rows, value=own.value, low=own.low, high=own.high, highest=own.highest,
                lowest=own.lowest, beyond_limit=own.verdict == "fail",
                lacks=[list(grouping.groups[code]) for code in lacking],
            )
        )  # fmt: skip
    sign = -1 if check.measure == "ratio" else 1
    compared = [stratum for stratum in strata if stratum.value is not None]
    adjustment = Adjustment(
        raw_value=raw.value,
        worst_stratum=max(compared, key=lambda stratum: (sign * (stratum.value or 0), stratum.n), default=None),
        uncovered=sum(stratum.n for stratum in strata if stratum.lacks),
        unstratified=int(evidence.sizes(grouping).sum()) - sum(stratum.n for stratum in strata),
        strata=strata,
    )
    if raw.value is not None and finding.value is None and adjustment.uncovered:
        finding = finding.but(
            reason=f"no stratum of {' and '.join(check.within)} has rows of every group to measure on; "
            "join strata or use wider bins"
        )
    return finding.but(adjustment=adjustment)
