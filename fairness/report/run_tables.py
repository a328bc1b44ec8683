"""A comparison of runs as tables, for the terminal and the page."""

import json
from collections.abc import Mapping
from typing import Any

from fairness.assessment.wording import figure
from fairness.report.terminal import paragraph, table

MOST_CHANGES = 40
MOST_TERMINAL_REQUIREMENTS = 3


def measured(finding: Mapping[str, Any]) -> tuple[Any, ...]:
    """Equal for findings of different runs that measure the same thing."""
    return finding["constraint"], tuple(finding["by"]), finding["measure"], finding["against"], finding["loss"]


def requirements(comparison: Mapping[str, Any]) -> list[dict[str, Any]]:
    """One finding for each thing that any run required, the newest run's first."""
    found: dict[tuple[Any, ...], dict[str, Any]] = {}
    for run in reversed(comparison["runs"]):
        for finding in run["constraints"]:
            found.setdefault(measured(finding), finding)
    return list(found.values())


def same_finding(entry: Mapping[str, Any], wanted: Mapping[str, Any]) -> dict[str, Any] | None:
    return next((item for item in entry["constraints"] if measured(item) == measured(wanted)), None)


def score_names(comparison: Mapping[str, Any]) -> list[str]:
    names = [run["objective"] for run in reversed(comparison["runs"]) if run["objective"]]
    return list(
        dict.fromkeys([*names, *(["accuracy"] if any("accuracy" in run for run in comparison["runs"]) else [])])
    )


def change_rows(changes: Mapping[str, Any]) -> list[list[str]]:
    def shown(value: Any) -> str:
        if value is None or value is True:
            return "-" if value is None else "yes"
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    rows = []
    for part in ("config", "data", "versions"):
        rows += [
            [part, item["name"], shown(item["before"]), shown(item["after"])] for item in changes[part][:MOST_CHANGES]
        ]
        if (more := len(changes[part]) - MOST_CHANGES) > 0:
            rows.append([part, f"and {more:,} more, in the JSON", "", ""])
    return rows


def comparison_text(comparison: Mapping[str, Any]) -> str:
    wanted, scores = requirements(comparison)[:MOST_TERMINAL_REQUIREMENTS], score_names(comparison)
    headings = [f"{item['constraint']}/{'+'.join(item['by'])}" for item in wanted]
    rows = [["run", "started (UTC)", "test rows", "candidate", *scores, *headings, "verdict"]]
    for run in comparison["runs"]:
        start = [run["run_id"][:8], run["created"][:16].replace("T", " ")]
        if not run["candidates"]:
            rows.append([*start, *[""] * (len(rows[0]) - 3), f"none: the run is {run['status']}"])
        for number, entry in enumerate(run["candidates"]):
            won = entry["name"] == run["selected"]
            values = [same_finding(entry, item) for item in wanted]
            rows.append(
                [*(["", "", ""] if number else [*start, f"{run['test_rows']:,}"]),
                 f"{'*' if won else ' '} {entry['name']}",
                 *(figure(entry[name]) if name in entry else "-" for name in scores),
                 *(f"{item['measure']} {figure(item['value'])}" if item else "-" for item in values),
                 entry["verdict"] + ", near-constant" * (not entry["beats_constant"])
                 + ", CHAMPION" * (won and run["champion"])]
            )  # fmt: skip
    champion = comparison["champion"]
    foot = "* the run's winner. " + (f"The champion is version {champion['version']}." if champion else "No champion.")
    if comparison["runs_not_shown"]:
        foot += f" {comparison['runs_not_shown']:,} older runs are not shown; raise --last."
    blocks = [f"{table(rows)}\n{foot}"]
    if changes := comparison["changes"]:
        ends = [changes["from"][:8], changes["to"][:8]]
        differences = change_rows(changes)
        same = f"Runs {ends[0]} and {ends[1]} have the same config, data and versions."
        blocks.append(table([["changed in", "what", *ends], *differences]) if differences else same)
    blocks.append("\n".join(paragraph(warning, "Warning: ") for warning in comparison["warnings"]))
    return "\n\n".join(filter(None, blocks))
