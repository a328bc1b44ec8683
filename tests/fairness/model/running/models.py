"""MLflow models that bring code, and ways to watch their processes."""

import mlflow
import psutil

from fairness.model.original import Original, zipped

# Each cell of the column `do` is run in the model's process, and its value is that row's answer.
OBEDIENT = """
import ctypes, enum, os, signal, subprocess, sys, time
import numpy as np

class Grade(enum.Enum):
    GOOD = 1

class Model:
    def predict(self, frame):
        return np.array([eval(cell) for cell in frame["do"]], dtype=object)

def _load_pyfunc(path):
    return Model()
"""


def save_with_code(folder, source, requirements=(), **more):
    """Saves a pyfunc whose code is the module `scoring`, without importing that."""
    code = folder.with_name(f"{folder.name}-code") / "scoring.py"
    code.parent.mkdir()
    code.write_text(source)
    mlflow.pyfunc.save_model(
        folder, loader_module="scoring", code_paths=[str(code)], pip_requirements=list(requirements), **more
    )
    return folder


def original(folder, environment="shared", consent=True):
    return Original(zipped(folder), str(folder), consent, environment)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
