"""Audits of one name side by side: their figures, what changed, and when figures cannot be compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from fairness.assessment.wording import group_name
from fairness.data.splits import why_test_rows_may_be_seen
from fairness.errors import listing
from fairness.results.metric_keys import SCORES

FORMAT = 1
_FINDING = ("constraint", "by", "measure", "against", "loss", "value", "low", "high", "limit", "verdict")
_DATA = ("source", "digest", "test_digest", "rows", "development_rows", "test_rows", "unlabelled")


@dataclass(frozen=True)
class StoredRun:
    run_id: str
    created: str
    status: str  # finished, running, failed, killed or unreadable
    result: Mapping[str, Any] | None


@dataclass(frozen=True)
class History:
    name: str
    runs: Sequence[StoredRun]  # oldest first
    pair: tuple[str, str] | None  # the runs whose differences are wanted; by default the last two with a result
    champion: Mapping[str, Any] | None
    not_shown: int


def compare_runs(history: History) -> dict[str, Any]:
    results = {run.run_id: run.result for run in history.runs if run.result}
    pairs = list(pairwise(results))
    pair = history.pair or (pairs[-1] if pairs else None)
    champion = history.champion and history.champion["run_id"]
    warnings = [
        f"Run {run.run_id[:8]} finished, but its result.json cannot be read here."
        for run in history.runs
        if run.status == "unreadable"
    ]
    for ids in dict.fromkeys(tuple(sorted(ids, key=list(results).index)) for ids in (*pairs, pair) if ids):
        reasons = _why_not_comparable(results[ids[0]], results[ids[1]])
        warnings += [f"Runs {ids[0][:8]} and {ids[1][:8]} {reason}." for reason in reasons]
    return {
        "format": FORMAT,
        "name": history.name,
        "champion": history.champion,
        "runs": [_run(run) | {"champion": run.run_id == champion} for run in history.runs],
        "runs_not_shown": history.not_shown,
        "changes": pair and {"from": pair[0], "to": pair[1], **_changes(results[pair[0]], results[pair[1]])},
        "warnings": warnings,
    }


def _run(run: StoredRun) -> dict[str, Any]:
    known = {"run_id": run.run_id, "created": run.created, "status": run.status}
    if (result := run.result) is None:
        empty = ("verdict", "selected", "objective", "test_rows", "test_digest")
        return known | dict.fromkeys(empty) | {"promotable": False, "constraints": [], "candidates": [], "curves": []}
    candidates = [_candidate(entry) for entry in result["candidates"]]
    winner = next(entry for entry in candidates if entry["name"] == result["selected"])
    return {
        **known,
        **{key: result[key] for key in ("verdict", "selected", "promotable", "objective")},
        **_scores(winner),
        **{key: result["data"][key] for key in ("test_rows", "test_digest")},
        "constraints": winner["constraints"],
        "candidates": candidates,
        "curves": result["curves"],
    }


def _scores(entry: Mapping[str, Any]) -> dict[str, float]:
    return {key: entry[key] for key in SCORES if key in entry}


def _candidate(entry: Mapping[str, Any]) -> dict[str, Any]:
    findings = entry["assessment"]["constraints"]
    return {
        **{key: entry[key] for key in ("name", "sensitive_use", "model_uri", "beats_constant")},
        "verdict": entry["assessment"]["verdict"],
        **_scores(entry),
        "constraints": [{key: item[key] for key in _FINDING} for item in findings if item["required"]],
    }


def _why_not_comparable(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> list[str]:
    old, new = earlier["data"], later["data"]
    reasons = []
    if old["test_digest"] != new["test_digest"]:
        reason = f"were scored on different test rows ({old['test_rows']:,} and {new['test_rows']:,})"
        if seen := why_test_rows_may_be_seen(old["split"], new["split"]):
            reason += f"; the earlier model may have been trained on the later test rows, since {seen}"
        reasons.append(reason)
    if different := sorted(_judged(earlier) ^ _judged(later)):
        reasons.append(f"were scored on different groups; only one of them judges {listing(different, 5)}")
    elif any(earlier["config"]["data"].get(key) != later["config"]["data"].get(key) for key in ("merge", "bins")):
        reasons.append("were scored on different groups, since data.merge or data.bins changed")
    if any(earlier["config"]["data"].get(key) != later["config"]["data"].get(key) for key in ("label", "positive")):
        reasons.append("differ in data.label or data.positive, so they may predict different things")
    if any(earlier["config"][key] != later["config"][key] for key in ("require", "confidence")):
        reasons.append("were held to different limits or confidence, so their verdicts mean different things")
    if _objective(earlier) != _objective(later):
        reasons.append("have different objectives")
    return reasons


def _objective(result: Mapping[str, Any]) -> Any:
    config = result["config"]
    loss = config["require"][0].get("loss", "squared")
    return loss if config["task"] == "regression" else config["mitigation"]["objective"]


def _judged(result: Mapping[str, Any]) -> set[str]:
    groups = result["candidates"][0]["assessment"]["groups"]
    required = [item["by"] for item in result["candidates"][0]["assessment"]["constraints"] if item["required"]]
    return {
        _title(group)
        for group in groups
        if not group["left_out"] and (len(group["by"]) == 1 or group["by"] in required)
    }


def _title(group: Mapping[str, Any]) -> str:
    return f"{group_name(group['by'])}: {group_name(group['group'])}"


def _changes(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, list[dict[str, Any]]]:
    def facts(data: Mapping[str, Any]) -> dict[str, Any]:
        sizes = {f"rows of {_title(group)}": group["n"] for group in data["groups"]}
        return {key: data[key] for key in _DATA} | {f"feature {name}": True for name in data["features"]} | sizes

    return {
        "config": _differences(_flat(earlier["config"]), _flat(later["config"])),
        "data": _differences(facts(earlier["data"]), facts(later["data"])),
        "versions": _differences(earlier["versions"], later["versions"]),
    }


def _flat(value: Any, path: str = "") -> dict[str, Any]:
    """Settings under the names that messages use, such as require[1].max_gap."""
    if isinstance(value, dict):
        children = {f"{path}.{key}".removeprefix("."): item for key, item in value.items()}
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        children = {f"{path}[{number}]": item for number, item in enumerate(value, 1)}
    else:
        return {path: value}
    return {name: leaf for key, item in children.items() for name, leaf in _flat(item, key).items()}


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[dict[str, Any]]:
    names = [name for name in {**old, **new} if old.get(name) != new.get(name)]
    return [{"name": name, "before": old.get(name), "after": new.get(name)} for name in names]
