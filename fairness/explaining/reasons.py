"""The reasons for unfavourable decisions, under the rule that is served.

A row is walked to from each of the model's reference rows, in fixed orders, so its reasons follow from it alone.

Those rows hold rounded quantiles and common categories of the favoured, each feature shuffled apart from the others, so
the model holds no person's row.
"""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from math import prod

import numpy as np
import pandas as pd

from fairness.data.arrays import Bools, Floats, Ints, joint_codes
from fairness.data.columns import as_pandas
from fairness.data.features import UnknownValuesWarning
from fairness.data.given import typed_name
from fairness.errors import InputError
from fairness.explaining.shapley import REFERENCE_ROWS, Mixer, walk
from fairness.explaining.statements import Statement, ranked_reasons, statements, wording_notes
from fairness.model.reference import Reference
from fairness.model.rules import Frontier
from fairness.model.served import Interface, Model

DRAWN = "a draw decided: the model leaves rows like this one to chance"
BY_GROUP = "the group decided: with the same details and another {columns}, {outcome}"
BY_REPAIR = "the repair for fairness decided: without it, {outcome}"
NO_SCORE = "the row has no score"
NO_FEATURE = "no single feature stands out as a reason"
INFERS_GROUPS = (
    "This model estimates people's groups from the features, so a feature can count against someone because it goes "
    "with a group."
)
NAMES_ONLY = (
    "This model was stored without what is usual of each feature, as by an earlier release, so a reason is only the "
    "name of a feature, whose value may be an ordinary one. Run its audit again before you put reasons in a letter."
)
CELLS_AT_ONCE = 500_000
LEAST_NAMED = 0.01  # of the strongest contribution, where reasons are names only
MOST_JOINT_GROUPS = 100


def _reference_of(model: Model) -> Reference:
    """Return what the model compares rows with. Raises `InputError` if it can give no reasons."""
    if model.interface.labels is None:
        kind = "bands" if model.interface.cut_offs else "classes" if model.interface.classes else "numbers"
        raise InputError(f"Reasons are for yes-or-no decisions, and this model predicts {kind}. Leave out --reasons.")
    if model.reference is None:
        raise InputError(
            "This model was stored without the summaries of its training data that reasons need, as by an earlier "
            "release. Run its audit again and use that model, or leave out --reasons."
        )
    return model.reference


def notes_on_reasons(model: Model) -> list[str]:
    """Return what a reader must know of this model's reasons. Raises `InputError` if it can give none."""
    reference = _reference_of(model)
    notes = list(wording_notes(model))
    if reference.norms is None:
        notes.append(NAMES_ONLY)
    if isinstance(model.rule, Frontier) and not model.rule.scorer.reads_groups:
        notes.append(INFERS_GROUPS)
    return notes


def reason_columns(most: int) -> list[str]:
    """Return the names of the columns of reasons."""
    return [f"reason_{number}" for number in range(1, most + 1)]


