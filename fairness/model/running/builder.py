"""The process in which MLflow builds a model's environment, under MLFLOW_ENV_ROOT. Its output is the build's log."""

import logging
import os
import re
import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import yaml


def main(_descriptor: str, folder: str) -> None:
    """Build the environment, and write its interpreter's path to the file `python` beside the model's folder."""
    backends = import_module("mlflow.models.flavor_backend_registry")
    logging.getLogger("mlflow").setLevel(logging.ERROR)
    model, manager = Path(folder), os.environ["EVENHAND_ENV_MANAGER"]
    try:
        _add_what_a_call_needs(model)
        if manager == "uv":
            _choose_python(model / "python_env.yaml")
        # conda does not read MLFLOW_ENV_ROOT. Given this argument, the others would install each Python anew.
        root = os.environ["MLFLOW_ENV_ROOT"] if manager == "conda" else None
        backend = backends.get_flavor_backend(folder, env_manager=manager, env_root_dir=root)
        environment = backend.prepare_env(folder)
        with (model.parent / "python").open("w") as answer:
            environment.execute('python -c "import sys; print(sys.executable)"', stdout=answer)
    except Exception as error:  # a command that failed has given its own reason
        sys.exit(1 if type(error).__name__ == "ShellCommandException" else str(error))


def _add_what_a_call_needs(model: Path) -> None:
    """Among the recorded requirements, so that the installer finds versions that suit those."""
    logged_with = yaml.safe_load((model / "MLmodel").read_bytes()).get("mlflow_version")

    def completed(lines: list[str]) -> list[str]:
        has_mlflow = any(re.match(r"(?i)mlflow(.skinny)?(?![\w-])", line) for line in lines)
        return [*lines, "pandas", *([] if has_mlflow else [f"mlflow=={logged_with}" if logged_with else "mlflow"])]

    if (file := model / "requirements.txt").exists():
        file.write_text("\n".join(completed(file.read_text(encoding="utf-8").splitlines())), encoding="utf-8")
    if (file := model / "conda.yaml").exists():
        conda = yaml.safe_load(file.read_bytes())
        packages = [each for each in conda["dependencies"] if isinstance(each, str)]
        lines = [line for each in conda["dependencies"] if isinstance(each, dict) for line in each.get("pip") or ()]
        file.write_text(yaml.safe_dump(conda | {"dependencies": [*packages, {"pip": completed(lines)}]}))


def _choose_python(file: Path) -> None:
    """Let uv find the recorded Python; or, where that is not installed, any patch release of the same version."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or "~/.pyenv").expanduser()
    # pyenv's shims hide the versions that are not selected.
    folders = [*os.get_exec_path(), *map(str, sorted(pyenv.glob("versions/*/bin"))), str(Path(sys.base_prefix, "bin"))]
    with suppress(ImportError, FileNotFoundError):  # it may be on PATH instead
        folders.insert(0, str(Path(import_module("uv").find_uv_bin()).parent))
    os.environ["PATH"] = os.pathsep.join(folders)
    if file.exists():
        recorded = yaml.safe_load(file.read_bytes())
        python = str(recorded["python"])
        if subprocess.run(["uv", "python", "find", python], capture_output=True).returncode:
            file.write_text(yaml.safe_dump(recorded | {"python": ".".join(python.split(".")[:2])}), encoding="utf-8")
