"""The registry, for a user who may edit it but delete nothing."""

import pytest
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from flows.promote import promote, rollback

pytestmark = pytest.mark.usefixtures("without_plots")


def test_promotion_and_rollback_delete_no_tag_that_they_may_not(project, webhook, monkeypatch):
    def refuse(*_):
        raise MlflowException("API request to endpoint failed with error code 403 != 200. Permission denied")

    monkeypatch.setattr(MlflowClient, "delete_model_version_tag", refuse)
    first, second = project.promoted(), project.promoted(seed=1)
    assert rollback(project.name)["run_id"] == first["run_id"] == project.champion()
    assert promote(project.name, force=True)["run_id"] == second["run_id"] == project.champion()
    assert promote(project.name)["decision"] == "unchanged"
    assert [post["decision"] for post in webhook.posts] == ["promoted", "promoted", "restored", "promoted"]
