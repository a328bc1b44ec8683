"""The words that all sentences share: names of groups and limits, figures, and what a declaration asserts."""

import re
from collections.abc import Sequence
from typing import Protocol

from fairness.constraints import CONSTRAINTS
from fairness.data.values import spelling
from fairness.results.assessment import Assessment
from fairness.results.base import CutOff

BAND_NAMES = ("lowest", "second", "middle", "fourth", "highest")
# Constraints on amounts that tell much the same, the plainer first.
ALIKE = (("mean_error_parity", "calibration"), ("mean_parity", "demographic_parity"))
# What each declaration asserts, for the result, the report and the card.
BLANKS_ASSERT = {
    "worst_case": "each blank counts the way that is worst for a pass",
    "at_random": "given its decision, a row with a blank is like a row without (for a label, one of the same group)",
    "sampled": "the rows without a blank were drawn at random",
}
REPEATS_ASSERT = {
    "auto": "every row counts, and a pass must also hold without suspected copies",
    "copies": "identical rows are copies, and count once",
    "people": "every row is a decision of its own",
}
ESTIMATES_ASSUME = {
    "weighted": "among people with the same probabilities, all groups fare alike, which tends to understate a gap",
    "regression": (
        "the probabilities are calibrated and, within a group, unrelated to how people fare, which tends to overstate "
        "a gap unless the model was tuned on them"
    ),
}
# Names that mean nothing without their column: answers, numbers and bins.
_MUTE_NAME = re.compile(r"yes|no|true|false|y|n|[-+<>=\d. ]+(to[-<\d. ]+)?", re.IGNORECASE)


class Measured(Protocol):
    """Anything that is about one constraint on one grouping, such as a finding or a curve."""

    @property
    def constraint(self) -> str:
        """The constraint's name."""

    @property
    def by(self) -> Sequence[str]:
        """The sensitive columns."""


def group_name(group: Sequence[str] | None) -> str:
    """Return a group's name, with the parts of an intersection joined. None stands for everyone."""
    return "everyone" if group is None else " / ".join(group)


def group_label(by: Sequence[str], group: Sequence[str] | None) -> str:
    """Return a group's name for a sentence: with its column where it would be unclear alone, as in "smoker = yes"."""
    if group is None:
        return group_name(group)
    parts = zip(by, group, strict=True)
    return group_name([f"{column} = {name}" if _MUTE_NAME.fullmatch(name) else name for column, name in parts])


def figure(value: float | None) -> str:
    """Return a number with as many digits as a reader needs."""
    if value is None:
        return "undefined"
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    if 0 < abs(value) < 0.01:
        return f"{value:.2g}"
    return f"{value:.3f}"


def percent(value: float | None) -> str:
    """Return a share as a percentage. It never rounds to 0% or 100% what is not."""
    if value is None:
        return "n/a"
    if 0 < value < 0.0005:
        return "<0.1%"
    if 0.9995 <= value < 1:
        return ">99.9%"
    return f"{value:.1%}"


def subject(finding: Measured) -> str:
    """Return what was measured, such as "Equalized odds by sex"."""
    text = f"{CONSTRAINTS[finding.constraint].title.capitalize()} by {' and '.join(finding.by)}"
    if within := strata_columns(finding):
        text += f" within {' and '.join(within)}"
    if reference := reference_of(finding):
        text += f" against {group_name(reference)}"
    return text


def reference_of(finding: Measured) -> Sequence[str]:
    """Return the group that a value is measured against; none where all groups are compared."""
    return getattr(finding, "reference", ())


def at_cut_off(cut_off: CutOff | None, before: str = "") -> str:
    """Return words such as "at the cut-off 660" after the text `before`; nothing where there is only one."""
    return "" if cut_off is None else f"{before}at the cut-off {cut_off_name(cut_off)}"


def cut_off_name(cut_off: CutOff) -> str:
    """Return a number as it is written, and a boundary between classes in quotes."""
    return repr(cut_off) if isinstance(cut_off, str) else spelling(cut_off)


def strata_columns(finding: Measured) -> Sequence[str]:
    """Return the columns that a value is adjusted for; none for a kind of result that knows no strata."""
    return getattr(finding, "within", ())


def signed(value: float) -> str:
    """Return a change, with its sign."""
    return f"{'+' if value > 0 else ''}{figure(value)}"


def band_name(band: int) -> str:
    """Return a band of calibration, counted from 1, in words."""
    return f"{BAND_NAMES[band - 1]} fifth"


def override_names(assessment: Assessment) -> tuple[str, str]:
    """Return what to call a decision that was made above the champion's, and one below it."""
    terms = assessment.terms
    if assessment.overall.classes:
        higher, lower = ("worse", "better") if assessment.cut_offs else ("later-listed", "earlier-listed")
        return f"moved to a {higher} class", f"moved to {'a' if assessment.cut_offs else 'an'} {lower} class"
    if terms.is_standard or not assessment.overall.has("selected"):
        return "raised", "lowered"
    return (
        f"changed to {terms.name(favourable=not terms.adverse)}",
        f"changed to {terms.name(favourable=terms.adverse)}",
    )
