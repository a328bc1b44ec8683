"""Keep a URL's credentials out of a flow's parameters, which Prefect stores and shows."""

from fairness.data.reading import describe_source

_withheld: dict[str, str] = {}


def as_parameter(source: str | None) -> str | None:
    """Return `source` without its credentials, which stay behind in this process for `from_parameter`."""
    if source is None:
        return None
    shown = describe_source(source)
    _withheld[shown] = source
    return shown


def from_parameter(source: str | None) -> str | None:
    """Return the whole source that `as_parameter` was given, or else `source` itself."""
    return source and _withheld.pop(source, source)
