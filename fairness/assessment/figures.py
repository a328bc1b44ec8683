"""Each group's counts and rates, as the fields of its `Figures`.

A `table` has the axes ROWS, WEIGHT or SQUARE; group; label, with no label last; decision.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from fairness.assessment.cells import ROWS, SQUARE, WEIGHT
from fairness.assessment.counts import Sample, share
from fairness.assessment.intervals import clopper_pearson
from fairness.data.arrays import Array, Floats
from fairness.data.groups import Grouping

Fields = dict[str, object]


def decision_figures(
    table: Floats,
    samples: Sequence[Sample],
    grouping: Grouping,
    confidence: float,
    adverse: bool,
    has_labels: bool,
    weighted: bool,
) -> list[Fields]:
    """Return the figures of yes-or-no decisions. The first of `samples` is the selection rate."""
    rows, weight = table[ROWS].astype(np.int64), table[WEIGHT]
    compared = samples[0].favourable(adverse).mean.copy()
    compared[list(grouping.left_out)] = np.nan
    cells: dict[str, Array] = {"tp": rows[:, 1, 1], "fp": rows[:, 0, 1], "tn": rows[:, 0, 0], "fn": rows[:, 1, 0]}
    if not has_labels:
        cells = dict.fromkeys(cells, np.full(len(rows), np.nan))
    columns = {
        **_sizes(table, weighted),
        "selected": rows[:, :, 1].sum(axis=1),
        **cells,
        "impact_ratio": share(compared, np.fmax.reduce(compared, initial=0.0)),
        "base_rate": share(weight[:, 1].sum(axis=1), weight[:, :-1].sum(axis=(1, 2))),
    }
    return _with_rates(columns, samples, confidence)


def class_figures(
    table: Floats, samples: Sequence[Sample], classes: Sequence[str], confidence: float, weighted: bool
) -> list[Fields]:
    """Return the figures of several classes: the overall error, and under `classes` each class against the rest."""
    groups = _with_rates(_sizes(table, weighted), [each for each in samples if each.of_class is None], confidence)
    by_label = table[WEIGHT, :, :-1].sum(axis=2)
    by_class = []
    for code, name in enumerate(classes):
        columns = {
            "selected": table[ROWS, :, :, code].sum(axis=1).astype(np.int64),
            "base_rate": share(by_label[:, code], by_label.sum(axis=1)),
        }
        own = _with_rates(columns, [each for each in samples if each.of_class == name], confidence)
        by_class.append([{"name": name, **fields} for fields in own])
    return [{**fields, "classes": own} for fields, *own in zip(groups, *by_class, strict=True)]


def _sizes(table: Floats, weighted: bool) -> dict[str, Array]:
    sums = table.sum(axis=(2, 3))
    sizes: dict[str, Array] = {"n": sums[ROWS].astype(np.int64)}
    if weighted:
        sizes["effective_n"] = share(sums[WEIGHT] ** 2, sums[SQUARE], 0.0)
    return sizes


def _with_rates(columns: Mapping[str, Array], samples: Sequence[Sample], confidence: float) -> list[Fields]:
    means = np.array([sample.mean for sample in samples])
    low, high = clopper_pearson(means, np.array([sample.effective for sample in samples]), confidence)
    groups = per_group({**columns, **{sample.name: sample.mean for sample in samples}})
    for fields, lows, highs in zip(groups, low.T.tolist(), high.T.tolist(), strict=True):
        fields["intervals"] = {
            sample.name: None if fields[sample.name] is None else [lower, upper]
            for sample, lower, upper in zip(samples, lows, highs, strict=True)
        }
    return groups


def per_group(columns: Mapping[str, Array]) -> list[Fields]:
    """Turn columns into one dict per group, with None for NaN."""
    return [
        {name: None if value != value else value for name, value in zip(columns, row, strict=True)}
        for row in zip(*(column.tolist() for column in columns.values()), strict=True)
    ]
