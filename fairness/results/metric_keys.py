"""The names under which figures are logged. MLflow refuses a whole batch for one odd character in a key."""

import re
from collections.abc import Sequence

from fairness.data.hashing import hash_text
from fairness.results.assessment import Assessment, Finding
from fairness.results.audit import CandidateResult, CurveResult
from fairness.results.proxy import ProxyEstimates

_JOIN = "_x_"
_SAFE = re.compile(r"\w(?:[\w \-]|\.(?!\.)){0,59}")
GROUP_FIGURES = (
    "selection_rate",
    "tpr",
    "fpr",
    "error_rate",
    "precision",
    "effective_n",
    "squared_loss",
    "absolute_loss",
    "mean_prediction",
    "median_prediction",
    "mean_error",
)
MOST_GROUPS_LOGGED = 50


def key_part(names: Sequence[str]) -> str:
    """Return column or group names as one part of a key.

    Plain names stay as they are; any other gets a hash, so that "<25" and ">25" stay apart.
    """
    joined = _JOIN.join(names)
    if len(joined) <= 60 and all(_SAFE.fullmatch(name) and _JOIN not in name for name in names):
        return joined
    readable = re.sub(r"[^\w\-]+", "_", joined)[:40]
    return f"{readable}-{hash_text(repr(list(names))) % 16**8:08x}"


def finding_key(finding: Finding) -> str:
    """Return the key of a finding's value, such as `equalized_odds/sex/gap`."""
    key = f"{finding.constraint}/{key_part(finding.by)}/{finding.measure}"
    if finding.against == "overall":
        key += "_to_overall"
    if finding.reference:
        key += f"_to_{key_part(finding.reference)}"
    if finding.within:
        key += f"_within_{key_part(finding.within)}"
    return key


def assessment_metrics(assessment: Assessment) -> dict[str, float]:
    """Return an assessment's figures by key. An undefined figure is left out, never logged as 0."""
    metrics: dict[str, float | None] = {}
    for finding in assessment.constraints:
        key = finding_key(finding)
        if finding.loss and metrics.get(key, finding.value) != finding.value:
            key += f"_{finding.loss}"  # a second kind of loss on the same groups
        metrics.setdefault(key, finding.value)
        if finding.required:
            metrics.setdefault(f"{key}_low", finding.low)
            metrics.setdefault(f"{key}_high", finding.high)
        if finding.proxy and finding.required:
            metrics |= _proxy_metrics(key, finding.proxy)
        if finding.adjustment and finding.adjustment.worst_stratum:
            metrics.setdefault(f"{key}_worst_stratum", finding.adjustment.worst_stratum.value)
        if finding.measure == "gap" and finding.against == "groups":
            metrics.setdefault(finding_key(finding.but(measure="ratio")), finding.ratio)
    for group in sorted(assessment.groups, key=lambda group: -group.n)[:MOST_GROUPS_LOGGED]:
        prefix = f"group/{key_part(group.by)}/{key_part(group.group)}"
        metrics |= {f"{prefix}/{name}": getattr(group, name) for name in GROUP_FIGURES}
    for match in assessment.proxies:
        prefix = f"proxy/{key_part(match.by)}"
        metrics |= {f"{prefix}/answers": match.answers, f"{prefix}/likeliest_right": match.likeliest_right}
        for each in sorted(match.groups, key=lambda each: -each.expected)[:MOST_GROUPS_LOGGED]:
            metrics[f"{prefix}/{key_part(each.group)}/auc"] = each.auc
    return {key: value for key, value in metrics.items() if value is not None}


def _proxy_metrics(key: str, proxy: ProxyEstimates) -> dict[str, float | None]:
    """Under keys of their own, so that no chart of a measured value has an estimate in it."""
    need = proxy.answers_needed
    metrics: dict[str, float | None] = {f"{key}_answers_needed": need.answers if need else None}
    for method in ("weighted", "regression", "answers_alone"):
        if own := getattr(proxy, method):
            metrics |= {f"{key}_{method}": own.value, f"{key}_{method}_low": own.low, f"{key}_{method}_high": own.high}
    return metrics


def candidate_metrics(candidate: CandidateResult) -> dict[str, float]:
    """Return a candidate's scores and its assessment's figures by key."""
    metrics = {str(name): score for name, score in candidate.scores.items()}
    metrics |= {"drawn_share": candidate.drawn_share, "pass_chance": candidate.development.pass_chance}
    return metrics | assessment_metrics(candidate.assessment)


def curve_series(curve: CurveResult) -> dict[str, list[float | None]]:
    """Return a curve's figures by key, with one step per point, from the baseline to the tightest limit."""
    prefix, points = f"curve/{curve.constraint}/{key_part(curve.by)}", curve.points
    series: dict[str, list[float | None]] = {
        f"{prefix}/{name}": [point.scores[name] for point in points] for name in points[0].scores
    }
    value = {"loss": "worst_group_loss", "smd": "smd"}.get(curve.measure, "gap")
    return series | {f"{prefix}/{value}": [point.value for point in points]}
