"""Audits of one name side by side: their figures, what changed, and when figures cannot be compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from pydantic import JsonValue

from fairness.auditing.splits import why_test_rows_may_be_seen
from fairness.errors import listing
from fairness.results.assessment import GroupFigures
from fairness.results.audit import AuditResult, CandidateResult
from fairness.results.comparison import (
    ChampionVersion,
    Change,
    Changes,
    ComparedCandidate,
    ComparedFinding,
    ComparedRun,
    Comparison,
)
from fairness.results.data import DataSummary, GroupSize
from fairness.results.wording import group_name

_DATA = ("source", "digest", "test_digest", "rows", "development_rows", "test_rows", "unlabelled")


@dataclass(frozen=True)
class StoredRun:
    """An audit's run as it was found. Only one that finished, and can be read, has a `result`."""

    run_id: str
    created: str
    status: str  # finished, running, failed, killed or unreadable
    result: AuditResult | None


@dataclass(frozen=True)
class History:
    """The audits of one name that are to be compared."""

    name: str
    runs: Sequence[StoredRun]  # oldest first
    pair: tuple[str, str] | None  # the runs whose differences are wanted; by default the last two with a result
    champion: ChampionVersion | None
    not_shown: int


def compare_runs(history: History) -> Comparison:
    """Set the audits side by side, with what changed between two and a warning where neighbours are not comparable."""
    results = {run.run_id: run.result for run in history.runs if run.result}
    pairs = list(pairwise(results))
    pair = history.pair
    if pair is None and pairs:
        pair = pairs[-1]
    warnings = [
        f"Run {run.run_id[:8]} finished, but its result.json cannot be read here."
        for run in history.runs
        if run.status == "unreadable"
    ]
    for ids in dict.fromkeys(tuple(sorted(ids, key=list(results).index)) for ids in (*pairs, pair) if ids):
        reasons = _why_not_comparable(results[ids[0]], results[ids[1]])
        warnings += [f"Runs {ids[0][:8]} and {ids[1][:8]} {reason}." for reason in reasons]
    champion = history.champion.run_id if history.champion else None
    newest = [*results.values()][-1].winner.assessment if results else None
    return Comparison(
        name=history.name,
        champion=history.champion,
        runs=[_run(run, is_champion=run.run_id == champion) for run in history.runs],
        runs_not_shown=history.not_shown,
        changes=_changes(pair, results) if pair else None,
        warnings=warnings,
        positive_is=newest.positive_is if newest else "favourable",
        outcomes=newest.outcomes if newest else None,
    )


def _run(run: StoredRun, is_champion: bool) -> ComparedRun:
    known = ComparedRun(
        run_id=run.run_id,
        created=run.created,
        status=run.status,
        verdict=None,
        selected=None,
        promotable=False,
        objective=None,
        test_rows=None,
        test_digest=None,
        constraints=[],
        candidates=[],
        curves=[],
        champion=is_champion,
    )
    if (result := run.result) is None:
        return known
    return known.but(
        **result.winner.scores,
        verdict=result.verdict,
        selected=result.selected,
        promotable=result.promotable,
        objective=result.objective,
        test_rows=result.data.test_rows,
        test_digest=result.data.test_digest,
        constraints=_candidate(result.winner).constraints,
        candidates=[_candidate(candidate) for candidate in result.candidates],
        curves=result.curves,
        changes_from_champion=result.champion.changes if result.champion else [],
    )


def _candidate(candidate: CandidateResult) -> ComparedCandidate:
    findings = candidate.assessment.required
    return ComparedCandidate.of(
        candidate,
        name=candidate.name,
        sensitive_use=candidate.sensitive_use,
        model_uri=candidate.model_uri,
        beats_constant=candidate.beats_constant,
        favourable_share=candidate.assessment.favourable_share,
        verdict=candidate.assessment.verdict,
        constraints=[ComparedFinding.model_validate(finding, from_attributes=True) for finding in findings],
    )


