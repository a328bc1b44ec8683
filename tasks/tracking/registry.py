"""A model's versions in the MLflow registry, the decisions recorded on them, and the champion alias."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from tasks.system.faults import best_effort
from tasks.tracking.audits import Audit
from tasks.tracking.client import all_pages

ALIAS = "champion"
AUDIT_TAG = "evenhand.audit_run_id"
TRAINING_TAG = "evenhand.training_key"
DECISION_TAG = "evenhand.decision"
REASONS_TAG = "evenhand.reasons"
HISTORY_TAG = "evenhand.history."
PREVIOUS_TAG = "evenhand.previous_champion"
ROLLED_BACK_TAG = "evenhand.rolled_back"
PENDING_TAG = "evenhand.pending"  # a decision that is yet to be announced
MOST_REASON_CHARACTERS = 3000  # a tag holds 5,000


def fitted(reasons: tuple[str, ...]) -> list[str]:
    """As many of the reasons as a tag has room for."""
    kept = [reason[:700] for reason in reasons]
    while len(json.dumps(kept, ensure_ascii=False)) > MOST_REASON_CHARACTERS:
        kept.pop()
    return kept


class Registry:
    """Change it only under the model's promotion lock: MLflow has no compare-and-swap."""

    def __init__(self, client: MlflowClient, name: str) -> None:
        self.client, self.name = client, name

    def champion(self) -> ModelVersion | None:
        try:
            number = self.client.get_registered_model(self.name).aliases.get(ALIAS)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None
        return None if number is None else self.client.get_model_version(self.name, str(number))

    def versions(self) -> list[ModelVersion]:
        search = partial(self.client.search_model_versions, f"name = '{self.name}'", max_results=1000)
        return sorted(all_pages(search), key=lambda version: int(version.version))

    def uri(self, version: ModelVersion) -> str:
        return f"models:/{self.name}/{version.version}"

    def register(self, audit: Audit, decision: str, reasons: list[str]) -> ModelVersion:
        """The version and its tags appear in one transaction."""
        tags = {
            AUDIT_TAG: audit.run_id,
            TRAINING_TAG: audit.result.get("training_key", audit.run_id),
            "evenhand.verdict": audit.result["verdict"],
            DECISION_TAG: decision,
            REASONS_TAG: " ".join(reasons),
        }
        try:
            self.client.create_registered_model(self.name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        uri = audit.result["model_uri"]
        try:  # an MLflow server refuses a logged model as the source unless its id is given too
            return self.client.create_model_version(
                self.name, uri, audit.run_id, tags, model_id=uri.removeprefix("models:/")
            )
        except BaseException:
            with best_effort():
                if not self.versions():
                    self.client.delete_registered_model(self.name)
            raise

    def crown(self, version: ModelVersion, decision: Mapping[str, Any], confirm_lock: Callable[[], None]) -> None:
        """The alias moves in one step, after the decision is safe on the version for whoever has to finish it."""
        self.tag(version.version, PENDING_TAG, json.dumps(decision, ensure_ascii=False))
        confirm_lock()
        self.client.set_registered_model_alias(self.name, ALIAS, str(version.version))

    def history(self, number: str) -> list[dict[str, Any]]:
        tags = self.client.get_model_version(self.name, str(number)).tags
        return [json.loads(tags[key]) for key in sorted(tags) if key.startswith(HISTORY_TAG)]

    def record(self, number: str, decision: Mapping[str, Any]) -> None:
        """Safe to repeat."""
        earlier = [each for each in self.history(number) if each["id"] != decision["id"]]
        self.tag(number, REASONS_TAG, " ".join(decision["reasons"]))
        self.tag(number, DECISION_TAG, decision["decision"])
        self.tag(number, f"{HISTORY_TAG}{len(earlier) + 1:04d}", json.dumps(decision, ensure_ascii=False))

    def tag(self, number: str, key: str, value: str) -> None:
        self.client.set_model_version_tag(self.name, str(number), key, value)

    def untag(self, number: str, key: str) -> None:
        self.client.delete_model_version_tag(self.name, str(number), key)

    def predecessor(self, champion: ModelVersion) -> ModelVersion | None:
        """The latest earlier champion that has not itself been rolled back."""
        versions = {str(version.version): version for version in self.versions()}
        versions.pop(str(champion.version), None)
        earlier = versions.pop(champion.tags.get(PREVIOUS_TAG, ""), None)
        while earlier is not None and ROLLED_BACK_TAG in earlier.tags:
            earlier = versions.pop(earlier.tags.get(PREVIOUS_TAG, ""), None)
        return earlier
