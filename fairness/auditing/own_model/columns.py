"""The columns that a team's own model takes, and the types in which its own code may give them."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from io import StringIO

import pandas as pd
from pandas.api.types import infer_dtype

from fairness.auditing.roles import is_categorical
from fairness.config.schema import Config
from fairness.data.features import MIN_CATEGORY_PEOPLE, Column
from fairness.data.given import PANDAS_BLANKS
from fairness.data.reading import ColumnFormat, Table
from fairness.data.reading.formats import Kind, format_of
from fairness.data.values import find_column, match_column, spelling, value_key
from fairness.errors import InputError
from fairness.model.input_column import Categories, Category, InputColumn
from fairness.model.model_facts import DeclaredColumn, KnownValues, ModelFacts
from fairness.model.original import Original

_DECLARED = {
    "integer": "int32", "long": "int64", "float": "float32", "double": "float64", "boolean": "bool", "string": "str",
    "datetime": "datetime64[ns]",
}  # fmt: skip
_KIND_OF_OBJECTS: dict[str, Kind] = {
    "string": "text", "boolean": "boolean", "date": "date", "datetime": "date", "integer": "number",
    "floating": "number", "mixed-integer-float": "number", "decimal": "number",
}  # fmt: skip


def columns_of(original: Original, table: Table, features: Sequence[str]) -> dict[str, str]:
    """Return the table's columns that the model takes, in its order, each with the model's name for it.

    They come from its signature, or else from the names that it was fitted on, or else are all the `features`.
    """
    facts = original.facts
    if not (wanted := [spec.name for spec in facts.signature] or facts.names):
        if (facts.width or len(features)) != len(features):
            raise InputError(
                f"The model {original.uri} takes {facts.width} unnamed columns, and the data has {len(features)} "
                "features. Log it with a signature, or list the others under data.drop; it gets them in the order of "
                "the file."
            )
        return {name: table.written_names.get(name, name) for name in features}
    columns = list(table.frame.columns)
    # LightGBM writes the spaces in its names as underscores.
    spaced = {table.written_names.get(name, name).replace(" ", "_"): name for name in columns}
    role = f"an input of {original.uri}"
    return {
        match_column(name, columns) or spaced.get(name) or find_column(name, columns, role): name for name in wanted
    }


@dataclass(frozen=True)
class Input:
    """One input of the model: its cells as they were given, what the model says of it, and how it is typed so far."""

    source: Column  # in the table
    cells: pd.Series
    column: InputColumn
    is_settled: bool  # the model says which type it takes
    known: KnownValues | None = None
    has_own_categories: bool = False  # the data came with them, so their order is not a guess
    written: pd.Series | None = None  # a file's text

    def typed(self) -> pd.Series:
        """Return the values that the model gets."""
        return self.column.typed(self.cells)

    def but(self, **changes: object) -> "Input":
        """Return the input with these fields of its column replaced."""
        return replace(self, column=InputColumn.model_validate(dict(self.column) | changes))

    @property
    def is_text(self) -> bool:
        """Whether the model gets it as plain text."""
        return not self.column.categories and self.column.format is not None and self.column.format.kind == "text"

    @property
    def has_free_categories(self) -> bool:
        """Whether it has categories that are not the model's own."""
        return self.column.categories is not None and not (self.known and self.known.as_category and self.known.values)

    def parsed(self) -> "Input":
        """Return it with Evenhand's type, where that is a number, date or boolean that pandas leaves as text."""
        own = self.source.format
        if self.is_settled or not self.is_text or own.kind == "text":
            return self
        if own.kind == "number" and self.cells.astype("str").str.contains("%", regex=False).any():
            return self
        dtype = {"number": "float64", "date": "datetime64[us]", "boolean": "bool"}[own.kind]
        return self.but(dtype=dtype, format=_format(own.kind, own), objects=None, blank=None, needs_text=False)

    def read_otherwise(self) -> "Input | None":
        """Return the other way to read a file's codes such as 01, or its words such as NA, if it has any."""
        if self.written is None or self.column.categories or (self.known and self.known.values):
            return None
        if self.is_text and (words := PANDAS_BLANKS.intersection(self.written.unique()) - {""}):
            other = self.but(words=() if self.column.words else tuple(sorted(words)))
        elif not self.is_text and not self.is_settled and self.source.format.kind == "text":
            other = self.but(dtype="str", format=self.source.format.model_copy(update={"missing": ()}), needs_text=True)
            other = other.but(objects=None, blank=None)
        else:
            return None
        return replace(other, cells=other.column.read(self.written))

    def as_category(self, least: int = 1) -> "Input":
        """Return it with pandas' type `category`, of the values that at least so many rows have."""
        if self.column.categories:
            return self
        plain = self.but(dtype="str", objects=None, blank=None) if self.is_text else self
        counts = plain.typed().value_counts()
        values = pd.Categorical(counts.index[counts >= least]).categories
        return plain.but(categories=Categories(values=_storable(values)))

    def opened(self) -> "Input":
        """Return it for a model that goes by a category's value: no rare value is then stored, nor any made blank."""
        assert self.column.categories
        common = (self.typed().value_counts(sort=False) >= MIN_CATEGORY_PEOPLE).tolist()
        values, ordered = self.column.categories.values, self.column.categories.ordered
        kept = tuple(value for value, is_common in zip(values, common, strict=True) if is_common)
        return self.but(categories=Categories(values=kept, ordered=ordered, is_open=True))


