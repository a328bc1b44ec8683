"""The true answers that give a verdict with the wanted power, where the groups are known as probabilities."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from fairness.assessment.criteria import Criteria
from fairness.assessment.evidence import Evidence
from fairness.assessment.findings import measure
from fairness.assessment.limits import Limit
from fairness.assessment.proxy_estimates import MOST_GROWTH, Prospect, prospects, proxy_estimates
from fairness.data.groups import Grouping
from fairness.errors import InputError
from fairness.planning.sample_size import SIZES, aim_of, check_measured, check_settings
from fairness.planning.simulation import Simulation
from fairness.results.plan import Aim, AnswerPlan, LimitAnswers


class _Case(NamedTuple):
    """A limit, and what is expected of its statistics."""

    limit: Limit
    grouping: Grouping
    expected: Sequence[Prospect]
    assuming: Literal["answers", "regression", "weighted", "stated"]


def answers_for_pilot(evidence: Evidence, criteria: Criteria, power: float) -> AnswerPlan:
    """Return how many of a pilot's rows must answer, for the limits whose groups have probabilities."""
    check_settings(criteria, power)
    cohort, cases = evidence.cohort, []
    criteria.check_references(cohort)
    for limit in criteria.limits:
        if (grouping := cohort.groupings[limit.by]).probabilities is None:
            continue
        found = proxy_estimates(replace(limit, within=()), evidence, grouping, unsettled=True)
        need = proxy_estimates(limit, evidence, grouping, True).answers_needed if limit.within else found.answers_needed
        assuming = need.assuming if need else "regression" if found.regression else "weighted"
        if limit.within and assuming != "answers":
            raise InputError(
                "The probabilities alone give no estimate within strata. Plan without --within, or from a pilot in "
                "which every group has some dozens of true answers."
            )
        cases.append(_Case(limit, grouping, prospects(limit, evidence, grouping), assuming))
    unplanned = [by[0] for by, own in cohort.groupings.items() if len(by) == 1 and own.probabilities is None]
    answers_now = min(int(evidence.sizes(each.grouping).sum()) for each in cases)
    return _plan(cases, criteria, power, evidence.rows).but(answers_now=answers_now, unplanned=unplanned)


def answers_for_rates(evidence: Evidence, criteria: Criteria, power: float, rows: int, explained: float) -> AnswerPlan:
    """Return how many of so many `rows` must answer, if the probabilities explain this share of who is in a group."""
    check_settings(criteria, power)
    if not 0 <= explained < 1:
        raise InputError(f"--explained is {explained:g}. Give a share from 0 to under 1, such as 0.5.")
    criteria.check_references(evidence.cohort)
    cases, scale = [], rows / evidence.rows
    for limit in criteria.limits:
        grouping = evidence.cohort.groupings[limit.by]
        unexplained = np.full(len(grouping.groups), 1 - explained)
        expected = [
            Prospect(replace(each, size=each.size * scale, effective=each.effective * scale), unexplained)
            for each in evidence.samples(limit, grouping)
        ]
        cases.append(_Case(limit, grouping, expected, "stated"))
    return _plan(cases, criteria, power, rows)


def _plan(cases: Sequence[_Case], criteria: Criteria, power: float, rows: int) -> AnswerPlan:
    def least(chosen: Sequence[_Case], aim: Aim) -> int | None:
        def chance(answers: int) -> float:
            parts = [
                (case.limit, part)
                for case in chosen
                for part in case.limit.parts(
                    [each.with_answers(answers / rows) for each in case.expected], case.grouping
                )
            ]
            return Simulation.of_parts(parts, rows).chance([aim], rows)

        sizes = sorted({rows, *(each for each in SIZES if each <= MOST_GROWTH * rows)})
        return sizes[at] if (at := bisect_left(sizes, power, key=chance)) < len(sizes) else None

    limits = []
    for case in cases:
        finding = measure(case.limit, [each.complete for each in case.expected], case.grouping)
        check_measured(finding, case.grouping)
        described, aim = finding.model_dump(include=set(LimitAnswers.model_fields)), aim_of(case.limit, finding)
        limits.append(LimitAnswers(**described, to=aim, answers=least([case], aim), assuming=case.assuming))
    to: Aim = "fail" if any(each.to == "fail" for each in limits) else "pass"
    # Different rates are drawn independently, which would flatter the chance that some one of them fails.
    failing = min((each.answers for each in limits if each.to == "fail" and each.answers), default=None)
    answers = failing if to == "fail" else least(cases, to)
    return AnswerPlan(
        to=to, answers=answers, rows=rows, answers_now=0, power=power, confidence=criteria.confidence,
        planned_audits=criteria.planned_audits, limits=limits, unplanned=[],
    )  # fmt: skip
