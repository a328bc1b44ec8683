"""Keep logins and tokens out of messages, and out of MLflow's log."""

import logging
import os
import re
import traceback
from urllib.parse import unquote

from fairness.errors import InputError

# MLflow's `set_tracking_uri` and `set_registry_uri` set these too.
_STORE_VARIABLES = ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI")


def split_login(url: str) -> tuple[str, str]:
    """Return a URL's `user:password`, or nothing, and the URL without it. A password may hold any character."""
    scheme, mark, rest = url.partition("://")
    if rest.startswith("/"):  # any @ is in the path, as of a SQLite file
        return "", url
    login, _, place = rest.rpartition("@")
    return login, scheme + mark + place


def shown_url(url: str) -> str:
    """Return a URL without its login and query string."""
    return split_login(url)[1].partition("?")[0] if "://" in url else url


def without_secrets(text: str, *urls: str) -> str:
    """Remove passwords, tokens and the logins in URLs from a message. It may quote MLflow's URIs, and these `urls`."""
    for url in (*urls, *(os.environ.get(name, "") for name in _STORE_VARIABLES)):
        login, rest = split_login(url)
        for secret in (f"{login}@", f"{unquote(login)}@", "?" + rest.partition("?")[2]):
            text = text.replace(secret, "") if len(secret) > 1 else text
    text = re.sub(r"(?<=://)[^\s/]*@", "", text)
    return re.sub(r"(?i)\b((?:password|passwd|pwd|token)=|(?-i:Bearer ))[^\s&]+", r"\1***", text)


def guard_mlflow_logins(**urls: str) -> None:
    """Filter MLflow's log, and refuse a login in its URIs, or in these `urls`, that it would misread.

    It would take part of such a password for the host, and quote that where no filter can know it.
    """
    for name, url in ({name: os.environ.get(name, "") for name in _STORE_VARIABLES} | urls).items():
        if url.lower().startswith(("http://", "https://")):
            misread = bool(re.search(r"[/?#\[\]\\]", split_login(url)[0]))
        else:  # a database's password ends at its first @
            misread = name not in urls and "@" in split_login(re.sub(r"\?\w+=.*", "", url))[0].partition(":")[2]
        if misread:
            raise InputError(
                f"The login in {name} holds a character that has a meaning in URLs. Percent-encode it, as %40 for @ "
                "and %2F for /."
            )
    logger = logging.getLogger("mlflow")
    for handler in logger.handlers + (logging.root.handlers if logger.propagate else []):
        handler.addFilter(_redact)


def _redact(record: logging.LogRecord) -> bool:
    if record.name.partition(".")[0] == "mlflow":
        record.msg, record.args = without_secrets(record.getMessage()), None
        if record.exc_info:
            record.exc_text = without_secrets("".join(traceback.format_exception(*record.exc_info))).rstrip()
            record.exc_info = None
    return True
