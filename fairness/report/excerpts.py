"""What to show of an assessment when there is not room for all of it, and what must never be left unsaid."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from fairness.assessment.wording import figure, group_name, subject
from fairness.errors import listing


class GroupColumn(NamedTuple):
    key: str
    title: str
    short: str


GROUP_COLUMNS = (
    GroupColumn("base_rate", "Base rate", "base"),
    GroupColumn("selection_rate", "Selection rate", "selected"),
    GroupColumn("impact_ratio", "Impact ratio", "ratio"),
    GroupColumn("tpr", "True positive rate", "TPR"),
    GroupColumn("fpr", "False positive rate", "FPR"),
    GroupColumn("error_rate", "Error rate", "error"),
    GroupColumn("precision", "Precision", "precision"),
    GroupColumn("auc", "AUC", "AUC"),
    GroupColumn("calibration_error", "Calibration error", "calibration"),
    GroupColumn("mean_label", "Mean outcome", "mean label"),
    GroupColumn("mean_prediction", "Mean prediction", "mean prediction"),
    GroupColumn("mean_error", "Mean error", "mean error"),
    GroupColumn("squared_loss", "Squared loss", "squared loss"),
    GroupColumn("absolute_loss", "Absolute loss", "absolute loss"),
)


def clipped(text: str, most: int) -> str:
    """Cut in the middle, since long names often differ only at their ends."""
    return text if len(text) <= most else f"{text[: most * 2 // 3]}...{text[-(most // 3 - 3) :]}"


def named_groups(assessment: Mapping[str, Any], by: Sequence[str]) -> set[tuple[str, ...]]:
    findings = (item for item in assessment["constraints"] if tuple(item["by"]) == tuple(by))
    return {tuple(item[end]) for item in findings for end in ("highest", "lowest") if item[end]}


def excerpt(
    groups: Sequence[dict[str, Any]], most: int, named: Collection[tuple[str, ...]]
) -> tuple[list[dict[str, Any]], int]:
    """The groups that a finding names and then the largest, in their own order; and how many are not shown."""
    ranked = sorted(range(len(groups)), key=lambda at: (tuple(groups[at]["group"]) not in named, -groups[at]["n"]))
    return [groups[at] for at in sorted(ranked[:most])], max(len(groups) - most, 0)


def cautions(assessment: Mapping[str, Any]) -> list[str]:
    """What a verdict does not cover, so that nobody reads a pass as more than it is."""
    found = []
    required = {tuple(item["by"]) for item in assessment["constraints"] if item["required"]}
    left_out = [group for group in assessment["groups"] if group["left_out"] and tuple(group["by"]) in required]
    if left_out:
        names = listing(f"{group_name(group['by'])}: {group_name(group['group'])}" for group in left_out)
        found.append(f"The verdict says nothing about these groups, which were left out as too small: {names}.")
    if free := [name for name in assessment["unknown"] if not any(name in by for by in required)]:
        found.append(f"No limit is required by {listing(free)}, so the verdict says nothing about those groups.")
    beyond = [item for item in assessment["constraints"] if not item["required"] and item["verdict"] == "fail"]
    if beyond and assessment["verdict"] != "fail":
        worst = max(beyond, key=lambda item: item["low"])
        found.append(
            f"{len(beyond)} {'gap that is' if len(beyond) == 1 else 'gaps that are'} not required "
            f"{'is' if len(beyond) == 1 else 'are'} shown to exceed {worst['limit']:g}. The clearest: "
            f"{subject(worst)}, with a gap of {figure(worst['value'])} between {group_name(worst['highest'])} "
            f"and {group_name(worst['lowest'])}."
        )
    return found
