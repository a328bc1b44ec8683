"""Find the words and numbers that seem to stand for a missing value."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairness.data.arrays import Floats
from fairness.data.screening import stray_words
from fairness.data.values import spelling

NO_ANSWER = {"unknown", "missing", "refused", "not known", "not available", "n.a.", "n/d", "-", "--", ".", "tbd"}
MOST_CODES = 3  # as in 997, 998 and 999
_NINES = re.compile(r"-9|-?9+\d(\.\d+)?")


@dataclass(frozen=True)
class MissingGuess:
    """Values for the `missing` setting. As it covers every column, those that another one uses are only `doubtful`."""

    values: Sequence[str]
    doubtful: dict[str, list[str]]  # by column


def guess_missing(frame: pd.DataFrame, protected: Sequence[str]) -> MissingGuess:
    """Return what seems to mean "missing" in the features, which are the columns that are not `protected`."""
    features = [name for name in frame if name not in protected]
    words = {word.lower() for name in features for word in stray_words(frame[name])} & NO_ANSWER
    if words:
        words -= {str(value).lower() for name in protected for value in frame[name].unique()}
    codes = {name: _far_out(frame[name]) for name in features}
    numbers, doubtful = set(), dict[str, list[str]]()
    for name, own in codes.items():
        for code in own:
            others = (other for other in frame if code not in codes.get(other, ()))
            if any(frame[other].isin([code, spelling(code)]).any() for other in others):
                doubtful.setdefault(name, []).append(spelling(code))
            else:
                numbers.add(code)
    return MissingGuess([*sorted(words), *map(spelling, sorted(numbers))], doubtful)


def _far_out(column: pd.Series) -> list[float]:
    """The numbers at either end of a column that lie far from all the others, such as -999 or 999999.4."""
    if column.dtype.kind not in "iuf":
        return []
    values, counts = np.unique(column.dropna().to_numpy(dtype=float), return_counts=True)
    low, high = 0, len(values)  # the ordinary values are values[low:high]
    for below, above in np.ndindex(MOST_CODES + 1, MOST_CODES + 1):
        rest = values[below : len(values) - above]
        ends = [*range(below), *range(len(values) - above, len(values))]
        if len(rest) >= 2 and len(rest) < high - low and all(_is_code(values[at], counts[at], rest) for at in ends):
            low, high = below, len(values) - above
    return [*values[:low].tolist(), *values[high:].tolist()]


def _is_code(value: float, count: int, rest: Floats) -> bool:
    distance, spread = max(rest[0] - value, value - rest[-1]), rest[-1] - rest[0]
    if _NINES.fullmatch(spelling(value)):
        return bool(distance > 5 * spread or value < 0 <= rest[0])
    return bool(distance > 100 * spread and count >= 3 and len(rest) >= 5)  # a true outlier does not come again
