"""Add to an audit's result what explains it. The verdict is settled by then, and no fault here can touch it."""

import logging
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np
import pandas as pd

from fairness.auditing.gate import judged_outputs
from fairness.auditing.preparation import Splits
from fairness.auditing.roles import feature_columns, group_rule, is_categorical
from fairness.auditing.settings import loss_of
from fairness.config.schema import Config
from fairness.data.arrays import Array, Floats, Ints
from fairness.data.cohort import Cohort
from fairness.data.features import Feature, UnknownValuesWarning
from fairness.data.given import is_given
from fairness.data.values import match_column
from fairness.errors import NotApplicableError
from fairness.explaining.drivers import Explained, gap_drivers
from fairness.explaining.norms import LEAST_FAVOURED, learn_norms
from fairness.explaining.rule import describe_rule
from fairness.explaining.shapley import Mixer, cells_as_given, one_row_each, reference_cells, typical_cells
from fairness.explaining.statements import wording_notes
from fairness.explaining.subgroups import LEAST_PEOPLE, Attribute, column_attribute, find_subgroups, group_attribute
from fairness.model.priced import Priced
from fairness.model.reference import Cell, Reference
from fairness.model.rules import Frontier
from fairness.model.served import Model
from fairness.results.audit import AuditResult
from fairness.results.explanation import GapDrivers, Subgroup, Unexplained
from fairness.results.notes import with_warnings
from fairness.results.rule import RuleDescription
from fairness.training.memberships import drawn_groups

logger = logging.getLogger(__name__)
T = TypeVar("T")

SCORE_ONLY = (
    "the model is a column of scores, and Evenhand cannot see how the features make them. "
    "Give the model itself as model.uri"
)
# Rows are in random order, so the first of them are a sample.
MOST_SUBGROUP_ROWS, LEAST_SUBGROUP_ROWS, MOST_SUBGROUP_CELLS = 40_000, 5000, 1_000_000
MOST_REFERENCE_ROWS = 5000


def with_explanations(
    result: AuditResult, config: Config, splits: Splits, out_of_sample: Array, baseline_scores: Floats
) -> AuditResult:
    """Return the result with its rule, drivers and subgroups, and its models with what they need to give reasons.

    `out_of_sample` are the winner's outputs on the development rows, and `baseline_scores` are out of sample too.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UnknownValuesWarning)  # the gate has read these rows, and warned
        drivers, no_drivers = _attempt(partial(_drivers, result, config, splits))
        subgroups, no_subgroups = _attempt(
            partial(_subgroups, result.model, config, splits, out_of_sample, baseline_scores)
        )
        reference, _ = _attempt(partial(_reference, config, splits, out_of_sample))
        models = {
            name: _with_reference(_with_inferred(model, splits), reference, config, splits)
            for name, model in result.models.items()
        }
        rule, no_rule = _attempt(partial(_rule, models[result.selected], config, splits))
    explained = result.but(
        candidates=[each.but(drivers=(drivers or {}).get(each.name, [])) for each in result.candidates],
        subgroups=subgroups or [],
        rule=rule,
        unexplained=Unexplained(drivers=no_drivers, subgroups=no_subgroups, rule=no_rule),
    )
    return with_warnings(explained, *wording_notes(models[result.selected])).with_models(models)


def _attempt(step: Callable[[], T]) -> tuple[T | None, str | None]:
    """A step's answer, or why there is none."""
    try:
        return step(), None
    except NotApplicableError as error:
        return None, str(error)
    except Exception as error:  # a user's model may refuse a made-up row; its message could quote the data
        logger.exception("Explaining the audit failed")
        return None, f"the computation failed with {type(error).__name__}"


def _with_inferred(model: Model, splits: Splits) -> Model:
    """A rule that estimates the groups knows them by their codes alone."""
    effects = model.rule.scorer.effects if isinstance(model.rule, Frontier) else ()
    estimated = [effect.by for effect in effects if effect.estimator is not None]
    estimated += model.rule.inferred if isinstance(model.rule, Priced) else []
    return replace(model, inferred=tuple(known for known in splits.interface.groupings if known.by in estimated))


