"""What the reader of an audit must know about how its winner came about."""

from collections.abc import Iterator

import numpy as np

from fairness.assessment.power import round_up
from fairness.mitigation.answers import SHORT_OF_ANSWERS
from fairness.results.assessment import Reason
from fairness.results.audit import AuditResult
from fairness.results.reasons import reason
from fairness.training.development import Development

LOPSIDED = 0.8  # the share of the commonest label
OFF_CAPACITY = 0.1  # a relative change in the share selected
CLEARLY_WORSE = 0.1  # a model that scores worse than a constant by this share of its score is not near one
COSTLY_STOP = 0.15  # the share of the best rule's gain over a constant that the winner lacks


def advice_on(result: AuditResult, development: Development) -> Iterator[Reason]:
    """Yield what to know of the winner, or of why there is none."""
    metric, winner = result.objective, result.winner
    own = winner.assessment.overall.selection_rate
    if (costs := result.costs) and costs.source == "cut_off":
        errors = sorted([(costs.false_positive, "false positive"), (costs.false_negative, "false negative")])
        threshold = result.given_model.threshold if result.given_model else development.learner.plain_threshold
        yield reason(
            "implied_costs", threshold=threshold, chance=costs.false_positive / 2, cheaper=errors[0][1],
            dearer=errors[1][1], ratio=errors[1][0] / errors[0][0],
        )  # fmt: skip
    if chances := result.cut_off_chances:
        places = zip(result.cut_offs, chances, strict=True)
        yield reason("implied_band_costs", chances=[f"{chance:.0%} at {cut_off:g}" for cut_off, chance in places])
    # A threshold cannot split tied scores, and does not follow scores that drift.
    wanted = result.settings.mitigation.select_share
    low, high = winner.assessment.overall.intervals.get("selection_rate") or (0.0, 1.0)
    if wanted and not low / (1 + OFF_CAPACITY) <= wanted <= high / (1 - OFF_CAPACITY):
        yield reason("off_capacity", share=own, wanted=wanted)
    if result.planned_audits > 1:
        yield reason("planned_audits", audits=result.planned_audits)
    if winner.drawn_share:
        yield reason("draws", share=winner.drawn_share)
    lacks_answers = any(each.code in SHORT_OF_ANSWERS for each in winner.reasons)  # and says how many, of all rows
    yield from _on_probabilities(result, lacks_answers)
    if result.promotable:
        yield from _stopped_early(result)
        return
    if (
        result.verdict == "inconclusive"
        and winner is not result.baseline
        and (winner.details.rows_needed or lacks_answers)
    ):
        yield reason("on_the_limit")
    for candidate in result.candidates:
        yield from (reason("cannot_win", model=candidate.name, note=guard.note) for guard in candidate.broken_guards)
    weak, constant = [each for each in result.candidates if not each.beats_constant], result.constant.scores[metric]
    for candidate in weak:
        own = candidate.scores[metric]
        if _gain(metric, own, constant) < -CLEARLY_WORSE * abs(constant):
            yield reason("worse_than_constant", model=candidate.name, metric=metric, own=own, constant=constant)
        else:
            yield reason("weak_model", model=candidate.name, metric=metric, own=own, constant=constant)
    labels = development.labels[development.labelled]
    if weak and metric == "accuracy" and np.bincount(labels).max() >= LOPSIDED * len(labels):
        yield reason("lopsided_labels")


def _on_probabilities(result: AuditResult, is_counted: bool) -> Iterator[Reason]:
    """A finding counts the answers among the test rows, but whoever asks cannot tell which rows those are."""
    assessment, data = result.winner.assessment, result.data
    for proxy in assessment.proxies:
        if proxy.answers and result.winner is not result.baseline:
            yield reason("estimated_moves", by=proxy.by, answers=proxy.answers)
    needs = [each.proxy.answers_needed for each in assessment.required if each.proxy and each.proxy.answers_needed]
    if needs and data.development_rows and not is_counted:
        tested = max(each.answers for each in needs)
        yield reason("answers_for_audit", tested=tested, answers=round_up(tested * data.rows / assessment.rows))


def _gain(metric: str, score: float, other: float) -> float:
    return (score - other) * (1 if metric.endswith("accuracy") else -1)


def _stopped_early(result: AuditResult) -> Iterator[Reason]:
    """Few test rows can show only a rule that is well within the limits, and that may be much less accurate."""
    metric, repairs = result.objective, [rule for rule in result.line if rule.method != result.baseline.name]
    for shipped in (rule for rule in repairs if rule.shipped):
        own, best = (rule.development.scores[metric] for rule in (shipped, repairs[-1]))
        if _gain(metric, best, own) > COSTLY_STOP * abs(best - result.constant.scores[metric]):
            yield reason("stopped_early", metric=metric, own=own, best=best)
