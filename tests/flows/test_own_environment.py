"""A model of scikit-learn 1.5, MLflow 2 and pandas 2, in the environment that MLflow builds for it from the index."""

import json
import os
import pickle
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import mlflow
import numpy as np
import pandas as pd
import psutil
import pytest
import yaml
from uv import find_uv_bin

from fairness import InputError
from fairness.model.running import environments
from tasks.system import progress
from tasks.tracking import models
from tasks.tracking.client import connect
from tests.fairness.model.running import frames
from tests.fairness.model.running.models import OBEDIENT, is_running, original, save_with_code
from tests.projects import SECRET, web_server
from tests.samples import loans
from tests.servers import BIN, HTTP, free_port, running, wait_for

pytestmark = pytest.mark.slow
OLD = ["mlflow-skinny==2.22.0", "scikit-learn==1.5.2", "pandas==2.2.3"]
NEW = loans(300, seed=8, start=500_000)
TRAINING = """
import sys, mlflow.sklearn, pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

rows, columns = pd.read_csv("earlier.csv"), ["skill", "club", "years", "job"]
encoder = make_column_transformer((OrdinalEncoder(), ["job"]), remainder="passthrough")
pipeline = make_pipeline(encoder, HistGradientBoostingClassifier(max_iter=40, max_depth=3))
pipeline.fit(rows[columns], rows.approved)
mlflow.sklearn.save_model(pipeline, "model", pip_requirements=sys.argv[1:])
print(pipeline.predict_proba(pd.read_csv("new.csv")[columns])[:, 1].tolist())
"""


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    """The team trains in an environment of its own, which is gone by the time of the audit."""
    folder, uv = tmp_path_factory.mktemp("team"), find_uv_bin()
    python = folder / "venv" / "bin" / "python"
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder / "venv"], check=True)
    subprocess.run([uv, "pip", "install", "--quiet", "--python", python, *OLD], check=True)
    for name, rows in {"earlier": loans(4000, seed=7), "new": NEW, "repaired": loans(6000)}.items():
        rows.to_csv(folder / f"{name}.csv", index=False)
    scores = subprocess.run([python, "-I", "-c", TRAINING, *OLD], cwd=folder, stdout=subprocess.PIPE, check=True).stdout
    shutil.rmtree(folder / "venv")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_ENV_ROOT", str(folder / "envs"))
        yield SimpleNamespace(folder=folder, model=folder / "model", scores=json.loads(scores))
    shutil.rmtree(folder / "envs", ignore_errors=True)


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_ENV_ROOT", str(tmp_path / "envs"))
    yield tmp_path / "envs"
    shutil.rmtree(tmp_path / "envs", ignore_errors=True)


@pytest.mark.usefixtures("without_plots")
def test_it_is_audited_repaired_promoted_and_served(team, home, evenhand, tmp_path):
    connect().create_registered_model("theirs")
    connect().create_model_version("theirs", team.model.as_uri())
    config, champion, port = tmp_path / "config.yaml", "models:/repaired@champion", free_port()
    init = ["init", team.folder / "repaired.csv", "--label", "approved", "--sensitive", "sex", "--out", config]
    run = evenhand(*init, "--uri", "models:/theirs/1")
    assert run.code == 2 and "--environment own" in run.err and "scikit-learn 1.5.2" in run.err
    run = evenhand(*init, "--uri", "models:/theirs/1", "--environment", "own")
    assert run.code == 0, run.err
    run = evenhand("audit", config, "--promote", "--out", tmp_path / "out")
    assert run.code == 0 and "Building" not in run.err, run.err
    result = json.loads((tmp_path / "out" / "result.json").read_text())
    assert (result["verdict"], result["selected"]) == ("pass", "frontier")

    run = evenhand("predict", champion, team.folder / "new.csv", "--out", tmp_path / "decided.csv")
    assert run.code == 0 and "Warning" not in run.err, run.err
    url, body = f"http://127.0.0.1:{port}", {"dataframe_records": NEW.to_dict("records"), "params": {"scores": True}}
    with running(
        [BIN / "evenhand", "endpoint", "repaired", "--port", port], tmp_path / "log", health=f"{url}/ping"
    ) as server:
        served = pd.DataFrame(HTTP.post(f"{url}/invocations", json=body).json()["predictions"])
        started = [child.pid for child in psutil.Process(server.pid).children()]
    np.testing.assert_allclose(served.score, team.scores, atol=1e-8)
    assert served.prediction.tolist() == pd.read_csv(tmp_path / "decided.csv").prediction.tolist()
    assert started and wait_for(lambda: not any(map(is_running, started)), "the model's process to end", 30)

    folder = mlflow.artifacts.download_artifacts(champion, dst_path=tmp_path / "ours")
    listed = Path(folder, "requirements.txt").read_text()
    assert "uv==" in listed and "skinny" not in listed and "1.5.2" not in listed
    script = (
        "import os, sys, mlflow, pandas as pd\n"
        "sys.path[:] = [entry for entry in sys.path if not os.path.isdir(os.path.join(entry, 'fairness'))]\n"
        "print(*mlflow.pyfunc.load_model(sys.argv[1]).predict(pd.read_csv(sys.argv[2])))\n"
        "assert 'library.zip' in sys.modules['fairness.model.store'].__file__"
    )
    decided = subprocess.check_output([sys.executable, "-c", script, folder, team.folder / "new.csv"], cwd=tmp_path)
    assert decided.decode().split() == served.prediction.tolist()
    assert len(list(team.folder.glob("envs/*/finished"))) == 1


