"""What shipping an audit's winner does, in the sentences that stand beside the verdict."""

from collections.abc import Sequence

from fairness.constraints import CONSTRAINTS
from fairness.results.assessment import Assessment
from fairness.results.audit import AuditResult
from fairness.results.finding_wording import describe_change
from fairness.results.movement import Movement, Moves, describe_counts, describe_steps, describe_volumes
from fairness.results.reasons import describe, describe_note
from fairness.results.shipping import BeforeAfter, Shipping, WidenedGap
from fairness.results.terms import Terms
from fairness.results.verdict_wording import describe_verdict
from fairness.results.wording import figure, group_label, percent, subject

MOST_GROUPS = 4
MOST_GAPS = 3


def audit_summary(result: AuditResult) -> list[str]:
    """Return the verdict, what shipping the winner does, what its method or else the frontier found, and the advice."""
    tellers = [
        each
        for each in result.candidates
        if each is result.winner or (each.method == "frontier" and not result.promotable)
    ]
    return [
        *describe_verdict(result.winner.assessment, f"the {result.selected} model"),
        *describe_shipping(result),
        *describe_champion_changes(result),
        *(note for each in tellers for note in each.notes),
        *map(describe, result.advice),
    ]


def describe_shipping(result: AuditResult) -> list[str]:
    """Return the volume, who gains and loses, the gaps that widen, and any levelling down.

    A result that has no `shipping`, as of an earlier release, gives what its assessments hold of that.
    """
    if result.movement:
        return [*_movement(result, result.movement), *describe_levelling_down(result)]
    winner, shipping, terms = result.winner, result.shipping, result.winner.assessment.terms
    volume = BeforeAfter(before=result.baseline.assessment.favourable_share, after=winner.assessment.favourable_share)
    if volume.after is None:
        return []
    passed = result.verdict == "pass" and winner.beats_constant
    unchanged = f"{percent(volume.after)} of the test rows are {terms.favoured}"
    if winner.name == result.baseline.name:
        return [f"The winner is the baseline, so nothing changes from it: {unchanged}."]
    if shipping and not shipping.gained and not shipping.lost:
        return [f"The winner decides every test row as the baseline does, so nothing changes from it: {unchanged}."]

    moves = "moves" if passed else "would move"
    shares = f"from {percent(volume.before)} to {percent(volume.after)}"
    outcomes = _outcomes(shipping, terms) if shipping else ""
    sentences = [f"In place of the baseline, it {moves} the share {terms.favoured} {shares}.{outcomes}"]
    if shipping:
        sentences.append(_gains(shipping, passed))
    if shipping and shipping.widened:
        sentences.append(_widened(shipping.widened, winner.assessment, passed))
    return [*sentences, *describe_levelling_down(result)]


def _movement(result: AuditResult, movement: Movement) -> list[str]:
    if result.selected == result.baseline.name:
        return ["The winner is the baseline, so nothing changes from it."]
    if not movement.changed:
        return ["The winner answers every test row as the baseline does, so nothing changes from it."]
    passed = result.verdict == "pass" and result.winner.beats_constant
    moves, gives = ("moves", "gives") if passed else ("would move", "would give")
    moved = sorted((each for each in movement.groups if each.changed), key=lambda each: -each.changed)
    groups = _first(
        [f"{group_label(each.by, each.group)}: {_group_moves(each, movement)}" for each in moved], MOST_GROUPS
    )
    return [
        f"In place of the baseline, it {moves} {describe_volumes(movement)}.",
        f"Of {movement.n:,} test rows, it {gives} {describe_counts(movement, movement)}{groups and f' ({groups})'}.",
        *describe_steps(movement),
    ]


