"""Assessments in plain words: the verdict, each finding, and what a reader must know of the rows."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Protocol

from fairness.constraints import CONSTRAINTS, measure_title
from fairness.data.values import spelling
from fairness.errors import listing
from fairness.results.assessment import Adjustment, Assessment, Finding, GapChange, GroupFigures
from fairness.results.base import CutOff
from fairness.results.proxy import ProxyMatch
from fairness.results.terms import Terms

# A twentieth of the rows with half of the weight leaves about this share of them as the effective size.
LEAST_EFFECTIVE_SHARE = 0.2
LEAST_BASE_RATE_GAP = 0.05
_ERROR_PARITIES = {"equalized_odds", "true_positive_rate_parity", "false_positive_rate_parity"}
BAND_NAMES = ("lowest", "second", "middle", "fourth", "highest")
# Constraints on amounts that tell much the same, the plainer first.
_ALIKE = (("mean_error_parity", "calibration"), ("mean_parity", "demographic_parity"))
# What each declaration asserts, for the result, the report and the card.
BLANKS_ASSERT = {
    "worst_case": "each blank counts the way that is worst for a pass",
    "at_random": "given its decision, a row with a blank is like a row without (for a label, one of the same group)",
    "sampled": "the rows without a blank were drawn at random",
}
REPEATS_ASSERT = {
    "auto": "every row counts, and a pass must also hold without suspected copies",
    "copies": "identical rows are copies, and count once",
    "people": "every row is a decision of its own",
}
ESTIMATES_ASSUME = {
    "weighted": "among people with the same probabilities, all groups fare alike, which tends to understate a gap",
    "regression": (
        "the probabilities are calibrated and, within a group, unrelated to how people fare, which tends to overstate "
        "a gap unless the model was tuned on them"
    ),
}
MOST_MATCHES_IN_WORDS = 8
CHANGE_READINGS = {"fairer": "fairer", "less_fair": "less fair", "unclear": "no change shown"}
_EARLIER_MODELS = {"previous": "the previous model's", "baseline": "the baseline's", "champion": "the champion's"}
# Names that mean nothing without their column: answers, numbers and bins.
_MUTE_NAME = re.compile(r"yes|no|true|false|y|n|[-+<>=\d. ]+(to[-<\d. ]+)?", re.IGNORECASE)


class Measured(Protocol):
    """Anything that is about one constraint on one grouping, such as a finding or a curve."""

    @property
    def constraint(self) -> str:
        """The constraint's name."""

    @property
    def by(self) -> Sequence[str]:
        """The sensitive columns."""


def group_name(group: Sequence[str] | None) -> str:
    """Return a group's name, with the parts of an intersection joined. None stands for everyone."""
    return "everyone" if group is None else " / ".join(group)


def group_label(by: Sequence[str], group: Sequence[str] | None) -> str:
    """Return a group's name for a sentence: with its column where it would be unclear alone, as in "smoker = yes"."""
    if group is None:
        return group_name(group)
    parts = zip(by, group, strict=True)
    return group_name([f"{column} = {name}" if _MUTE_NAME.fullmatch(name) else name for column, name in parts])


def figure(value: float | None) -> str:
    """Return a number with as many digits as a reader needs."""
    if value is None:
        return "undefined"
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    if 0 < abs(value) < 0.01:
        return f"{value:.2g}"
    return f"{value:.3f}"


def percent(value: float | None) -> str:
    """Return a share as a percentage. It never rounds to 0% or 100% what is not."""
    if value is None:
        return "n/a"
    if 0 < value < 0.0005:
        return "<0.1%"
    if 0.9995 <= value < 1:
        return ">99.9%"
    return f"{value:.1%}"


def subject(finding: Measured) -> str:
    """Return what was measured, such as "Equalized odds by sex"."""
    text = f"{CONSTRAINTS[finding.constraint].title.capitalize()} by {' and '.join(finding.by)}"
    if within := strata_columns(finding):
        text += f" within {' and '.join(within)}"
    if reference := reference_of(finding):
        text += f" against {group_name(reference)}"
    return text


def reference_of(finding: Measured) -> Sequence[str]:
    """Return the group that a value is measured against; none where all groups are compared."""
    return getattr(finding, "reference", ())


def at_cut_off(cut_off: CutOff | None, before: str = "") -> str:
    """Return words such as "at the cut-off 660" after the text `before`; nothing where there is only one."""
    return "" if cut_off is None else f"{before}at the cut-off {cut_off_name(cut_off)}"


def cut_off_name(cut_off: CutOff) -> str:
    """Return a number as it is written, and a boundary between classes in quotes."""
    return repr(cut_off) if isinstance(cut_off, str) else spelling(cut_off)


def strata_columns(finding: Measured) -> Sequence[str]:
    """Return the columns that a value is adjusted for; none for a kind of result that knows no strata."""
    return getattr(finding, "within", ())


