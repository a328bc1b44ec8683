"""Verdicts and findings in plain words."""

from collections.abc import Sequence
from typing import Protocol

from fairness.constraints import CONSTRAINTS, RATES
from fairness.results.assessment import Assessment, Finding

_RATE_TITLES = {rate.name: rate.title for rate in RATES}


class Measured(Protocol):
    """Anything that is about one constraint on one grouping, such as a finding or a curve."""

    @property
    def constraint(self) -> str:
        """The constraint's name."""

    @property
    def by(self) -> Sequence[str]:
        """The sensitive columns."""


def group_name(group: Sequence[str] | None) -> str:
    """Return a group's name, with the parts of an intersection joined. None stands for everyone."""
    return "everyone" if group is None else " / ".join(group)


def figure(value: float | None) -> str:
    """Return a number with as many digits as a reader needs."""
    if value is None:
        return "undefined"
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    if 0 < abs(value) < 0.01:
        return f"{value:.2g}"
    return f"{value:.3f}"


def subject(finding: Measured) -> str:
    """Return what was measured, such as "Equalized odds by sex"."""
    return f"{CONSTRAINTS[finding.constraint].title.capitalize()} by {' and '.join(finding.by)}"


def describe_finding(finding: Finding) -> str:
    """Return a few sentences: the groups, the value with its bounds, the limit, and what is still missing."""
    if finding.value is None or finding.rate is None:
        return f"{subject(finding)} cannot be judged: {finding.reason}."
    rate = _RATE_TITLES.get(finding.rate, finding.rate.replace("_", " "))
    value = f"{figure(finding.value)} (bounds {figure(finding.low)} to {figure(finding.high)})"
    highest, lowest = group_name(finding.highest), group_name(finding.lowest)
    measured = {
        "gap": f"the {rate} of {highest} is above that of {lowest} by {value}",
        "ratio": f"the ratio of {lowest} to {highest}, from the {rate}, is {value}",
        "loss": f"the worst group is {highest}, with a mean {rate} of {value}",
    }[finding.measure]
    text = f"{subject(finding)}: {measured}"
    if finding.limit is not None:
        text += f"; the limit is {'at least ' if finding.measure == 'ratio' else ''}{finding.limit:g}"
    text += "."
    if (clearest := finding.clearest) and clearest != [finding.highest, finding.lowest][: len(clearest)]:
        text += f" The evidence is clearest for {' against '.join(map(group_name, clearest))}."
    if finding.loss_cap is not None:
        text += f" The bounds cap a row's loss at {figure(finding.loss_cap)}; the mean is uncapped."
    if finding.verdict == "inconclusive" and finding.limit is not None:
        text += f" {_what_would_settle(finding)}"
    return text


def _what_would_settle(finding: Finding) -> str:
    if finding.reason:
        return f"It cannot pass: {finding.reason}."
    if need := finding.rows_needed:
        return (
            f"If the rates stay as they are, about {need.rows:,} rows would show a {need.to}, "
            f"{need.group_rows:,} of them from {group_name(need.group)} (now {need.group_rows_now:,})."
        )
    return "The value is too close to the limit to tell." if finding.required else "The rows are too few to tell."


def describe_verdict(assessment: Assessment, subject: str = "the model") -> list[str]:
    """Return a headline about `subject`, then a sentence for each requirement that decides the verdict."""
    basis = f"{assessment.rows:,} rows"
    level = f"{assessment.confidence * 100:g}% confidence"
    headline = {
        "pass": f"PASS: {basis} show, at {level}, that {subject} meets every limit.",
        "fail": f"FAIL: {basis} show, at {level}, that {subject} breaks a limit.",
        "inconclusive": f"INCONCLUSIVE: {basis} do not show, at {level}, whether {subject} meets its limits.",
    }[assessment.verdict]
    deciding = [finding for finding in assessment.required if finding.verdict == assessment.verdict]
    return [headline, *map(describe_finding, deciding)]
