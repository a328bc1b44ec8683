"""Which Prefect server a command uses."""

import os
import subprocess
import sys

import pytest
from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, temporary_settings

from tasks.system.faults import ServiceError
from tasks.system.servers import _TEMPORARY_PREFECT, configured_prefect_url
from tests.servers import free_port, running


def test_a_server_named_only_in_a_profile_is_used(prefect_api, tmp_path):
    (tmp_path / ".prefect").mkdir()
    (tmp_path / ".prefect/profiles.toml").write_text(
        f'active = "team"\n[profiles.team]\nPREFECT_API_URL = "{prefect_api}"\n'
    )
    env = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT")}
    env |= {"HOME": str(tmp_path), "EVENHAND_HOME": str(tmp_path)}
    command = [
        sys.executable,
        "-c",
        "from tasks.system.servers import configured_prefect_url; print(configured_prefect_url())",
    ]
    for profile, expected in (({}, prefect_api), ({"PREFECT_PROFILE": "ephemeral"}, "None")):
        done = subprocess.run(command, env=env | profile, capture_output=True, text=True)
        assert done.stdout.strip() == expected, done.stderr


def test_a_server_that_wants_a_login_says_which_setting_is_missing(prefect_api, tmp_path):
    """It shares the database of `prefect_api`, which saves the migrations."""
    port, login = free_port(), "team:for-this-test"
    url, command = f"http://127.0.0.1:{port}/api", [sys.executable, "-c", _TEMPORARY_PREFECT, port]
    with running(command, tmp_path / "log", {"PREFECT_SERVER_API_AUTH_STRING": login}, f"{url}/health"):
        with temporary_settings({PREFECT_API_URL: url}), pytest.raises(ServiceError, match="PREFECT_API_AUTH_STRING"):
            configured_prefect_url()
        with temporary_settings({PREFECT_API_URL: url, PREFECT_API_AUTH_STRING: login}):
            assert configured_prefect_url() == url
