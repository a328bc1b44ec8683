"""Judge a model that was trained earlier, and set it against a challenger on the same test rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fairness.assessment.criteria import Criteria
from fairness.assessment.engine import assess_observations
from fairness.assessment.observations import Observations
from fairness.auditing.preparation import Splits
from fairness.auditing.settings import guards_of
from fairness.config.schema import Config
from fairness.constraints import SENSITIVE_USES, Requirement
from fairness.data.arrays import Array
from fairness.data.groups import Groupings
from fairness.data.splits import why_test_rows_may_be_seen
from fairness.data.values import match_column, value_key
from fairness.lifecycle.provenance import Provenance
from fairness.model.served import Model
from fairness.results.assessment import Assessment, Finding
from fairness.results.audit import AuditResult, ChampionComparison
from fairness.training.objectives import measurably_lower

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


def why_another_question(trained: Config, now: Config) -> str | None:
    """Say why a model trained under one config cannot be judged by the labels of the other, if it cannot."""

    def question(config: Config) -> dict[str, object]:
        positive = {value_key(value) for value in config.data.positive or ()}
        return {"task": config.task, "data.label": value_key(config.data.label), "data.positive": positive}

    changed = [key for key, value in question(trained).items() if question(now)[key] != value]
    return f"it was trained with another {' and '.join(changed)}" if changed else None


def uses_too_much(audit: AuditResult, config: Config) -> bool:
    """Say whether an audit's winner uses the sensitive columns more than `config` allows."""
    allowed = SENSITIVE_USES.index(config.mitigation.sensitive_use)
    # A column that has since been declared sensitive is an input of the model.
    use = "prediction" if features_among(audit, config.data.sensitive) else audit.winner.sensitive_use
    return SENSITIVE_USES.index(use) > allowed


def features_among(audit: AuditResult, names: Sequence[str]) -> list[str]:
    """Return those of the columns `names` that are features of an audit's models."""
    features = audit.data.features
    return [found for name in names if (found := match_column(name, features)) is not None]


def dropped_features(audit: AuditResult, config: Config) -> list[str]:
    """Return the features of an audit's models that `config` no longer allows as features."""
    data = config.data
    return features_among(audit, [*data.drop, *filter(None, (data.time, data.weight))])


def unmet_mitigation(audit: AuditResult, config: Config) -> list[str]:
    """Return the guards, capacity or cut-off of `config` that an audit's winner does not keep, each as a clause.

    A guard that the audit kept on its development rows is met. A stricter one is judged on its test rows.
    """
    winner, mitigation, audited = audit.winner, config.mitigation, audit.settings
    drop = audit.baseline.scores[audit.objective] - winner.scores[audit.objective]
    if audit.objective in ("cost", "loss"):
        drop = -drop
    then = audit.config.get("mitigation", {})  # as recorded: an earlier release kept no guard
    unmet = [
        broken.note
        for broken in guards_of(mitigation).broken(winner.drawn_share, drop, winner.impact.levelling_down)
        if not _was_kept(then.get(broken.guard), getattr(mitigation, broken.guard))
    ]
    if mitigation.select_share and mitigation.select_share != audited.mitigation.select_share:
        unmet.append(f"it was not made for select_share {mitigation.select_share:g}")
    # Another model has a scale of its own, so only the same one's cut-off can be compared.
    same_scale = all(getattr(audited.model, key) == getattr(config.model, key) for key in ("kind", "uri", "score"))
    if same_scale and config.model.threshold not in (None, audited.model.threshold):
        unmet.append(f"it was not made for model.threshold {config.model.threshold:g}")
    return unmet


def _was_kept(then: float | str | None, now: float | str) -> bool:
    if then is None or isinstance(then, str) or isinstance(now, str):
        return then == now
    return then <= now


def assess_again(
    observations: Observations, groupings: Groupings, criteria: Criteria, audit: AuditResult
) -> Assessment:
    """Assess a model on rows other than those of its `audit`."""
    observations, criteria = with_recorded_caps(observations, criteria, audit)
    return assess_observations(observations, groupings, criteria)


