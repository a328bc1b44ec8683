"""A finding in plain words: its value and bounds, its change, and what would settle it."""

from fairness.constraints import measure_title
from fairness.results.assessment import Adjustment, Assessment, Finding, GapChange
from fairness.results.terms import Terms
from fairness.results.wording import at_cut_off, band_name, figure, group_label, signed, subject

CHANGE_READINGS = {"fairer": "fairer", "less_fair": "less fair", "unclear": "no change shown"}
_EARLIER_MODELS = {"previous": "the previous model's", "baseline": "the baseline's", "champion": "the champion's"}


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


def is_probably_broken(finding: Finding) -> bool:
    """Say whether no answers measure it, and both estimates from the probabilities are beyond the limit."""
    proxy = finding.proxy if finding.value is None else None
    return proxy is not None and all(each and each.beyond_limit for each in (proxy.weighted, proxy.regression))
