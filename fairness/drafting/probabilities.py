"""Find the columns that evidently hold the probabilities of a sensitive column's groups, and what they came from."""

from collections.abc import Sequence

import pandas as pd

from fairness.data.groups import Grouping
from fairness.data.probabilities import unanswered, with_probabilities
from fairness.data.unstated import is_unstated
from fairness.data.values import factorize, spelling
from fairness.drafting.names import name_words
from fairness.errors import InputError

# As the Census Bureau's tables, and the libraries for BISG, name them.
_RACES = (
    "White", "Black", "Hispanic", "Asian", "API", "AAPI", "AIAN", "Native", "NHPI", "Multiple", "Multiracial", "Other",
)  # fmt: skip
_OF_RACE = {"race", "ethnicity", "ethnic"}
_NAMES_AND_ADDRESSES = {
    "surname", "lastname", "firstname", "forename", "fullname", "address", "street", "zip", "zipcode", "zcta",
    "postcode", "postal", "tract", "blockgroup", "geoid",
}  # fmt: skip
_OF_A_PERSON = {"first", "middle", "last", "given", "family", "full", "applicant", "borrower", "customer"}


def guess_probabilities(frame: pd.DataFrame, name: str, taken: Sequence[str]) -> dict[str, str]:
    """Return each group of a sensitive column, which the frame may lack, with the column of its probability.

    That takes two or more columns that are named alike for the groups, and add up. Those `taken` have other roles.
    """
    values = map(spelling, factorize(frame[name]).values if name in frame else ())
    stated = [value for value in values if not is_unstated(value, name)]
    races = _RACES if _OF_RACE & set(name_words(name)) else ()
    groups = {tuple(name_words(group)): group for group in (*races, *stated) if name_words(group)}
    families: dict[tuple[str, ...], dict[str, str]] = {}
    for column in (each for each in frame if each not in taken and frame[each].dtype.kind == "f"):
        words = tuple(name_words(column))
        for own, group in groups.items():
            for rest, end in ((words[: -len(own)], words[-len(own) :]), (words[len(own) :], words[: len(own)])):
                if end == own:
                    families.setdefault(rest, {})[group] = column
    for columns in sorted(families.values(), key=len, reverse=True):
        if len(columns) > 1 and set(stated) <= set(columns) and _are_probabilities(frame, name, columns):
            return columns
    return {}


def _are_probabilities(frame: pd.DataFrame, name: str, columns: dict[str, str]) -> bool:
    """Columns of 0 and 1 are the groups themselves in another coding, and an area's make-up is no person's."""
    if any({"tract", "county", "zip", "area"} & set(name_words(column)) for column in columns.values()):
        return False
    try:
        chances = drafted_probabilities(frame, unanswered(name, len(frame)), columns).probabilities
    except InputError:
        return False
    return chances is not None and bool(((chances > 0) & (chances < 1)).any(axis=1).mean() > 0.5)


def drafted_probabilities(frame: pd.DataFrame, answers: Grouping, columns: dict[str, str]) -> Grouping:
    """Return the groups with the probabilities in these columns."""
    return with_probabilities(answers, {group: frame[column] for group, column in columns.items()})


def is_name_or_address(column: str) -> bool:
    """Say whether a column seems to hold what probabilities of groups are worked out from."""
    words = set(name_words(column))
    if words & {"years", "months", "time", "at", "ip", "email"}:  # as in years_at_address
        return False
    return bool(words & _NAMES_AND_ADDRESSES) or ("name" in words and words <= {"name", *_OF_A_PERSON})
