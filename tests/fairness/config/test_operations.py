"""The config's `operations` section."""

import pytest

from fairness.config.loading import load_config
from fairness.errors import InputError
from tests.projects import SECRET, fair_loans
from tests.samples import loan_settings, write_project


@pytest.mark.parametrize(
    ("operations", "cause"),
    [
        ({"audit_schedule": "daily"}, "five cron fields"),
        ({"audit_schedule": "0 0 31 2 *"}, "five cron fields"),
        ({"monitor_schedule": "0 6 * * *"}, "needs monitor_data"),
        ({"monitor_query": "select 1"}, "needs data.url_env"),
        ({"webhook_env": f"https://hooks.example/{SECRET}"}, "not the URL"),
        ({"dask": "yes"}, "give local"),
        ({"cooldown_hours": 0}, "greater than 0"),
    ],
)
def test_bad_settings_are_refused(tmp_path, operations, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        load_config(write_project(tmp_path, fair_loans(5), loan_settings(operations=operations)))
    assert SECRET not in str(refusal.value)
