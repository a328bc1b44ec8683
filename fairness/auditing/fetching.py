"""Fetch a team's fitted model from MLflow."""

import os
import re
import tempfile
from pathlib import Path

from fairness.data.reading import describe_source
from fairness.errors import InputError
from fairness.model.original import Environment, Original, zipped

MOST_BYTES = 2_000_000_000


def fetch_model(uri: str, environment: Environment = "shared") -> Original:
    """Download a model from the MLflow that is current, with an alias resolved to its version. Naming it is consent."""
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    import mlflow
    from mlflow.exceptions import MlflowException

    shown = describe_source(uri)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            if named := re.fullmatch(r"models:/([^/@]+)(?:@(.+)|/latest)", uri):
                name, alias = named.groups()
                client = mlflow.MlflowClient()
                if alias:
                    version = int(client.get_model_version_by_alias(name, alias).version)
                else:
                    version = max(int(each.version) for each in client.get_registered_model(name).latest_versions)
                uri = shown = f"models:/{name}/{version}"
            folder = Path(uri if Path(uri).is_dir() else mlflow.artifacts.download_artifacts(uri, dst_path=scratch))
        except (MlflowException, OSError, ValueError) as error:
            said = str(error).partition("\n")[0][:300].replace(uri, shown).rstrip(".")
            raise InputError(
                f"model.uri: cannot fetch {shown}: {said}. Check the URI, and that MLFLOW_TRACKING_URI names the "
                "store that holds it."
            ) from None
        if not (folder / "MLmodel").is_file():
            raise InputError(f"model.uri: {shown} is not an MLflow model, which has an MLmodel file. Check the URI.")
        if sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) > MOST_BYTES:
            raise InputError(f"model.uri: {shown} is over 2 GB, the limit. Score the rows, and give model.score.")
        return Original(zipped(folder), shown, consent=True, environment=environment)
