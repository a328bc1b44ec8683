"""Reasons in words. The code that finds a reason gives only its code and its data; this is where it is worded."""

from collections.abc import Sequence
from string import Formatter
from typing import Any

from pydantic_core import to_jsonable_python

from fairness.constraints import Requirement, measure_title, rate_title
from fairness.errors import NotApplicableError, listing
from fairness.results.assessment import Finding, Reason
from fairness.results.audit_wording import CHOICES
from fairness.results.method_wording import NOTES
from fairness.results.wording import BLANKS_ASSERT, figure, group_label, group_name, subject

_REPEATS = "(data.repeats in a config, --repeats, or repeats=)"
_BLANKS = "(data.blanks in a config, --blanks, or blanks=)"

# What keeps a finding from passing. `_Wording` explains the formats.
_OBSTACLES = {
    "no_limit": "no limit is set",
    "empty_batch": "the batch has no rows to judge",
    "no_labels": "the rows have no labels",
    "no_scores": "the rows have no scores, which calibration is about; give the model's probabilities",
    "not_chances": (
        "the scores are not all between 0 and 1, so they are no probabilities; give the model's probabilities"
    ),
    "negative_amounts": "some amounts are negative, so a ratio of means says nothing; use max_gap or max_smd",
    "no_deviation": (
        "some groups have no two rows to measure a standard deviation on; join small groups or strata, or use max_gap"
    ),
    "heavy_amounts": (
        "the {values} have a heavy tail (index {index:.2f}), so rows that this sample lacks could decide the mean; "
        "judge their logarithm, or require demographic_parity, which no tail can sway"
    ),
    "few_groups": "there are fewer than two groups to compare; give rows of another group, or leave fewer out",
    "no_reference": "the reference group {group:group} has too few rows here to judge; gather more, or name another",
    "no_rows": "{groups:groups} has no rows to measure the {rate:rate} on; gather some, or join it to another group",
    "no_rows_at_cut_off": (
        "{groups:groups} has no rows to measure the {rate:rate} on at the cut-off {cut_off}; gather some, or join it "
        "to another group"
    ),
    "idle_cut_off": "everyone is on one side of the cut-off {cut_off}, so it shows nothing; correct it, or remove it",
    "no_rows_of_class": (
        "{groups:groups} has no rows to measure the {rate:rate} of class {of_class!r} on; gather some, or join it to "
        "another group"
    ),
    "unlabelled_decision": (
        "in {groups:groups}, one of the decisions has no labelled row at all, so the {rate:rate} is unknown; supply "
        "labels for both, or require a constraint that needs none"
    ),
    "withheld": "the reason is withheld, since it tells of fewer than {min_cell} people; the terminal shows it",
    "no_ratio": "no group, or not the reference, gets the favourable outcome, so there is no ratio",
    "no_shared_stratum": (
        "no stratum of {within:and} has rows of every group to measure on; join strata or use wider bins"
    ),
    "too_many_blanks": "{kind:blanks}, where {allowed:.0%} is allowed; {kind:remedy}",
    "blanks": "{kind:blanks}, and what that hides could change the verdict; {kind:remedy}",
    "blanks_undeclared": (
        "{kind:blanks}, and blanks count the worst way. It would pass with blanks: at_random " + _BLANKS + ", which "
        "asserts that " + BLANKS_ASSERT["at_random"] + ". Declare that if it is true, or {kind:remedy}"
    ),
    "blanks_hide_fail": (
        "{kind:blanks}, and only the best case for them keeps this from failing. It would fail with blanks: at_random "
        + _BLANKS
        + "; {kind:remedy}"
    ),
    "no_answers": (
        "no row has a true answer for {by:and}, and a model can look fair by the probabilities when it is not; ask a "
        "random sample of these people, put their answers in the column, and declare blanks: sampled " + _BLANKS
    ),
    "answers_undeclared": (
        "{answers:,} rows have a true answer for {by:and}, and you have not said how those came about, so the others "
        "count the worst way. If you drew them at random, declare blanks: sampled " + _BLANKS + ", which would give "
        "the verdict {sampled}. If people chose whether to answer, blanks: at_random would give {at_random}"
    ),
    "selective_answers": (
        "who answered on {by:and} seems to depend on both their group and their decision, so the answers "
        "may mislead; ask a random sample, follow up until all of it has answered, and declare blanks: sampled"
    ),
    "left_out_breach": (
        "the {rows:,} rows of {groups:groups} were left out as too few, but are measurably outside the limit, with a "
        "{measure} of {value:figure}; lower min_group_size or --min-share so that they are judged, and mend how they "
        "are treated"
    ),
    "left_out_blanks": (
        "the rows of {groups:groups} were left out as too few, and their missing predictions or labels could put them "
        "measurably outside the limit; supply those"
    ),
    "ungrouped_breach": (
        "the {rows:,} rows with no group in {by:and} are measurably outside the limit, with a {measure} of "
        "{value:figure}; fill in the column, and find out why they are treated differently"
    ),
    "stratum_breach": (
        "within {strata:strata} the {measure} is measurably beyond the limit, which an average over the strata "
        "hides; mend how the groups are treated there"
    ),
    "stretch_breach": (
        "for {group:group}, the predictions {stretch:stretch} lie {side} the outcomes by measurably more than the "
        "limit, which an average over a fifth hides; mend the model there"
    ),
    "heavy_tails": (
        "the losses have a heavy tail (index {index:.2f}), so rows that this sample lacks could decide the mean; "
        "model the logarithm of the label, use the absolute loss, or limit a capped loss with loss_cap"
    ),
    "constant": "everyone gets the same output, which says nothing about fairness; give a model that tells rows apart",
    "near_constant": "the model is not measurably better than a constant, which meets any parity",
    "copies": (
        "it does not hold if the {rows:,} rows that look like copies of other rows count once; say what they are with "
        "repeats: copies or repeats: people " + _REPEATS
    ),
    "unsearched": (
        "the rows could not be searched for copies, and it does not hold if each is there twice; say what identical "
        "rows are with repeats: copies or repeats: people " + _REPEATS
    ),
    "repeated_ids": (
        "some ids have more rows than others, and it does not hold if a join has copied those; remove such copies, "
        "or declare that each row is a decision of its own with repeats: people " + _REPEATS
    ),
    "undated": (
        "it does not hold once the rows with no {column!r} are counted too; fill in the column, or remove data.time "
        "for a random split"
    ),
    "contradicted": (
        "the development rows are clearly beyond the limit, so these test rows are a lucky draw. Mitigate, or gather "
        "more rows; another split_seed is no remedy"
    ),
    "not_reached": (
        "the test stopped before this model's turn, so a pass could be luck. Gather more rows, and audit again"
    ),
    "narrow_pass": (
        "its bound is only just within the limit, and it was one of several rules that were tested, so a pass could "
        "be luck. Gather more rows, and audit again"
    ),
    "seen_rows": (
        "the fitted model does far better on these rows than a model can on new ones, so it seems to have been trained "
        "on them. Give rows that it has not seen, or in a config say that it has not with model.unseen_rows: true"
    ),
}
TEMPLATES = NOTES | _OBSTACLES | CHOICES
# By kind of blank: what is missing, and what to do about it.
_MISSING = {
    "prediction": (
        "{share:share} of the rows of {group:group} have no prediction",
        "supply the missing predictions",
    ),
    "label": (
        "{share:share} of the rows of {group:group} have no label",
        "supply those labels, or require a constraint that needs none",
    ),
    "group": (
        "{share:share} of rows have no group in {by:and}",
        "fill in the column, or judge those rows as a group: name their word for it, such as Unknown, in keep_groups",
    ),
    "stratum": (
        "{share:share} of the rows of {group:group} have no {within:and}",
        "fill in the column, or give those rows a value of their own",
    ),
    "overlap": (
        "strata that hold {share:share} of the people have no rows of {group:group} to measure on",
        "join small strata or use wider bins, or gather rows of that group in them",
    ),
}


