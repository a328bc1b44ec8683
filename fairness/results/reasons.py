"""Reasons in words. The code that finds a reason gives only its code and its data; this is where it is worded."""

from collections.abc import Sequence
from string import Formatter
from typing import Any

from fairness.constraints import rate_title
from fairness.errors import listing
from fairness.results.assessment import Finding, Reason
from fairness.results.wording import BLANKS_ASSERT, figure, group_label

_REPEATS = "(data.repeats in a config, --repeats, or repeats=)"
_BLANKS = "(data.blanks in a config, --blanks, or blanks=)"

# By code. `_Wording` explains the formats.
TEMPLATES = {
    # What keeps a finding from passing.
    "no_limit": "no limit is set",
    "no_labels": "the rows have no labels",
    "few_groups": "there are fewer than two groups to compare; give rows of another group, or leave fewer out",
    "no_rows": "{groups:groups} has no rows to measure the {rate:rate} on; gather some, or join it to another group",
    "no_rows_of_class": (
        "{groups:groups} has no rows to measure the {rate:rate} of class {of_class!r} on; gather some, or join it to "
        "another group"
    ),
    "unlabelled_decision": (
        "in {groups:groups}, one of the decisions has no labelled row at all, so the {rate:rate} is unknown; supply "
        "labels for both, or require a constraint that needs none"
    ),
    "no_ratio": "no group gets the favourable outcome, so there is no ratio",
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
    "seen_rows": (
        "the fitted model does far better on these rows than a model can on new ones, so it seems to have been trained "
        "on them. Give rows that it has not seen, or in a config say that it has not with model.unseen_rows: true"
    ),
    # Why a rule did not win.
    "broken_guards": "{notes:clauses}",
    "useless": "it is near-constant",
    "breaks_limit": "the development rows show that it breaks a limit",
    "no_better": "it does not pass, and is no better than the baseline",
    "less_likely": "it was less likely to pass",
    "less_accurate": "the winner is better on the objective",
    "more_intrusive": "it is not measurably better, and uses the sensitive columns more or draws",
    "redundant": "a rule that is likelier to pass is about as good on the objective",
    "later_in_line": "it was less likely to pass, and the test stopped at or before its turn",
    "untested": "the test stopped before its turn",
    "not_passed": "it did not pass on the test rows",
    # What the reader of an audit must know beside the verdict.
    "volume_changed": (
        "It gives {share:.1%} of rows a positive decision, where the baseline gives {baseline:.1%}. To keep the "
        "volume, set mitigation.select_share, or the costs of errors as mitigation.objective."
    ),
    "off_capacity": (
        "It selects {share:.1%} of the test rows, where mitigation.select_share is {wanted:g}: many scores are tied, "
        "or they have moved since the development rows. Check that you can serve that many."
    ),
    "planned_audits": "The confidence of a pass covers any {audits} audits in a row.",
    "draws": (
        "{share:.1%} of rows are decided by a draw. Someone who is refused by one could draw again by changing their "
        "details; mitigation.max_drawn_share: 0 rules that out."
    ),
    "stopped_early": (
        "The test rows could not show that a better rule meets the limits. On the development rows the winner's "
        "{metric:words} is {own:figure}, and that of a rule on the limits is {best:figure}. More rows would narrow "
        "that difference; mitigation.max_drop caps it."
    ),
    "cannot_win": "The {model} model cannot win: {note}.",
    "weak_model": (
        "The {model} model is near-constant: its {metric:words} is {own:figure} and the best constant's is "
        "{constant:figure}. It cannot be promoted."
    ),
    "lopsided_labels": "The labels are lopsided; consider mitigation.objective: balanced_accuracy.",
    # The grounds of a promotion, a refusal or a rollback.
    "audit_says": "{sentence}",
    "no_better_than_constant": "It meets its limits, but is not measurably better than a constant.",
    "not_logged": "Its model was not logged, so there is nothing to serve.",
    "limits_changed": "Its audit does not show that it meets the current config: {unmet:clauses}. Run a new audit.",
    "was_rolled_back": "This model was rolled back as version {version}. Give --force to promote it again.",
    "older_audit": "The champion, version {version}, comes from a later audit. Give --force to displace it.",
    "older_data": (
        "It was trained on older data than the champion: {why}. Add the new rows to the config's data, or give --force."
    ),
    "no_champion": "There was no champion to compare it with.",
    "already_champion": "It is the champion already.",
    "uncomparable": "It cannot be compared with the champion (version {version}): {why}.",
    "mend_or_waive": "Put that right, or give --uncompared to promote it on its own verdict.",
    "may_waive": "Give --uncompared to set this comparison aside.",
    "waived": "It is promoted all the same, as --uncompared asks.",
    "compared": (
        "On the same {rows:,} test rows its {metric:words} is {own:figure}, against {champion:figure} for the "
        "champion (version {version})."
    ),
    "champion_saw_rows": "The champion may have been trained on some of these rows, which flatters it: {why}.",
    "champion_uses_too_much": "The champion uses the sensitive columns more than the config now allows.",
    "champion_not_allowed": "The champion is not what the config now allows: {unmet:clauses}.",
    "champion_lapsed": "The champion no longer passes: its verdict on these rows is {verdict}.",
    "champion_not_better": "The champion still passes, but is not measurably more accurate.",
    "champion_better": "The champion still passes, and is measurably more accurate.",
    "champion_uses_dropped": "It uses {columns:names}, which the config now drops; a leak would flatter it.",
    "forced": "It is {cause:words}, and promoted as --force asks.",
    "loosened": "Its audit does not show what the last champion's config required: {unmet:clauses}.",
    "other_source": "It was audited on {new}, but the last champion on {old}; check which data is newer.",
    "restored": "Version {version} was rolled back, and version {earlier} restored.",
}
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
        "fill in the column, or give those rows a value of their own so that they are judged as a group",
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
    """Make a reason from its code and the data that its template names."""
    if code not in TEMPLATES:
        raise KeyError(code)
    return Reason(code=code, data=data)


def describe(cause: Reason, about: Finding | None = None) -> str:
    """Return a reason in words. One that bars a finding needs it as `about`."""
    fields: dict[str, Any] = dict(cause.data)
    if about:
        fields |= {"by": about.by, "within": about.within, "measure": about.measure}
    return _Wording(fields).fill(TEMPLATES[cause.code])


def with_cause(finding: Finding, cause: Reason) -> Finding:
    """Return the finding with this cause, and its wording."""
    return finding.but(cause=cause, reason=describe(cause, finding))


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
                return group_label(self.fields["by"], value)
            case "groups":
                return _labels(self.fields["by"], value)
            case "strata":
                return _labels(self.fields["within"], value)
            case "blanks":
                return self.fill(_MISSING[value][0])
            case "remedy":
                return _MISSING[value][1]
        return format(value, format_spec)


def _labels(columns: Sequence[str], groups: Sequence[Sequence[str]]) -> str:
    return listing((group_label(columns, group) for group in groups), 4)
