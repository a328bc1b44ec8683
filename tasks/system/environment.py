"""Where state lives, and the settings that the libraries read from the environment."""

import os
import re
import tomllib
from hashlib import sha256
from pathlib import Path

from fairness.errors import InputError

_NO_TELEMETRY = {
    "DO_NOT_TRACK": "true",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",  # the server ignores DO_NOT_TRACK
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "GX_ANALYTICS_ENABLED": "false",
}


def turn_off_telemetry() -> None:
    """Tell the libraries not to phone home, unless the user has set otherwise. Call it before they are imported."""
    for name, value in _NO_TELEMETRY.items():
        os.environ.setdefault(name, value)


def home() -> Path:
    """Return the folder that holds Evenhand's state: EVENHAND_HOME, or else ./.evenhand."""
    return Path(os.environ.get("EVENHAND_HOME") or ".evenhand").expanduser().resolve()


def tracking_uri() -> str:
    """Return MLFLOW_TRACKING_URI, or else the URI of the home's own store."""
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{(home() / 'mlflow.db').as_posix()}"


def slug(name: str) -> str:
    """Make a model's name safe for files and keys. A hash keeps apart names that differ in case or punctuation only."""
    readable = re.sub("[^a-z0-9]+", "-", name.lower()).strip("-")[:40] or "model"
    return f"{readable}-{sha256(name.encode()).hexdigest()[:8]}"


def number_from_environment(name: str, default: float) -> float:
    """Read a number of zero or more from the environment variable `name`."""
    given = os.environ.get(name, "").strip()
    if given and not re.fullmatch(r"\d+(\.\d+)?", given):
        raise InputError(f"{name} is {given[:40]!r}. Set it to a number, such as {default:g}.")
    return float(given or default)


def configure_prefect() -> None:
    """Keep Prefect's state in our home, unless a server is named. Call it before Prefect is imported."""
    # Child processes started with `python -m` would otherwise import a tasks.py from the working directory.
    os.environ.setdefault("PYTHONSAFEPATH", "1")
    if url := os.environ.get("PREFECT_API_URL") or _url_in_profile():
        os.environ["PREFECT_API_URL"] = url
    else:
        os.environ.setdefault("PREFECT_HOME", str(home() / "prefect"))
        os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_ENABLED", "true")
        os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "180")  # 20 trips under load


def _url_in_profile() -> str | None:
    """The server that `prefect config set` or `prefect cloud login` named.

    Prefect cannot be asked: importing it fixes its home, and with our home it would not see the user's profiles.
    """
    folder = Path(os.environ.get("PREFECT_HOME") or "~/.prefect")
    try:
        with Path(os.environ.get("PREFECT_PROFILES_PATH") or folder / "profiles.toml").expanduser().open("rb") as file:
            stored = tomllib.load(file)
    except (OSError, RuntimeError, ValueError):  # Prefect too does without a file that it cannot read
        return None
    active = os.environ.get("PREFECT_PROFILE") or stored.get("active")
    url: str | None = stored.get("profiles", {}).get(active, {}).get("PREFECT_API_URL")
    return url
