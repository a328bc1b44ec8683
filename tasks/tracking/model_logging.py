"""Log a model to MLflow, or say why it cannot be stored."""

import tempfile
import zipfile
from functools import cache
from io import BytesIO
from pathlib import Path

import mlflow
from mlflow.entities import Run

import fairness
from fairness.config.schema import BUILT_IN_KINDS, ModelConfig
from fairness.errors import InputError
from fairness.model.running.recorded import distributions, pinned_as_here
from fairness.model.served import Model
from fairness.model.store import packages_needed, save_model, storage_problem, stores_rows
from tasks.tracking.models import trusted_types
from tasks.tracking.signature import inputs_of, signature_of

_NEEDED_TO_SERVE = ("mlflow", "numpy", "pandas", "pydantic", "scikit-learn", "scipy", "skops")
_NEEDED_TO_BUILD = ("filelock", "uv")  # a carried model's own environment
# The packages of `fairness` that a model does not carry in its library.zip, since predicting never imports them.
_NOT_SERVED = ("assessment", "auditing", "drafting", "explaining", "mitigation", "monitoring", "promotion", "report")


def refuse_stored_rows(fitted: object, config: ModelConfig) -> None:
    """Raise InputError if a fitted rule or estimator holds training rows, and the config does not allow that."""
    if not config.allow_stored_rows and stores_rows(fitted):
        raise InputError("Its estimator stores training rows. Choose another, or set model.allow_stored_rows: true.")


def storage_warning(fitted: object, config: ModelConfig) -> str | None:
    """Say what would keep a fitted rule or estimator of the user's own kind from being stored and opened again."""
    if config.kind in BUILT_IN_KINDS:
        return None
    try:
        refuse_stored_rows(fitted, config)
    except InputError as error:
        return f"The model will be judged, but not logged. {error}"
    problem = storage_problem(fitted, trusted_types(config))
    return problem and f"The model cannot be promoted or served as it is: {problem}."


def log_model(model: Model, name: str, run: Run) -> str:
    """Log a model to a run, and return its URI. Raise InputError if it cannot be saved.

    Call it before logging the run's metrics, which MLflow would copy.
    """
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
            signature=signature_of(model.interface),
            model_config=inputs_of(model.interface),
            pip_requirements=_requirements(model, folder),  # inferring them takes seconds
        )
    return str(info.model_uri)


def _requirements(model: Model, folder: Path) -> list[str]:
    """The versions that were audited. Evenhand is not listed: the model carries the library, and no index holds it."""
    lines = list(_NEEDED_TO_SERVE)
    for package in packages_needed(folder):
        lines += distributions().get(package, [])
    if model.original:
        lines += _NEEDED_TO_BUILD if model.original.environment == "own" else model.original.requirements
    return [line for line in pinned_as_here(lines) if not line.startswith("evenhand==")]


@cache
def _library() -> bytes:
    root, packed = Path(fairness.__file__).parent, BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(root.rglob("*.py")):
            if path.relative_to(root).parts[0] not in _NOT_SERVED:
                archive.write(path, path.relative_to(root.parent))
    return packed.getvalue()
