"""Promotion and rollback: the only two things that move the champion alias."""

from typing import Any

from prefect import flow

from fairness.config.loading import load_config
from fairness.data.reading import describe_source
from fairness.errors import InputError
from fairness.lifecycle.champion import config_of
from tasks.orchestration.artifacts import publish_link
from tasks.read import from_parameter
from tasks.system.faults import best_effort, plain_faults
from tasks.tracking.audits import chosen_audit, known_experiment, latest_audit, load_audit
from tasks.tracking.client import connect
from tasks.tracking.locks import model_lock
from tasks.tracking.models import trusted_types
from tasks.tracking.promoter import Promoter, Request, publish_decision, recorded_webhook
from tasks.tracking.registry import Registry


@flow(name="evenhand-promote", persist_result=False)
def promote(
    name: str,
    run_id: str | None = None,
    config: str | None = None,
    data: str | None = None,
    force: bool = False,
    uncompared: bool = False,
    trust: list[str] | None = None,
) -> dict[str, Any]:
    """Make an audit's winner the champion, or record why not. A refusal is a result, not a failed run.

    The limits in force are those of `config`, or else of the model's latest audit.
    """
    settings, source = load_config(config) if config else None, from_parameter(data)
    if settings and settings.name != name:
        raise InputError(f"{config} is now the config of {settings.name!r}, not of {name!r}. Deploy it again.")
    with plain_faults():
        client = connect(create=False)
        experiment = known_experiment(client, name)
        with model_lock(client, experiment, name, "promotion") as confirm_lock:
            audit = latest_audit(client, experiment) if run_id is None else chosen_audit(client, experiment, run_id)
            publish_link(experiment, audit.run_id)
            if settings and not source and describe_source(settings.data.path) == audit.result["data"]["source"]:
                source = settings.data.path  # with the credentials that the record lacks
            current = settings or config_of(latest_audit(client, experiment).result)
            registry = Registry(client, name)
            webhook_env = settings.operations.webhook_env if settings else recorded_webhook(registry, experiment)
            promoter = Promoter(registry, confirm_lock, webhook_env)
            promoter.finish()
            trusted = trusted_types(settings.model if settings else None, trust or ())
            decision = promoter.promote(audit, current, Request(trusted, source, force, uncompared))
        publish_decision("promotion", decision, audit)
    return decision


@flow(name="evenhand-rollback", persist_result=False)
def rollback(name: str, trust: list[str] | None = None) -> dict[str, Any]:
    """Restore the champion before the present one."""
    with plain_faults():
        client = connect(create=False)
        experiment = known_experiment(client, name)
        with model_lock(client, experiment, name, "promotion") as confirm_lock:
            registry = Registry(client, name)
            promoter = Promoter(registry, confirm_lock, recorded_webhook(registry, experiment))
            decision = promoter.finish()
            # A rollback that was cut short is completed; running it again must not go back a second step.
            if decision is None or decision["decision"] != "restored":
                decision = promoter.roll_back(trusted_types(named=trust or ()))
        with best_effort():  # the restored version may have lost its audit, or never had one
            publish_decision("rollback", decision, load_audit(client, decision["run_id"]))
    return decision
