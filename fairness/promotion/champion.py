"""Judge a model that was trained earlier, and set it against a challenger on the same test rows."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from fairness.assessment.change import paired_changes
from fairness.assessment.criteria import Criteria
from fairness.assessment.power import excesses
from fairness.auditing.gate import judge_test_rows, judged_outputs
from fairness.auditing.movement import measure_movement
from fairness.auditing.preparation import Splits
from fairness.auditing.splits import why_test_rows_may_be_seen
from fairness.config.schema import Costs
from fairness.data.arrays import Array, Floats
from fairness.data.cohort import Cohort
from fairness.data.values import value_key
from fairness.errors import listing
from fairness.model.served import Model
from fairness.promotion.compliance import dropped_features, unmet_mitigation, uses_too_much, why_another_question
from fairness.promotion.provenance import Provenance
from fairness.results.audit import AuditResult, ChampionComparison, LimitChange
from fairness.results.base import Verdict
from fairness.training.objectives import measurably_lower
from fairness.training.selection import CONTRADICTION

# The share of decisions that may differ in what is still the same model. Another release, or a limit that was barely
# touched, picks another point of the same curve. On other data it is another model soonest, or a steady learner could
# never replace one that was rolled back.
MOST_CHANGED_BY_SAME_RECIPE = 0.15
MOST_CHANGED_ON_SAME_DATA = 0.02
MOST_CHANGED_ON_OTHER_DATA = 0.005
SAME_LIMIT = 0.1  # of the limit
SAME_NUMBER = 0.02  # of the predictions' standard deviation


@dataclass(frozen=True)
class Champion:
    """The version in service: its number, its URI, its model, and the audit that trained it."""

    version: str
    uri: str
    model: Model
    audit: AuditResult
    since: str = ""  # the id of the decision that put it in service
    provenance: Provenance = field(default_factory=Provenance)


def with_recorded_caps(criteria: Criteria, audit: AuditResult) -> Criteria:
    """Fix a regression's caps and ranges where an audit did: those of new rows would rise with their errors."""
    criteria = replace(criteria, scale=audit.winner.assessment.scale)
    declared = {item.loss_cap for item in audit.settings.require}
    capped = [finding for finding in audit.winner.assessment.constraints if finding.loss_cap is not None]
    # The error whose loss is each cap. The least is the audit's own, since a cap may have been raised above a limit.
    errors = [
        finding.loss_cap ** (0.5 if finding.loss == "squared" else 1)
        for finding in [finding for finding in capped if finding.loss_cap not in declared] or capped
        if finding.loss_cap
    ]
    return replace(criteria, loss_caps={"squared": min(errors) ** 2, "absolute": min(errors)}) if errors else criteria


def champion_verdict(splits: Splits, audit: AuditResult, champion: Champion) -> Verdict:
    """Judge the champion on the test rows of an `audit`, just as that audit judged its own candidates."""
    criteria = with_recorded_caps(splits.development.criteria, audit)
    outputs_on = partial(_champion_outputs, champion, audit)

    def scores_on(rows: Cohort) -> Floats:
        return champion.model.scorer.score(champion.model.inputs(rows.frame))

    developed = criteria.task.evidence(splits.development_rows, outputs_on(splits.development_rows))
    contradicted = [excess > CONTRADICTION for excess in excesses(developed, criteria.limits)]
    return judge_test_rows(splits, outputs_on, scores_on, criteria, contradicted).verdict


def compare_models(splits: Splits, challenger: Model, audit: AuditResult, champion: Champion) -> ChampionComparison:
    """Score both models under the config of the challenger's `audit`, or say why that cannot be.

    The rows are its test rows, less those that the champion's split did not hold out.
    """
    config = audit.settings
    comparison = ChampionComparison(version=champion.version, model_uri=champion.uri, problem=None)
    if problem := _why_uncomparable(champion.audit, audit):
        return comparison.but(problem=problem)
    if audit.given_model:  # a later promotion splits the rows without running that model
        as_given = challenger.unmitigated or challenger.rule
        splits = splits.sampled_by(lambda rows: as_given.predict(challenger.inputs(rows.frame)))
    every, splits = splits, splits.unseen_by(champion.audit.data.split)
    test, objective = splits.test, splits.test_objective
    try:
        held = _in_codes_of(audit, champion.audit, champion.model.decide(test.frame))
        verdict = champion_verdict(splits, audit, champion)
        # Having fewer rows than its challenger is no lapse.
        if verdict == "inconclusive" and every is not splits and champion_verdict(every, audit, champion) == "pass":
            verdict = "pass"
    except Exception:  # also an estimator's own, such as for a missing value; its text can quote a cell
        columns = {value_key(name) for name in test.frame.columns}
        missing = [column.name for column in champion.model.interface.columns if value_key(column.name) not in columns]
        cause = f"they lack the column {missing[0]!r}" if missing else "a column holds values that it cannot take"
        return comparison.but(problem=f"it cannot score the new rows: {cause}")
    offered = challenger.decide(test.frame)
    costs = [objective.costs(test.labels, outputs) for outputs in (held, offered)]
    criteria, rows = splits.development.criteria, splits.gate
    if config.answer_kind == "decisions":
        before, after = (each.decide(rows.frame) != criteria.adverse for each in (champion.model, challenger))
        shares = [float(np.average(each, weights=rows.mass)) for each in (before, after)]
        comparison = comparison.but(
            favourable_shares=shares, gained=int((after & ~before).sum()), lost=int((before & ~after).sum())
        )
    else:
        answers = _champion_outputs(champion, audit, rows), _outputs(challenger, audit, rows)
        comparison = comparison.but(movement=measure_movement(rows, *answers, criteria))
    return comparison.but(
        rows=len(test.labels),
        changes=_changes(splits, challenger, audit, champion),
        metric=objective.metric,
        champion_score=objective.scores(test.labels, held).scores[objective.metric],
        challenger_score=objective.scores(test.labels, offered).scores[objective.metric],
        champion_is_better=measurably_lower(costs[0], costs[1], test.clusters, config.confidence),
        champion_verdict=verdict,
        champion_uses_too_much=uses_too_much(champion.audit, config),
        champion_uses_dropped=dropped_features(champion.audit, config),
        champion_breaks=unmet_mitigation(champion.audit, config),
        may_have_seen_rows=why_test_rows_may_be_seen(champion.audit.data.split, splits.summary.split),
    )


