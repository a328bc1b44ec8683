"""Write results to files, whole or not at all."""

import json
import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

from fairness import __version__
from fairness.errors import InputError
from fairness.report.law144 import impact_csv, impact_tables

logger = logging.getLogger(__name__)


def output_folder(path: str | Path) -> Path:
    """Checked before the work starts, so that a bad path does not cost a whole run. Creates nothing."""
    try:
        folder = Path(path).expanduser().resolve()
        existing = next(part for part in (folder, *folder.parents) if part.exists())
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot write to {str(path)[:200]!r}: it is not a usable path. Choose another.") from error
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {existing} is not a writable folder. Choose another --out.")
    return folder


@contextmanager
def whole_file(path: Path) -> Iterator[IO[str]]:
    """The file appears only once the block has ended well; an earlier one stays until then."""
    output_folder(path.parent).mkdir(parents=True, exist_ok=True)
    if path.is_dir():
        raise InputError(f"Cannot write to {path}: it is a folder. Name a file.")
    partial = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def as_json(result: Mapping[str, Any], *, ascii_only: bool = False) -> str:
    """Standard output gets ASCII, which is valid JSON whatever the terminal's encoding."""
    return json.dumps(result, indent=1, ensure_ascii=ascii_only, allow_nan=False)


def write_files(folder: Path, texts: Mapping[str, str]) -> None:
    """None of the files appears until all are written."""
    with ExitStack() as stack:
        for name, text in texts.items():
            file = stack.enter_context(whole_file(folder / name))
            file.write(text)
            file.flush()


def write_outputs(result: Mapping[str, Any], folder: Path) -> None:
    """result.json and report.html of an audit or a monitor run. The result is safe before the page is drawn."""
    text = as_json(result)
    write_files(folder, {"result.json": text})
    if not (folder / "report.html").is_dir():
        (folder / "report.html").unlink(missing_ok=True)  # an earlier run's verdict must not stand beside this result
    write_files(folder, {"report.html": _page(text)})


def write_assessment(assessment: Mapping[str, Any], origin: Mapping[str, Any], folder: Path) -> None:
    result = {
        "kind": "assess",
        "name": Path(origin["source"]).name or origin["source"],
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "verdict": assessment["verdict"],
        "notes": assessment["notes"],
        "assessment": assessment,
        "data": {"source": origin["source"], "rows": assessment["rows"], "repairs": assessment["repairs"]},
        "origin": origin,
        "versions": {"evenhand": __version__},
    }
    texts = {"result.json": as_json(assessment), "report.html": _page(as_json(result))}
    if tables := impact_tables(assessment):
        texts["local-law-144.csv"] = impact_csv(tables)
    write_files(folder, texts)
    if not tables:
        (folder / "local-law-144.csv").unlink(missing_ok=True)  # an earlier run's


def write_comparison(comparison: Mapping[str, Any], folder: Path) -> None:
    from fairness.report.trends import comparison_page

    write_files(folder, {"comparison.json": as_json(comparison), "comparison.html": comparison_page(comparison)})


@lru_cache(maxsize=1)  # an audit writes one result twice: for MLflow, and for --out
def _page(result_json: str) -> str:
    from fairness.report.pages import plain_page, report_page

    result = json.loads(result_json)
    try:
        return report_page(result)
    except Exception as error:
        logger.exception("The report could not be drawn")
        return plain_page(result, error)
