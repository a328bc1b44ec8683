"""Judge a model that was trained earlier, and set it against a challenger on the same test rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fairness.assessment.engine import Criteria, Groupings, assess_evidence
from fairness.assessment.evidence import Decisions, Predictions
from fairness.auditing.preparation import Splits
from fairness.config.schema import SENSITIVE_USES, Config
from fairness.constraints import Requirement
from fairness.data.arrays import Array, Ints
from fairness.data.splits import why_test_rows_may_be_seen
from fairness.data.values import match_column, value_key
from fairness.model.served import Model
from fairness.results.assessment import Assessment
from fairness.results.audit import Result, winner_of
from fairness.training.objectives import measurably_lower


def config_of(audit: Result) -> Config:
    return Config.model_validate(audit["config"])


def why_another_question(trained: Config, now: Config) -> str | None:
    """Why a model trained under one config cannot be judged by the labels of the other, if it cannot."""

    def question(config: Config) -> dict[str, Any]:
        positive = {value_key(value) for value in config.data.positive or ()}
        return {"task": config.task, "data.label": value_key(config.data.label), "data.positive": positive}

    changed = [key for key, value in question(trained).items() if question(now)[key] != value]
    return f"it was trained with another {' and '.join(changed)}" if changed else None


def uses_too_much(audit: Result, config: Config) -> bool:
    allowed = SENSITIVE_USES.index(config.mitigation.sensitive_use)
    # A column that has since been declared sensitive is an input of the model.
    use = "prediction" if features_among(audit, config.data.sensitive) else winner_of(audit)["sensitive_use"]
    return SENSITIVE_USES.index(use) > allowed


def features_among(audit: Result, names: Sequence[str]) -> list[str]:
    features = audit["data"]["features"]
    return [found for name in names if (found := match_column(name, features)) is not None]


def assess_again(
    labels: Array | None, outputs: Array, people: Ints | None, groupings: Groupings, criteria: Criteria, audit: Result
) -> Assessment:
    """A regression loss is capped where `audit` capped it: a cap taken from these rows would rise with their errors."""
    findings = winner_of(audit)["assessment"]["constraints"]
    capped = [finding for finding in findings if finding["loss_cap"] is not None]
    if not capped:
        return assess_evidence(Decisions(labels, outputs, people), groupings, criteria)
    requirements = tuple(_with_recorded_cap(item, capped) for item in criteria.requirements)
    # The error whose loss is the recorded cap, for the losses that have no cap of their own.
    error = capped[0]["loss_cap"] ** (0.5 if capped[0]["loss"] == "squared" else 1)
    known = np.full(len(outputs), np.nan) if labels is None else labels
    evidence = Predictions(known, outputs, people, np.array([error]))
    return assess_evidence(evidence, groupings, replace(criteria, requirements=requirements))


def _with_recorded_cap(item: Requirement, findings: Sequence[Mapping[str, Any]]) -> Requirement:
    fitting = [
        finding["loss_cap"]
        for finding in findings
        if (finding["loss"], tuple(finding["by"]), finding["limit"]) == (item.loss or "squared", item.by, item.limit)
    ]
    return item if item.loss_cap or not fitting else item.model_copy(update={"loss_cap": fitting[0]})


def compare_models(
    splits: Splits, config: Config, challenger: Model, audit: Result, champion: Model, champion_audit: Result
) -> dict[str, Any]:
    """Both on the test rows of the challenger's `audit`, under its `config`. Holds `problem` if that cannot be done."""
    if problem := why_another_question(config_of(champion_audit), config):
        return {"problem": problem}
    test, gate = splits.test, splits.gate
    objective, criteria = splits.development.objective, splits.development.criteria
    try:
        held = champion.decide(test.frame)
        at_gate = held if gate is test else champion.decide(gate.frame)
    except Exception:  # also an estimator's own, such as for a missing value; its text can quote a cell
        columns = {value_key(name) for name in test.frame.columns}
        missing = [column.name for column in champion.interface.columns if value_key(column.name) not in columns]
        cause = f"they lack the column {missing[0]!r}" if missing else "a column holds values that it cannot take"
        return {"problem": f"it cannot score the new rows: {cause}"}
    offered = challenger.decide(test.frame)
    verdict = assess_again(gate.labels, at_gate, gate.people, gate.groupings, criteria, audit).verdict
    costs = [objective.costs(test.labels, outputs) for outputs in (held, offered)]
    return {
        "problem": None,
        "rows": len(test.labels),
        "metric": objective.metric,
        "champion_score": objective.score(test.labels, held),
        "challenger_score": objective.score(test.labels, offered),
        "champion_is_better": measurably_lower(costs[0], costs[1], test.people, criteria.confidence),
        "champion_verdict": verdict,
        "champion_uses_too_much": uses_too_much(champion_audit, config),
        "champion_uses_dropped": features_among(champion_audit, config.data.drop),
        "may_have_seen_rows": why_test_rows_may_be_seen(champion_audit["data"]["split"], audit["data"]["split"]),
    }
