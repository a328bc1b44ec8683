"""One summary of an audit, a monitor run or an assessment, holding all that the templates show."""

from collections.abc import Mapping
from typing import Any

import yaml

from fairness.assessment.wording import describe_finding, describe_verdict, subject
from fairness.report.advice import next_steps
from fairness.report.charts import calibration_charts, candidate_marks, trade_off_charts
from fairness.report.excerpts import GROUP_COLUMNS, cautions, excerpt, named_groups
from fairness.report.law144 import DISCLAIMER, by_grouping, impact_tables
from fairness.results.audit import winner_of

MOST_GROUPS = 30
MOST_REQUIRED = 60
MOST_TABLES = 12
MOST_SENTENCES = 4
_WORST_FIRST = ("fail", "inconclusive", "pass")
SENSITIVE_USE = {
    "none": "The model never sees the sensitive columns. They serve only to measure it.",
    "training": "The sensitive columns shaped the fit. The model does not read them when it decides.",
    "inferred": "The model does not read the sensitive columns when it decides, but it estimates a person's group "
    "from other columns and uses that estimate.",
    "prediction": "The model reads the sensitive columns when it decides, so people who differ in nothing else can "
    "get different outcomes.",
}


def summarise(result: Mapping[str, Any]) -> dict[str, Any]:
    kind = "audit" if "candidates" in result else result["kind"]
    winner = winner_of(result) if kind == "audit" else None
    assessment = winner["assessment"] if winner else result.get("assessment")
    sentences = result.get("summary") or describe_verdict(assessment or {})
    # Only the sentences on single findings are cut short, since the limits' section repeats them.
    findings = set(describe_verdict(assessment)[1:]) if assessment else set()
    cut = set([sentence for sentence in sentences if sentence in findings][MOST_SENTENCES:])
    summary = {
        "kind": kind,
        "result": result,
        "assessment": assessment,
        "winner": winner,
        "headline": _without_verdict(sentences[0], result["verdict"]),
        "sentences": [sentence for sentence in sentences[1:] if sentence not in cut],
        "more_sentences": len(cut),
        "cautions": cautions(assessment) if assessment else [],
        "steps": next_steps(result, assessment, kind),
        "outcome": result.get("origin") or result.get("config", {}).get("data", {}),
        "config": yaml.safe_dump(result["config"], sort_keys=False, allow_unicode=True, default_flow_style=None)
        if "config" in result
        else None,
        "shifts": _tables([{**item, "n": item["shifted"] + (item["share"] or 0)} for item in result.get("shifts", ())]),
    }
    if assessment:
        summary |= _limits(assessment) | _groups(assessment, kind)
    if winner:
        summary |= _audit(result, winner)
    return summary


def _without_verdict(sentence: str, verdict: str) -> str:
    rest = sentence.removeprefix(f"{verdict.upper()}: ")
    return rest[:1].upper() + rest[1:]


def _limits(assessment: Mapping[str, Any]) -> dict[str, Any]:
    findings = assessment["constraints"]
    reach = max((value for item in findings if item["measure"] == "gap" for value in _figures(item)), default=1)
    losses = [value for item in findings if item["measure"] == "loss" for value in _figures(item)]
    scales = {"gap": min(reach * 1.1, 1) or 1, "ratio": 1, "loss": max(losses, default=1) * 1.1 or 1}
    required = sorted((item for item in findings if item["required"]), key=lambda f: _WORST_FIRST.index(f["verdict"]))
    others: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for item in findings:
        if not item["required"]:
            others.setdefault(tuple(item["by"]), []).append(item | {"scale": scales[item["measure"]]})

    def own_scale(item: Mapping[str, Any]) -> float:
        return 1 if item["measure"] == "ratio" else max(_figures(item)) * 1.15

    return {
        "required": [
            item | {"subject": subject(item), "sentence": _detail(item), "scale": own_scale(item)}
            for item in required[:MOST_REQUIRED]
        ],
        "required_count": len(required),
        "met_count": sum(item["verdict"] == "pass" for item in required),
        "others": list(others.items())[:MOST_TABLES],
    }


def _figures(finding: Mapping[str, Any]) -> list[float]:
    return [finding[key] for key in ("value", "high", "limit") if finding[key] is not None]


def _detail(finding: Mapping[str, Any]) -> str:
    rest = describe_finding(finding).removeprefix(f"{subject(finding)}: ")
    return rest[:1].upper() + rest[1:]


def _tables(groups: list[dict[str, Any]], assessment: Mapping[str, Any] | None = None) -> list[dict[str, Any]]:
    tables = []
    for by, own in list(by_grouping(groups).items())[:MOST_TABLES]:
        rows, hidden = excerpt(own, MOST_GROUPS, named_groups(assessment, by) if assessment else ())
        unknown = assessment["rows"] - sum(group["n"] for group in own) if assessment else 0
        tables.append({"by": by, "rows": rows, "hidden": hidden, "unknown": unknown})
    return tables


def _groups(assessment: Mapping[str, Any], kind: str) -> dict[str, Any]:
    law = []
    for table in impact_tables(assessment)[: 2 * MOST_TABLES] if kind == "assess" else ():
        rated = [row for row in table["rows"] if row["impact_ratio"] is not None]
        ends = [pick(rated, key=lambda row: row["impact_ratio"]) for pick in (min, max) if rated]
        rows, hidden = excerpt(table["rows"], MOST_GROUPS, {tuple(row["group"]) for row in ends})
        law.append(table | {"rows": rows, "hidden": hidden})
    return {
        "columns": [column for column in GROUP_COLUMNS if assessment["overall"].get(column.key) is not None],
        "tables": _tables(assessment["groups"], assessment),
        "hidden_tables": max(len(by_grouping(assessment["groups"])) - MOST_TABLES, 0),
        "calibration": calibration_charts(assessment),
        "law": law,
        "disclaimer": DISCLAIMER,
    }


def _audit(result: Mapping[str, Any], winner: Mapping[str, Any]) -> dict[str, Any]:
    changed = any(group["gained"] or group["lost"] for group in winner["impact"]["groups"])
    return {
        "marks": candidate_marks(result),
        "charts": trade_off_charts(result),
        "impact": _tables(winner["impact"]["groups"], winner["assessment"]) if changed else [],
        "uses": SENSITIVE_USE,
    }