def frame_of(inputs: Sequence[Input]) -> pd.DataFrame:
    """Return all rows as the model gets them."""
    return pd.DataFrame({each.column.name: each.typed() for each in inputs}, copy=False)


def read_inputs(
    table: Table, names: Mapping[str, str], features: Sequence[str], config: Config, facts: ModelFacts | None = None
) -> list[Input]:
    """Return a frame's columns as they are, and a file's as the model says or else as pandas reads them.

    `names` has the model's name for each column, in its order. A model that is yet to be fitted has no `facts`.
    """
    declared = {spec.name: spec for spec in facts.signature} if facts else {}
    known = _known_by_column(facts.known, table, names) if facts else {}
    inputs = []
    for source, name in names.items():
        column = InputColumn(
            name=name, feature=features.index(source), dtype="str", format=None, missing=config.model.missing
        )
        said = _Said(declared.get(name), known.get(source))
        each = _with_known_categories(_read(table, source, column, said))
        inputs.append(each.as_category() if not facts and is_categorical(source, config.data) else each)
    return inputs


@dataclass(frozen=True)
class _Said:
    """What the model says of one column."""

    declared: DeclaredColumn | None = None
    known: KnownValues | None = None

    @property
    def values(self) -> list[Category]:
        return [value for value in (self.known and self.known.values) or () if value is not None]

    @property
    def dtype(self) -> str | None:
        if self.declared and self.declared.type in _DECLARED:
            return _DECLARED[self.declared.type]
        return "str" if self.values and all(isinstance(value, str) for value in self.values) else None

    @property
    def words(self) -> tuple[str, ...]:
        """Those of pandas' words for a blank that it was fitted on; else all, if its signature requires text."""
        if self.known and self.known.values:
            return _words_among(self.known.values)
        is_text = self.declared and self.declared.type == "string" and self.declared.required
        return tuple(sorted(PANDAS_BLANKS - {""})) if is_text else ()


def _read(table: Table, source: str, column: InputColumn, said: _Said) -> Input:
    own, given = table.formats[source], table.given
    cells, first = given.column(source), given.column(source, like_first=True)
    each = Input(Column(name=source, format=own), cells, column, said.dtype is not None, said.known)
    each = each.but(words=said.words)
    if not given.is_written(source) and first.dtype.kind == "O" and own.kind == "text":  # for files that are served
        each = each.but(words=_words_among([*said.words, *first[first.isna() | first.isin(PANDAS_BLANKS)].unique()]))
    if given.is_written(source):
        each = replace(each, cells=each.column.read(cells), written=cells)
        distinct = each.column.unmarked(each.cells.drop_duplicates())
        first = pd.Series([], dtype=said.dtype) if said.dtype else _as_pandas_reads(distinct, own)
    elif said.dtype and not given.is_frame(source) and (said.declared or infer_dtype(first) == "string"):
        first = pd.Series([], dtype=said.dtype)
    if isinstance(first.dtype, pd.CategoricalDtype):
        categories = Categories(values=_storable(first.cat.categories), ordered=bool(first.cat.ordered))
        each, first = (
            replace(each.but(categories=categories), has_own_categories=True),
            first.cat.categories.to_series(),
        )
    each = each.but(**_type_of(first, own))
    if said.known and said.known.none_for_blank and each.is_text and not given.is_frame(source):
        each = each.but(dtype="object", objects="string", blank="none")
    if first.dtype.kind in "iub" and each.column.plain(each.cells).dtype.kind == "f":  # it has blanks after all
        each = each.but(dtype="float64")
    return each.but(needs_text=_needs_text(each.cells)) if each.column.format and first.dtype.kind == "O" else each


