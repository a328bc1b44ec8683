"""Scores cut into bands, ordered classes, and the evidence of the decisions at several cut-offs at once."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fairness.assessment.decisions import Decisions
from fairness.assessment.evidence import Blank, Evidence, Fields, RowValues, Statistic
from fairness.assessment.limits import Limit
from fairness.assessment.samples import Range, Sample
from fairness.data.arrays import Array, Bools, Floats, Ints
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping
from fairness.data.labels import NO_LABEL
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


class Step(NamedTuple):
    """The decisions at one cut-off, and how its samples are marked."""

    cut_off: float | str | None
    decisions: Decisions
    boundary: int | None = None
    scanned: bool = False

    def marked(self, samples: Iterable[Sample]) -> list[Sample]:
        """Return samples of its decisions, each of which says where they were made."""
        return [replace(each, cut_off=self.cut_off, boundary=self.boundary, scanned=self.scanned) for each in samples]


def decisions_from(cohort: Cohort, is_positive: Bools, is_missing: Bools) -> Decisions:
    """Return the evidence of yes-or-no decisions."""
    return Decisions(cohort, np.where(is_missing, np.int8(-1), is_positive.view(np.int8)))


class Steps(Statistic):
    """Every statistic of a limit, once for each cut-off. So the worst decides, and they share a wrong fail."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = steps

    @property
    def decisions(self) -> dict[float | str, Decisions]:
        """The decisions at each cut-off."""
        return {step.cut_off: step.decisions for step in self.steps if step.cut_off is not None}

    def samples(self, limit: Limit, grouping: Grouping) -> list[Sample]:
        """Return each rate that the limit compares, at each cut-off."""
        return [each for step in self._steps(limit) for each in step.marked(step.decisions.samples(limit, grouping))]

    def row_values(self, limit: Limit, grouping: Grouping) -> list[RowValues]:
        """Return, for each of `samples`, whether each row is an event, and its coefficient."""
        return [each for step in self._steps(limit) for each in step.decisions.row_values(limit, grouping)]

    def obstacle(self, limit: Limit, grouping: Grouping) -> Reason | None:
        """Return what bars a pass at any cut-off, as it would if that were the only one."""
        return next(filter(None, (step.decisions.obstacle(limit, grouping) for step in self._steps(limit))), None)

    def by_stratum(self, limit: Limit, grouping: Grouping) -> list[tuple[int, list[Sample]]]:
        """Return, for each stratum of the limit, its rows and the unadjusted `samples` within it."""
        measured = [(step, step.decisions.by_stratum(limit, grouping)) for step in self._steps(limit)]
        return [
            (rows, [each for step, own in measured for each in step.marked(own[stratum][1])])
            for stratum, (rows, _) in enumerate(measured[0][1])
        ]

    def blanks(self, limit: Limit, grouping: Grouping) -> dict[Blank, Floats]:
        """Return the kinds of blank that bear on the limit, each with its largest share at any cut-off."""
        found: dict[Blank, Floats] = {}
        for step in self._steps(limit):
            for kind, shares in step.decisions.blanks(limit, grouping).items():
                found[kind] = np.fmax(shares, found.get(kind, shares))
        return found

    def ranges(self, limit: Limit, grouping: Grouping, blanks: Collection[Blank]) -> list[Range]:
        """Return, for each of `samples`, how low and how high these kinds of blank allow it to be."""
        return [
            Range(*step.marked(ends))
            for step in self._steps(limit)
            for ends in step.decisions.ranges(limit, grouping, blanks)
        ]

    def idle_cut_off(self, grouping: Grouping) -> Reason | None:
        """Say so if a cut-off has all judged rows on one side."""
        idle = (step.cut_off for step in self.steps if step.decisions.is_constant_in(grouping))
        return next((reason("idle_cut_off", cut_off=cut_off) for cut_off in idle), None)

    def _steps(self, limit: Limit) -> Sequence[Step]:
        return self.steps


class SteppedEvidence(Steps, Evidence):
    """Outputs that are one of a few ordered levels, as the decisions between each level and the next."""

    def __init__(self, cohort: Cohort, outputs: Array, steps: Sequence[Step]) -> None:
        Evidence.__init__(self, cohort, outputs)
        Steps.__init__(self, steps)
        self._first = first = steps[0].decisions
        self.rows, self.unlabelled, self.parities = first.rows, first.unlabelled, first.parities

    def is_constant_in(self, grouping: Grouping) -> bool:
        """Say whether all rows of the judged groups are at one level."""
        return all(step.decisions.is_constant_in(grouping) for step in self.steps)

    def sizes(self, grouping: Grouping) -> Ints:
        """Return the rows in each group."""
        return self._first.sizes(grouping)


class CutOffs(SteppedEvidence):
    """The decisions at each of a cohort's cut-offs. An output is a band, as `bands_of` gives it."""

    def __init__(self, cohort: Cohort, outputs: Array) -> None:
        decisions = (decisions_from(cohort, outputs > below, outputs < 0) for below in range(len(cohort.cut_offs)))
        super().__init__(cohort, outputs, list(map(Step, cohort.cut_offs, decisions)))

    def levels(self) -> tuple[Ints, Ints]:
        """Return each entry's label and band, with -1 for missing."""
        return self._first.levels()[0], self.outputs

    def obstacle(self, limit: Limit, grouping: Grouping) -> Reason | None:
        """Return what bars a pass at any cut-off, or that one of them parts nobody."""
        idle = None if self.is_constant_in(grouping) else self.idle_cut_off(grouping)
        return super().obstacle(limit, grouping) or idle

    def figures(self, grouping: Grouping, confidence: float, adverse: bool) -> list[Fields]:
        """Return each group's size and base rate. Its rates are those of each of `decisions`."""
        figures = self._first.figures(grouping, confidence, adverse)
        return [{name: own[name] for name in _OF_THE_ROWS if name in own} for own in figures]


class OrderedClasses(SteppedEvidence):
    """Classes from the most favourable on. At each boundary the better classes are positive, in label and output."""

    def __init__(self, cohort: Cohort, outputs: Array) -> None:
        self.classes, steps = Decisions(cohort, outputs), []
        for code, name in enumerate(cohort.classes[:-1]):
            labels = np.where(cohort.labels < 0, NO_LABEL, cohort.labels <= code).astype(np.int8)
            two_sided = replace(cohort, labels=labels, classes=(), ordered=False)
            steps.append(Step(boundary_name(name, code), decisions_from(two_sided, outputs <= code, outputs < 0), code))
        super().__init__(cohort, outputs, steps)

    def levels(self) -> tuple[Ints, Ints]:
        """Return each entry's label and output, with -1 for missing."""
        return self.classes.levels()

    def figures(self, grouping: Grouping, confidence: float, adverse: bool) -> list[Fields]:
        """Return each group's figures for each class against the rest."""
        return self.classes.figures(grouping, confidence, adverse)

    def _steps(self, limit: Limit) -> Sequence[Step]:
        """A group's loss is its share of wrong classes, wherever they are."""
        return [Step(None, self.classes)] if limit.definition.is_loss else self.steps


def boundary_name(last_class: str, code: int) -> str:
    """Return the cut-off below an ordered class in words."""
    return f"{last_class} or better" if code else last_class
