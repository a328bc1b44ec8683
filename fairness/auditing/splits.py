"""Which side each row is on: by a hash of the row, so that order does not matter and data can grow, or as chosen."""

from dataclasses import dataclass
from hashlib import sha256

import numpy as np
import pandas as pd

from fairness.auditing.roles import OWN_TEST_ROW
from fairness.config.schema import DataConfig
from fairness.data.arrays import Bools, Floats, Hashes, Ints
from fairness.data.cohort import Cohort
from fairness.data.hashing import are_distinct, hash_frame, hash_ids, mix, sorting, uniform, with_occurrence
from fairness.data.number_dates import has_year_last
from fairness.data.reading.formats import conform, format_of
from fairness.data.values import value_key
from fairness.errors import InputError
from fairness.results.data import SplitRecipe
from fairness.training.development import FOLDS

SKETCH_ROWS = 256
ALL_ROWS = "all rows"


@dataclass(frozen=True)
class Split:
    """Each row's side and fold, and digests of the rows."""

    order: Ints  # the kept rows, in an order that depends on their values alone; the rest follows it
    is_test: Bools
    folds: Ints
    digest: str
    test_digest: str
    recipe: SplitRecipe
    notes: tuple[str, ...]
    undated: Ints  # of the rows with no time, as large a share as the test rows are of the others
    lots: Floats  # for each row of the table: in a random split, the least test share that holds it out


def split_rows(frame: pd.DataFrame, cohort: Cohort, config: DataConfig, share: float, develops: bool = True) -> Split:
    """Put each row of a table's cohort on the development or the test side, and in a fold.

    Both follow from a hash of the row's id, or else of its values and its number among identical rows, unless
    the config names a time or a test set. A suspected copy goes where its original goes. Where nothing `develops`,
    every row is a test row. Otherwise `share` of them are, and those of a smaller share are among them.
    """
    kept, whole = cohort.kept, hash_frame(frame)
    # Answers may come in later, and probabilities may be computed anew. Neither may move a row.
    frame = frame.drop(columns=[*config.answer_columns, *config.probability_columns])
    hashes = hash_frame(frame) if config.group_probabilities else whole
    units = with_occurrence(hashes)
    everything = sorting(units)
    recipe = SplitRecipe(split_seed=config.split_seed, test_share=share, id=config.id, repeats="none")
    notes = []
    if config.id:
        ids, has_id = hash_ids(frame[config.id])
        units = np.where(has_id, ids, units)
        if not has_id.all():
            notes.append(f"{(~has_id).sum():,} rows have no {config.id!r}; each is treated as its own person.")
    else:
        recipe = recipe.but(columns=sorted(value_key(name) or "" for name in frame.columns), sketch=_sketch(units))
    own_units, units = units, units if cohort.twins is None else units[cohort.twins]
    if (units != own_units).any():
        recipe = recipe.but(repeats="twins")
    elif not kept.all() and not pd.Index(units[~kept]).isin(units[kept]).all():
        recipe = recipe.but(repeats="copies")
    elif not config.id and not are_distinct(hashes):
        recipe = recipe.but(repeats="people")
    lots = uniform(units, "test", config.split_seed)
    is_test, undated = lots < share, np.zeros(len(frame), dtype=bool)
    if config.time or config.test_path:
        chosen = chosen_test_rows(frame, kept, cohort.clusters, config, share)
        undated = kept & chosen.undated & (lots < chosen.is_test[kept & ~chosen.undated].mean())
        is_test, kept = chosen.is_test, kept & ~chosen.set_aside
        recipe, notes = recipe.but(time=config.time, test_from=chosen.start), [*notes, *chosen.notes]
        if config.test_path:
            recipe = recipe.but(test_set=_digest(np.sort(hashes[is_test])))
    elif not develops:
        is_test, recipe = np.ones(len(frame), dtype=bool), recipe.but(test_set=ALL_ROWS)
    order = everything[kept[everything]]
    is_test = is_test[order]
    folds = (uniform(units[order], "fold", config.split_seed) * FOLDS).astype(np.intp)
    in_order = everything if hashes is whole else sorting(with_occurrence(whole))
    digests = _digest(whole[in_order]), _digest(whole[order][is_test])
    return Split(order, is_test, folds, *digests, recipe, tuple(notes), np.flatnonzero(undated), lots)


def _digest(hashes: Hashes) -> str:
    return sha256(hashes.astype("<u8").tobytes()).hexdigest()[:16]


def _sketch(units: Hashes) -> str:
    """The smallest row hashes, cut too short to identify a row: enough to tell growth from rewriting."""
    return "".join(f"{value:08x}" for value in np.sort(mix(units) >> np.uint64(32))[:SKETCH_ROWS].tolist())


def held_out_earlier(rows: Cohort, lots: Floats, earlier: SplitRecipe, later: SplitRecipe) -> Bools:
    """Return which test `rows` of the `later` split the `earlier` one would have held out too, as far as is known."""
    every = np.ones(len(rows), dtype=bool)
    if earlier.test_set or later.test_set or earlier.time != later.time:
        return every
    if later.time:
        times = _times(rows.frame[later.time])
        if _tests_no_earlier(earlier, later) or type(earlier.test_from) is not type(later.test_from):
            return every
        start = pd.Timestamp(earlier.test_from) if isinstance(earlier.test_from, str) else earlier.test_from
        return np.asarray(times >= start)
    return lots < earlier.test_share if _same_lots(earlier, later) else every