def _changes(splits: Splits, challenger: Model, audit: AuditResult, champion: Champion) -> list[LimitChange]:
    """They are only ever written, so those that depend on fewer than `min_cell` people are left out."""
    rows, criteria = splits.gate, with_recorded_caps(splits.development.criteria, audit)
    offered, held = _outputs(challenger, audit, rows), _champion_outputs(champion, audit, rows)
    changes = paired_changes(rows, offered, held, criteria, criteria.limits, "champion")
    return [
        LimitChange.model_validate({**vars(limit), "change": change})
        for limit, change in zip(criteria.limits, changes, strict=True)
        if change and change.fewest_people >= criteria.min_cell
    ]


def _outputs(model: Model, audit: AuditResult, rows: Cohort) -> Array:
    return judged_outputs(model.rule, model.inputs(rows.frame), audit.given_model is not None)


def _champion_outputs(champion: Champion, audit: AuditResult, rows: Cohort) -> Array:
    return _in_codes_of(audit, champion.audit, _outputs(champion.model, champion.audit, rows))


def _why_uncomparable(earlier: AuditResult, audit: AuditResult) -> str | None:
    if problem := why_another_question(earlier.settings, audit.settings):
        return problem
    known = set(map(value_key, audit.data.classes))
    gone = [name for name in earlier.data.classes if value_key(name) not in known]
    return f"it has classes that the data now lacks: {listing(gone)}" if gone else None


def _in_codes_of(audit: AuditResult, earlier: AuditResult, outputs: Array) -> Array:
    """The data may have gained a class since the `earlier` audit, which shifts the codes."""
    if not audit.data.classes:
        return outputs
    keys = list(map(value_key, audit.data.classes))
    return np.take([*(keys.index(value_key(name)) for name in earlier.data.classes), -1], outputs)


def decides_alike(splits: Splits, challenger: Model, audit: AuditResult, earlier: Champion) -> bool:
    """Say whether the winner of `audit` is an `earlier` model over again, by their decisions on its test rows."""
    if _why_uncomparable(earlier.audit, audit):
        return False
    try:
        theirs: Array = _in_codes_of(audit, earlier.audit, earlier.model.decide(splits.gate.frame)).astype(float)
    except Exception:  # it needs columns or values that these rows lack, so it is another model
        return False
    ours = challenger.decide(splits.gate.frame).astype(float)
    changed = float(np.mean(np.abs(ours - theirs) > SAME_NUMBER * ours.std()))
    if earlier.audit.data.digest != audit.data.digest:
        return changed <= MOST_CHANGED_ON_OTHER_DATA
    if _same_recipe(earlier.audit, audit):
        return changed <= MOST_CHANGED_BY_SAME_RECIPE
    return changed <= MOST_CHANGED_ON_SAME_DATA


def _same_recipe(first: AuditResult, second: AuditResult) -> bool:
    """The same features, learner and mitigation, under nearly the same limits."""
    old, new = first.settings, second.settings

    def recipe(audit: AuditResult) -> tuple[object, ...]:
        mitigation = audit.settings.mitigation  # its guards only pick another point of the same curve
        objective = mitigation.objective if isinstance(mitigation.objective, Costs) else audit.objective
        way = mitigation.methods, mitigation.sensitive_use, mitigation.select_share
        return audit.data.features, audit.settings.model, objective, way

    if recipe(first) != recipe(second):
        return False
    if first.given_model != second.given_model or len(old.require) != len(new.require):
        return False
    return all(
        before.with_limit(after.limit) == after and abs(after.limit - before.limit) <= SAME_LIMIT * before.limit
        for before, after in zip(old.requirements, new.requirements, strict=True)
    )
