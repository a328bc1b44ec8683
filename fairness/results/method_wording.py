"""What mitigation methods and guards say, by code. `reasons` fills the templates in."""

from fairness.results.wording import BLANKS_ASSERT

_TOO_SMALL = "The data is too small to be confident that a model meets {requirement:requirement}"
_ROWS = "It would take about {rows:,} rows of {group:group} (now {now:,})."
_MORE_ROWS = _ROWS + " Or loosen the limit, or merge small groups."
_FEW_ANSWERS = "The {now:,} true answers on {by:and} are too few to be confident of a repair that costs little."
_ONLY_CONSTANT = "no model meets {requirements:together}, or only a near-constant one does"
_CONSTANT = "the best constant has {metric:words} {constant:.3f}."
_LOOSER = "keeping half of the model's gain or more: {requirements:requirements}."
_LOSS_LIMIT = "bounded_group_loss by {by:and} (max_loss {limit:g})"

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
    "narrow_room": "A rule meets the limits on these rows, but by too little to be sure of others. Gather more rows.",
    "no_ordinary_model": (
        "A rule that estimates the groups can meet the limits, but no refit of the learner does. Allow sensitive_use: "
        "inferred, or choose a more flexible learner."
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
    "too_few_answers": (
        _FEW_ANSWERS + " It would take about {answers:,} in all, drawn at random. Or loosen the limit, or merge small "
        "groups."
    ),
    "too_few_rows_to_answer": (
        _FEW_ANSWERS + " Even an answer in every row would be too few: it would take about {answers:,} rows that all "
        "have one. Or loosen the limit, or merge small groups."
    ),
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
    "margin_for_answers": (
        "Rows with no true answer on {by:and} count the worst way, which leaves a model little or no room within the "
        "limits. Declare blanks: sampled (data.blanks in a config, or blanks=) if you drew the answers at random, or "
        "blanks: at_random if people chose whether to give one."
    ),
    "learned_without_answers": (
        "With next to no true answers on {by:and} to learn from, any repair and its figures on the development rows "
        "take the probabilities to be right. Only answers can show that it meets the limits."
    ),
    "reads_probabilities": (
        "X holds {columns:names}, which largely determines the probabilities of {by:and}, as a copy, a name or a "
        "place does, so the model uses those to predict. Take it out of X."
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
    "max_share_change": (
        "it moves the share of {answer} from {before:.1%} to {after:.1%}, where max_volume_change allows "
        "{allowed:.1%} either way"
    ),
    "max_mean_change": (
        "it moves the mean amount from {before:figure} to {after:figure}, where max_volume_change allows "
        "{allowed:figure} either way"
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
    "not_likeliest": (
        "the model's own class is not always its likeliest, so a rule on its chances would be another model"
    ),
    "raw_columns": "the model takes raw columns",
    # Why a method gives no candidate.
    "needs_retraining": "it needs retraining, and {cause:cause}",
    "needs_encoded_features": "it retrains on changed features, and {cause:cause}",
    "no_sample_weight": "{estimator} takes no sample_weight, which this method needs",
    "wrong_task": "it is for {tasks:and} only",
    "needs_true_groups": "it needs each row's true group, and those of {by:and} are known as probabilities",
    "row_weights": "it cannot take row weights",
    "sensitive_use": "it needs sensitive_use: {needed}, and the config allows {allowed}",
    "unseen_groups": "it needs the group to predict, and {groups:groups} has no development rows; merge small groups",
    "unsupported_limits": "it cannot work on {limits:limits} with these groups",
    "select_share": "it cannot keep to select_share",
    "error_costs": "it cannot take the costs of errors as its objective",
    "too_many_groups": "a grid over more than {allowed} groups is too coarse to be of use",
    "too_many_to_price": (
        "it can estimate or combine {allowed} groups at most, and the limits name {groups:,}; merge some, or require "
        "one grouping alone and set sensitive_use: prediction, which takes any number"
    ),
    "too_many_pairs": (
        "the {groups:,} groups of {by:and} make too many pairs to compare at every class or cut-off; merge some, or "
        "compare them with a reference or against: overall"
    ),
    "few_groups_to_price": "no limit that it can aim at has two groups with development rows",
    "breaks_order": "it could meet the limits only by giving a higher score a lower band within a group",
    "only_scores": "calibration is about the score, which no repair of the decisions changes",
    "one_label": "it needs both labels in every group, and {groups:groups} has too few rows",
    "no_other_cut_off": "at sensitive_use: training it can only move the cut-off, and the volume allows no other",
    "one_feature": "the model has only one feature",
    "no_drivers": "no feature measurably drives a required gap",
    "crashed": "{error}: {message}",
}
