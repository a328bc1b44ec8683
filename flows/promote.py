"""Promotion and rollback: the only two things that move the champion alias."""

from typing import Any

from prefect import flow

from fairness.config.loading import load_config
from fairness.errors import InputError
from tasks.orchestration.events import is_unattended
from tasks.orchestration.flow_runs import from_parameter
from tasks.promote import (
    PromotionOptions,
    SignOff,
    apply_ruling,
    find_audit,
    judge_challenger,
    promotion_lock,
    publish_decision,
    restore_previous,
)
from tasks.system.faults import best_effort


@flow(name="evenhand-promote", persist_result=False)
def promote(
    name: str,
    run_id: str | None = None,
    config: str | None = None,
    data: str | None = None,
    force: bool = False,
    uncompared: bool = False,
    trust: list[str] | None = None,
    by: str | None = None,
    note: str | None = None,
    automatic: bool = False,
) -> dict[str, Any]:
    """Make an audit's winner the champion, or record why not. A refusal is a result, not a failed run.

    Parameters
    ----------
    name
        The name in the model's config.
    run_id
        The audit's id, or its first eight characters or more. By default the latest finished audit.
    config
        The path of the config whose limits are in force. By default they are those of the latest audit.
    data
        A copy of the audited data, if it is needed for a comparison and has moved.
    force
        Also promote a model that is older than the champion, was trained on older data, or was rolled back;
        and, unless the promotion is `automatic`, one that needs columns that the champion does not.
    uncompared
        Also promote a model that cannot be compared soundly with the champion.
    trust
        Further types that the models may hold.
    by, note
        Who approves it and why, for the version's history.
    automatic
        Record that nobody was asked. A deployment's run always does, unless it has `by`.

    Returns
    -------
    dict
        The fields of `fairness.results.promotion.Promotion`.

    Examples
    --------
    >>> promote("loans")["decision"]
    'promoted'
    """
    settings = load_config(config) if config else None
    if settings and settings.name != name:
        raise InputError(f"{config} is now the config of {settings.name!r}, not of {name!r}. Deploy it again.")
    options = PromotionOptions(from_parameter(data), force, uncompared, trust or ())
    sign_off = SignOff(by, note, by is None and (automatic or is_unattended()))
    with promotion_lock(name, settings, sign_off) as promoter:
        audit = find_audit(promoter, run_id)
        ruling = judge_challenger(promoter, audit, settings, options)
        decision = apply_ruling(promoter, audit, ruling)
    publish_decision(promoter, decision, audit)
    return decision.to_dict()


@flow(name="evenhand-rollback", persist_result=False)
def rollback(
    name: str, trust: list[str] | None = None, by: str | None = None, note: str | None = None
) -> dict[str, Any]:
    """Restore the champion before the present one.

    Parameters
    ----------
    name
        The name in the model's config.
    trust
        Further types that the restored model may hold.
    by, note
        Who decides it and why, for the history of both versions.

    Returns
    -------
    dict
        The fields of `fairness.results.promotion.Promotion`.

    Examples
    --------
    >>> rollback("loans")["decision"]
    'restored'
    """
    with promotion_lock(name, sign_off=SignOff(by, note, by is None and is_unattended())) as promoter:
        decision = restore_previous(promoter, trust or ())
    with best_effort():  # the restored version may have lost its audit, or never had one
        publish_decision(promoter, decision)
    return decision.to_dict()
