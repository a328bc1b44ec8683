"""Carry out a decision about the champion, so that a kill at any moment leaves it completable."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from uuid import uuid4

from mlflow.entities.model_registry import ModelVersion

from fairness.config.schema import CardConfig
from fairness.errors import InputError
from fairness.lifecycle.promotion import Ruling
from fairness.results.promotion import Outcome, Promotion
from tasks.orchestration.events import DECIDED, announce
from tasks.tracking import registry as tags
from tasks.tracking.audits import Audit, latest_audit
from tasks.tracking.models import open_model
from tasks.tracking.registry import Registry, fitted

MOST_NAME_CHARACTERS, MOST_NOTE_CHARACTERS = 200, 1000  # a decision has to fit in one tag


@dataclass(frozen=True)
class SignOff:
    """Who decides about the champion and why, in their own words; or that nobody was asked."""

    by: str | None = None
    note: str | None = None
    automatic: bool = False

    def __post_init__(self) -> None:
        for flag, text, most in (("--by", self.by, MOST_NAME_CHARACTERS), ("--note", self.note, MOST_NOTE_CHARACTERS)):
            if text is not None and not text.strip():
                raise InputError(f"{flag} is empty. Fill it in, or leave it out.")
            if text and not "".join(text.split()).isprintable():
                raise InputError(f"{flag} holds control characters. Give plain text.")
            if len(json.dumps(text, ensure_ascii=False)) - len('""') > most:
                raise InputError(f"{flag} is longer than {most:,} characters. Shorten it, or point to a document.")


@dataclass(frozen=True)
class Promoter:
    """Moves one model's champion alias. It is valid while the model's promotion lock is held."""

    registry: Registry
    experiment: str
    confirm_lock: Callable[[], None]
    webhook_env: str | None
    sign_off: SignOff = field(default_factory=SignOff)
    card: CardConfig | None = None  # for the model card, in place of the audit's own

    def apply(self, audit: Audit, ruling: Ruling) -> Promotion:
        """Register the audit's winner, and promote it or record its refusal."""
        registry = self.registry
        champion = registry.champion()
        if champion and registry.comes_from(champion, audit):
            decision = self._decision("unchanged", ruling, audit.run_id, champion, champion)
            if decision.by or decision.note:  # someone signs for what was promoted automatically
                registry.add_to_history(champion.version, decision)
                self._write_card(champion.version)
            return decision
        version = next((each for each in registry.versions() if registry.comes_from(each, audit)), None)
        if version is None and audit.result.model_uri:
            version = registry.register(audit, "refused" if ruling.cause else "approved", fitted(ruling.reasons))
        decision = self._decision("refused" if ruling.cause else "promoted", ruling, audit.run_id, version, champion)
        if ruling.cause:
            self._refuse(decision)
        else:
            assert version is not None
            registry.set_champion(version, decision, self.confirm_lock)
            self.finish()
        return decision

    def roll_back(self, trusted: Sequence[str]) -> Promotion:
        """Restore the champion's predecessor, which may hold the `trusted` types."""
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
        self.registry.set_champion(earlier, decision, self.confirm_lock)
        self.finish()
        return decision

    def finish(self) -> Promotion | None:
        """Record and announce the champion's pending decision: our own, or one whose process was killed."""
        champion = self.registry.champion()
        if champion is None or not champion.tags.get(tags.PENDING_TAG):
            return None
        decision = Promotion.model_validate_json(champion.tags[tags.PENDING_TAG])
        number, displaced = str(decision.version), decision.previous_version
        if displaced and decision.decision == "restored":
            self.registry.tag(displaced, tags.ROLLED_BACK_TAG, "true")
            self.registry.record(displaced, decision.but(decision="rolled_back"))
            self._write_card(displaced)
        elif displaced:
            self.registry.tag(number, tags.PREVIOUS_TAG, displaced)
        if champion.tags.get(tags.ROLLED_BACK_TAG):
            self.registry.untag(number, tags.ROLLED_BACK_TAG)
        self.registry.record(number, decision)
        self._write_card(number)
        self._announce(decision)
        self.registry.untag(number, tags.PENDING_TAG)
        return decision

    def _refuse(self, decision: Promotion) -> None:
        """The same refusal again is no news."""
        history = self.registry.history(decision.version) if decision.version else []
        gist = {"cause", "reasons", "by", "note"}
        if history and history[-1].model_dump(include=gist) == decision.model_dump(include=gist):
            return
        self._announce(decision)
        if decision.version:
            self.registry.record(decision.version, decision)
            self._write_card(decision.version)

    def _write_card(self, number: str) -> None:
        """A version whose audit is lost keeps the card that it has."""
        with suppress(InputError):
            self.registry.write_card(number, self.card)

    def _announce(self, decision: Promotion) -> None:
        payload = decision.model_dump(mode="json", exclude={"id"})
        announce(DECIDED[decision.decision], self.registry.name, payload, self.webhook_env, decision.id)

    def _decision(
        self,
        outcome: Outcome,
        ruling: Ruling,
        run_id: str | None,
        version: ModelVersion | None,
        champion: ModelVersion | None,
    ) -> Promotion:
        return Promotion(
            id=str(uuid4()),
            name=self.registry.name,
            decision=outcome,
            cause=ruling.cause,
            reasons=fitted(ruling.reasons),
            version=str(version.version) if version else None,
            model_uri=self.registry.uri(version) if version else None,
            previous_version=str(champion.version) if champion else None,
            run_id=run_id,
            decided=datetime.now(UTC).isoformat(timespec="seconds"),
            by=self.sign_off.by,
            note=self.sign_off.note,
            automatic=self.sign_off.automatic,
        )


def recorded_webhook(registry: Registry, experiment: str) -> str | None:
    """Return the webhook's variable for a command that has no config: the latest audit's, or else the champion's.

    An audit that cannot be read must not stop a rollback.
    """
    with suppress(InputError):
        if named := latest_audit(registry.client, experiment).result.settings.operations.webhook_env:
            return named
    with suppress(InputError):
        if champion := registry.champion():
            return registry.audit_of(champion).result.settings.operations.webhook_env
    return None