def _rule(model: Model, config: Config, splits: Splits) -> RuleDescription:
    adverse, outcomes = splits.development.criteria.adverse, config.data.outcomes
    people = {known.by: splits.developed.groupings[known.by].codes for known in model.inferred}
    for by, memberships in splits.development.memberships.items():
        people[by] = drawn_groups(memberships)[splits.development.labelled]
    word = None if outcomes is None else outcomes.unfavourable if adverse else outcomes.favourable
    return describe_rule(model, people, adverse, word)


def _drivers(result: AuditResult, config: Config, splits: Splits) -> dict[str, list[GapDrivers]]:
    if not config.explain.drivers:
        raise NotApplicableError("explain.drivers is false")
    if config.model.score:
        raise NotApplicableError(SCORE_ONLY)
    found, rows = {}, splits.gate
    for name in dict.fromkeys((result.baseline.name, result.selected)):
        model = result.models[name]
        mixer = Mixer.of(model, rows.frame)
        inputs = mixer.inputs()
        outputs = judged_outputs(model.rule, inputs, config.model.is_given)
        explained = Explained(
            model.rule, mixer, inputs, rows, outputs, config.data.sensitive, criteria=splits.development.criteria
        )
        # As many made-up rows as the data has real ones, so that the cost keeps in step with that of training.
        found[name] = gap_drivers(explained, result.candidate(name).assessment.required, result.data.rows)
    if not any(found.values()) and any(each.value is not None for each in result.winner.assessment.required):
        raise NotApplicableError("neither calibration nor a mean within strata is split among the features")
    return found


