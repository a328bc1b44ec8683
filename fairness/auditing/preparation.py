"""From a table to development rows and test rows."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal, Self

import numpy as np
from joblib import cpu_count

from fairness.assessment.criteria import Criteria
from fairness.auditing.cohorts import LabelColumn, cohort_of, read_labels
from fairness.auditing.roles import group_rule, is_categorical, without_stray_text
from fairness.auditing.screening import id_notes, screen, stray_word_notes
from fairness.auditing.settings import criteria_of, guards_of, holdout_share, objective_of
from fairness.auditing.sources import Source, source_of
from fairness.auditing.splits import held_out_earlier, split_rows
from fairness.config.schema import BUILT_IN_KINDS, Config, Costs, DataConfig, ModelConfig, ObjectiveSetting
from fairness.constraints import SensitiveUse
from fairness.data.arrays import Array, Bools, Floats, Ints
from fairness.data.cohort import Cohort
from fairness.data.counts import WHOLE_WEIGHTS, are_whole
from fairness.data.features import Column, encode, learn_feature
from fairness.data.groups import Grouping
from fairness.data.reading import Table, describe_source
from fairness.data.reading.exclusion import exclusion_warnings
from fairness.errors import InputError
from fairness.model.inputs import Inputs, draw_steps
from fairness.model.original import Original
from fairness.model.rules import CutOff, Rule
from fairness.model.served import GroupColumn, Interface, KnownGroups, Model
from fairness.results.audit import AuditResult
from fairness.results.data import DataSummary, GivenModel, GroupSize, RepeatedRows, SplitRecipe, StandIn
from fairness.results.model_checks import ModelChecks
from fairness.results.note_wording import describe_copies
from fairness.results.reasons import describe, reason
from fairness.training.corrected import drawn_by
from fairness.training.cut_off_costs import chance_at_cut_off, chances_at_cut_offs
from fairness.training.development import FOLDS, Development, GateSizes
from fairness.training.leakage import has_seen_rows
from fairness.training.learners import BandClassifier, Learner, is_balanced, with_class_weights
from fairness.training.memberships import with_memberships
from fairness.training.objectives import BandCost, ClassError, ErrorCost, Objective
from fairness.training.proxy_inputs import proxy_inputs

LEAST_DEVELOPMENT_ROWS = 15
THRESHOLD_ROWS, THRESHOLD_GROUP_ROWS = 60_000, 20_000
MOST_PARALLEL_FITS = FOLDS + 1


@dataclass(frozen=True)
class Splits:
    """A table, split. Methods get `development` alone; only verdicts and comparisons read the test rows."""

    development: Development
    test: Cohort  # those with a label, on which accuracy is measured
    gate: Cohort  # all of them: leaving out the rows with no label could hide a gap in who is selected
    interface: Interface  # with the sensitive columns, which only a model at level "prediction" keeps
    summary: DataSummary
    notes: tuple[str, ...]
    development_rows: Cohort  # with their raw columns
    encoded: Floats  # their features as numbers
    lots: Floats  # for each row of `gate`, the least test share that holds it out
    original: Original | None = None
    given_model: GivenModel | None = None
    with_undated: Cohort | None = None  # the test rows and a share of those with no time, where there are any
    warnings: tuple[str, ...] = ()  # those of the notes that the reader should act on
    model_checks: ModelChecks | None = None

    @cached_property
    def developed(self) -> Cohort:
        """The development rows that have a label, with their raw columns."""
        known = self.development.labelled
        return self.development_rows if known.all() else self.development_rows.take(known)

    def unseen_by(self, earlier: SplitRecipe) -> Self:
        """Return the splits with only those test rows that an `earlier` recipe holds out too."""
        recipe = self.summary.split
        unseen = held_out_earlier(self.gate, self.lots, earlier, recipe)
        labelled = unseen & self.development.criteria.task.has_label(self.gate.labels)
        if unseen.all() or not labelled.any():
            return self
        undated = self.with_undated
        if undated is not None:  # it starts with the rows of `gate`
            undated = undated.take(np.append(unseen, np.ones(len(undated) - len(unseen), dtype=bool)))
        shared = recipe.but(test_share=min(earlier.test_share, recipe.test_share), test_from=earlier.test_from)
        return replace(
            self, test=self.gate.take(labelled), gate=self.gate.take(unseen), lots=self.lots[unseen],
            with_undated=undated, summary=self.summary.but(split=shared),
        )  # fmt: skip

    def sampled_by(self, in_production: Callable[[Cohort], Array]) -> Self:
        """Return the splits with the team's own model's outputs, if the rows with no blank may be drawn by those.

        A repair changes some of them, so its own outputs would mix rows that were drawn at different rates.
        """
        if self.gate.blanks != "sampled" or self.gate.drawn_by is not None:
            return self

        def marked(rows: Cohort) -> Cohort:
            return drawn_by(rows, in_production(rows), self.development.criteria)

        gate, developed = marked(self.gate), marked(self.development_rows)
        cohort = replace(self.development.cohort, drawn_by=developed.drawn_by)
        return replace(
            self, development=replace(self.development, cohort=cohort), development_rows=developed, gate=gate,
            test=gate if self.test is self.gate else self.test,
            with_undated=None if self.with_undated is None else marked(self.with_undated),
        )  # fmt: skip

    @property
    def test_objective(self) -> Objective:
        """The objective on the labelled test rows."""
        return self.development.objective.on(self.test.weights)

    def model(self, rule: Rule, sensitive_use: SensitiveUse, unmitigated: Rule, without: Sequence[str] = ()) -> Model:
        """Return a rule as a model that takes raw columns, and only those that it reads."""
        interface = self.interface if sensitive_use == "prediction" else self.interface.without_groups()
        if self.given_model and self.given_model.score and (rule is unmitigated or isinstance(rule, CutOff)):
            interface = interface.model_copy(update={"features": interface.features[:1], "draw_steps": ()})
        if without:  # the baseline would need the dropped columns, so the scores are the rule's own
            return Model(interface.without_features(without), rule)
        return Model(interface, rule, unmitigated, self.original)


def prepare(
    table: Table, config: Config, fetched: Original | None = None, develops: bool | None = None, any_model: bool = False
) -> Splits:
    """Read the labels and groups, split the rows, encode the features, and screen them for leaks.

    `fetched` is the model of `model.uri`, if the caller has it already. `develops` says whether rows are set apart for
    development; by default the model's source does. `any_model` keeps all that a model of another audit may take.
    """
    data, criteria = config.data, criteria_of(config)
    as_read, table = table.frame, without_stray_text(table, data)
    label = read_labels(table.frame[data.label], data, config.task)
    source = source_of(table, label, config, fetched)
    everyone = cohort_of(table.frame, label.values, config, classes=label.classes)
    criteria.check_references(everyone)
    kept = everyone.kept
    everyone = replace(everyone, frame=table.given.beside(table.frame, _kept_as_given(table, source, any_model)))
    develops = source.develops if develops is None else develops
    split = split_rows(as_read, everyone, data, holdout_share(config, everyone), develops)

    labelled = criteria.task.has_label(label.values)[split.order]
    # Where nothing is fitted or chosen, the test rows themselves are what is screened and described.
    develop = ~split.is_test if develops else split.is_test
    if all(item.definition.needs_labels for item in criteria.requirements):
        develop = develop & labelled
    test, available = split.order[labelled & split.is_test], int(develop.sum())
    if config.model.is_given and develops:
        develop = _enough_for_thresholds(
            develop, [everyone.groupings[by].codes[split.order] for by in criteria.required_by]
        )
    _check_enough(label, split.order[develop & labelled], split.folds[develop & labelled], len(test), data)
    developed, held_out = everyone.take(split.order[develop]), everyone.take(test)
    gate = held_out if labelled.all() else everyone.take(split.order[split.is_test])

    interface = _learn_interface(source, developed, criteria)
    encoded = encode(developed.frame, interface.features)
    interface = interface.model_copy(update={"draw_steps": draw_steps(encoded)})
    development = _development(source, interface, developed, split.folds[develop], (gate, held_out), criteria)
    given_model = _given_model(source, interface, development.inputs, developed, held_out)

    names, known = [feature.name for feature in interface.features], development.labelled
    categorical = [feature.categories is not None for feature in interface.features]
    columns = [development.groupings[(name,)].take(known) for name in data.sensitive if name not in names]
    leaks, stand_ins = screen(encoded[known], names, categorical, developed.labels[known], columns, label.is_amount)
    if data.group_probabilities:
        stand_ins = _with_proxy_inputs(stand_ins, interface, everyone.take(split.order), data)
    score = given_model and given_model.score
    recodings = [each for each in stand_ins if each.recodes and each.feature != score]
    development = replace(development, recodings=recodings, reads_features=not score)
    if develops and config.mitigation.methods:
        development = with_memberships(development)
    judged = {by: everyone.groupings[by].take(kept) for by in development.groupings}
    summary = DataSummary(
        source=describe_source(data.path, data),
        digest=split.digest,
        test_digest=split.test_digest,
        rows=len(table.frame),
        development_rows=int(develop.sum()) if develops else 0,
        test_rows=len(test),
        unlabelled=int((~labelled).sum()),
        label_values=label.keys,
        classes=list(everyone.classes),
        split=split.recipe,
        features=names,
        groups=[
            GroupSize(by=list(by), group=list(name), n=size)
            for by, grouping in judged.items()
            for name, size in zip(grouping.groups, _rounded(grouping.expected_sizes()).tolist(), strict=True)
        ],
        repairs=[*table.repairs, *label.repairs, *(repair for each in judged.values() for repair in each.repairs)],
        leaks=[
            leak for leak in leaks if not (given_model and leak.feature == given_model.score and leak.strength < 0.99)
        ],
        stand_ins=stand_ins,
        repeats=_repeated_rows(everyone),
    )
    notes = list(label.notes)
    if summary.unlabelled:
        use = "are not trained on" if known.all() else "count for who is selected, in fitting and in testing"
        notes.append(f"{summary.unlabelled:,} rows have no label; they {use}.")
    warnings = stray_word_notes(table.frame, [name for name in names if not is_categorical(name, data)])
    warnings += id_notes(encoded, names) + exclusion_warnings(data.exclude, table.repairs)
    notes += split.notes
    if (weights := everyone.weights) is not None and not (data.id or data.count) and are_whole(weights):
        notes += [WHOLE_WEIGHTS.format(count="data.count")] if weights.mean() > 1 else []
    if source.examined:
        notes += source.examined.notes
        warnings += source.examined.warnings
    if not kept.all():
        notes.append(describe_copies(int((~kept).sum())))
    if develop.sum() < available:
        notes.append(f"Thresholds need no more than {develop.sum():,} of the {available:,} development rows.")
    if not develops:
        notes.append("The model is fitted already and nothing is chosen, so no rows are set apart for development.")
    if given_model.seems_trained_on_these_rows if given_model else _leaks(config, development, held_out):
        development = replace(development, obstacle=reason("seen_rows"))
        warnings.append(f"Warning: {describe(reason('seen_rows'))}.")
    with_undated = everyone.take(np.append(split.order[split.is_test], split.undated)) if len(split.undated) else None
    splits = Splits(
        development, held_out, gate, interface, summary, (*notes, *warnings), developed, encoded,
        split.lots[split.order[split.is_test]], source.original, given_model, with_undated, tuple(warnings),
        source.examined.checks if source.examined else None,
    )  # fmt: skip
    return splits.sampled_by(partial(_given_outputs, splits)) if given_model and develops else splits


def _given_outputs(splits: Splits, rows: Cohort) -> Array:
    """What a fitted model or a score answers by itself."""
    learner, inputs = splits.development.learner, splits.interface.without_groups().inputs(rows.frame, splits.original)
    if rule := learner.own_rule or learner.cut_off:
        return rule.predict(inputs)
    outputs: Array = inputs.matrix[:, : len(rows.classes)].argmax(axis=1) if rows.classes else inputs.matrix[:, 0]
    return outputs


def splits_of(audit: AuditResult, table: Table) -> Splits:
    """Split `table` as a finished audit did, or raise `InputError` if that would not give its very test rows."""
    config = audit.settings
    if config.model.is_given or config.model.kind not in BUILT_IN_KINDS:
        # Nothing is trained, and an import path or URI from a store must not be run.
        judged_at = None if config.answer_kind == "decisions" else config.model.threshold
        config = config.model_copy(update={"model": ModelConfig(threshold=judged_at)})
    as_split = config.data.model_copy(update={"test_share": audit.data.split.test_share})
    objective: ObjectiveSetting = "accuracy" if config.mitigation.objective == "auto" else config.mitigation.objective
    if audit.objective == "balanced_accuracy":
        objective = "balanced_accuracy"
    if costs := audit.costs:  # they may have come from the model, which is not run here
        objective = Costs(false_positive=costs.false_positive, false_negative=costs.false_negative)
    mitigation = config.mitigation.model_copy(update={"objective": objective})
    config, splits = config.model_copy(update={"data": as_split, "mitigation": mitigation}), None
    with suppress(InputError):  # the audited data was not refused, and the message may quote a cell
        splits = prepare(
            table, config, develops=audit.data.development_rows > 0, any_model=audit.model_checks is not None
        )
    if splits is None or splits.summary.digest != audit.data.digest:
        raise InputError("it is not the data that was audited")
    if splits.summary.test_digest != audit.data.test_digest:
        raise InputError("this release would split it into other test rows than the audit had")
    if splits.test_objective.metric != audit.objective:
        raise InputError("the audit's objective came from the class weights of its estimator, which is not run here")
    if chances := audit.cut_off_chances:
        of_bands = BandCost(tuple(chances), weights=splits.development.objective.weights)
        return replace(splits, development=replace(splits.development, objective=of_bands))
    return splits


def _kept_as_given(table: Table, source: Source, any_model: bool) -> list[str]:
    """The champion may be a team's own model too. Plain numbers are a table's bulk, and lose nothing by cleaning."""
    own = source.columns if source.examined else ()
    return [
        name
        for name, format in table.formats.items()
        if any_model or name in own or format.kind != "number" or format.missing
    ]


def _with_proxy_inputs(found: list[StandIn], interface: Interface, rows: Cohort, data: DataConfig) -> list[StandIn]:
    """No label, answer or output is read for this, so all rows may show it."""
    features = {feature.name: feature.values_in(rows.frame) for feature in interface.features}
    inputs = [
        each for name in data.answer_columns for each in proxy_inputs(features, rows.groupings[(name,)], rows.clusters)
    ]
    wholly = {(each.feature, each.sensitive) for each in found if each.recodes == "wholly"}
    inputs = [each for each in inputs if (each.feature, each.sensitive) not in wholly]
    named = {(each.feature, each.sensitive) for each in inputs}
    return [*inputs, *(each for each in found if (each.feature, each.sensitive) not in named)]


def _repeated_rows(everyone: Cohort) -> RepeatedRows:
    copies, suspected = int((~everyone.kept).sum()), int(everyone.suspected.sum())
    alike = everyone.look_alikes - copies
    read_as: Literal["copies", "people"] | None = "copies" if copies else "people" if alike else None
    return RepeatedRows(setting=everyone.repeats, read_as=read_as, copies=copies, alike=alike, suspected=suspected)


def _given_model(source: Source, interface: Interface, inputs: Inputs, rows: Cohort, test: Cohort) -> GivenModel | None:
    """Where the user chose the test rows, a fitted model may have seen those alone."""
    given, data = source.record(interface, inputs, rows), source.config.data
    if given and source.original and not given.seems_trained_on_these_rows and (data.time or data.test_path):
        return source.record(interface, interface.without_groups().inputs(test.frame, source.original), test)
    return given


def _leaks(config: Config, development: Development, test: Cohort) -> bool:
    """Whether a fitted part of the learner has seen the development rows, or test rows that the user chose."""
    if config.model.unseen_rows or config.model.kind in BUILT_IN_KINDS:
        return False
    sides = [development.labelled_rows()]
    if development.interface and (config.data.time or config.data.test_path):
        sides.append((development.interface.inputs(test.frame, None), test.labels))
    return any(has_seen_rows(development.learner, *side) for side in sides)


def _enough_for_thresholds(develop: Bools, groupings: Sequence[Ints]) -> Bools:
    """Where only thresholds are fitted, rows past a point add time and no accuracy. The rows are in random order."""
    sizes = np.concatenate([np.bincount(codes[develop] + 1)[1:] for codes in groupings])
    enough = max(THRESHOLD_ROWS, develop.sum() * THRESHOLD_GROUP_ROWS / sizes[sizes > 0].min(initial=len(develop)))
    kept: Bools = develop & (np.cumsum(develop) <= enough)
    return kept


def _development(
    source: Source, interface: Interface, rows: Cohort, folds: Ints, tested: tuple[Cohort, Cohort], criteria: Criteria
) -> Development:
    """Of the `tested` rows, all and those with a label, it gets the groups' sizes alone."""
    config = source.config
    # The intersection of all columns is only reported, unless a requirement names it.
    groupings = {by: each for by, each in rows.groupings.items() if len(by) == 1 or by in criteria.required_by}
    inputs = interface.without_groups().inputs(rows.frame, source.original)
    inputs.groups = {by: grouping.codes for by, grouping in groupings.items()}
    known = criteria.task.has_label(rows.labels)
    objective = objective_of(config, len(rows.classes)).on(rows.weights if known.all() else rows.mass * known)
    learner = source.learner(interface, inputs, rows.labels)
    presumed = None
    if config.bands:
        learner = BandClassifier.of(learner, config.bands)
        chances, presumed = _chances_at(learner, inputs, rows)
        objective = BandCost(chances, weights=objective.weights)
    elif isinstance(objective, ClassError) and config.mitigation.objective == "auto" and is_balanced(learner):
        objective = replace(objective, metric="balanced_accuracy")
    elif isinstance(objective, ErrorCost):
        threshold = learner.plain_threshold
        learner, objective = with_class_weights(learner, objective)
        objective, presumed = _with_cut_off_costs(config, threshold, learner, objective, inputs, rows)
    return Development(
        inputs,
        replace(rows.without_frame(), groupings=groupings),
        folds,
        criteria,
        learner,
        objective,
        config.mitigation.sensitive_use,
        guards_of(config.mitigation),
        GateSizes(*({by: _sizes_to_plan_for(side.groupings[by]) for by in groupings} for side in tested)),
        n_jobs=min(cpu_count(), MOST_PARALLEL_FITS),
        interface=interface.without_groups(),
        presumed_labels=presumed,
        feature_search_fits=config.mitigation.feature_search_fits,
    )


