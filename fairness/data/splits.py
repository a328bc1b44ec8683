"""Which side each row is on. It follows from the row alone, so order does not matter and data can grow."""

from dataclasses import dataclass
from hashlib import sha256

import numpy as np
import pandas as pd

from fairness.config.schema import DataConfig
from fairness.data.arrays import Bools, Hashes, Ints
from fairness.data.cohort import Cohort
from fairness.data.hashing import hash_frame, hash_ids, mix, uniform, with_occurrence
from fairness.data.holdout import chosen_test_rows
from fairness.data.values import value_key
from fairness.results.data import SplitRecipe

FOLDS = 3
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


def split_rows(frame: pd.DataFrame, cohort: Cohort, config: DataConfig, develops: bool = True) -> Split:
    """Put each row of a table's cohort on the development or the test side, and in a fold.

    Both follow from a hash of the row's id, or else of its values and its number among identical rows, unless
    the config names a time or a test set. A suspected copy goes where its original goes. Where nothing `develops`,
    every row is a test row.
    """
    kept = cohort.kept
    hashes = hash_frame(frame)
    units = with_occurrence(hashes)
    everything = np.argsort(units, kind="stable")
    recipe = SplitRecipe(split_seed=config.split_seed, test_share=config.test_share, id=config.id, repeats="none")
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
    elif not np.isin(units[~kept], units[kept]).all():
        recipe = recipe.but(repeats="copies")
    elif not config.id and not pd.Index(hashes).is_unique:
        recipe = recipe.but(repeats="people")
    lots = uniform(units, "test", config.split_seed)
    is_test, undated = lots < config.test_share, np.zeros(len(frame), dtype=bool)
    if config.time or config.test_path:
        chosen = chosen_test_rows(frame, kept, cohort.clusters, config)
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
    digests = _digest(hashes[everything]), _digest(hashes[order][is_test])
    return Split(order, is_test, folds, *digests, recipe, tuple(notes), np.flatnonzero(undated))


def _digest(hashes: Hashes) -> str:
    return sha256(hashes.astype("<u8").tobytes()).hexdigest()[:16]


def _sketch(units: Hashes) -> str:
    """The smallest row hashes, cut too short to identify a row: enough to tell growth from rewriting."""
    return "".join(f"{value:08x}" for value in np.sort(mix(units) >> np.uint64(32))[:SKETCH_ROWS].tolist())


def same_sides(earlier: SplitRecipe, later: SplitRecipe) -> bool:
    """Whether two recipes put an unchanged row on the same side."""
    return all(getattr(earlier, key) == getattr(later, key) for key in ("split_seed", "test_share", "id", "columns"))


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
    if not same_sides(earlier, later):
        return "the rows were split by a different recipe"
    if (earlier.repeats, later.repeats) in (("people", "copies"), ("people", "twins"), ("twins", "people")):
        return "identical rows counted as different people in one split, and as copies in the other"
    old, new = ([sketch[at : at + 8] for at in range(0, len(sketch), 8)] for sketch in (earlier.sketch, later.sketch))
    if any(value not in new for value in old if len(new) < SKETCH_ROWS or value < new[-1]):
        return "rows without ids were rewritten or removed, and a rewritten row can change sides"
    return None
