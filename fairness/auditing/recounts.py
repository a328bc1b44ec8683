"""The doubts that a config's table leaves about which rows count. A pass must hold both ways."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairness.assessment.recounts import IF_COPIES, IF_PEOPLE
from fairness.auditing.repeats import used_columns
from fairness.auditing.rows import Rows
from fairness.config.schema import DataConfig
from fairness.data.arrays import Bools, Ints
from fairness.data.copies import cell_hashes, may_be_people, row_hashes
from fairness.data.splits import Split


@dataclass(frozen=True)
class Recount:
    """Other rows on which a pass must hold too, and the cause and remedy to give if it does not."""

    rows: Rows
    reason: str


def recounts(everyone: Rows, kept: Bools, split: Split, data: DataConfig) -> tuple[Recount, ...]:
    """Return a recount for each doubt that the table leaves: none for most tables."""
    tested = np.zeros(len(kept), dtype=bool)
    tested[split.order[split.is_test]] = True
    undated = (
        f"it does not hold once the rows with no {data.time!r} are counted too; fill in the column, or remove "
        "data.time for a random split"
    )
    readings = {undated: tested | split.undated} if split.undated.any() else {}
    readings |= doubtful_repeats(everyone.frame, everyone.people, data, kept, tested, split.test_side)
    return tuple(Recount(everyone.take(np.flatnonzero(rows)), reason) for reason, rows in readings.items())


def doubtful_repeats(
    frame: pd.DataFrame, people: Ints | None, data: DataConfig, kept: Bools, judged: Bools, within: Bools
) -> dict[str, Bools]:
    """Return each other way to count the identical rows, by the reason to give if a pass does not hold that way.

    Parameters
    ----------
    kept
        The rows that were not set aside as copies.
    judged
        Those of them that are assessed.
    within
        The rows that would be assessed if none were set aside.
    """
    guessed = data.repeats == "auto" and not kept.all()
    recurring = data.repeats != "people" and people is not None and not pd.Index(people).is_unique
    if not (guessed or recurring):
        return {}
    values, readings = row_hashes(cell_hashes(frame[used_columns(frame, data)])), {}
    if guessed:
        doubtful = may_be_people(values, row_hashes(cell_hashes(frame[list(data.sensitive)])), ~kept)
        readings[IF_PEOPLE.format(setting="data.repeats")] = judged | (doubtful & within)
    if recurring:
        own_copies = pd.DataFrame({"person": people, "values": values, "judged": judged}).duplicated().to_numpy()
        readings[IF_COPIES.format(remedy="set data.repeats: people")] = judged & ~own_copies
    return {reason: rows for reason, rows in readings.items() if (rows != judged).any()}