def _why_not_comparable(earlier: AuditResult, later: AuditResult) -> list[str]:
    def differ(*keys: str) -> bool:
        return any(earlier.config["data"].get(key) != later.config["data"].get(key) for key in keys)

    old, new = earlier.data, later.data
    reasons = []
    if old.test_digest != new.test_digest:
        reason = f"were scored on different test rows ({old.test_rows:,} and {new.test_rows:,})"
        if seen := why_test_rows_may_be_seen(old.split, new.split):
            reason += f"; the earlier model may have been trained on the later test rows, since {seen}"
        reasons.append(reason)
    if different := sorted(_judged(earlier) ^ _judged(later)):
        reasons.append(f"were scored on different groups; only one of them judges {listing(different, 5)}")
    elif differ("merge", "bins"):
        reasons.append("were scored on different groups, since data.merge or data.bins changed")
    for key in filter(differ, ("weight", "count")):
        reasons.append(f"differ in data.{key}, so their figures are about different people")
    if differ("label", "positive"):
        reasons.append("differ in data.label or data.positive, so they may predict different things")
    if _answers(earlier) != _answers(later):
        reasons.append("differ in task, classes or cut-offs, so their figures are of different answers")
    if earlier.winner.assessment.positive_is != later.winner.assessment.positive_is:
        reasons.append("differ in data.positive_is, so their favourable decisions are opposites")
    if any(earlier.config[key] != later.config[key] for key in ("require", "confidence")):
        reasons.append("were held to different limits or confidence, so their verdicts mean different things")
    if _objective(earlier) != _objective(later):
        reasons.append("have different objectives")
    return reasons


def _answers(result: AuditResult) -> object:
    """One threshold makes the same two decisions as any other."""
    return result.task, result.data.classes, result.is_ordered, [] if result.is_yes_or_no else result.cut_offs


def _objective(result: AuditResult) -> object:
    if result.objective == "loss":
        losses = (each.loss for each in result.winner.assessment.required if each.loss)
        return next(losses, "squared")
    if result.cut_off_chances:
        return result.cut_off_chances
    if result.costs:
        return result.costs.model_dump(exclude={"source"})
    return result.config["mitigation"]["objective"] if result.objective == "cost" else result.objective


def _judged(result: AuditResult) -> set[str]:
    assessment = result.baseline.assessment
    required = [finding.by for finding in assessment.required]
    return {
        _title(group)
        for group in assessment.groups
        if not group.left_out and (len(group.by) == 1 or group.by in required)
    }


def _title(group: GroupFigures | GroupSize) -> str:
    return f"{group_name(group.by)}: {group_name(group.group)}"


def _changes(pair: tuple[str, str], results: Mapping[str, AuditResult]) -> Changes:
    earlier, later = results[pair[0]], results[pair[1]]
    return Changes(
        earlier=pair[0],
        later=pair[1],
        config=_differences(_flat(earlier.config), _flat(later.config)),
        data=_differences(_facts(earlier.data), _facts(later.data)),
        versions=_differences(earlier.versions, later.versions),
    )


def _facts(data: DataSummary) -> dict[str, JsonValue]:
    return {
        **{name: getattr(data, name) for name in _DATA},
        **{f"feature {name}": True for name in data.features},
        **{f"rows of {_title(group)}": group.n for group in data.groups},
    }


def _flat(value: JsonValue, path: str = "") -> dict[str, JsonValue]:
    """Settings under the names that messages use, such as require[1].max_gap."""
    if isinstance(value, dict):
        children = {f"{path}.{key}".removeprefix("."): item for key, item in value.items()}
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        children = {f"{path}[{number}]": item for number, item in enumerate(value, 1)}
    else:
        return {path: value}
    return {name: leaf for key, item in children.items() for name, leaf in _flat(item, key).items()}


def _differences(old: Mapping[str, JsonValue], new: Mapping[str, JsonValue]) -> list[Change]:
    names = [name for name in {**old, **new} if old.get(name) != new.get(name)]
    return [Change(name=name, before=old.get(name), after=new.get(name)) for name in names]
