"""Draft the `require` and `mitigation` sections: the limits that this sample size has the power to decide.

No limit on a parity depends on a model's disparity. That on a regressor's loss leaves room for the parity beside it.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import ndtri

from fairness.assessment.bounds import wilson_reach
from fairness.assessment.losses import LOSSES
from fairness.auditing.preparation import Splits
from fairness.config.schema import MitigationConfig
from fairness.constraints import LossName
from fairness.data.arrays import Floats, Ints
from fairness.data.groups import Grouping
from fairness.drafting.names import name_words
from fairness.drafting.target import Target
from fairness.drafting.writer import ConfigWriter, quoted
from fairness.training.development import train_baseline

# Fairlearn's reduction refits the model hundreds of times, and more often with more groups.
MOST_REDUCTION_ROWS, MOST_REDUCTION_GROUPS = 5000, 4
WIDE_GAP = 0.1

GAPS = (0.05, 0.1, 0.15, 0.2)
LIKELY = 0.8
CONFIDENCE = 0.95
LOSS_ALLOWANCE = 1.25
# Rows in all: too few for any limit, and too few for a gap of 0.15.
HOPELESS, THIN = 120, 1000
MINOR_SHARE = 0.02
MOST_LEFT_OUT = 0.2
LEAST_SMD = 0.2  # customarily a small difference
MOST_DECIDING = 3  # of many classes or cut-offs, only the few whose rates are near a half have wide bounds
_OF_DECISIONS = (
    "Demographic parity shares outcomes evenly. Where a miss does the harm, use true_positive_rate_parity; for a "
    "false alarm, false_positive_rate_parity; for both, equalized_odds. These need more rows. min_ratio: 0.8 is "
    "the four-fifths rule, and with `reference` a limit bars only doing worse than that group."
)
_OF_AMOUNTS = (
    "CHECK: where the groups' true amounts differ, parity makes the errors fall one way, and raises the loss. "
    "Keep it only if your use calls for it. mean_parity evens out the mean amounts, and demographic_parity the "
    "shares above each cut-off. To bar only errors that fall one way, use mean_error_parity or calibration."
)
_CUSTOMARY = re.compile(r"(white|caucasian|(not|non) hispanic|male|m[ae]n)\b")


def write_requirements(
    lines: ConfigWriter, splits: Splits, compared: Sequence[Grouping], target: Target, cut_offs: int
) -> None:
    """Add requirements for the `compared` columns, with limits that the test rows can decide at so many `cut_offs`."""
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
    test_share, rates = splits.summary.split.test_share, max(len(target.classes), cut_offs, 1)
    if target.is_regression and not cut_offs:
        _mean_limits(lines, sizes, test_share)
    else:
        rate = float(splits.developed.labels.mean()) if target.positive and rates == 1 else 0.5
        gaps = {
            name: decidable_gap(own, 0.5 if target.is_imbalanced else rate, test_share, min(rates, MOST_DECIDING))
            for name, own in sizes.items()
        }
        references = {each.by[0]: _usual_reference(test.groupings[each.by]) for each in compared}
        _gap_limits(lines, sizes, gaps, references, "rows" if shrink == 1 else "people")
    lines.remark(_OF_AMOUNTS if target.is_regression else _OF_DECISIONS, 2)


def _mean_limits(lines: ConfigWriter, sizes: Mapping[str, Floats], test_share: float) -> None:
    for name, own in sizes.items():
        gap = decidable_gap(own, 0.5, test_share)  # such a rate has a standard deviation of a half
        if gap is None or 2 * gap > LEAST_SMD:
            smallest = f"the smallest group of {name!r} has {own.min():,.0f} test rows"
            lines.remark(f"CHECK: this difference is wide, and may still be inconclusive: {smallest}.", 2)
        limit = max(2 * (gap or GAPS[-1]), LEAST_SMD)
        lines.add(f"  - {{constraint: mean_parity, by: {quoted(name)}, max_smd: {limit:g}}}")


def _loss_limits(lines: ConfigWriter, splits: Splits, sizes: Mapping[str, Floats]) -> None:
    development, known = splits.development, splits.development.labelled
    amounts = train_baseline(development).outputs
    amounts, errors = amounts[known], development.errors(amounts)[known]
    kind: LossName = "absolute" if _is_heavy_tailed(errors) else "squared"
    loss = LOSSES[kind](errors)
    for name, own in sizes.items():
        cost = _cost_of_parity(amounts, errors, kind, development.groupings[(name,)].take(known))
        limit, widened = decidable_loss(loss + cost, own.min())
        why = "what the smallest group can show" if widened else "a quarter more"
        lines.remark(
            f"The plain model's loss over everyone is {loss.mean():.3g}, and equal means would add up to {cost:.2g} to "
            f"a group's; this allows {why}.", 2,
        )  # fmt: skip
        lines.add(
            f"  - {{constraint: bounded_group_loss, by: {quoted(name)}, loss: {kind}, max_loss: {quoted(limit)}}}"
        )


def _cost_of_parity(amounts: Floats, errors: Floats, loss: LossName, grouping: Grouping) -> float:
    """The most that a group's mean loss would rise if its amounts were shifted to everyone's mean."""
    members = [rows for code in grouping.judged if (rows := grouping.codes == code).any()]
    shifted = [errors[rows] + amounts.mean() - amounts[rows].mean() for rows in members]
    rises = [
        LOSSES[loss](new).mean() - LOSSES[loss](errors[rows]).mean() for new, rows in zip(shifted, members, strict=True)
    ]
    return float(max([0, *rises]))


def _gap_limits(
    lines: ConfigWriter,
    sizes: Mapping[str, Floats],
    gaps: Mapping[str, float | None],
    references: Mapping[str, str],
    unit: str,
) -> None:
    for name, own in sizes.items():
        gap, smallest = gaps[name], f"the smallest group of {name!r} has {own.min():,.0f} test {unit}"
        if gap is None:
            lines.remark(f"CHECK: {smallest}, few even for this wide gap. The verdict may be inconclusive.", 2)
        elif gap > WIDE_GAP:
            lines.remark(f"CHECK: this gap is wide, but a tighter one would likely be inconclusive: {smallest}.", 2)
        elif gap > GAPS[0]:
            lines.remark(f"A tighter gap would likely be inconclusive: {smallest}.", 2)
        limit = f"constraint: demographic_parity, by: {quoted(name)}"
        lines.add(f"  - {{{limit}, max_gap: {gap or GAPS[-1]}}}")
        lines.add(f"  # - {{{limit}, reference: {quoted(references[name])}, min_ratio: 0.8}}")


def _usual_reference(grouping: Grouping) -> str:
    """The group with which examiners customarily compare, or else the largest."""
    largest_first: list[int] = grouping.judged[np.argsort(-grouping.expected_sizes()[grouping.judged])].tolist()
    names = [grouping.groups[code][0] for code in largest_first]
    return next((name for name in names if _CUSTOMARY.match(" ".join(name_words(name)))), names[0])


def _is_heavy_tailed(errors: Floats) -> bool:
    """Where a hundredth of the rows makes a third of the squared loss, its mean is too unsteady to gate on."""
    squares = np.sort(np.square(errors))
    return len(squares) >= 100 and bool(squares[-(len(squares) // 100) :].sum() > squares.sum() / 3)


def write_mitigation(
    lines: ConfigWriter,
    splits: Splits,
    compared: Sequence[Grouping],
    target: Target,
    repair: MitigationConfig | None,
    has_cut_off: bool,
) -> None:
    """Add the methods that suit the task and the size of the data, or else the `repair` of a fitted model."""
    lines.add("\nmitigation:")
    if repair:
        _repair(lines, repair)
    else:
        _methods(lines, splits, compared)
    if target.is_imbalanced and not (repair or has_cut_off):  # a cut-off states the costs itself
        lines.add(
            "  objective: balanced_accuracy", "one outcome is by far the commonest, so accuracy would reward a constant"
        )
    volume = (
        "the mean amount"
        if target.is_regression
        else "the favourable share"
        if splits.interface.labels
        else "each share"
    )
    lines.add("  max_volume_change: 0.05", f"a repair keeps {volume} this near the plain model's")


def _methods(lines: ConfigWriter, splits: Splits, compared: Sequence[Grouping]) -> None:
    methods = ["frontier", "reweighing"]
    groups = sum(len(grouping.groups) for grouping in compared)
    small = splits.summary.rows <= MOST_REDUCTION_ROWS and groups <= MOST_REDUCTION_GROUPS
    if not splits.interface.labels:
        lines.add("  methods: [frontier]", "the other methods reach parity for yes-or-no decisions only")
    elif small:
        lines.add(f"  methods: {quoted([*methods, 'exponentiated_gradient'])}")
    else:
        lines.add(f"  methods: {quoted(methods)}", "exponentiated_gradient is left out, as slow on this data")
    lines.add("  sensitive_use: inferred", "CHECK: the model may estimate a person's group; some law restricts that")


def _repair(lines: ConfigWriter, repair: MitigationConfig) -> None:
    lines.add(f"  methods: {quoted(repair.methods)}", "the other methods need retraining")
    if repair.sensitive_use == "prediction":
        lines.add("  sensitive_use: prediction", "CHECK: the model reads a person's group; some law forbids that")
    else:
        lines.add(
            "  sensitive_use: inferred", "CHECK: the repair may estimate a person's group; some law restricts that"
        )


def least_group_size(columns: Sequence[Ints]) -> int:
    """Return a `min_group_size` for these group sizes, or 0. Every column keeps two groups and most of its rows."""
    rows = max(int(sizes.sum()) for sizes in columns)
    least = max(HOPELESS, min(THIN, int(MINOR_SHARE * rows)))
    for sizes in columns:
        rising = np.sort(sizes)
        spare = int((np.cumsum(rising) <= MOST_LEFT_OUT * rising.sum()).sum())
        least = min(least, int(rising[min(spare, max(len(rising) - 2, 0))]))
    small = [int(size) for sizes in columns for size in sizes if size < least]
    if not small:
        return 0
    # The roundest number that leaves out the same groups.
    return next(edge for step in (500, 100, 50, 10, 1) if (edge := (max(small) // step + 1) * step) <= least)


def decidable_gap(test_sizes: Floats, rate: float, test_share: float, count: int = 1) -> float | None:
    """The tightest gap at which a model with none on its development rows would likely pass for `count` such rates."""
    sizes = np.maximum(np.sort(test_sizes)[:30], 1.0)  # the smallest groups decide
    rates, z = np.full(len(sizes), rate), ndtri(CONFIDENCE)
    margins = np.hypot(wilson_reach(rates, sizes, z)[:, None], wilson_reach(1 - rates, sizes, z))
    np.fill_diagonal(margins, 0)
    spread = np.sqrt(rate * (1 - rate) / sizes / (1 - test_share))
    errors = np.random.default_rng(0).standard_normal((2000, len(sizes))) * spread
    needed = np.quantile((errors[:, :, None] - errors[:, None, :] + margins).max(axis=(1, 2)), LIKELY ** (1 / count))
    return next((gap for gap in GAPS if gap >= needed), None)


def decidable_loss(losses: Floats, smallest_test_size: float) -> tuple[float, bool]:
    """A quarter above the plain model's overall loss, or more if the smallest group needs it; and whether it does."""
    size = max(smallest_test_size, 1.0)
    cap = float(np.percentile(losses, 99.5))
    spread = np.minimum(losses, cap).std() / np.sqrt(size)
    needed = losses.mean() + (ndtri(CONFIDENCE) + ndtri(LIKELY)) * spread + cap / size
    usual = LOSS_ALLOWANCE * losses.mean()
    return float(f"{max(needed, usual, 1e-12):.2g}"), bool(needed > usual)
