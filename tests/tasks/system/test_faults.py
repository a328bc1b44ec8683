"""Which faults are worth a retry."""

import pytest
from botocore import exceptions

from tasks.system.faults import retrying


@pytest.mark.parametrize(
    "fault", ["ConnectTimeoutError", "ReadTimeoutError", "EndpointConnectionError", "ConnectionClosedError"]
)
def test_a_brief_fault_of_an_s3_artifact_store_is_retried(fault, monkeypatch):
    monkeypatch.setenv("EVENHAND_RETRY_SECONDS", "0.01")
    faults = [getattr(exceptions, fault)(endpoint_url="http://127.0.0.1/bucket")]

    def upload():
        if faults:
            raise faults.pop()
        return "done"

    assert retrying(upload) == "done"
