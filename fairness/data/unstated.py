"""The words with which forms and exports say that a person's group is not stated."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from fairness.data.values import NO_VALUE, value_key

# "None" answers a question on religion or disability.
_MARKS = (NO_VALUE - {"none"}) | {"n/d", "n/k", "n/r", "n/s", "."}
_DASHES = re.compile(r"[-_\u2010-\u2015]+")
_TWO_LETTER_CODE = re.compile(r"[A-Z]{2}")
_LEADING_CODE = re.compile(r"^\W*\d+\s*[-.:=)\]]?\s+(?=\D)")  # as in "9. Refused"
_PERSON = r"applicant|borrower|candidate|client|customer|employee|individual|patient|person|respondent|student|user"
_BY_WHOM = re.compile(rf"\bby (the )?({_PERSON})\b( (in|on|at|via) .*)?")
_ALTERNATIVES = re.compile(r"[/,;|(]|\bor\b")
# What was asked, and of whom: these words say nothing about the answer.
_SUBJECT = re.compile(
    rf"{_PERSON}|i|my|is|was|and|this|the|question|information|info|self|status|group|category|identity|background"
    r"|race|racial|ethnicity|ethnic|origin|nationality|sex|gender|sexual|orientation|age|religion|disability|marital"
)
_TELL = r"(say|answer|respond|reply|state|disclose|specify|identify|provide|report|declare|indicate|share|tell|give)"
_NO_ANSWER = re.compile(
    "|".join(
        (
            r"unk|unkn|unknown|missing|blank|empty|null|n a|invalid|withheld|suppressed|redacted|refusal|pnts",
            r"(not |un|non ?)(known|available|applicable|stated|specified|provided|reported|disclosed|declared|given"
            r"|recorded|collected|answered|asked|obtained|obtainable|determined|identified|indicated|ascertained"
            r"|entered|captured|supplied|selected|set|defined|coded|on file|response|disclosure)",
            r"not documented",  # but "Undocumented" is a group
            r"no( (answer|response|reply|data|entry|value))+( (given|provided|available|recorded))?",
            r"no (given|provided|available|recorded)|none (given|provided|stated|specified|reported|recorded)",
            rf"(declin|refus)(e|es|ed)( to {_TELL})?|opt(ed)? out",
            rf"(would )?(prefers?|preferred|rather|chooses?|chose|wish(es)?) (to )?not (to )?{_TELL}",
            rf"(do|does|did) not (know|((wish|want|care|choose) to )?{_TELL})",
            r"(unable to|cannot|could not) (be )?(determined?|obtain(ed)?|collect(ed)?|answer|provide|respond)",
            r"asked but (unknown|no answer|not answered)",
            r"unbekannt|keine angaben?|ohne angabe|inconnue?|non (renseigne|precise|communique)e?|onbekend"
            r"|desconocid[oa]|no (especificad|declarad|informad)[oa]|sin (datos?|especificar)|no (sabe|contesta)"
            r"|prefiero no (decir(lo)?|responder|contestar)|nao (informad|declarad)[oa]|sconosciut[oa]",
        )
    )
)


def is_unstated(value: str, column: str = "") -> bool:
    """Return whether a value only says that there is no answer, as "Race Not Available" does.

    One that says anything more, as "Other/Unknown" and "Asian, not specified" do, names a group.
    """
    text = value.strip().casefold()
    if text in _MARKS or _DASHES.fullmatch(text):
        return True
    text = _BY_WHOM.sub("", _LEADING_CODE.sub("", text).replace("_", " ")).replace("n/a", "n a")
    parts = [words for part in _ALTERNATIVES.split(text) if (words := _words(part))]
    asked = set(_words(column))
    return bool(parts) and all(_is_no_answer(words, asked) for words in parts)


def _words(text: str) -> list[str]:
    unaccented = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    spelled_out = re.sub(r"\b(do|does|did)n['\u2019]?t\b", r"\1 not", unaccented.casefold())
    return re.findall(r"[^\W_]+", re.sub(r"\bi['\u2019]d\b", "i would", spelled_out))


def _is_no_answer(words: Sequence[str], asked: set[str]) -> bool:
    general = [word for word in words if not _SUBJECT.fullmatch(word)]
    if general == ["no"]:  # "No information", but not "No religion"
        return words[-1] in ("information", "info")
    unasked = [word for word in general if word not in asked]
    return any(_NO_ANSWER.fullmatch(" ".join(each)) for each in (general, unasked))


def unstated_among(values: Sequence[str], column: str, kept: Iterable[str] = ()) -> list[bool]:
    """Return, for each distinct value of a sensitive column, whether it means no group. Those `kept` never do."""
    kept = list(kept)
    keys = set(map(value_key, kept))
    # Beside AA or EU, NA is Native American or North America.
    if any(_TWO_LETTER_CODE.fullmatch(value) and value != "NA" for value in (*values, *kept)):
        keys.add("na")
    return [value_key(value) not in keys and is_unstated(value, column) for value in values]
