"""The few settings that a report quotes from the config in a result."""

from pydantic import BaseModel

from fairness.constraints import LossName
from fairness.results.audit import AuditResult
from fairness.results.monitor import MonitorResult


class RecordedData(BaseModel):
    """The roles of the columns."""

    label: str | None = None
    positive: list[bool | int | float | str] | None = None
    sensitive: list[str] = []


class RecordedRequirement(BaseModel):
    """A requirement's columns, and its loss if it names one."""

    by: list[str]
    loss: LossName | None = None


class RecordedMitigation(BaseModel):
    """The most that a model was allowed to do with the sensitive columns."""

    sensitive_use: str = "inferred"


class RecordedConfig(BaseModel):
    """Other keys are ignored, so that a report can be drawn for a config that today's checks would refuse."""

    data: RecordedData
    require: list[RecordedRequirement]
    mitigation: RecordedMitigation = RecordedMitigation()


def recorded_config(result: AuditResult | MonitorResult) -> RecordedConfig:
    """Return the quoted settings of a result."""
    return RecordedConfig.model_validate(result.config)
