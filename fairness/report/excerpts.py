"""What to show of an assessment when there is not room for all of it, and what must never be left unsaid."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple, Protocol, TypeVar

from fairness.assessment.wording import figure, group_label, group_name, subject
from fairness.errors import listing
from fairness.results.assessment import Assessment, ClassFigures, Figures

Names = tuple[str, ...]


class GroupRow(Protocol):
    """Anything that is about one group of one grouping."""

    @property
    def by(self) -> Sequence[str]:
        """The sensitive columns."""

    @property
    def group(self) -> Sequence[str]:
        """The group's value in each of them."""


Row = TypeVar("Row", bound=GroupRow)


class GroupColumn(NamedTuple):
    """A column of a table of groups: the field of `Figures` that it shows, and its long and short headings."""

    key: str
    title: str
    short: str

    def value(self, figures: Figures | ClassFigures) -> float | None:
        """Return this column's figure."""
        value: float | None = getattr(figures, self.key)
        return value

    @property
    def is_rate(self) -> bool:
        """Whether the figure is a share of rows."""
        return self.key.endswith("rate") or self.key in ("tpr", "fpr", "precision")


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


CLASS_COLUMNS = tuple(column for column in GROUP_COLUMNS if column.key in ClassFigures.model_fields)


def class_columns(assessment: Assessment) -> list[GroupColumn]:
    """Return the columns for which some class has figures; none unless several classes were judged."""
    classes = assessment.overall.classes
    return [column for column in CLASS_COLUMNS if any(column.value(each) is not None for each in classes)]


def group_columns(assessment: Assessment) -> list[GroupColumn]:
    """Return the columns for which this assessment has figures."""
    return [column for column in GROUP_COLUMNS if column.value(assessment.overall) is not None]


def clipped(text: str, most: int) -> str:
    """Cut a text to `most` characters: in the middle, since long names often differ only at their ends."""
    return text if len(text) <= most else f"{text[: most * 2 // 3]}...{text[-(most // 3 - 3) :]}"


def by_grouping(rows: Iterable[Row]) -> dict[Names, list[Row]]:
    """Sort rows by their sensitive columns, keeping their order."""
    tables: dict[Names, list[Row]] = {}
    for row in rows:
        tables.setdefault(tuple(row.by), []).append(row)
    return tables


def named_groups(assessment: Assessment, by: Sequence[str]) -> set[Names]:
    """Return the groups at either end of a finding on this grouping, and left-out ones that bar its pass."""
    findings = (finding for finding in assessment.constraints if tuple(finding.by) == tuple(by))
    named: set[Names] = set()
    for finding in findings:
        named |= {tuple(end) for end in (finding.highest, finding.lowest) if end}
        named |= {tuple(breach.groups[0]) for breach in finding.left_out_breaches}
    return named


def ungrouped_figures(assessment: Assessment, by: Sequence[str]) -> Figures | None:
    """Return the figures of the rows that have no group in this grouping, if there are any."""
    return next((rows for rows in assessment.ungrouped if tuple(rows.by) == tuple(by)), None)


def excerpt(
    rows: Sequence[Row], most: int, named: Collection[Names], size: Callable[[Row], float]
) -> tuple[list[Row], int]:
    """Return the `named` groups and then the largest, `most` in all and in their own order; and how many are left."""
    ranked = sorted(range(len(rows)), key=lambda at: (tuple(rows[at].group) not in named, -size(rows[at])))
    return [rows[at] for at in sorted(ranked[:most])], max(len(rows) - most, 0)


def cautions(assessment: Assessment) -> list[str]:
    """Return what a verdict does not cover, so that nobody reads a pass as more than it is."""
    found = []
    required = {tuple(finding.by) for finding in assessment.required}
    left_out = [group for group in assessment.groups if group.left_out and tuple(group.by) in required]
    barring = [
        (finding.by, group)
        for finding in assessment.required
        for breach in finding.left_out_breaches
        for group in breach.groups
    ]
    if left_out := [group for group in left_out if (group.by, group.group) not in barring]:
        names = listing(f"{group_name(group.by)}: {group_name(group.group)}" for group in left_out)
        found.append(f"The verdict says nothing about these groups, which were left out as too small: {names}.")
    if barring and assessment.verdict == "fail":  # otherwise the findings' reasons name them
        names = listing(dict.fromkeys(group_label(by, group) for by, group in barring))
        found.append(f"These groups were left out as too small, but are measurably outside a limit too: {names}.")
    if free := [name for name in assessment.unknown if not any(name in by for by in required)]:
        found.append(f"No limit is required by {listing(free)}, so the verdict says nothing about those groups.")
    for finding in assessment.required:
        if finding.adjustment and finding.verdict != "fail":
            strata = [stratum for stratum in finding.adjustment.strata if stratum.beyond_limit]
            if strata:
                names = listing(group_label(finding.within, stratum.stratum) for stratum in strata)
                found.append(
                    f"{subject(finding)} is judged on the average over the strata, in which opposite gaps cancel. "
                    f"Taken alone, these are measurably beyond the limit: {names}."
                )
    within = dict.fromkeys(name for finding in assessment.required for name in finding.within)
    if within and assessment.verdict != "fail":
        found.append(f"Any bias that shaped {listing(within)} is hidden by comparing within it; see the raw value.")
    beyond = [finding for finding in assessment.constraints if not finding.required and finding.verdict == "fail"]
    if beyond and assessment.verdict != "fail":
        worst = max(beyond, key=lambda finding: finding.low or 0)
        gaps = "gap that is not required is" if len(beyond) == 1 else "gaps that are not required are"
        found.append(
            f"{len(beyond)} {gaps} shown to exceed {worst.limit:g}. The clearest: {subject(worst)}, with a gap of "
            f"{figure(worst.value)} between {group_label(worst.by, worst.highest)} "
            f"and {group_label(worst.by, worst.lowest)}."
        )
    return found
