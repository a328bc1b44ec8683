"""What a column's name hints at. A hint only ever backs a guess that the config marks as one."""

import re
from collections.abc import Sequence

IDS = {"id", "uuid", "guid", "key", "nbr", "nr", "no", "number", "ssn", "email", "ref", "person"}
ROW_NUMBERS = {"rownames", "rowname", "rownum", "row", "index", "unnamed"}
CODES = {"id", "code", "zip", "zipcode", "postcode", "type", "category"}
SCORES = {"score", "prediction", "predicted", "pred", "probability", "proba", "prob"}
# The beginnings of words.
_ADVERSE = (
    "default", "delinq", "recid", "arrest", "reoffen", "fraud", "readmit", "dropout", "reject", "deny", "denie",
    "denial", "declin", "refus", "disapprov", "fail", "bad", "chargeoff", "terminat", "dismiss", "fired", "evict",
    "foreclos", "bankrupt", "suspend", "expel", "detain", "convict",
)  # fmt: skip
_FAVOURABLE = ("approv", "accept", "grant", "hire", "promot", "good", "repaid")
_NEGATIONS = {"no", "n", "not", "non", "0", "false"}


def words(name: str) -> list[str]:
    """Return a name's words: the same for `patient_nbr`, `PatientNbr` and `patient nbr`."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def ends_like(name: str, hints: set[str]) -> bool:
    """Return whether the name's last word is one of the hints."""
    return bool(set(words(name)[-1:]) & hints)


def is_age(name: str) -> bool:
    """Return whether the column seems to hold ages."""
    return any(re.fullmatch(r"age\w?", word) for word in words(name))


def sounds_adverse(label: str, positive: Sequence[str]) -> bool:
    """Return whether the positive value seems bad for the person, as `deny` = yes and `approved` = no do."""
    value = [word for text in positive for word in words(text)]
    # A value that speaks for itself, such as "good" under `good_bad`, settles it.
    for said in (value, words(label) + value):
        negated = sum(word in _NEGATIONS for word in said) % 2 == 1
        if any(word.startswith(_ADVERSE) for word in said):
            return not negated
        if any(word.startswith(_FAVOURABLE) for word in said):
            return negated
    return False
