"""From a request to its assessment."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairness.assessment.engine import assess_observations
from fairness.assessment.files.histogram import Histogram
from fairness.assessment.files.request import Request
from fairness.assessment.files.scores import Scores, above_median, with_scores
from fairness.assessment.files.tally import Tally, Window, binned, decisions_of, read_scores
from fairness.assessment.observations import Observations
from fairness.assessment.task import Task
from fairness.data.arrays import Ints
from fairness.data.groups import group_rows, reported_groupings
from fairness.data.labels import person_codes, read_outcomes
from fairness.data.reading import read_batches, read_table
from fairness.data.reading.parts import Notes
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
    median: tuple[float, Ints] | None = None


def count_here(request: Request, window: Window | None) -> tuple[Tally, tuple[str, ...]]:
    """Count a whole source in this process, and return the tally with the repairs made while reading."""
    tally = Tally(request, window)
    for batch in read_batches(request.source, request.options, needed=request.columns, only_needed=True):
        tally.add(batch.frame)
    return tally, batch.repairs


def assess_file(request: Request, count: Counter = count_here) -> Assessment:
    """Read the request's source and assess it. `count` may spread the reading over several processes."""
    rows = _held(request) if request.id or request.is_regression else _counted(request, count)
    frame, counts, criteria = rows.frame, rows.counts, request.criteria()
    columns = [group_rows(name, frame[name], request.rule(name), counts) for name in request.sensitive]
    for column in columns:
        if not column.groups:
            raise InputError(f"The sensitive column {column.by[0]!r} is empty. Fill it in, or name another.")
    observations, notes = _observations(rows, request, criteria.task)
    groupings, grouping_notes = reported_groupings(columns, criteria.required_by)
    if request.min_share:
        least = request.min_share * observations.rows
        groupings = {by: grouping.without_small(least, counts) for by, grouping in groupings.items()}
    assessment = assess_observations(observations, groupings, criteria, notes + grouping_notes)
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
    return observations, notes


def _held(request: Request) -> _Rows:
    """A person's rows, and a percentile of the losses, cannot be had from counts."""
    ids = [request.id] if request.id else []
    table = read_table(request.source, request.options, needed=request.columns, only_needed=True, as_text=ids)
    frame, notes = table.frame, Notes()
    for name in request.sensitive:
        if (rule := request.rule(name)).edges:
            codes, values = binned(name, frame[name], rule)
            frame[name] = np.array(values, dtype=float)[codes]
    scores = read_scores(frame, request, notes)
    if scores is None:
        return _Rows(frame, None, table.repairs)
    frame[request.output] = decisions_of(scores, request.threshold)
    histogram = Histogram.of(np.arange(len(frame)), scores)
    median = above_median(histogram, len(frame)) if len(histogram.cells) else None
    return _Rows(frame, None, table.repairs + notes.sentences(), histogram, median)


def _counted(request: Request, count: Counter) -> _Rows:
    tally, repairs = count(request, None)
    repairs += tally.notes.sentences()
    if not len(tally.histogram.cells):
        return _Rows(tally.frame(), tally.counts, repairs)
    return _Rows(tally.frame(), tally.counts, repairs, tally.histogram, _exact_median(tally, count))


def _exact_median(tally: Tally, count: Counter) -> tuple[float, Ints]:
    """Where the scores had to be binned, counts again with full detail for the middle bins alone."""
    closer = tally
    for _ in range(MOST_MEDIAN_PASSES):
        if closer.histogram.shift == 0:
            median, above = above_median(closer.histogram, len(closer.cells))
            return median, above[[closer.cells[cell] for cell in tally.cells]]
        closer, _repairs = count(tally.request, closer.histogram.middle())
        if dict(zip(closer.cells, closer.counts, strict=True)) != dict(zip(tally.cells, tally.counts, strict=True)):
            raise InputError("The data changed while it was being read. Assess it again once it is complete.")
    raise InputError("There are too many groups to find the median score. Assess fewer --sensitive columns at a time.")