def describe_finding(finding: Finding, terms: Terms) -> str:
    """Return a few sentences: the groups, the value with its bounds, the limit, and what bars a pass."""
    if finding.withheld:
        return _describe_withheld(finding)
    if finding.value is None or finding.rate is None:
        return f"{subject(finding)} cannot be judged: {finding.reason}.{_describe_proxy(finding)}"
    measured = _describe_value(finding, terms)
    if finding.of_class is not None:
        measured = f"for the class {finding.of_class!r}, which is the worst, {measured}"
    if finding.cut_off is not None:
        worst = "the worst of all" if finding.every_cut_off else "the worst"
        measured = f"{at_cut_off(finding.cut_off)}, which is {worst}, {measured}"
    text = f"{subject(finding)}: {measured}"
    if finding.limit is not None:
        text += f"; the limit is {'at least ' if finding.measure == 'ratio' else ''}{finding.limit:g}"
    text += "."
    if finding.worse_off is not None and finding.verdict != "pass":
        text += f" In these rows, {group_label(finding.by, finding.worse_off)} is worse off."
    if (clearest := finding.clearest) and clearest != [finding.highest, finding.lowest][: len(clearest)]:
        names = (group_label(finding.by, group) for group in clearest)
        text += f" The evidence is clearest for {' against '.join(names)}."
    if finding.change:
        text += f" {describe_change(finding.change, finding.measure)}"
    if finding.adjustment:
        text += f" {_describe_adjustment(finding, finding.adjustment)}"
    if finding.loss_cap is not None:
        text += f" The bounds cap a row's loss at {figure(finding.loss_cap)}; the mean is uncapped."
    if finding.rounded:
        text += " The figures are rounded, since a group has very few people."
    if finding.verdict == "inconclusive" and finding.limit is not None:
        text += f" {_why_unsettled(finding)}{_describe_proxy(finding)}"
    return text


def _describe_proxy(finding: Finding) -> str:
    """Sentences to follow an unsettled finding: what the probabilities suggest, and the answers that it needs."""
    if not (proxy := finding.proxy):
        return ""
    text, measure = "", measure_title(finding.measure)
    methods = {"weighted": proxy.weighted, "regression": proxy.regression} if finding.value is None else {}
    for name, estimate in methods.items():
        if estimate:
            groups = (group_label(finding.by, each) for each in (estimate.lowest, estimate.highest) if each)
            text += (
                f" The {name} estimate of the {measure} is {figure(estimate.value)} (bounds {figure(estimate.low)} to "
                f"{figure(estimate.high)}; {' below '.join(groups)})."
            )
    if is_probably_broken(finding):
        text += f" Both estimates are beyond the limit of {finding.limit:g}, so treat the limit as probably broken."
    if need := proxy.answers_needed:
        premise = (
            "the rates stay as they are" if need.assuming == "answers" else f"the {need.assuming} estimate is right"
        )
        more = ", which takes more rows than there are," if need.rows else ""
        text += f" If {premise}, about {need.answers:,} answers in all{more} would probably show a {need.to}."
    elif finding.value is None and any(methods.values()):
        text += " The estimate is too close to the limit to say how many answers would settle it."
    return text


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


def signed(value: float) -> str:
    """Return a change, with its sign."""
    return f"{'+' if value > 0 else ''}{figure(value)}"


def describe_change(change: GapChange, measure: str) -> str:
    """Return a sentence on how a value differs from the earlier model's."""
    return (
        f"On {change.rows:,} rows, the {measure_title(measure)} went from {_EARLIER_MODELS[change.since]} "
        f"{figure(change.previous)} to {figure(change.present)}, by {change_with_interval(change)}: "
        f"{CHANGE_READINGS[change.reading]}."
    )


def change_with_interval(change: GapChange) -> str:
    """Return a change and its interval, each with its sign."""
    return f"{signed(change.value)} ({signed(change.low)} to {signed(change.high)})"


def _describe_withheld(finding: Finding) -> str:
    text = f"{subject(finding)} is {'inconclusive' if finding.verdict == 'inconclusive' else f'a {finding.verdict}'}."
    if finding.clearest:
        names = (group_label(finding.by, group) for group in finding.clearest)
        text += f" The evidence is clearest for {' against '.join(names)}."
    if finding.reason:
        text += f" It cannot pass: {finding.reason}."
    text += _describe_proxy(finding) if finding.verdict == "inconclusive" else ""
    if finding.proxy:
        return (
            f"{text} The figures from the answers are withheld, since a group has very few; ask more people, or join "
            "that group to another."
        )
    return f"{text} Its figures are withheld, since a group has very few people; join that to another, or leave it out."


def describe_suppression(assessment: Assessment) -> str:
    """Return a note on what was withheld from an assessment that is written."""
    note = (
        f"Figures of fewer than {assessment.min_cell} people are withheld, with those that would give them away. "
        "Impact ratios are to the best group that is shown."
    )
    if assessment.overall.withheld and assessment.overall.n >= assessment.min_cell:
        note += " Everyone's figures are rounded."
    return f"{note} To write all, set min_cell to 0 (data.min_cell in a config, or --min-cell)."


