"""Write results to files, whole or not at all."""

import json
import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from fairness.errors import InputError
from fairness.report.examiner import CSV_NAME, examiner_csv
from fairness.report.law144 import impact_csv, impact_tables
from fairness.results.assessment import Assessment, Origin
from fairness.results.audit import AuditResult
from fairness.results.base import Record
from fairness.results.comparison import Comparison
from fairness.results.monitor import MonitorResult
from fairness.results.status import Status
from fairness.results.suppression import suppressed

logger = logging.getLogger(__name__)


def output_folder(path: str | Path) -> Path:
    """Return `path` as an absolute folder that can be written, without creating it.

    Call it before the work starts, so that a bad path does not cost a whole run.
    """
    try:
        folder = Path(path).expanduser().resolve()
        existing = next(part for part in (folder, *folder.parents) if part.exists())
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot write to {str(path)[:200]!r}: it is not a usable path. Choose another.") from error
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {existing} is not a writable folder. Choose another --out.")
    return folder


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` once the block has ended well."""
    output_folder(path.parent).mkdir(parents=True, exist_ok=True)
    if path.is_dir():
        raise InputError(f"Cannot write to {path}: it is a folder. Name a file.")
    partial = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[str]]:
    """Open a text file that appears only once the block has ended well. An earlier one stays until then."""
    with atomic_path(path) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        yield file


def as_json(result: Record, *, ascii_only: bool = False) -> str:
    """Return a result as JSON text. Give `ascii_only` for standard output, whatever the terminal's encoding."""
    return json.dumps(result.to_dict(), indent=1, ensure_ascii=ascii_only, allow_nan=False)


def write_files(folder: Path, texts: Mapping[str, str]) -> None:
    """Write each text under its name. None of the files appears until all are written."""
    with ExitStack() as stack:
        for name, text in texts.items():
            file = stack.enter_context(atomic_write(folder / name))
            file.write(text)
            file.flush()


def write_outputs(result: AuditResult | MonitorResult, folder: Path) -> None:
    """Write the files of an audit or a monitor run. The result is safe before the page is drawn."""
    result = suppressed(result)
    assessment = result.winner.assessment if isinstance(result, AuditResult) else result.assessment
    _write_or_remove(folder, {"result.json": as_json(result), CSV_NAME: _examiner_csv(assessment)})
    if not (folder / "report.html").is_dir():
        (folder / "report.html").unlink(missing_ok=True)  # an earlier run's verdict must not stand beside this result
    write_files(folder, {"report.html": _page(result)})


def write_assessment(assessment: Assessment, origin: Origin, folder: Path) -> None:
    """Write an assessment's result.json and report.html, and those of its tables that apply, as CSV."""
    assessment = suppressed(assessment)
    tables = impact_tables(assessment)
    sheets = {"local-law-144.csv": impact_csv(tables) if tables else None, CSV_NAME: _examiner_csv(assessment)}
    _write_or_remove(folder, {"result.json": as_json(assessment), "report.html": _page(assessment, origin), **sheets})


def _examiner_csv(assessment: Assessment) -> str | None:
    return examiner_csv(assessment.comparisons) if assessment.comparisons else None


def _write_or_remove(folder: Path, texts: Mapping[str, str | None]) -> None:
    """An earlier run's file must not stand beside these where this run has none."""
    write_files(folder, {name: text for name, text in texts.items() if text is not None})
    for name in (name for name, text in texts.items() if text is None):
        (folder / name).unlink(missing_ok=True)


def write_comparison(comparison: Comparison, folder: Path) -> None:
    """Write comparison.json and comparison.html."""
    from fairness.report.pages import comparison_page

    write_files(folder, {"comparison.json": as_json(comparison), "comparison.html": comparison_page(comparison)})


def write_status(status: Status, folder: Path) -> None:
    """Write status.json and status.html."""
    from fairness.report.status import status_page

    write_files(folder, {"status.json": as_json(status), "status.html": status_page(status)})


def _page(result: Assessment | AuditResult | MonitorResult, origin: Origin | None = None) -> str:
    from fairness.report.pages import plain_page, report_page

    try:
        return report_page(result, origin)
    except Exception as error:
        logger.exception("The report could not be drawn")
        return plain_page(result, error)
