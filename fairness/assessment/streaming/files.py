"""From a request to its assessment: count the source's rows, or hold them, and judge them."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from fairness.assessment.cut_offs import at_edges, bands_of, check_previous_bands
from fairness.assessment.evidence import Evidence
from fairness.assessment.hints import IDLE_POSITIVE, with_hint_at_counts
from fairness.assessment.judge import judge
from fairness.assessment.recounts import Recount, recounts_of
from fairness.assessment.streaming.request import Request
from fairness.assessment.streaming.scores import Histogram, Median, Scores, above_median, with_scores
from fairness.assessment.streaming.tally import Tally, Window, binned, previous_bands, read_scores
from fairness.assessment.task import Columns
from fairness.data.arrays import Array, Floats, Ints
from fairness.data.cohort import Cohort, build_cohort
from fairness.data.counts import are_whole, check_total, read_counts, stand_ins, weight_sums
from fairness.data.duplicates import Cells
from fairness.data.groups import Grouping, group_rows, unstated_repairs
from fairness.data.hashing import hash_numbers
from fairness.data.labels import read_outcomes, read_weights, require_some_weight
from fairness.data.probabilities import unanswered, with_probabilities
from fairness.data.reading import Table, read_batches, read_table
from fairness.data.reading.exclusion import exclusion_warnings
from fairness.data.reading.raw import Notes
from fairness.data.reading.tables import Reader
from fairness.data.values import factorize
from fairness.errors import InputError, did_you_mean
from fairness.results.assessment import Assessment
from fairness.results.notes import with_warnings
from fairness.results.reasons import reason

# Counts a whole source, and gives the repairs made while reading it.
Counter = Callable[[Request, Window | None], tuple[Tally, tuple[str, ...]]]
MOST_MEDIAN_PASSES = 4
# A source that is counted is read again to be searched for copies. Of a larger one than this, a sample is searched.
MOST_ROWS, MOST_CELLS = 500_000, 10_000_000
SAMPLE_SHARE = 0.2  # of those limits


@dataclass(frozen=True)
class _Table:
    """A source as it was read: either its rows, or their distinct combinations with `counts`."""

    frame: pd.DataFrame
    repairs: tuple[str, ...]
    counts: Ints | None = None
    weights: Floats | None = None
    weight_powers: Floats | None = None
    cells: Cells | None = None
    scores: Floats | None = None  # of the rows
    histogram: Histogram | None = None  # of the combinations
    median: Median | None = None
    whole_weights: bool = False


def count_here(request: Request, window: Window | None) -> tuple[Tally, tuple[str, ...]]:
    """Count a whole source in this process, and return the tally with the repairs made while reading."""
    tally = Tally(request, window)
    for batch in read_batches(request.source, request.reading, needed=request.columns, only_needed=True):
        tally.add(batch.frame)
    return tally, batch.repairs


def assess_file(request: Request, count: Counter = count_here) -> Assessment:
    """Read the request's source and assess it. `count` may spread the reading over several processes."""
    table = _held(request) if request.holds_rows else _counted(request, count)
    cohort, outputs = _cohort(table, request)
    recounts = tuple if request.holds_rows else partial(_recounts, request, cohort, outputs)
    criteria = request.criteria()
    criteria.check_references(cohort)
    criteria.check_outputs(cohort, outputs)
    assessment = judge(cohort, outputs, criteria, recounts, previous=_previous(table, request))
    assessment = assessment.but(repairs=[*table.repairs, *unstated_repairs(cohort.groupings)])
    assessment = with_warnings(assessment, *exclusion_warnings(request.options.exclude, table.repairs))
    for name in request.unanswered:
        hint = did_you_mean(name, _other_columns(request))
        assessment = with_warnings(assessment, f"The data has no column {name!r}, so no row has a true answer.{hint}")
    if request.score and request.positive and not request.label:
        assessment = with_warnings(assessment, IDLE_POSITIVE.format(positive="--positive", label="--label"))
    if table.whole_weights and not request.count:
        assessment = with_hint_at_counts(assessment, cohort, "--count")
    scores = None
    if table.scores is not None:
        scores = Scores.of_rows(cohort, table.scores, assessment.min_cell)
    elif table.histogram is not None and table.median is not None:
        scores = Scores(table.histogram, table.median, cohort.labels, assessment.min_cell)
    return with_scores(assessment, scores, cohort, request.cut_offs)


def read_evidence(request: Request) -> Evidence:
    """Read the request's source, and return the evidence in it without a verdict."""
    table = _held(request) if request.holds_rows else _counted(request, count_here)
    return request.criteria().task.evidence(*_cohort(table, request))


