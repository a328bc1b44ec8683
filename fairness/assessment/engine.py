"""Assess every constraint on every grouping. Audits, `assess` and the monitor all come through here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairness.assessment.evidence import Evidence
from fairness.assessment.verdicts import Check, judge, round_up
from fairness.constraints import CONSTRAINTS, GROUP_LOSS, Requirement
from fairness.data.groups import Grouping
from fairness.errors import InputError, listing
from fairness.results.assessment import Assessment, Finding

Groupings = Mapping[tuple[str, ...], Grouping]


@dataclass(frozen=True)
class Criteria:
    requirements: tuple[Requirement, ...]
    confidence: float = 0.95
    adverse: bool = False
    max_unknown: float = 0.2
    reference_gap: float = 0.1  # the limit shown beside parities that are not required
    joint_fail: bool = False  # share the chance of a wrong fail among all requirements, as an alarm must


def required_checks(evidence: Evidence, criteria: Criteria) -> list[Check]:
    return [
        evidence.settle(Check.of(requirement, evidence.default_loss))
        for requirement in dict.fromkeys(criteria.requirements)
    ]


def assess_evidence(
    evidence: Evidence,
    groupings: Groupings,
    criteria: Criteria,
    notes: Sequence[str] = (),
    bar: str | None = None,
) -> Assessment:
    """`groupings` holds each sensitive column and each intersection to report; `bar` forbids any pass."""
    required = required_checks(evidence, criteria)
    for check in required:
        if not evidence.has_labels and CONSTRAINTS[check.constraint].needs_labels:
            raise InputError(f"{check.constraint} needs labels. Give them, or require demographic_parity alone.")
    sizes = {by: evidence.sizes(grouping) for by, grouping in groupings.items()}
    unknown = {by: evidence.rows - int(size.sum()) for by, size in sizes.items()}

    def find(check: Check) -> Finding:
        grouping = groupings[check.by]
        shared = len(required) if criteria.joint_fail and check.required else 1
        finding = judge(
            check,
            evidence.samples(check, grouping),
            grouping,
            confidence=criteria.confidence,
            fail_alpha=(1 - criteria.confidence) / shared,
            adverse=criteria.adverse,
            bar=bar or _too_many_missing(check, unknown[check.by], evidence, criteria),
            rows=evidence.rows,
        )
        if need := finding.rows_needed:
            now = int(sizes[check.by][grouping.groups.index(tuple(need["group"]))])
            need.update(group_rows=round_up(now * need.pop("growth")), group_rows_now=now)
        return finding

    groups = [
        {"by": list(by), "group": list(name), **figures, "left_out": code in grouping.left_out}
        for by, grouping in groupings.items()
        for code, (name, figures) in enumerate(
            zip(
                grouping.groups,
                evidence.figures(grouping, criteria.confidence, criteria.adverse),
                strict=True,
            )
        )
    ]
    everyone = Grouping((), np.zeros(len(next(iter(groupings.values())).codes), dtype=np.int8), ((),))
    return Assessment(
        rows=evidence.rows,
        confidence=criteria.confidence,
        unknown={by[0]: count for by, count in unknown.items() if len(by) == 1},
        groups=groups,
        constraints=[find(check) for check in required + _reported(evidence, groupings, criteria, required)],
        notes=[*notes, *evidence.notes(), *_notes(evidence, groupings, unknown, required)],
        unlabelled=evidence.unlabelled,
        positive_is="adverse" if criteria.adverse else "favourable",
        overall=evidence.figures(everyone, criteria.confidence, criteria.adverse)[0],
    )


def _reported(evidence: Evidence, groupings: Groupings, criteria: Criteria, required: list[Check]) -> list[Check]:
    """Every constraint on every grouping that no requirement already covers."""
    covered = {
        (check.constraint, check.by) for check in required if check.measure != "ratio" and check.against == "groups"
    }
    gaps = [Check(name, (), "gap", criteria.reference_gap, False) for name in evidence.parities]
    loss = next((check.loss for check in required if check.loss), evidence.default_loss)
    losses = [evidence.settle(Check(GROUP_LOSS, (), "loss", None, False, loss=loss))] if evidence.has_labels else []
    return [
        replace(check, by=by) for by in groupings for check in gaps + losses if (check.constraint, by) not in covered
    ]


def _too_many_missing(check: Check, unknown: int, evidence: Evidence, criteria: Criteria) -> str | None:
    unlabelled = evidence.unlabelled if CONSTRAINTS[check.constraint].needs_labels else 0
    for count, what in ((unknown, "group"), (unlabelled, "label")):
        if count > criteria.max_unknown * evidence.rows:
            return f"{count / evidence.rows:.0%} of rows have no {what}; {criteria.max_unknown:.0%} is allowed"
    return None


def _notes(
    evidence: Evidence, groupings: Groupings, unknown: Mapping[tuple[str, ...], int], required: list[Check]
) -> list[str]:
    notes = []
    if evidence.unlabelled:
        notes.append(f"{evidence.unlabelled:,} rows have no label; only figures that need none count them.")
    for by, grouping in groupings.items():
        notes += grouping.repairs
        if len(by) == 1 and unknown[by]:
            notes.append(f"{unknown[by]:,} rows have no value in {by[0]!r} and belong to none of its groups.")
        if grouping.left_out and (len(by) == 1 or any(check.by == by for check in required)):
            names = listing(" / ".join(grouping.groups[code]) for code in sorted(grouping.left_out))
            notes.append(f"Left out of the verdicts by {' and '.join(by)}, as too small: {names}.")
    return notes
