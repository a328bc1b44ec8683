"""Read a batch: as the champion's training data was read, or as the endpoint's log; and the files that are joined."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from fairness.config.schema import Config, DataConfig
from fairness.data.arrays import Bools, Ints
from fairness.data.count_tables import without_count
from fairness.data.reading import NoRowsError, Table, column_names, describe_source, read_table
from fairness.data.reading.formats import ColumnFormat
from fairness.data.reading.options import ReadOptions
from fairness.data.values import factorize, match_column
from fairness.errors import InputError, listing
from fairness.model.served import Model
from fairness.monitoring.joins import count_miswritten, join_by_id
from fairness.results.audit import AuditResult
from fairness.results.monitor import JoinedPeople

# As the endpoint and `predict` write them.
PREDICTION, SCORE, TIME, VERSION = "prediction", "score", "time", "model_version"
_LOGGED = {PREDICTION, SCORE, TIME, VERSION}


@dataclass(frozen=True)
class BatchTable(Table):
    """The rows of a batch that are judged, with the columns that were joined to them."""

    own: pd.DataFrame = field(default_factory=pd.DataFrame)  # without those columns
    chosen: Bools | None = None  # which of the source's rows they are, if not all
    is_log: bool = False  # of the endpoint
    joined: JoinedPeople | None = None
    counts: Ints | None = None  # of the source's rows, in a table of counts

    @classmethod
    def of(cls, table: Table) -> Self:
        """Return a table as a batch."""
        if isinstance(table, cls):
            return table
        return cls(table.frame, table.formats, table.repairs, table.written_names, table.given, table.frame)

    @property
    def other_versions(self) -> int:
        """The number of rows that were left out, since another version decided them."""
        if self.chosen is None:
            return 0
        return int((~self.chosen).sum() if self.counts is None else self.counts[~self.chosen].sum())

    @property
    def people(self) -> Ints | None:
        """In a table of counts, how many people each row of the frame is."""
        return self.counts if self.counts is None or self.chosen is None else self.counts[self.chosen]

    def for_model(self, model: Model) -> pd.DataFrame:
        """Return the rows with the cells that a team's own model takes as they were given."""
        chosen = np.ones(len(self.frame), dtype=bool) if self.chosen is None else self.chosen
        given = self.given.beside(pd.DataFrame(index=range(len(chosen))), model.interface.takes_as_given)
        return pd.concat([self.frame, given[chosen].set_axis(self.frame.index)], axis=1)


def batch_columns(data: DataConfig, decision: str) -> list[str]:
    """Return the columns of a batch that holds decisions, or none if it is empty."""
    try:
        return _layout(data.model_copy(update={"exclude": {}}), decision)[1]
    except NoRowsError:
        return []


def _layout(data: DataConfig, decision: str) -> tuple[ReadOptions, list[str]]:
    """Evenhand writes plain CSV, whatever the config says of the layout of the team's own files."""
    plain, written = ReadOptions(), list[str]()
    if decision == PREDICTION and not data.query:
        with suppress(InputError):
            written = column_names(data.path, plain, [decision])
    if _is_log(written, decision):
        return plain, written
    try:
        return data, column_names(data.path, data, [decision])
    except InputError:
        if not written:
            raise
        return plain, written


def _is_log(columns: Sequence[str], decision: str | None) -> bool:
    return decision == PREDICTION and set(columns) >= _LOGGED


def needs_model(columns: Sequence[str], decision: str, audit: AuditResult) -> bool:
    """Say whether the champion may be able to decide again on a batch with these columns, to compare."""
    return not _is_log(columns, decision) and any(match_column(name, columns) for name in audit.data.features)


def read_batch(
    data: DataConfig,
    model: Model | None,
    decision: str | None = None,
    time_format: ColumnFormat | None = None,
    version: str | None = None,
    people: Table | None = None,
) -> BatchTable:
    """Read a batch with each column as `model` read it in training. The label, id and time may be absent.

    Parameters
    ----------
    decision
        A column of decisions. With it, the model's columns may be absent too.
    time_format
        How training read `data.time`.
    version
        The champion's. Decisions with another `model_version` are left out.
    people
        From `read_people`.
    """
    try:
        data = _excluding_where_known(data, decision, list(_formats(model)))
        table = _read(data, model, decision, time_format, [] if people is None else list(people.frame))
    except NoRowsError:
        return BatchTable(pd.DataFrame(), {}, (), {})
    if decision and version:
        table = of_version(table, version)
    return table if people is None else with_people(table, people, data)


def _excluding_where_known(data: DataConfig, decision: str | None, needed: Sequence[str]) -> DataConfig:
    """A batch may lack a column of `exclude`, such as the label, whose rows then all count."""
    if not data.exclude:
        return data
    whole = data.model_copy(update={"exclude": {}})
    columns = _layout(whole, decision)[1] if decision else column_names(data.path, whole, needed)
    known = {name: values for name, values in data.exclude.items() if match_column(name, columns)}
    return data.model_copy(update={"exclude": known})


