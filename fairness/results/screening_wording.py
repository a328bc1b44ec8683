"""What the screening of features found, in words: leaks, stand-ins, and sensitive columns in another coding."""

from collections.abc import Sequence

from fairness.constraints import SENSITIVE_USES, SensitiveUse
from fairness.errors import listing
from fairness.results.data import LEAK_AUC, Leak, StandIn

MOST_STAND_INS = 12


def describe_leak(leak: Leak) -> str:
    """Return what a leak does, as the words that follow the feature's name."""
    if leak.measure == "auc" and leak.strength < LEAK_AUC:
        return "is filled in, or differs from its usual value, almost only for one value of the label"
    return f"alone nearly gives away the label ({leak.measure.upper()} {leak.strength:.2f})"


def screening_notes(leaks: Sequence[Leak] = (), stand_ins: Sequence[StandIn] = ()) -> list[str]:
    """Return a warning for each leak, and a note for each sensitive column that has stand-ins."""
    notes = [
        f"{leak.feature!r} {describe_leak(leak)}, so it may leak it. "
        "If it is not known when the decision is made, add it to data.drop."
        for leak in leaks
    ]
    for sensitive in dict.fromkeys(each.sensitive for each in stand_ins):
        own = [each for each in stand_ins if each.sensitive == sensitive]
        named = [f"{each.feature!r} ({each.measure.upper()} {each.strength:.2f})" for each in own]
        if len(named) > MOST_STAND_INS:
            named[MOST_STAND_INS:] = [f"and {len(named) - MOST_STAND_INS} more"]
        notes.append(f"Features that stand in for {sensitive!r}: {', '.join(named)}.")
    return notes


def recoding_warnings(read: Sequence[StandIn], allowed: SensitiveUse, has_probabilities: bool) -> list[str]:
    """Return a warning for each sensitive column that a model reads in another coding.

    Where some column `has_probabilities`, the config cannot allow the use "prediction".
    """
    warnings = []
    kinds = [(each.sensitive, each.use, each.measure) for each in read]
    for sensitive, use, measure in dict.fromkeys(kinds):
        features = listing(
            each.feature for each, kind in zip(read, kinds, strict=True) if kind == (sensitive, use, measure)
        )
        remedy = "To avoid that, name them under data.drop."
        if SENSITIVE_USES.index(use) > SENSITIVE_USES.index(allowed):
            allow = "" if has_probabilities and use == "prediction" else f", or set mitigation.sensitive_use: {use}"
            remedy = f"It is not promoted until you name them under data.drop{allow}."
        what = f"give groups of {sensitive!r} away{'' if use == 'prediction' else ' in some rows'}"
        if measure == "r2":
            what = f"largely determine the probabilities of {sensitive!r}, as a copy, a name or a place does"
        warnings.append(
            f"The model reads features that {what}: {features}. That counts as sensitive use `{use}`. {remedy}"
        )
    return warnings
