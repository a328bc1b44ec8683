"""The config's `operations` section."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from fairness import audit
from fairness.config.loading import load_config
from fairness.config.schema import OperationsConfig
from fairness.errors import InputError
from fairness.results.audit import AuditResult
from tests.projects import SECRET, fair_loans
from tests.samples import loan_settings, write_project

WEEKLY = {"audit_schedule": "0 3 * * 1"}


@pytest.mark.parametrize(
    ("operations", "cause"),
    [
        ({"audit_schedule": "daily"}, "five cron fields"),
        ({"audit_schedule": "0 0 31 2 *"}, "five cron fields"),
        ({"monitor_schedule": "0 6 * * *"}, "needs monitor_data"),
        ({"monitor_query": "select 1"}, "needs data.url_env"),
        ({"webhook_env": f"https://hooks.example/{SECRET}"}, "not the URL"),
        ({"webhook_also": ["audit.failed"]}, "needs webhook_env"),
        ({"alarm_horizon": 0}, "alarm_horizon"),
        ({"dask": "yes"}, "give local"),
        ({"cooldown_hours": 0}, "greater than 0"),
    ],
)
def test_bad_settings_are_refused(tmp_path, operations, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        load_config(write_project(tmp_path, fair_loans(5), loan_settings(operations=operations)))
    assert SECRET not in str(refusal.value)


@pytest.mark.parametrize(
    "cron",
    [
        *(f"0 3 * * {weekday}" for weekday in ("5L", "L5", "sat-sun", "5#3", "7", "8", "6-0", "?", "mon/2")),
        *(f"0 3 {day} * *" for day in ("L", "LW", "15W", "W15", "?", "0", "30-2", "1-31/40", "*/0")),
        "0 3 */2 * 1",
        "H 3 * * *",
    ],
)
def test_a_schedule_is_taken_if_prefect_takes_it(cron):
    from prefect.client.schemas.schedules import CronSchedule

    def taken(make, **fields):
        try:
            return bool(make(**fields))
        except ValueError:
            return False

    assert taken(OperationsConfig, audit_schedule=cron) == taken(CronSchedule, cron=cron)


@pytest.mark.parametrize(
    ("settings", "planned"),
    [
        ({}, 1),
        ({"operations": {"monitor_schedule": "0 6 * * *", "monitor_data": "batch.csv"}}, 1),
        ({"operations": WEEKLY}, 12),
        ({"operations": WEEKLY, "planned_audits": 1}, 1),
        ({"operations": WEEKLY, "planned_audits": 52}, 52),
    ],
)
def test_a_schedule_plans_its_audits(tmp_path, settings, planned):
    assert load_config(write_project(tmp_path, fair_loans(5), loan_settings(**settings))).planned_audits == planned


def test_a_scheduled_audit_is_judged_and_recorded_as_one_of_twelve():
    scheduled, twelve, one = (
        audit(fair_loans(), loan_settings(mitigation={"methods": []}, **settings))
        for settings in ({"operations": WEEKLY}, {"planned_audits": 12}, {})
    )
    assert scheduled.planned_audits == scheduled.config["planned_audits"] == 12
    assert scheduled.winner.assessment == twelve.winner.assessment != one.winner.assessment

    # As the first release recorded a scheduled audit.
    recorded = {key: value for key, value in scheduled.config.items() if key != "planned_audits"}
    assert one.but(config=recorded).settings.planned_audits == 1


def test_checking_a_schedule_does_not_import_prefect():
    script = "import sys, fairness.config.cron as c; print(c.is_cron('0 3 15W * *'), 'prefect' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False False\n"


def test_a_result_stays_readable_with_a_schedule_that_an_earlier_release_took():
    stored = json.loads((Path(__file__).parents[2] / "frozen/format-1/result.json").read_text())
    stored["config"]["operations"] = {"audit_schedule": "0 3 15W * *"}
    assert AuditResult.model_validate(stored).settings.operations.audit_schedule == "0 3 15W * *"
