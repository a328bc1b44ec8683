"""What a flow run shows in Prefect's UI: its verdict table, and a link to its MLflow run."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from prefect.artifacts import create_link_artifact, create_markdown_artifact

from fairness.assessment.wording import figure
from fairness.errors import printable
from tasks.system.environment import slug, tracking_uri
from tasks.system.faults import shown_url

DEFAULT_UI = "http://127.0.0.1:5000"  # where `mlflow ui` listens
# An underscore inside a word, a colon before a space and a full stop outside "www." mean nothing in Markdown.
_MARKUP = re.compile(r"[\\`*{}\[\]<>#!|~&@$]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.IGNORECASE)


def run_url(experiment: str, run_id: str) -> str:
    server = tracking_uri() if tracking_uri().startswith(("http://", "https://")) else DEFAULT_UI
    ui = shown_url(os.environ.get("EVENHAND_MLFLOW_UI") or server).rstrip("/")
    return f"{ui}/#/experiments/{experiment}/runs/{run_id}"


def publish_link(experiment: str, run_id: str) -> None:
    create_link_artifact(run_url(experiment, run_id), link_text=f"MLflow run {run_id}", description="MLflow run")


def publish_verdict(
    kind: str, name: str, sentences: Sequence[str], candidates: Mapping[str, Mapping[str, Any]], url: str
) -> None:
    """`candidates` maps each model's name to its assessment."""
    rows = [["model", "constraint", "by", "value", "bounds", "limit", "verdict"], ["---"] * 7]
    rows += [
        [as_text(cell) for cell in _row(model, finding)]
        for model, assessment in candidates.items()
        for finding in assessment["constraints"]
        if finding["required"]
    ]
    blocks = [
        f"# {kind.capitalize()} of {as_text(name)}",
        *map(as_text, sentences[:1]),
        "\n".join(f"| {' | '.join(row)} |" for row in rows),
        *map(as_text, sentences[1:]),
        f"[MLflow run]({url})",
    ]
    create_markdown_artifact("\n\n".join(blocks), key=f"{slug(name)}-{kind}", description="Verdict")


def as_text(text: str) -> str:
    """Group and column names must not become links, images, HTML or table cells."""
    return _MARKUP.sub(r"\\\g<0>", printable(text))


def _row(model: str, finding: Mapping[str, Any]) -> list[str]:
    return [
        model,
        finding["constraint"],
        " and ".join(finding["by"]),
        f"{finding['measure']} {figure(finding['value'])}",
        f"{figure(finding['low'])} to {figure(finding['high'])}",
        f"{finding['limit']:g}",
        finding["verdict"],
    ]
