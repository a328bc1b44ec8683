"""An assessment's notes and warnings: what a reader must know of the rows."""

from collections.abc import Iterator
from itertools import product

from fairness.constraints import CONSTRAINTS
from fairness.errors import listing
from fairness.results.assessment import Assessment, GroupFigures
from fairness.results.proxy import ProxyMatch
from fairness.results.verdict_wording import describe_clear_gaps
from fairness.results.wording import ALIKE, ESTIMATES_ASSUME, figure, group_label, group_name, percent

# A twentieth of the rows with half of the weight leaves about this share of them as the effective size.
LEAST_EFFECTIVE_SHARE = 0.2
LEAST_BASE_RATE_GAP = 0.05
_ERROR_PARITIES = {"equalized_odds", "true_positive_rate_parity", "false_positive_rate_parity"}
MOST_MATCHES_IN_WORDS = 8


def describe_match(match: ProxyMatch) -> str:
    """Return a note on how well one column's probabilities match its answers."""
    text = f"The groups of {match.by[0]!r} are known as probabilities, and {match.answers:,} rows have a true answer."
    if not match.answers:
        text += "".join(f" The {name} estimate assumes that {what}." for name, what in ESTIMATES_ASSUME.items())
    if match.without_probabilities:
        text += f" {match.without_probabilities:,} rows have no probabilities."
    if match.likeliest_right is not None:
        text += f" The likeliest group is right for {percent(match.likeliest_right)} of the answers."
    for each in match.groups[:MOST_MATCHES_IN_WORDS]:
        if each.auc is not None:
            text += (
                f" {group_label(match.by, each.group)}: {percent(each.answered_share)} of the answers, against a mean "
                f"probability of {percent(each.mean_probability)}; AUC {each.auc:.2f}."
            )
    return text


def describe_suppression(assessment: Assessment) -> str:
    """Return a note on what was withheld from an assessment that is written."""
    note = (
        f"Figures of fewer than {assessment.min_cell} people are withheld, with those that would give them away. "
        "Impact ratios are to the best group that is shown."
    )
    if assessment.overall.withheld and assessment.overall.n >= assessment.min_cell:
        note += " Everyone's figures are rounded."
    return f"{note} To write all, set min_cell to 0 (data.min_cell in a config, or --min-cell)."


def assessment_notes(assessment: Assessment) -> Iterator[str]:
    """Yield the notes that call for no action: on copies, blanks and left-out groups, which the verdict allows for."""
    yield from describe_clear_gaps(assessment)
    if assessment.copies:
        yield describe_copies(assessment.copies)
    if assessment.unlabelled:
        yield f"{assessment.unlabelled:,} rows have no label; only figures that need none count them."
    yield from map(describe_match, assessment.proxies)
    for column, rows in assessment.unknown.items():
        if rows and not assessment.has_probabilities([column]):
            yield f"{rows:,} rows have no value in {column!r} and belong to none of its groups."
    required = {tuple(finding.by) for finding in assessment.required}
    left_out = [group for group in assessment.groups if group.left_out]
    for by in dict.fromkeys(tuple(group.by) for group in left_out):
        if len(by) == 1 or by in required:
            names = listing(group_name(group.group) for group in left_out if tuple(group.by) == by)
            yield f"Left out of the verdicts by {' and '.join(by)}, as too small: {names}."


def assessment_warnings(assessment: Assessment) -> Iterator[str]:
    """Yield the notes to act on: missing or constant outputs, uneven weights and conflicting limits."""
    if assessment.unpredicted:
        yield f"{assessment.unpredicted:,} rows have no prediction. The rates leave them out; the bounds do not."
    if assessment.constant:
        yield _describe_constant(assessment)
    required = {tuple(finding.by) for finding in assessment.required}
    judged = [group for group in assessment.groups if tuple(group.by) in required and not group.left_out]
    if uneven := [group for group in judged if _is_uneven(group)]:
        yield (
            f"A few rows carry most of the weight of {listing(group_label(each.by, each.group) for each in uneven)}: "
            f"the first has {uneven[0].n:,} rows, which tell as much as {uneven[0].effective_n:,.0f}. "
            "Check the largest weights, or trim them."
        )
    for match in assessment.proxies:
        if match.answers_are_uneven and assessment.blanks == "sampled":
            yield (
                f"The share of rows with an answer for {match.by[0]!r} differs by the likeliest group. That is allowed "
                "for if you drew them so. If some who were asked did not answer, declare blanks: at_random instead."
            )
    yield from _conflicts(assessment, judged)
    yield from _mean_conflicts(assessment, judged)


def describe_copies(rows: int) -> str:
    """Return a note on the rows that were set aside as copies."""
    return f"{rows:,} rows are copies of other rows and do not count, since repeats is copies."


def _describe_constant(assessment: Assessment) -> str:
    overall = assessment.overall
    if overall.withheld:
        return "Everybody gets the same output."
    if overall.classes:
        what = f"everybody gets {max(overall.classes, key=lambda each: each.selected or 0).name!r}"
    elif overall.selected is not None:
        what = f"{'everybody' if overall.selected else 'nobody'} is {assessment.terms.positive}"
    else:
        return "The predictions are constant."
    check = " Check which value counts as positive." if overall.selected == 0 else ""
    return f"The decisions are constant: {what}, so equal rates say nothing about fairness.{check}"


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


def _mean_conflicts(assessment: Assessment, judged: list[GroupFigures]) -> Iterator[str]:
    """A gap in the mean label is that in the mean prediction less that in the mean error."""
    plain = [each for each in assessment.required if each.against == "groups" and not each.within]
    for means, errors in product(plain, plain):
        if means.constraint != "mean_parity" or errors.constraint not in ALIKE[0] or means.by != errors.by:
            continue
        labels = {
            tuple(each.group): each.mean_label for each in judged if each.by == means.by and each.mean_label is not None
        }
        if means.reference or errors.reference or len(labels) < 2 or not (means.limit and errors.limit):
            continue
        low, high = min(labels.values()), max(labels.values())
        # Calibration lets each of two groups err by its limit, one each way.
        of_errors = errors.limit * (2 if errors.constraint == "calibration" else 1)
        of_means = means.limit * (means.deviation or 0) if means.measure == "smd" else means.limit
        if means.measure == "ratio":
            of_means = (1 - means.limit) * high
        if of_means > 0 and high - low > of_means + of_errors:
            yield (
                f"Mean outcomes by {' and '.join(means.by)} run from {figure(low)} to {figure(high)}, further apart "
                f"than mean parity and {CONSTRAINTS[errors.constraint].title} allow together (about "
                f"{figure(of_means + of_errors)}). The two conflict: no model can meet both, so loosen or drop one."
            )
