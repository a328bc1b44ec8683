"""Whether the winner of an earlier audit keeps to the config that is now in force, judged from its record."""

from collections.abc import Sequence

from fairness.auditing.settings import guards_of
from fairness.config.schema import Config
from fairness.constraints import SENSITIVE_USES
from fairness.data.values import match_column, value_key
from fairness.results.audit import AuditResult
from fairness.results.movement import Movement
from fairness.training.guards import Volume


def why_another_question(trained: Config, now: Config) -> str | None:
    """Say why a model trained under one config cannot be judged by the labels of the other, if it cannot."""

    def question(config: Config) -> dict[str, object]:
        positive = {value_key(value) for value in config.data.positive or ()}
        return {
            "task": config.task,
            "data.label": value_key(config.data.label),
            "data.positive": positive,
            "data.order": list(map(value_key, config.data.order or ())),
            "number of cut-offs in model.threshold": len(config.bands),
        }

    changed = [key for key, value in question(trained).items() if question(now)[key] != value]
    return f"it was trained with another {' and '.join(changed)}" if changed else None


def uses_too_much(audit: AuditResult, config: Config) -> bool:
    """Say whether an audit's winner uses the sensitive columns more than `config` allows."""
    allowed = SENSITIVE_USES.index(config.mitigation.sensitive_use)
    # A column that has since been declared sensitive is an input of the model.
    sensitive = [*config.data.sensitive, *config.data.probability_columns]
    use = "prediction" if features_among(audit, sensitive) else audit.winner.sensitive_use
    return SENSITIVE_USES.index(use) > allowed


def features_among(audit: AuditResult, names: Sequence[str]) -> list[str]:
    """Return those of the columns `names` that are features of an audit's models."""
    features = audit.data.features
    return [found for name in names if (found := match_column(name, features)) is not None]


def dropped_features(audit: AuditResult, config: Config) -> list[str]:
    """Return the features of an audit's models that `config` no longer allows as features."""
    data = config.data
    return features_among(audit, [*data.drop, *filter(None, (data.time, data.weight, data.count))])


def unmet_mitigation(audit: AuditResult, config: Config) -> list[str]:
    """Return the guards, capacity or cut-off of `config` that an audit's winner does not keep, each as a clause.

    A guard that the audit kept on its development rows is met. A stricter one is judged on its test rows.
    """
    winner, mitigation, audited = audit.winner, config.mitigation, audit.settings
    drop = audit.baseline.scores[audit.objective] - winner.scores[audit.objective]
    if audit.objective in ("cost", "loss"):
        drop = -drop
    then = audit.config.get("mitigation", {})  # as recorded: an earlier release kept no guard
    before, after = (each.assessment.overall.selection_rate for each in (audit.baseline, winner))
    volumes = [] if before is None or after is None else [Volume(before, after)]
    if winner.assessment.positive_is == "adverse":
        volumes = [Volume(1 - each.before, 1 - each.after) for each in volumes]
    if audit.movement:
        volumes = _volumes(audit.movement)
    unmet = [
        broken.note
        for broken in guards_of(mitigation).broken(winner.drawn_share, drop, volumes, winner.impact.levelling_down)
        if not _was_kept(then.get(broken.guard), getattr(mitigation, broken.guard))
    ]
    if mitigation.select_share and mitigation.select_share != audited.mitigation.select_share:
        unmet.append(f"it was not made for select_share {mitigation.select_share:g}")
    # Another model has a scale of its own, so only the same one's cut-off can be compared.
    same_scale = all(getattr(audited.model, key) == getattr(config.model, key) for key in ("kind", "uri", "score"))
    if same_scale and config.task == "classification" and config.model.threshold not in (None, audited.model.threshold):
        unmet.append(f"it was not made for model.threshold {', '.join(f'{each:g}' for each in config.model.cut_offs)}")
    return unmet


def _volumes(movement: Movement) -> list[Volume]:
    moved = {None: movement.mean} if movement.mean else dict(zip(movement.answers, movement.shares, strict=True))
    return [Volume(each.before or 0.0, each.after or 0.0, name, movement.scale) for name, each in moved.items()]


def _was_kept(then: float | str | None, now: float | str) -> bool:
    if then is None or isinstance(then, str) or isinstance(now, str):
        return then == now
    return then <= now
