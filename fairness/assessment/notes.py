"""What a reader must know of the rows behind an assessment, as sentences."""

from collections.abc import Iterator

from fairness.assessment.wording import group_label
from fairness.data.groups import Groupings
from fairness.errors import listing
from fairness.results.assessment import Assessment, GroupFigures

# A twentieth of the rows with half of the weight leaves about this share of them as the effective size.
LEAST_EFFECTIVE_SHARE = 0.2
LEAST_BASE_RATE_GAP = 0.05
_ERROR_PARITIES = {"equalized_odds", "true_positive_rate_parity", "false_positive_rate_parity"}


def assessment_notes(assessment: Assessment, groupings: Groupings, constant_note: str | None) -> Iterator[str]:
    """Yield the notes on blanks, constant outputs, left-out groups, uneven weights and requirements that conflict."""
    if count := assessment.unpredicted:
        yield f"{count:,} rows have no prediction. The rates leave them out; the bounds assume the worst."
    if constant_note:
        yield constant_note
    if assessment.unlabelled:
        yield f"{assessment.unlabelled:,} rows have no label; only figures that need none count them."
    required = {tuple(finding.by) for finding in assessment.required}
    for by, grouping in groupings.items():
        yield from grouping.repairs
        if len(by) == 1 and assessment.unknown[by[0]]:
            yield f"{assessment.unknown[by[0]]:,} rows have no value in {by[0]!r} and belong to none of its groups."
        if grouping.left_out and (len(by) == 1 or by in required):
            names = listing(" / ".join(grouping.groups[code]) for code in sorted(grouping.left_out))
            yield f"Left out of the verdicts by {' and '.join(by)}, as too small: {names}."
    judged = [group for group in assessment.groups if tuple(group.by) in required and not group.left_out]
    if uneven := [group for group in judged if _is_uneven(group)]:
        yield (
            f"A few rows carry most of the weight of {listing(group_label(each.by, each.group) for each in uneven)}: "
            f"the first has {uneven[0].n:,} rows, which tell as much as {uneven[0].effective_n:,.0f}. "
            "Check the largest weights, or trim them."
        )
    yield from _conflicts(assessment, judged)


def _is_uneven(group: GroupFigures) -> bool:
    return group.effective_n is not None and group.effective_n < LEAST_EFFECTIVE_SHARE * group.n


def _conflicts(assessment: Assessment, judged: list[GroupFigures]) -> Iterator[str]:
    names: dict[tuple[str, ...], set[str]] = {}
    for finding in assessment.required:
        names.setdefault(tuple(finding.by), set()).add(finding.constraint)
    for by, own in names.items():
        if "predictive_parity" not in own or not ("equalized_odds" in own or len(own & _ERROR_PARITIES) > 1):
            continue
        rates = [group.base_rate for group in judged if tuple(group.by) == by and group.base_rate is not None]
        if rates and max(rates) - min(rates) > LEAST_BASE_RATE_GAP:
            yield (
                f"Base rates by {' and '.join(by)} run from {min(rates):.0%} to {max(rates):.0%}, so predictive parity "
                "and equalized odds conflict: a model that makes errors cannot close both gaps."
            )