def _sizes_to_plan_for(grouping: Grouping) -> Ints:
    """With no true answer at all nothing can pass, so a repair is planned as if every test row were to give one."""
    sizes = grouping.sizes()
    return sizes if sizes.any() else _rounded(grouping.expected_sizes())


def _rounded(sizes: Array) -> Ints:
    return np.round(sizes).astype(np.int64)


def _with_cut_off_costs(
    config: Config, threshold: float | None, learner: Learner, objective: ErrorCost, inputs: Inputs, rows: Cohort
) -> tuple[ErrorCost, Floats | None]:
    """The objective that the team's cut-off implies, unless the config has another; and the presumed labels."""
    chance, presumed = threshold, None
    if chance is not None and not learner.cut_off:
        chance = _untilted(chance, learner)
    if (cut_off := learner.cut_off) and not objective.select_share:
        scores, selected = cut_off.score(inputs), cut_off.predict(inputs)
        found = chance_at_cut_off(scores, selected, rows.labels, rows.weights, cut_off.threshold)
        chance, presumed = (found.chance, found.presumed_labels) if found else (None, None)
    if chance is not None and config.mitigation.objective == "auto":
        objective = objective.implied_by(chance)
    return objective, presumed


def _chances_at(learner: BandClassifier, inputs: Inputs, rows: Cohort) -> tuple[tuple[float, ...], Floats | None]:
    """The chance of the label at each of the team's cut-offs, and the presumed labels."""
    if learner.own_rule:
        return chances_at_cut_offs(learner.own_rule.score(inputs), learner.cut_offs, rows.labels, rows.weights)
    return tuple(_untilted(each, learner) for each in learner.cut_offs), None


