"""An audit's result.json, for those who read one. Imports nothing heavy."""

from collections.abc import Mapping
from typing import Any

FORMAT = 1
Result = Mapping[str, Any]


def winner_of(audit: Result) -> Mapping[str, Any]:
    winner: Mapping[str, Any] = next(item for item in audit["candidates"] if item["name"] == audit["selected"])
    return winner
