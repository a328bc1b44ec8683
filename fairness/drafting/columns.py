"""Infer the roles of a table's columns (id, feature, categorical, leak), and its missing-value sentinels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from fairness.auditing.screening import (
    LEAK_R2,
    MOST_ROWS,
    OneSided,
    leaks_where_filled,
    levels,
    stand_ins_of,
    stray_words,
    strength,
)
from fairness.data.arrays import Array, Floats, Ints
from fairness.data.groups import Grouping
from fairness.data.unstated import is_unstated
from fairness.data.values import NO_VALUE, as_number, factorize, spelling
from fairness.drafting.names import CODES, IDS, ROW_NUMBERS, SCORES, ends_like, name_words, series_of
from fairness.drafting.protected import concern_about
from fairness.errors import InputError, listing
from fairness.results.data import LEAK_AUC, StandIn

# The beginnings of words.
_ADVERSE = (
    "default", "delinq", "recid", "arrest", "reoffen", "fraud", "readmit", "dropout", "reject", "deny", "denie",
    "denial", "declin", "refus", "disapprov", "fail", "bad", "chargeoff", "terminat", "dismiss", "fired", "evict",
    "foreclos", "bankrupt", "suspend", "expel", "detain", "convict",
)  # fmt: skip
_FAVOURABLE = ("approv", "accept", "grant", "hire", "promot", "good", "repaid")
_NEGATIONS = {"no", "n", "not", "non", "0", "false"}

NO_ANSWER = {"exempt", "tbd"}  # beside the words for "not stated"
MOST_SENTINELS = 3  # as in 997, 998 and 999
_FILLER = re.compile(r"-9|-?9+\d(\.\d+)?|(\d)\2{3,}")  # -9, 998, 1111, 8888
_RANGE = re.compile(r"[<>≤≥]=? ?[\d.,]+%?|[\d.,]+%? ?(\+|(-|\u2013|to) ?<?[\d.,]+%?)")  # <25, 65+, 25-34
_SERIAL = r"[A-Za-z_-]*\d+"


def sounds_adverse(label: str, positive: Sequence[str]) -> bool:
    """Return whether the positive value seems bad for the person, as `deny` = yes and `approved` = no do."""
    value = [word for text in positive for word in name_words(text)]
    # A value that speaks for itself, such as "good" under `good_bad`, settles it.
    for said in (value, name_words(label) + value):
        negated = sum(word in _NEGATIONS for word in said) % 2 == 1
        if any(word.startswith(_ADVERSE) for word in said):
            return not negated
        if any(word.startswith(_FAVOURABLE) for word in said):
            return negated
    return False


@dataclass
class Roles:
    """The id, and by column the reason to drop it, to doubt it, or to read it as categories."""

    id: str | None = None
    id_reason: str = ""
    drop: dict[str, str] = field(default_factory=dict)
    doubtful: dict[str, str] = field(default_factory=dict)  # kept, since only the user can tell
    categorical: dict[str, str] = field(default_factory=dict)
    stand_ins: Sequence[StandIn] = ()


def infer_roles(
    frame: pd.DataFrame,
    labels: Array,
    groupings: Sequence[Grouping],
    regression: bool,
    need_features: bool = True,
    drop_by_name: bool = True,
    classes: Sequence[str] = (),
) -> Roles:
    """Return the roles of the columns of `frame`, which holds the columns that are neither label nor sensitive.

    Without `drop_by_name`, as for a model that picks its own columns, a name alone only marks a column. With
    `classes`, the labels are codes into them.
    """
    roles = Roles()
    _find_ids(frame, groupings, roles)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(labels)))[:MOST_ROWS]
    sample, codes = {}, {}
    # Each of several classes is set against the rest, and counts by its share.
    targets = [(labels == code) * 1.0 for code in range(len(classes))] or [labels]
    shares = [each[rows].mean() for each in targets] if classes else [1.0]
    for name in frame.columns.difference([*roles.drop, roles.id or ""], sort=False):
        column = frame[name]
        if column.nunique(dropna=False) < 2:
            roles.drop[name] = (
                "is empty" if column.isna().all() else f"is {listing(map(spelling, column[:1]))} in every row"
            )
            continue
        if words := stray_words(column):
            _classify_mixed(column, words, roles)
        elif reason := _why_codes(column, targets[np.argmax(shares)], rows):
            roles.categorical[name] = reason
        sample[name] = _as_numbers(column.iloc[rows])
        codes[name] = levels(sample[name], name in roles.categorical or column.dtype.kind not in "iufM")
    groups = [each.take(rows) for each in groupings]
    roles.stand_ins = stand_ins_of(sample, codes, groups)
    concerns = {name: own for name in sample if (own := concern_about(name, codes[name], roles.stand_ins, groups))}
    for name, (reason, evidence) in concerns.items():
        if evidence == "recoding" or (evidence == "name" and drop_by_name):
            roles.drop[name] = reason
    powers = {
        name: float(np.dot(shares, [strength(codes[name], each[rows], regression) for each in targets]))
        for name in sample
    }
    if not regression:
        _find_partial_leaks(frame.iloc[rows], sample, powers, labels[rows], classes, roles)
    _find_leaks({name: power for name, power in powers.items() if name not in roles.drop}, regression, roles)
    for name, (reason, _) in concerns.items():
        earlier = roles.doubtful.get(name)
        roles.doubtful[name] = f"{earlier}. Also {reason.removeprefix('CHECK: ')}" if earlier else reason
    if need_features and not set(powers) - set(roles.drop):
        raise InputError(
            "No column is left to train on beside label, sensitive columns, ids and their copies. Add features; "
            "to judge decisions that are already made, use `evenhand assess`, and for scores, --score."
        )
    roles.categorical = {name: why for name, why in roles.categorical.items() if name not in roles.drop}
    roles.doubtful = {name: why for name, why in roles.doubtful.items() if name not in roles.drop}
    return roles


def _find_ids(frame: pd.DataFrame, groupings: Sequence[Grouping], roles: Roles) -> None:
    people: dict[str, int] = {}
    for name in frame:
        column = frame[name].dropna()
        is_text = pd.api.types.is_string_dtype(column)
        if not is_text and (column.dtype.kind not in "iuf" or (column % 1).any()):
            continue
        distinct = column.nunique()
        if distinct < max(20, 0.02 * len(column)):
            continue
        named, share = ends_like(name, IDS), distinct / len(column)
        counts_up = not is_text and share == 1 and column.max() - column.min() < 1.1 * distinct
        if named and not counts_up and not is_text and distinct < 100:
            continue  # more likely a count, such as "room number"
        if (named or (share == 1 and is_text and _is_serial(column, name))) and _stays_in_group(frame[name], groupings):
            people[name] = distinct
            roles.drop[name] = "looks like an id"
        elif counts_up or (share == 1 and set(name_words(name)) & ROW_NUMBERS):
            roles.drop[name] = "looks like a row number"
        elif is_text and share > 0.2 and distinct > 100 and not stray_words(column):
            roles.drop[name] = f"has {distinct:,} different texts, too many for categories"
            if share < 1 and _stays_in_group(frame[name], groupings):
                people[name] = distinct
        elif named and share > 0.1:
            roles.drop[name] = "looks like an id, though not of a person"
    if people:
        roles.id = min(people, key=lambda name: people[name])  # a person may have several rows
        del roles.drop[roles.id]
        repeats = people[roles.id] < frame[roles.id].count()
        roles.id_reason = (
            f"CHECK: seems to identify {people[roles.id]:,} people, some with several rows"
            if repeats
            else "a different value in each row; keeps rows on their side of the split as the data grows"
        )


def _is_serial(column: pd.Series, name: str) -> bool:
    """Whether texts are numbered in one width, as 0000001 and C-0042 are. Nobody pads a row number."""
    is_numbered = column.str.fullmatch(_SERIAL).all() and column.str.len().nunique() == 1
    return bool(is_numbered) and not set(name_words(name)) & ROW_NUMBERS


def _stays_in_group(ids: pd.Series, groupings: Sequence[Grouping]) -> bool:
    """A person's rows share their groups; the rows of an office or a job advert do not."""
    repeated = (ids.duplicated(keep=False) & ids.notna()).to_numpy()
    if repeated.sum() < 10:
        return True
    for grouping in groupings:
        rows = repeated & (grouping.codes >= 0)
        kinds = pd.Series(grouping.codes[rows]).groupby(ids.to_numpy()[rows]).nunique()
        if (kinds > 1).mean() > 0.15:
            return False
    return True


