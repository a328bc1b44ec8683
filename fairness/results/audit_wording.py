"""What audits and promotions say of their choices, by code. `reasons` fills the templates in."""

CHOICES = {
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
    "implied_band_costs": (
        "A band is the number of cut-offs that a score reaches. The chance of the positive label at each "
        "({chances:clauses}) says what its two errors cost, and every model is judged on the mean of those costs."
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
    "estimated_moves": (
        "Who gains and loses by {by:and} is estimated from the {answers:,} test rows with a true answer, as if those "
        "were drawn at random. The search for subgroups leaves {by:and} out."
    ),
    "answers_for_audit": (
        "The {tested:,} answers are needed among the test rows. Draw about {answers:,} from all rows, which gives a "
        "repair its share too."
    ),
    "cannot_win": "The {model} model cannot win: {note}.",
    "weak_model": (
        "The {model} model is near-constant: its {metric:words} is {own:figure} and the best constant's is "
        "{constant:figure}. It cannot be promoted."
    ),
    "worse_than_constant": (
        "The {model} model is no better than a constant: its {metric:words} is {own:figure} and the best constant's is "
        "{constant:figure}. It cannot be promoted. Check the units and the direction of its outputs."
    ),
    "lopsided_labels": "The labels are lopsided; consider mitigation.objective: balanced_accuracy.",
    # The grounds of a promotion, a refusal or a rollback.
    "audit_says": "{sentence}",
    "no_better_than_constant": "It meets its limits, but is not measurably better than a constant, or hardly varies.",
    "exceeds_sensitive_use": (
        "It reads a sensitive column in another coding, which the audit's config did not allow. Drop the features that "
        "the warnings name, or set mitigation.sensitive_use: {use} if they offer that, and run a new audit."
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
    "moves_from_champion": "Against the champion, it moves {volumes}, and gives {counts}.",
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
