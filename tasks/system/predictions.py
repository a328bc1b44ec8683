"""Write a model's predictions for a file, a batch at a time. Imports no Prefect, so that the command is quick."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from fairness.data.features import Column, UnknownValuesWarning
from fairness.data.reading import read_batches
from fairness.data.reading.formats import ColumnFormat
from fairness.data.reading.options import ReadOptions
from fairness.data.values import value_key
from fairness.errors import InputError
from fairness.explaining.reasons import give_reasons, notes_on_reasons, reason_columns
from fairness.model.sent import Cells, record_cells, refuse_nested
from fairness.model.served import Model
from fairness.results.model_checks import UNCLEANED
from tasks.system.outputs import atomic_write
from tasks.system.progress import collected_warnings

ROWS_AT_ONCE = 100_000
FORMULA = r"^(\s*(?:=|[-+@].*[(|!]))"  # what a spreadsheet would run


def write_predictions(
    model: Model,
    source: str,
    options: ReadOptions,
    out: Path,
    keep: Sequence[str] = (),
    *,
    scores: bool = False,
    reasons: int = 0,
    rule_inputs: bool = False,
) -> tuple[int, list[str]]:
    """Write a CSV with the columns in `keep` and a prediction for each row of `source`.

    With `scores`, it has `score` and `margin` too; with `reasons`, that many columns from `reason_1` on;
    with `rule_inputs`, those of `Model.rule_inputs`.
    Return the number of rows, and notes: the repairs made while reading, and columns that the model does not know.
    """
    if out.exists() and Path(source).exists() and out.samefile(source):
        raise InputError(f"--out {out} is the data itself, which would be lost. Name another file.")
    _refuse_clashes(keep, ["prediction", *(("score", "margin") if scores else ()), *reason_columns(reasons)])
    notes = notes_on_reasons(model) if reasons else []
    # A category that is not a number, or neither true nor false, is the model's to pool and not the reader's to refuse.
    known = {
        column.name: column.format.model_copy(update={"kind": "text"})
        if column.takes_any_value and column.format.kind != "date"
        else column.format
        for column in model.interface.columns
    }
    needed = list(dict.fromkeys([*known, *keep]))
    as_text = [name for name in keep if name not in known]
    rows, repairs, uncleaned = 0, dict[str, None](), model.interface.takes_as_given
    tables = read_batches(
        source, options, needed=needed, only_needed=True, as_text=as_text, known=known, keep_given=bool(uncleaned),
        records=partial(_whole_records, model.interface.columns, as_text),
    )  # fmt: skip
    with atomic_write(out) as file, collected_warnings(UnknownValuesWarning) as warnings:
        for table in tables:
            repairs |= dict.fromkeys(table.repairs)
            whole = table.given.beside(table.frame, uncleaned)
            for start in range(0, len(table.frame), ROWS_AT_ONCE):
                frame = whole.iloc[start : start + ROWS_AT_ONCE]
                answers = _answers(model, frame, keep, scores, reasons, rule_inputs)
                answers.to_csv(file, index=False, header=rows == 0, lineterminator="\n")
                rows += len(frame)
    if uncleaned and repairs:
        repairs[UNCLEANED] = None
    if not keep and any(repair.startswith(("Skipped empty rows", "Skipped repeats")) for repair in repairs):
        repairs["Skipped rows get no prediction, so join the output on an id (--keep), not by position."] = None
    return rows, [*repairs, *warnings, *notes]


def _whole_records(columns: Sequence[Column], kept: Sequence[str], records: list[dict[str, Any]], before: int) -> Cells:
    """An audit takes an absent key for a blank. A decision must not, since the key may only be misspelt."""
    others = [Column(name=name, format=ColumnFormat(kind="text")) for name in kept]
    cells = record_cells(records, [*columns, *others], before)
    for column in columns:
        refuse_nested(column.name, cells[column.name], before)
    return cells


def _answers(
    model: Model, frame: pd.DataFrame, keep: Sequence[str], scores: bool, reasons: int, rule_inputs: bool
) -> pd.DataFrame:
    parts = [_without_formulas(frame[name]) for name in keep]
    answers = model.scores(frame) if scores else pd.DataFrame({"prediction": model.predict(frame)}, frame.index)
    _refuse_clashes(keep, list(answers))
    parts += [_without_formulas(answers[name]) for name in answers]
    if reasons:
        # A wording or a column's name may look like a formula, a number or a date.
        parts.append(give_reasons(model, frame, reasons).replace(r"^(\s*[-+=@]|[\W\d]+$)", r"'\1", regex=True))
    if rule_inputs:
        inputs = model.rule_inputs(frame)
        _refuse_clashes(keep, list(inputs))
        parts += [_without_formulas(inputs[name]) for name in inputs]
    return pd.concat(parts, axis=1)


def _refuse_clashes(keep: Sequence[str], own: Sequence[str]) -> None:
    for name in keep:
        if value_key(name) in map(value_key, own):
            raise InputError(f"--keep {name} would be overwritten by the model's own. Rename that column in the data.")


def _without_formulas(column: pd.Series) -> pd.Series:
    """Only what a spreadsheet would run is marked as text: ids such as +44 20 must still join."""
    if column.dtype.kind != "O":
        return column
    return column.astype("str").str.replace(FORMULA, r"'\1", regex=True)