def _cohort(table: _Table, request: Request) -> tuple[Cohort, Array]:
    frame, counts, criteria = table.frame, table.counts, request.criteria()
    columns = [_groups(table, request, name) for name in (*request.sensitive, *request.within)]
    sensitive, strata = columns[: len(request.sensitive)], columns[len(request.sensitive) :]
    for column in sensitive:
        if not column.groups:
            raise InputError(
                f"The sensitive column {column.by[0]!r} is empty, or never stated. Fill it in, or name another."
            )
    read = _outcomes(table, request)
    if read.labels is not None and np.ptp(read.labels[criteria.task.has_label(read.labels)]) == 0:
        raise InputError(f"The label {request.label!r} has one value only. Give data in which it varies.")
    cohort = build_cohort(
        read.labels, sensitive, criteria.requirements, strata=strata, ids=frame[request.id] if request.id else None,
        weights=table.weights, counts=counts, weight_powers=table.weight_powers, cells=table.cells,
        classes=read.classes, repeats=request.repeats, blanks=request.blanks,
        min_group_size=request.min_share * (len(frame) if counts is None else counts.sum()),
        notes=read.notes, cut_offs=request.cut_offs, ordered=bool(request.order), amounts=request.is_regression,
        scores=table.scores,
    )  # fmt: skip
    return cohort, read.outputs


def _groups(table: _Table, request: Request, name: str) -> Grouping:
    frame, rule = table.frame, request.rule(name)
    if name in request.unanswered:
        answers = unanswered(name, len(frame))
    else:
        answers = group_rows(name, frame[name], rule, table.counts)
    columns = {group: frame[column] for group, column in request.probability.get(name, {}).items()}
    return with_probabilities(answers, columns, rule, table.counts) if columns else answers


def _outcomes(table: _Table, request: Request) -> Columns:
    frame, names = table.frame, (request.label or "", request.output)
    labels = frame[request.label] if request.label else None
    if not request.cuts_scores:
        read = request.criteria().task.read(labels, frame[request.output], names, request.positive, table.counts)
        return read._replace(outputs=at_edges(read.outputs, request.cut_offs))
    outcomes = read_outcomes(labels, None, request.positive, names, table.counts)
    decisions = frame[request.output].to_numpy(np.int8)  # it holds decisions by now
    return Columns(outcomes.labels, decisions, notes=outcomes.notes)


def _previous(table: _Table, request: Request) -> Array | None:
    if request.previous is None:
        return None
    column = table.frame[request.previous]
    if not request.previous_cut_offs:
        labels = table.frame[request.label] if request.label else None
        names = request.label or "", request.previous
        read = request.criteria().task.read(labels, column, names, request.positive, table.counts)
        return _outcomes(table, request).like(read)
    decisions: Array = column.to_numpy(np.int8)  # it holds decisions by now
    if request.previous_threshold is None:
        check_previous_bands(decisions, request.previous, request.cut_offs, "--previous-threshold")
    return decisions


def _recounts(request: Request, counted: Cohort, outputs: Array) -> Iterator[Recount]:
    """Search the rows of a source that was counted. If that cannot be done, each row may be there twice."""
    if not request.may_have_copies:
        return
    try:
        others = _other_columns(request)
        if not _tells_rows_apart(request, others):
            return
        size = counted.rows * max(1 / MOST_ROWS, (len(others) + len(request.columns)) / MOST_CELLS)
        table = _read_rows(request, others, one_in=1 if size <= 1 else math.ceil(size / SAMPLE_SHARE))
        if table.cells is not None and table.cells.repeated().any():
            yield from recounts_of(*_cohort(table, request))
        return
    except InputError:
        pass  # a fault in a column that the assessment does not need, or no column to draw a sample by
    weighted = counted.reweighted(np.ones(len(counted)))
    in_pairs = replace(weighted, weight_powers=weighted.powers * [2, 4])  # half as many rows, twice as heavy
    yield Recount(reason("unsearched"), in_pairs, outputs)


def _other_columns(request: Request) -> list[str]:
    with ExitStack() as stack:
        reader = Reader(request.source, request.reading, request.columns, False, (), {}, stack)
    return [column.name for column in reader.columns if column.name not in request.columns]


def _tells_rows_apart(request: Request, others: list[str]) -> bool:
    """People who agree in label, decision and groups merely look alike."""
    return bool(others or request.score or request.weight or request.is_regression or request.repeats == "copies")


def _held(request: Request) -> _Table:
    """The source's rows. Its other columns are read too, unless they cannot show a copy."""
    if request.repeats == "copies":
        return _read_rows(request, _other_columns(request))
    table = _read_rows(request, [])
    if not request.may_have_copies or (
        request.id and factorize(table.frame[request.id]).counts.size == len(table.frame)
    ):
        return table
    try:
        others = _other_columns(request)
        return replace(_read_rows(request, others), repairs=table.repairs) if others else table
    except InputError:  # a fault in a column that the assessment does not need
        return table


