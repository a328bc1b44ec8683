"""Screen the features: for leaks of the label, proxies of a sensitive column, stray ids and text, and usual ranges."""

import re
from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtrc
from scipy.stats import rankdata

from fairness.auditing.recodings import recodes
from fairness.data.arrays import Array, Bools, Floats, Ints
from fairness.data.features import MIN_CATEGORY_PEOPLE, Feature
from fairness.data.groups import Grouping
from fairness.data.reading.formats import read_cell
from fairness.data.values import NO_VALUE
from fairness.results.data import LEAK_AUC, FeatureProfile, Leak, StandIn

MOST_ROWS = 30_000
LEAK_R2 = 0.9
STAND_IN_AUC = 0.75
BINS = 32
LEAST_ID_ROWS = 100
COMPLETE = 0.97  # the share of rows in some column of a one-hot set
MOST_OVERLAP = 0.2  # of the overlap by chance: a few people tick two boxes
LEAST_EVIDENCE = 8  # rows that would overlap by chance
LEAST_MEMBERS = 5
TAIL = 0.01
PROFILE_ROWS = 100_000


def levels(values: Floats, categorical: bool) -> Ints:
    """Return codes of a feature's values, or of their quantile bins; missing is a level too."""
    distinct = pd.unique(values[~np.isnan(values)])
    if not categorical and len(distinct) > 2 * BINS:
        edges = np.nanquantile(values, np.linspace(0, 1, BINS + 1)[1:-1])
        values = np.where(np.isnan(values), np.nan, np.searchsorted(edges, values))
    codes: Ints = pd.factorize(values, use_na_sentinel=False)[0]
    return codes


def strength(codes: Ints, target: Array, regression: bool = False) -> float:
    """Return the AUC, or R², of each level's mean target, learned on every other row and scored on the rest."""
    learn, score, target = codes[::2], codes[1::2], target.astype(float)
    prior = target[::2].mean()
    size = codes.max() + 1
    guess = ((np.bincount(learn, target[::2], size) + prior) / (np.bincount(learn, minlength=size) + 1))[score]
    truth = target[1::2]
    if len(truth) < 20 or np.ptp(truth) == 0:
        return 0.0
    if regression:
        return float(1 - np.square(truth - guess).mean() / truth.var())
    positives = truth.sum()
    if min(positives, len(truth) - positives) < 10:
        return 0.0
    return float((rankdata(guess)[truth == 1].mean() - (positives + 1) / 2) / (len(truth) - positives))


class OneSided(NamedTuple):
    """Rows that nearly all have one label: those in which a feature is filled in, or else has not its usual value."""

    rows: Bools
    by_blanks: bool


def leaks_where_filled(values: Floats, labels: Array, *, few: bool = False) -> OneSided | None:
    """Return the rows in which a feature is filled in, if that is for one outcome only, as a reason for denial is.

    Such a column can have a low AUC, since it says nothing about the other rows. "Not filled in" may be a blank, or
    one value that most rows have, such as 0 or "none". `labels` are codes. With `few`, a few rows are enough if
    there is no exception among them.
    """
    filled = ~np.isnan(values)
    codes = pd.factorize(values, use_na_sentinel=False)[0]
    unusual = codes != np.bincount(codes).argmax()
    # Honest features, too, can all but rule out a rare outcome, so the outcome must not be the usual one anyway.
    if _has_one_outcome(filled, labels, most_elsewhere=0.75) or (few and _has_no_exception(filled, labels)):
        return OneSided(filled, by_blanks=True)
    if unusual.mean() < 0.5 and (
        _has_one_outcome(unusual, labels, most_elsewhere=0.5) or (few and _has_no_exception(unusual, labels))
    ):
        return OneSided(unusual, by_blanks=bool(np.array_equal(unusual, filled)))
    return None


def _has_one_outcome(rows: Bools, labels: Array, most_elsewhere: float) -> bool:
    """Whether nine in ten of the rows share an outcome, beyond chance, and make a twentieth of all who have it."""
    if min(rows.sum(), (~rows).sum()) < 10:
        return False
    outcome = labels == np.bincount(labels[rows].astype(int)).argmax()
    hits, share, elsewhere = outcome[rows].sum(), outcome[rows].mean(), outcome[~rows].mean()
    stands_out = share >= 0.9 and 1 - share <= (1 - elsewhere) / 6 and elsewhere <= most_elsewhere
    return bool(stands_out and hits >= outcome.sum() / 20 and bdtrc(hits - 1, rows.sum(), outcome.mean()) < 1e-6)


def _has_no_exception(rows: Bools, labels: Array) -> bool:
    """Whether all the rows share an outcome, as they would by chance less than once in a thousand times."""
    if not rows.any() or np.ptp(labels[rows]):
        return False
    share = (labels == labels[rows][0]).mean()
    return bool(share <= 0.8 and share ** rows.sum() < 1e-3)