def test_it_gets_each_column_as_its_own_pandas_makes_it_and_sees_nothing_of_ours(team, tmp_path, monkeypatch):
    checks = f"{OBEDIENT}\n{Path(frames.__file__).read_text()}\n" + (
        "from importlib.util import find_spec\n"
        "obey = Model.predict\n"
        "Model.predict = lambda self, frame: obey(self, frame) if 'do' in frame else echo(frame)\n"
        "echo = lambda frame: assert_same(frame, every_kind()) or frame[['single', 'text', 'blanks', 'decimal']]"
    )
    folder = save_with_code(tmp_path / "model", checks)
    for name in ("requirements.txt", "python_env.yaml", "conda.yaml"):
        shutil.copy(team.model / name, folder)
    (tmp_path / "tasks.py").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    model, frame = original(folder, "own"), frames.every_kind()
    for name, column in model.call("predict", frame).items():
        assert list(map(repr, column)) == list(map(repr, frame[name].to_numpy()))
    asked = ["pd.__version__", *(f"find_spec({name!r})" for name in ("fairness", "tasks", "prefect"))]
    assert model.call("predict", pd.DataFrame({"do": asked}))["0"].tolist() == ["2.2.3", None, None, None]


def test_nothing_is_built_without_consent(root, tmp_path):
    with pytest.raises(InputError, match="code would run"):
        original(save_with_code(tmp_path / "model", OBEDIENT), "own", consent=False).load()
    assert not root.exists()


def test_a_killed_build_is_done_again_once_with_what_a_call_needs(root, tmp_path, caplog):
    (tmp_path / "limits.txt").write_text("pandas==2.2.3")
    folder = save_with_code(tmp_path / "model", OBEDIENT, [OLD[0], f"-c {tmp_path / 'limits.txt'}"])
    recorded = yaml.safe_load((folder / "python_env.yaml").read_text())
    recorded["python"] = "{}.{}.99".format(*sys.version_info)  # a patch release that is not installed
    (folder / "python_env.yaml").write_text(yaml.safe_dump(recorded))
    model = original(folder, "own")
    (tmp_path / "model.pickle").write_bytes(pickle.dumps(model))
    script = "import pickle, sys; pickle.load(open(sys.argv[1], 'rb')).load()"
    # An index that takes the connection and never answers holds the build half way.
    with socket.create_server(("127.0.0.1", 0)) as index:
        stalled = {"UV_DEFAULT_INDEX": f"http://127.0.0.1:{index.getsockname()[1]}"}
        with running([sys.executable, "-c", script, tmp_path / "model.pickle"], tmp_path / "log", stalled) as owner:
            index.settimeout(120)
            with index.accept()[0]:
                started = [child.pid for child in psutil.Process(owner.pid).children(recursive=True)]
                owner.kill()
                wait_for(lambda: not any(map(is_running, started)), "the build to end", 20)
    assert "Building the environment" in (tmp_path / "log").read_text()
    assert list(root.glob("*/*/pyvenv.cfg")) and not list(root.glob("*/finished"))

    with ThreadPoolExecutor(2) as pool:
        [python] = set(pool.map(environments.python_for, [model.archive] * 2, ["one", "another"]))
    asked = pd.DataFrame({"do": ["sys.executable", "sys.modules['pandas'].__version__"]})
    caplog.clear()
    assert model.call("predict", asked)["0"].tolist() == [str(python), "2.2.3"]
    assert "Building" not in caplog.text


def test_a_failed_build_names_its_cause_and_no_secret(root, tmp_path, monkeypatch):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    shown = []
    monkeypatch.setattr(models, "listeners", [shown.append])
    monkeypatch.setattr(progress, "listeners", models.listeners)
    with web_server() as index:
        wheel = f"{index.url.replace('://', f'://me:{SECRET}@')}/theirs-1-py3-none-any.whl?signature={SECRET}"
        folder = save_with_code(tmp_path / "model", OBEDIENT, [f"theirs @ {wheel}"])
        with pytest.raises(InputError, match=r"cannot be built with uv.*theirs.*HTTP status") as raised:
            original(folder, "own").load()
    assert len(shown) == 1 and shown[0].startswith("Building the environment")
    assert SECRET not in str(raised.value) and not list(root.glob("*/"))
    monkeypatch.setenv("EVENHAND_ENV_MANAGER", "poetry")
    with pytest.raises(InputError, match="one of uv, virtualenv, conda"):
        original(folder, "own").load()
