"""From a request to the assessment JSON."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairness.assessment.api import assess_decisions, assess_numbers
from fairness.assessment.files.histogram import Histogram
from fairness.assessment.files.request import Request
from fairness.assessment.files.scores import Scores, above_median
from fairness.assessment.files.tally import Tally, Window, binned, decisions_of, read_scores
from fairness.data.arrays import Ints
from fairness.data.groups import Grouping, group_rows, intersect
from fairness.data.labels import numbers, person_codes, read_outcomes
from fairness.data.reading import read_batches, read_table
from fairness.data.reading.parts import Notes
from fairness.errors import InputError

# Counts a whole source, and gives the repairs made while reading it.
Counter = Callable[[Request, Window | None], tuple[Tally, tuple[str, ...]]]
MOST_MEDIAN_PASSES = 4


@dataclass(frozen=True)
class _Rows:
    """Either the rows themselves, or their distinct combinations with `weights`."""

    frame: pd.DataFrame
    weights: Ints | None
    repairs: tuple[str, ...]
    histogram: Histogram | None = None
    median: tuple[float, Ints] | None = None


def count_here(request: Request, window: Window | None) -> tuple[Tally, tuple[str, ...]]:
    tally = Tally(request, window)
    for batch in read_batches(request.source, request.options, needed=request.columns, only_needed=True):
        tally.add(batch.frame)
    return tally, batch.repairs


def assess_file(request: Request, count: Counter = count_here) -> dict[str, Any]:
    rows = _held(request) if request.id or request.is_regression else _counted(request, count)
    frame, weights, criteria = rows.frame, rows.weights, request.criteria()
    columns = [group_rows(name, frame[name], request.rule(name), weights) for name in request.sensitive]
    for column in columns:
        if not column.groups:
            raise InputError(f"The sensitive column {column.by[0]!r} is empty. Fill it in, or name another.")
    people = person_codes(frame[request.id]) if request.id else None
    if request.is_regression:
        truth, guess = (numbers(frame[name], name) for name in (request.label or "", request.output))
        if len(np.unique(truth[~np.isnan(truth)])) == 1:
            raise InputError(f"The label {request.label!r} has one value only. Give data in which it varies.")
        result = assess_numbers(truth, guess, columns, criteria, people, min_share=request.min_share).to_dict()
        return result | {"repairs": list(rows.repairs)}

    outcomes = read_outcomes(
        frame[request.label] if request.label else None,
        frame[request.prediction] if request.prediction else None,
        request.positive,
        (request.label or "", request.output),
        weights,
    )
    decisions = frame[request.output].to_numpy(np.int8) if outcomes.decisions is None else outcomes.decisions
    notes = list(outcomes.notes)
    if request.score and request.positive and not request.label:
        notes.append("--positive has no effect without --label: a score at or above the threshold is positive.")
    assessment = assess_decisions(
        outcomes.labels, decisions, columns, criteria, people, weights, notes, request.min_share
    )
    result = assessment.to_dict() | {"repairs": list(rows.repairs)}
    if request.score:
        _add_scores(result, rows, outcomes.labels, columns, request)
    return result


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


def _add_scores(
    result: dict[str, Any], rows: _Rows, labels: Ints | None, columns: list[Grouping], request: Request
) -> None:
    assert rows.histogram is not None and rows.median is not None
    scores, (median, above) = Scores(rows.histogram, labels), rows.median
    tables: dict[tuple[str, ...], list[dict[str, Any]]] = {(): [result["overall"]]}
    for group in result["groups"]:
        tables.setdefault(tuple(group["by"]), []).append(group)
    named = {column.by[0]: column for column in columns}
    everyone = Grouping((), np.zeros(len(above), dtype=np.intp), ((),))
    for by, records in tables.items():
        grouping = intersect([named[name] for name in by]) if by else everyone
        for record, figures, high in zip(records, scores.figures(grouping), grouping.sizes(above), strict=True):
            rate = int(high) / record["n"] if record["n"] else None
            record |= {**figures, "above_median": int(high), "scoring_rate": rate}
        _add_scoring_ratios(records, adverse=request.positive_is == "adverse")
    result["scores"] = {"threshold": request.threshold, "median": median, "exact": scores.exact}
    if not scores.exact and labels is not None:
        result["notes"].append(
            f"AUC and calibration come from a histogram of the scores with {len(scores.cells):,} bins in all, which "
            f"moves no AUC by more than {scores.auc_error:.1g}. The decisions and the median are exact."
        )
    if (auc := result["overall"]["auc"]) is not None and auc < 0.45:
        result["notes"].append(
            f"Higher scores go with the negative label (AUC {auc:.2f}). Check --positive and the score's direction."
        )


def _add_scoring_ratios(records: list[dict[str, Any]], *, adverse: bool) -> None:
    """Like `impact_ratio`, on the side of the median that is good for the person."""
    rates = [
        None if not each["n"] or each.get("left_out") else 1 - each["scoring_rate"] if adverse else each["scoring_rate"]
        for each in records
    ]
    highest = max(filter(None, rates), default=None)
    for record, rate in zip(records, rates, strict=True):
        record["scoring_impact_ratio"] = None if rate is None or highest is None else rate / highest
