"""What a config expects of its data, as Great Expectations names it, each with the message for its failure.

The flow hands the checks of `derive_checks` to Great Expectations. `fairness.audit` evaluates them with `check_table`.
"""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from fairness.auditing.cohorts import class_keys, sensitive_groups
from fairness.auditing.roles import (
    STAND_IN,
    check_reasons,
    feature_columns,
    is_categorical,
    without_stray_text,
)
from fairness.config.schema import Config
from fairness.data.groups import Grouping
from fairness.data.labels import positive_keys
from fairness.data.reading import Table
from fairness.data.values import Factor, as_number, factorize
from fairness.errors import InputError, listing
from fairness.results.validation import ExpectationResult, Validation

MOST_UNLABELLED = 0.5
MANY_MISSING = 0.5
SMALL_GROUP = 30


# Whether a column meets each kind of expectation, under Great Expectations' names for it and its arguments.
_HOLDS: dict[str, Callable[..., object]] = {
    "expect_column_to_exist": lambda values: True,
    "expect_column_values_to_not_be_null": lambda values, mostly: values.notna().mean() >= mostly,
    "expect_column_unique_value_count_to_be_between": lambda values, min_value: values.nunique() >= min_value,
    "expect_column_distinct_values_to_contain_set": lambda values, value_set: set(value_set) <= set(values.unique()),
    "expect_column_values_to_be_in_set": lambda values, value_set: values.dropna().isin(value_set).all(),
    "expect_column_values_to_be_between": lambda values, min_value: not (values < min_value).any(),
    "expect_column_values_to_be_in_type_list": lambda values, type_list: values.dtype.name in type_list,
}


@dataclass(frozen=True)
class Expectation:
    """The type and arguments of a Great Expectations expectation on one column."""

    kind: str
    arguments: Mapping[str, object]

    @classmethod
    def of(cls, kind: str, **arguments: object) -> Self:
        """Make one from keyword arguments."""
        return cls(kind, arguments)

    def holds(self, frame: pd.DataFrame) -> bool:
        """Evaluate it with pandas alone."""
        arguments = dict(self.arguments)
        return bool(_HOLDS[self.kind](frame[arguments.pop("column")], **arguments))


@dataclass(frozen=True)
class DataCheck:
    """An expectation, and what it means if it fails."""

    expectation: Expectation
    column: str
    message: str  # names the cause and the remedy, and quotes no cell of a feature
    stops: bool = True


def check_table(table: Table, config: Config) -> Validation:
    """Run the derived checks without Great Expectations, and warn if the config names a suite, which is not run."""
    frame, checks = derive_checks(table, config)
    results = []
    for check in checks:
        holds = check.expectation.holds(frame)
        results.append(
            ExpectationResult(
                suite="derived",
                expectation=check.expectation.kind,
                column=check.column,
                arguments=dict(check.expectation.arguments),
                success=holds,
                stops=check.stops,
                message=None if holds else check.message,
            )
        )
    validation = Validation.of(results)
    if config.validation.suite:
        warning = "validation.suite was not run: fairness.audit loads no Great Expectations. `evenhand audit` runs it."
        warnings.warn(warning, stacklevel=3)
        return validation.but(warnings=[warning, *validation.warnings])
    return validation


def refuse_invalid(validation: Validation) -> None:
    """Raise InputError if a check that stops the audit has failed."""
    if not validation.success:
        raise InputError("The data failed validation. " + " ".join(validation.errors[:5]))


def derive_checks(table: Table, config: Config) -> tuple[pd.DataFrame, list[DataCheck]]:
    """The checks, and the frame that they run on: labels and groups in it are free of spelling variants."""
    data = config.data
    masked = without_stray_text(table, data)
    frame = masked.frame.copy(deep=False)
    features = feature_columns(list(frame.columns), data)
    check_reasons(list(frame.columns), config)
    checks = [
        DataCheck(
            Expectation.of("expect_column_to_exist", column=name),
            name,
            f"Column {name!r} is missing. Add it to the data.",
        )
        for name in data.role_columns + features
    ]
    remedy = "Fill the labels in, or set data.blanks: sampled if you drew the labelled rows at random."
    checks.append(_filled(frame, data.label, None if data.blanks == "sampled" else MOST_UNLABELLED, remedy))
    checks += (_regression_label if config.task == "regression" else _class_label)(frame, config)
    for name in data.sensitive:
        checks += _groups(frame, name, config)
    for name in features:
        remedy = "Fill it in, or add it to data.drop."
        checks.append(_filled(frame, name, config.validation.max_missing, remedy))
        if config.validation.max_missing is None and MANY_MISSING < frame[name].isna().mean() < 1:
            checks.append(_filled(frame, name, MANY_MISSING, "The model treats them as unknown.", stops=False))
        if not is_categorical(name, data):
            checks += _numbers(frame, name, table.formats[name].kind)
    where = " ".join(masked.repairs[len(table.repairs) :])
    return frame, [
        replace(each, message=f"{each.message} {where}") if f"({STAND_IN} " in each.message else each for each in checks
    ]


def _filled(frame: pd.DataFrame, name: str, most: float | None, remedy: str, stops: bool = True) -> DataCheck:
    """With no limit, the column only has to hold something: an empty one passes most other expectations."""
    mostly = 0.5 / len(frame) if most is None else 1 - most
    message = f"Column {name!r} is missing in {frame[name].isna().mean():.0%} of rows. {remedy}"
    return DataCheck(
        Expectation.of("expect_column_values_to_not_be_null", column=name, mostly=mostly), name, message, stops
    )


def label_keys(factor: Factor) -> ExtensionArray:
    """Return each row's label, free of spelling variants."""
    return pd.array([*factor.keys, None], dtype="str").take(factor.codes)


