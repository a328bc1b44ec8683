"""The constraints, the rates that they compare, and a requirement placed on one of them."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from fairness.errors import did_you_mean

Measure = Literal["gap", "ratio", "smd", "loss"]
LossName = Literal["squared", "absolute", "zero_one"]
Against = Literal["groups", "overall"]
PositiveIs = Literal["favourable", "adverse"]
Repeats = Literal["auto", "copies", "people"]
Blanks = Literal["worst_case", "at_random", "sampled"]
TaskName = Literal["classification", "multiclass", "regression"]
SensitiveUse = Literal["none", "training", "inferred", "prediction"]
SENSITIVE_USES: tuple[SensitiveUse, ...] = ("none", "training", "inferred", "prediction")  # from least to most

# A row falls in one cell, numbered 2 * label + decision; label 2 stands for "no label".
TN, FP, FN, TP, UNLABELLED_NO, UNLABELLED_YES = range(6)
CELLS = 6


@dataclass(frozen=True)
class Rate:
    """The share of `event` cells among `condition` cells."""

    name: str
    title: str
    event: tuple[int, ...]
    condition: tuple[int, ...]
    counts_selections: bool = True


SELECTION = Rate("selection_rate", "selection rate", (FP, TP, UNLABELLED_YES), tuple(range(CELLS)))
TPR = Rate("tpr", "true positive rate", (TP,), (FN, TP))
FPR = Rate("fpr", "false positive rate", (FP,), (TN, FP))
ERROR = Rate("error_rate", "error rate", (FP, FN), (TN, FP, FN, TP), counts_selections=False)
PRECISION = Rate("precision", "precision", (TP,), (FP, TP), counts_selections=False)
RATES = (SELECTION, TPR, FPR, ERROR, PRECISION)
# What is averaged where the outputs are amounts or scores. An error is the prediction less the label.
MEAN_AMOUNT, MEAN_ERROR = "mean_prediction", "mean_error"


def rate_title(name: str) -> str:
    """Return the name of a rate or a loss as words."""
    return next((rate.title for rate in RATES if rate.name == name), name.replace("_", " "))


def measure_title(measure: str) -> str:
    """Return the name of a measure as words."""
    return "standardized difference" if measure == "smd" else measure


@dataclass(frozen=True)
class Constraint:
    """A kind of fairness: the rates or the mean that it compares between groups, or bounds in each group."""

    name: str
    title: str
    rates: tuple[Rate, ...]
    is_parity: bool = True
    mean: str | None = None  # in place of rates
    limit_keys: tuple[str, ...] = ("max_gap", "min_ratio")

    @property
    def is_loss(self) -> bool:
        """Whether it bounds each group's mean loss."""
        return "max_loss" in self.limit_keys

    @property
    def needs_labels(self) -> bool:
        """Whether it can only be measured on rows whose true outcome is known."""
        return self.rates != (SELECTION,) and self.mean != MEAN_AMOUNT


CONSTRAINTS = {
    constraint.name: constraint
    for constraint in (
        Constraint("demographic_parity", "demographic parity", (SELECTION,)),
        Constraint("true_positive_rate_parity", "true positive rate parity", (TPR,)),
        Constraint("false_positive_rate_parity", "false positive rate parity", (FPR,)),
        Constraint("equalized_odds", "equalized odds", (TPR, FPR)),
        Constraint("error_rate_parity", "error rate parity", (ERROR,)),
        Constraint("predictive_parity", "predictive parity", (PRECISION,)),
        Constraint("bounded_group_loss", "bounded group loss", (ERROR,), is_parity=False, limit_keys=("max_loss",)),
        Constraint("mean_parity", "mean parity", (), mean=MEAN_AMOUNT, limit_keys=("max_gap", "min_ratio", "max_smd")),
        Constraint("mean_error_parity", "mean error parity", (), mean=MEAN_ERROR, limit_keys=("max_gap",)),
        Constraint("calibration", "calibration", (), is_parity=False, mean=MEAN_ERROR, limit_keys=("max_gap",)),
    )
}
# Those of decisions.
ALL_PARITIES = tuple(name for name, constraint in CONSTRAINTS.items() if constraint.is_parity and constraint.rates)
# Those that are required by default. Predictive parity conflicts with them, so it must be named.
PARITIES = tuple(name for name in ALL_PARITIES if name != "predictive_parity")
GROUP_LOSS, CALIBRATION = "bounded_group_loss", "calibration"
# What amounts can be held to, beside a group loss.
OF_AMOUNTS = ("mean_parity", "demographic_parity", "mean_error_parity", CALIBRATION)
LIMIT_KEYS: dict[Measure, str] = {"gap": "max_gap", "ratio": "min_ratio", "smd": "max_smd", "loss": "max_loss"}


def one_or_many(value: Any) -> Any:
    """Return a single value as a tuple of one, so that a config may leave out the brackets."""
    return value if value is None or isinstance(value, list | tuple) else (value,)


MIN_CELL = 5  # the fewest people whose figures are written to a file or a store, by default