def reason(code: str, **data: Any) -> Reason:
    """Make a reason from its code and the data that its template names, which is stored as JSON."""
    if code not in TEMPLATES:
        raise KeyError(code)
    return Reason(code=code, data=to_jsonable_python(data))


def describe(cause: Reason, about: Finding | None = None) -> str:
    """Return a reason in words. One that bars a finding needs it as `about`."""
    fields: dict[str, Any] = dict(cause.data)
    if about:
        fields |= {"by": about.by, "within": about.within, "measure": measure_title(about.measure)}
    return _Wording(fields).fill(TEMPLATES[cause.code])


def with_cause(finding: Finding, cause: Reason) -> Finding:
    """Return the finding with this cause, and its wording."""
    return finding.but(cause=cause, reason=describe(cause, finding))


def obstacle_of(finding: Finding) -> Reason:
    """Return a finding's cause, with what `describe_note` needs to word it apart from the finding."""
    assert finding.cause is not None
    about = {"subject": subject(finding), "by": finding.by, "within": finding.within, "measure": finding.measure}
    return finding.cause.but(data={**finding.cause.data, **about})


def describe_note(cause: Reason) -> str:
    """Return a note in words. A reason that bars a pass is worded as one that bars an estimator's assurance."""
    if cause.code not in NOTES:
        return f"{cause.data.get('subject', 'The limits')} cannot be assured: {describe(cause)}."
    return describe(cause)


class MethodNotApplicableError(NotApplicableError):
    """A mitigation method cannot be used, for this `cause`."""

    def __init__(self, cause: Reason) -> None:
        super().__init__(cause)
        self.cause = cause

    def __str__(self) -> str:
        return describe_note(self.cause)


class _Wording(Formatter):
    """Fills templates, with these formats beyond Python's own."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.fields = fields

    def fill(self, template: str) -> str:
        return self.vformat(template, (), self.fields)

    def format_field(self, value: Any, format_spec: str) -> str:
        match format_spec:
            case "and":
                return " and ".join(value)
            case "clauses":
                return "; ".join(value)
            case "names":
                return listing(value)
            case "words":
                return str(value).replace("_", " ")
            case "figure":
                return figure(value)
            case "share":
                return f"{value * 100:.2g}%" if value < 0.095 else f"{value:.0%}"
            case "rate":
                return rate_title(value)
            case "group":
                return self._label("by", value)
            case "groups":
                return listing(self._label("by", each) for each in value)
            case "strata":
                return listing(self._label("within", each) for each in value)
            case "stretch":
                ends = zip(("at or above", "below"), value, strict=True)
                return " and ".join(f"{side} {end:,.12g}" for side, end in ends if end is not None)
            case "blanks":
                return self.fill(_MISSING[value][0])
            case "remedy":
                return _MISSING[value][1]
            case "cause":
                return describe_note(Reason.model_validate(value))
            case "requirement":
                return str(Requirement.model_validate(value))
            case "requirements" | "together":
                separator = ", " if format_spec == "requirements" else " together with "
                return separator.join(self.format_field(each, "requirement") for each in value)
            case "limits":
                titles = (each["constraint"] + (" within strata" if each["within"] else "") for each in value)
                return ", ".join(dict.fromkeys(titles))
        return format(value, format_spec)

    def _label(self, key: str, group: Sequence[str]) -> str:
        return group_label(self.fields[key], group) if key in self.fields else group_name(group)