def group_names(grouping: Grouping) -> ExtensionArray:
    """Return each row's group of one sensitive column, or None."""
    return pd.array([*(group for (group,) in grouping.groups), None], dtype="str").take(grouping.codes)


def _varies(name: str, values: Any) -> DataCheck:
    message = f"The label {name!r} has only the value {listing(values[:1])}. Give data in which it varies."
    return DataCheck(
        Expectation.of("expect_column_unique_value_count_to_be_between", column=name, min_value=2), name, message
    )


def _class_label(frame: pd.DataFrame, config: Config) -> list[DataCheck]:
    name = config.data.label
    factor = factorize(frame[name])
    frame[name] = label_keys(factor)
    if len(factor.keys) < 2:
        return [_varies(name, factor.values)] if factor.keys else []
    if config.task == "multiclass":
        class_keys(factor, name, config.data.order)  # refuses too many classes, and an order that names others
        return [_varies(name, factor.values)]
    try:
        wanted, message = sorted(positive_keys(factor, config.data.positive, name)), ""
    except InputError as error:
        wanted, message = [*map(str, config.data.positive or ())], str(error)
        if sum(as_number(key) is not None for key in factor.keys) > max(20, len(factor.keys) / 2):
            message += " If it is a quantity, set task: regression."
        elif len(factor.keys) > 2 and not config.data.positive:
            message += " To predict each class, set task: multiclass."
    if config.data.positive:
        expectation = Expectation.of("expect_column_distinct_values_to_contain_set", column=name, value_set=wanted)
    else:
        pairs = (["0", "1"], ["false", "true"], ["no", "yes"])
        closest = max(pairs, key=lambda pair: len(set(pair) & set(factor.keys)))
        expectation = Expectation.of("expect_column_values_to_be_in_set", column=name, value_set=closest)
    return [
        _varies(name, factor.values),
        DataCheck(expectation, name, message or f"The label {name!r} has changed."),
    ]


def _regression_label(frame: pd.DataFrame, config: Config) -> list[DataCheck]:
    name = config.data.label
    message = (
        f"The label {name!r} must hold numbers for regression{_first_word(frame[name])}. Correct it, or list a word "
        "that means no value under data.missing."
    )
    return [_is_number(name, message), _varies(name, frame[name].dropna().tolist()[:1])]


def _groups(frame: pd.DataFrame, name: str, config: Config) -> list[DataCheck]:
    grouping = sensitive_groups(frame, name, config.data)
    sizes, columns = grouping.expected_sizes().round().astype(int), config.data.probabilities_of(name).values()
    frame[name] = group_names(grouping)
    remedy = f"Fill it in, or take it out of data.{'group_probabilities' if columns else 'sensitive'}."
    checks = [_filled(frame, column, None, remedy) for column in columns or [name]]
    if not len(sizes):
        return checks
    judged = grouping.without_small(config.data.min_group_size).judged
    size_column = f"rows in the group of {name}"
    frame[size_column] = np.r_[np.where(sizes >= config.data.min_group_size, sizes, np.nan), np.nan][grouping.codes]
    if columns:  # most rows are in no one group
        frame[size_column] = sizes[judged].min(initial=len(frame))
    remedy = "Get more rows, join groups with data.merge, or leave small ones out with data.min_group_size."
    for least, stops in ((config.validation.min_group_rows, True), (SMALL_GROUP, False)):
        small = listing(f"{grouping.groups[code][0]} ({sizes[code]})" for code in judged if sizes[code] < least)
        message = f"Column {name!r} has groups with fewer than {least} rows: {small}. {remedy}"
        checks.append(
            DataCheck(
                Expectation.of("expect_column_values_to_be_between", column=size_column, min_value=least),
                name,
                message,
                stops,
            )
        )
    if columns:  # the gate says if the answers are too few
        return checks
    required = any(name in requirement.by for requirement in config.requirements)
    message = f"Column {name!r} has one group only, so there is nothing to compare. Give data with more."
    return [
        *checks,
        DataCheck(
            Expectation.of("expect_column_unique_value_count_to_be_between", column=name, min_value=2),
            name,
            message,
            required,
        ),
    ]


def _numbers(frame: pd.DataFrame, name: str, kind: str) -> list[DataCheck]:
    """A column of numbers with a few words in it would otherwise become hundreds of categories, silently."""
    if kind == "text":
        counts = frame[name].value_counts()
        texts = counts.index.astype(str)
        is_number = pd.to_numeric(texts.str.replace(",", ""), errors="coerce").notna()
        is_code = texts.str.match(r"0\d|[A-Za-z]\d+(?:\.\d+)?$")  # 007, V57
        mostly_numbers = is_number.sum() > 10 and counts[is_number].sum() >= 0.5 * counts.sum()
        if not mostly_numbers or is_number.all() or is_code.sum() >= 3:
            return []
    elif kind != "number":
        return []
    message = (
        f"Column {name!r} should hold numbers{_first_word(frame[name])}. Correct it, list the word under "
        "data.missing, or list the column under data.categorical."
    )
    return [_is_number(name, message)]


def _is_number(name: str, message: str) -> DataCheck:
    types = [f"{kind}{bits}" for kind in ("float", "int", "Float", "Int") for bits in (64, 32, 16, 8)]
    return DataCheck(
        Expectation.of("expect_column_values_to_be_in_type_list", column=name, type_list=types), name, message
    )


def _first_word(column: pd.Series) -> str:
    if pd.api.types.is_numeric_dtype(column):
        return ""
    words = column.notna() & pd.to_numeric(column.astype(str).str.replace(",", ""), errors="coerce").isna()
    return f", but {words.sum():,} rows hold text, the first being data row {words.argmax() + 1}" if words.any() else ""
