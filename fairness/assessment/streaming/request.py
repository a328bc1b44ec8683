"""What `evenhand assess` was asked, checked before any data is read."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from fairness.assessment.arguments import is_of_amounts, make_criteria, with_references
from fairness.assessment.criteria import Criteria
from fairness.assessment.cut_offs import read_cut_offs
from fairness.constraints import CALIBRATION, CONSTRAINTS, GROUP_LOSS, MIN_CELL, Blanks, LossName, Repeats
from fairness.data.counts import WITH_COPIES, WITH_IDS
from fairness.data.groups import GroupRule
from fairness.data.reading import ReadOptions
from fairness.data.values import are_edges, match_column
from fairness.errors import InputError, did_you_mean


class _DistinctFiles(ReadOptions):
    @property
    def skips_copied_files(self) -> bool:
        return True


@dataclass(frozen=True)
class Request:
    """One run of `evenhand assess`. Each field but `source`, `options` and `unanswered` is the flag of its name."""

    source: str
    sensitive: tuple[str, ...]
    label: str | None = None
    prediction: str | None = None
    score: str | None = None
    threshold: tuple[float, ...] = ()
    id: str | None = None
    weight: str | None = None
    count: str | None = None
    within: tuple[str, ...] = ()
    multiclass: bool = False
    order: tuple[str, ...] = ()
    amounts: bool = False
    repeats: Repeats = "auto"
    blanks: Blanks = "worst_case"
    positive: tuple[str, ...] = ()
    positive_is: str = "favourable"
    bins: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    categorical: tuple[str, ...] = ()
    keep_group: tuple[str, ...] = ()
    constraint: tuple[str, ...] = ()
    reference: Mapping[str, str] = field(default_factory=dict)
    probability: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    unanswered: tuple[str, ...] = ()  # the sensitive columns that the data lacks, and has only probabilities for
    previous: str | None = None
    previous_threshold: float | None = None
    max_gap: float | None = None
    min_ratio: float | None = None
    max_smd: float | None = None
    max_loss: float | None = None
    loss: LossName | None = None
    intersect: bool = False
    min_share: float = 0.0
    min_cell: int = MIN_CELL
    confidence: float = 0.95
    options: ReadOptions = field(default_factory=ReadOptions)

    def __post_init__(self) -> None:
        self._check_columns()
        self._check_numbers()
        self._check_limits()

    @property
    def reading(self) -> ReadOptions:
        """The `options`, under which files with identical bytes are read once unless `repeats` is people."""
        return self.options if self.repeats == "people" else _DistinctFiles.model_construct(**dict(self.options))

    @property
    def output(self) -> str:
        """The column that holds the model's output."""
        return self.score or self.prediction or ""

    @property
    def columns(self) -> list[str]:
        """All the columns to read."""
        others = (name for name in (self.id, self.weight, self.count) if name is not None)
        return [*self.counted, *others, *(name for own in self.probability.values() for name in own.values())]

    @property
    def counted(self) -> list[str]:
        """The columns whose distinct combinations are counted."""
        return [name for name in (self.label, self.output, self.previous, *self.grouped) if name is not None]

    @property
    def cut_offs(self) -> tuple[float, ...]:
        """The thresholds, rising."""
        return read_cut_offs(self.threshold, "--threshold") if self.threshold else ()

    @property
    def previous_cut_offs(self) -> tuple[float, ...]:
        """The thresholds of the previous model, if its column holds scores."""
        if self.is_regression:
            return ()
        return self.cut_offs if self.previous_threshold is None else (self.previous_threshold,)

    @property
    def grouped(self) -> tuple[str, ...]:
        """The columns whose values become groups or strata."""
        return tuple(name for name in self.sensitive if name not in self.unanswered) + self.within

    @property
    def is_regression(self) -> bool:
        """Whether the flags ask for numbers to be judged, not decisions."""
        return (
            self.amounts
            or self.loss is not None
            or self.max_smd is not None
            or any(map(is_of_amounts, self.constraint))
        )

    @property
    def has_classes(self) -> bool:
        """Whether the outputs are among several classes."""
        return self.multiclass or bool(self.order)

    @property
    def cuts_scores(self) -> bool:
        """Whether the output is a score that the thresholds turn into decisions."""
        return self.score is not None and not self.is_regression

    @property
    def holds_rows(self) -> bool:
        """Whether it needs what a tally lacks: a person's rows, each row's own numbers, or which rows are alike."""
        has_numbers = self.is_regression or bool(self.probability) or CALIBRATION in self.constraint
        return bool(self.id) or has_numbers or self.repeats == "copies"

    @property
    def may_have_copies(self) -> bool:
        """Whether rows are searched for copies. The people of a table of counts are alike by design."""
        return self.repeats != "people" and self.count is None

    def rule(self, column: str) -> GroupRule:
        """Return how a column becomes groups or strata."""
        kept = self.keep_group if column in self.sensitive else None
        return GroupRule.for_column(column, self.bins, {}, self.categorical, kept)

    def criteria(self) -> Criteria:
        """Return the limits that the flags ask for."""
        criteria = make_criteria(
            self.sensitive, self.constraint, has_labels=self.label is not None, max_gap=self.max_gap,
            min_ratio=self.min_ratio, max_loss=self.max_loss, loss=self.loss, confidence=self.confidence,
            positive_is=self.positive_is, strata=self.within, multiclass=self.multiclass, references=self.reference,
            order=self.order or None, amounts=self.amounts, max_smd=self.max_smd, has_cut_offs=bool(self.cut_offs),
        )  # fmt: skip
        criteria = replace(criteria, min_cell=self.min_cell, excluded=self.options.exclude)
        if not self.intersect:
            return criteria
        joint = [item.model_copy(update={"by": self.sensitive, "reference": ()}) for item in criteria.requirements]
        if len(self.reference) == len(self.sensitive):
            joint = list(with_references(joint, self.reference, self.sensitive))
        return replace(criteria, requirements=tuple(dict.fromkeys([*criteria.requirements, *joint])))

    def _check_columns(self) -> None:
        if uncertain := next((name for name in self.within if match_column(name, self.probability)), None):
            raise InputError(f"--within names {uncertain!r}, whose groups are known only as probabilities. Remove it.")
        if (self.prediction is None) == (self.score is None):
            raise InputError("Give either --prediction COLUMN, or --score COLUMN with --threshold T.")
        if (self.score is None) == bool(self.cut_offs) and not self.is_regression:
            raise InputError(
                "--score and --threshold go together: a score at or above the threshold is positive. To judge numbers "
                "at every cut-off, add --amounts."
            )
        if self.previous_threshold is not None and (self.previous is None or self.has_classes or self.is_regression):
            raise InputError("--previous-threshold cuts scores in --previous into yes and no. Remove it here.")
        if self.previous_threshold is not None and len(self.cut_offs) > 1:
            raise InputError(
                "With several thresholds, --previous is cut at the same ones. Remove --previous-threshold."
            )
        if self.count and self.id:
            raise InputError(WITH_IDS.format(count="--count", ids="--id"))
        if self.count and self.repeats == "copies":
            raise InputError(WITH_COPIES.format(count="--count", copies="--repeats copies"))
        for position, name in enumerate(self.columns):
            if not name.strip():
                raise InputError("A column's name is empty. Check each flag that takes a column, such as --label.")
            if match_column(name, self.columns[:position]):
                raise InputError(f"The column {name!r} is named twice. Give each column one role.")
        for flag, names in (("--bins", self.bins), ("--categorical", self.categorical)):
            for name in names:
                if not match_column(name, self.grouped + self.unanswered):
                    hint = did_you_mean(name, self.grouped) or " Add it there."
                    raise InputError(f"{flag} names {name!r}, which is not given as --sensitive or --within.{hint}")
        if self.intersect and len(self.sensitive) < 2:
            raise InputError("--intersect needs two or more --sensitive columns. Add one, or remove the flag.")

    def _check_numbers(self) -> None:
        widest, gap = 1.0, "a number between 0 and 1, such as 0.1"
        if self.is_regression:
            widest, gap = math.inf, "a number above 0"
        for flag, value, low, high, wanted in (
            ("--previous-threshold", self.previous_threshold, -math.inf, math.inf, "a finite number"),
            ("--max-gap", self.max_gap, 0, widest, gap),
            ("--max-smd", self.max_smd, 0, math.inf, "a number above 0, such as 0.3"),
            ("--min-ratio", self.min_ratio, 0, 1, "a number between 0 and 1, such as 0.8"),
            ("--max-loss", self.max_loss, 0, math.inf, "a number above 0"),
            ("--min-share", self.min_share or None, 0, 0.5, "a share below 0.5, such as 0.02"),
            ("--confidence", self.confidence, 0.5, 1, "a number between 0.5 and 1, such as 0.95"),
        ):
            if value is not None and not low < value < high:
                raise InputError(f"{flag} is {value:g}. Give {wanted}.")
        for name, edges in self.bins.items():
            if not are_edges(edges):
                raise InputError(f"--bins of {name!r} must be rising edges, such as 25,45,65.")

    def _check_limits(self) -> None:
        """A limit that would gate nothing is refused, since its user would take a pass to cover it."""
        for name in self.constraint:
            if name not in CONSTRAINTS:
                hint = did_you_mean(name, CONSTRAINTS) or f" Choose from {', '.join(CONSTRAINTS)}."
                raise InputError(f"--constraint: {name!r} is not a constraint.{hint}")
        on_loss = self.loss is not None or GROUP_LOSS in self.constraint
        if on_loss and self.max_loss is None:
            raise InputError("A loss needs a limit on the worst group's mean. Give --max-loss.")
        needy = [name for name in self.constraint if CONSTRAINTS[name].needs_labels]
        if self.label is None and (needy or self.max_loss is not None):
            raise InputError(f"{(needy or [GROUP_LOSS])[0]} needs the true outcomes. Give --label.")
        if self.is_regression and (self.positive or (self.score and not self.amounts)):
            raise InputError(
                "--loss means regression, as --amounts does: give --prediction, and no --score or --positive."
            )
        if self.has_classes and (self.score or self.positive):
            flag = "--order" if self.order else "--multiclass"
            raise InputError(f"{flag} judges every class: give --prediction, and no --score or --positive.")
        implies_parity = self.amounts or self.max_smd is not None or self.loss is None
        no_parity = set(self.constraint) == {GROUP_LOSS} or not (self.constraint or implies_parity)
        if no_parity and (self.max_gap or self.min_ratio):
            raise InputError(f"--max-gap and --min-ratio limit parities, but only {GROUP_LOSS} applies. Remove them.")
        if no_parity and self.within:
            raise InputError(f"--within adjusts parities, but only {GROUP_LOSS} applies. Remove it.")
        self.criteria()
