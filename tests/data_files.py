"""Where the tests find real data."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
ADULT = ROOT / "configs" / "data" / "adult.csv.gz"
CPS = ROOT / "configs" / "data" / "cps1988.csv.gz"


def public_file(name):
    """A public data set that the project may not bundle; skips the test without it."""
    folder = os.environ.get("EVENHAND_DATA")
    if not folder or not (Path(folder) / name).exists():
        pytest.skip(f"set EVENHAND_DATA to a folder that holds {name}")
    return Path(folder) / name
