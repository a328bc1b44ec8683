"""Read a schedule with the parser that Prefect schedules with."""

import re
from datetime import UTC, datetime
from functools import cache
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any


def is_cron(schedule: str) -> bool:
    """Whether Prefect takes these five fields, and they name a date that comes."""
    fields = schedule.casefold().split()
    if len(fields) != 5 or any(re.match(r"[rh]\b", field) for field in fields):  # random and hashed fields
        return False
    if (croniter := _prefects_croniter()) is None:  # then Prefect has its say when the schedule is deployed
        return True
    try:
        return bool(croniter.is_valid(schedule) and croniter(schedule, datetime.now(UTC)).get_next())
    except ValueError:
        return False


def is_overdue(schedule: str, last: datetime, now: datetime) -> bool:
    """Whether a schedule has come round twice since `last`. Once could be a run that is still under way."""
    if not is_cron(schedule) or (croniter := _prefects_croniter()) is None:
        return False
    times = croniter(schedule, last)
    times.get_next()
    return bool(times.get_next() < now.timestamp())


@cache
def _prefects_croniter() -> Any:
    """Prefect has an older copy of its own. Its one file is run, since importing Prefect is slow and fixes its home."""
    prefect = find_spec("prefect")
    file = Path(prefect.origin).parent / "_vendor/croniter/croniter.py" if prefect and prefect.origin else None
    spec = spec_from_file_location("croniter", file) if file and file.is_file() else None
    if spec is None or spec.loader is None:
        return None
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.croniter
