"""An audit's result as terminal text."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from fairness.assessment.wording import figure

MOST_REQUIREMENT_COLUMNS = 3
WIDTH = 110


def printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def table(rows: Sequence[Sequence[str]]) -> str:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def paragraph(text: str, lead: str = "") -> str:
    return textwrap.fill(
        printable(text), WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead),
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
