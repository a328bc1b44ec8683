"""From a request to its assessment."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairness.assessment.engine import assess_observations
from fairness.assessment.files.histogram import Histogram
from fairness.assessment.files.repeats import (
    AS_PEOPLE,
    copied_files,
    describe_copied_files,
    find_own_copies,
    find_repeats,
)
from fairness.assessment.files.request import Request
from fairness.assessment.files.scores import Median, Scores, above_median, with_scores
from fairness.assessment.files.tally import Tally, Window, binned, decisions_of, read_scores
from fairness.assessment.observations import Observations
from fairness.assessment.recounts import after_counting_people, after_recount
from fairness.assessment.task import Task
from fairness.data.arrays import Floats, Ints
from fairness.data.groups import group_rows, reported_groupings, strata_of
from fairness.data.labels import person_codes, read_outcomes, read_weights, require_some_weight
from fairness.data.reading import read_batches, read_table
from fairness.data.reading.raw import Notes
from fairness.data.reading.tables import Piece, split_source
from fairness.errors import InputError
from fairness.results.assessment import Assessment

# Counts a whole source, and gives the repairs made while reading it.
Counter = Callable[[Request, Window | None], tuple[Tally, tuple[str, ...]]]
MOST_MEDIAN_PASSES = 4


@dataclass(frozen=True)
class _Rows:
    """Either the rows themselves, or their distinct combinations with `counts`."""

    frame: pd.DataFrame
    counts: Ints | None
    repairs: tuple[str, ...]
    histogram: Histogram | None = None
    median: Median | None = None
    weights: Floats | None = None
    squared_weights: Floats | None = None
    notes: tuple[str, ...] = ()


def distinct_pieces(request: Request) -> tuple[list[Piece], Notes]:
    """Return the source's files, less those that are copies of another, with the repairs of the first pass."""
    pieces, notes = split_source(request.source, request.options, request.columns)
    copies = copied_files(request)
    return [piece for piece in pieces if piece.file not in copies], notes


def count_here(request: Request, window: Window | None) -> tuple[Tally, tuple[str, ...]]:
    """Count a whole source in this process, and return the tally with the repairs made while reading."""
    tally = Tally(request, window)
    if copied_files(request):
        pieces, notes = distinct_pieces(request)
        for piece in pieces:
            for frame in piece.frames(notes):
                tally.add(frame)
        if tally.cells:  # else the reader says what is wrong
            return tally, notes.sentences()
    for batch in read_batches(request.source, request.options, needed=request.columns, only_needed=True):
        tally.add(batch.frame)
    return tally, batch.repairs


def assess_file(request: Request, count: Counter = count_here) -> Assessment:
    """Read the request's source and assess it. `count` may spread the reading over several processes."""
    rows, recounts = _without_copies(request, count)
    assessment = _assess_rows(rows, request)
    for reason, frame in recounts.items():
        assessment = after_recount(assessment, _assess_rows(_held(request, frame, ()), request), reason)
    return assessment


def _assess_rows(rows: _Rows, request: Request) -> Assessment:
    frame, counts, criteria = rows.frame, rows.counts, request.criteria()
    columns = [group_rows(name, frame[name], request.rule(name), counts) for name in request.sensitive]
    for column in columns:
        if not column.groups:
            raise InputError(f"The sensitive column {column.by[0]!r} is empty. Fill it in, or name another.")
    observations, notes = _observations(rows, request, criteria.task)
    if request.within:
        layers = [group_rows(name, frame[name], request.rule(name), counts) for name in request.within]
        observations = replace(observations, strata=strata_of(layers, criteria.required_within))
    groupings, grouping_notes = reported_groupings(columns, criteria.required_by)
    if request.min_share:
        least = request.min_share * observations.rows
        groupings = {by: grouping.without_small(least, counts) for by, grouping in groupings.items()}
    assessment = assess_observations(observations, groupings, criteria, [*rows.notes, *notes, *grouping_notes])
    if request.repeats != "people":
        assessment = after_counting_people(assessment, observations, groupings, criteria, AS_PEOPLE)
    assessment = assessment.but(repairs=list(rows.repairs))
    if rows.histogram is None or rows.median is None:
        return assessment
    assert request.threshold is not None
    scores = Scores(rows.histogram, observations.labels)
    return with_scores(assessment, scores, rows.median, groupings, request.threshold)