def _read(
    data: DataConfig, model: Model | None, decision: str | None, time_format: ColumnFormat | None, joined: list[str]
) -> BatchTable:
    options, columns = _layout(data, decision) if decision else (data, [])
    known, is_log = _formats(model), _is_log(columns, decision)
    inputs = [name for name in known if not decision or match_column(name, columns)]
    of_groups = [*data.stated_columns, *data.probability_columns]
    needed = [*inputs, *of_groups, *filter(None, [data.weight, data.count, decision])]
    needed = [name for name in dict.fromkeys(needed) if name not in joined]
    if decision and (absent := [name for name in of_groups if name in needed and not match_column(name, columns)]):
        raise InputError(
            f"The batch has no column {listing(absent)}. Add it, or join it by id from another file with --join "
            "(operations.monitor_join)."
        )
    if data.time and time_format and not is_log:
        known.setdefault(data.time, time_format)
    texts = [*filter(None, [data.id]), *([TIME] if is_log else [])]
    keep_given = bool(model and model.interface.takes_as_given)
    table = read_table(data.path, options, needed=needed, as_text=texts, known=known, keep_given=keep_given)
    table, counts = without_count(table, data.count) if data.count else (table, None)
    optional = [*filter(None, [data.label, data.id, None if is_log else data.time]), *data.answer_columns, *joined]
    frame = table.frame.rename(columns={match_column(name, table.frame.columns): name for name in optional})
    if is_log:
        times = pd.to_datetime(frame[TIME], format="ISO8601", utc=True, errors="coerce")
        frame[TIME] = (times.dt.as_unit("us") - pd.Timestamp(0, tz="UTC")).dt.total_seconds()  # quick to hash
    return replace(BatchTable.of(replace(table, frame=frame)), is_log=is_log, counts=counts)


def _formats(model: Model | None) -> dict[str, ColumnFormat]:
    return {column.name: column.format for column in model.interface.columns} if model else {}


def of_version(table: BatchTable, version: str) -> BatchTable:
    """Return a batch without the rows whose `model_version` is another. A row that names none stays."""
    if (name := match_column(VERSION, table.frame.columns)) is None:
        return table
    factor = factorize(table.frame[name])
    if not all(key.isdecimal() for key in factor.keys):
        raise InputError(
            f"The column {name!r} does not hold version numbers of the registry, such as {version}, so the champion's "
            "decisions cannot be told from others. Write those numbers, or rename the column."
        )
    chosen = np.array([*(int(key) == int(version) for key in factor.keys), True])[factor.codes]
    frame = table.frame[chosen].reset_index(drop=True)
    return replace(table, frame=frame, own=frame, chosen=chosen)


@dataclass(frozen=True)
class People(Table):
    """The id and the columns to join, and where they came from."""

    source: str = ""


def with_people(table: BatchTable, people: Table, data: DataConfig) -> BatchTable:
    """Return a batch with the columns of `people`, by id. A row that is not among them has blanks there."""
    if table.frame.empty:
        return table
    frame, matched, _ = join_by_id(table.frame, people.frame, data.id)
    columns = list(people.frame.columns.drop(data.id))
    joined = JoinedPeople(
        source=people.source if isinstance(people, People) else "",
        columns=columns,
        joined=int(matched.sum()),
        unmatched=int((~matched).sum()),
        miswritten=count_miswritten(frame[data.id][~matched], _strangers(people.frame[data.id], frame[data.id])),
        only_answers=set(columns) <= set(data.answer_columns),
    )
    if frame[columns].isna().all(axis=None) and not joined.only_answers:
        cause = "They differ in leading zeros or punctuation. " if joined.miswritten else ""
        raise InputError(
            f"No id in {data.id!r} of the batch has values in the file to join, so no row has a group. {cause}"
            "Check that the file holds these people, and that both write the ids alike."
        )
    if data.weight in columns and (lacking := int(frame[data.weight].isna().sum())):
        raise InputError(
            f"{lacking:,} rows of the batch have no {data.weight!r} in the file to join, and a row cannot be judged "
            "without its weight. Add them to that file."
        )
    return replace(table, frame=frame, joined=joined)


def _strangers(theirs: pd.Series, ours: pd.Series) -> pd.Series:
    return theirs[pd.Index(ours.unique()).get_indexer(theirs) < 0]


def read_people(source: str, config: Config, model: Model | None = None) -> People:
    """Read the id from a file, and those of the sensitive columns, probabilities, strata and weight that it has."""
    data = config.data
    strata = [name for item in config.requirements for name in item.within]
    wanted = list(dict.fromkeys([*data.sensitive, *data.probability_columns, *strata, *filter(None, [data.weight])]))
    columns = column_names(source, _cell_options(data), [_id_of(data)])
    if not (found := [name for name in wanted if match_column(name, columns)]):
        raise InputError(f"{describe_source(source)} has none of the columns {listing(wanted)} to join. Add them.")
    table = _read_by_id(source, data, found, _formats(model))
    return People(table.frame, table.formats, table.repairs, table.written_names, source=describe_source(source))


def read_outcomes(source: str, data: DataConfig) -> Table:
    """Read the id and the label from a file of outcomes, which may have none yet."""
    return _read_by_id(source, data, [data.label], {})


def _read_by_id(source: str, data: DataConfig, names: list[str], known: dict[str, ColumnFormat]) -> Table:
    needed = [_id_of(data), *names]
    try:
        return read_table(source, _cell_options(data), needed=needed, only_needed=True, as_text=needed[:1], known=known)
    except NoRowsError:
        return Table(pd.DataFrame(columns=needed, dtype="str"), {}, (), {})


def _cell_options(data: DataConfig) -> ReadOptions:
    """A file to join has a header and a layout of its own."""
    return ReadOptions(missing=data.missing, decimal=data.decimal)


def _id_of(data: DataConfig) -> str:
    if not data.id:
        raise InputError("Labels and groups are joined by id, but the config names none. Set data.id.")
    return data.id