def _group_moves(moves: Moves, movement: Movement) -> str:
    if moves.gained is None or moves.lost is None:
        shares = zip(movement.answers, moves.shares, strict=True)
        name, most = max(shares, key=lambda pair: abs((pair[1].after or 0) - (pair[1].before or 0)))
        return f"{moves.changed:,} change, {name} from {percent(most.before)} to {percent(most.after)}"
    mean = f", mean from {figure(moves.mean.before)} to {figure(moves.mean.after)}" if moves.mean else ""
    return f"{moves.gained:,} gain, {moves.lost:,} lose{mean}"


def describe_champion_changes(result: AuditResult) -> list[str]:
    """Return a sentence on how each requirement differs from the champion's, if the two were compared."""
    changes = result.champion.changes if result.champion else []
    return [f"{subject(each)}: {describe_change(each.change, each.measure)}" for each in changes]


def describe_levelling_down(result: AuditResult) -> list[str]:
    """Return a sentence on each way in which the winner levels down, with its rate in the result's own terms."""
    terms, sentences = result.winner.assessment.terms, []
    for flag in result.winner.impact.levelling_down:
        if flag.cause is None:  # stored before notes had codes
            sentences.append(flag.note)
        else:
            data = flag.cause.data | {"rate": terms.rate(str(flag.cause.data["rate"]))}
            sentences.append(describe_note(flag.cause.but(data=data)))
    return list(dict.fromkeys(sentences))


def outcome_name(shipping: Shipping) -> str:
    """Return what the outcome rate counts, such as "default is yes"."""
    return f"{shipping.label} is {' or '.join(shipping.positive)}"


def _outcomes(shipping: Shipping, terms: Terms) -> str:
    rate = shipping.outcome_rate
    if rate.before is None or rate.after is None:
        return ""
    shares = f"{percent(rate.before)} before and {percent(rate.after)} after"
    text = f" Among those {terms.favoured}, {outcome_name(shipping)} for {shares}"
    if shipping.changed_unlabelled:
        text += f" (not counting {shipping.changed_unlabelled:,} changed rows that have no label)"
    return f"{text}."


def _gains(shipping: Shipping, passed: bool) -> str:
    would = "" if passed else "would "
    text = f"Of {shipping.n:,} test rows, {shipping.gained:,} {would}gain and {shipping.lost:,} {would}lose"
    moved = sorted((each for each in shipping.groups if each.gained or each.lost), key=lambda it: -it.gained - it.lost)
    groups = [f"{group_label(each.by, each.group)}: {each.gained:,} gain, {each.lost:,} lose" for each in moved]
    return f"{text} ({_first(groups, MOST_GROUPS)})." if groups else f"{text}."


def _widened(gaps: Sequence[WidenedGap], assessment: Assessment, passed: bool) -> str:
    def name(gap: WidenedGap) -> str:
        text = f"{CONSTRAINTS[gap.constraint].title} by {' and '.join(gap.by)}"
        if sum(group.by == gap.by for group in assessment.groups) > 2:
            text += f" ({group_label(gap.by, gap.highest)} against {group_label(gap.by, gap.lowest)})"
        return f"{text} from {gap.before:.3f} to {gap.after:.3f}"

    named = [name(gap) for gap in gaps if not any(_follows_from(gap, other) for other in gaps)]
    widens = "measurably widens" if passed else "would measurably widen"
    return f"The repair {widens} {'this gap' if len(named) == 1 else 'these gaps'}: {_first(named, MOST_GAPS)}."


def _follows_from(gap: WidenedGap, other: WidenedGap) -> bool:
    """Whether it says the same again: as the wider half of equalized odds, or on an intersection of a named column."""
    rates, others = (set(CONSTRAINTS[each.constraint].rates) for each in (gap, other))
    if gap.by == other.by:
        return rates < others and gap.after == other.after
    return rates <= others and set(other.by) < set(gap.by)


def _first(clauses: Sequence[str], most: int) -> str:
    more = [f"{len(clauses) - most:,} more in the report"] if len(clauses) > most else []
    return "; ".join([*clauses[:most], *more])
