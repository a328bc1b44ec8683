"""The named, typed columns that a team's own pipeline takes."""

from collections.abc import Sequence

import pandas as pd

from fairness.constraints import Section
from fairness.data.features import Feature
from fairness.data.values import spelling
from fairness.model.input_column import InputColumn


class RawColumn(Section):
    """A cleaned column, as models of release 0.1 were audited with. They keep deciding so; no audit makes one now."""

    name: str  # as the pipeline knows it
    feature: int  # its position among the model's features
    dtype: str  # a pandas type; whole numbers and booleans with a blank among them come as floats
    is_category: bool = False
    categories: tuple[str, ...] | tuple[float, ...] | None = None  # fixed ones; else those that the rows have

    def values_in(self, frame: pd.DataFrame, feature: Feature) -> pd.Series:
        """Return this column of a frame."""
        return self.typed(feature.values_in(frame))

    def typed(self, values: pd.Series) -> pd.Series:
        """Return a feature's values with this column's type."""
        if self.dtype in ("str", "object"):
            if values.dtype != "str":
                values = values.astype(object).map(spelling, na_action="ignore").astype("str")
            values = values.str.strip()
            values = values.mask(values.isin(("", "?"))).astype(self.dtype)
        elif not self.dtype.startswith("datetime"):
            values = pd.to_numeric(values, errors="coerce").astype(float)
            if self.dtype.startswith("float") or not (values % 1).ne(0).any():
                values = values.astype(self.dtype)
        if self.categories is not None:
            known = pd.Index(self.categories).astype(self.dtype)
            return pd.Series(pd.Categorical.from_codes(known.get_indexer(values), known))
        return values.astype("category") if self.is_category else values


def raw_frame(
    frame: pd.DataFrame, features: Sequence[Feature], columns: Sequence[InputColumn | RawColumn]
) -> pd.DataFrame:
    """Return these columns of a frame, under the pipeline's names and with its types."""
    typed = {column.name: column.values_in(frame, features[column.feature]) for column in columns}
    return pd.DataFrame({name: values.reset_index(drop=True) for name, values in typed.items()}, copy=False)
