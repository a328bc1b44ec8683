"""The promote stage: rule on a challenger, move the champion alias, and move it back.

Call these tasks inside `promotion_lock`, since MLflow's registry has no compare-and-swap. A kill at any moment leaves
a decision that the next promotion or rollback completes.

What opens a model is imported late: it takes seconds, and many rulings need no model.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from uuid import uuid4

from mlflow.entities.model_registry import ModelVersion

from fairness.config.schema import CardConfig, Config
from fairness.data.reading import describe_source
from fairness.errors import InputError
from fairness.promotion.columns import check_columns
from fairness.promotion.provenance import why_older
from fairness.promotion.rules import Ruling, check_limits, check_order, check_verdict, weigh, with_caveats
from fairness.results.promotion import Outcome, Promotion
from fairness.results.reasons import reason
from tasks.orchestration.events import DECIDED, announce, is_unattended
from tasks.orchestration.flow_runs import publish_link, publish_verdict, run_url
from tasks.stage import stage
from tasks.system.faults import best_effort, plain_faults
from tasks.system.imports import preload
from tasks.tracking.audits import Audit, chosen_audit, data_age, known_experiment, latest_audit, load_audit
from tasks.tracking.client import connect
from tasks.tracking.registry import AUDIT_TAG, PENDING_TAG, PREVIOUS_TAG, ROLLED_BACK_TAG, Registry, truncate_reasons
from tasks.tracking.runs import model_lock

MAX_NAME_CHARACTERS, MAX_NOTE_CHARACTERS = 200, 1000  # a decision has to fit in one tag


@dataclass(frozen=True)
class SignOff:
    """Who decides about the champion and why, in their own words; or that nobody was asked."""

    by: str | None = None
    note: str | None = None
    automatic: bool = False

    def __post_init__(self) -> None:
        for flag, text, most in (("--by", self.by, MAX_NAME_CHARACTERS), ("--note", self.note, MAX_NOTE_CHARACTERS)):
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
        version = registry.version_from(audit)
        if version is None and audit.result.model_uri:
            version = registry.register(
                audit, "refused" if ruling.cause else "approved", truncate_reasons(ruling.reasons)
            )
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
        from tasks.decide import columns_added
        from tasks.tracking.models import open_model

        name, champion = self.registry.name, self.registry.champion()
        if champion is None:
            raise InputError(f"{name!r} has no champion, so there is nothing to roll back. Check the name.")
        if (earlier := self.registry.predecessor(champion)) is None:
            raise InputError(
                f"Version {champion.version} of {name!r} has no earlier champion to go back to. To replace it, "
                "audit and promote another model."
            )
        model = open_model(self.registry.uri(earlier), trusted)  # never point the alias at a model that does not load
        grounds = [reason("restored", version=str(champion.version), earlier=str(earlier.version))]
        with best_effort():  # nothing about the version that is leaving may stop a rollback
            if added := columns_added(self.registry, champion, model):
                grounds.append(reason("new_columns", columns=added, version=str(champion.version)))
        decision = self._decision("restored", Ruling(grounds), earlier.tags.get(AUDIT_TAG), earlier, champion)
        self.registry.set_champion(earlier, decision, self.confirm_lock)
        self.finish()
        return decision

    def finish(self) -> Promotion | None:
        """Record and announce the champion's pending decision: our own, or one whose process was killed."""
        champion = self.registry.champion()
        if champion is None or not champion.tags.get(PENDING_TAG):
            return None
        decision = Promotion.model_validate_json(champion.tags[PENDING_TAG])
        number, displaced = str(decision.version), decision.previous_version
        if displaced and decision.decision == "restored":
            self.registry.tag(displaced, ROLLED_BACK_TAG, "true")
            self.registry.record(displaced, decision.but(decision="rolled_back"))
            self._write_card(displaced)
        elif displaced:
            self.registry.tag(number, PREVIOUS_TAG, displaced)
        if champion.tags.get(ROLLED_BACK_TAG):
            self.registry.untag(number, ROLLED_BACK_TAG)
        self.registry.record(number, decision)
        self._write_card(number)
        self._announce(decision)
        self.registry.untag(number, PENDING_TAG)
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
        reasons = truncate_reasons(ruling.reasons)
        return Promotion(
            id=str(uuid4()),
            name=self.registry.name,
            decision=outcome,
            cause=ruling.cause,
            reasons=reasons,
            codes=ruling.codes[: len(reasons)],
            version=str(version.version) if version else None,
            model_uri=self.registry.uri(version) if version else None,
            previous_version=str(champion.version) if champion else None,
            run_id=run_id,
            decided=datetime.now(UTC).isoformat(timespec="seconds"),
            by=self.sign_off.by,
            note=self.sign_off.note,
            automatic=self.sign_off.automatic,
        )


def _recorded_webhook(registry: Registry, experiment: str) -> str | None:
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


@dataclass(frozen=True)
class PromotionOptions:
    """What a caller may ask of a promotion. None of it overrides a verdict.

    Parameters
    ----------
    data
        A copy of the audited data, if it is needed for a comparison and has moved.
    force
        Promote a model that is older than the champion, was trained on older data, or was rolled back; and,
        unless the promotion is automatic, one that needs columns that the champion does not.
    uncompared
        Promote a model that cannot be compared soundly with the champion.
    trust
        Further types that the models may hold.
    """

    data: str | None = None
    force: bool = False
    uncompared: bool = False
    trust: Sequence[str] = ()


