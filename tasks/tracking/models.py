"""Log a model to MLflow, and open one from there."""

import os
import re
import tempfile
import zipfile
from collections.abc import Iterable
from functools import cache, partial
from importlib.metadata import packages_distributions, version
from io import BytesIO
from pathlib import Path

import mlflow
from mlflow.entities import Run
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema
from sklearn.exceptions import InconsistentVersionWarning

import fairness
from fairness.config.schema import BUILT_IN_KINDS, ModelConfig
from fairness.errors import InputError
from fairness.model.served import Interface, Model
from fairness.model.store import load_model, save_model
from tasks.system.faults import retrying
from tasks.system.progress import collected_warnings, warn
from tasks.tracking.client import connect

_NEEDED_TO_SERVE = ("mlflow", "numpy", "pandas", "pydantic", "scikit-learn", "scipy", "skops")
# The packages of `fairness` that a model does not carry in its library.zip, since predicting never imports them.
_NOT_SERVED = ("assessment", "auditing", "drafting", "lifecycle", "mitigation", "report")


def trusted_types(config: ModelConfig | None = None, named: Iterable[str] = ()) -> list[str]:
    """Return the types that a model may hold beyond the built-in ones: the environment's, `named`, and the config's."""
    from_environment = os.environ.get("EVENHAND_TRUSTED_TYPES", "").replace(",", " ").split()
    return [*from_environment, *named, *((*config.trusted_types, config.kind) if config else ())]


def log_model(model: Model, name: str, run: Run, config: ModelConfig) -> str:
    """Log a model to a run, and return its URI. Call it before logging the run's metrics, which MLflow would copy."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "model"
        save_model(model, folder)
        (folder / "library.zip").write_bytes(_library())
        # Not through the active run or experiment, which may be the caller's own.
        logged = mlflow.MlflowClient().create_logged_model(run.info.experiment_id, name, run.info.run_id)
        info = mlflow.models.Model.log(
            artifact_path=None,
            flavor=mlflow.pyfunc,
            name=name,
            run_id=run.info.run_id,
            model_id=logged.model_id,
            python_model=str(Path(__file__).with_name("served_model.py")),
            artifacts={"model": str(folder)},
            signature=_signature(model.interface),
            pip_requirements=_requirements(config),  # inferring them takes seconds
        )
    return str(info.model_uri)


def open_model(uri: str, trusted: Iterable[str] = ()) -> Model:
    """Load a logged model with this release's code. The code that the model carries is not run."""
    if not Path(uri).exists():
        connect(create=False)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            download = partial(mlflow.artifacts.download_artifacts, uri, dst_path=scratch)
            root = uri if Path(uri).exists() else retrying(download)
        except (MlflowException, OSError) as error:
            raise InputError(
                f"Cannot open the model {uri!r}: {error} Check the URI, and EVENHAND_HOME or MLFLOW_TRACKING_URI."
            ) from None
        with collected_warnings(InconsistentVersionWarning) as mismatches:
            model = load_model(Path(root) / "artifacts" / "model", trusted)
    if mismatches:
        saved_with = "".join(re.findall(r"from version (\S+)", mismatches[0])[:1]) or "another version"
        warn(
            f"{uri} was saved with scikit-learn {saved_with}, but this is {version('scikit-learn')}, so its decisions "
            "may differ from those that were audited. Install that version, or audit again."
        )
    return model


def _signature(interface: Interface) -> ModelSignature:
    """Inputs have names but any type: MLflow's own types refuse categories, ints for doubles and missing ints."""
    inputs = []
    for column in interface.columns:
        names = dict.fromkeys(filter(None, (column.name, column.written_name)))
        inputs += [ColSpec(AnyType(), name, required=len(names) == 1) for name in names]
    kinds = {bool: "boolean", int: "long", float: "double", str: "string"}
    output = "double" if interface.labels is None else kinds[type(interface.labels[0])]
    return ModelSignature(Schema(list(inputs)), Schema([ColSpec(output, "prediction")]))


def _requirements(config: ModelConfig) -> list[str]:
    """Evenhand itself is not listed: the model carries the library, and no index holds our package."""
    names = list(_NEEDED_TO_SERVE)
    if config.kind not in BUILT_IN_KINDS:
        names += packages_distributions().get(config.kind.replace(":", ".").partition(".")[0], [])
    return [f"{name}=={version(name)}" for name in dict.fromkeys(names) if name != "evenhand"]


@cache
def _library() -> bytes:
    root, packed = Path(fairness.__file__).parent, BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(root.rglob("*.py")):
            if path.relative_to(root).parts[0] not in _NOT_SERVED:
                archive.write(path, path.relative_to(root.parent))
    return packed.getvalue()
