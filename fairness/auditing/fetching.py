"""Fetch a team's fitted model from MLflow."""

import os
import re
import tempfile
from functools import partial

from fairness.credentials import guard_mlflow_logins
from fairness.data.reading import describe_source
from fairness.errors import InputError, ServiceError
from fairness.model.original import Environment, Original, zipped

MOST_BYTES = 2_000_000_000
# After the name comes an alias, or a number, a stage or `latest`; then perhaps a folder inside the model.
_REGISTERED = re.compile(
    r"models:(?P<registry>//[^/]*)?/(?P<name>[^/]+)(?:@(?P<alias>[^/@]+)|/(?P<stage>[^/]+))(?P<folder>/.+?)?/*"
)


def fetch_model(uri: str, environment: Environment = "shared") -> Original:
    """Download a model from the MLflow that is current. Naming it is consent.

    An alias, a stage or `latest` is resolved first, so the version that is recorded is the one that was downloaded.
    """
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    from fairness.auditing.artifacts import AbsentError, download_folder, look_up  # they import MLflow

    guard_mlflow_logins(**{"model.uri": uri})
    with tempfile.TemporaryDirectory() as scratch:
        try:
            uri = look_up(partial(_by_number, uri), uri)
            folder = download_folder(uri, scratch)
        except AbsentError as error:
            raise InputError(
                f"model.uri: cannot fetch {describe_source(uri)}: {error}. Check the URI, and that "
                "MLFLOW_TRACKING_URI names the store that holds it."
            ) from None
        except ServiceError as error:  # callers of `fairness.audit` know only InputError
            raise InputError(f"model.uri: {error}") from error
        shown = describe_source(uri)
        if not (folder / "MLmodel").is_file():
            raise InputError(f"model.uri: {shown} is not an MLflow model, which has an MLmodel file. Check the URI.")
        if sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) > MOST_BYTES:
            raise InputError(f"model.uri: {shown} is over 2 GB, the limit. Score the rows, and give model.score.")
        return Original(zipped(folder), shown, consent=True, environment=environment)


def _by_number(uri: str) -> str:
    """The URI of the version that a registered model's URI names now; any other URI as it is."""
    from mlflow import MlflowClient
    from mlflow.utils.uri import get_databricks_profile_uri_from_artifact_uri

    if not (named := _REGISTERED.fullmatch(uri)):
        return uri
    name, stage = named["name"], (named["stage"] or "").lower()
    client = MlflowClient(registry_uri=get_databricks_profile_uri_from_artifact_uri(uri))
    if named["alias"]:
        numbers = [client.get_model_version_by_alias(name, named["alias"]).version]
    elif stage.isdigit():
        numbers = [stage]
    else:
        latest = client.get_registered_model(name).latest_versions or ()  # one for each stage
        numbers = [each.version for each in latest if stage in ("latest", each.current_stage.lower())]
    if not numbers:
        raise ValueError(f"no version of {name!r} is {named['stage']!r}")
    registry = (named["registry"] or "").removesuffix("//")
    return f"models:{registry}/{name}/{max(map(int, numbers))}{named['folder'] or ''}"
