"""Examine a fitted model on a table: type its columns, read its answers, and run the checks."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from fairness.auditing.cohorts import LabelColumn
from fairness.auditing.own_model.checks import NOTABLY_UNKNOWN, check_alone, check_expected, known_shares
from fairness.auditing.own_model.columns import Input, frame_of, read_inputs
from fairness.auditing.own_model.outputs import Outputs, read_outputs
from fairness.auditing.own_model.trials import (
    Accepted,
    better_reading,
    differ,
    first_accepted,
    typical_size,
    with_dependencies,
)
from fairness.config.schema import Config
from fairness.data.arrays import Floats
from fairness.data.reading import Table
from fairness.data.values import find_column
from fairness.errors import InputError, ModelCallError, listing
from fairness.model.failures import where_it_fails
from fairness.model.input_column import InputColumn
from fairness.model.original import Original, versions_in_words
from fairness.results.model_checks import ModelChecks


@dataclass(frozen=True)
class Examined:
    """How a team's own model is called, what was checked, and what the reader of the audit should know."""

    columns: tuple[InputColumn, ...]
    checks: ModelChecks
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def examine_fitted(
    original: Original, table: Table, names: Mapping[str, str], label: LabelColumn, config: Config
) -> tuple[Examined, Outputs]:
    """Try the model on every row, and raise InputError unless it can be judged exactly.

    `names` has its own name for each column of the table that it takes.
    """
    model, predict = config.model, partial(original.call, "predict")
    inputs = read_inputs(table, names, list(names), config, original.facts)
    excused = [find_column(name, names, "model.new_values") for name in model.new_values]
    try:
        accepted = first_accepted(inputs, config.data, predict)
    except ModelCallError as error:
        known_shares(inputs, excused)  # which is the likelier cause, and the clearer message
        raise _refusal(original, inputs, error) from None
    # Scores that match production's prove the inputs right, however odd those look.
    shares = known_shares(accepted.inputs, None if model.expect else excused)
    outputs = read_outputs(original, accepted.frame, accepted.answer, label, config)
    score, agreement = partial(outputs.carried.scores, original), partial(_agreement, table, label, config)
    better, unsettled = better_reading(accepted.inputs, outputs.judged, score, agreement)
    if changed := [new.source.name for new, old in zip(better, accepted.inputs, strict=True) if new is not old]:
        note = (
            f"The model is clearly more accurate with the codes and the words such as NA in {listing(changed)} read "
            "the other way, as text or as blank, so it gets them so."
        )
        accepted = Accepted(better, frame := frame_of(better), predict(frame), [*accepted.notes, note])
        outputs = read_outputs(original, accepted.frame, accepted.answer, label, config)
    score, scores = partial(outputs.carried.scores, original), outputs.judged

    served, by_code = with_dependencies(accepted.inputs, accepted.frame, score)
    guessed = [each.source.name for each in by_code if not each.has_own_categories]
    if guessed and not model.expect:
        raise InputError(
            f"The model {original.uri} goes by the codes of the categories in {listing(guessed)}, and does not say "
            "which they were, as XGBoost before 3.1 does not. Give a Parquet file or a frame whose columns have the "
            "categories of training, or prove their sorted order with model.expect."
        )
    frame = accepted.frame
    if any(each.column.categories and each.column.categories.is_open for each in served):
        frame = frame_of(served)
        if differ(score(frame), scores, typical_size(scores)).any():  # it minds the codes of rare ones after all
            served, frame = _with_categories_of(accepted.inputs, served), accepted.frame
    checks = ModelChecks(
        rows=len(frame),
        decisions=outputs.basis,
        rows_alone=check_alone(frame, score, scores),
        known_values=shares,
        expected_rows=_compare_with_expected(table, config, outputs, frame) if model.expect else None,
        other_versions={name: list(versions) for name, versions in original.other_versions.items()},
    )
    examined = Examined(
        tuple(each.column for each in served),
        checks,
        tuple(accepted.notes),
        _warnings(original, checks, by_code, unsettled, config),
    )
    return examined, outputs


