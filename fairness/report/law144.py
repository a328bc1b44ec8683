"""The tables that New York City's Local Law 144 asks for, from an assessment's dict."""

import csv
import io
from collections.abc import Mapping
from typing import Any

from fairness.assessment.wording import group_name

DISCLAIMER = (
    "These tables follow the layout of New York City's Local Law 144. "
    "They are not the independent bias audit that the law requires, and not legal advice."
)
_TITLES = {
    "selection_rate": "Selection rate",
    "favourable_rate": "Share spared the adverse decision",
    "scoring_rate": "Scoring rate: the share above the median",
    "favourable_scoring_rate": "Share at or below the median, since a high score is adverse",
}


def by_grouping(groups: list[dict[str, Any]]) -> dict[tuple[str, ...], list[dict[str, Any]]]:
    tables: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for group in groups:
        tables.setdefault(tuple(group["by"]), []).append(group)
    return tables


def impact_tables(assessment: Mapping[str, Any]) -> list[dict[str, Any]]:
    """One per measure and grouping; none for a regression. Each counts the side that is good for the person."""
    adverse = assessment["positive_is"] == "adverse"
    measures = (
        ("favourable_rate" if adverse else "selection_rate", "selected", "impact_ratio"),
        ("favourable_scoring_rate" if adverse else "scoring_rate", "above_median", "scoring_impact_ratio"),
    )
    tables = []
    for measure, count, ratio in measures:
        for by, groups in by_grouping(assessment["groups"]).items() if count in assessment["overall"] else ():
            rows: list[dict[str, Any]] = []
            for group in groups:
                favoured = group["n"] - group[count] if adverse else group[count]
                rate = favoured / group["n"] if group["n"] else None
                kept = {key: group[key] for key in ("group", "n", "left_out")}
                rows.append(kept | {"count": favoured, "rate": rate, "impact_ratio": group[ratio]})
            unknown = assessment["rows"] - sum(row["n"] for row in rows)
            tables.append({"measure": measure, "title": _TITLES[measure], "by": by, "rows": rows, "unknown": unknown})
    return tables


def impact_csv(tables: list[dict[str, Any]]) -> str:
    """With a byte-order mark, without which Excel garbles accents."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)  # so that a semicolon in a name starts no new cell
    writer.writerow(["measure", "by", "category", "people", "count", "rate", "impact_ratio", "note"])
    for table in tables:
        start = [table["measure"], as_text(group_name(table["by"]))]
        for row in table["rows"]:
            figures = [None if row[key] is None else round(row[key], 6) for key in ("rate", "impact_ratio")]
            note = "left out of the ratios as too small" if row["left_out"] else ""
            writer.writerow([*start, as_text(group_name(row["group"])), row["n"], row["count"], *figures, note])
        writer.writerow([*start, "(unknown)", table["unknown"], None, None, None, "people of unknown category"])
    writer.writerow([*[None] * 7, DISCLAIMER])
    return "\ufeff" + text.getvalue()


def as_text(cell: str) -> str:
    """A spreadsheet runs a cell that starts like a formula; after an apostrophe it is text."""
    starts = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")
    cell = "".join(char if char >= " " else " " for char in cell)
    return f"'{cell}" if cell.lstrip().startswith(starts) else cell
