"""Where it is in doubt which rows count, a pass must hold both ways. Each recount is the test rows, the other way."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairness.auditing.repeats import used_columns
from fairness.auditing.rows import Rows
from fairness.config.schema import DataConfig
from fairness.data.arrays import Bools
from fairness.data.copies import cell_hashes, in_heaps, row_hashes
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
    heaped, own_copies = _doubtful_repeats(everyone, kept, tested, data)
    readings = {
        f"it does not hold once the rows with no {data.time!r} are counted too; fill in the column, or remove "
        "data.time for a random split": tested | split.undated,
        "it does not hold if the identical rows that were set aside are different people, and some are there so often "
        "that they may be; say which with data.repeats": tested | (heaped & split.test_side),
        "it does not hold if a person's identical rows count once; remove those copies, or set data.repeats: people "
        "if each is a decision of its own": tested & ~own_copies,
    }
    return tuple(
        Recount(everyone.take(np.flatnonzero(rows)), reason)
        for reason, rows in readings.items()
        if rows.any() and (rows != tested).any()
    )


def _doubtful_repeats(everyone: Rows, kept: Bools, tested: Bools, data: DataConfig) -> tuple[Bools, Bools]:
    """The rows that were set aside but may be people, and the test rows that may be a person's own copies."""
    frame, people = everyone.frame, everyone.people
    heaped = own_copies = np.zeros(len(kept), dtype=bool)
    guessed = data.repeats == "auto" and not kept.all()
    recurring = data.repeats != "people" and people is not None and not pd.Index(people).is_unique
    if guessed or recurring:
        values = row_hashes(cell_hashes(frame[used_columns(frame, data)]))
        if guessed:
            heaped = ~kept & in_heaps(values, row_hashes(cell_hashes(frame[list(data.sensitive)])))
        if recurring:
            own_copies = pd.DataFrame({"person": people, "values": values, "tested": tested}).duplicated().to_numpy()
    return heaped, own_copies