def give_reasons(model: Model, frame: object, most: int) -> pd.DataFrame:
    """Return the columns `reason_1` to `reason_<most>`, which are empty where the decision is favourable.

    A reason is a wording from the config's `reasons`, or a feature with the person's value; the strongest is first.
    Where a draw or the group decided, a sentence that says so comes before them.

    Parameters
    ----------
    model
        A classifier: an audit's `result.model`, or a stored one.
    frame
        The raw columns, as for `model.predict`.
    most
        How many reasons to give at most.
    """
    reference, rows = _reference_of(model), as_pandas(frame)
    table = np.full((len(rows), most), "", dtype=object)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UnknownValuesWarning)  # `predict` gives these, for the whole batch
        refused = np.flatnonzero(model.decide(rows) == reference.adverse)
        at_once = max(CELLS_AT_ONCE // len(model.interface.columns) // REFERENCE_ROWS, 1)
        for first in range(0, len(refused), at_once):
            some = refused[first : first + at_once]
            for row, found in zip(
                some, _reasons(model, reference, rows.iloc[some].reset_index(drop=True)), strict=True
            ):
                table[row, : min(len(found), most)] = found[:most]
    return pd.DataFrame(table, rows.index, reason_columns(most))


def _reasons(model: Model, reference: Reference, frame: pd.DataFrame) -> Iterator[list[str]]:
    own = Mixer.of(model, frame)
    inputs = own.inputs()
    drawn, unscored = model.rule.drawn(inputs), np.isnan(model.rule.leaning(inputs))
    plainly_favoured = (model.unmitigated or model.rule).predict(inputs) != reference.adverse
    by_group = _deciding_columns(model, reference, frame, own)
    outcome = (
        f"the person would be {reference.favourable}" if reference.favourable else "the decision would be favourable"
    )
    said = {
        feature.name: statements(feature, reference, feature.values_in(frame), own.encoded[:, at])
        for at, feature in enumerate(model.interface.features)
        if reference.norms is not None
    }
    names = [feature.name for feature in model.interface.features]
    for row, contributions in enumerate(_adverse_contributions(model, reference, frame, own).tolist()):
        found = [DRAWN] if drawn[row] else []
        if by_group[row]:
            found.append(BY_GROUP.format(columns=by_group[row], outcome=outcome))
        if unscored[row]:
            found.append(NO_SCORE)
        against = dict(zip(names, contributions, strict=True))
        of_groups = {
            name: None if by_group[row] else Statement(f"the group counted against it: {name}")
            for name in reference.members
        }
        if reference.norms is None:
            found += _named(against, of_groups)
        else:
            found += ranked_reasons(against, {name: said[name][row] for name in names} | of_groups, reference.wordings)
        yield found or [BY_REPAIR.format(outcome=outcome) if plainly_favoured[row] else NO_FEATURE]


def _named(against: Mapping[str, float], of_groups: Mapping[str, Statement | None]) -> list[str]:
    """The reasons of a model without norms, which stay those that it has always given."""
    least = LEAST_NAMED * max(0, *against.values())
    counted = sorted((name for name in against if against[name] > least), key=lambda name: -against[name])
    return [each.text for name in counted if (each := of_groups.get(name, Statement(name)))]


def _adverse_contributions(model: Model, reference: Reference, frame: pd.DataFrame, own: Mixer) -> Floats:
    """Per row and feature, how far it moves the rule away from the favourable decision. The group stays the row's."""
    typical, rows, features = reference.frame(), len(frame), model.interface.features
    both = {}
    for feature in features:
        values = feature.values_in(frame)
        # A feature with no typical values gets a stand-in here, and is not walked.
        others = feature.values_in(typical) if feature.name in typical else values.iloc[[0] * REFERENCE_ROWS]
        both[feature.name] = pd.concat([values, others], ignore_index=True)
    for name, values in _as_given(model.interface, own).items():
        others = reference.given(name, reference.cells[name]) if name in typical else values.iloc[[0] * REFERENCE_ROWS]
        both[typed_name(name)] = pd.concat([values, others], ignore_index=True)
    mixer = Mixer.of(_ungrouped(model), pd.DataFrame(both))
    groups = joint_codes(np.zeros(rows, dtype=np.intp), *own.groups.values())
    identities = np.column_stack([mixer.identities(), np.pad(groups, (0, REFERENCE_ROWS))])

    def leaning(sources: Ints) -> Floats:
        inputs = mixer.mixed(sources)
        inputs.groups = {by: codes[sources[:, -1]] for by, codes in own.groups.items()}
        return model.rule.leaning(inputs)

    half = np.random.default_rng(0).permuted(np.tile(np.arange(len(features)), (REFERENCE_ROWS // 2, 1)), axis=1)
    orders = np.vstack([half, half[:, ::-1]])
    # The walks start at the row and end at a reference row, so what is not swapped stays the row's own.
    orders = orders[np.array([feature.name in typical for feature in features])[orders]].reshape(REFERENCE_ROWS, -1)
    starts, ends = np.arange(rows).repeat(REFERENCE_ROWS), np.tile(rows + np.arange(REFERENCE_ROWS), rows)
    changes = walk(leaning, identities, starts, ends, np.tile(orders, (rows, 1)))[:, :-1]
    gains = np.nan_to_num(changes).reshape(rows, REFERENCE_ROWS, -1).mean(axis=1).round(9)
    against: Floats = -gains if reference.adverse else gains
    return against


def _deciding_columns(model: Model, reference: Reference, frame: pd.DataFrame, own: Mixer) -> list[str]:
    """For each row, the sensitive columns in which another value would make the decision favourable; or nothing."""
    found = np.full(len(frame), "", dtype=object)
    for changes in _other_groups(model.interface, reference):
        groups, known = _regrouped(model.interface, own.groups, changes)
        other = own
        if cells := {
            name: reference.members[name][group] for name, group in changes.items() if name in reference.members
        }:
            features = {feature.name: feature.values_in(frame) for feature in model.interface.features}
            given = _as_given(model.interface, own)
            given |= {name: reference.given(name, [cell] * len(frame)) for name, cell in cells.items()}
            features |= {typed_name(name): values for name, values in given.items()}
            other = Mixer.of(_ungrouped(model), pd.DataFrame(features | cells, frame.index))
        if len(rows := np.flatnonzero(known & (found == ""))):
            turned = model.rule.predict(replace(other, groups=groups).take(rows).inputs()) != reference.adverse
            found[rows[turned]] = " and ".join(changes)
    return list(found)


def _as_given(interface: Interface, own: Mixer) -> dict[str, pd.Series]:
    """The rows' values as a team's own model gets them, by feature."""
    if own.columns is None or not interface.takes_as_given:
        return {}
    return {interface.features[each.feature].name: own.columns[each.name].astype(object) for each in interface.raw}


def _ungrouped(model: Model) -> Model:
    return replace(model, interface=model.interface.without_groups())


def _other_groups(interface: Interface, reference: Reference) -> Iterator[dict[str, str]]:
    """Each group of each sensitive column that the model reads; then, if they are few, their combinations."""
    values: dict[str, dict[str, object]] = {}
    for known in interface.groupings:
        for position, column in enumerate(known.by):
            values.setdefault(column, {}).update(dict.fromkeys(group[position] for group in known.groups))
    values |= {column: dict(members) for column, members in reference.members.items()}
    yield from ({column: value} for column, own in values.items() for value in own)
    if len(values) > 1 and prod(map(len, values.values())) <= MOST_JOINT_GROUPS:
        yield from (dict(zip(values, joint, strict=True)) for joint in product(*values.values()))


def _regrouped(
    interface: Interface, groups: Mapping[tuple[str, ...], Ints], changes: Mapping[str, str]
) -> tuple[dict[tuple[str, ...], Ints], Bools]:
    """The rows' groups with these columns changed, and the rows for which that gives groups that the rule knows."""
    regrouped = {}
    unknown = np.zeros(1, dtype=bool)
    for known in interface.groupings:
        codes, before = {group: code for code, group in enumerate(known.groups)}, groups[known.by]
        # The last entry is for rows with no group, which get one if the changes name all its columns.
        names = [*known.groups, ("",) * len(known.by)]
        changed = [tuple(map(changes.get, known.by, group)) for group in names]
        after = np.array([codes.get(group, -1) for group in changed])[before]
        regrouped[known.by] = after
        unknown = unknown | ((after < 0) & (before >= 0))
    return regrouped, ~unknown
