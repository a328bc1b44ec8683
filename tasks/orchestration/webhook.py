"""Call the user's webhook. Its URL is a secret, and reaches no message and no log."""

import logging
import os
from collections.abc import Mapping

import httpx
from tenacity import retry_if_exception

from tasks.system.faults import retry_delays, retry_policy

MOST_RETRIES = 3
TIMEOUT_SECONDS = 10


def call_webhook(variable: str, body: Mapping[str, object]) -> str | None:
    """Post `body` as JSON to the URL in the environment variable `variable`. Return what went wrong, or None."""
    url = os.environ.get(variable, "").strip()
    if not url.startswith(("http://", "https://")):
        return f"{variable} is not set to an http or https URL"

    def unrelated(record: logging.LogRecord) -> bool:
        return httpx.URL(url).host not in record.getMessage()

    logger = logging.getLogger("httpx")  # which logs each request's URL
    logger.addFilter(unrelated)
    try:
        retry_policy(retry_delays()[:MOST_RETRIES]).copy(retry=retry_if_exception(_may_pass))(_post, url, body)
    except httpx.HTTPStatusError as error:
        return f"it answered HTTP {error.response.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        return f"the call failed ({type(error).__name__})"
    finally:
        logger.removeFilter(unrelated)
    return None


def _post(url: str, body: Mapping[str, object]) -> None:
    with httpx.stream("POST", url, json=body, timeout=TIMEOUT_SECONDS) as response:
        response.raise_for_status()


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.is_server_error or error.response.status_code in (408, 429)
    return isinstance(error, httpx.TransportError)
