"""The words in a column's name. A hint in them only ever backs a guess that the config marks as one."""

import re

IDS = {"id", "uuid", "guid", "key", "nbr", "nr", "no", "number", "ssn", "email", "ref", "person"}
ROW_NUMBERS = {"rownames", "rowname", "rownum", "row", "index", "unnamed"}
CODES = {"id", "code", "zip", "zipcode", "postcode", "type", "category"}
LEVELS = {"grade", "rating", "level", "tier", "band", "stars", "severity", "risk", "quintile", "decile", "quartile"}
HARMS = {"risk", "severity", "price", "premium", "fee", "charge", "charges", "cost", "interest", "apr", "bail", "fine"}
SCORES = {"score", "prediction", "predicted", "pred", "probability", "proba", "prob"}


def name_words(name: str) -> list[str]:
    """Return a name's words: the same for `patient_nbr`, `PatientNbr` and `patient nbr`."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def ends_like(name: str, hints: set[str]) -> bool:
    """Return whether the name's last word is one of the hints."""
    return bool(set(name_words(name)[-1:]) & hints)


def is_age(name: str) -> bool:
    """Return whether the column seems to hold ages."""
    return any(re.fullmatch(r"age\w?", word) for word in name_words(name))


def series_of(name: str) -> str | None:
    """Return what numbered columns share: `reason` for `reason-1` and `reason-2`."""
    found = re.fullmatch(r"(.*?[^\W\d_])[\W_]*\d+", name)
    return found[1] if found else None
