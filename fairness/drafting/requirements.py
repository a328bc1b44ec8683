"""Write a draft's `require` and `mitigation` sections, from the audit's own split of the data."""

from collections.abc import Mapping, Sequence

import numpy as np

from fairness.auditing.preparation import Splits
from fairness.config.schema import MitigationConfig
from fairness.data.arrays import Floats
from fairness.data.groups import Grouping
from fairness.drafting.limits import GAPS, decidable_gap, decidable_loss
from fairness.drafting.model import write_repair
from fairness.drafting.target import Target
from fairness.drafting.writing import Lines, quoted
from fairness.training.candidates import train_baseline

# Fairlearn's reduction refits the model hundreds of times, and more often with more groups.
MOST_REDUCTION_ROWS, MOST_REDUCTION_GROUPS = 5000, 4
WIDE_GAP = 0.1


def write_requirements(lines: Lines, splits: Splits, compared: Sequence[Grouping], target: Target) -> None:
    """Add a requirement for each of the `compared` columns, with a limit that its test rows can decide."""
    test = splits.test
    lines.add("")
    lines.remark(
        "CHECK: the limits follow from how much data there is, not from any law. Set those that your use calls for."
    )
    lines.add("require:")
    # A person's rows may tell no more than one row does.
    shrink = 1.0 if test.people is None else len(np.unique(test.people)) / len(test.people)
    sizes = {each.by[0]: test.groupings[each.by].sizes()[test.groupings[each.by].judged] * shrink for each in compared}
    if target.is_regression:
        _loss_limits(lines, splits, sizes)
    else:
        rate = 0.5 if target.is_imbalanced else float(splits.development.labels.mean())
        _gap_limits(lines, sizes, rate, splits.summary.split.test_share, "rows" if shrink == 1 else "people")
    lines.add("# planned_audits: 12", "if you will audit on a schedule: the confidence then covers that many")


def _loss_limits(lines: Lines, splits: Splits, sizes: Mapping[str, Floats]) -> None:
    errors = splits.development.errors(train_baseline(splits.development).outputs)
    kind, loss = "squared", np.square(errors)
    if _is_heavy_tailed(errors):
        kind, loss = "absolute", np.abs(errors)
    for name, own in sizes.items():
        limit, widened = decidable_loss(loss, own.min())
        why = "what the smallest group can show" if widened else "a quarter more"
        lines.remark(f"The plain model's loss over everyone is {loss.mean():.3g}; this allows {why}.", 2)
        lines.add(
            f"  - {{constraint: bounded_group_loss, by: {quoted(name)}, loss: {kind}, max_loss: {quoted(limit)}}}"
        )


def _gap_limits(lines: Lines, sizes: Mapping[str, Floats], rate: float, test_share: float, unit: str) -> None:
    for name, own in sizes.items():
        gap = decidable_gap(own, rate, test_share)
        smallest = f"the smallest group of {name!r} has {own.min():,.0f} test {unit}"
        if gap is None:
            lines.remark(f"CHECK: {smallest}, few even for this wide gap. The verdict may be inconclusive.", 2)
        elif gap > WIDE_GAP:
            lines.remark(f"CHECK: this gap is wide, but a tighter one would likely be inconclusive: {smallest}.", 2)
        elif gap > GAPS[0]:
            lines.remark(f"A tighter gap would likely be inconclusive: {smallest}.", 2)
        lines.add(f"  - {{constraint: demographic_parity, by: {quoted(name)}, max_gap: {gap or GAPS[-1]}}}")
    lines.remark(
        "Demographic parity shares outcomes evenly. Where a miss does the harm, use true_positive_rate_parity; for a "
        "false alarm, false_positive_rate_parity; for both, equalized_odds. These need more rows. In place of max_gap, "
        "min_ratio: 0.8 is the four-fifths rule.", 2,
    )  # fmt: skip


def _is_heavy_tailed(errors: Floats) -> bool:
    """Where a hundredth of the rows makes a third of the squared loss, its mean is too unsteady to gate on."""
    squares = np.sort(np.square(errors))
    return len(squares) >= 100 and bool(squares[-(len(squares) // 100) :].sum() > squares.sum() / 3)


def write_mitigation(
    lines: Lines, splits: Splits, compared: Sequence[Grouping], target: Target, repair: MitigationConfig | None
) -> None:
    """Add the methods that suit the task and the size of the data, or else the `repair` of a fitted model."""
    lines.add("\nmitigation:")
    if repair:
        write_repair(lines, repair)
    else:
        _methods(lines, splits, compared, target)
    if target.is_imbalanced and not repair:
        lines.add("  objective: balanced_accuracy", "one outcome is rare, so accuracy would reward a constant")
    elif target.is_imbalanced:
        lines.add(
            "  objective: balanced_accuracy", "CHECK: one outcome is rare; to keep today's volume, set select_share"
        )


def _methods(lines: Lines, splits: Splits, compared: Sequence[Grouping], target: Target) -> None:
    methods = ["frontier"] if target.is_regression else ["frontier", "reweighing"]
    groups = sum(len(grouping.groups) for grouping in compared)
    small = splits.summary.rows <= MOST_REDUCTION_ROWS and groups <= MOST_REDUCTION_GROUPS
    if small:
        lines.add(f"  methods: {quoted([*methods, 'exponentiated_gradient'])}")
    else:
        lines.add(f"  methods: {quoted(methods)}", "exponentiated_gradient is left out, as slow on this data")
    if target.is_regression:
        lines.add("  sensitive_use: training", "the sensitive columns shape the fit, and are never an input")
    else:
        lines.add(
            "  sensitive_use: inferred", "CHECK: the model may estimate a person's group; some law restricts that"
        )
