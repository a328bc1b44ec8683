"""Prefect tasks and every side effect."""

from tasks.system.environment import turn_off_telemetry

# Here, because it has to come before any module below imports Prefect, MLflow or Great Expectations.
turn_off_telemetry()
