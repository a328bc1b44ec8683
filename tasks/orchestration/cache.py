"""Finished training, kept until its audit ends well, so that the run after a crash does not repeat it.

Entries hold a prediction for each development row, and are pickles: the folder is readable by its owner only.
"""

import json
import pickle
import shutil
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cloudpickle
from pandas.util import hash_pandas_object

import fairness
from fairness.auditing.preparation import Splits
from fairness.config.schema import BUILT_IN_KINDS, Config
from fairness.model.raw import raw_frame
from tasks.system.environment import home, number_from_environment, slug

_TRAINING_LIBRARIES = ("scikit-learn", "fairlearn", "pandas", "numpy", "scipy")


@cache
def code_version() -> str:
    """Return a digest of the code that trains: the libraries' versions, and the source of `fairness` but its report.

    The source is there because its version number stands still in a checkout.
    """
    root = Path(fairness.__file__).parent
    digest = sha256(" ".join([fairness.__version__, *map(version, _TRAINING_LIBRARIES)]).encode())
    for path in sorted(root.rglob("*.py")):
        if path.relative_to(root).parts[0] != "report":
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def training_key(config: Config, splits: Splits) -> str:
    """Return a key that is equal for two audits that would train the same models, wherever they and their data are."""
    left_out: Any = {"operations": True, "card": True, "validation": True, "data": {"path", "query", "url_env"}}
    parts = [
        splits.summary.digest,
        splits.interface.model_dump(mode="json"),
        _uncleaned_digest(splits),
        config.model_dump(mode="json", exclude=left_out),
        splits.given_model and splits.given_model.digest,  # an alias may have moved
        code_version(),
        _estimator_version(config.model.kind),
    ]
    return sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def _uncleaned_digest(splits: Splits) -> str:
    """The data's digest is of cleaned values, and a team's own model can tell apart what cleaning makes equal."""
    interface, digest = splits.interface, sha256()
    for rows in (splits.development_rows, splits.gate) if interface.raw else ():
        given = raw_frame(rows.frame, interface.features, interface.raw)
        digest.update(hash_pandas_object(given, index=False).to_numpy().tobytes())
    return digest.hexdigest()


def _estimator_version(kind: str) -> str:
    if kind in BUILT_IN_KINDS:
        return ""
    module = kind.partition(":")[0] if ":" in kind else kind.rpartition(".")[0]
    with suppress(ImportError, OSError):
        source = Path(getattr(import_module(module), "__file__", None) or "").read_bytes()
        return f"{getattr(import_module(module.partition('.')[0]), '__version__', '')} {sha256(source).hexdigest()}"
    return ""


class TrainingCache:
    """The finished training steps of one audit. Use it under the model's audit lock. None of its faults is raised."""

    def __init__(self, name: str, key: str) -> None:
        self.key = key
        self._root = home() / "cache"
        self._folder = self._root / slug(name)
        self._limit = number_from_environment("EVENHAND_CACHE_MB", 1000) * 1e6

    def load(self, step: str) -> Any | None:
        """Return what a step gave, or None if it is not kept."""
        with suppress(Exception), self._file(step).open("rb") as file:
            return pickle.load(file)
        return None

    def save(self, step: str, value: Any) -> None:
        """Keep what a step gave, if it fits within EVENHAND_CACHE_MB."""
        partial = self._folder / "partial"
        try:
            with suppress(Exception):
                content = cloudpickle.dumps(value)
                if len(content) <= self._limit:
                    self._root.mkdir(mode=0o700, exist_ok=True)
                    self._folder.mkdir(exist_ok=True)
                    self._make_room(len(content))
                    partial.write_bytes(content)
                    partial.replace(self._file(step))
        finally:
            with suppress(OSError):
                partial.unlink()

    def clear(self) -> None:
        """Delete this model's entries, also those that its earlier, unfinished audits left."""
        shutil.rmtree(self._folder, ignore_errors=True)

    def _file(self, step: str) -> Path:
        return self._folder / f"{self.key}.{step}.pickle"

    def _make_room(self, needed: int) -> None:
        """The oldest entries go first, of any model."""
        files = {path: path.stat() for path in self._root.glob("*/*")}
        excess = sum(stat.st_size for stat in files.values()) + needed - self._limit
        for path in sorted(files, key=lambda path: files[path].st_mtime_ns):
            if excess <= 0:
                return
            path.unlink(missing_ok=True)
            excess -= files[path].st_size
