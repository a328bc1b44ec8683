"""The rules of promotion. Each `check_` gives a refusal, or None; `weigh` has the last word."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

from fairness.assessment.findings import LEAST_UNGROUPED_SHARE
from fairness.config.schema import Config
from fairness.constraints import CONSTRAINTS, Blanks, Requirement
from fairness.data.values import value_key
from fairness.errors import listing
from fairness.promotion.compliance import dropped_features, unmet_mitigation, uses_too_much, why_another_question
from fairness.results.assessment import Finding, Reason
from fairness.results.audit import AuditResult, ChampionComparison
from fairness.results.movement import describe_counts, describe_volumes
from fairness.results.promotion import Cause
from fairness.results.reasons import describe, reason
from fairness.results.shipping_wording import describe_shipping


@dataclass(frozen=True)
class Ruling:
    """The grounds for a promotion, or with a `cause` for a refusal."""

    grounds: Sequence[Reason]
    cause: Cause | None = None  # of a refusal

    @property
    def reasons(self) -> list[str]:
        """The grounds in words."""
        return list(map(describe, self.grounds))

    @property
    def codes(self) -> list[str]:
        """The code of each ground."""
        return [ground.code for ground in self.grounds]


def _quoted(sentences: Sequence[str]) -> list[Reason]:
    return [reason("audit_says", sentence=sentence) for sentence in sentences]


def check_verdict(audit: AuditResult) -> Ruling | None:
    """Refuse a winner that did not pass, is no better than a constant, used too much, or was not logged."""
    winner = audit.winner
    only_constant = winner.assessment.verdict != "pass" and winner.assessment.meets_limits
    for verdict in (audit.verdict, winner.assessment.verdict):
        if verdict != "pass" and not only_constant:
            return Ruling(_quoted(audit.summary), "fail" if verdict == "fail" else "inconclusive")
    if only_constant or not winner.beats_constant:
        return Ruling([reason("no_better_than_constant")], "near_constant")
    if audit.exceeds_sensitive_use:
        return Ruling([reason("exceeds_sensitive_use", use=winner.sensitive_use)], "limits_changed")
    if not audit.promotable or not audit.model_uri:
        return Ruling([reason("not_logged"), *_quoted(winner.notes[-1:])], "not_logged")
    return None


def check_limits(audit: AuditResult, current: Config) -> Ruling | None:
    """Refuse a winner whose audit does not show the `current` limits: yesterday's pass is no pass under today's."""
    unmet = unmet_limits(audit, current)
    return Ruling([reason("limits_changed", unmet=unmet)], "limits_changed") if unmet else None


def check_order(older_than: str | None, rolled_back_as: str | None, older_data: str | None = None) -> Ruling | None:
    """Refuse a model that is `older_than` the champion or was `rolled_back_as` a version. Both are version numbers.

    `older_data` says why its data is older than the champion's, if it is.
    """
    if rolled_back_as:
        return Ruling([reason("was_rolled_back", version=rolled_back_as)], "rolled_back")
    if older_than:
        return Ruling([reason("older_audit", version=older_than)], "older")
    if older_data:
        return Ruling([reason("older_data", why=older_data)], "older")
    return None


def weigh(audit: AuditResult, comparison: ChampionComparison | None, uncompared: bool) -> Ruling:
    """Rule on a winner that has passed every check, by how it compares with the champion.

    `comparison` is None when there is no champion. `uncompared` waives one that is impossible or biased.
    """
    passed = _quoted(audit.summary[:1])
    if comparison is None:
        return Ruling([*passed, reason("no_champion")])
    if comparison.problem:
        why = reason("uncomparable", version=comparison.version, why=comparison.problem)
        if uncompared:
            return Ruling([*passed, why, reason("waived")])
        return Ruling([why, reason("mend_or_waive")], "uncompared")
    scores = {"metric": comparison.metric, "own": comparison.challenger_score, "champion": comparison.champion_score}
    grounds = [reason("compared", rows=comparison.rows, version=comparison.version, **scores)]
    if shares := comparison.favourable_shares:
        moved = {"before": shares[0], "after": shares[1], "gained": comparison.gained, "lost": comparison.lost}
        grounds.append(reason("against_champion", **moved))
    if movement := comparison.movement:
        counts = describe_counts(movement, movement)
        grounds.append(reason("moves_from_champion", volumes=describe_volumes(movement), counts=counts))
    if seen := comparison.may_have_seen_rows:
        grounds.append(reason("champion_saw_rows", why=seen))
    if yields := _why_champion_yields(comparison):
        return Ruling([*passed, *grounds, yields])
    grounds.append(reason("champion_better"))
    if dropped := comparison.champion_uses_dropped:
        grounds.append(reason("champion_uses_dropped", columns=dropped))
    if (seen or dropped) and uncompared:
        return Ruling([*passed, *grounds, reason("waived")])
    return Ruling([*grounds, reason("may_waive")] if seen or dropped else grounds, "less_accurate")


def _why_champion_yields(comparison: ChampionComparison) -> Reason | None:
    if comparison.champion_uses_too_much:
        return reason("champion_uses_too_much")
    if comparison.champion_breaks:
        return reason("champion_not_allowed", unmet=comparison.champion_breaks)
    if comparison.champion_verdict != "pass":
        return reason("champion_lapsed", verdict=comparison.champion_verdict)
    return None if comparison.champion_is_better else reason("champion_not_better")


def with_caveats(
    ruling: Ruling, audit: AuditResult, champion_audit: AuditResult | None, overridden: Ruling | None
) -> Ruling:
    """Add what to know: the refusal that --force has `overridden`, looser limits, other data, what shipping does."""
    caveats = []
    if overridden and not ruling.cause:
        caveats.append(reason("forced", cause=overridden.cause))
    if champion_audit and not ruling.cause and (loosened := unmet_limits(audit, champion_audit.settings)):
        caveats.append(reason("loosened", unmet=loosened))
    if champion_audit and (old := champion_audit.data.source) != (new := audit.data.source):
        caveats.append(reason("other_source", old=old, new=new))
    if not ruling.cause:
        caveats += _quoted(describe_shipping(audit))
        before, after = (each.assessment.overall.selection_rate for each in (audit.baseline, audit.winner))
        if not audit.shipping and before != after:  # stored before audits kept the volume
            caveats.append(reason("moved_volume", before=before, after=after))
    return replace(ruling, grounds=[*ruling.grounds, *caveats])


def unmet_limits(audit: AuditResult, current: Config) -> list[str]:
    """Return what the `current` config demands and the audit has not shown."""
    audited = audit.settings
    if changed := why_another_question(audited, current):
        return [changed]
    unmet = [
        f"data.{key} differs"
        for key in ("positive_is", "bins", "merge", "id", "missing", "exclude", "weight", "count")
        if getattr(audited.data, key) != getattr(current.data, key)
    ]
    if set(map(value_key, audited.data.keep_groups)) != set(map(value_key, current.data.keep_groups)):
        unmet.append("data.keep_groups differs")
    unmet += [
        f"data.{key} is now lower"
        for key in ("min_group_size", "max_unknown")
        if getattr(current.data, key) < getattr(audited.data, key)
    ]
    judged_at, wanted_at = set(audited.model.cut_offs), set(current.model.cut_offs)
    if current.task == "regression" and judged_at and not (wanted_at and wanted_at <= judged_at):
        unmet.append("its demographic parity was judged only at the amounts of another model.threshold")
    if current.confidence > audited.confidence:
        unmet.append("confidence is now higher")
    if uses_too_much(audit, current):
        unmet.append(f"it uses the sensitive columns beyond sensitive_use: {current.mitigation.sensitive_use}")
    if current.planned_audits > audited.planned_audits:
        unmet.append("planned_audits is now higher")
    if current.data.time and current.data.time != audited.data.time:
        unmet.append("it was not tested on the latest rows by data.time")
    if current.data.test_path and not audited.data.test_path:
        unmet.append("it was not tested on the rows of data.test_path")
    if dropped := dropped_features(audit, current):
        unmet.append(f"it reads {listing(dropped)}, which the config now drops")
    unmet += _unmet_repeats(audit, current) + _unmet_blanks(audit, current) + unmet_mitigation(audit, current)
    findings = audit.winner.assessment.required
    return unmet + [
        str(item) for item in current.requirements if not any(_shows(audit, each, item, current) for each in findings)
    ]


def _unmet_repeats(audit: AuditResult, current: Config) -> list[str]:
    """Counting identical rows as people gives the narrowest bounds, and counting them as copies the widest."""
    strictness, repeats = ["people", "auto", "copies"].index, audit.data.repeats
    if repeats is None:  # an earlier release counted every row, and did not record whether any were identical
        stricter = current.data.repeats == "copies"
    else:
        in_doubt = repeats.alike > 0 or (repeats.setting == "people" and current.data.id is not None)
        stricter = in_doubt and strictness(current.data.declared_repeats) > strictness(repeats.setting)
    return [f"it may have counted copies as people, and data.repeats is now {current.data.repeats}"] if stricter else []


def _unmet_blanks(audit: AuditResult, current: Config) -> list[str]:
    """Each declaration of `blanks` assumes more than the one before it. Before there was one, audits guessed."""
    assessment, assumes = audit.winner.assessment, get_args(Blanks).index
    has_blanks = assessment.unpredicted or any(
        (assessment.unlabelled and CONSTRAINTS[finding.constraint].needs_labels)
        or (finding.adjustment and finding.adjustment.unstratified)
        or any(assessment.unknown.get(column) for column in finding.by)
        for finding in assessment.required
    )
    stricter = has_blanks and assumes(current.data.blanks) < assumes(assessment.blanks or "at_random")
    return [f"it assumed more of its blanks than data.blanks: {current.data.blanks} does"] if stricter else []


def _shows(audit: AuditResult, finding: Finding, item: Requirement, current: Config) -> bool:
    loss = (item.loss or current.task_kind.default_loss) if item.definition.is_loss else None
    asked = item.constraint, item.measure, item.against, loss, set(map(value_key, item.by))
    found = finding.constraint, finding.measure, finding.against, finding.loss, set(map(value_key, finding.by))
    if set(map(value_key, item.within)) != set(map(value_key, finding.within)):
        return False
    if _reference_of(item.by, item.reference) != _reference_of(finding.by, finding.reference):
        return False
    if asked != found or finding.verdict != "pass" or (item.loss_cap or 0) > (finding.loss_cap or 0):
        return False
    sign, bound = (-1, finding.low) if item.measure == "ratio" else (1, finding.high)
    if bound is None or finding.limit is None or sign * bound > sign * item.limit:
        return False
    return sign * finding.limit <= sign * item.limit or _bound_tells_all(audit, finding)


def _reference_of(by: Sequence[str], reference: Sequence[str]) -> dict[str | None, str | None]:
    return dict(zip(map(value_key, by), map(value_key, reference), strict=False))


def _bound_tells_all(audit: AuditResult, finding: Finding) -> bool:
    """Say whether a finding's bound also answers for a tighter limit than the one that was tested.

    It does not if the rule was one of several that were tested in turn, or if some people are outside the bound:
    left-out groups and rows with no group were only held against the audit's own limit.
    """
    assessment = audit.winner.assessment
    if sum(rule.verdict is not None for rule in audit.line) > 1:
        return False
    if any(assessment.unknown.get(column, 0) >= LEAST_UNGROUPED_SHARE * assessment.rows for column in finding.by):
        return False
    return not any(group.left_out and group.by == finding.by for group in assessment.groups)
