"""A column of ids. `factorize` gives the same keys, but is slow where nearly every value is another."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fairness.data.arrays import Ints
from fairness.data.values import factorize, value_key

_PLAIN = r"[A-Za-z0-9_:/@#+-]+"  # `value_key` only puts these in lower case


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