def _observations(rows: _Rows, request: Request, task: Task) -> tuple[Observations, list[str]]:
    frame, names = rows.frame, (request.label or "", request.output)
    labels = frame[request.label] if request.label else None
    if request.score:  # its column already holds the decisions
        outcomes = read_outcomes(labels, None, request.positive, names, rows.counts)
        observations = Observations(outcomes.labels, frame[request.score].to_numpy(np.int8), counts=rows.counts)
        notes = list(outcomes.notes)
        if request.positive and labels is None:
            notes.append("--positive has no effect without --label: a score at or above the threshold is positive.")
    else:
        observations, notes = task.read(labels, frame[request.output], names, request.positive, rows.counts)
    if (truth := observations.labels) is not None and np.ptp(truth[task.has_label(truth)]) == 0:
        raise InputError(f"The label {request.label!r} has one value only. Give data in which it varies.")
    if request.id:
        observations = replace(observations, people=person_codes(frame[request.id]))
    if rows.weights is not None:
        observations = replace(observations, weights=rows.weights, squared_weights=rows.squared_weights)
    return observations, notes


def _without_copies(request: Request, count: Counter) -> tuple[_Rows, Mapping[str, pd.DataFrame]]:
    """Read the source, and again whole if it is small enough to be searched for copies. Also gives the recounts."""
    files, notes = copied_files(request), []
    # A person's rows, and a percentile of the losses, cannot be had from counts.
    hold = bool(request.id) or request.is_regression
    if hold:
        ids = [request.id] if request.id else []
        table = read_table(request.source, request.options, needed=request.columns, only_needed=True, as_text=ids)
        rows = _held(request, table.frame, table.repairs)
    else:
        rows = _counted(request, count)
    size = len(rows.frame) if rows.counts is None else int(rows.counts.sum())
    if request.id and not (files or request.repeats == "copies"):
        found = find_own_copies(request, rows.frame[request.id])
    else:
        found = find_repeats(request, size, whatever_the_size=hold and bool(files))
    if files and not hold:
        notes.append(describe_copied_files(files))
    if found.note:
        notes.append(found.note)
    if found.frame is not None and len(found.frame) < size:
        rows = replace(_held(request, found.frame, ()), repairs=rows.repairs)
    return replace(rows, notes=tuple(notes)), found.recounts


def _held(request: Request, frame: pd.DataFrame, repairs: tuple[str, ...]) -> _Rows:
    for name in request.grouped:
        if (rule := request.rule(name)).edges:
            codes, values = binned(name, frame[name], rule)
            frame[name] = np.array(values, dtype=float)[codes]
    weights = read_weights(frame[request.weight], request.weight) if request.weight else None
    notes = Notes()
    scores = read_scores(frame, request, notes)
    if scores is None:
        return _Rows(frame, None, repairs, weights=weights)
    frame[request.output] = decisions_of(scores, request.threshold)
    histogram = Histogram.of(np.arange(len(frame)), scores, weights)
    median = above_median(histogram, len(frame)) if len(histogram.cells) else None
    return _Rows(frame, None, repairs + notes.sentences(), histogram, median, weights)


def _counted(request: Request, count: Counter) -> _Rows:
    tally, repairs = count(request, None)
    rows = _Rows(tally.frame(), tally.counts, repairs + tally.notes.sentences())
    if request.weight:
        require_some_weight(tally.weights[0], request.weight)
        rows = replace(rows, weights=tally.weights[0], squared_weights=tally.weights[1])
    if not len(tally.histogram.cells):
        return rows
    return replace(rows, histogram=tally.histogram, median=_exact_median(tally, count))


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
