"""Assess every constraint on every grouping. Audits, `assess` and the monitor all come through here."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fairness.assessment.blanks import allow_for_blanks, too_many_blanks
from fairness.assessment.criteria import Criteria
from fairness.assessment.evidence import Decisions, Evidence
from fairness.assessment.left_out import with_outsiders
from fairness.assessment.notes import assessment_notes
from fairness.assessment.observations import Observations
from fairness.assessment.sample_size import rows_needed
from fairness.assessment.strata import with_strata
from fairness.assessment.verdicts import Check, Strictness, judge
from fairness.constraints import GROUP_LOSS
from fairness.data.groups import Grouping, Groupings
from fairness.errors import InputError
from fairness.results.assessment import Assessment, Figures, Finding, GroupFigures, UngroupedFigures, verdict_of
from fairness.results.base import FORMAT


def assess_observations(
    observations: Observations, groupings: Groupings, criteria: Criteria, notes: Sequence[str] = ()
) -> Assessment:
    """Judge the requirements, and measure every other constraint, on every grouping.

    Parameters
    ----------
    observations
        The labels and the model's outputs, either of which may have blanks.
    groupings
        Each sensitive column and each intersection to report, for the same rows.
    criteria
        The task, the requirements and the confidence.
    notes
        Sentences to put before the assessment's own notes.
    """
    evidence = criteria.task.evidence(observations)
    if not evidence.rows:
        raise InputError("No row has a prediction. Check the column.")
    required = required_checks(evidence, criteria)
    findings = [
        _find(check, evidence, groupings[check.by], criteria)
        for check in required + _reported(evidence, groupings, criteria, required)
    ]
    unknown = {by: evidence.rows - int(evidence.sizes(grouping).sum()) for by, grouping in groupings.items()}
    groups = [figures for grouping in groupings.values() for figures in _group_figures(evidence, grouping, criteria)]
    everyone = Grouping((), np.zeros(len(observations.outputs), dtype=np.int8), ((),))
    constant_note = evidence.constant_note()
    assessment = Assessment(
        format=FORMAT,
        verdict=verdict_of(findings),
        rows=evidence.rows,
        confidence=criteria.confidence,
        unknown={by[0]: count for by, count in unknown.items() if len(by) == 1},
        ungrouped=[_ungrouped_figures(evidence, groupings[by], criteria) for by, count in unknown.items() if count],
        groups=groups,
        constraints=findings,
        notes=[],
        unlabelled=evidence.unlabelled,
        unpredicted=observations.rows - evidence.rows,
        constant=constant_note is not None,
        positive_is="adverse" if criteria.adverse else "favourable",
        overall=Figures.model_validate(evidence.figures(everyone, criteria.confidence, criteria.adverse)[0]),
    )
    repairs = dict.fromkeys(repair for strata in observations.strata.values() for repair in strata.repairs)
    return assessment.but(notes=[*notes, *repairs, *assessment_notes(assessment, groupings, constant_note)])


def required_checks(evidence: Evidence, criteria: Criteria) -> list[Check]:
    """Return a check for each distinct requirement, refusing one that needs labels where there are none."""
    checks = []
    for requirement in dict.fromkeys(criteria.requirements):
        if requirement.definition.needs_labels and not evidence.has_labels:
            raise InputError(f"{requirement.constraint} needs labels. Give them, or require demographic_parity alone.")
        checks.append(evidence.settle(Check.of(requirement, criteria.task.default_loss)))
    return checks


def _find(check: Check, evidence: Evidence, grouping: Grouping, criteria: Criteria) -> Finding:
    fail_alpha = 1 - criteria.confidence
    if criteria.joint_fail and check.required:
        fail_alpha /= len(set(criteria.requirements))
    strictness = Strictness(criteria.pass_confidence, fail_alpha, criteria.adverse)
    samples, blanks = evidence.samples(check, grouping), evidence.blanks(check, grouping)
    obstacle = too_many_blanks(check, blanks, grouping, criteria.max_unknown)
    finding = judge(check, samples, grouping, strictness, obstacle)
    finding = allow_for_blanks(finding, check, evidence, grouping, blanks, strictness)
    finding = with_outsiders(finding, check, evidence, grouping, blanks, strictness)
    if check.within:
        assert isinstance(evidence, Decisions)  # only parities take strata
        finding = with_strata(finding, check, evidence, grouping, strictness)
    if check.required and finding.verdict == "inconclusive" and finding.reason is None:
        sizes = evidence.sizes(grouping)
        return finding.but(rows_needed=rows_needed(check, samples, grouping, strictness, sizes, evidence.rows))
    return finding


def _group_figures(evidence: Evidence, grouping: Grouping, criteria: Criteria) -> list[GroupFigures]:
    figures = evidence.figures(grouping, criteria.confidence, criteria.adverse)
    return [
        GroupFigures.model_validate({"by": grouping.by, "group": name, "left_out": code in grouping.left_out, **own})
        for code, (name, own) in enumerate(zip(grouping.groups, figures, strict=True))
    ]


def _ungrouped_figures(evidence: Evidence, grouping: Grouping, criteria: Criteria) -> UngroupedFigures:
    figures = evidence.figures(grouping.with_ungrouped, criteria.confidence, criteria.adverse)
    return UngroupedFigures.model_validate({"by": grouping.by, **figures[-1]})


def _reported(evidence: Evidence, groupings: Groupings, criteria: Criteria, required: list[Check]) -> list[Check]:
    """Every constraint on every grouping that no requirement already covers."""
    covered = {
        (check.constraint, check.by)
        for check in required
        if check.measure != "ratio" and check.against == "groups" and not check.within
    }
    gaps = [Check(name, (), "gap", criteria.reference_gap, False) for name in evidence.parities]
    loss = next((check.loss for check in required if check.loss), criteria.task.default_loss)
    losses = [evidence.settle(Check(GROUP_LOSS, (), "loss", None, False, loss=loss))] if evidence.has_labels else []
    return [
        replace(check, by=by) for by in groupings for check in gaps + losses if (check.constraint, by) not in covered
    ]
