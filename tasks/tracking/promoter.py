"""Rule on a challenger, carry the ruling out, and undo it. Call all of this under the model's promotion lock."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

from mlflow.entities.model_registry import ModelVersion

from fairness.config.schema import Config
from fairness.errors import InputError
from fairness.lifecycle.champion import config_of
from fairness.lifecycle.promotion import Ruling, check_limits, check_order, check_verdict, unmet_limits, weigh
from fairness.results.audit import winner_of
from tasks.orchestration.artifacts import publish_verdict, run_url
from tasks.orchestration.events import DECIDED, announce
from tasks.tracking import registry as tags
from tasks.tracking.audits import Audit, latest_audit
from tasks.tracking.champion import audit_of, comparison_for
from tasks.tracking.models import open_model
from tasks.tracking.registry import Registry, fitted


@dataclass(frozen=True)
class Request:
    """What the caller asks for, beyond the run."""

    trusted: Sequence[str] = ()
    data: str | None = None
    force: bool = False
    uncompared: bool = False


@dataclass(frozen=True)
class Promoter:
    registry: Registry
    confirm_lock: Callable[[], None]
    webhook_env: str | None

    def promote(self, audit: Audit, current: Config, request: Request) -> dict[str, Any]:
        """`current` holds the limits that are in force."""
        champion, versions = self.registry.champion(), self.registry.versions()
        if champion and champion.tags.get(tags.AUDIT_TAG) == audit.run_id:
            return self._decision(
                "unchanged", Ruling(("It is the champion already.",)), audit.run_id, champion, champion
            )
        ruling = self._rule(audit, current, request, champion, versions)
        version = next((each for each in versions if each.tags.get(tags.AUDIT_TAG) == audit.run_id), None)
        if version is None and audit.result["model_uri"]:
            version = self.registry.register(audit, "refused" if ruling.cause else "approved", fitted(ruling.reasons))
        decision = self._decision("refused" if ruling.cause else "promoted", ruling, audit.run_id, version, champion)
        if ruling.cause:
            self._refuse(decision)
        else:
            assert version is not None
            self.registry.crown(version, decision, self.confirm_lock)
            self.finish()
        return decision

    def roll_back(self, trusted: Sequence[str]) -> dict[str, Any]:
        name, champion = self.registry.name, self.registry.champion()
        if champion is None:
            raise InputError(f"{name!r} has no champion, so there is nothing to roll back. Check the name.")
        if (earlier := self.registry.predecessor(champion)) is None:
            raise InputError(
                f"Version {champion.version} of {name!r} has no earlier champion to go back to. To replace it, "
                "audit and promote another model."
            )
        open_model(self.registry.uri(earlier), trusted)  # never point the alias at a model that does not load
        ruling = Ruling((f"Version {champion.version} was rolled back, and version {earlier.version} restored.",))
        decision = self._decision("restored", ruling, earlier.tags.get(tags.AUDIT_TAG), earlier, champion)
        self.registry.crown(earlier, decision, self.confirm_lock)
        self.finish()
        return decision

    def finish(self) -> dict[str, Any] | None:
        """Record and announce the champion's pending decision: our own, or one whose process was killed."""
        champion = self.registry.champion()
        if champion is None or tags.PENDING_TAG not in champion.tags:
            return None
        decision: dict[str, Any] = json.loads(champion.tags[tags.PENDING_TAG])
        number, displaced = decision["version"], decision["previous_version"]
        if decision["decision"] == "restored":
            self.registry.tag(displaced, tags.ROLLED_BACK_TAG, "true")
            self.registry.record(displaced, decision | {"decision": "rolled_back"})
        elif displaced:
            self.registry.tag(number, tags.PREVIOUS_TAG, displaced)
        if tags.ROLLED_BACK_TAG in champion.tags:
            self.registry.untag(number, tags.ROLLED_BACK_TAG)
        self.registry.record(number, decision)
        self._announce(decision)
        self.registry.untag(number, tags.PENDING_TAG)
        return decision

    def _rule(
        self,
        audit: Audit,
        current: Config,
        request: Request,
        champion: ModelVersion | None,
        versions: Sequence[ModelVersion],
    ) -> Ruling:
        if refusal := check_verdict(audit.result) or check_limits(audit.result, current):
            return refusal
        reigning = champion and self._audit_if_known(champion)
        # A version that came from no audit is as old as its registration.
        is_older = champion and audit.started < (reigning.started if reigning else champion.creation_timestamp)
        out_of_order = check_order(
            str(champion.version) if champion and is_older else None, _rolled_back_as(audit, versions)
        )
        if out_of_order and not request.force:
            return out_of_order
        model = open_model(audit.result["model_uri"], request.trusted)  # nor promote a model that does not load
        comparison = None
        if champion:
            comparison = comparison_for(self.registry, champion, audit, model, request.trusted, request.data)
        ruling, notes = weigh(audit.result, comparison, request.uncompared), []
        if out_of_order and not ruling.cause:
            notes.append(f"It is {str(out_of_order.cause).replace('_', ' ')}, and promoted as --force asks.")
        if reigning and not ruling.cause and (loosened := unmet_limits(audit.result, config_of(reigning.result))):
            notes.append(f"Its audit does not show what the last champion's config required: {'; '.join(loosened)}.")
        if reigning and (old := reigning.result["data"]["source"]) != (new := audit.result["data"]["source"]):
            notes.append(f"It was audited on {new}, but the last champion on {old}; check which data is newer.")
        return replace(ruling, reasons=(*ruling.reasons, *notes))

    def _audit_if_known(self, version: ModelVersion) -> Audit | None:
        try:
            return audit_of(self.registry, version)
        except InputError:
            return None

    def _refuse(self, decision: Mapping[str, Any]) -> None:
        """The same refusal again is no news."""
        number = decision["version"]
        last = self.registry.history(number)[-1:] if number else []
        if not last or (last[0]["cause"], last[0]["reasons"]) != (decision["cause"], decision["reasons"]):
            self._announce(decision)
            if number:
                self.registry.record(number, decision)

    def _announce(self, decision: Mapping[str, Any]) -> None:
        payload = {key: value for key, value in decision.items() if key != "id"}
        announce(DECIDED[decision["decision"]], self.registry.name, payload, self.webhook_env, decision["id"])

    def _decision(
        self, what: str, ruling: Ruling, run_id: str | None, version: ModelVersion | None, champion: ModelVersion | None
    ) -> dict[str, Any]:
        return {
            "id": str(uuid4()),
            "name": self.registry.name,
            "decision": what,
            "cause": ruling.cause,
            "reasons": fitted(ruling.reasons),
            "version": version and str(version.version),
            "model_uri": version and self.registry.uri(version),
            "previous_version": champion and str(champion.version),
            "run_id": run_id,
            "decided": datetime.now(UTC).isoformat(timespec="seconds"),
        }


def recorded_webhook(registry: Registry, experiment: str) -> str | None:
    """For a command that has no config: the latest audit's, or else the champion's. Neither may stop a rollback."""
    with suppress(InputError):
        if named := config_of(latest_audit(registry.client, experiment).result).operations.webhook_env:
            return named
    with suppress(InputError):
        if champion := registry.champion():
            return config_of(audit_of(registry, champion).result).operations.webhook_env
    return None


def _rolled_back_as(audit: Audit, versions: Sequence[ModelVersion]) -> str | None:
    """By what it was trained from: the next audit of unchanged data makes the same model again."""
    key = audit.result.get("training_key", audit.run_id)
    same = [each for each in versions if each.tags.get(tags.TRAINING_TAG) == key and tags.ROLLED_BACK_TAG in each.tags]
    return str(same[0].version) if same else None


def publish_decision(kind: str, decision: Mapping[str, Any], audit: Audit) -> None:
    sentences = [f"{decision['decision'].upper()}: version {decision['version'] or 'none'}.", *decision["reasons"]]
    winner = winner_of(audit.result)
    url = run_url(audit.experiment, audit.run_id)
    publish_verdict(kind, decision["name"], sentences, {winner["name"]: winner["assessment"]}, url)
