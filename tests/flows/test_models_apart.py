"""Two versions whose code has a module of one name, in the comparison, the endpoint and a rollback."""

import gc
import weakref
from importlib.metadata import version
from pathlib import Path

import mlflow
import pytest
from mlflow.models import infer_signature
from sklearn.linear_model import LogisticRegression
from starlette.testclient import TestClient

from tasks.endpoint import ChampionFollower, scoring_app
from tasks.system.progress import listeners
from tasks.tracking.models import open_model
from tests.fairness.model.running.models import save_with_code
from tests.projects import fair_loans

pytestmark = pytest.mark.usefixtures("without_plots")
NEW = fair_loans(200, seed=5)[["skill", "interview"]].query("skill * interview != 0")  # no ties
SCORING = """
import numpy as np

class Model:
    def predict(self, frame):
        return 1 / (1 + np.exp(-2 * frame[{!r}].to_numpy()))

def _load_pyfunc(path):
    return Model()
"""


def test_each_version_runs_its_own_code(project, tmp_path):
    from flows.promote import promote, rollback

    trust = []
    for column in ("interview", "skill"):
        trust.append(str(save_with_code(tmp_path / column, SCORING.format(column), signature=infer_signature(NEW))))
    rough, good = ({"kind": "gradient_boosting", "uri": uri, "trusted_types": trust} for uri in trust)
    assert promote(project.name, project.audit(model=rough)["run_id"], trust=trust)["decision"] == "promoted"
    follower = ChampionFollower(project.name, (), print)
    client = TestClient(scoring_app(follower, 10**7))

    def assert_decides_by(column):
        follower.refresh()
        assert follower.problem is None
        answer = client.post("/invocations", json={"dataframe_records": NEW.to_dict("records")}).json()
        assert [each == "yes" for each in answer["predictions"]] == (NEW[column] > 0).tolist()

    assert_decides_by("interview")
    result = project.audit(model=good)
    assert result["champion"]["challenger_score"] > result["champion"]["champion_score"] + 0.05
    assert promote(project.name, result["run_id"], trust=trust)["decision"] == "promoted"
    assert_decides_by("skill")
    rollback(project.name, trust=trust)
    replaced = weakref.ref(follower.serving.model.original)
    gc.disable()  # its process ends when it is dropped, which must not wait for a collection
    try:
        assert_decides_by("interview")
        assert replaced() is None
    finally:
        gc.enable()


def test_it_is_logged_with_the_versions_of_its_audit_and_warns_of_others(project, tmp_path, monkeypatch):
    rows, theirs, said = fair_loans(seed=7), tmp_path / "theirs", []
    (tmp_path / "limits.txt").write_text("joblib==1.0")
    lines = ["scikit-learn==1.7.2", "joblib", "their-library==1", f"-c {tmp_path / 'limits.txt'}"]
    with monkeypatch.context() as earlier:
        earlier.setattr("sklearn.base.__version__", "1.7.2")
        fitted = LogisticRegression().fit(rows[["skill"]], rows.approved)
        mlflow.sklearn.save_model(fitted, theirs, pip_requirements=lines, serialization_format="cloudpickle")
    result = project.audit(model={"kind": "gradient_boosting", "uri": str(theirs)})
    ours = Path(mlflow.artifacts.download_artifacts(result["model_uri"], dst_path=tmp_path / "ours"))
    listed = (ours / "requirements.txt").read_text().splitlines()
    assert listed == [f"{name}=={version(name)}" for name in (line.partition("==")[0] for line in listed)]
    assert f"joblib=={version('joblib')}" in listed

    listeners.append(said.append)
    try:
        open_model(str(ours), [str(theirs)])
        (ours / "requirements.txt").write_text("joblib==1.1")
        open_model(str(ours), [str(theirs)])
    finally:
        listeners.pop()
    logged, audited = said
    assert "logged with scikit-learn 1.7.2" in logged and "model.environment: own" in logged
    assert "records joblib 1.1" in audited and "audited" in audited