def _read_rows(request: Request, others: list[str], one_in: int = 1) -> _Table:
    """The request's columns, of all rows or of a sample, with a hash of each cell of those and of the `others`."""
    notes = Notes()
    if one_in == 1:
        as_text = [*others, request.id] if request.id else others
        read = read_table(
            request.source, request.reading, needed=request.columns, only_needed=not others, as_text=as_text
        )
        frame, repairs = read.frame, read.repairs
    else:  # turning so many numbers into text would take most of the time
        batches = read_batches(request.source, request.reading, needed=[*request.columns, *others], only_needed=True)
        frame, repairs = _sample(batches, one_in), ()
    cells = None
    if request.may_have_copies and _tells_rows_apart(request, others):
        cells = _cells(frame, request, others)
    counts = read_counts(frame[request.count], request.count) if request.count else None
    frame = frame[request.columns].iloc[slice(None) if counts is None else stand_ins(counts)].copy()
    for name in request.grouped:
        if (rule := request.rule(name)).edges:
            codes, values = binned(name, frame[name], rule)
            frame[name] = pd.Series(values).to_numpy()[codes]
    weights = read_weights(frame[request.weight], request.weight) if request.weight else None
    if (scores := read_scores(frame, request, notes)) is not None:
        frame[request.output] = bands_of(scores, request.cut_offs)
    if request.previous and request.previous_cut_offs:
        frame[request.previous] = previous_bands(frame[request.previous], request)
    whole = weights is not None and are_whole(weights)
    repairs += notes.sentences()
    return _Table(frame, repairs, counts, *weight_sums(weights, counts), cells, scores, whole_weights=whole)


def _sample(batches: Iterable[Table], one_in: int) -> pd.DataFrame:
    """All rows with some values of the most varied column, so that twins stay together."""
    parts, key = [], None
    for frame in (batch.frame for batch in batches):
        if key is None:
            variety = frame.drop(columns=[name for name in frame if _follows_order(frame[name])]).nunique()
            if variety.empty or variety.max() < one_in:
                raise InputError("No column has enough different values to draw a sample by.")
            key = variety.idxmax()
        # Whole numbers are floats in a batch that has a blank, and must hash alike in every batch.
        values = frame[key].astype(float) if pd.api.types.is_numeric_dtype(frame[key]) else frame[key]
        parts.append(frame[pd.util.hash_pandas_object(values, index=False, categorize=False).to_numpy() % one_in == 0])
    return pd.concat(parts, ignore_index=True)


def _cells(frame: pd.DataFrame, request: Request, others: list[str]) -> Cells:
    """Copies may differ in a row number or a date of loading, so rows are also compared without such columns."""
    has_own_numbers = request.score or request.is_regression
    unused = [name for name in others if has_own_numbers or _follows_order(frame[name])]
    hashed = {name: hash_numbers(pd.factorize(column)[0]) for name, column in frame.items() if name != request.id}
    used = [own for name, own in hashed.items() if name not in unused]
    if (scores := read_scores(frame, request, Notes())) is not None:
        used.append(hash_numbers(bands_of(scores, request.cut_offs)))
    return Cells(used, [hashed[name] for name in unused])


def _follows_order(column: pd.Series) -> bool:
    """Whether a column may only say where its row is in the export, as a row number or a date of loading does."""
    codes, values = pd.factorize(column)
    if len(values) == len(column):
        return bool((pd.to_numeric(column[:1000].astype(str), errors="coerce") % 1 == 0).all())
    return bool((np.diff(codes) >= 0).all())


def _counted(request: Request, count: Counter) -> _Table:
    tally, repairs = count(request, None)
    table = _Table(tally.frame(), repairs + tally.notes.sentences(), tally.counts)
    if request.count:
        check_total(tally.counts.sum(), request.count)
    if request.weight:
        weights, powers = tally.weights[0], tally.weights[1:].T
        require_some_weight(weights, request.weight)
        table = replace(table, weights=weights, weight_powers=powers, whole_weights=tally.whole_weights)
    if not len(tally.histogram.cells):
        return table
    return replace(table, histogram=tally.histogram, median=_exact_median(tally, count))


def _exact_median(tally: Tally, count: Counter) -> Median:
    """Where the scores had to be binned, counts again with full detail for the middle bins alone."""
    closer = tally
    for _ in range(MOST_MEDIAN_PASSES):
        if closer.histogram.shift == 0:
            median = above_median(closer.histogram, len(closer.cells))
            places = [closer.cells[cell] for cell in tally.cells]
            return Median(median.score, median.rows_above[places], median.mass_above[places])
        closer, _repairs = count(tally.request, closer.histogram.middle())
        if dict(zip(closer.cells, closer.counts, strict=True)) != dict(zip(tally.cells, tally.counts, strict=True)):
            raise InputError("The data changed while it was being read. Assess it again once it is complete.")
    raise InputError("There are too many groups to find the median score. Assess fewer --sensitive columns at a time.")
