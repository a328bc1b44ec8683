"""Stata, SPSS and SAS files, through pyreadstat."""

from collections.abc import Mapping
from dataclasses import replace
from typing import IO, Any

import pandas as pd

from fairness.data.reading.options import setting
from fairness.data.reading.raw import Notes, RawTable, open_frame
from fairness.data.unstated import is_unstated
from fairness.data.values import spelling
from fairness.errors import InputError

TRANSPORT_RECORD = 80  # bytes
_READERS = {"Stata": "read_dta", "SPSS": "read_sav", "SAS": "read_sas7bdat", "SAS transport": "read_xport"}


def open_statistical(stream: IO[bytes], label: str, kind: str, encoding: str | None) -> RawTable:
    """Return a file of one of these packages as a raw table. The format's own missing values are blanks."""
    try:
        import pyreadstat
    except ImportError:
        raise InputError(
            f"{label} is a {kind} file, which needs the extra `readstat`: pip install 'evenhand[readstat]'."
        ) from None
    if kind == "SAS transport" and stream.seek(0, 2) % TRANSPORT_RECORD:  # it has no count of rows to check against
        raise InputError(f"{label} is a truncated SAS transport file. Copy or export it again.")
    stream.seek(0)
    try:
        frame, metadata = getattr(pyreadstat, _READERS[kind])(stream, encoding=encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError):
        raise InputError(
            f"{label} cannot be read as a {kind} file: it is truncated, damaged or in another encoding. Copy or "
            f"export it again, or set {setting('encoding')}."
        ) from None
    notes = Notes()
    for name, labels in metadata.variable_value_labels.items():
        frame[name] = _labelled(frame[name], labels, notes)
    # SAS and SPSS store every number as a float; whole ones are ids and codes as often as amounts.
    whole = [name for name, column in frame.select_dtypes("float").items() if _is_whole(column)]
    return replace(open_frame(frame.astype(dict.fromkeys(whole, "int64")), (), label, notes), originals=())


def _is_whole(column: pd.Series) -> bool:
    return bool(((column % 1 == 0) & (column.abs() < 2**53)).all())


def _labelled(column: pd.Series, labels: Mapping[Any, str], notes: Notes) -> pd.Series:
    """Codes become their labels. A quantity with a few labels, such as 89 for "89 or older", stays one."""
    values = set(column.dropna().unique())
    unanswered = {value for value in values if is_unstated(labels.get(value, ""), str(column.name))}
    answers = values - unanswered
    if len(answers & labels.keys()) > len(answers) / 2 or (values and not answers):
        notes.add(f"Column {column.name!r}: read the value labels in place of the codes")
        return column.map({value: labels.get(value) or spelling(value) for value in values})
    gone = column.isin(unanswered)
    notes.count(f"Column {column.name!r}: read codes that are labelled as no answer as missing", gone.sum())
    return column.mask(gone)