def screen(
    matrix: Floats,
    names: Sequence[str],
    categorical: Sequence[bool],
    labels: Array,
    columns: Sequence[Grouping],
    regression: bool,
) -> tuple[list[Leak], list[StandIn]]:
    """Return the features that may leak the label and those that stand in for a group, the strongest first.

    Parameters
    ----------
    matrix
        The encoded features, with the rows in no meaningful order.
    names, categorical
        Each feature's name, and whether its numbers are codes.
    labels
        The codes of the classes, or numbers for a `regression`.
    columns
        The groups of each sensitive column.
    """
    features = dict(zip(names, matrix[:MOST_ROWS].T, strict=True))
    codes = {name: levels(features[name], is_code) for name, is_code in zip(names, categorical, strict=True)}
    labels = labels[:MOST_ROWS]
    leaks = []
    # Of several classes, a feature may give away just one.
    targets = [labels] if regression or labels.max() < 2 else [(labels == code) * 1 for code in np.unique(labels)]
    for name, values in features.items():
        power = max(strength(codes[name], each, regression) for each in targets)
        if regression and power >= LEAK_R2:
            leaks.append(Leak(feature=name, measure="r2", strength=power))
        elif not regression and (power >= LEAK_AUC or leaks_where_filled(values, labels)):
            leaks.append(Leak(feature=name, measure="auc", strength=max(power, 0.5)))
    return sorted(leaks, key=lambda leak: -leak.strength), stand_ins_of(features, codes, columns)


def stand_ins_of(
    features: Mapping[str, Floats], codes: Mapping[str, Ints], columns: Sequence[Grouping]
) -> list[StandIn]:
    """Return the features that stand in for a sensitive column, the strongest first. `codes` are their `levels`."""
    groups = {column.by[0]: column.codes[:MOST_ROWS] for column in columns}
    indicators = indicators_of(features, groups)
    found = []
    for name in features:
        for column in columns:
            sensitive = column.by[0]
            own, known = groups[sensitive], groups[sensitive] >= 0
            members = (own[known] == code for code in np.argsort(-column.sizes())[:5])
            powers = [strength(codes[name][known], rows) for rows in members if rows.sum() >= max(0.02 * len(rows), 1)]
            power = max([0.5, *powers, indicators[sensitive].get(name, 0.0)])
            extent = recodes(features[name], codes[name], own) or ("partly" if name in indicators[sensitive] else None)
            if power >= STAND_IN_AUC or extent:
                found.append(StandIn(feature=name, sensitive=sensitive, strength=power, recodes=extent))
    return sorted(found, key=lambda each: -each.strength)


def id_notes(matrix: Floats, names: Sequence[str]) -> list[str]:
    """Return a warning for each feature that looks like a numeric id, some of which a tree would keep as thresholds."""
    rows = matrix[:MOST_ROWS]
    return [
        f"{name!r} has a different whole number in each row, like an id, and the model may keep some of them. "
        "If it is one, name it under data.id or data.drop."
        for name, values in zip(names, rows.T, strict=True)
        if len(rows) >= LEAST_ID_ROWS and not (values % 1).any() and len(pd.unique(values)) == len(rows)
    ]


