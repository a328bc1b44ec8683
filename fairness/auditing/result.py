"""Put an audit's result together, with what its reader must know beside the verdict."""

from datetime import UTC, datetime

import numpy as np

from fairness.auditing.decision import Decision
from fairness.auditing.explanation import with_explanations
from fairness.auditing.preparation import Splits
from fairness.auditing.screening import feature_profile
from fairness.auditing.settings import public_config, versions
from fairness.config.schema import Config
from fairness.results.audit import AuditResult
from fairness.results.data import Validation
from fairness.results.wording import describe_verdict, figure, screening_notes

MUCH_MORE_OR_LESS = 0.3  # a relative change in the share selected
OFF_CAPACITY = 0.1  # likewise
DIFFERENT_BASE_RATES = 0.03
COSTLY_STOP = 0.15  # the share of the best rule's gain over a constant that the winner lacks


def audit_result(config: Config, validation: Validation, splits: Splits, decision: Decision) -> AuditResult:
    """Return the result of an audit, holding its models. Recording it fills in the fields that come from MLflow."""
    development, winner, data = splits.development, decision.winner, splits.summary
    objective, assessment = development.objective, winner.assessment
    constant = np.full(len(splits.test.labels), objective.best_constant(development.labels))
    features = decision.models[winner.name].interface.features
    positions = [data.features.index(feature.name) for feature in features]
    result = AuditResult(
        name=config.name,
        task=config.task,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        verdict=assessment.verdict,
        selected=winner.name,
        promotable=assessment.verdict == "pass" and winner.beats_constant,
        objective=objective.metric,
        summary=describe_verdict(assessment, f"the {winner.name} model"),
        notes=[*validation.warnings, *splits.notes, *screening_notes(data.leaks, data.stand_ins), *assessment.notes],
        candidates=decision.candidates,
        skipped=decision.skipped,
        line=decision.line,
        alternatives=decision.alternatives,
        planned_audits=config.planned_audits,
        constant=splits.test_objective.scores(splits.test.labels, constant),
        curves=decision.curves,
        data=data,
        given_model=splits.given_model,
        validation=validation,
        feature_profile=feature_profile(splits.encoded[:, positions], features),
        config=public_config(config),
        versions=versions(),
    )
    summary = result.summary + advice(result, float(development.labels.mean()))
    result = result.but(summary=summary).with_models(decision.models)
    return with_explanations(result, config, splits, decision.out_of_sample)


def advice(result: AuditResult, mean_label: float) -> list[str]:
    """Return sentences on levelling down, on limits that are out of reach, and on near-constant models."""
    metric, winner = result.objective, result.winner
    sentences = [flag.note for flag in winner.impact.levelling_down]
    for candidate in result.candidates:
        if candidate is winner or (candidate.method == "frontier" and not result.promotable):
            sentences += candidate.notes
    own, today = (each.assessment.overall.selection_rate for each in (winner, result.baseline))
    if own is not None and today and abs(own / today - 1) > MUCH_MORE_OR_LESS:
        sentences.append(
            f"It gives {own:.1%} of rows a positive decision, where the baseline gives {today:.1%}. To keep the "
            "volume, set mitigation.select_share, or the costs of errors as mitigation.objective."
        )
    sentences += _off_capacity(result)
    if result.planned_audits > 1:
        sentences.append(f"The confidence of a pass covers any {result.planned_audits} audits in a row.")
    if winner.drawn_share:
        sentences.append(
            f"{winner.drawn_share:.1%} of rows are decided by a draw. Someone who is refused by one could draw again "
            "by changing their details; mitigation.max_drawn_share: 0 rules that out."
        )
    sentences += _precision_against_odds(result)
    if result.promotable:
        return sentences + _stopped_early(result)
    sentences += [
        f"The {candidate.name} model cannot win: {guard.note}."
        for candidate in result.candidates
        for guard in candidate.broken_guards
    ]
    weak = [candidate for candidate in result.candidates if not candidate.beats_constant]
    sentences += [
        f"The {candidate.name} model is near-constant: its {metric.replace('_', ' ')} is "
        f"{figure(candidate.scores[metric])} and the best constant's is {figure(result.constant.scores[metric])}. "
        "It cannot be promoted."
        for candidate in weak
    ]
    if weak and metric == "accuracy" and not 0.2 < mean_label < 0.8:
        sentences.append("The labels are lopsided; consider mitigation.objective: balanced_accuracy.")
    return sentences


def _stopped_early(result: AuditResult) -> list[str]:
    """Few test rows can show only a rule that is well within the limits, and that may be much less accurate."""
    metric, shipped = result.objective, next((rule for rule in result.line if rule.shipped), None)
    if shipped is None:
        return []
    own, best = (rule.development.scores[metric] for rule in (shipped, result.line[-1]))
    if abs(best - own) <= COSTLY_STOP * abs(best - result.constant.scores[metric]):
        return []
    return [
        f"The test rows could not show that a better rule meets the limits. On the development rows the winner's "
        f"{metric.replace('_', ' ')} is {figure(own)}, and that of a rule on the limits is {figure(best)}. More rows "
        "would narrow that difference; mitigation.max_drop caps it."
    ]


def _off_capacity(result: AuditResult) -> list[str]:
    """A threshold cannot split tied scores, and does not follow scores that drift."""
    wanted, overall = result.settings.mitigation.select_share, result.winner.assessment.overall
    low, high = overall.intervals.get("selection_rate") or (0.0, 1.0)
    if wanted is None or low / (1 + OFF_CAPACITY) <= wanted <= high / (1 - OFF_CAPACITY):
        return []
    return [
        f"It selects {overall.selection_rate:.1%} of the test rows, where mitigation.select_share is {wanted:g}: many "
        "scores are tied, or they have moved since the development rows. Check that you can serve that many."
    ]


def _precision_against_odds(result: AuditResult) -> list[str]:
    """With different base rates, only a perfect model has both equal precision and equalized odds."""
    assessment, sentences = result.winner.assessment, []
    for by in {
        tuple(each.by): each.by for each in assessment.required if each.constraint == "predictive_parity"
    }.values():
        required = {each.constraint for each in assessment.required if each.by == by}
        has_odds = (
            "equalized_odds" in required or {"true_positive_rate_parity", "false_positive_rate_parity"} <= required
        )
        rates = [each.base_rate for each in assessment.groups if each.by == by and each.base_rate and not each.left_out]
        if has_odds and rates and max(rates) - min(rates) > DIFFERENT_BASE_RATES:
            sentences.append(
                f"Predictive parity and equalized odds by {' and '.join(by)} conflict: base rates run from "
                f"{min(rates):.0%} to {max(rates):.0%}, so an imperfect model can close one gap only by widening the "
                "other. Decide which error matters more."
            )
    return sentences
