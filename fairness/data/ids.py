"""A column of ids. `factorize` gives the same keys, but is slow where nearly every value is another."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from fairness.data.arrays import Ints
from fairness.data.values import as_number, factorize, value_key

_PLAIN = r"[A-Za-z0-9_:/@#+-]+"  # `value_key` only puts these in lower case
_IN_NO_NUMBER = r"[a-df-z_:/@#]"


@dataclass(frozen=True)
class Ids:
    """Codes into the distinct `value_key`s of a column, in no fixed order."""

    codes: Ints  # -1 where missing
    keys: pd.Index

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        """Read a column of any type. Text is fastest."""
        if not isinstance(column.dtype, pd.StringDtype):
            factor = factorize(column)
            return cls(factor.codes, pd.Index(factor.keys, dtype="str"))
        keys, odd = column.str.lower(), ~column.str.fullmatch(_PLAIN, na=True)
        if odd.any():
            keys[odd] = pd.array([value_key(text) for text in column[odd].tolist()], dtype=column.dtype)
        codes, distinct = pd.factorize(keys)
        return cls(np.asarray(codes), pd.Index(distinct))


def ordered_codes(column: Any) -> Ints:
    """Return the codes of `factorize`, whose order does not depend on the rows': numbers first, and then text."""
    dtype = getattr(column, "dtype", None)
    is_whole = isinstance(dtype, np.dtype) and dtype.kind in "iu" and len(column)
    if is_whole and max(int(column.max()), -int(column.min())) < 2**53:  # beyond that, they are ordered as floats
        return np.unique(column, return_inverse=True)[1]
    if not isinstance(dtype, pd.StringDtype):
        return factorize(column).codes
    ids = Ids.of(pd.Series(column))
    by_text = ids.keys.argsort()
    keys, numbers = ids.keys[by_text], np.full(len(by_text), np.nan)
    may_be = ~keys.str.contains(_IN_NO_NUMBER)
    numbers[may_be] = np.array(list(map(as_number, keys[may_be].tolist())), dtype=float)
    places = np.full(len(keys) + 1, -1)
    places[by_text[np.argsort(numbers, kind="stable")]] = np.arange(len(keys))
    return places[ids.codes]
