"""What the reader of a report should do next."""

from fairness.assessment.wording import group_label, shortest_of_rows
from fairness.errors import listing
from fairness.results.assessment import Assessment
from fairness.results.audit import AuditResult
from fairness.results.monitor import MonitorResult

_CONFIG_SETTINGS = "data.merge or data.min_group_size"


def after_audit(result: AuditResult) -> list[str]:
    """Return the next steps after an audit, a sentence or two each."""
    steps = []
    if leaks := result.data.leaks:
        steps.append(
            f"First check that {listing(leak.feature for leak in leaks)} is known when the decision is made. "
            "If not, drop it and audit again: these figures would not hold in use."
        )
    if result.verdict == "inconclusive":
        steps += _to_settle(result.winner.assessment, "test rows", _CONFIG_SETTINGS)
    elif result.verdict == "fail":
        steps.append(
            "Do not promote this model. The trade-off below shows what each limit costs. Try other mitigation methods "
            "or better features; loosen a limit only as a decision of policy, never to fit a result."
        )
    elif not result.winner.beats_constant:
        steps.append(
            "Do not use this model: it is no better than a constant. Add informative features, or revisit the limits."
        )
    elif is_unfit(result):
        steps.append("The model was not logged, so it cannot be promoted. The notes say why.")
    else:
        steps += _to_use(result)
    return steps


def is_unfit(result: AuditResult) -> bool:
    """Return whether the winner passed and yet must not be used. That an audit was not recorded is no such fault."""
    if result.verdict != "pass" or result.promotable:
        return False
    return result.run_id is not None or not result.winner.beats_constant


def _to_use(result: AuditResult) -> list[str]:
    steps = []
    if result.winner.sensitive_use in ("inferred", "prediction"):
        steps.append("Confirm that this model's use of sensitive columns is allowed where you will use it.")
    if result.run_id is None:
        steps.append(
            "Review who gains and who loses. This audit was not recorded: to register and promote the model, "
            "run evenhand audit with the same config."
        )
    else:
        steps.append("Review who gains and who loses. Then, to put the model to use:")
    return steps


def after_monitoring(result: MonitorResult) -> list[str]:
    """Return the next steps after a monitor run."""
    steps = []
    if result.breach:
        steps.append("Look into the breach now. Audit a new model on recent data, or return to an earlier champion.")
    elif result.verdict == "pass":
        steps.append("No limit is breached. Keep monitoring.")
    elif result.verdict == "fail":
        steps.append("Check this batch for a fault in the data, and watch the next ones: a real gap will add up.")
    elif result.evidence and result.evidence.horizon > 1:
        steps.append("There is no breach so far. Keep monitoring: a gap that one batch cannot show will add up.")
    if result.accuracy_dropped:
        steps.append("Find out why accuracy has dropped, and consider a new audit on recent data.")
    if any(shift.shifted for shift in result.shifts):
        steps.append("The mix of groups has moved since training. Check the source, and consider a new audit.")
    if result.verdict == "inconclusive" and not result.breach:
        steps += _to_settle(result.assessment, "rows", _CONFIG_SETTINGS)
    return steps


def after_assessment(assessment: Assessment, small_groups_setting: str) -> list[str]:
    """Return the next steps after an assessment. The setting is named as its caller would give it."""
    if assessment.verdict == "inconclusive":
        return _to_settle(assessment, "rows", small_groups_setting)
    if assessment.verdict == "fail":
        return [
            "Do not approve these decisions as they stand. Find the cause in the groups' rates below. If you have "
            "the training data, evenhand init and evenhand audit search for a model that meets the limits."
        ]
    return ["Check that these are the limits your use calls for, and assess again as new decisions come in."]


def _to_settle(assessment: Assessment, rows: str, small_groups_setting: str) -> list[str]:
    unsettled = [finding for finding in assessment.required if finding.verdict == "inconclusive"]
    steps = ["Do not read this as a pass."]
    if (shortest := shortest_of_rows(assessment)) and (need := shortest.rows_needed):
        steps[0] += (
            f" Gather more data: about {need.rows:,} {rows} would be needed, "
            f"above all from {group_label(shortest.by, need.group)}."
        )
    if any(finding.reason for finding in unsettled):
        steps.append("Remove what bars a pass, as named above; more rows of the same kind may not help.")
    return [*steps, f"If a group is too small ever to judge, decide that openly with {small_groups_setting}."]
