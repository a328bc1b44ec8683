"""What the reader of a report should do next."""

from collections.abc import Mapping
from typing import Any

from fairness.assessment.wording import group_name
from fairness.errors import listing
from fairness.results.audit import winner_of


def next_steps(result: Mapping[str, Any], assessment: Mapping[str, Any] | None, kind: str) -> list[str]:
    if assessment is None:
        return ["Correct the data, as the checks below describe, and run this again."]
    steps = _after_monitoring(result) if kind == "monitor" else []
    if result["verdict"] == "inconclusive":
        steps += _to_settle(assessment, kind)
    if kind == "audit":
        steps = _after_audit(result) + steps
    elif kind == "assess" and result["verdict"] == "fail":
        steps.append(
            "Do not approve these decisions as they stand. Find the cause in the groups' rates below. If you have "
            "the training data, evenhand init and evenhand audit search for a model that meets the limits."
        )
    elif kind == "assess" and result["verdict"] == "pass":
        steps.append("Check that these are the limits your use calls for, and assess again as new decisions come in.")
    return steps


def _to_settle(assessment: Mapping[str, Any], kind: str) -> list[str]:
    open_ones = [item for item in assessment["constraints"] if item["required"] and item["verdict"] == "inconclusive"]
    steps = ["Do not read this as a pass."]
    if needs := [item["rows_needed"] for item in open_ones if item["rows_needed"]]:
        # One fail settles the verdict; a pass needs every requirement.
        failing = [need for need in needs if need["to"] == "fail"]
        need = min(failing, key=lambda each: each["rows"]) if failing else max(needs, key=lambda each: each["rows"])
        steps[0] += (
            f" Gather more data: about {need['rows']:,} {'test rows' if kind == 'audit' else 'rows'} would be needed "
            f"at today's rates, above all from {group_name(need['group'])}."
        )
    if any(item["reason"] for item in open_ones):
        steps.append("Remove what bars a pass, as named above; more rows of the same kind may not help.")
    setting = "--min-share" if kind == "assess" else "data.merge or data.min_group_size"
    return [*steps, f"If a group is too small ever to judge, decide that openly with {setting}."]


def _after_audit(result: Mapping[str, Any]) -> list[str]:
    winner = winner_of(result)
    steps = []
    if leaks := result["data"]["leaks"]:
        steps.append(
            f"First check that {listing(leak['feature'] for leak in leaks)} is known when the decision is made. "
            "If not, drop it and audit again: these figures would not hold in use."
        )
    if result["promotable"]:
        if winner["sensitive_use"] in ("inferred", "prediction"):
            steps.append("Confirm that this model's use of sensitive columns is allowed where you will use it.")
        steps.append("Review who gains and who loses. Then, to put the model to use:")
    elif result["verdict"] == "pass":
        steps.append(
            "Do not use this model: it is no better than a constant. Add informative features, or revisit the limits."
            if not winner["beats_constant"]
            else "The model was not logged, so it cannot be promoted. The notes say why."
        )
    elif result["verdict"] == "fail":
        steps.append(
            "Do not promote this model. The trade-off below shows what each limit costs. Try other mitigation methods "
            "or better features; loosen a limit only as a decision of policy, never to fit a result."
        )
    return steps


def _after_monitoring(result: Mapping[str, Any]) -> list[str]:
    steps = []
    if result["breach"]:
        steps.append("Look into the breach now. Audit a new model on recent data, or return to an earlier champion.")
    elif result["verdict"] == "pass":
        steps.append("No limit is breached. Keep monitoring.")
    if any(shift["shifted"] for shift in result["shifts"]):
        steps.append("The mix of groups has moved since training. Check the source, and consider a new audit.")
    return steps
