"""Call the user's webhook. Its URL is a secret, and reaches no message and no log."""

import logging
import os
import time
from collections.abc import Mapping
from typing import Any

import httpx

from tasks.system.faults import retry_delays

MOST_RETRIES = 3
TIMEOUT_SECONDS = 10


def call_webhook(variable: str, body: Mapping[str, Any]) -> str | None:
    """What went wrong, or None."""
    url = os.environ.get(variable, "").strip()
    if not url.startswith(("http://", "https://")):
        return f"{variable} is not set to an http or https URL"

    def unrelated(record: logging.LogRecord) -> bool:
        return httpx.URL(url).host not in record.getMessage()

    logger = logging.getLogger("httpx")  # which logs each request's URL
    logger.addFilter(unrelated)
    try:
        for delay in (0, *retry_delays()[:MOST_RETRIES]):
            time.sleep(delay)
            problem, may_pass = _post(url, body)
            if not may_pass:
                break
        return problem
    finally:
        logger.removeFilter(unrelated)


def _post(url: str, body: Mapping[str, Any]) -> tuple[str | None, bool]:
    try:
        with httpx.stream("POST", url, json=body, timeout=TIMEOUT_SECONDS) as response:
            status = response.status_code
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        return f"the call failed ({type(error).__name__})", isinstance(error, httpx.TransportError)
    return None if response.is_success else f"it answered HTTP {status}", status >= 500 or status in (408, 429)