def _words_among(values: Sequence[object]) -> tuple[str, ...]:
    """An empty cell is empty text only for a model that has had that, and never a blank."""
    words = PANDAS_BLANKS.intersection(value for value in values if isinstance(value, str))
    return tuple(sorted(words - {""} if any(map(pd.isna, values)) else words))


def _as_pandas_reads(distinct: pd.Series, own: ColumnFormat) -> pd.Series:
    text = StringIO(distinct.to_csv(index=False, header=False, quoting=csv.QUOTE_ALL))
    return pd.read_csv(text, header=None, skip_blank_lines=False, decimal=own.decimal or ".", low_memory=False)[0]


def _type_of(cells: pd.Series, own: ColumnFormat) -> dict[str, object]:
    """The fields of an `InputColumn` that describe a column like this."""
    if cells.dtype != object:
        kind = format_of(cells).kind
        is_plain = kind != "text" or pd.api.types.is_string_dtype(cells.dtype)
        dtype = cells.dtype.subtype if isinstance(cells.dtype, pd.SparseDtype) else cells.dtype
        return {"dtype": str(dtype), "format": _format(kind, own) if is_plain else None}
    objects = infer_dtype(cells)
    blanks = {"none" if cell is None else "nan" for cell in cells[cells.isna()]} or {"nan"}
    return {
        "dtype": "object",
        "format": _format(_KIND_OF_OBJECTS[objects], own) if objects in _KIND_OF_OBJECTS else None,
        "objects": objects,
        "blank": blanks.pop() if len(blanks) == 1 else None,
    }


def _format(kind: Kind, own: ColumnFormat) -> ColumnFormat:
    """Of `data.missing`, only a word among numbers counts, since the model cannot have been given that."""
    words = tuple(marker for marker in own.missing if kind != "text" and not any(map(str.isdigit, marker)))
    return own.model_copy(update={"kind": kind, "missing": words})


def _needs_text(cells: pd.Series) -> bool:
    texts = [cell for cell in cells.dropna().unique() if isinstance(cell, str)]
    numbers = pd.to_numeric(pd.Series(texts, dtype=object), errors="coerce").dropna()
    return any(spelling(number) != texts[at] for at, number in numbers.items())


def _storable(categories: pd.Index) -> tuple[Category, ...]:
    return tuple(value if isinstance(value, Category) else str(value) for value in categories.tolist())


def _with_known_categories(each: Input) -> Input:
    """A booster says which columns it takes as categories, and mostly which categories those are."""
    if each.known is None or each.known.as_category is None:
        return each
    if not each.known.as_category:
        return replace(each.but(categories=None), is_settled=True)
    if each.known.values is None or each.column.format is None:
        return each.as_category()
    values = pd.Index(each.known.values)
    if format_of(values.to_series()).kind != each.column.format.kind:  # the check of its values will stop the audit
        return each.as_category()
    ordered = bool(each.column.categories and each.column.categories.ordered)
    categories = Categories(values=_storable(values), ordered=ordered)
    typed = each.but(dtype=str(values.dtype), objects=None, blank=None, categories=categories)
    return replace(typed, has_own_categories=True, is_settled=True)


def _known_by_column(known: Sequence[KnownValues], table: Table, names: Mapping[str, str]) -> dict[str, KnownValues]:
    """Categories that come without their column are in the order of the columns, so each takes the next that fits."""
    found, later = dict[str, KnownValues](), list(names)
    sources = {name: source for source, own in names.items() for name in (own.replace(" ", "_"), own)}

    def likeness(source: str, keys: set[str | None]) -> float:
        own = set(map(value_key, table.frame[source].dropna().unique()[:10_000]))
        return len(own & keys) / len(own | keys)

    for each in known:
        source = sources.get(each.column or "")
        if each.column is None and later:
            keys = {None, *map(value_key, each.values or ())}
            source = max(later, key=lambda name: likeness(name, keys))
            later = later[later.index(source) + 1 :]
        if source:
            found.setdefault(source, each)
    return found
