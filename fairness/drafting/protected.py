"""Features that carry a protected attribute: a sensitive column in another coding, another attribute, or a proxy."""

import string
from collections.abc import Sequence
from typing import Literal, NamedTuple

from fairness.auditing.screening import strength
from fairness.data.arrays import Ints
from fairness.data.groups import Grouping
from fairness.drafting.names import is_age, name_words
from fairness.errors import listing
from fairness.results.data import StandIn

_ATTRIBUTES = {
    "race": {"race", "racial", "ethnicity", "ethnic", "minority", "hispanic", "latino", "nationality"},
    "sex": {"sex", "gender", "pregnant", "pregnancy"},
    "religion": {"religion", "religious"},
    "disability": {"disability", "disabled"},
    "marital status": {"marital", "married"},
}
_PEOPLE = {"applicant", "coapplicant", "borrower", "coborrower", "candidate", "spouse", "partner"}
_PLACES = {"tract", "zip", "zipcode", "postcode", "postal", "county", "msa", "neighbourhood", "neighborhood"}


class Concern(NamedTuple):
    """Why a feature is in doubt, and on what evidence: a `recoding` in the data, a `name`, or only a `hint`."""

    reason: str
    evidence: Literal["recoding", "name", "hint"]


def concern_about(
    name: str, levels: Ints, stand_ins: Sequence[StandIn], groupings: Sequence[Grouping]
) -> Concern | None:
    """Return the strongest concern about a feature, if there is one. `stand_ins` are those of all features."""
    own = [each for each in stand_ins if each.feature == name]
    words = _words(name)
    columns = {grouping.by[0]: grouping for grouping in groupings}
    if told := [_describe(each, levels, columns[each.sensitive]) for each in own if each.recodes]:
        is_sure = any(each.recodes == "wholly" for each in own)
        return Concern(f"{'' if is_sure else 'CHECK: '}gives away {'; and '.join(told)}", "recoding")
    attributes = _attributes(words) | ({"age"} if is_age(name) and "of" not in words else set())
    # An age may be that of an account, so that word alone ties no column to a sensitive one.
    if kin := [column for column in columns if attributes & _attributes(_words(column))]:
        return Concern(f"CHECK: by its name, the same kind of attribute as {listing(kin)}", "name")
    if attributes:
        evidence: Literal["name", "hint"] = "name" if words & _PEOPLE else "hint"
        return Concern(
            "CHECK: named like an attribute that some law protects; to judge it, make it sensitive", evidence
        )
    if own:
        return Concern(f"CHECK: a proxy for {own[0].sensitive!r} (AUC {own[0].strength:.2f})", "hint")
    if words & _PLACES:
        return Concern("CHECK: seems to describe a place, which can be a proxy for who lives there", "hint")
    return None


def _words(name: str) -> set[str]:
    return {word.rstrip(string.digits) for word in name_words(name)}


def _attributes(words: set[str]) -> set[str]:
    return {attribute for attribute, own in _ATTRIBUTES.items() if words & own}


def _describe(recoding: StandIn, levels: Ints, grouping: Grouping) -> str:
    """Names the group that the feature tells best, since it may say little of the others."""
    known = grouping.codes >= 0
    best = max(range(len(grouping.groups)), key=lambda code: strength(levels[known], grouping.codes[known] == code))
    example = f", above all who is {listing(grouping.groups[best])}" if len(grouping.groups) > 2 else ""
    return f"{'' if recoding.recodes == 'wholly' else 'part of '}{recoding.sensitive!r}{example}"
