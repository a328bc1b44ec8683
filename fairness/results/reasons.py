"""Reasons in words. The code that finds a reason gives only its code and its data; this is where it is worded."""

from collections.abc import Sequence
from string import Formatter
from typing import Any

from pydantic_core import to_jsonable_python

from fairness.constraints import Requirement, rate_title
from fairness.errors import NotApplicableError, listing
from fairness.results.assessment import Finding, Reason
from fairness.results.wording import BLANKS_ASSERT, figure, group_label, group_name, subject

_REPEATS = "(data.repeats in a config, --repeats, or repeats=)"
_BLANKS = "(data.blanks in a config, --blanks, or blanks=)"
_TOO_SMALL = "The data is too small to be confident that a model meets {requirement:requirement}"
_ROWS = "It would take about {rows:,} rows of {group:group} (now {now:,})."
_MORE_ROWS = _ROWS + " Or loosen the limit, or merge small groups."
_ONLY_CONSTANT = "no model meets {requirements:together}, or only a near-constant one does"
_CONSTANT = "the best constant has {metric:words} {constant:.3f}."
_LOOSER = "keeping half of the model's gain or more: {requirements:requirements}."
_LOSS_LIMIT = "bounded_group_loss by {by:and} (max_loss {limit:g})"

# What mitigation methods and guards say, by code. `_Wording` explains the formats.
NOTES = {
    # What stands between a method and the limits.
    "unmeasured": (
        "{requirement:requirement} cannot be assured: it needs two groups or more, each with rows to measure."
    ),
    "no_skill": "Even with no limits the model is not measurably better than a constant; " + _CONSTANT,
    "out_of_reach": f"Out of reach: {_ONLY_CONSTANT}; {_CONSTANT}",
    "conflict": f"These requirements conflict: {_ONLY_CONSTANT}; {_CONSTANT}",
    "tied_scores": (
        "So many rows share a score that no threshold meets the limits, and more rows would not help. Give a finer "
        "score or more features, or allow draws with max_drawn_share."
    ),
    "guards_in_the_way": (
        "The guards stand in the way. A rule can meet the limits, but {notes:clauses}. If you can accept that, loosen "
        "{guards:and}."
    ),
    "attainable": f"Attainable, {_LOOSER}",
    "demonstrable": f"This data could show, {_LOOSER}",
    "lottery": (
        "Only a lottery is likely to meet the limits at little cost: a rule that decides {share:.0%} of rows by a "
        "draw, where max_drawn_share is {allowed:g}."
    ),
    "too_few_rows": f"{_TOO_SMALL}. {_MORE_ROWS}",
    "costly_margin": _TOO_SMALL
    + " without giving up accuracy (it keeps {gain:.0%} of the baseline's gain). "
    + _MORE_ROWS,
    "loss_out_of_reach": f"Out of reach: no model meets {_LOSS_LIMIT}.",
    "loss_too_few_rows": f"The data is too small to be confident that a model meets {_LOSS_LIMIT}. {_ROWS}",
    "attainable_loss": (
        "The best attainable loss for {group:group} is about {loss:figure}, and this data could show a limit of "
        "{limit:figure}."
    ),
    "margin_for_blanks": (
        "Blanks count the worst way, which leaves a model little or no room within the limits. Fill them in, or "
        "declare blanks: at_random (data.blanks in a config, or blanks=) if it is true that "
        + BLANKS_ASSERT["at_random"]
        + "."
    ),
    "margin_for_repeats": (
        "The limits must also hold if repeated rows are copies, which leaves a model little or no room within them. "
        "Say what those rows are with repeats: copies or repeats: people (data.repeats in a config, or repeats=)."
    ),
    "precision_unassured": (
        "{requirement:requirement} cannot be assured without test rows: precision is measured on the very rows that "
        "a rule selects, so the best rule looks fairer than it is. Check it on other rows with fairness.assess, or "
        "use fairness.audit."
    ),
    # What else to know about a method's models.
    "not_monotonic": (
        "The learner's monotonic constraints do not hold for a rule that infers groups: raising a feature can turn a "
        "decision either way. They hold at sensitive_use: training, and within each group at prediction."
    ),
    "one_constraint": "Fitted to {constraint} by {by:and} alone: it takes one constraint.",
    "fits_used": (
        "The search made {fits} of the {allowed} fits that mitigation.feature_search_fits allows, {each} for each set "
        "of features."
    ),
    "levelling_down": (
        "Levelling down: the gap in {rate:rate} by {by:and} narrows only by making {groups:groups} worse off; the "
        "worst-off group gains next to nothing."
    ),
    # Guards that a candidate breaks.
    "max_drawn_share": "it decides {share:.1%} of rows by a draw, and max_drawn_share is {allowed:g}",
    "max_drop": "it gives up {drop:figure} of the objective, and max_drop is {allowed:g}",
    "max_volume_change": (
        "it moves the favourable share from {before:.1%} to {after:.1%}, where max_volume_change allows "
        "{allowed:.1%} either way"
    ),
    "levelling_down_refused": "it narrows a gap only by making people worse off, which levelling_down does not allow",
    # Why a learner cannot be retrained.
    "fitted_already": "the model is fitted already",
    "frozen": "the estimator is frozen",
    "decisions_only": "the model gives decisions only, and a repair needs scores that rank the rows",
    "no_cut_off": (
        "the model's decisions are not a cut-off on its score, so a rule on that score would be another model; give "
        "model.threshold to judge and repair such a rule, or name another score as model.output"
    ),
    "raw_columns": "the model takes raw columns",
    # Why a method gives no candidate.
    "needs_retraining": "it needs retraining, and {cause:cause}",
    "needs_encoded_features": "it retrains on changed features, and {cause:cause}",
    "no_sample_weight": "{estimator} takes no sample_weight, which this method needs",
    "wrong_task": "it is for {tasks:and} only",
    "row_weights": "it cannot take row weights",
    "sensitive_use": "it needs sensitive_use: {needed}, and the config allows {allowed}",
    "unseen_groups": "it needs the group to predict, and {groups:groups} has no development rows",
    "unsupported_limits": "it cannot work on {limits:limits} with these groups",
    "select_share": "it cannot keep to select_share",
    "error_costs": "it cannot take the costs of errors as its objective",
    "too_many_groups": "a grid over more than {allowed} groups is too coarse to be of use",
    "one_label": "it needs both labels in every group, and {groups:groups} has too few rows",
    "no_other_cut_off": "at sensitive_use: training it can only move the cut-off, and the volume allows no other",
    "one_feature": "the model has only one feature",
    "no_drivers": "no feature measurably drives a required gap",
    "crashed": "{error}: {message}",
}
TEMPLATES = NOTES | {
    # What keeps a finding from passing.
    "no_limit": "no limit is set",
    "empty_batch": "the batch has no rows to judge",
    "no_labels": "the rows have no labels",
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
    "narrow_pass": (
        "its bound is only just within the limit, and it was one of several rules that were tested, so a pass could "
        "be luck. Gather more rows, and audit again"
    ),
    "seen_rows": (
        "the fitted model does far better on these rows than a model can on new ones, so it seems to have been trained "
        "on them. Give rows that it has not seen, or in a config say that it has not with model.unseen_rows: true"
    ),
    # Why a rule did not win.
    "broken_guards": "{notes:clauses}",
    "useless": "it is near-constant",
    "breaks_limit": "it is clearly beyond a limit on the development rows",
    "baseline_passes": "the baseline passes, so nothing needs to change",
    "smaller_change": "a rule that comes later in the line passed too",
    "no_safer": "it was hardly likelier to pass than the baseline",
    "not_lined_up": "other rules were likelier to give a pass, so it was not tested",
    "less_accurate": "the winner is better on the objective",
    "more_intrusive": "it is not measurably better, and uses the sensitive columns more or draws",
    "redundant": "a rule that is likelier to pass is about as good on the objective",
    "untested": "the test stopped before its turn",
    "not_passed": "it did not pass on the test rows",
    # What the reader of an audit must know beside the verdict.
    "implied_costs": (
        "The cut-off of {threshold:g} lies where the chance of the positive label is {chance:.0%}, so it treats a "
        "{dearer} as {ratio:.2g} times as costly as a {cheaper}. Every model is judged on those costs; "
        "mitigation.objective names others."
    ),
    "on_the_limit": (
        "No rule could be shown to pass. The one that is shown is the least change that meets the limits on the "
        "development rows. It must not be shipped on this evidence."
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
    "exceeds_sensitive_use": (
        "It reads a sensitive column in another coding, which the audit's config did not allow. Drop the features that "
        "the warnings name, or set mitigation.sensitive_use: {use}, and run a new audit."
    ),
    "not_logged": "Its model was not logged, so there is nothing to serve.",
    "limits_changed": "Its audit does not show that it meets the current config: {unmet:clauses}. Run a new audit.",
    "was_rolled_back": "This model was rolled back as version {version}. Give --force to promote it again.",
    "older_audit": "The champion, version {version}, comes from a later audit. Give --force to displace it.",
    "older_data": (
        "It was trained on older data than the champion: {why}. Add the new rows to the config's data, or give --force."
    ),
    "new_columns": (
        "It needs columns that clients of version {version} may not send: {columns:names}. A request without them is "
        "refused."
    ),
    "send_then_force": "Drop them in the config; or have every client send them, and promote it by hand with --force.",
    "columns_forced": "It is promoted all the same, as --force asks.",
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
    "against_champion": (
        "Against the champion, it moves the favourable share from {before:.1%} to {after:.1%}: "
        "{gained:,} gain and {lost:,} lose."
    ),
    "champion_saw_rows": "The champion may have been trained on some of these rows, which flatters it: {why}.",
    "champion_uses_too_much": "The champion uses the sensitive columns more than the config now allows.",
    "champion_not_allowed": "The champion is not what the config now allows: {unmet:clauses}.",
    "champion_lapsed": "The champion no longer passes: its verdict on these rows is {verdict}.",
    "champion_not_better": "The champion still passes, but is not measurably more accurate.",
    "champion_better": "The champion still passes, and is measurably more accurate.",
    "champion_uses_dropped": "It uses {columns:names}, which the config now drops; a leak would flatter it.",
    "moved_volume": "It gives {after:.1%} of the test rows a positive decision, where the baseline gives {before:.1%}.",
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
        fields |= {"by": about.by, "within": about.within, "measure": about.measure}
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
