"""A model that is found without MLflow is the one that MLflow finds."""

import shutil
import subprocess
import sys
from pathlib import Path

import mlflow
import pytest

from tasks.tracking.client import connect
from tasks.tracking.local_models import local_folder
from tests.frozen.test_stores import NAME, unpack

CHAMPION = f"models:/{NAME}@champion"


@pytest.fixture
def client(tmp_path, monkeypatch):
    unpack(tmp_path, made_in=tmp_path)
    monkeypatch.setenv("EVENHAND_HOME", str(tmp_path / "home"))
    return connect()


def test_it_follows_the_registry(client):
    for number in "123":
        client.set_registered_model_alias(NAME, "champion", number)
        uris = CHAMPION, f"models:/{NAME}/{number}", client.get_model_version(NAME, number).source
        for uri in uris:
            assert local_folder(uri) == Path(mlflow.artifacts.download_artifacts(uri))
    client.delete_model_version(NAME, "3")
    client.delete_logged_model(uris[2].removeprefix("models:/"))
    for uri in (*uris, f"models:/{NAME}@other", f"models:/{NAME}/latest", f"models:/{NAME.upper()}/1"):
        assert local_folder(uri) is None


@pytest.mark.parametrize("variable", ["MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "MLFLOW_WORKSPACE"])
def test_another_store_is_left_to_mlflow(client, monkeypatch, variable):
    assert local_folder(CHAMPION)
    monkeypatch.setenv(variable, "elsewhere")
    assert local_folder(CHAMPION) is None


def test_a_copied_home_never_gives_the_originals_model(client, tmp_path, monkeypatch):
    copy = shutil.copytree(tmp_path / "home", tmp_path / "a copy")
    monkeypatch.setenv("EVENHAND_HOME", str(copy))
    assert local_folder(CHAMPION) is None
    connect()
    assert local_folder(CHAMPION).is_relative_to(copy)


@pytest.mark.slow
def test_predict_imports_none_of_the_frameworks(client, tmp_path):
    script = "import sys; from flows.cli import main; assert main(sys.argv[1:]) == 0; print(*sys.modules)"
    arguments = ["predict", CHAMPION, tmp_path / "batch.csv.gz", "--out", tmp_path / "p.csv"]
    imported = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True).split()
    assert "skops" in imported and not {"mlflow", "prefect", "great_expectations", "matplotlib"} & set(imported)
