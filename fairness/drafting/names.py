"""What a column's name hints at. A hint only ever backs a guess that the config marks as one."""

import re

IDS = {"id", "uuid", "guid", "key", "nbr", "nr", "no", "number", "ssn", "email", "ref", "person"}
ROW_NUMBERS = {"rownames", "rowname", "rownum", "row", "index", "unnamed"}
CODES = {"id", "code", "zip", "zipcode", "postcode", "type", "category"}
SCORES = {"score", "prediction", "predicted", "pred", "probability", "proba", "prob"}
_ADVERSE = ("default", "delinq", "recid", "arrest", "reoffen", "fraud", "readmit", "dropout", "reject", "denied",
            "declin", "fail", "bad", "chargeoff", "terminat", "evict")  # fmt: skip
_NEGATIONS = {"no", "not", "non", "0", "false"}


def words(name: str) -> list[str]:
    """`patient_nbr`, `PatientNbr` and `patient nbr` give the same words."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def ends_like(name: str, hints: set[str]) -> bool:
    return bool(set(words(name)[-1:]) & hints)


def is_age(name: str) -> bool:
    return any(re.fullmatch(r"age\w?", word) for word in words(name))


def sounds_adverse(label: str, positive: list[str]) -> bool:
    said = [word for text in (label, *positive) for word in words(text)]
    return any(word.startswith(_ADVERSE) for word in said) and not _NEGATIONS & set(said)
