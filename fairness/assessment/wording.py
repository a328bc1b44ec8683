"""Verdicts in plain words, from an assessment's dict, so that stored results read the same way."""

from collections.abc import Mapping
from typing import Any

from fairness.constraints import CONSTRAINTS, RATES

_RATE_TITLES = {rate.name: rate.title for rate in RATES}


def group_name(group: list[str] | None) -> str:
    return "everyone" if group is None else " / ".join(group)


def figure(value: float | None) -> str:
    if value is None:
        return "undefined"
    return (
        f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3f}" if abs(value) >= 0.01 or not value else f"{value:.2g}"
    )


def subject(finding: Mapping[str, Any]) -> str:
    return f"{CONSTRAINTS[finding['constraint']].title.capitalize()} by {' and '.join(finding['by'])}"


def describe_finding(finding: Mapping[str, Any]) -> str:
    """One or two sentences: the groups, the value with its bounds, the limit, and what is still missing."""
    if finding["value"] is None:
        return f"{subject(finding)} cannot be judged: {finding['reason']}."
    rate = _RATE_TITLES.get(finding["rate"], finding["rate"].replace("_", " "))
    value = f"{figure(finding['value'])} (bounds {figure(finding['low'])} to {figure(finding['high'])})"
    highest, lowest = group_name(finding["highest"]), group_name(finding["lowest"])
    measured = {
        "gap": f"the {rate} of {highest} is above that of {lowest} by {value}",
        "ratio": f"the ratio of {lowest} to {highest}, from the {rate}, is {value}",
        "loss": f"the worst group is {highest}, with a mean {rate} of {value}",
    }[finding["measure"]]
    text = f"{subject(finding)}: {measured}"
    if finding["limit"] is not None:
        text += f"; the limit is {'at least ' if finding['measure'] == 'ratio' else ''}{finding['limit']:g}"
    text += "."
    if (clearest := finding["clearest"]) and clearest != [finding["highest"], finding["lowest"]][: len(clearest)]:
        text += f" The evidence is clearest for {' against '.join(map(group_name, clearest))}."
    if finding["loss_cap"] is not None:
        text += f" The bounds cap a row's loss at {figure(finding['loss_cap'])}; the mean is uncapped."
    if finding["verdict"] == "inconclusive" and finding["limit"] is not None:
        text += f" {_what_would_settle(finding)}"
    return text


def _what_would_settle(finding: Mapping[str, Any]) -> str:
    if finding["reason"]:
        return f"It cannot pass: {finding['reason']}."
    if need := finding["rows_needed"]:
        return (
            f"If the rates stay as they are, about {need['rows']:,} rows would show a {need['to']}, "
            f"{need['group_rows']:,} of them from {group_name(need['group'])} (now {need['group_rows_now']:,})."
        )
    return "The value is too close to the limit to tell." if finding["required"] else "The rows are too few to tell."


def describe_verdict(assessment: Mapping[str, Any], subject: str = "the model") -> list[str]:
    """A headline, then a sentence for each requirement that decides the verdict."""
    verdict = assessment["verdict"]
    basis = f"{assessment['rows']:,} rows"
    level = f"{assessment['confidence'] * 100:g}% confidence"
    headline = {
        "pass": f"PASS: {basis} show, at {level}, that {subject} meets every limit.",
        "fail": f"FAIL: {basis} show, at {level}, that {subject} breaks a limit.",
        "inconclusive": f"INCONCLUSIVE: {basis} do not show, at {level}, whether {subject} meets its limits.",
    }[verdict]
    deciding = [item for item in assessment["constraints"] if item["required"] and item["verdict"] == verdict]
    return [headline, *map(describe_finding, deciding)]