def _same_lots(earlier: SplitRecipe, later: SplitRecipe) -> bool:
    return all(getattr(earlier, key) == getattr(later, key) for key in ("split_seed", "id", "columns"))


def _tests_no_earlier(earlier: SplitRecipe, later: SplitRecipe) -> bool:
    if earlier.time != later.time:
        return False
    if isinstance(earlier.test_from, float) and isinstance(later.test_from, float):
        return later.test_from >= earlier.test_from
    return str(later.test_from) >= str(earlier.test_from)  # ISO dates


def why_test_rows_may_be_seen(earlier: SplitRecipe, later: SplitRecipe) -> str | None:
    """Why a model split by the `earlier` recipe may have been trained on the `later` test rows, if it may."""
    if earlier.test_set == ALL_ROWS:  # no row was fitted on
        return None
    if earlier.test_set or later.test_set:
        return None if earlier.test_set == later.test_set else "the test set is another one"
    if earlier.time or later.time:
        return None if _tests_no_earlier(earlier, later) else "the test rows start at another, earlier time"
    if not _same_lots(earlier, later):
        return "the rows were split by a different recipe"
    if later.test_share > earlier.test_share:
        return "a larger share of the rows is now held out"
    if (earlier.repeats, later.repeats) in (("people", "copies"), ("people", "twins"), ("twins", "people")):
        return "identical rows counted as different people in one split, and as copies in the other"
    old, new = ([sketch[at : at + 8] for at in range(0, len(sketch), 8)] for sketch in (earlier.sketch, later.sketch))
    if any(value not in new for value in old if len(new) < SKETCH_ROWS or value < new[-1]):
        return "rows without ids were rewritten or removed, and a rewritten row can change sides"
    return None


@dataclass(frozen=True)
class Holdout:
    """Which rows are test rows, and which others may not be trained on."""

    is_test: Bools
    set_aside: Bools
    undated: Bools  # set aside for having no time
    start: str | float | None  # the time from which rows are test rows
    notes: list[str]


def chosen_test_rows(
    frame: pd.DataFrame, kept: Bools, people: Ints | None, config: DataConfig, share: float
) -> Holdout:
    """Split by `test_path`, or else by `time`. A person's earlier rows are set aside if they also have a test row."""
    start, notes, undated = None, [], np.zeros(len(frame), dtype=bool)
    if config.test_path:
        is_test, where = frame[OWN_TEST_ROW].to_numpy(), "data.test_path"
    else:
        times = _times(frame[config.time])
        first = _first_test_time(times[kept], config, share)
        start = first.isoformat() if isinstance(first, pd.Timestamp) else float(first)
        is_test, undated = (times >= first).to_numpy(), times.isna().to_numpy()
        where = f"{config.time!r}, which runs from {times.min()} to {times.max()}, at {first}"
        notes.append(
            f"The test rows are those whose {config.time!r} is {str(first).removesuffix(' 00:00:00')} or later."
        )
        if undated.any():
            notes.append(
                f"{undated.sum():,} rows have no {config.time!r}. They are on neither side of the split, but can bar "
                "a pass."
            )
    set_aside = undated
    if people is not None:
        on_both = kept & ~is_test & ~set_aside & np.isin(people, people[is_test & kept])
        if on_both.any():
            notes.append(
                f"{len(np.unique(people[on_both])):,} people have rows on both sides. Their {on_both.sum():,} "
                "development rows are not trained on, so that the test rows are of people whom the model never saw."
            )
        set_aside = set_aside | on_both
    for side, rows in (("test", is_test), ("development", ~is_test & ~set_aside)):
        if not (rows & kept).any():
            raise InputError(
                f"Splitting by {where} leaves no {side} rows, once copies and people on both sides are set aside. "
                "Choose another data.test_from or data.test_path, or remove them for a random split."
            )
    return Holdout(is_test, set_aside, undated, start, notes)


def _times(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "O" and column.dropna().astype(str).str.fullmatch(r"\d{4}-(0[1-9]|1[0-2])").all():
        column = pd.to_datetime(column, format="%Y-%m")
    if column.dtype.kind not in "iufM" or column.isna().all():
        raise InputError(
            f"data.time: column {column.name!r} must hold dates or numbers, such as 2025-07-01. Correct it."
        )
    if column.dtype.kind in "iuf" and has_year_last(column.dropna().unique().astype(float)):
        raise InputError(
            f"data.time: column {column.name!r} seems to hold dates as numbers with the year last, such as 1312022 or "
            "1.2022, whose order is not that of time. Write them as dates, such as 2022-01-31 or 2022-01."
        )
    return column


def _first_test_time(times: pd.Series, config: DataConfig, share: float) -> pd.Timestamp | float:
    """Rows of one time stay together, so the share may be a little off."""
    if config.test_from is None:
        counts = times.value_counts().sort_index(ascending=False)
        shares = counts.cumsum()[: max(len(counts) - 1, 1)] / counts.sum()
        return (shares - share).abs().idxmin()
    try:
        given = pd.Series([config.test_from], name="data.test_from")
        first = conform(
            _times(given) if len(config.test_from) == 7 and times.dtype.kind == "M" else given, format_of(times)
        )[0]
    except InputError:
        first = None
    if pd.isna(first):
        kind = "a date, such as 2025-07-01" if times.dtype.kind == "M" else "a number"
        raise InputError(f"data.test_from must be {kind}, since column {config.time!r} holds those. Correct it.")
    return first
