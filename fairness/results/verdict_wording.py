"""An assessment's verdict in plain words: what decides it, whom it leaves out, and what was declared."""

from collections.abc import Sequence

from fairness.errors import listing
from fairness.results.assessment import Assessment, Finding, GroupFigures
from fairness.results.finding_wording import (
    describe_finding,
    describe_rows_needed,
    is_probably_broken,
    shortest_of_rows,
)
from fairness.results.wording import (
    ALIKE,
    BAND_NAMES,
    BLANKS_ASSERT,
    REPEATS_ASSERT,
    cut_off_name,
    group_label,
)


def describe_verdict(assessment: Assessment, subject: str = "the model", most: int | None = None) -> list[str]:
    """Return a headline about `subject`, at `most` so many of the deciding findings, and what the user declared."""
    basis = f"{assessment.rows:,} rows"
    if assessment.overall.effective_n is not None:
        basis = f"{assessment.rows:,} weighted rows (effective size {assessment.overall.effective_n:,.0f})"
    level = f"{assessment.confidence * 100:g}% confidence"
    failed = [finding.by for finding in assessment.required if finding.verdict == "fail"]
    partial = any(rows.by in failed and not _are_stood_for(rows.by, assessment) for rows in assessment.ungrouped)
    among = ", among the rows that have a group" if partial else ""
    headline = {
        "pass": f"PASS: {basis} show, at {level}, that {subject} meets every limit{_exceptions(assessment)}.",
        "fail": f"FAIL: {basis} show, at {level}, that {subject} breaks a limit{among}.",
        "inconclusive": f"INCONCLUSIVE: {basis} do not show, at {level}, whether {subject} meets its limits.",
    }[assessment.verdict]
    deciding = describe_deciding(assessment)[:most]
    return [headline, *deciding, *describe_clear_gaps(assessment), *describe_declarations(assessment)]


def describe_clear_gaps(assessment: Assessment) -> list[str]:
    """Return a sentence on a clear gap in the amounts, and one on their errors, that no requirement is about."""
    if assessment.scale is None:
        return []
    limited = {(finding.constraint, tuple(finding.by)) for finding in assessment.required}
    clear = [
        finding
        for finding in assessment.constraints
        if finding.verdict == "fail"
        and not finding.withheld
        and (finding.constraint, tuple(finding.by)) not in limited
        and (finding.band is None or _differs_by_group(finding, assessment.groups))
    ]
    sentences = []
    for alike in ALIKE:
        failed = [each.by for each in assessment.required if each.verdict == "fail" and each.constraint in alike]
        if found := [finding for finding in clear if finding.constraint in alike and finding.by not in failed]:
            first = min(found, key=lambda each: (len(each.by), alike.index(each.constraint), -(each.low or 0)))
            measured = describe_finding(first.but(limit=None, change=None, clearest=None), assessment.terms)
            sentences.append(f"No limit covers this clear gap. {measured} To limit it, require {first.constraint}.")
    return sentences


def _differs_by_group(finding: Finding, groups: Sequence[GroupFigures]) -> bool:
    """Predictions that are equally far off for everyone are poor, but are no gap between groups."""
    assert finding.band and finding.value and finding.low and finding.limit
    own = [each.amount_calibration for each in groups if each.by == finding.by and not each.left_out]
    bands = [points[finding.band - 1] for points in own if len(points) == len(BAND_NAMES)]
    errors = [band.mean_prediction - band.mean_label for band in bands]
    return bool(errors) and max(errors) - min(errors) > finding.limit + 2 * (finding.value - finding.low)


def describe_deciding(assessment: Assessment) -> list[str]:
    """Return a sentence for each requirement that decides the verdict. What the reader must act on comes first."""
    deciding = [finding for finding in assessment.required if finding.verdict == assessment.verdict]
    terms = assessment.terms
    if shortest := shortest_of_rows(assessment):
        rest = [describe_finding(finding, terms) for finding in deciding if finding is not shortest]
        return [f"{describe_finding(shortest, terms)} {describe_rows_needed(shortest)}", *rest]
    sentences, said = [], set[str | None]()
    for finding in sorted(deciding, key=lambda finding: (not is_probably_broken(finding), finding.reason is None)):
        is_repeated = finding.proxy and finding.reason and finding.reason in said
        sentences.append(describe_finding(finding.but(reason="see above") if is_repeated else finding, terms))
        said.add(finding.reason)
    return sentences


def _exceptions(assessment: Assessment) -> str:
    """The end of a passing headline: the people whom it does not speak for."""
    required = {tuple(finding.by) for finding in assessment.required}
    parts = []
    if left_out := [group for group in assessment.groups if group.left_out and tuple(group.by) in required]:
        names = listing((group_label(group.by, group.group) for group in left_out), 6)
        parts.append(f"{names} ({sum(group.n for group in left_out):,} rows, too few to judge)")
    for rows in assessment.ungrouped:
        if tuple(rows.by) in required and not _are_stood_for(rows.by, assessment):
            words = f" (such as {listing(rows.words)})" if rows.words else ""
            parts.append(f"{rows.n:,} rows with no {' or '.join(rows.by)}{words}")
    if assessment.excluded:
        parts.append(_excluded_rows(assessment))
    return f", leaving out {' and '.join(parts)}" if parts else ""


def _are_stood_for(by: Sequence[str], assessment: Assessment) -> bool:
    """Whether the answers in these columns speak for the rows that have only probabilities."""
    return assessment.blanks != "worst_case" and assessment.has_probabilities(by)


def _excluded_rows(assessment: Assessment) -> str:
    clauses = (f"{column} is {listing(values)}" for column, values in assessment.excluded.items())
    return f"the rows excluded where {' or '.join(clauses)}"


def describe_declarations(assessment: Assessment) -> list[str]:
    """Return a sentence on each thing that the user declared about the rows, beyond the defaults."""
    sentences = []
    if assessment.cut_offs and (classes := assessment.overall.classes):
        named = ", ".join(each.name for each in classes)
        sentences.append(f"From the most favourable, the classes are {named}. Each parity must hold at every boundary.")
    elif assessment.cut_offs:
        named = ", ".join(cut_off_name(each.cut_off) for each in assessment.cut_offs)
        sentences.append(f"Each limit must hold at every cut-off ({named}), and each value is the worst of them.")
    if assessment.excluded and assessment.verdict != "pass":  # a passing headline says so itself
        sentences.append(f"No figure counts {_excluded_rows(assessment)}.")
    if assessment.blanks and assessment.blanks != "worst_case":
        sentences.append(f"Declared blanks: {assessment.blanks}, so {BLANKS_ASSERT[assessment.blanks]}.")
    if assessment.repeats and assessment.repeats != "auto":
        sentences.append(f"Declared repeats: {assessment.repeats}, so {REPEATS_ASSERT[assessment.repeats]}.")
    return sentences