class Section(BaseModel):
    """A frozen part of the config that refuses unknown keys."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    def __setstate__(self, state: dict[Any, Any]) -> None:
        # A pickle of an earlier release lacks the newer fields.
        super().__setstate__(state)
        for name in type(self).model_fields.keys() - self.__dict__.keys():
            self.__dict__[name] = type(self).model_fields[name].get_default(call_default_factory=True)


Names = Annotated[tuple[str, ...], BeforeValidator(one_or_many, json_schema_input_type=str | list[str])]
Value = bool | int | float | str
Values = Annotated[tuple[Value, ...], BeforeValidator(one_or_many, json_schema_input_type=Value | list[Value])]


class Requirement(Section):
    """One limit on one constraint, over the groups of a column or of an intersection of columns."""

    constraint: str = Field(json_schema_extra={"enum": list(CONSTRAINTS)})
    by: Names = Field(min_length=1)
    """A sensitive column; a list means the intersection."""
    within: Names = ()
    """Compare like with like: the groups' rates are averaged over the values of these columns, in one mix for all."""
    max_gap: float | None = Field(default=None, gt=0)
    """Limit on the highest group's rate or mean minus the lowest's; for calibration, on a mean error."""
    min_ratio: float | None = Field(default=None, gt=0, lt=1)
    """Limit on the lowest group's rate or mean over the highest's; 0.8 is the four-fifths rule."""
    max_smd: float | None = Field(default=None, gt=0, exclude_if=lambda limit: limit is None)
    """Limit on the gap between mean amounts, in standard deviations within the groups."""
    max_loss: float | None = Field(default=None, gt=0)
    """Limit on the worst group's mean loss."""
    against: Against = "groups"
    """Compare groups with each other, or each with the whole."""
    reference: Names = Field(default=(), exclude_if=lambda names: not names)
    """Bar only doing worse than this group; for an intersection, a value of each column of `by`."""
    loss: LossName | None = None
    """Default: squared for regression, zero_one for classification."""
    loss_cap: float | None = Field(default=None, gt=0)
    """Where a row's loss is cut off for the confidence bound."""

    @field_validator("constraint")
    @classmethod
    def _known(cls, name: str) -> str:
        if name not in CONSTRAINTS:
            hint = did_you_mean(name, CONSTRAINTS) or f" Choose from {', '.join(CONSTRAINTS)}."
            raise ValueError(f"{name!r} is not a constraint.{hint}")
        return name

    @field_validator("reference", mode="before")
    @classmethod
    def _as_names(cls, names: Any) -> Any:
        return [str(name) if isinstance(name, bool) else name for name in one_or_many(names) or ()]

    @model_validator(mode="after")
    def _fitting_reference(self) -> Self:
        if not self.reference:
            return self
        if not self.definition.is_parity:
            raise ValueError(f"`reference` is for the parities; {self.constraint} compares no groups. Remove it here.")
        if self.against != "groups":
            raise ValueError("`reference` and `against: overall` each say what to compare with; keep one.")
        if len(self.reference) != len(self.by):
            raise ValueError(
                f"`reference` names one group, so give one value for each column of `by` ({', '.join(self.by)}). "
                "For several references, list the requirement once for each."
            )
        return self

    @model_validator(mode="after")
    def _one_fitting_limit(self) -> Self:
        if len(set(self.by)) < len(self.by):
            raise ValueError("`by` names a column twice; name each once.")
        if len({*self.by, *self.within}) < len(self.by) + len(self.within):
            raise ValueError("`within` names a column twice, or one of `by`; name each once.")
        if self.within and not self.definition.is_parity:
            raise ValueError(f"`within` is for the parities; {self.constraint} compares no groups. Remove it here.")
        if not self.definition.is_loss:
            self._check_gap()
        elif self.max_loss is None or self.max_gap or self.min_ratio or self.max_smd or self.against != "groups":
            raise ValueError(f"{GROUP_LOSS} needs max_loss, and takes no max_gap, min_ratio, max_smd or against.")
        elif self.loss_cap is not None and self.loss_cap <= self.max_loss:
            raise ValueError("loss_cap must be above max_loss, or no model could break the limit.")
        return self

    def _check_gap(self) -> None:
        *others, last = keys = self.definition.limit_keys
        given = [key for key in ("max_gap", "min_ratio", "max_smd") if getattr(self, key)]
        if stray := [key for key in given if key not in keys]:
            raise ValueError(f"{self.constraint} takes no {stray[0]}; give {' or '.join(keys)}.")
        if len(given) != 1:
            choice = f"one of {', '.join(others)} and {last}; for both, list it twice" if others else last
            raise ValueError(f"{self.constraint} needs {choice}.")
        if self.max_loss or self.loss or self.loss_cap:
            raise ValueError(f"max_loss, loss and loss_cap belong to {GROUP_LOSS}; remove them here.")
        if self.definition.rates and self.limit >= 1:
            raise ValueError(f"{self.constraint} compares shares, so max_gap must be less than 1, such as 0.1.")
        if not self.definition.is_parity and self.against != "groups":
            raise ValueError(f"`against` is for the parities; {self.constraint} compares no groups. Remove it here.")

    @property
    def definition(self) -> Constraint:
        """The constraint that is limited."""
        return CONSTRAINTS[self.constraint]

    @property
    def measure(self) -> Measure:
        """What the limit is on: a gap, a ratio, a standardized difference or a loss."""
        return next((measure for measure, key in LIMIT_KEYS.items() if getattr(self, key)), "loss")

    @property
    def limit(self) -> float:
        """The limit, whichever key holds it."""
        limit = self.max_gap or self.min_ratio or self.max_smd or self.max_loss
        assert limit is not None
        return limit

    @property
    def limit_key(self) -> str:
        """The config key that holds the limit."""
        return LIMIT_KEYS[self.measure]

    def with_limit(self, limit: float) -> Self:
        """Return the same requirement with another limit."""
        return self.model_copy(update={self.limit_key: limit})

    def __str__(self) -> str:
        within = f" within {' and '.join(self.within)}" if self.within else ""
        against = f" against {' / '.join(self.reference)}" if self.reference else ""
        limit = f"{self.limit:.3g}" if self.limit < 100 else f"{self.limit:.0f}"
        return f"{self.constraint} by {' and '.join(self.by)}{within}{against} ({self.limit_key} {limit})"