@contextmanager
def promotion_lock(name: str, config: Config | None = None, sign_off: SignOff | None = None) -> Iterator[Promoter]:
    """Wait until nobody else is moving the champion of `name`, and yield the `Promoter` that the tasks here take.

    The webhook is that of `config`, or else the one recorded with the model's audits. `sign_off` says who
    decides and why.
    """
    with plain_faults():
        client = connect(create=False)
        experiment = known_experiment(client, name)
        with model_lock(client, experiment, name, "promotion") as confirm_lock:
            registry = Registry(client, name)
            webhook_env = config.operations.webhook_env if config else _recorded_webhook(registry, experiment)
            sign_off = sign_off or SignOff(automatic=is_unattended())
            yield Promoter(registry, experiment, confirm_lock, webhook_env, sign_off, config.card if config else None)


@stage("Finding the audit")
def find_audit(promoter: Promoter, run_id: str | None = None) -> Audit:
    """Load the finished audit with this id or its first characters, or else the latest, whatever its verdict."""
    client, experiment = promoter.registry.client, promoter.experiment
    audit = latest_audit(client, experiment) if run_id is None else chosen_audit(client, experiment, run_id)
    publish_link(experiment, audit.run_id)
    return audit


@stage("Judging the challenger")
def judge_challenger(
    promoter: Promoter, audit: Audit, config: Config | None = None, options: PromotionOptions | None = None
) -> Ruling:
    """Apply the rules of promotion to an audit's winner, once any interrupted decision has been completed.

    The limits in force are those of `config`, or else of the model's latest audit.
    """
    promoter.finish()
    registry, result, options = promoter.registry, audit.result, options or PromotionOptions()
    champion = registry.champion()
    if champion and registry.comes_from(champion, audit):
        return Ruling([reason("already_champion")])
    in_force = config or latest_audit(registry.client, promoter.experiment).result.settings
    if refusal := check_verdict(result) or check_limits(result, in_force):
        return refusal
    champion_audit = _audit_if_known(registry, champion)
    older_than, older_data = _newer_version(audit, champion, champion_audit), None
    if champion_audit:
        older_data = why_older(data_age(registry.client, audit), data_age(registry.client, champion_audit))
    out_of_order = check_order(older_than, registry.rolled_back_as(audit), older_data)
    if out_of_order and not options.force:
        return out_of_order
    preload("tasks.repeat")
    from tasks.decide import columns_added, comparison_for
    from tasks.repeat import rolled_back_equivalent
    from tasks.tracking.models import open_model, trusted_types

    trusted = trusted_types(config.model if config else None, options.trust)
    model = open_model(str(result.model_uri), trusted)  # a model that does not load is never promoted
    source = options.data
    if not source and config and describe_source(config.data.path) == result.data.source:
        source = config.data.path  # with the credentials that the record lacks
    out_of_order = out_of_order or check_order(None, rolled_back_equivalent(registry, audit, model, trusted, source))
    if out_of_order and not options.force:
        return out_of_order
    comparison = comparison_for(registry, champion, result, model, trusted, source) if champion else None
    ruling = weigh(result, comparison, options.uncompared)
    if champion and not ruling.cause:
        by_a_person = options.force and not promoter.sign_off.automatic
        ruling = check_columns(ruling, columns_added(registry, champion, model), str(champion.version), by_a_person)
    return with_caveats(ruling, result, champion_audit.result if champion_audit else None, out_of_order)


@stage("Recording the decision")
def apply_ruling(promoter: Promoter, audit: Audit, ruling: Ruling) -> Promotion:
    """Register the audit's winner, make it the champion unless `ruling` refuses it, and announce the decision."""
    return promoter.apply(audit, ruling)


@stage("Restoring the previous champion")
def restore_previous(promoter: Promoter, trust: Sequence[str] = ()) -> Promotion:
    """Move the alias back to the champion before the present one.

    A rollback that was cut short is completed instead: running it again must not go back a second step.
    """
    from tasks.tracking.models import trusted_types

    pending = promoter.finish()
    if pending and pending.decision == "restored":
        return pending
    return promoter.roll_back(trusted_types(named=trust))


@stage("Publishing the decision")
def publish_decision(promoter: Promoter, decision: Promotion, audit: Audit | None = None) -> None:
    """Show a decision and its model's findings in Prefect's UI. Without `audit`, it is loaded from MLflow."""
    audit = audit or load_audit(promoter.registry.client, str(decision.run_id))
    kind = "rollback" if decision.decision == "restored" else "promotion"
    sentences = [f"{decision.decision.upper()}: version {decision.version or 'none'}.", *decision.reasons]
    winner, url = audit.result.winner, run_url(audit.experiment, audit.run_id)
    publish_verdict(kind, decision.name, sentences, {winner.name: winner.assessment}, url)


def _audit_if_known(registry: Registry, version: ModelVersion | None) -> Audit | None:
    try:
        return registry.audit_of(version) if version else None
    except InputError:
        return None


def _newer_version(audit: Audit, champion: ModelVersion | None, champion_audit: Audit | None) -> str | None:
    """The champion's number, if it is newer than `audit`."""
    if champion is None:
        return None
    # A version that came from no audit is as old as its registration.
    started = champion_audit.started if champion_audit else champion.creation_timestamp
    return str(champion.version) if audit.started < started else None