def _agreement(table: Table, label: LabelColumn, config: Config, scores: Floats) -> Floats:
    """For each row, how well its score agrees with production's if there are any, or else with its label."""
    name = config.model.expect and find_column(config.model.expect, table.frame.columns, "model.expect")
    if name and not label.classes and table.formats[name].kind == "number" and table.frame[name].nunique() > 2:
        return np.asarray(-np.abs(scores - table.frame[name].to_numpy(dtype=float, na_value=np.nan)))
    ranks = pd.Series(label.values).where(config.task_kind.has_label(label.values)).rank()
    return np.asarray(pd.Series(scores).rank() * (ranks - ranks.mean()))


def _with_categories_of(accepted: list[Input], served: list[Input]) -> list[Input]:
    return [each.but(categories=first.column.categories) for first, each in zip(accepted, served, strict=True)]


def _refusal(original: Original, inputs: list[Input], error: ModelCallError) -> InputError:
    where = where_it_fails(partial(original.call, "predict"), frame_of(inputs))
    remedy = "Give the columns as your own code gives them to it; a frame or a Parquet file keeps their types."
    if texts := [each.source.name for each in inputs if each.is_text and each.source.format.kind != "text"]:
        remedy += f" It gets {listing(texts)} as text, as pandas reads that."
    return InputError(f"The model {original.uri} cannot score {where}: {str(error).rstrip('.')}. {remedy}", error.cells)


def _compare_with_expected(table: Table, config: Config, outputs: Outputs, frame: pd.DataFrame) -> int:
    """A column of two values, or any for `task: multiclass`, holds decisions."""
    name = find_column(config.model.expect or "", table.frame.columns, "model.expect")
    column, own = table.frame[name], outputs.scores
    expected: Floats
    if outputs.decider and (own is None or outputs.decider.classes or column.nunique() <= 2):
        decider = outputs.decider.model_copy(update={"columns": ()})
        expected, own = decider.read({name: column.to_numpy(dtype=object)}), outputs.decisions
    elif outputs.carried.classes:
        raise InputError("model.expect compares classes, and the model gives only their chances. Leave it out.")
    elif table.formats[name].kind == "number":
        expected = column.to_numpy(dtype=float, na_value=np.nan)
    else:
        raise InputError(f"model.expect: the column {name!r} must hold the model's scores as numbers. Name another.")
    assert own is not None
    return check_expected(name, expected, own, frame)


def _warnings(
    original: Original, checks: ModelChecks, by_code: list[Input], unsettled: list[str], config: Config
) -> tuple[str, ...]:
    if checks.expected_rows:
        return ()
    warnings = [
        f"The model was not fitted on the values that {each.unknown:.1%} of the rows have in {each.column!r}. Check "
        "that your own code gives it those too; model.expect would prove that."
        for each in checks.known_values
        if each.unknown > NOTABLY_UNKNOWN and each.column not in config.model.new_values
    ]
    if unsettled:
        warnings.append(
            "The scores depend on whether codes such as 01, or words such as NA, are read as text in "
            f"{listing(unsettled)}, and nothing shows which your code does. Prove it with model.expect, or give a "
            "frame or a Parquet file."
        )
    if by_code:
        warnings.append(
            f"The model goes by the codes of the categories in {listing(each.source.name for each in by_code)}. Check "
            "that they are in the order of training; model.expect would prove that."
        )
    if not original.facts.signature and not original.facts.names:
        warnings.append("The model names no columns, so it gets every feature, in the data's order. Check that order.")
    if checks.decisions == "score_only" and not config.mitigation.select_share:
        warnings.append("The model gives no decisions, so its score is cut at 0.5. Give yours as model.threshold.")
    if checks.decisions == "own_decisions" and config.model.threshold is not None:
        warnings.append("model.threshold has no effect, since the model gives no score. Remove it.")
    if original.other_versions:
        warnings.append(
            f"The model was logged with {versions_in_words(original.other_versions)}, so its scores may differ from "
            "production's. Run it with those by model.environment: own, or prove its scores with model.expect."
        )
    return tuple(warnings)