def _as_numbers(column: pd.Series) -> Floats:
    """Numbers, seconds or codes, with NaN for missing."""
    if column.dtype.kind == "M":
        column = (column - column.min()).dt.total_seconds()
    if column.dtype.kind in "iuf":
        numbers: Floats = column.to_numpy(dtype=float)
        return numbers
    codes = factorize(column).codes
    return np.where(codes < 0, np.nan, codes)


def _classify_mixed(column: pd.Series, words: Sequence[str], roles: Roles) -> None:
    name, rows = str(column.name), column.isin(words)
    doubt = (
        f"CHECK: numbers mixed with {listing(words)}, first in data row {rows.argmax() + 1:,}; if that is a slip, "
        "correct it, and if it means no value, list it under `missing`"
    )
    if all(map(_RANGE.fullmatch, words)):
        roles.categorical[name] = "numbers and ranges"
    elif len(words) > 5:
        roles.categorical[name] = "codes, some of them with letters"
    elif rows.sum() > max(0.02 * len(rows), 1):
        roles.categorical[name] = doubt
    else:
        roles.doubtful[name] = doubt  # not under `categorical`, which would silence the audit's warning


def _why_codes(column: pd.Series, labels: Array, rows: Ints) -> str | None:
    if column.dtype.kind not in "iuf" or (column.dropna() % 1).any() or not 2 < column.nunique() <= 2000:
        return None
    if ends_like(str(column.name), CODES):
        return "named like a code"
    table = pd.Series(labels[rows]).groupby(column.to_numpy()[rows]).agg(["mean", "size"])
    table = table[table["size"] >= 30]
    # Amounts have many rare values, or one that dominates; codes recur.
    if len(table) < 5 or table["size"].sum() < 0.85 * len(rows) or table["size"].max() > 0.75 * len(rows):
        return None
    means, sizes, noise = table["mean"].to_numpy(), table["size"].to_numpy(), labels[rows].var()
    peak = int(sizes.argmax())
    if column.min() < 0 or ((np.diff(sizes[: peak + 1]) >= 0).all() and (np.diff(sizes[peak:]) <= 0).all()):
        return None  # counts and ratings thin out steadily from their commonest value
    first, second = np.triu_indices(len(means), 1)
    weights = 1 / (1 / sizes[first] + 1 / sizes[second])
    excess = weights * (means[first] - means[second]) ** 2 - noise
    beside = second == first + 1
    overall, neighbours = excess.sum() / weights.sum(), excess[beside].sum() / weights[beside].sum()
    # Along a quantity, neighbouring values have much the same labels. Among codes they differ as any two do.
    if excess[beside].mean() > 3 * noise and neighbours > 0.3 * overall:
        return "whole numbers whose order says little about the label"
    return None


