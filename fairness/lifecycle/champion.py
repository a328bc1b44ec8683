"""Judge a model that was trained earlier, and set it against a challenger on the same test rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairness.assessment.criteria import Criteria
from fairness.assessment.engine import assess_observations
from fairness.assessment.observations import Observations
from fairness.auditing.preparation import Splits
from fairness.config.schema import Config
from fairness.constraints import SENSITIVE_USES, Requirement
from fairness.data.groups import Groupings
from fairness.data.splits import why_test_rows_may_be_seen
from fairness.data.values import match_column, value_key
from fairness.model.served import Model
from fairness.results.assessment import Assessment, Finding
from fairness.results.audit import AuditResult, ChampionComparison
from fairness.training.objectives import measurably_lower


@dataclass(frozen=True)
class Champion:
    """The version in service: its number, its URI, its model, and the audit that trained it."""

    version: str
    uri: str
    model: Model
    audit: AuditResult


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


def assess_again(
    observations: Observations, groupings: Groupings, criteria: Criteria, audit: AuditResult
) -> Assessment:
    """Assess a model on rows other than those of its `audit`.

    A regression loss is capped where the audit capped it: a cap taken from these rows would rise with their errors.
    """
    capped = [finding for finding in audit.winner.assessment.constraints if finding.loss_cap is not None]
    if not capped:
        return assess_observations(observations, groupings, criteria)
    requirements = tuple(_with_recorded_cap(item, capped) for item in criteria.requirements)
    # The error whose loss is the recorded cap, for the losses that have no cap of their own.
    error = np.array([capped[0].loss_cap]) ** (0.5 if capped[0].loss == "squared" else 1)
    labels = np.full(len(observations.outputs), np.nan) if observations.labels is None else observations.labels
    observations = replace(observations, labels=labels, reference_errors=error)
    return assess_observations(observations, groupings, replace(criteria, requirements=requirements))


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
        champion_score=objective.score(test.labels, held),
        challenger_score=objective.score(test.labels, offered),
        champion_is_better=measurably_lower(costs[0], costs[1], test.people, criteria.confidence),
        champion_verdict=assess_again(gate.observe(at_gate), gate.groupings, criteria, audit).verdict,
        champion_uses_too_much=uses_too_much(champion.audit, config),
        champion_uses_dropped=features_among(champion.audit, config.data.drop),
        may_have_seen_rows=why_test_rows_may_be_seen(champion.audit.data.split, audit.data.split),
    )
