"""What a model is held to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import ValidationError

from fairness.assessment.amounts import are_chances
from fairness.assessment.limits import Limit
from fairness.assessment.losses import LOSSES
from fairness.assessment.scale import deviations_of, scale_of
from fairness.assessment.task import REGRESSION, Task
from fairness.constraints import (
    CALIBRATION,
    CONSTRAINTS,
    GROUP_LOSS,
    MEAN_AMOUNT,
    MIN_CELL,
    LossName,
    Requirement,
)
from fairness.data.arrays import Array
from fairness.data.cohort import Cohort
from fairness.data.counts import quantiles
from fairness.data.values import find_column, value_key
from fairness.errors import InputError, did_you_mean, listing
from fairness.results.amounts import AmountScale
from fairness.results.terms import OutcomeWords, Terms
from fairness.results.wording import group_name

DEFAULT_GAP = 0.1
CAP_PERCENTILE = 99.9
# A cap near the limit would let a group pass on a handful of rows.
LEAST_CAP_OVER_LIMIT = 4
# A mean that no requirement limits is held against this share of the spread of the amounts, or of their errors.
NOTABLE_SHARE = 0.1


@dataclass(frozen=True)
class Criteria:
    """The requirements, and how strictly they are judged. Making one checks that they suit the task."""

    task: Task
    requirements: tuple[Requirement, ...]
    confidence: float = 0.95
    adverse: bool = False  # whether a positive decision is bad for the person
    max_unknown: float = 0.2
    reference_gap: float = DEFAULT_GAP  # the limit shown beside parities that are not required
    planned_audits: int = 1  # share the chance of a wrong pass among this many audits
    loss_caps: Mapping[str, float] = field(default_factory=dict)  # by loss, where a requirement sets no cap
    outcomes: OutcomeWords | None = None
    min_cell: int = MIN_CELL
    excluded: Mapping[str, Sequence[object]] = field(default_factory=dict)  # the values whose rows the reader left out
    scale: AmountScale | None = None  # of a regression's amounts

    def __post_init__(self) -> None:
        if not 0.5 < self.confidence < 1:
            raise InputError(f"confidence is {self.confidence}; give a number between 0.5 and 1, such as 0.95.")
        if self.min_cell < 0:
            raise InputError(f"min_cell is {self.min_cell}; give a number of people, or 0 to write all figures.")
        for requirement in self.requirements:
            self.task.check(requirement)

    @property
    def terms(self) -> Terms:
        """The words for the decisions and their rates."""
        return Terms(self.adverse, self.outcomes)

    @property
    def bounds_losses_only(self) -> bool:
        """Whether every requirement is on a group loss, which flat outputs do nothing to meet."""
        return all(item.definition.is_loss for item in self.requirements)

    @property
    def needs_scores(self) -> bool:
        """Whether a requirement is about a classifier's scores, which a cohort must then have."""
        return any(limit.on_scores for limit in self.limits)

    @property
    def of_outputs(self) -> Self:
        """The criteria without the requirements on a classifier's scores, which no rule for its decisions can mend."""
        kept = tuple(item for item in self.requirements if not self.limit_of(item).on_scores)
        return self if kept == self.requirements else replace(self, requirements=kept)

    @property
    def pass_confidence(self) -> float:
        """The confidence of the bound that decides a pass."""
        if self.planned_audits == 1:
            return self.confidence
        return 1 - (1 - self.confidence) / self.planned_audits

    @cached_property
    def limits(self) -> list[Limit]:
        """A limit for each distinct requirement. One fail fails them all, so they share the chance of a wrong one."""
        distinct = dict.fromkeys(self.requirements)
        return [replace(self.limit_of(item), fail_alpha=(1 - self.confidence) / len(distinct)) for item in distinct]

    def limit_of(self, item: Requirement) -> Limit:
        """Return one requirement as it would be judged alone."""
        loss = (item.loss or self.task.default_loss) if item.definition.is_loss else None
        return Limit(
            item.constraint, item.by, item.measure, item.limit, True, item.against, item.within, loss,
            item.loss_cap or self._cap(loss, item.limit), item.loss_cap is not None, self.adverse,
            self.pass_confidence, 1 - self.confidence, item.reference, self.scale,
            item.constraint == CALIBRATION and self.task is not REGRESSION,
        )  # fmt: skip

    def loss_limit(self, by: tuple[str, ...], loss: LossName) -> Limit:
        """Return a group loss that is only measured."""
        return replace(self._reported(GROUP_LOSS, by), measure="loss", bound=None, loss=loss, loss_cap=self._cap(loss))

    def reported_limits(self, parities: Sequence[str], cohort: Cohort) -> list[Limit]:
        """Return these parities and the group loss, on every grouping on which no requirement covers them."""
        covered = {
            (limit.constraint, limit.by)
            for limit in self.limits
            if limit.measure in ("gap", "loss") and limit.compares_all_pairs and not limit.within
        }
        loss = next((limit.loss for limit in self.limits if limit.loss), self.task.default_loss)
        reported = []
        for by in cohort.groupings:
            reported += [self._reported(name, by) for name in parities]
            reported += [self.loss_limit(by, loss)] if cohort.has_labels else []
        return [limit for limit in reported if (limit.constraint, limit.by) not in covered]

    def check_references(self, cohort: Cohort) -> None:
        """Refuse a reference that is not among the judged groups of all the rows that the user gave."""
        for item in (item for item in self.requirements if item.reference):
            grouping = cohort.groupings[item.by]
            name, code = group_name(item.reference), grouping.code_of(item.reference)
            if code is None:
                names = list(map(group_name, grouping.groups))
                hint = did_you_mean(name, names) or f" Its groups are {listing(names, 12)}."
                if value_key(name) in map(value_key, grouping.unstated_words):
                    hint = (
                        ' It was read as "not stated"; to judge it as a group, name it in keep_groups (--keep-group).'
                    )
                raise InputError(f"The reference {name!r} is not a group of {listing(item.by)}.{hint}", hint)
            if code in grouping.left_out:
                raise InputError(f"The reference {name!r} is left out as too small. Name a larger group.")

    def check_outputs(self, cohort: Cohort, outputs: Array) -> None:
        """Refuse a user's column that a requirement has no meaning on."""
        for item in self.requirements:
            if item.min_ratio and item.definition.mean and (outputs < 0).any():
                raise InputError(f"{item}: some amounts are negative, so means have no ratio. Use max_gap or max_smd.")
            if self.limit_of(item).on_scores and (cohort.scores is None or not are_chances(cohort.scores)):
                raise InputError(
                    f"{item} needs each row's probability, from 0 to 1: give it with --score and --threshold, or as "
                    "y_pred with threshold=. For predicted amounts, add --amounts or amounts=True."
                )

    def with_caps_from(self, cohort: Cohort, outputs: Array) -> Self:
        """Return the criteria with all that bounds on amounts need beforehand, from a regression's outputs.

        That is a cap on the losses, the range of the amounts and their errors, and the deviation within each group.
        """
        fixed = replace(self, loss_caps={}, scale=None).completed_from(cohort, outputs)
        if fixed.scale is None:
            return self
        return replace(fixed, scale=fixed.scale.but(deviations=deviations_of(cohort, outputs, self.min_cell)))

    def completed_from(self, cohort: Cohort, outputs: Array) -> Self:
        """Return the criteria with any caps and ranges that were not fixed beforehand taken from the judged rows."""
        if self.task is not REGRESSION or np.isnan(outputs).all():
            return self
        caps = self.loss_caps
        if not caps and cohort.has_labels and not np.isnan(errors := outputs - cohort.labels).all():
            level = CAP_PERCENTILE / 100
            caps = {name: float(quantiles(loss(errors), cohort.counts, level)) for name, loss in LOSSES.items()}
        return replace(self, loss_caps=caps, scale=self.scale or scale_of(cohort, outputs))

    def _reported(self, constraint: str, by: tuple[str, ...]) -> Limit:
        bound: float | None = self.reference_gap
        if (mean := CONSTRAINTS[constraint].mean) and self.scale:
            spread = self.scale.amounts if mean == MEAN_AMOUNT else self.scale.errors
            bound = float(f"{NOTABLE_SHARE * spread.typical:.2g}") or None if spread else None
        return Limit(
            constraint, by, "gap", bound, adverse=self.adverse, confidence=self.pass_confidence,
            fail_alpha=1 - self.confidence, scale=self.scale,
        )  # fmt: skip

    def _cap(self, loss: LossName | None, limit: float = 0.0) -> float | None:
        if loss not in LOSSES:
            return None
        return max(self.loss_caps.get(loss, 0.0), LEAST_CAP_OVER_LIMIT * limit, 1e-12)

    @property
    def required_by(self) -> list[tuple[str, ...]]:
        """The columns, or intersections of columns, that some requirement names; each once."""
        return list(dict.fromkeys(requirement.by for requirement in self.requirements))

    @property
    def required_within(self) -> list[tuple[str, ...]]:
        """The columns of each set of strata that some requirement names; each once."""
        return list(dict.fromkeys(requirement.within for requirement in self.requirements if requirement.within))


def is_adverse(positive_is: str) -> bool:
    """Return whether a positive decision is bad for the person, refusing any word but the two."""
    if positive_is not in ("favourable", "adverse"):
        raise InputError(f"positive_is is {positive_is!r}; give 'favourable' or 'adverse'.")
    return positive_is == "adverse"


def parse_requirements(items: Sequence[object], columns: Sequence[str] | None) -> tuple[Requirement, ...]:
    """Check requirements given as mappings, and spell their columns as in `columns`."""
    requirements = []
    for item in items:
        try:
            requirement = Requirement.model_validate(item)
        except ValidationError as error:
            first = error.errors()[0]
            where = "".join(f"{part}: " for part in first["loc"])
            raise InputError(f"In {item!r}: {where}{first['msg'].removeprefix('Value error, ')}") from None
        if columns is not None and not set(requirement.by) <= set(columns):
            by = tuple(find_column(name, columns, "required, so it must be sensitive") for name in requirement.by)
            requirement = requirement.model_copy(update={"by": by})
        requirements.append(requirement)
    return tuple(requirements)