def _find_partial_leaks(
    frame: pd.DataFrame,
    sample: dict[str, Floats],
    powers: dict[str, float],
    labels: Array,
    classes: Sequence[str],
    roles: Roles,
) -> None:
    """Columns that are filled in for one outcome only, and the sparser ones of their series, such as later reasons."""
    reasons = {
        name: _describe_one_sided(frame[name], found, labels, classes)
        for name, values in sample.items()
        if name not in roles.drop and (found := leaks_where_filled(values, labels, few=True))
    }
    series = {series_of(name): name for name in reversed(reasons)}
    for name, values in sample.items():
        first = series.get(series_of(name) or "")
        if first and name not in roles.drop and np.isnan(values).mean() > 0.5:
            reasons.setdefault(name, f"CHECK: mostly blank, and seems to continue {first!r}")
    for name in sorted(reasons, key=lambda name: -powers[name]):
        if set(sample) - {name, *roles.drop}:  # some feature must be left
            roles.drop[name] = reasons[name]
        else:
            roles.doubtful.setdefault(name, reasons[name])


def _describe_one_sided(column: pd.Series, found: OneSided, labels: Array, classes: Sequence[str]) -> str:
    outcome = "positive"
    if classes:
        commonest = int(np.bincount(labels[found.rows].astype(int)).argmax())
        outcome, labels = listing([classes[commonest]]), labels == commonest
    state, usual = "filled in", column[~found.rows].iloc[0]
    if not found.by_blanks:
        state = "not blank" if pd.isna(usual) else f"not {listing([spelling(usual)])}"
    return (
        f"CHECK: {labels[found.rows].mean():.1%} are {outcome} where it is {state} ({found.rows.sum():,} rows), and "
        f"{labels[~found.rows].mean():.1%} elsewhere; it leaks if it is known only after the decision"
    )


def _find_leaks(powers: dict[str, float], regression: bool, roles: Roles) -> None:
    measure, chance, leak, strong = ("R2", 0.0, LEAK_R2, 0.5) if regression else ("AUC", 0.5, LEAK_AUC, 0.75)
    ranked = sorted(powers, key=lambda name: -powers[name])
    honest = [name for name in ranked if powers[name] < leak]
    for name in ranked:
        if name not in honest:
            reason = f"CHECK: alone it nearly gives the label away ({measure} {powers[name]:.2f})"
            place = roles.drop if honest else roles.doubtful  # some feature must be left
            place[name] = reason
        elif set(name_words(name)) & SCORES and not ends_like(name, CODES):
            roles.doubtful.setdefault(name, "CHECK: may be another model's output, with that model's bias")
    if len(honest) > 1:
        best, second = (powers[name] for name in honest[:2])
        if best >= strong and best - chance >= 1.2 * (second - chance):
            roles.doubtful[honest[0]] = (
                f"CHECK: far stronger than any other ({measure} {best:.2f}, next {second:.2f}); it leaks "
                "if it is known only after the decision"
            )


