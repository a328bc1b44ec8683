"""Fit a draft to the team's own model: a fitted one, a column of scores, or a pipeline that takes raw columns."""

from collections.abc import Sequence
from dataclasses import replace

from fairness.auditing.fitted import columns_of
from fairness.config.schema import BUILT_IN_KINDS, MitigationConfig, ModelConfig
from fairness.constraints import SensitiveUse
from fairness.data.reading import Table
from fairness.drafting.features import Roles
from fairness.drafting.writing import Lines, quoted
from fairness.model.original import Original


def takes_raw_columns(model: ModelConfig | None) -> bool:
    """Return whether the model prepares its own inputs, so that no guess may recode a column on its way there."""
    return model is not None and (model.uri is not None or model.inputs == "raw")


def inputs_of(fetched: Original | None, table: Table, candidates: Sequence[str]) -> list[str]:
    """Return the columns that a fitted model reads. One that names none is taken to read the `candidates`."""
    return list(columns_of(fetched, table, candidates)[0]) if fetched else []


def keeping(roles: Roles, inputs: Sequence[str]) -> Roles:
    """Return the roles for a model that prepares its own columns and cannot do without its `inputs`."""
    needed = {name: reason for name, reason in roles.drop.items() if name in inputs}
    if roles.id in inputs:
        needed[str(roles.id)] = "seems to be an id"
    doubts = {name: f"CHECK: the model reads it, but {why.removeprefix('CHECK: ')}" for name, why in needed.items()}
    return replace(
        roles,
        id=None if roles.id in inputs else roles.id,
        drop={name: reason for name, reason in roles.drop.items() if name not in inputs},
        doubtful=roles.doubtful | doubts,
        categorical={},
    )


def repair_of(reads_sensitive: bool, has_features: bool, regression: bool) -> MitigationConfig:
    """Return how a model that is never refitted can be repaired, with the least use of the sensitive columns."""
    use: SensitiveUse = "prediction" if reads_sensitive or not (has_features or regression) else "inferred"
    return MitigationConfig(methods=() if regression else ("frontier",), sensitive_use=use)


def write_model(lines: Lines, model: ModelConfig) -> None:
    """Add the `model` section."""
    lines.add("\nmodel:")
    if model.uri:
        lines.add(f"  uri: {quoted(model.uri)}", "never refitted; loading it runs its code")
    elif model.score:
        lines.add(f"  score: {quoted(model.score)}", "higher means more positive")
    else:
        lines.add(f"  kind: {quoted(model.kind)}", f"{', '.join(BUILT_IN_KINDS)}, or an estimator's import path")
    if model.inputs == "raw":
        lines.add("  inputs: raw", "it gets the named columns as a DataFrame")
    if model.threshold is not None:
        lines.add(f"  threshold: {quoted(model.threshold)}", "today's cut-off")
    elif model.is_given:
        lines.add("  # threshold: 0.5", "today's cut-off, if it is another")


def write_repair(lines: Lines, repair: MitigationConfig) -> None:
    """Add the methods and the level of `repair_of`."""
    if not repair.methods:
        lines.add("  methods: []", "a fitted regressor is assessed, not repaired")
    else:
        lines.add(f"  methods: {quoted(repair.methods)}", "the other methods need retraining")
    if repair.sensitive_use == "prediction":
        lines.add("  sensitive_use: prediction", "CHECK: the model reads a person's group; some law forbids that")
    elif repair.methods:
        lines.add(
            "  sensitive_use: inferred", "CHECK: the repair may estimate a person's group; some law restricts that"
        )
