"""The least rows that give a verdict with the wanted power, for the limits alone and for a whole audit."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import get_args

from fairness.assessment.criteria import Criteria
from fairness.assessment.evidence import Evidence
from fairness.assessment.holdout import SHARES, automatic_share
from fairness.assessment.judge import judge, measure_limits
from fairness.assessment.limits import Limit
from fairness.assessment.power import POWER, round_up
from fairness.data.arrays import Array
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping
from fairness.errors import InputError, listing
from fairness.planning.simulation import Simulation
from fairness.results.assessment import Finding
from fairness.results.plan import Aim, AuditPlan, GroupPlan, LimitPlan, PilotPlan, Plan, RowUse
from fairness.results.wording import subject

# Every number of two significant digits, which is as exact as a plan can be.
SIZES = [digits * 10**zeros for zeros in range(8) for digits in range(10, 100)]
MOST_GROUPS = 40
MOST_POWER = 0.99  # more would rest on a handful of draws
# What may bar a pass on a pilot and yet yield to more rows. Anything else, such as a left-out group's breach, stays.
SIMULATED_CAUSES = ("blanks", "blanks_undeclared", "blanks_hide_fail", "copies", "repeated_ids")


def plan_rows(
    evidence: Evidence, criteria: Criteria, *, is_pilot: bool, power: float = POWER, test_share: float | None = None
) -> Plan:
    """Return the rows that the limits need, if new rows come from the population that `evidence` describes.

    The rates of a pilot are themselves uncertain, and the plan allows for that. `test_share` is an audit's, if it is
    not left to auto.
    """
    check_settings(criteria, power, test_share)
    cohort, limits = evidence.cohort, criteria.limits
    criteria.check_references(cohort)
    findings = measure_limits(cohort, evidence.outputs, criteria)
    for finding in findings:
        check_measured(finding, cohort.groupings[tuple(finding.by)])
    exact = Simulation.of(evidence, limits)
    simulation = exact.with_pilot_noise() if is_pilot else exact

    barred = [each for each in judge(cohort, evidence.outputs, criteria).required if each.cause] if is_pilot else []
    can_pass = all(each.cause and each.cause.code in SIMULATED_CAUSES for each in barred)

    def least(simulated: Simulation, *aims: Aim, in_each_group: bool = False) -> int | None:
        aims = tuple(aim for aim in aims if can_pass or aim != "pass")
        if not aims:
            return None
        at = bisect_left(SIZES, power, key=lambda rows: simulated.chance(aims, rows, in_each_group))
        return SIZES[at] if at < len(SIZES) else None

    planned = []
    for limit, finding in zip(limits, findings, strict=True):
        aim = aim_of(limit, finding)
        described = finding.model_dump(include=set(LimitPlan.model_fields))
        planned.append(LimitPlan(**described, to=aim, rows=least(simulation.only(limit), aim)))
    to: Aim = "fail" if any(each.to == "fail" for each in planned) else "pass"
    rows, pilot = least(simulation, to), None
    if is_pilot:
        best_chance = simulation.chance([to], SIZES[-1]) if can_pass or to == "fail" else 0.0
        pilot = PilotPlan(
            rows=cohort.rows, rows_if_exact=least(exact, to), best_chance=best_chance,
            rows_to_settle=least(simulation, "pass", "fail"),
            obstacles=list(dict.fromkeys(f"{subject(each)}: {each.reason}." for each in barred)),
        )  # fmt: skip
    # Under strata or other groupings, collecting by group would change the rates themselves.
    can_choose = len(criteria.required_by) == 1 and not criteria.required_within
    return Plan(
        to=to,
        rows=rows,
        chance=simulation.chance([to], rows) if rows else None,
        power=power,
        confidence=criteria.confidence,
        planned_audits=criteria.planned_audits,
        rows_each=least(simulation, to, in_each_group=True) if can_choose else None,
        rows_if_equal=least(exact.with_equal_rates(), "pass"),
        groups=list(_groups(cohort, criteria.required_by, rows)),
        limits=planned,
        audits=[_audit(cohort, criteria, rows, use, test_share) for use in get_args(RowUse)] if rows else [],
        pilot=pilot,
    )


def check_settings(criteria: Criteria, power: float, test_share: float | None = None) -> None:
    """Raise InputError if a flag of the plan is out of range."""
    if not 0.5 <= power <= MOST_POWER:
        raise InputError(f"--power is {power:g}. Give a chance from 0.5 to {MOST_POWER}, such as {POWER}.")
    if criteria.planned_audits < 1:
        raise InputError(f"--planned-audits is {criteria.planned_audits}. Give 1 or more.")
    if test_share is not None and not 0.01 <= test_share < 1:
        raise InputError(f"--test-share is {test_share:g}. Give a share from 0.01 to under 1, such as 0.25.")


def check_measured(finding: Finding, grouping: Grouping) -> None:
    """Raise InputError if a finding has no value to plan for, or too many groups."""
    if (groups := len(grouping.judged)) > MOST_GROUPS:
        raise InputError(
            f"There are {groups:,} groups by {listing(finding.by)}; a plan takes {MOST_GROUPS} at most. Join some, "
            "or leave the smallest out with --min-share."
        )
    if finding.cause:
        raise InputError(f"{subject(finding)} cannot be planned: {finding.reason}.", finding.reason or "")


def aim_of(limit: Limit, finding: Finding) -> Aim:
    """Return the verdict that enough rows would give to a finding's value."""
    assert finding.value is not None
    value = limit.sign * finding.value - 1e-9  # a value on the limit is within it, however it was rounded
    return "fail" if limit.verdict(value, value) == "fail" else "pass"


def _groups(cohort: Cohort, groupings: Sequence[tuple[str, ...]], rows: int | None) -> Iterator[GroupPlan]:
    for grouping in (cohort.groupings[by] for by in groupings):
        shares = grouping.sizes(cohort.counts) / cohort.rows
        for code in grouping.judged:
            own = rows and round(rows * shares[code])
            yield GroupPlan(by=list(grouping.by), group=list(grouping.groups[code]), share=shares[code], rows=own)


def _audit(cohort: Cohort, criteria: Criteria, judged: int, use: RowUse, test_share: float | None) -> AuditPlan:
    """The least table whose test rows are as many as those `judged`. The share that auto gives depends on its size."""
    rows = round_up(judged / (test_share or SHARES[-1]))
    while True:
        expected: Array = cohort.row_counts * (rows / cohort.rows)
        share = test_share or automatic_share(criteria, replace(cohort, counts=expected), use)
        if rows * share >= judged - 1e-6:
            return AuditPlan(development=use, test_share=share, rows=rows)
        rows = round_up(rows + 1)
