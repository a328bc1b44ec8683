"""A comparison of runs as tables, for the terminal and the page."""

import json
from collections.abc import Hashable, Sequence

from pydantic import JsonValue

from fairness.assessment.wording import figure, strata_columns
from fairness.report.terminal import heading, paragraph, table, verdict_cell
from fairness.results.audit import Metric
from fairness.results.comparison import Changes, ComparedCandidate, ComparedFinding, ComparedRun, Comparison

MOST_CHANGES = 40
MOST_TERMINAL_REQUIREMENTS = 3


def _measured(finding: ComparedFinding) -> Hashable:
    """Equal for findings of different runs that measure the same thing."""
    within = tuple(strata_columns(finding))
    return finding.constraint, tuple(finding.by), within, finding.measure, finding.against, finding.loss


def requirements(comparison: Comparison) -> list[ComparedFinding]:
    """Return one finding for each thing that any run required, the newest run's first."""
    found: dict[Hashable, ComparedFinding] = {}
    for run in reversed(comparison.runs):
        for finding in run.constraints:
            found.setdefault(_measured(finding), finding)
    return list(found.values())


def same_finding(entry: ComparedRun | ComparedCandidate, wanted: ComparedFinding) -> ComparedFinding | None:
    """Return the finding of a run or candidate that measures what `wanted` does, if it has one."""
    return next((finding for finding in entry.constraints if _measured(finding) == _measured(wanted)), None)


def score_names(comparison: Comparison) -> list[Metric]:
    """Return the runs' objectives, the newest first, and accuracy if any run has it."""
    names = [run.objective for run in reversed(comparison.runs) if run.objective]
    if any(run.accuracy is not None for run in comparison.runs):
        names.append("accuracy")
    return list(dict.fromkeys(names))


def change_rows(changes: Changes) -> list[list[str]]:
    """Return a row for each change: where it is, its name, and its value before and after."""
    rows = []
    for part, own in (("config", changes.config), ("data", changes.data), ("versions", changes.versions)):
        rows += [[part, change.name, _shown(change.before), _shown(change.after)] for change in own[:MOST_CHANGES]]
        if len(own) > MOST_CHANGES:
            rows.append([part, f"and {len(own) - MOST_CHANGES:,} more, in the JSON", "", ""])
    return rows


def _shown(value: JsonValue) -> str:
    if value is None:
        return "-"
    if value is True:
        return "yes"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def comparison_text(comparison: Comparison) -> str:
    """Return a comparison as a table of every run's candidates, a table of changes, and warnings."""
    wanted, scores = requirements(comparison)[:MOST_TERMINAL_REQUIREMENTS], score_names(comparison)
    rows = [["run", "started (UTC)", "test rows", "candidate", *scores, *map(heading, wanted), "verdict"]]
    for run in comparison.runs:
        start = [run.run_id[:8], run.created[:16].replace("T", " ")]
        if not run.candidates:
            rows.append([*start, *[""] * (len(rows[0]) - 3), f"none: the run is {run.status}"])
        for number, candidate in enumerate(run.candidates):
            lead = ["", "", ""] if number else [*start, f"{run.test_rows:,}"]
            rows.append(lead + _candidate_cells(run, candidate, scores, wanted))
    blocks = [f"{table(rows)}\n{_footnote(comparison)}"]
    if comparison.changes:
        blocks.append(_changes_text(comparison.changes))
    blocks.append("\n".join(paragraph(warning, "Warning: ") for warning in comparison.warnings))
    return "\n\n".join(filter(None, blocks))


def _candidate_cells(
    run: ComparedRun, candidate: ComparedCandidate, scores: Sequence[Metric], wanted: Sequence[ComparedFinding]
) -> list[str]:
    won = candidate.name == run.selected
    verdict = verdict_cell(candidate.verdict, candidate.beats_constant)
    if won and run.champion:
        verdict += ", CHAMPION"
    findings = [same_finding(candidate, each) for each in wanted]
    return [
        f"{'*' if won else ' '} {candidate.name}",
        *(figure(candidate.scores[name]) if name in candidate.scores else "-" for name in scores),
        *(f"{finding.measure} {figure(finding.value)}" if finding else "-" for finding in findings),
        verdict,
    ]


def _footnote(comparison: Comparison) -> str:
    text = "* the run's winner. "
    text += f"The champion is version {comparison.champion.version}." if comparison.champion else "No champion."
    if comparison.runs_not_shown:
        text += f" {comparison.runs_not_shown:,} older runs are not shown; raise --last."
    return text


def _changes_text(changes: Changes) -> str:
    earlier, later = changes.earlier[:8], changes.later[:8]
    if differences := change_rows(changes):
        return table([["changed in", "what", earlier, later], *differences])
    return f"Runs {earlier} and {later} have the same config, data and versions."
