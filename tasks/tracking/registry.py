"""A model's versions in the MLflow registry, the decisions recorded on them, and the champion alias."""

import json
from collections.abc import Callable, Sequence
from functools import partial

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from fairness.config.schema import CardConfig
from fairness.errors import InputError
from fairness.report.card import ModelCard, fitted_markdown, model_card
from fairness.results.promotion import Promotion
from tasks.system.faults import best_effort
from tasks.tracking.audits import Audit, load_audit
from tasks.tracking.client import all_pages, read_artifact

ALIAS = "champion"
AUDIT_TAG = "evenhand.audit_run_id"
TRAINING_TAG = "evenhand.training_key"
DECISION_TAG = "evenhand.decision"
REASONS_TAG = "evenhand.reasons"
HISTORY_TAG = "evenhand.history."
PREVIOUS_TAG = "evenhand.previous_champion"
ROLLED_BACK_TAG = "evenhand.rolled_back"
PENDING_TAG = "evenhand.pending"  # a decision that is yet to be announced
CARD_FILE = "card.json"
MAX_REASON_CHARACTERS = 3000  # a tag holds 5,000
MAX_DESCRIPTION_CHARACTERS = 5000


def truncate_reasons(reasons: Sequence[str]) -> list[str]:
    """Return as many of the reasons as a tag has room for."""
    kept = [reason[:700] for reason in reasons]
    while len(json.dumps(kept, ensure_ascii=False)) > MAX_REASON_CHARACTERS:
        kept.pop()
    return kept


class Registry:
    """One registered model. Change it only under its promotion lock: MLflow has no compare-and-swap."""

    def __init__(self, client: MlflowClient, name: str) -> None:
        self.client, self.name = client, name

    def champion(self) -> ModelVersion | None:
        """Return the version that holds the champion alias, if any does."""
        try:
            number = self.client.get_registered_model(self.name).aliases.get(ALIAS)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None
        return None if number is None else self.client.get_model_version(self.name, str(number))

    def versions(self) -> list[ModelVersion]:
        """Return all versions, oldest first."""
        search = partial(self.client.search_model_versions, f"name = '{self.name}'", max_results=1000)
        return sorted(all_pages(search), key=lambda version: int(version.version))

    def uri(self, version: ModelVersion) -> str:
        """Return the URI that names a version by its number."""
        return f"models:/{self.name}/{version.version}"

    def version_from(self, audit: Audit) -> ModelVersion | None:
        """Return the version that is the winner of this audit, if it was registered."""
        return next((version for version in self.versions() if self.comes_from(version, audit)), None)

    def comes_from(self, version: ModelVersion, audit: Audit) -> bool:
        """Say whether a version is the winner of this audit."""
        return bool(version.tags.get(AUDIT_TAG) == audit.run_id)

    def audit_of(self, version: ModelVersion) -> Audit:
        """Load the audit that made a version."""
        if AUDIT_TAG not in version.tags:
            raise InputError(f"Version {version.version} of {self.name!r} does not come from an Evenhand audit.")
        return load_audit(self.client, version.tags[AUDIT_TAG])

    def rolled_back_as(self, audit: Audit) -> str | None:
        """Return the number of a version that was rolled back and had the audit's data, config and code."""
        key = audit.result.training_key or audit.run_id
        for version in self.versions():
            if version.tags.get(TRAINING_TAG) == key and version.tags.get(ROLLED_BACK_TAG):
                return str(version.version)
        return None

    def register(self, audit: Audit, decision: str, reasons: list[str]) -> ModelVersion:
        """Register an audit's winner as a new version. The version and its tags appear in one transaction."""
        tags = {
            AUDIT_TAG: audit.run_id,
            TRAINING_TAG: audit.result.training_key or audit.run_id,
            "evenhand.verdict": audit.result.verdict,
            DECISION_TAG: decision,
            REASONS_TAG: " ".join(reasons),
        }
        try:
            self.client.create_registered_model(self.name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        uri = str(audit.result.model_uri)
        try:  # an MLflow server refuses a logged model as the source unless its id is given too
            return self.client.create_model_version(
                self.name, uri, audit.run_id, tags, model_id=uri.removeprefix("models:/")
            )
        except BaseException:
            with best_effort():
                if not self.versions():
                    self.client.delete_registered_model(self.name)
            raise

    def set_champion(self, version: ModelVersion, decision: Promotion, confirm_lock: Callable[[], None]) -> None:
        """Move the alias in one step, after the decision is safe on the version for whoever has to finish it."""
        self.tag(version.version, PENDING_TAG, json.dumps(decision.to_dict(), ensure_ascii=False))
        confirm_lock()
        self.client.set_registered_model_alias(self.name, ALIAS, str(version.version))

    def history(self, number: str) -> list[Promotion]:
        """Return every decision about a version, oldest first."""
        tags = self.client.get_model_version(self.name, str(number)).tags
        return [Promotion.model_validate_json(tags[key]) for key in sorted(tags) if key.startswith(HISTORY_TAG)]

    def record(self, number: str, decision: Promotion) -> None:
        """Make a decision a version's standing, and add it to its history. It is safe to repeat."""
        self.tag(number, REASONS_TAG, " ".join(decision.reasons))
        self.tag(number, DECISION_TAG, decision.decision)
        self.add_to_history(number, decision)

    def write_card(self, number: str, stated: CardConfig | None) -> None:
        """Make the model card a version's description. What was `stated` replaces the words of its audit's config."""
        audit = self.audit_of(self.client.get_model_version(self.name, str(number)))
        if stated is not None:
            self.client.log_text(audit.run_id, stated.model_dump_json(), CARD_FILE)
        card = fitted_markdown(self.card(audit, self.history(number)), MAX_DESCRIPTION_CHARACTERS)
        self.client.update_model_version(self.name, str(number), card)

    def card(self, audit: Audit, decisions: Sequence[Promotion]) -> ModelCard:
        """Return the card of an audit's winner, in the words of the last config that it was ruled on under."""
        content = read_artifact(self.client, audit.run_id, CARD_FILE)
        stated = CardConfig.model_validate_json(content) if content else None
        return model_card(audit.result, stated, decisions)

    def add_to_history(self, number: str, decision: Promotion) -> None:
        """Add an entry to a version's history, and leave its standing as it is."""
        earlier = [each for each in self.history(number) if each.id != decision.id]
        self.tag(number, f"{HISTORY_TAG}{len(earlier) + 1:04d}", json.dumps(decision.to_dict(), ensure_ascii=False))

    def tag(self, number: str, key: str, value: str) -> None:
        """Set a tag of a version."""
        self.client.set_model_version_tag(self.name, str(number), key, value)

    def untag(self, number: str, key: str) -> None:
        """Delete a tag of a version, or else empty it: deleting takes more than MLflow's EDIT right."""
        try:
            self.client.delete_model_version_tag(self.name, str(number), key)
        except MlflowException as error:
            if error.get_http_status_code() != 403 and "error code 403" not in str(error):
                raise
            self.tag(number, key, "")

    def predecessor(self, champion: ModelVersion) -> ModelVersion | None:
        """Return the latest earlier champion that has not itself been rolled back."""
        versions = {str(version.version): version for version in self.versions()}
        versions.pop(str(champion.version), None)
        earlier = versions.pop(champion.tags.get(PREVIOUS_TAG, ""), None)
        while earlier is not None and earlier.tags.get(ROLLED_BACK_TAG):
            earlier = versions.pop(earlier.tags.get(PREVIOUS_TAG, ""), None)
        return earlier