def _describe_value(finding: Finding, terms: Terms) -> str:
    rate, of = terms.rate(str(finding.rate), of_ratio=finding.measure == "ratio"), terms.preposition
    if finding.within:
        rate = f"adjusted {rate}"
    value = f"{figure(finding.value)} (bounds {figure(finding.low)} to {figure(finding.high)})"
    highest, lowest = group_label(finding.by, finding.highest), group_label(finding.by, finding.lowest)
    if finding.measure == "loss":
        return f"the worst group is {highest}, with a mean {rate} of {value}"
    if finding.band is not None:
        side = "above" if (finding.highest_rate or 0) > 0 else "below"
        return f"for {highest}, the {band_name(finding.band)} of the predictions lie {side} the outcomes by {value}"
    high, low = figure(finding.highest_rate), figure(finding.lowest_rate)
    has_rates = finding.highest_rate is not None  # an earlier release did not store them
    if finding.reference and finding.value == (1 if finding.measure == "ratio" else 0):
        reference, measure = group_label(finding.by, finding.reference), measure_title(finding.measure)
        return f"no group does worse than {reference} in the {rate}, which is a {measure} of {value}"
    if finding.measure == "smd":
        value += f" standard deviations of {figure(finding.deviation)}"
    if finding.measure != "ratio":
        text = f"the {rate} {of} {highest} is above that {of} {lowest} by {value}"
        return f"{text}, at {high} against {low}" if has_rates else text
    if has_rates:
        return f"the {rate} is {low} for {lowest} and {high} for {highest}, a ratio of {value}"
    return f"the {rate} {of} {lowest} is {value} times that {of} {highest}"


def band_name(band: int) -> str:
    """Return a band of calibration, counted from 1, in words."""
    return f"{BAND_NAMES[band - 1]} fifth"


def _describe_adjustment(finding: Finding, adjustment: Adjustment) -> str:
    text = f"The raw {measure_title(finding.measure)} is {figure(adjustment.raw_value)}"
    if worst := adjustment.worst_stratum:
        name = group_label(finding.within, worst.stratum)
        text += f", and the worst stratum is {name}, with {figure(worst.value)} among {worst.n:,} rows"
        text += at_cut_off(worst.cut_off, " ")
    text += "."
    if adjustment.uncovered:
        text += f" {adjustment.uncovered:,} rows are in strata that lack a group; the bounds assume the worst of them."
    if adjustment.unstratified:
        text += f" {adjustment.unstratified:,} rows have no stratum."
    return text


def _why_unsettled(finding: Finding) -> str:
    if finding.reason:
        return f"It cannot pass: {finding.reason}."
    if finding.proxy and finding.proxy.answers_needed:
        return "The answers are too few to tell."
    if finding.required and finding.rows_needed is None and not finding.rounded:
        return "The value is too close to the limit to tell."
    return "The rows are too few to tell."


def shortest_of_rows(assessment: Assessment) -> Finding | None:
    """Return the finding whose `rows_needed` would settle the whole verdict, if more rows would settle it.

    One fail settles it, while a pass needs every requirement. Only this one estimate is ever put in words.
    """
    if assessment.verdict != "inconclusive":
        return None
    unsettled = [finding for finding in assessment.required if finding.verdict == "inconclusive"]
    needs = [(finding.rows_needed, finding) for finding in unsettled if finding.rows_needed]
    if failing := [pair for pair in needs if pair[0].to == "fail"]:
        return min(failing, key=lambda pair: pair[0].rows)[1]
    if not needs or any(finding.reason for finding in unsettled):
        return None
    return max(needs, key=lambda pair: pair[0].rows)[1]


def describe_rows_needed(finding: Finding) -> str:
    """Return a finding's `rows_needed` as a sentence."""
    need = finding.rows_needed
    assert need is not None
    premise = "If the rates stay as they are"
    if need.if_equal:
        premise = "A gap this large may be chance. If the groups are treated alike"
    if need.of_audit:
        premise = "For a rule a little further within the limit"
    return (
        f"{premise}, about {need.rows:,} rows would show a {need.to}, "
        f"{need.group_rows:,} of them from {group_label(finding.by, need.group)} (now {need.group_rows_now:,})."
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
    for alike in _ALIKE:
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


def is_probably_broken(finding: Finding) -> bool:
    """Say whether no answers measure it, and both estimates from the probabilities are beyond the limit."""
    proxy = finding.proxy if finding.value is None else None
    return proxy is not None and all(each and each.beyond_limit for each in (proxy.weighted, proxy.regression))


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
        if means.constraint != "mean_parity" or errors.constraint not in _ALIKE[0] or means.by != errors.by:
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


def override_names(assessment: Assessment) -> tuple[str, str]:
    """Return what to call a decision that was made above the champion's, and one below it."""
    terms = assessment.terms
    if assessment.overall.classes:
        higher, lower = ("worse", "better") if assessment.cut_offs else ("later-listed", "earlier-listed")
        return f"moved to a {higher} class", f"moved to {'a' if assessment.cut_offs else 'an'} {lower} class"
    if terms.is_standard or not assessment.overall.has("selected"):
        return "raised", "lowered"
    return (
        f"changed to {terms.name(favourable=not terms.adverse)}",
        f"changed to {terms.name(favourable=terms.adverse)}",
    )
