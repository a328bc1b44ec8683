"""The config's `operations` section: when and where things run. Nothing here changes a model or a verdict."""

import re
from datetime import UTC, datetime
from typing import Self

from pydantic import Field, field_validator, model_validator

from fairness.constraints import Section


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
    cooldown_hours: float = Field(default=24, gt=0)
    """The least time between two audits that breaches ask for."""
    webhook_env: str | None = None
    """The environment variable with a URL to call on promotion, refusal, rollback and breach."""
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
        return self


def _is_cron(schedule: str) -> bool:
    from cronsim import CronSim, CronSimError

    try:
        return len(schedule.split()) == 5 and bool(next(CronSim(schedule, datetime.now(UTC))))
    except (CronSimError, StopIteration):
        return False
