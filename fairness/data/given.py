"""A table's cells as its source gave them, before any cleaning. A team's own model gets these.

They travel beside the cleaned columns, as further columns of the same frame under reserved names.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

import pandas as pd
import pyarrow as pa

from fairness.data.arrays import Ints

# The cells that `pandas.read_csv` takes for blank. It has no public list of them; a test compares the two.
PANDAS_BLANKS = frozenset(
    {"", "#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN", "<NA>", "N/A", "NA"}
    | {"NULL", "NaN", "None", "n/a", "nan", "null"}
)
_WRITTEN, _TYPED = "(as written) ", "(as typed) "


def written_name(column: str) -> str:
    """Return the name under which a frame carries the text of a file's column."""
    return _WRITTEN + column


def typed_name(column: str) -> str:
    """Return the name under which a frame carries a column with the type that its source gave it."""
    return _TYPED + column


def is_given(name: str) -> bool:
    """Return whether a frame's column holds the cells of another as they were given."""
    return name.startswith((_WRITTEN, _TYPED))


def as_written(text: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Return a frame of a file's text, with these columns marked as such."""
    return pd.concat([text, text[list(names)].rename(columns=written_name)], axis=1)


class Part(NamedTuple):
    """Some rows of a column. `written` cells are a file's text, which has no types."""

    cells: pa.Array | pd.Series
    written: bool = False
    of_frame: bool = False

    def typed(self) -> pd.Series:
        """Return the cells as pandas has them."""
        cells = self.cells if isinstance(self.cells, pd.Series) else self.cells.to_pandas()
        if self.written:
            cells = cells.astype("str")
            return cells.mask(cells.isin(PANDAS_BLANKS))
        return cells.reset_index(drop=True)

    def text(self) -> pa.Array:
        """Return the cells as a file would hold them, dictionary-encoded."""
        cells = self.cells if self.written else pa.array(self.typed().astype("str")).cast(pa.string())
        return cells if pa.types.is_dictionary(cells.type) else cells.dictionary_encode()


class GivenCells:
    """The parts of each column, in the order of the rows. The first part of a column says how all of it is read."""

    def __init__(self, parts: Mapping[str, Sequence[Part]] | None = None) -> None:
        self._parts = parts or {}

    def followed_by(self, other: Self) -> Self:
        """Return the rows of both, in the columns that both have."""
        shared = [name for name in self._parts if name in other._parts]
        return type(self)({name: [*self._parts[name], *other._parts[name]] for name in shared})

    def take(self, rows: Ints) -> Self:
        """Return the rows at these rising positions, which may repeat."""

        def taken(parts: Sequence[Part]) -> Iterator[Part]:
            start = 0
            for part in parts:
                own = rows[(rows >= start) & (rows < start + len(part.cells))] - start
                start += len(part.cells)
                yield part._replace(cells=part.cells.take(own))

        return type(self)({name: list(taken(parts)) for name, parts in self._parts.items()})

    def is_written(self, name: str) -> bool:
        """Return whether a column is a file's text."""
        return self._parts[name][0].written

    def is_frame(self, name: str) -> bool:
        """Return whether a column is that of a caller's frame."""
        return self._parts[name][0].of_frame

    def column(self, name: str, *, like_first: bool = False) -> pd.Series:
        """Return a column; a file's text as a categorical. `like_first` leaves out the parts of the other sort."""
        written = self.is_written(name)
        parts = [part for part in self._parts[name] if part.written == written or not like_first]
        if written:
            return pa.chunked_array([part.text() for part in parts]).to_pandas()
        if all(isinstance(part.cells, pa.Array) and not part.written for part in parts):
            arrays = [part.cells for part in parts]
            if len({array.type for array in arrays}) == 1:  # Arrow joins the batches' categories, and pandas would not
                return pa.chunked_array(arrays).to_pandas()
        return pd.concat([part.typed() for part in parts], ignore_index=True)

    def beside(self, frame: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
        """Return a frame of all the rows, with these columns added as they were given."""
        columns = {
            (written_name if self.is_written(name) else typed_name)(name): self.column(name).set_axis(frame.index)
            for name in names
            if name in self._parts
        }
        return pd.concat([frame, pd.DataFrame(columns)], axis=1) if columns else frame
