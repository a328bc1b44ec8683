"""The rules of promotion. Each `check_` gives a refusal, or None; `weigh` has the last word."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from fairness.assessment.wording import figure
from fairness.config.schema import Config
from fairness.constraints import Requirement
from fairness.data.values import value_key
from fairness.errors import listing
from fairness.lifecycle.champion import config_of, uses_too_much, why_another_question
from fairness.results.audit import Result, winner_of

Cause = Literal[
    "fail", "inconclusive", "near_constant", "not_logged", "limits_changed", "older", "rolled_back", "uncompared",
    "less_accurate",
]  # fmt: skip


@dataclass(frozen=True)
class Ruling:
    reasons: tuple[str, ...]
    cause: Cause | None = None  # of a refusal


def check_verdict(audit: Result) -> Ruling | None:
    winner = winner_of(audit)
    for verdict in (audit["verdict"], winner["assessment"]["verdict"]):
        if verdict != "pass":
            return Ruling(tuple(audit["summary"]), "fail" if verdict == "fail" else "inconclusive")
    if not winner["beats_constant"]:
        return Ruling(("It meets its limits, but is not measurably better than a constant.",), "near_constant")
    if not audit["promotable"] or not audit["model_uri"]:
        return Ruling(("Its model was not logged, so there is nothing to serve.", *winner["notes"][-1:]), "not_logged")
    return None


def check_limits(audit: Result, current: Config) -> Ruling | None:
    """A pass under yesterday's config is no pass under today's."""
    if unmet := unmet_limits(audit, current):
        reason = f"Its audit does not show that it meets the current config: {'; '.join(unmet)}. Run a new audit."
        return Ruling((reason,), "limits_changed")
    return None


def check_order(older_than: str | None, rolled_back_as: str | None) -> Ruling | None:
    """Both arguments are version numbers."""
    if rolled_back_as:
        reason = f"This model was rolled back as version {rolled_back_as}. Give --force to promote it again."
        return Ruling((reason,), "rolled_back")
    if older_than:
        reason = f"The champion, version {older_than}, comes from a later audit. Give --force to displace it."
        return Ruling((reason,), "older")
    return None


def weigh(audit: Result, comparison: Mapping[str, Any] | None, uncompared: bool) -> Ruling:
    """`comparison` is None when there is no champion. `uncompared` waives one that is impossible or biased."""
    passed = audit["summary"][0]
    if comparison is None:
        return Ruling((passed, "There was no champion to compare it with."))
    champion = f"champion (version {comparison['version']})"
    waived = "It is promoted all the same, as --uncompared asks."
    if comparison["problem"]:
        why = f"It cannot be compared with the {champion}: {comparison['problem']}."
        if uncompared:
            return Ruling((passed, why, waived))
        return Ruling((why, "Put that right, or give --uncompared to promote it on its own verdict."), "uncompared")
    reasons = [
        f"On the same {comparison['rows']:,} test rows its {comparison['metric'].replace('_', ' ')} is "
        f"{figure(comparison['challenger_score'])}, against {figure(comparison['champion_score'])} for the {champion}."
    ]
    if seen := comparison["may_have_seen_rows"]:
        reasons.append(f"The champion may have been trained on some of these rows, which flatters it: {seen}.")
    if comparison["champion_uses_too_much"]:
        return Ruling((passed, *reasons, "The champion uses the sensitive columns more than the config now allows."))
    if comparison["champion_verdict"] != "pass":
        lapsed = f"The champion no longer passes: its verdict on these rows is {comparison['champion_verdict']}."
        return Ruling((passed, *reasons, lapsed))
    if not comparison["champion_is_better"]:
        return Ruling((passed, *reasons, "The champion still passes, but is not measurably more accurate."))
    reasons.append("The champion still passes, and is measurably more accurate.")
    if dropped := comparison["champion_uses_dropped"]:
        reasons.append(f"It uses {listing(dropped)}, which the config now drops; a leak would flatter it.")
    doubtful = bool(seen or dropped)
    if doubtful and uncompared:
        return Ruling((passed, *reasons, waived))
    return Ruling((*reasons, *["Give --uncompared to set this comparison aside."] * doubtful), "less_accurate")


def unmet_limits(audit: Result, current: Config) -> list[str]:
    """What `current` demands and the audit has not shown."""
    audited = config_of(audit)
    if changed := why_another_question(audited, current):
        return [changed]
    unmet = [
        f"data.{key} differs"
        for key in ("positive_is", "bins", "merge", "id", "missing")
        if getattr(audited.data, key) != getattr(current.data, key)
    ]
    unmet += [
        f"data.{key} is now lower"
        for key in ("min_group_size", "max_unknown")
        if getattr(current.data, key) < getattr(audited.data, key)
    ]
    if current.confidence > audited.confidence:
        unmet.append("confidence is now higher")
    if uses_too_much(audit, current):
        unmet.append(f"it uses the sensitive columns beyond sensitive_use: {current.mitigation.sensitive_use}")
    findings = [finding for finding in winner_of(audit)["assessment"]["constraints"] if finding["required"]]
    default_loss = "squared" if current.is_regression else "zero_one"
    return unmet + [
        str(item) for item in current.requirements if not any(_shows(each, item, default_loss) for each in findings)
    ]


def _shows(finding: Mapping[str, Any], item: Requirement, default_loss: str) -> bool:
    loss = None if item.definition.is_parity else item.loss or default_loss
    asked = item.constraint, item.measure, item.against, loss, set(map(value_key, item.by))
    found = *(finding[key] for key in ("constraint", "measure", "against", "loss")), set(map(value_key, finding["by"]))
    if asked != found or finding["verdict"] != "pass" or (item.loss_cap or 0) > (finding["loss_cap"] or 0):
        return False
    return bool(finding["low"] >= item.limit if item.measure == "ratio" else finding["high"] <= item.limit)