@dataclass(frozen=True)
class MissingGuess:
    """Values for the `missing` setting. As it covers every column, those that another one uses are only `doubtful`."""

    values: Sequence[str]
    doubtful: dict[str, list[str]]  # by column


def guess_missing(frame: pd.DataFrame, protected: Sequence[str], sensitive: Sequence[str] = ()) -> MissingGuess:
    """Return what seems to mean "missing" in the features, which are the columns that are not `protected`.

    Of those that are, the `sensitive` ones are searched for numbers such as 8888 among ages.
    """
    features = [name for name in frame if name not in protected]
    words = {word for name in features for word in _words_for_no_number(frame[name])}
    if words:
        words -= {str(value).lower() for name in protected for value in frame[name].unique()}
    codes = {name: _sentinels(frame[name]) for name in (*features, *sensitive)}
    numbers, doubtful = set(), dict[str, list[str]]()
    for name, own in codes.items():
        for code in own:
            others = (other for other in frame if code not in codes.get(other, ()))
            if any(frame[other].isin([code, spelling(code)]).any() for other in others):
                doubtful.setdefault(name, []).append(spelling(code))
            else:
                numbers.add(code)
    return MissingGuess([*sorted(words), *map(spelling, sorted(numbers))], doubtful)


def _words_for_no_number(column: pd.Series) -> set[str]:
    """The words for no answer in a column of numbers, also where most rows have one, as with "Exempt"."""
    if column.dtype.kind != "O":
        return set()
    texts = {str(value).lower() for value in column.dropna().unique()[:MOST_ROWS]} - NO_VALUE
    words = {text for text in texts if not any(map(str.isdigit, text))}
    if len(words) > MOST_SENTINELS + 2:
        return set()
    found = {word for word in words if word in NO_ANSWER or is_unstated(word)}
    is_numeric = found and (stray_words(column) or (found == words and len(texts - words) > 10))
    return found if is_numeric else set()


def _numbers_in(column: pd.Series) -> Floats:
    """A column's numbers. Where the rest are ranges, as in bands of age, also the ends of those."""
    if column.dtype.kind in "iuf":
        return np.asarray(column.dropna(), dtype=float)
    texts = {str(value) for value in column.dropna().unique()[:MOST_ROWS]} if column.dtype.kind == "O" else set()
    texts = (
        {text for text in texts if text.lower() not in NO_ANSWER and not is_unstated(text)}
        if len(texts) < 100
        else set()
    )
    if not all(as_number(text) is not None or _RANGE.fullmatch(text) for text in texts):
        return np.zeros(0)
    ranges = [text for text in texts if as_number(text) is None]
    plain = pd.to_numeric(column[column.isin(texts.difference(ranges))]).to_numpy(dtype=float)
    return np.append(plain, [float(end) for text in ranges for end in re.findall(r"\d+", text.replace(",", ""))])


def _sentinels(column: pd.Series) -> list[float]:
    """The numbers at either end of a column that lie far from all the others, such as -999 or 999999.4."""
    values, counts = np.unique(_numbers_in(column), return_counts=True)
    low, high = 0, len(values)  # the ordinary values are values[low:high]
    for below, above in np.ndindex(MOST_SENTINELS + 1, MOST_SENTINELS + 1):
        rest = values[below : len(values) - above]
        outer = [*range(below), *range(len(values) - above, len(values))]
        if (
            len(rest) >= 2
            and len(rest) < high - low
            and all(_is_sentinel(values[at], counts[at], rest) for at in outer)
        ):
            low, high = below, len(values) - above
    ends = [*values[:low].tolist(), *values[high:].tolist()]
    return [end for end in ends if column.isin([end, spelling(end)]).any()]  # not the end of a range


def _is_sentinel(value: float, count: int, rest: Floats) -> bool:
    distance, spread = max(rest[0] - value, value - rest[-1]), rest[-1] - rest[0]
    if _FILLER.fullmatch(spelling(value)):
        return bool(distance > 5 * spread or value < 0 <= rest[0])
    return bool(distance > 100 * spread and count >= 3 and len(rest) >= 5)  # a true outlier does not come again