def with_recorded_caps(
    observations: Observations, criteria: Criteria, audit: AuditResult
) -> tuple[Observations, Criteria]:
    """Cap a regression loss where the audit capped it: a cap taken from new rows would rise with their errors."""
    capped = [finding for finding in audit.winner.assessment.constraints if finding.loss_cap is not None]
    if not capped:
        return observations, criteria
    requirements = tuple(_with_recorded_cap(item, capped) for item in criteria.requirements)
    # The error whose loss is the recorded cap, for the losses that have no cap of their own.
    error = np.array([capped[0].loss_cap]) ** (0.5 if capped[0].loss == "squared" else 1)
    labels = np.full(len(observations.outputs), np.nan) if observations.labels is None else observations.labels
    observations = replace(observations, labels=labels, reference_errors=error)
    return observations, replace(criteria, requirements=requirements)


def _with_recorded_cap(item: Requirement, findings: Sequence[Finding]) -> Requirement:
    fitting = [
        finding.loss_cap
        for finding in findings
        if (finding.loss, tuple(finding.by), finding.limit) == (item.loss or "squared", item.by, item.limit)
    ]
    return item if item.loss_cap or not fitting else item.model_copy(update={"loss_cap": fitting[0]})


def compare_models(splits: Splits, challenger: Model, audit: AuditResult, champion: Champion) -> ChampionComparison:
    """Score both models on the test rows of the challenger's `audit`, under its config, or say why that cannot be."""
    config = audit.settings
    comparison = ChampionComparison(version=champion.version, model_uri=champion.uri, problem=None)
    if problem := why_another_question(champion.audit.settings, config):
        return comparison.but(problem=problem)
    test, gate = splits.test, splits.gate
    objective, criteria = splits.test_objective, splits.development.criteria
    try:
        held = champion.model.decide(test.frame)
        at_gate = held if gate is test else champion.model.decide(gate.frame)
    except Exception:  # also an estimator's own, such as for a missing value; its text can quote a cell
        columns = {value_key(name) for name in test.frame.columns}
        missing = [column.name for column in champion.model.interface.columns if value_key(column.name) not in columns]
        cause = f"they lack the column {missing[0]!r}" if missing else "a column holds values that it cannot take"
        return comparison.but(problem=f"it cannot score the new rows: {cause}")
    offered = challenger.decide(test.frame)
    costs = [objective.costs(test.labels, outputs) for outputs in (held, offered)]
    return comparison.but(
        rows=len(test.labels),
        metric=objective.metric,
        champion_score=objective.scores(test.labels, held).scores[objective.metric],
        challenger_score=objective.scores(test.labels, offered).scores[objective.metric],
        champion_is_better=measurably_lower(costs[0], costs[1], test.people, criteria.confidence),
        champion_verdict=assess_again(gate.observe(at_gate), gate.groupings, criteria, audit).verdict,
        champion_uses_too_much=uses_too_much(champion.audit, config),
        champion_uses_dropped=dropped_features(champion.audit, config),
        champion_breaks=unmet_mitigation(champion.audit, config),
        may_have_seen_rows=why_test_rows_may_be_seen(champion.audit.data.split, audit.data.split),
    )


def decides_alike(splits: Splits, challenger: Model, audit: AuditResult, earlier: Champion) -> bool:
    """Say whether the winner of `audit` is an `earlier` model over again, by their decisions on its test rows."""
    if why_another_question(earlier.audit.settings, audit.settings):
        return False
    try:
        theirs: Array = earlier.model.decide(splits.gate.frame).astype(float)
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
    if (first.data.features, old.model, old.mitigation) != (second.data.features, new.model, new.mitigation):
        return False
    if first.given_model != second.given_model or len(old.require) != len(new.require):
        return False
    return all(
        before.with_limit(after.limit) == after and abs(after.limit - before.limit) <= SAME_LIMIT * before.limit
        for before, after in zip(old.requirements, new.requirements, strict=True)
    )
