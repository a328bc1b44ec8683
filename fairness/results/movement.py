"""How classes, bands or amounts would move if one model replaced another, and the words for it."""

from typing import Literal

from fairness.results.base import Record
from fairness.results.shipping import BeforeAfter
from fairness.results.wording import figure, percent

MOST_ANSWERS = 6


class Moves(Record):
    """What changes for some rows. Shares and means are weighted, and counts are of rows."""

    n: int
    changed: int
    gained: int | None  # rows whose answer becomes more favourable; None among classes with no order
    lost: int | None
    shares: list[BeforeAfter] = []  # of each class or band
    mean: BeforeAfter | None = None  # of the amounts


class GroupMoves(Moves):
    """What changes for one group."""

    by: list[str]
    group: list[str]


class Movement(Moves):
    """One model beside the one that it would replace, on the test rows that both answer."""

    kind: Literal["class", "band", "amount"]
    answers: list[str] = []  # the names of the classes or bands
    higher_is: Literal["favourable", "adverse"] | None = None  # of bands and amounts
    scale: float | None = None  # of amounts: what `max_volume_change` is a share of
    most_steps: int | None = None  # of ordered classes and bands: the largest move
    leaps: int | None = None  # the rows that move by more than one step
    groups: list[GroupMoves] = []  # of the groupings that a requirement names


def describe_volumes(movement: Movement) -> str:
    """Return how the mean amount moves, or the shares that move most, as in "the share of A from 1% to 2%"."""
    if mean := movement.mean:
        return f"the mean amount from {figure(mean.before)} to {figure(mean.after)}"
    shares = dict(zip(movement.answers, movement.shares, strict=True))
    most = sorted(shares, key=lambda name: -abs((shares[name].after or 0) - (shares[name].before or 0)))[:MOST_ANSWERS]
    moved = [
        f"{name} from {percent(own.before)} to {percent(own.after)}" for name, own in shares.items() if name in most
    ]
    more = f", and {len(shares) - len(most)} others by less" if len(shares) > len(most) else ""
    return f"the share of {', '.join(moved)}{more}"


def describe_steps(movement: Movement) -> list[str]:
    """Return a sentence on how far rows move among ordered classes or bands, if any do."""
    if not movement.most_steps:
        return []
    if not movement.leaps:
        return ["The largest move is one step."]
    rows = "1 row moves" if movement.leaps == 1 else f"{movement.leaps:,} rows move"
    return [f"The largest move is {movement.most_steps} steps, and {rows} by more than one."]


def describe_counts(moves: Moves, movement: Movement) -> str:
    """Return how many rows move each way, as in "3 a more favourable band and 2 a less favourable one"."""
    if moves.gained is None or moves.lost is None:
        return f"{moves.changed:,} another {movement.kind}"
    better, worse = "more favourable", "less favourable"
    if movement.higher_is:
        up, down = ("higher", "lower") if movement.higher_is == "favourable" else ("lower", "higher")
        better, worse = f"{up}, more favourable", down
    return f"{moves.gained:,} a {better} {movement.kind} and {moves.lost:,} a {worse} one"
