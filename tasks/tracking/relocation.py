"""Keep a home's MLflow store pointing at the home's own artifacts, wherever the home has been moved or copied.

MLflow stores absolute locations and has no call to change them, so this works on its SQLite file.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

_LOCATIONS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}
_DEFAULT_EXPERIMENT = 0


def follow_move(store: Path, artifacts: Path) -> None:
    """Point the SQLite file `store` at the folder `artifacts`, in one transaction, if its runs' files are now there."""
    here = artifacts.as_uri()
    with closing(sqlite3.connect(store, timeout=60)) as database, database:
        elsewhere = database.execute(
            "SELECT experiment_id, artifact_location FROM experiments WHERE artifact_location != ?", [here]
        ).fetchall()
        for experiment, location in elsewhere:
            if location.startswith("file:") and _has_runs_in(artifacts, database, experiment):
                _replace(database, location, here)
            elif experiment == _DEFAULT_EXPERIMENT:  # MLflow made it, under the working directory of that moment
                database.execute(
                    "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?", [here, experiment]
                )


def _has_runs_in(artifacts: Path, database: sqlite3.Connection, experiment: int) -> bool:
    runs = database.execute("SELECT run_uuid FROM runs WHERE experiment_id = ?", [experiment]).fetchall()
    return any((artifacts / run_id).is_dir() for (run_id,) in runs)


def _replace(database: sqlite3.Connection, old: str, new: str) -> None:
    for table, column in _LOCATIONS.items():
        database.execute(
            f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
            f"WHERE instr({column} || '/', :old || '/') = 1",
            {"old": old, "new": new},
        )
