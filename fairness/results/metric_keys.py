"""The names under which figures are logged. MLflow refuses a whole batch for one odd character in a key."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from fairness.data.hashing import hash_text

_JOIN = "_x_"
_SAFE = re.compile(r"\w(?:[\w \-]|\.(?!\.)){0,59}")
SCORES = ("accuracy", "balanced_accuracy", "cost", "loss")
GROUP_FIGURES = ("selection_rate", "tpr", "fpr", "error_rate", "squared_loss", "absolute_loss")
MOST_GROUPS_LOGGED = 50


def key_part(names: Sequence[str]) -> str:
    """Plain names stay as they are; any other gets a hash, so that "<25" and ">25" stay apart."""
    joined = _JOIN.join(names)
    if len(joined) <= 60 and all(_SAFE.fullmatch(name) and _JOIN not in name for name in names):
        return joined
    readable = re.sub(r"[^\w\-]+", "_", joined)[:40]
    return f"{readable}-{hash_text(repr(list(names))) % 16**8:08x}"


def finding_key(finding: Mapping[str, Any]) -> str:
    suffix = "_to_overall" if finding.get("against") == "overall" else ""
    return f"{finding['constraint']}/{key_part(finding['by'])}/{finding['measure']}{suffix}"


def assessment_metrics(assessment: Mapping[str, Any]) -> dict[str, float]:
    """An undefined figure is left out, never logged as 0."""
    metrics: dict[str, float | None] = {}
    for finding in assessment["constraints"]:
        key = finding_key(finding)
        if finding["loss"] and metrics.get(key, finding["value"]) != finding["value"]:
            key += f"_{finding['loss']}"  # a second kind of loss on the same groups
        metrics.setdefault(key, finding["value"])
        if finding["required"]:
            metrics.setdefault(f"{key}_low", finding["low"])
            metrics.setdefault(f"{key}_high", finding["high"])
        if finding["measure"] == "gap" and finding["against"] == "groups":
            metrics.setdefault(finding_key({**finding, "measure": "ratio"}), finding["ratio"])
    for group in sorted(assessment["groups"], key=lambda group: -group["n"])[:MOST_GROUPS_LOGGED]:
        prefix = f"group/{key_part(group['by'])}/{key_part(group['group'])}"
        metrics |= {f"{prefix}/{name}": group.get(name) for name in GROUP_FIGURES}
    return {key: value for key, value in metrics.items() if value is not None}


def candidate_metrics(candidate: Mapping[str, Any]) -> dict[str, float]:
    own = {name: candidate[name] for name in (*SCORES, "drawn_share") if name in candidate}
    return own | {"pass_chance": candidate["development"]["pass_chance"]} | assessment_metrics(candidate["assessment"])


def curve_series(curve: Mapping[str, Any]) -> dict[str, list[float | None]]:
    """One step per point, from the plain model to the tightest limit."""
    prefix, points = f"curve/{curve['constraint']}/{key_part(curve['by'])}", curve["points"]
    series = {f"{prefix}/{name}": [point[name] for point in points] for name in SCORES if name in points[0]}
    value = "worst_group_loss" if curve["measure"] == "loss" else "gap"
    return series | {f"{prefix}/{value}": [point["value"] for point in points]}
