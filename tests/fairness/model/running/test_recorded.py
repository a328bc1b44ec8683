"""What a model was logged with, against what is installed here."""

from importlib.metadata import version

import mlflow
import pytest
import yaml
from sklearn.linear_model import LogisticRegression

from fairness.model.running.recorded import Recorded, pinned_as_here
from tests.fairness.model.running.models import original


@pytest.fixture
def saved(tmp_path):
    def save(name, requirements=None, seed=0, **more):
        model = LogisticRegression().fit([[0], [1 + seed]], [0, 1])
        mlflow.sklearn.save_model(
            model, tmp_path / name, pip_requirements=requirements, serialization_format="cloudpickle", **more
        )
        return tmp_path / name

    return save


def test_other_versions_are_found_in_pins_ranges_and_constraints(saved, tmp_path):
    (tmp_path / "limits.txt").write_text("scipy==1.0\nnever-installed==2")
    lines = ["scikit_learn==1.5.2", "numpy>=1", "pandas<2", "scipy", "their-library", "xgboost", "gone; os_name == 'x'"]
    folder = saved("model", [*lines, f"-c {tmp_path / 'limits.txt'}"])
    assert "-c constraints.txt" in (folder / "requirements.txt").read_text()
    assert original(folder).other_versions == {
        "scikit-learn": ("1.5.2", version("scikit-learn")),
        "pandas": ("<2", version("pandas")),
        "scipy": ("1.0", version("scipy")),
        "their-library": ("any version", None),
    }
    assert original(folder, "own").other_versions == {}


def test_its_python_and_the_scikit_learn_that_fitted_it_count_too(saved):
    folder = saved("model", [])
    assert original(folder).other_versions == {}
    record = yaml.safe_load((folder / "MLmodel").read_text())
    record["flavors"]["sklearn"]["sklearn_version"] = "1.7.2"
    record["flavors"]["python_function"]["python_version"] = "3.9.18"
    (folder / "MLmodel").write_text(yaml.safe_dump(record))
    logged_with = {name: logged for name, (logged, _) in original(folder).other_versions.items()}
    assert logged_with == {"scikit-learn": "1.7.2", "python": "3.9.18"}


def test_included_files_are_followed_and_what_is_here_is_pinned(saved):
    folder, private = saved("model", []), "private @ https://packages.example/private-1.tar.gz"
    (folder / "requirements.txt").write_text(f"-r more.txt  # why\nnumpy==1.0 \\\n --hash=sha256:0\n{private}\nw/a.whl")
    (folder / "more.txt").write_text("-r requirements.txt\npandas[excel]<2\ntheir-library==1")
    requirements = original(folder).requirements
    assert requirements == ["pandas[excel]<2", "their-library==1", "numpy==1.0", private, "w/a.whl"]
    here = {private, f"numpy=={version('numpy')}", f"pandas[excel]=={version('pandas')}"}
    assert set(pinned_as_here(requirements)) == here


def test_models_share_an_environment_only_if_all_that_it_installs_is_the_same(saved):
    def key(name, requirements, seed=0, wheel=b"1"):
        folder = saved(name, requirements, seed)
        (folder / "theirs-1-py3-none-any.whl").write_bytes(wheel)
        return Recorded(original(folder).archive).environment_key

    lines = ["numpy==1.26.4", "./theirs-1-py3-none-any.whl"]
    assert key("first", lines) == key("refitted", lines, seed=1)
    assert len({key("a", lines), key("b", lines, wheel=b"2"), key("c", ["numpy==2.0.0", lines[1]])}) == 3


def test_a_plain_model_needs_neither_a_process_nor_conda(saved):
    plain = Recorded(original(saved("plain", [])).archive)
    assert not plain.brings_code and not plain.needs_conda
    listed = {"dependencies": ["python=3.10", "python-graphviz", "pip", {"pip": ["mlflow"]}]}
    assert Recorded(original(saved("conda", conda_env=listed)).archive).needs_conda