def _subgroups(
    model: Model, config: Config, splits: Splits, out_of_sample: Array, baseline_scores: Floats
) -> list[Subgroup]:
    if not config.explain.subgroups:
        raise NotApplicableError("explain.subgroups is false")
    if config.bands:
        raise NotApplicableError("the search is for wrong answers, and a band is neither right nor wrong")
    development, criteria = splits.development, splits.development.criteria
    width = sum(not is_given(name) for name in splits.test.frame)
    most = int(np.clip(MOST_SUBGROUP_CELLS // width, LEAST_SUBGROUP_ROWS, MOST_SUBGROUP_ROWS))
    labelled = criteria.task.has_label(development.cohort.labels)  # the rows of `splits.developed`
    searchable, testable = _counted(splits.developed), _counted(splits.test)
    if not splits.summary.development_rows:  # all rows are test rows, so a third of them is kept back to confirm
        kept_back = development.folds[labelled][testable] == 0
        searchable, testable = testable[~kept_back], testable[kept_back]
    searched, held_out = splits.developed.take(searchable[:most]), splits.test.take(testable[:MOST_SUBGROUP_ROWS])
    if min(len(one_row_each(rows.clusters, len(rows.labels))) for rows in (searched, held_out)) < 3 * LEAST_PEOPLE:
        raise NotApplicableError("there are too few rows: a subgroup could point to a person")

    labels, people, weights = np.concatenate([searched.labels, held_out.labels]), None, None
    if searched.clusters is not None and held_out.clusters is not None:
        people = np.append(searched.clusters, held_out.clusters + searched.clusters.max() + 1)
    if searched.weights is not None:
        weights = np.append(searched.mass, held_out.mass)
    inputs = model.inputs(held_out.frame)
    outputs = np.concatenate([out_of_sample[searchable[:most]], model.rule.predict(inputs)])
    searched_scores = (
        out_of_sample if config.task == "regression" else _scores(config, splits, baseline_scores)[labelled]
    )
    scores = np.append(searched_scores[searchable[:most]], model.rule.score(inputs))
    confirming, attributes = np.arange(len(labels)) >= len(searched), _attributes(config, splits, searched, held_out)
    rows = Cohort(labels, people=people, weights=weights, classes=searched.classes, ordered=searched.ordered)
    return find_subgroups(attributes, rows, outputs, scores, confirming, criteria, loss_of(config))


def _scores(config: Config, splits: Splits, baseline_scores: Floats) -> Floats:
    """The development rows' scores, out of sample. They only steer the search, so the baseline's serve any winner."""
    if baseline_scores.ndim > 1:
        surest: Floats = baseline_scores.max(axis=1)
        return surest
    if config.model.is_given:
        given: Floats = splits.development.inputs.matrix[:, 0]
        return given
    return baseline_scores


def _counted(rows: Cohort) -> Ints:
    return np.arange(len(rows.labels)) if rows.weights is None else np.flatnonzero(rows.weights)


def _attributes(config: Config, splits: Splits, searched: Cohort, held_out: Cohort) -> list[Attribute]:
    """Every feature of the data, also one that the model does not read, and every sensitive column."""
    data, cleaned = config.data, [name for name in searched.frame if not is_given(name)]
    frame = pd.concat([searched.frame[cleaned], held_out.frame[cleaned]], ignore_index=True)
    defining = one_row_each(searched.clusters, len(searched.labels))
    # That a model errs most near its threshold is no news, so a given score defines no subgroup.
    score = match_column(config.model.score or config.model.expect or "", frame.columns)
    names = [name for name in feature_columns(list(frame.columns), data, lenient=True) if name != score]
    attributes = [column_attribute(frame[name], is_categorical(name, data), defining) for name in names]
    for name in data.stated_columns:  # those who gave an answer need not be like the rest
        if group_rule(name, data).edges and frame[name].dtype.kind in "iuf":  # finer than its bins
            attributes.append(column_attribute(frame[name], False, defining))
        else:
            groupings = [rows.groupings[(name,)] for rows in (searched, held_out)]
            attributes.append(
                group_attribute(groupings[0], np.concatenate([each.codes for each in groupings]), defining)
            )
    return attributes


def _reference(config: Config, splits: Splits, out_of_sample: Array) -> Reference:
    """Of the people to whom the winner gives the favourable decision, or of everyone if those are very few."""
    if config.answer_kind != "decisions":
        raise NotApplicableError("reasons are for yes-or-no decisions")
    adverse, rows = splits.development.criteria.adverse, splits.developed
    everyone = one_row_each(rows.clusters, len(rows.labels))
    favoured = everyone[out_of_sample[everyone] != adverse]
    chosen = favoured if len(favoured) >= LEAST_FAVOURED else everyone
    cells = reference_cells(splits.interface.features, rows.frame.take(chosen[:MOST_REFERENCE_ROWS]))
    sensitive = [feature for feature in splits.interface.features if feature.name in config.data.sensitive]
    members = {feature.name: _members(feature, rows, everyone) for feature in sensitive}
    favourable = config.data.outcomes.favourable if config.data.outcomes else None
    typical = cells | {name: (*cells.get(name, ()), *own.values()) for name, own in members.items()}
    as_given = cells_as_given(splits.interface, typical, rows.frame.take(everyone[:MOST_REFERENCE_ROWS]))
    return Reference(cells=cells, adverse=adverse, members=members, favourable=favourable, as_given=as_given)


def _members(feature: Feature, rows: Cohort, everyone: Ints) -> dict[str, Cell]:
    """A typical value of each group, for a fitted model that takes the sensitive column itself."""
    grouping, values, members = rows.groupings[(feature.name,)], feature.values_in(rows.frame), {}
    for code, (name,) in enumerate(grouping.groups):
        own = everyone[grouping.codes[everyone] == code]
        if len(own) and (cells := typical_cells(feature, values.take(own), 1)):
            members[name] = cells[0]
    return members


def _with_reference(model: Model, reference: Reference | None, config: Config, splits: Splits) -> Model:
    """The model with the reference, cut down to the features that it reads, and with its own norms and wordings."""
    if reference is None:
        return model
    names, rows = [feature.name for feature in model.interface.features], splits.developed
    own: dict[str, object] = {"cells": {name: cells for name, cells in reference.cells.items() if name in names}}
    people = rows.frame.take(one_row_each(rows.clusters, len(rows.labels))[:MOST_REFERENCE_ROWS])
    learned, _ = _attempt(partial(learn_norms, model, people, reference.adverse))
    if learned:
        own["norms"], own["of_everyone"] = learned
        own["wordings"] = {
            wording: tuple(name for column in columns if (name := match_column(column, rows.frame.columns)) in names)
            for wording, columns in config.reasons.items()
        }
    return replace(model, reference=reference.model_copy(update=own))
