"""An audit's drivers and subgroups, in words and as rows for the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import floor, hypot, log10

from fairness.constraints import RATES
from fairness.report.excerpts import clipped
from fairness.results.audit import AuditResult, CandidateResult
from fairness.results.explanation import Condition, Driver, GapDrivers, Subgroup
from fairness.results.terms import Terms
from fairness.results.wording import at_cut_off, figure, group_label, subject

MOST_GAPS = 8
MOST_FEATURES = 10
MOST_NAMED = 3  # drivers in a sentence
_RATE_TITLES = {rate.name: rate.title for rate in RATES}
_KINDS = {
    "feature": "",
    "group": "the model reads the group",
    "draw": "the luck of decisions by chance",
    "label": "the groups' true outcomes differ",
}


@dataclass(frozen=True)
class DriverRow:
    """One driver in each model of a table; None where a model does not have it."""

    name: str
    remark: str
    drivers: Sequence[Driver | None]


@dataclass(frozen=True)
class DriverTable:
    """The drivers of one requirement's gap, with a column per model. All bars lie between `low` and `high`."""

    title: str
    columns: Sequence[tuple[str, GapDrivers]]
    rows: Sequence[DriverRow]
    low: float
    high: float

    def place(self, value: float) -> float:
        """Return where a value lies along a bar, from 0 to 1."""
        return (value - self.low) / ((self.high - self.low) or 1)


def driver_tables(result: AuditResult) -> list[DriverTable]:
    """Return a table for each requirement that has drivers, with the baseline beside the winner."""
    models = {"Baseline": result.baseline, "Winner": result.winner}
    if result.selected == result.baseline.name:
        models = {"Baseline, the winner": result.baseline}
    tables: list[DriverTable] = []
    for gaps in zip(*map(_by_requirement, models.values()), strict=True):
        columns = [(name, gap) for name, gap in zip(models, gaps, strict=True) if gap]
        if columns and all(table.columns != columns for table in tables):
            tables.append(_table(columns))
    return tables[:MOST_GAPS]


def _by_requirement(candidate: CandidateResult) -> list[GapDrivers | None]:
    """A finding with no value has no drivers, nor has one whose gap cannot be split."""
    gaps, found = list(candidate.drivers), list[GapDrivers | None]()
    for finding in candidate.assessment.required:
        own = [(each.constraint, each.by, each.within) for each in gaps[:1]]
        has_drivers = finding.value is not None and own == [(finding.constraint, finding.by, finding.within)]
        found.append(gaps.pop(0) if has_drivers else None)
    return found


def without_drivers(result: AuditResult) -> list[str]:
    """Return the requirements that have a value and no drivers."""
    pairs = zip(result.winner.assessment.required, _by_requirement(result.winner), strict=True)
    return list(dict.fromkeys(subject(finding) for finding, gap in pairs if finding.value is not None and not gap))


def _table(columns: Sequence[tuple[str, GapDrivers]]) -> DriverTable:
    found = [{(each.feature, each.kind): each for each in gap.features} for _, gap in columns]
    sizes = {key: max(abs(own[key].contribution) for own in found if key in own) for each in found for key in each}
    largest = sorted(sizes, key=lambda key: -sizes[key])
    # The group, the draw and the label are shown however small.
    hidden = [key for key in largest[MOST_FEATURES:] if key[1] == "feature"]
    if len(hidden) == 1:
        hidden = []
    rows = [DriverRow(key[0], _KINDS[key[1]], [own.get(key) for own in found]) for key in sizes if key not in hidden]
    if hidden:
        rest = [_together([own[key] for key in hidden if key in own]) for own in found]
        rows.append(DriverRow(f"{len(hidden):,} other features", "", rest))
    shown = [driver for row in rows for driver in row.drivers if driver]
    low = min(0, *(driver.contribution - driver.error for driver in shown))
    high = max(0, *(driver.contribution + driver.error for driver in shown))
    return DriverTable(subject(columns[0][1]), columns, rows, low, high)


def _together(drivers: Sequence[Driver]) -> Driver:
    contribution, error = sum(each.contribution for each in drivers), hypot(*(each.error for each in drivers))
    return Driver(feature="", contribution=contribution, error=error)