def _untilted(chance: float, learner: Learner) -> float:
    """Class weights tilt the learner's chances."""
    negative, positive = learner.class_weights
    return chance * negative / (chance * negative + (1 - chance) * positive)


def _check_enough(label: LabelColumn, develop: Ints, folds: Ints, test_rows: int, data: DataConfig) -> None:
    if len(develop) < LEAST_DEVELOPMENT_ROWS or test_rows == 0 or len(np.unique(folds)) < 2:
        hint = f", or check that {data.id!r} identifies people" if data.id else ""
        if data.weight and not (data.id or data.count):
            hint = f"; or, if {data.weight!r} counts the people in each row, give it as data.count"
        raise InputError(
            f"The split leaves {len(develop)} development rows and {test_rows} test rows, too few to train and "
            f"judge a model. Give more rows{hint}."
        )
    if label.answers and np.bincount(label.values[develop], minlength=2).min() < FOLDS:
        raise InputError(
            f"One outcome of the label {data.label!r} has fewer than {FOLDS} development rows. Give more rows with it."
        )
    if label.classes and (np.bincount(label.values[develop]) >= FOLDS).sum() < 2:
        raise InputError(f"The label {data.label!r} needs two classes with {FOLDS} development rows. Give more rows.")


def _learn_interface(source: Source, rows: Cohort, criteria: Criteria) -> Interface:
    table, config, required_by = source.table, source.config, criteria.required_by

    def column(name: str) -> Column:
        return Column(name=name, format=table.formats[name], written_name=table.written_names.get(name))

    features = [
        learn_feature(each, each.values_in(rows.frame), rows.clusters, source.is_categorical(each.name))
        for each in map(column, source.columns)
    ]
    names = dict.fromkeys(name for by in required_by for name in by)
    interface = Interface(
        features=tuple(features),
        labels=None if config.bands else source.label.answers,
        classes=tuple(range(len(config.bands) + 1)) if config.bands else source.label.classes,
        ordered=bool(config.data.order),
        cut_offs=config.bands,
        draw_key=config.seed,
        sensitive=tuple(GroupColumn(**dict(column(name)), rule=group_rule(name, config.data)) for name in names),
        groupings=tuple(KnownGroups(by=by, groups=rows.groupings[by].groups) for by in required_by),
    )
    return source.completed(interface)
