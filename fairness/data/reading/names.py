"""Decide which columns of a part to read, and what to call them."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

from fairness.data.reading.options import setting
from fairness.data.reading.parts import Notes, Part
from fairness.data.reading.spellings import PADDING, read_date, read_number
from fairness.data.values import match_column, value_key
from fairness.errors import InputError, did_you_mean, listing


@dataclass
class Column:
    """A column to read: its name in the table, its position in the part, and its name as written there."""

    name: str
    position: int
    written: str
    copies: list[int] = field(default_factory=list)  # other columns of this name, which must agree

    @property
    def unnamed(self) -> bool:
        """Whether the file gives it no name."""
        return not tidy(self.written)


def tidy(name: str) -> str:
    """Return a name with single spaces, none around it, and its accents composed."""
    return " ".join(unicodedata.normalize("NFC", name).strip(PADDING).split())


def choose_columns(part: Part, needed: Sequence[str], only_needed: bool, notes: Notes) -> list[Column]:
    """Return the columns to read, in the file's order, with the needed ones under the names that the caller gave."""
    names = [tidy(name) or f"column {place + 1}" for place, name in enumerate(part.names)]
    owners: dict[int, Column] = {}
    for wanted in dict.fromkeys(needed):
        places = _places(wanted, names, part.label)
        if not only_needed:  # or `Sex` would be a feature beside the sensitive `sex`
            key = value_key(wanted)
            twins = [at for at, name in enumerate(names) if key and value_key(name) == key and name not in needed]
            places = list(dict.fromkeys([*places, *twins]))
        if places[0] in owners:
            raise InputError(
                f"{owners[places[0]].name!r} and {wanted!r} both mean the column {names[places[0]]!r} of "
                f"{part.label}. Spell it one way, or name another column."
            )
        column = Column(wanted, places[0], part.names[places[0]], places[1:])
        owners |= dict.fromkeys(places, column)
        if column.copies:
            notes.add(f"Column {wanted!r} appears {len(places)} times with the same values; kept one")
        if names[places[0]] != wanted:
            notes.add(f"Took the column {names[places[0]]!r} for {wanted!r}")
    columns: list[Column] = []
    taken, reserved = set(needed), set(names)
    for place, name in enumerate(names):
        if place in owners:
            columns += [owners[place]] if owners[place].position == place else []
        elif not (only_needed and needed):
            unique, count = name, 1
            while unique in taken or (count > 1 and unique in reserved):
                count += 1
                unique = f"{name} ({count})"
            if count > 1:
                notes.add(f"Column {name!r} appears more than once; named a repeat {unique!r}")
            taken.add(unique)
            columns.append(Column(unique, place, part.names[place]))
    for column in columns:
        if not column.unnamed and column.written not in (tidy(column.written), column.name):
            notes.add("Tidied the spaces or accents in column names")
    return columns


def _places(wanted: str, names: Sequence[str], label: str) -> list[int]:
    found = match_column(tidy(wanted), dict.fromkeys(names))
    if found is not None:
        return [place for place, name in enumerate(names) if name == found]
    key = value_key(wanted)
    if places := [place for place, name in enumerate(names) if key and value_key(name) == key]:
        return places
    hint = did_you_mean(wanted, names) or f" Its columns are {listing(names, 20)}."
    if any(read_number(name) or read_date(name) for name in names):  # then they may be a person's row
        hint = did_you_mean(wanted, names) or f" Check the name; if the file has no header, set {setting('columns')}."
    raise InputError(f"{label} has no column {wanted!r}.{hint}")


def align(columns: list[Column], first: list[Column], label: str, first_label: str) -> list[Column]:
    """The columns of a later file, in the order and under the names of the first file's."""
    left = {column.name: column for column in columns}
    exact = {model.name: left.pop(model.name) for model in first if model.name in left}
    aligned, absent = [], []
    for model in first:
        column = exact.get(model.name) or left.pop(match_column(model.name, left) or "", None)
        if column is not None:
            aligned.append(Column(model.name, column.position, column.written, column.copies))
        elif model.unnamed:
            aligned.append(Column(model.name, -1, ""))
        else:
            absent.append(model.name)
    extra = [name for name, column in left.items() if not column.unnamed]
    if absent or extra:
        differences = [f"{verb} {listing(names)}" for verb, names in (("lacks", absent), ("adds", extra)) if names]
        raise InputError(
            f"{label} has other columns than {first_label}: it {' and '.join(differences)}. "
            "Give files with the same columns."
        )
    return aligned
