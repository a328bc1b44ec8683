"""Put the features that counted against a person into words, leaving out whatever would be untrue of them."""

from collections.abc import Iterator, Mapping
from math import isnan
from typing import NamedTuple

import pandas as pd

from fairness.data.arrays import Floats
from fairness.data.features import Feature
from fairness.data.values import spelling
from fairness.errors import listing
from fairness.explaining.norms import sides_of
from fairness.explaining.shapley import iso_date
from fairness.model.reference import Norm, Reference, Side
from fairness.model.served import Model

LEAST_SHARE = 0.05  # of the strongest contribution; a weaker one is within the noise of the walks
_OF_DATES: Mapping[Side, str] = {"lower": "earlier", "higher": "later"}


class Statement(NamedTuple):
    """What is true of one person's value, and whether a wording of the feature is true of them too."""

    text: str
    fits_wording: bool = False


def statements(feature: Feature, reference: Reference, values: pd.Series, encoded: Floats) -> list[Statement | None]:
    """Return what can be said against each of a feature's values: None where it is usual, or on the good side."""
    assert reference.norms is not None
    norm, name = reference.norms[feature.name], feature.name
    among = "" if reference.of_everyone else f" among those {reference.favourable or 'with a favourable decision'}"
    cells, sides = values.tolist(), sides_of(norm, encoded)
    keys = (*(feature.categories or ()), None)  # the last for the rare values

    def of_category(row: int) -> Statement | None:
        key = keys[int(encoded[row])]
        if key is not None and key == norm.commonest:
            return None
        return Statement(f"{name} is {' '.join(spelling(cells[row]).split())}", key in norm.worded_categories)

    def of_number(row: int) -> Statement | None:
        said = f"{name} is {_shown(feature, encoded[row])}"
        for side in norm.adverse_sides:
            if sides[side][row]:
                return Statement(f"{said}, {_direction(feature, side)} than usual{among}", side == norm.worded_side)
        return Statement(f"{said}, and is usually blank{among}") if norm.usually_blank else None

    # No wording fits a blank: it shows neither a low income nor a late payment.
    blank = None if norm.usually_blank else Statement(f"{name} is blank")
    of_value = of_number if feature.categories is None else of_category
    said: dict[object, Statement | None] = {}  # many rows share a value
    found = []
    for row, number in enumerate(encoded.tolist()):
        key = number if feature.categories is None else (type(cells[row]), cells[row])
        if key not in said:
            said[key] = blank if isnan(number) else of_value(row)
        found.append(said[key])
    return found


def ranked_reasons(
    against: Mapping[str, float], said: Mapping[str, Statement | None], wordings: Mapping[str, tuple[str, ...]]
) -> list[str]:
    """Return one person's reasons, the strongest first, from each feature's contribution and statement.

    The features of a wording count together, and give one reason. Where the wording does not fit those that counted,
    that reason is the statement of the strongest.
    """
    worded = {name for names in wordings.values() for name in names}
    units = [*wordings.items(), *(("", (name,)) for name in against if name not in worded)]
    totals = [sum(against[name] for name in names) for _, names in units]
    least, found = LEAST_SHARE * max(0, *totals), []
    for total, (wording, names) in sorted(zip(totals, units, strict=True), key=lambda pair: -pair[0]):
        if total <= least:
            break
        stated = {each: against[name] for name in names if against[name] > 0 and (each := said[name])}
        if wording and sum(part for each, part in stated.items() if each.fits_wording) > least:
            found.append(wording)
        elif stated and max(stated.values()) > least:
            found.append(max(stated, key=lambda each: stated[each]).text)
    return found


def wording_notes(model: Model) -> Iterator[str]:
    """Say of whom each wording is given. Evenhand cannot read it, so its author must check that it is true of them."""
    reference, features = model.reference, {feature.name: feature for feature in model.interface.features}
    if reference is None or reference.norms is None:
        return
    for wording, names in reference.wordings.items():
        cases = [case for name in names if (case := _worded_case(features[name], reference.norms[name]))]
        if cases:
            yield f"The reason {wording!r} is given only where {', or '.join(cases)}. Check that it is true there."
        else:
            yield f"The reason {wording!r} is never given: no value of its columns clearly counts against people."


def _worded_case(feature: Feature, norm: Norm) -> str | None:
    if norm.worded_categories:
        return f"{feature.name} is one of {listing(norm.worded_categories, 20)}"
    end = norm.low if norm.worded_side == "lower" else norm.high
    if norm.worded_side is None or end is None:
        return None
    return f"{feature.name} is {_direction(feature, norm.worded_side)} than {_shown(feature, end)}"


def _direction(feature: Feature, side: Side) -> str:
    return _OF_DATES[side] if feature.format.kind == "date" else side


def _shown(feature: Feature, number: float) -> str:
    """Seven digits are the same from a 32-bit column. A number of four digits may be a year, so it gets no comma."""
    if feature.format.kind == "date":
        return iso_date(number)
    return f"{number:,.2f}".removesuffix(".00") if abs(number) >= 10_000 else f"{number:z.7g}"
