"""The payloads of events."""

import json

import pytest

from fairness.errors import InputError
from tasks.orchestration.events import data_named_by


@pytest.mark.parametrize(
    "payload",
    [
        {},
        [],
        {"path": "a.csv"},
        {"data": 3},
        {"data": " "},
        {"data": "a\0"},
        {"data": ["a"]},
        {"data": "a", "out": "b"},
    ],
)
def test_a_malformed_event_is_refused(payload):
    with pytest.raises(InputError, match="Malformed"):
        data_named_by(json.dumps(payload))
