"""Results as terminal text."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from fairness.assessment.wording import describe_verdict, figure, group_name
from fairness.errors import printable
from fairness.report.excerpts import GROUP_COLUMNS, cautions, clipped, excerpt, named_groups
from fairness.report.law144 import by_grouping

MOST_REQUIREMENT_COLUMNS = 3
WIDTH = 110
MOST_GROUPS = 25
MOST_SENTENCES = 6


def table(rows: Sequence[Sequence[str]]) -> str:
    cells = [[printable(clipped(cell, 70)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def paragraph(text: str, lead: str = "") -> str:
    return textwrap.fill(
        printable(clipped(text, 2000)), WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead),
        break_long_words=False, break_on_hyphens=False,
    )  # fmt: skip


def audit_text(result: Mapping[str, Any]) -> str:
    metric = result["objective"]

    def required(candidate: Mapping[str, Any]) -> list[Any]:
        return [item for item in candidate["assessment"]["constraints"] if item["required"]][:MOST_REQUIREMENT_COLUMNS]

    headings = [f"{item['constraint']}/{'+'.join(item['by'])}" for item in required(result["candidates"][0])]
    rows = [["", "candidate", "sensitive use", metric, *headings, "verdict", "Pareto"]]
    for candidate in result["candidates"]:
        values = [
            f"{item['measure']} {figure(item['value'])} ({figure(item['low'])} to {figure(item['high'])})"
            if item["value"] is not None
            else "undefined"
            for item in required(candidate)
        ]
        verdict = candidate["assessment"]["verdict"] + ("" if candidate["beats_constant"] else ", near-constant")
        mark = "*" if candidate["name"] == result["selected"] else ""
        rows.append(
            [mark, candidate["name"], candidate["sensitive_use"], figure(candidate[metric]), *values, verdict,
             "yes" if candidate["pareto"] else ""]
        )  # fmt: skip
    notes = [f"{item['method']} {item['status']}: {item['reason']}." for item in result["skipped"]]
    blocks = [
        table(rows) + "\n* the winner, chosen before the test rows were seen",
        "\n".join(paragraph(note, "Note: ") for note in notes + result["notes"]),
        "\n".join(map(paragraph, result["summary"])),
    ]
    return "\n\n".join(filter(None, blocks))


def assessment_text(assessment: Mapping[str, Any]) -> str:
    blocks = []
    columns = [column for column in GROUP_COLUMNS if assessment["overall"].get(column.key) is not None]
    for by, groups in by_grouping(assessment["groups"]).items():
        shown, hidden = excerpt(groups, MOST_GROUPS, named_groups(assessment, by))
        rows = [[group_name(list(by)), "rows", *(column.short for column in columns)]]
        for group in shown:
            cells = ("-" if group[column.key] is None else figure(group[column.key]) for column in columns)
            rows.append([group_name(group["group"]) + " (left out)" * group["left_out"], f"{group['n']:,}", *cells])
        if unknown := assessment["rows"] - sum(group["n"] for group in groups):
            rows.append(["(unknown)", f"{unknown:,}", *[""] * len(columns)])
        blocks.append(table(rows) + f"\nand {hidden:,} more groups, which --json lists" * bool(hidden))
    rows = [["requirement", "by", "value", "bounds", "limit", "verdict"]]
    rows += [
        [item["constraint"], group_name(item["by"]), f"{item['measure']} {figure(item['value'])}",
         "-" if item["low"] is None else f"{figure(item['low'])} to {figure(item['high'])}",
         f"{'at least' if item['measure'] == 'ratio' else 'at most'} {item['limit']:g}", item["verdict"]]
        for item in assessment["constraints"]
        if item["required"]
    ]  # fmt: skip
    notes = [paragraph(repair, "Read: ") for repair in assessment["repairs"]]
    notes += [paragraph(note, "Note: ") for note in assessment["notes"]]
    summary = describe_verdict(assessment)[:MOST_SENTENCES] + cautions(assessment)
    blocks += [table(rows), "\n".join(notes), "\n".join(map(paragraph, summary))]
    return "\n\n".join(filter(None, blocks))
