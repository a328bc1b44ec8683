"""What MLflow takes from its surroundings: the working folder, the active experiment, and absolute paths."""

import mlflow
import pytest

from tests.projects import SECRET, Project, files_with

pytestmark = pytest.mark.usefixtures("without_plots")


def test_the_working_folder_and_the_callers_experiment_are_left_alone(home, tmp_path, monkeypatch):
    project = Project(tmp_path)
    project.name = "Default"  # MLflow's own experiment, whose files would go to ./mlruns
    for name in ("pyproject.toml", "uv.lock"):
        (tmp_path / name).write_text(f"# {SECRET}\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mlflow.tracking.fluent._active_experiment_id", None)  # to be put back afterwards
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{home}/mlflow.db")
        mlflow.set_tracking_uri(f"sqlite:///{home}/mlflow.db")
        theirs = mlflow.set_experiment("theirs").experiment_id
    with mlflow.start_run() as their_run:
        result = project.audit()
        assert mlflow.active_run().info.run_id == their_run.info.run_id
    assert not project.client.search_logged_models([theirs])
    assert project.client.get_logged_model(result["model_uri"].removeprefix("models:/")).status == "READY"
    assert list(home.rglob("MLmodel")) and list(home.rglob("result.json")) and not (tmp_path / "mlruns").exists()
    assert not files_with(SECRET, home)


def test_a_moved_home_goes_on_where_it_is_now(project, champion, home, evenhand, tmp_path, monkeypatch):
    moved = home.rename(tmp_path / "moved home")
    monkeypatch.setenv("EVENHAND_HOME", str(moved))
    second = project.promoted(seed=1)
    assert second["champion"]["problem"] is None
    assert evenhand("rollback", project.name).code == 0 and project.champion() == champion["run_id"]
    assert not home.exists()
