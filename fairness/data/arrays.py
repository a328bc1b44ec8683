"""Names for the array types used throughout, and one code for several columns of codes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Hashes = NDArray[np.uint64]


def joint_codes(*columns: Array) -> Ints:
    """Return a code for each row that differs wherever one of these columns does. Their codes start at -1."""
    shifted = [codes.astype(np.intp) + 1 for codes in columns]
    return np.asarray(np.ravel_multi_index(shifted, [codes.max() + 1 for codes in shifted]))
