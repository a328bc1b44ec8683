"""Read the values of `--probability`, which are written COLUMN:GROUP=PROBABILITY_COLUMN."""

from collections.abc import Sequence

from fairness.data.values import match_column, value_key
from fairness.errors import InputError


def read_probability_flags(
    texts: Sequence[str], sensitive: Sequence[str], columns: Sequence[str]
) -> dict[str, dict[str, str]]:
    """Return, by sensitive column, each group and the column of its probability. `columns` are those of the data."""
    found: dict[str, dict[str, str]] = {}
    for text in texts:
        name, group, column = _parts(text, sensitive, columns)
        own = found.setdefault(match_column(name, [*sensitive, *found]) or name, {})
        if value_key(group) in map(value_key, own):
            raise InputError(f"--probability gives the group {group!r} of {name!r} two columns. Keep one.")
        own[group] = column
    return found


def _parts(text: str, sensitive: Sequence[str], columns: Sequence[str]) -> tuple[str, str, str]:
    """Any of the three may hold a colon or an equals sign, so the split that names known columns is taken."""
    colons, signs = ([at for at, char in enumerate(text) if char == mark] for mark in ":=")
    splits = [
        (text[:colon].strip(), text[colon + 1 : sign].strip(), text[sign + 1 :].strip())
        for colon in colons
        for sign in signs
        if colon < sign
    ]
    if not (splits := [each for each in splits if all(each)]):
        raise InputError(
            f"--probability is {text!r}. Write the sensitive column, one of its groups and the column of that group's "
            "probability, as in race:Black=p_black."
        )

    def fit(split: tuple[str, str, str]) -> list[bool]:
        name, _, column = split
        return [match_column(*each) is not None for each in ((column, columns), (name, sensitive), (name, columns))]

    return max(splits, key=fit)
