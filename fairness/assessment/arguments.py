"""How the loose arguments of `fairness.assess`, and the flags of its command, become criteria."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fairness.assessment.amounts import RATIO_AT_EVERY_CUT_OFF
from fairness.assessment.criteria import DEFAULT_GAP, Criteria, is_adverse, parse_requirements
from fairness.assessment.losses import LOSSES
from fairness.assessment.task import CLASSIFICATION, MULTICLASS, REGRESSION, Ordered, Task
from fairness.constraints import (
    ALL_PARITIES,
    CONSTRAINTS,
    GROUP_LOSS,
    OF_AMOUNTS,
    PARITIES,
    LossName,
    Requirement,
)
from fairness.data.values import find_column, spelling
from fairness.errors import InputError


def make_criteria(
    columns: Sequence[str],
    constraints: str | Sequence[str | Mapping[str, object]] | None,
    *,
    has_labels: bool,
    max_gap: float | None,
    min_ratio: float | None,
    max_loss: float | None,
    loss: LossName | None,
    confidence: float,
    positive_is: str,
    strata: Sequence[str] = (),
    multiclass: bool = False,
    references: Mapping[str, object] | None = None,
    order: Sequence[object] | None = None,
    amounts: bool = False,
    max_smd: float | None = None,
    has_cut_offs: bool = False,
) -> Criteria:
    """Turn the arguments of `fairness.assess`, or the command's flags, into criteria.

    A constraint given by name is required on each of `columns`; `min_ratio` adds a requirement beside each gap.
    Parities given by name are judged within all the columns of `strata`, unless a mapping has its own `within`.
    `references` has a group for some columns, against which each of their parities is judged that names no other.
    """
    items = [constraints] if isinstance(constraints, str | Mapping) else list(constraints or ())
    named, given = [item for item in items if isinstance(item, str)], _Given(max_gap, min_ratio, max_smd)
    task: Task
    if amounts or max_smd is not None or loss in LOSSES or any(map(is_of_amounts, items)):
        if not items and (amounts or max_smd is not None):
            named = given.names_for_amounts(has_cut_offs, max_loss is not None)
        task, limits = REGRESSION, given.on_amounts(named, has_cut_offs)
    else:
        task = Ordered(order) if order is not None else MULTICLASS if multiclass else CLASSIFICATION
        limits = given.on_decisions(named, has_labels) if named or not items else {}
    # A limit that gated nothing would be taken as met.
    if max_loss is not None or loss is not None or GROUP_LOSS in named:
        limits[GROUP_LOSS] = [{"max_loss": max_loss, "loss": loss}]
    for key in ("min_ratio", "max_smd"):
        if getattr(given, key) is not None and not any(key in limit for own in limits.values() for limit in own):
            raise InputError(_UNUSED[key if task is REGRESSION else "parities"])
    mapped_within = any(isinstance(item, Mapping) and item.get("within") for item in items)
    within = {} if mapped_within else {"within": tuple(strata)}
    wanted: list[Mapping[str, object]] = []
    for item in [*items, *(name for name in limits if name not in items)]:
        if not isinstance(item, str):
            wanted.append(item)
            continue
        adjusted = within if item in CONSTRAINTS and CONSTRAINTS[item].is_parity else {}
        wanted += [{"constraint": item, "by": name, **limit, **adjusted} for name in columns for limit in limits[item]]
    requirements = tuple(_with_known_strata(item, [*strata, *columns]) for item in parse_requirements(wanted, columns))
    if references:
        requirements = with_references(requirements, references, columns)
    if not has_labels and (needy := [item.constraint for item in requirements if item.definition.needs_labels]):
        raise InputError(f"{needy[0]} needs labels. Give them, or require demographic_parity or mean_parity.")
    if strata and not any(requirement.within for requirement in requirements):
        raise InputError("Strata are given, but no parity is required within them. Name one, or remove the strata.")
    if (multiclass or order is not None) and task is REGRESSION:
        raise InputError(
            "multiclass and order are for classes; amounts, means and a squared or absolute loss are for numbers. "
            "Remove one."
        )
    if (multiclass or order is not None) and is_adverse(positive_is):
        raise InputError(
            "With multiclass no class is the positive one, so none can be adverse; an order has the most favourable "
            "first. Remove one of the two."
        )
    if task is REGRESSION:
        _check_cut_offs(requirements, has_cut_offs)
    reference_gap = DEFAULT_GAP if task is REGRESSION else given.share_gap
    return Criteria(task, requirements, confidence, is_adverse(positive_is), reference_gap=reference_gap)


_Limits = dict[str, list[dict[str, object]]]  # by constraint
_UNUSED = {
    "parities": "min_ratio applies to parities given by name. Name one, or put it in that mapping.",
    "min_ratio": "On amounts, min_ratio applies to mean_parity, or to demographic_parity at a threshold. Name one.",
    "max_smd": "max_smd applies to mean_parity given by name. Name it, or put the limit in its mapping.",
}


class _Given(NamedTuple):
    """The limits that a caller gave once, for all the constraints that they give by name."""

    max_gap: float | None
    min_ratio: float | None
    max_smd: float | None

    @property
    def share_gap(self) -> float:
        """The limit on a gap between shares, which alone has a default."""
        return DEFAULT_GAP if self.max_gap is None else self.max_gap

    def on_decisions(self, named: Sequence[str], has_labels: bool) -> _Limits:
        """Return the limits of these constraints, or else of the usual parities."""
        usual = [name for name in PARITIES if has_labels or not CONSTRAINTS[name].needs_labels]
        limits: _Limits = {name: [{"max_gap": self.share_gap}] for name in named or usual}
        for name in named or ["demographic_parity"]:
            if self.min_ratio is not None and name in ALL_PARITIES:
                limits[name].append({"min_ratio": self.min_ratio})
        return limits

    def names_for_amounts(self, has_cut_offs: bool, has_loss: bool) -> list[str]:
        """Return the constraints that these limits imply. With none, amounts are compared at every cut-off."""
        on_means = self.max_smd is not None or (self.min_ratio is not None and not has_cut_offs)
        on_shares = self.max_gap is not None or has_cut_offs or not (on_means or has_loss)
        return ["demographic_parity"] * on_shares + ["mean_parity"] * on_means

    def on_amounts(self, named: Sequence[str], has_cut_offs: bool) -> _Limits:
        """Return the limits of these constraints. One `max_gap` cannot be both a share and an amount."""
        limits: _Limits = {}
        for name in (name for name in named if name != GROUP_LOSS):
            own: dict[str, float | None] = {"max_gap": self.share_gap}
            if name == "demographic_parity":
                if self.share_gap >= 1:
                    raise InputError(
                        f"max_gap is {self.share_gap:g}, but demographic_parity compares shares, so it is below 1. For "
                        "a gap in the amount's own units, name mean_parity or mean_error_parity as the constraint."
                    )
                own["min_ratio"] = self.min_ratio if has_cut_offs else None
            elif name in OF_AMOUNTS:
                own = {key: getattr(self, key) for key in CONSTRAINTS[name].limit_keys}
                own["max_gap"] = None if "demographic_parity" in named else self.max_gap
            limits[name] = [{key: limit} for key, limit in own.items() if limit is not None]
            if not limits[name]:
                clash = " Here max_gap is demographic_parity's, so assess the two apart, or give each as a mapping."
                raise InputError(
                    f"{name} needs a limit, and none suits all amounts. Give {' or '.join(own)}; a gap is in the "
                    f"amount's own units.{clash if 'demographic_parity' in named else ''}"
                )
        return limits


def is_of_amounts(item: object) -> bool:
    """Say whether a constraint, given by name or as a mapping, has a meaning for amounts alone."""
    fields = item if isinstance(item, Mapping) else {"constraint": item}
    return fields.get("constraint") in ("mean_parity", "mean_error_parity") or fields.get("loss") in tuple(LOSSES)


def _check_cut_offs(requirements: Sequence[Requirement], has_cut_offs: bool) -> None:
    on_shares = [item for item in requirements if item.constraint == "demographic_parity"]
    if has_cut_offs and not on_shares:
        raise InputError(
            "A threshold cuts scores into yes and no, so give no squared or absolute loss and no mean. On amounts it "
            "names a cut-off for demographic_parity alone: require that, or remove the threshold."
        )
    if not has_cut_offs and any(item.min_ratio for item in on_shares):
        raise InputError(RATIO_AT_EVERY_CUT_OFF)


def with_references(
    requirements: Sequence[Requirement], references: Mapping[str, object], columns: Sequence[str]
) -> tuple[Requirement, ...]:
    """Give a reference to each parity between groups whose columns all have one."""
    named = {
        find_column(name, columns, "given a reference, so it must be sensitive"): spelling(group)
        for name, group in references.items()
    }
    given = tuple(
        item.model_copy(update={"reference": tuple(named[name] for name in item.by)})
        if item.definition.is_parity and item.against == "groups" and not item.reference and {*item.by} <= {*named}
        else item
        for item in requirements
    )
    if unused := [name for name in named if not any(item.reference and name in item.by for item in given)]:
        raise InputError(f"{unused[0]!r} has a reference, but no parity between its groups. Require one, or remove it.")
    return given


def _with_known_strata(requirement: Requirement, columns: Sequence[str]) -> Requirement:
    if not requirement.within:
        return requirement
    role = "named in within, so it must be among the strata"
    within = tuple(find_column(name, dict.fromkeys(columns), role) for name in requirement.within)
    if set(within) & set(requirement.by):
        raise InputError(f"{requirement}: groups cannot be compared within themselves. Name another column.")
    return requirement.model_copy(update={"within": within})