def stray_words(column: pd.Series) -> list[str]:
    """Return the words that keep a column of mostly numbers or dates from being read as such, the commonest first."""
    if column.dtype.kind != "O":
        return []
    cells = column.dropna()
    sample = cells.iloc[:: len(cells) // 200 + 1]  # spares a column of plain text the look at every value
    if sum(read_cell(str(cell)) is not None for cell in sample) < len(sample) / 4:
        return []
    counts = cells.astype(str).value_counts()
    counts = counts[~counts.index.str.lower().isin(NO_VALUE)]
    unusual = counts[pd.to_numeric(counts.index, errors="coerce").isna()]
    words = unusual[np.array([read_cell(cell) is None for cell in unusual.index], dtype=bool)]
    # A few numbers beside a common word, as in 1, 2 and "more", are categories.
    most = 0.5 if len(counts) - len(words) > 10 else 0.02
    return list(words.index) if words.sum() <= max(most * counts.sum(), 1) else []


def stray_word_notes(frame: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """Return a warning for each of the named features that some words have turned from numbers into categories.

    `frame` is the table in its own order. A warning names the row but not the word, which may be a person's.
    """
    notes = []
    for name in names:
        if words := stray_words(frame[name]):
            rows = np.flatnonzero(frame[name].isin(words)) + 1
            where = f"data row {rows[0]:,}"
            if len(rows) > 1:
                where += f" and {len(rows) - 1:,} more"
            notes.append(
                f"Column {name!r} holds numbers or dates, but text in {where}, so all of it is read as categories, "
                "which can cost much accuracy. Correct the text, list it under data.missing, or name the column "
                "under data.categorical."
            )
    return notes


class _Indicator(NamedTuple):
    """The rows in which a column has one of its two values. Which of them means "yes" is not known."""

    name: str
    rows: Bools


def indicators_of(features: Mapping[str, Floats], groups: Mapping[str, Ints]) -> dict[str, dict[str, float]]:
    """Return, for each sensitive column, the 0/1 features that encode it, with the AUC that they reach together.

    Each alone may say little, as `race_white` does beside a sensitive `race_black`.

    Parameters
    ----------
    features
        Each feature's numbers or codes, with NaN for missing.
    groups
        Each sensitive column's group codes for the same rows, with -1 for no group.
    """
    # Several columns of one set may be named sensitive.
    columns = {**features, **{name: np.where(codes < 0, np.nan, codes) for name, codes in groups.items()}}
    indicators: list[_Indicator] = []
    for name, values in columns.items():
        if len(distinct := pd.unique(values[~np.isnan(values)])) <= 2:
            indicators += [_Indicator(name, values == value) for value in distinct]
    found = {}
    for sensitive, codes in groups.items():
        known = codes >= 0
        others = [_Indicator(name, rows[known]) for name, rows in indicators if name != sensitive]
        members = [codes[known] == code for code in np.unique(codes[known])] if others else []
        named: dict[str, float] = {}
        for group in members:
            if len(members) == 2:
                named |= _rest_of_set(sensitive, group, others)
            elif group.sum() >= LEAST_MEMBERS:
                named |= {name: 1.0 for name, rows in others if np.array_equal(rows, group)}
        found[sensitive] = {name: power for name, power in named.items() if name in features}
    return found


def _rest_of_set(sensitive: str, group: Bools, indicators: Sequence[_Indicator]) -> dict[str, float]:
    """The other columns of a one-hot set. If they leave rows over, as with one dummy dropped, the names must agree."""
    alike = [each for each in indicators if _stem(each.name) == _stem(sensitive)]
    for candidates, least_cover in ((indicators, COMPLETE), (alike, 0.0)):
        names, rows = _exclusive(group, candidates)
        if (rows | group).mean() >= least_cover and rows.mean() * group.sum() >= LEAST_EVIDENCE:
            return dict.fromkeys(names, float(1 + rows[~group].mean() - rows[group].mean()) / 2)
    return {}


def _exclusive(group: Bools, indicators: Sequence[_Indicator]) -> tuple[list[str], Bools]:
    """The columns that exclude the group and each other, and the rows that they cover."""

    def overlap(rows: Bools, other: Bools) -> float:
        return float((rows & other).sum() / max(rows.sum() * other.mean(), 1e-9))

    apart = [each for each in indicators if each.rows.any() and overlap(each.rows, group) <= MOST_OVERLAP]
    names, covered = list[str](), np.zeros_like(group)
    for name, rows in sorted(apart, key=lambda each: -each.rows.sum()):
        if name not in names and overlap(rows, covered | group) <= MOST_OVERLAP:
            names.append(name)
            covered |= rows
    return names, covered


def _stem(name: str) -> str:
    """The first word: `race` of `race_black` and of `raceBlack`."""
    return re.split(r"[\W_]|(?<=[a-z])(?=[A-Z0-9])", name)[0].casefold()


def feature_profile(matrix: Floats, features: Sequence[Feature]) -> list[FeatureProfile]:
    """Per feature, the share of rows that have a value, and the share of those within a usual range.

    For a category the range is of the codes that the model knows. Dates have none, since they always move on.
    """
    profile = []
    for feature, column in zip(features, matrix[:PROFILE_ROWS].T, strict=True):
        values = column[~np.isnan(column)]
        entry = FeatureProfile(column=feature.name, filled=round(len(values) / len(column), 3))
        if usual := _usual_range(feature, values):
            within = (values >= usual[0]) & (values <= usual[1])
            entry = entry.but(low=usual[0], high=usual[1], within=round(float(within.mean()), 3))
        profile.append(entry)
    return profile


def _usual_range(feature: Feature, values: Floats) -> tuple[float, float] | None:
    if len(values) <= 2 * MIN_CATEGORY_PEOPLE or feature.format.kind == "date" or feature.categories == ():
        return None
    if feature.categories:
        return 0, len(feature.categories) - 1
    # Well inside the extremes and rounded outwards, so that neither end is one person's value.
    cut = max(int(TAIL * len(values)), MIN_CATEGORY_PEOPLE)
    low, high = np.sort(values)[[cut, -cut - 1]].tolist()
    down, up = (Context(prec=2, rounding=rounding) for rounding in (ROUND_FLOOR, ROUND_CEILING))
    return float(down.create_decimal(repr(low))), float(up.create_decimal(repr(high)))
