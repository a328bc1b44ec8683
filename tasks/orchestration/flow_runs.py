"""What Prefect shows of a flow run: its parameters without credentials, its verdict, and a link to its MLflow run."""

import os
import re
from collections.abc import Mapping, Sequence

from prefect.artifacts import create_link_artifact, create_markdown_artifact

from fairness.credentials import shown_url
from fairness.data.reading import describe_source
from fairness.errors import printable
from fairness.results.assessment import Assessment, Finding
from fairness.results.wording import figure
from tasks.system.environment import slug, tracking_uri

_withheld: dict[str, str] = {}
DEFAULT_UI = "http://127.0.0.1:5000"  # where `mlflow ui` listens
# An underscore inside a word, a colon before a space and a full stop outside "www." mean nothing in Markdown.
_MARKUP = re.compile(r"[\\`*{}\[\]<>#!|~&@$]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.IGNORECASE)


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


def run_url(experiment: str, run_id: str) -> str:
    """Return the address of a run's page in MLflow's UI."""
    server = tracking_uri() if tracking_uri().startswith(("http://", "https://")) else DEFAULT_UI
    ui = shown_url(os.environ.get("EVENHAND_MLFLOW_UI") or server).rstrip("/")
    return f"{ui}/#/experiments/{experiment}/runs/{run_id}"


def publish_link(experiment: str, run_id: str) -> None:
    """Add a link to an MLflow run to the current flow run."""
    create_link_artifact(run_url(experiment, run_id), link_text=f"MLflow run {run_id}", description="MLflow run")


def publish_verdict(
    kind: str, name: str, sentences: Sequence[str], candidates: Mapping[str, Assessment], url: str
) -> None:
    """Add a verdict and its table of findings to the current flow run. `candidates` has each model's assessment."""
    rows = [["model", "constraint", "by", "value", "bounds", "limit", "verdict"], ["---"] * 7]
    rows += [
        [escape_markdown(cell) for cell in _row(model, finding)]
        for model, assessment in candidates.items()
        for finding in assessment.required
    ]
    blocks = [
        f"# {kind.capitalize()} of {escape_markdown(name)}",
        *map(escape_markdown, sentences[:1]),
        "\n".join(f"| {' | '.join(row)} |" for row in rows),
        *map(escape_markdown, sentences[1:]),
        f"[MLflow run]({url})",
    ]
    create_markdown_artifact("\n\n".join(blocks), key=f"{slug(name)}-{kind}", description="Verdict")


def escape_markdown(text: str) -> str:
    """Escape Markdown, so that group and column names do not become links, images, HTML or table cells."""
    return _MARKUP.sub(r"\\\g<0>", printable(text))


def _row(model: str, finding: Finding) -> list[str]:
    return [
        model,
        finding.constraint,
        " and ".join(finding.by),
        f"{finding.measure} {figure(finding.value)}",
        f"{figure(finding.low)} to {figure(finding.high)}",
        f"{finding.limit:g}",
        finding.verdict,
    ]
