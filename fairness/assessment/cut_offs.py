"""Scores cut into bands, and the evidence of the decisions at several cut-offs at once."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fairness.assessment.decisions import Decisions
from fairness.assessment.evidence import Blank, Evidence, Fields, RowValues
from fairness.assessment.limits import Limit
from fairness.assessment.samples import Range, Sample
from fairness.data.arrays import Array, Floats, Ints
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping
from fairness.errors import InputError
from fairness.results.assessment import Reason
from fairness.results.reasons import reason

MOST_CUT_OFFS = 100
# The figures that no cut-off changes.
_OF_THE_ROWS = ("n", "effective_n", "base_rate")


def read_cut_offs(given: Any, name: str) -> tuple[float, ...]:
    """Return one threshold or several as rising cut-offs, each once."""
    try:
        cut_offs = np.unique(np.asarray(list(given) if isinstance(given, set) else given, dtype=float))
    except (TypeError, ValueError):
        raise InputError(f"{name} is {given!r}. Give a number, or a list of numbers.") from None
    if not np.isfinite(cut_offs).all():
        raise InputError(f"{name} is {cut_offs[~np.isfinite(cut_offs)][0]:g}. Give a finite number.")
    if not 0 < len(cut_offs) <= MOST_CUT_OFFS:
        raise InputError(f"{name} has {len(cut_offs):,} values. Give 1 to {MOST_CUT_OFFS}.")
    return tuple(cut_offs.tolist())


def at_edge(values: Floats, edge: float) -> tuple[Floats, int]:
    """A 32-bit 0.7 widens to 0.699999988, and would fall on the wrong side of 0.7. Also counts those moved."""
    with np.errstate(over="ignore"):
        narrow = np.float32(edge)
    if float(narrow) >= edge or float(str(narrow)) != edge:
        return values, 0
    meant = values == float(narrow)
    return (np.where(meant, edge, values), int(meant.sum())) if meant.any() else (values, 0)


def at_edges(values: Floats, edges: Iterable[float]) -> Floats:
    """Return the values with the 32-bit form of each edge moved onto it."""
    for edge in edges:
        values, _ = at_edge(values, edge)
    return values


def bands_of(scores: Floats, cut_offs: Sequence[float]) -> Ints:
    """Return how many of the cut-offs each score reaches, or -1 where it is missing. With one, that is the decision."""
    bands = -np.isnan(scores).view(np.int8)
    for cut_off in cut_offs:
        bands += scores >= cut_off
    return bands


def check_previous_bands(bands: Ints, name: str, cut_offs: Sequence[float], setting: str) -> None:
    """Refuse a previous model's outputs that today's cut-offs do not part: they are on another scale."""
    if len(np.unique(bands[bands >= 0])) != 1:
        return
    if len(cut_offs) > 1:
        raise InputError(f"All of {name!r} is in one band of the thresholds. Give scores on the same scale.")
    raise InputError(
        f"All of {name!r} is on one side of the threshold {cut_offs[0]:g}. Give its own with {setting}; for decisions "
        "written as 0 and 1, that is 1."
    )


class CutOffs(Evidence):
    """The decisions at each of a cohort's cut-offs. An output is a band, as `bands_of` gives it.

    Every statistic of a limit is there once for each cut-off, so the worst decides and they share a wrong fail.
    """

    def __init__(self, cohort: Cohort, outputs: Array) -> None:
        super().__init__(cohort, outputs)
        self.decisions = {
            cut_off: Decisions(cohort, np.where(outputs < 0, -1, outputs > below))
            for below, cut_off in enumerate(cohort.cut_offs)
        }
        self._first = first = self.decisions[cohort.cut_offs[0]]
        self.rows, self.unlabelled, self.parities = first.rows, first.unlabelled, first.parities

    def levels(self) -> tuple[Ints, Ints]:
        """Return each entry's label and band, with -1 for missing."""
        return self._first.levels()[0], self.outputs

    def is_constant_in(self, grouping: Grouping) -> bool:
        """Say whether all rows of the judged groups are in one band."""
        return all(each.is_constant_in(grouping) for each in self.decisions.values())

    def sizes(self, grouping: Grouping) -> Ints:
        """Return the rows in each group."""
        return self._first.sizes(grouping)

    def samples(self, limit: Limit, grouping: Grouping) -> list[Sample]:
        """Return each rate that the limit compares, at each cut-off."""
        return [each for at, own in self.decisions.items() for each in _marked(own.samples(limit, grouping), at)]

    def row_values(self, limit: Limit, grouping: Grouping) -> list[RowValues]:
        """Return, for each of `samples`, whether each row is an event, and its coefficient."""
        return [each for own in self.decisions.values() for each in own.row_values(limit, grouping)]

    def obstacle(self, limit: Limit, grouping: Grouping) -> Reason | None:
        """Return what bars a pass at any cut-off, as it would if that were the only one."""
        for cut_off, own in self.decisions.items():
            if cause := own.obstacle(limit, grouping):
                return cause
            if own.is_constant_in(grouping) and not self.is_constant_in(grouping):
                return reason("idle_cut_off", cut_off=cut_off)
        return None

    def by_stratum(self, limit: Limit, grouping: Grouping) -> list[tuple[int, list[Sample]]]:
        """Return, for each stratum of the limit, its rows and the unadjusted `samples` within it."""
        measured = {at: own.by_stratum(limit, grouping) for at, own in self.decisions.items()}
        return [
            (rows, [each for at, own in measured.items() for each in _marked(own[stratum][1], at)])
            for stratum, (rows, _) in enumerate(measured[self.cohort.cut_offs[0]])
        ]

    def blanks(self, limit: Limit, grouping: Grouping) -> dict[Blank, Floats]:
        """Return the kinds of blank that bear on the limit, each with its largest share at any cut-off."""
        found: dict[Blank, Floats] = {}
        for own in self.decisions.values():
            for kind, shares in own.blanks(limit, grouping).items():
                found[kind] = np.fmax(shares, found.get(kind, shares))
        return found

    def ranges(self, limit: Limit, grouping: Grouping, blanks: Collection[Blank]) -> list[Range]:
        """Return, for each of `samples`, how low and how high these kinds of blank allow it to be."""
        return [
            Range(*_marked(ends, at))
            for at, own in self.decisions.items()
            for ends in own.ranges(limit, grouping, blanks)
        ]

    def figures(self, grouping: Grouping, confidence: float, adverse: bool) -> list[Fields]:
        """Return each group's size and base rate. Its rates are those of each of `decisions`."""
        figures = self._first.figures(grouping, confidence, adverse)
        return [{name: own[name] for name in _OF_THE_ROWS if name in own} for own in figures]


def _marked(samples: Iterable[Sample], cut_off: float) -> list[Sample]:
    return [replace(sample, cut_off=cut_off) for sample in samples]
