"""Select what to show of a result when there is no room for all of it: groups, figures and recorded settings."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple, Protocol, TypeVar

from pydantic import BaseModel

from fairness.constraints import LossName
from fairness.results.assessment import Assessment, ClassFigures, Figures
from fairness.results.audit import AuditResult
from fairness.results.monitor import MonitorResult
from fairness.results.terms import Terms

Names = tuple[str, ...]


class GroupRow(Protocol):
    """Anything that is about one group of one grouping."""

    @property
    def by(self) -> Sequence[str]:
        """The sensitive columns."""

    @property
    def group(self) -> Sequence[str]:
        """The group's value in each of them."""


AnyRow = TypeVar("AnyRow", bound=GroupRow)


class GroupColumn(NamedTuple):
    """A column of a table of groups: the field of `Figures` that it shows, and its long and short headings."""

    key: str
    title: str
    short: str
    detail: str = ""  # a second line of the title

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
    GroupColumn("median_label", "Median outcome", "median label"),
    GroupColumn("mean_prediction", "Mean prediction", "mean prediction"),
    GroupColumn("median_prediction", "Median prediction", "median prediction"),
    GroupColumn("mean_error", "Mean error", "mean error"),
    GroupColumn("squared_loss", "Squared loss", "squared loss"),
    GroupColumn("absolute_loss", "Absolute loss", "absolute loss"),
)


def class_columns(assessment: Assessment) -> list[GroupColumn]:
    """Return the columns for which some class has figures; none unless several classes were judged."""
    classes = assessment.overall.classes
    return [
        column
        for column in GROUP_COLUMNS
        if column.key in ClassFigures.model_fields and any(column.value(each) is not None for each in classes)
    ]


def group_columns(assessment: Assessment) -> list[GroupColumn]:
    """Return the columns for which this assessment has figures."""
    known = [assessment.overall, *(assessment.groups if assessment.overall.withheld else ())]
    columns = [column for column in GROUP_COLUMNS if any(column.value(each) is not None for each in known)]
    return [_worded(column, assessment.terms) for column in columns]


def _worded(column: GroupColumn, terms: Terms) -> GroupColumn:
    """The column with headings that say which decision and which outcome it counts."""
    if terms.is_standard:
        return column
    positive, favourable = terms.name(favourable=not terms.adverse), terms.name(favourable=True)
    if column.key == "selection_rate":
        return column._replace(title=capitalised(terms.positive), short=positive)
    if column.key == "impact_ratio":
        return column._replace(short=f"{favourable} ratio", detail=f"of the share {terms.favoured}")
    outcome, other = (f"{terms.outcome(positive=label)} outcomes" for label in (True, False))
    details = {
        "base_rate": outcome,
        "tpr": f"{positive}, of {outcome}",
        "fpr": f"{positive}, of {other}",
        "precision": f"{outcome}, of {positive}",
    }
    return column._replace(detail=details.get(column.key, ""))


def clipped(text: str, most: int) -> str:
    """Cut a text to `most` characters: in the middle, since long names often differ only at their ends."""
    return text if len(text) <= most else f"{text[: most * 2 // 3]}...{text[-(most // 3 - 3) :]}"


def by_grouping(rows: Iterable[AnyRow]) -> dict[Names, list[AnyRow]]:
    """Sort rows by their sensitive columns, keeping their order."""
    tables: dict[Names, list[AnyRow]] = {}
    for row in rows:
        tables.setdefault(tuple(row.by), []).append(row)
    return tables


def unanswered(assessment: Assessment) -> list[Names]:
    """Return the groupings that have probabilities, and not one answer."""
    groupings = by_grouping(assessment.groups).items()
    return [by for by, own in groupings if assessment.has_probabilities(by) and not any(each.n for each in own)]


def named_groups(assessment: Assessment, by: Sequence[str]) -> set[Names]:
    """Return the groups at either end of a finding on this grouping, and left-out ones that bar its pass."""
    findings = (finding for finding in assessment.constraints if tuple(finding.by) == tuple(by))
    named: set[Names] = set()
    for finding in findings:
        named |= {tuple(end) for end in (finding.highest, finding.lowest) if end}
        named |= {tuple(breach.groups[0]) for breach in finding.left_out_breaches}
    return named


def excerpt(
    rows: Sequence[AnyRow], most: int, named: Collection[Names], size: Callable[[AnyRow], float]
) -> tuple[list[AnyRow], int]:
    """Return the `named` groups and then the largest, `most` in all and in their own order; and how many are left."""
    ranked = sorted(range(len(rows)), key=lambda at: (tuple(rows[at].group) not in named, -size(rows[at])))
    return [rows[at] for at in sorted(ranked[:most])], max(len(rows) - most, 0)


def capitalised(text: str) -> str:
    """Return a text with its first letter in upper case, and the others as they are."""
    return text[:1].upper() + text[1:]


class RecordedData(BaseModel):
    """The roles of the columns."""

    label: str | None = None
    positive: list[bool | int | float | str] | None = None
    sensitive: list[str] = []


class RecordedRequirement(BaseModel):
    """A requirement's columns, and its loss if it names one."""

    by: list[str]
    loss: LossName | None = None


class RecordedMitigation(BaseModel):
    """The most that a model was allowed to do with the sensitive columns, and any fixed capacity."""

    sensitive_use: str = "inferred"
    select_share: float | None = None


class RecordedModel(BaseModel):
    """The learner, unless a model was given, and the cut-off if one was set."""

    kind: str | None = None
    threshold: float | list[float] | None = None


class RecordedConfig(BaseModel):
    """Other keys are ignored, so that a report can be drawn for a config that today's checks would refuse."""

    data: RecordedData
    model: RecordedModel = RecordedModel()
    require: list[RecordedRequirement]
    mitigation: RecordedMitigation = RecordedMitigation()


def recorded_config(result: AuditResult | MonitorResult) -> RecordedConfig:
    """Return the quoted settings of a result."""
    return RecordedConfig.model_validate(result.config)
