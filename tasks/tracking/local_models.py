"""Find a model on this machine without MLflow, whose import takes as long as all the rest of a small prediction.

It reads the home's own SQLite store, and answers only the plain cases. Every other, and every error, is MLflow's.
"""

import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path

from tasks.system.environment import home

# With any of these, MLflow may look elsewhere than in the home's store.
_ELSEWHERE = ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "MLFLOW_WORKSPACE", "MLFLOW_ENABLE_WORKSPACES")
_VERSIONS = (
    "SELECT storage_location FROM model_versions {join} "
    "WHERE workspace = 'default' AND current_stage != 'Deleted_Internal' AND name = :name AND {wanted}"
)
_QUERIES = {
    r"models:/(?P<name>[\w. -]+)@(?P<alias>[\w-]+)": _VERSIONS.format(
        join="JOIN registered_model_aliases USING (workspace, name, version)", wanted="alias = :alias"
    ),
    r"models:/(?P<name>[\w. -]+)/(?P<version>[0-9]+)": _VERSIONS.format(join="", wanted="version = :version"),
    r"models:/(?P<id>m-[0-9a-f]{32})": (
        "SELECT artifact_location FROM logged_models WHERE lifecycle_stage = 'active' AND model_id = :id"
    ),
}


def local_folder(uri: str) -> Path | None:
    """Return the folder that `uri` names, if it is a path or a model among the home's artifacts."""
    if Path(uri).is_dir():
        return Path(uri)
    if any(os.environ.get(name) for name in _ELSEWHERE):
        return None
    # A home that was copied still names the original's folders, until `connect` has pointed it at its own.
    artifacts, location = home() / "artifacts", _location(uri)
    inside = re.fullmatch(rf"{re.escape(artifacts.as_uri())}/(models/m-[0-9a-f]{{32}}/artifacts)", location)
    return artifacts / inside[1] if inside and (artifacts / inside[1] / "MLmodel").is_file() else None


def _location(uri: str) -> str:
    for pattern, query in _QUERIES.items():
        if parts := re.fullmatch(pattern, uri):
            try:
                with closing(sqlite3.connect(f"{(home() / 'mlflow.db').as_uri()}?mode=ro", uri=True)) as store:
                    found = store.execute(query, parts.groupdict()).fetchone()
            except sqlite3.Error:  # no store, a busy one, or other tables than these
                return ""
            return str(found[0]) if found else ""
    return ""
