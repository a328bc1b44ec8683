"""What is kept of an audit's data, so as to tell later which data is older and whether a batch was trained on."""

from dataclasses import dataclass
from hashlib import sha256

import numpy as np
import pandas as pd
from pydantic import ConfigDict

from fairness.config.schema import DataConfig
from fairness.data.arrays import Hashes
from fairness.data.fingerprints import NO_PRINTS, Prints, RowHashes, shortened
from fairness.data.hashing import hash_frame, with_occurrence
from fairness.data.reading.formats import ColumnFormat
from fairness.results.audit import AuditResult
from fairness.results.base import Record

SAMPLE_ROWS = 50_000
LATEST_ROWS = 10
LEAST_CONTAINED = 0.99


class Provenance(Record):
    """When an audit's files last changed, and the smallest fingerprints of its rows, which are a random sample."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    modified: float | None = None  # seconds since 1970; None for a query, or a store that does not say
    latest: float | None = None  # in `data.time`: the mean of the last few rows, which is nobody's own
    time_format: ColumnFormat | None = None  # one day's dates seldom show whether the day or the month is first
    rows: Prints = NO_PRINTS
    by_id: bool = False  # the fingerprints cover the ids too, since the values alone look alike
    look_alike: bool = False  # and there are no ids, so a match shows nothing


@dataclass(frozen=True)
class DataAge:
    """All that is known of how old an audit's data is."""

    digest: str
    source: str
    first_audited: int  # when data with this digest was first audited under this name
    provenance: Provenance


def provenance_of(frame: pd.DataFrame, features: list[str], data: DataConfig, modified: float | None) -> Provenance:
    """Return what is kept of an audit's table, whose files last changed at `modified`."""
    columns = [*features, *data.stated_columns]
    by_id = RowHashes.of(frame, columns, None).look_alike(len(frame))
    hashes = RowHashes.of(frame, columns, data.id if by_id else None)
    return Provenance(
        modified=modified,
        latest=_latest(frame[data.time]) if data.time else None,
        rows=np.sort(_prints(hashes, by_id))[:SAMPLE_ROWS],
        by_id=by_id,
        look_alike=hashes.look_alike(len(frame)),
    )


def _latest(times: pd.Series) -> float | None:
    if pd.api.types.is_datetime64_any_dtype(times):
        times = times.dropna().dt.as_unit("s").astype("int64")
    if not pd.api.types.is_numeric_dtype(times) or times.isna().all():
        return None
    return float(times.nlargest(LATEST_ROWS).mean())


def _prints(hashes: RowHashes, by_id: bool) -> Hashes:
    return shortened(with_occurrence(hashes.whole if by_id else hashes.values))


def _share_among(prints: Hashes, sample: Hashes) -> float:
    """The share of rows that were in a table, from those whose fingerprints are small enough for its sample."""
    if len(sample) == SAMPLE_ROWS:
        prints = prints[prints <= sample[-1]]
    return float(np.isin(prints, sample).mean()) if len(prints) else 0.0


def share_trained_on(frame: pd.DataFrame, audit: AuditResult, provenance: Provenance) -> float | None:
    """Return the share of a batch's rows that were in an audit's data, or None if that cannot be told."""
    data = audit.settings.data
    if len(provenance.rows) and not provenance.look_alike:
        columns = [*audit.data.features, *data.stated_columns]
        hashes = RowHashes.of(frame, columns, data.id if provenance.by_id else None)
        return _share_among(_prints(hashes, provenance.by_id), provenance.rows)
    return 1.0 if len(frame) == audit.data.rows and _digest(frame) == audit.data.digest else None


def _digest(frame: pd.DataFrame) -> str:
    """As an audit's `data.digest`."""
    hashes = hash_frame(frame)
    return sha256(hashes[np.argsort(with_occurrence(hashes), kind="stable")].astype("<u8").tobytes()).hexdigest()[:16]


def why_older(challenger: DataAge, champion: DataAge) -> str | None:
    """Say why the challenger's data is older than the champion's, if it is. The surest sign that is there decides."""
    if challenger.digest == champion.digest:
        return None
    ours, theirs = challenger.provenance, champion.provenance
    if ours.latest is not None and theirs.latest is not None and ours.latest != theirs.latest:
        return "its rows end earlier, by data.time" if ours.latest < theirs.latest else None
    if len(ours.rows) and len(theirs.rows) and not (ours.look_alike or theirs.look_alike):
        ours_in_theirs = _share_among(ours.rows, theirs.rows) >= LEAST_CONTAINED
        theirs_in_ours = _share_among(theirs.rows, ours.rows) >= LEAST_CONTAINED
        if ours_in_theirs and not theirs_in_ours:
            return "the champion's data has the same rows and more"
        if theirs_in_ours and not ours_in_theirs:
            return None
    if challenger.first_audited < champion.first_audited:
        return "the same data had been audited before the champion's first was"
    if ours.modified is not None and theirs.modified is not None and ours.modified < theirs.modified:
        return f"{challenger.source} last changed before {champion.source} did"
    return None
