"""True answers that come after their rows, where the groups are known as probabilities.

Answers stand only for the rows that they were drawn from. So a run's rows that have no answer at all wait together,
and add their evidence together when the first answers for them come.

Answers raise the alarm as corrected under `blanks: sampled`, and otherwise only if they do both corrected and alone. So
asking refusals more often than approvals raises none.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fairness.data.arrays import Bools, Hashes
from fairness.data.fingerprints import NO_PRINTS, are_among


class Answered(NamedTuple):
    """Which rows of a batch have waited and now count, which still wait, and all that wait, by the run they came in."""

    due: Bools
    held: Bools
    waiting: list[Hashes]


def meet_answers(waiting: Sequence[Hashes], prints: Hashes, adding: Bools, answered: Bools) -> Answered:
    """Return what a batch's answers release. `adding` marks its rows that would add evidence now."""
    earlier = np.concatenate([NO_PRINTS, *waiting])
    runs = np.repeat(np.arange(len(waiting)), [len(each) for each in waiting])
    is_released = np.isin(runs, runs[are_among(earlier, prints[answered])]) & are_among(earlier, prints)
    due, held = (are_among(prints, earlier[rows]) for rows in (is_released, ~is_released))
    left = np.split(earlier[~is_released], np.flatnonzero(np.diff(runs[~is_released])) + 1)
    new = adding & ~due & ~held
    if not (new & answered).any():
        held, left = held | new, [*left, prints[new]]
    return Answered(due, held, [each for each in left if len(each)])
