"""Write results to files, whole or not at all."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from fairness.errors import InputError


def output_folder(path: str | Path) -> Path:
    """Checked before the work starts, so that a bad path does not cost a whole run. Creates nothing."""
    folder = Path(path).resolve()
    existing = next(part for part in (folder, *folder.parents) if part.exists())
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
        with partial.open("w", encoding="utf-8", newline="") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_outputs(result: Mapping[str, Any], folder: Path) -> None:
    with whole_file(folder / "result.json") as file:
        json.dump(result, file, indent=1, ensure_ascii=False, allow_nan=False)
