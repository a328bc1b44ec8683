"""The config's `operations` section: when and where things run."""

import re
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from fairness.constraints import Section

WebhookExtra = Literal["audit.failed", "audit.inconclusive", "audit.broke", "monitor.accuracy-dropped"]


class OperationsConfig(Section):
    """Schedules, the monitor's batch, the webhook and Dask."""

    audit_schedule: str | None = None
    """When to audit, as five cron fields in UTC, such as "0 3 * * 1"."""
    monitor_schedule: str | None = None
    """When to monitor the champion, as five cron fields in UTC. Needs monitor_data or monitor_query."""
    monitor_data: str | None = None
    """Where the scheduled monitor finds the latest batch: a file, folder, glob or URL."""
    monitor_query: str | None = None
    """A SQL query for the latest batch, on the database of data.url_env."""
    monitor_labels: str | None = None
    """Outcomes that arrive later, joined to the batch by data.id: a file, folder, glob or URL."""
    monitor_decision: str | None = None
    """The batch's column with the decisions that were really made, to judge in place of the champion's."""
    alarm_horizon: int = Field(default=365, ge=1, le=1_000_000)
    """False alarms are bounded over this many batches, whose evidence adds up. 1 judges each batch alone."""
    cooldown_hours: float = Field(default=24, gt=0)
    """The least time between two audits that breaches ask for."""
    webhook_env: str | None = None
    """The environment variable with a URL to call on promotion, refusal, rollback and breach."""
    webhook_also: tuple[WebhookExtra, ...] = ()
    """Further events to call the webhook on."""
    dask: str | None = None
    """Train and mitigate on Dask: local, or a scheduler's address such as tcp://HOST:8786."""

    @field_validator("audit_schedule", "monitor_schedule")
    @classmethod
    def _cron(cls, schedule: str | None) -> str | None:
        if schedule is not None and not _is_cron(schedule):
            raise ValueError('give five cron fields (minute hour day month weekday) in quotes, such as "0 3 * * 1".')
        return schedule

    @field_validator("webhook_env")
    @classmethod
    def _variable_name(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise ValueError("give the name of an environment variable, such as ROLLOUT_WEBHOOK, not the URL.")
        return name

    @field_validator("dask")
    @classmethod
    def _local_or_address(cls, where: str | None) -> str | None:
        if where not in (None, "local") and not re.fullmatch(r"(\w+://)?[\w.:\[\]-]+:\d{1,5}", where or ""):
            raise ValueError("give local, or a scheduler's address such as tcp://HOST:8786.")
        return where

    @model_validator(mode="after")
    def _monitor_has_one_source(self) -> Self:
        if self.monitor_data and self.monitor_query:
            raise ValueError("give monitor_data or monitor_query, not both.")
        if self.monitor_schedule and not (self.monitor_data or self.monitor_query):
            raise ValueError("monitor_schedule needs monitor_data or monitor_query, which says where the batch is.")
        if self.webhook_also and not self.webhook_env:
            raise ValueError("webhook_also needs webhook_env, which names the webhook.")
        return self

    def webhook_for(self, event: str) -> str | None:
        """Return the webhook's variable, if `webhook_also` asks for this event."""
        return self.webhook_env if event.removeprefix("evenhand.") in self.webhook_also else None


def _is_cron(schedule: str) -> bool:
    """Prefect schedules with croniter, less its random and hashed fields. A date that never comes is refused too."""
    from croniter import croniter

    fields = schedule.casefold().split()
    if len(fields) != 5 or any(re.match(r"[rh]\b", field) for field in fields):
        return False
    try:
        return bool(croniter(schedule, datetime.now(UTC)).get_next())
    except ValueError:
        return False