def rate_title(rate: str) -> str:
    """Return a rate's or a loss's name in words."""
    return _RATE_TITLES.get(rate, rate.replace("_", " "))


def describe_gap(gap: GapDrivers, terms: Terms) -> str:
    """Return what a gap compares, such as "selection rate of male minus female"."""
    highest, lowest = group_label(gap.by, gap.highest), group_label(gap.by, gap.lowest)
    where = at_cut_off(gap.cut_off, ", ") if gap.of_class is None else f", for the class {clipped(gap.of_class, 60)}"
    return f"{terms.rate(gap.rate)} {terms.preposition} {highest} minus {lowest}{where}"


def signed(value: float, like: float) -> str:
    """Return a contribution with its sign, to as many places as suit contributions of the size `like`."""
    if not value:
        return "0"
    places = min(max(1 - floor(log10(abs(like) or 1)), 3), 12) if like < 100 else 0
    return f"{value:+z,.{places}f}"


def describe_condition(condition: Condition) -> str:
    """Return a condition in words, such as "age is at least 50"."""
    column = clipped(condition.column, 60)
    if condition.values is not None:
        values = ["blank" if value is None else clipped(value, 60) for value in condition.values]
        return f"{column} is {' or '.join(values)}"
    low, high = (f"{end:,.12g}" if isinstance(end, float) else end for end in (condition.low, condition.high))
    is_date = isinstance(condition.low or condition.high, str)
    from_word, to_word = ("from", "before") if is_date else ("at least", "under")
    ends = [f"{word} {end}" for word, end in ((from_word, low), (to_word, high)) if end is not None]
    return f"{column} is {' and '.join(ends)}"


def describe_subgroup(subgroup: Subgroup) -> str:
    """Return a subgroup's conditions and figures in a sentence."""
    where = ", and ".join(map(describe_condition, subgroup.where))
    expected = "" if subgroup.expected is None else f"{figure(subgroup.expected)} expected from their scores and "
    return (
        f"where {where} ({subgroup.n:,} test rows), the {rate_title(subgroup.rate)} is {figure(subgroup.value)}, "
        f"against {expected}{figure(subgroup.rest)} for the rest."
    )


def explanation_lines(result: AuditResult) -> dict[str, str]:
    """Return a sentence on the drivers and one on the subgroups, by their headings, where there is something to say."""
    sentences = {"Drivers": _drivers_sentence(result), "Served worse": _subgroups_sentence(result)}
    return {heading: sentence for heading, sentence in sentences.items() if sentence}


def _drivers_sentence(result: AuditResult) -> str | None:
    """The strongest drivers of the baseline's gap that is furthest from a pass, or why there are none."""
    if result.unexplained is None or not result.config.get("explain", {}).get("drivers", True):
        return None
    if result.unexplained.drivers:
        return f"none, since {result.unexplained.drivers}."
    pairs = zip(result.baseline.assessment.required, _by_requirement(result.baseline), strict=True)
    gaps = [(("fail", "inconclusive", "pass").index(finding.verdict), gap) for finding, gap in pairs if gap]
    if not gaps:
        return None
    gap = min(gaps, key=lambda pair: pair[0])[1]
    clear = [each for each in gap.features if each.contribution > 2 * each.error][:MOST_NAMED]
    named = ", ".join(f"{clipped(each.feature, 60)} ({signed(each.contribution, gap.gap)})" for each in clear)
    source = f"comes most from {named}" if clear else "has no driver that stands out from noise"
    return f"the baseline's gap of {figure(gap.gap)} ({describe_gap(gap, result.winner.assessment.terms)}) {source}."


def _subgroups_sentence(result: AuditResult) -> str | None:
    """The clearest confirmed subgroup in words, if there is one."""
    confirmed = [each for each in result.subgroups if each.confirmed]
    if not confirmed:
        return None
    more = f" It is the clearest of {len(confirmed)} confirmed subgroups." if len(confirmed) > 1 else ""
    return describe_subgroup(confirmed[0]) + more
