"""Put an audit's result together, with what its reader must know beside the verdict."""

from datetime import UTC, datetime

import numpy as np

from fairness.auditing.advice import advice_on
from fairness.auditing.decision import Decision
from fairness.auditing.explanation import with_explanations
from fairness.auditing.preparation import Splits
from fairness.auditing.screening import feature_profile
from fairness.auditing.settings import error_costs_of, public_config, versions
from fairness.auditing.shipping import measure_shipping, measure_winner_movement
from fairness.config.schema import Config
from fairness.results.audit import AuditResult
from fairness.results.notes import warnings_of
from fairness.results.screening_wording import recoding_warnings, screening_notes
from fairness.results.shipping_wording import audit_summary
from fairness.results.validation import Validation
from fairness.training.objectives import BandCost


def audit_result(config: Config, validation: Validation, splits: Splits, decision: Decision) -> AuditResult:
    """Return the result of an audit, holding its models. Recording it fills in the fields that come from MLflow."""
    development, winner, data = splits.development, decision.winner, splits.summary
    objective, assessment = development.objective, winner.assessment
    constant = np.full(len(splits.test.labels), objective.best_constant(development.labels))
    features = decision.models[winner.name].interface.features
    positions = [data.features.index(feature.name) for feature in features]
    warnings = [*validation.warnings, *splits.warnings, *screening_notes(leaks=data.leaks), *warnings_of(assessment)]
    if winner.sensitive_use in ("inferred", "prediction"):
        read = [each for each in development.recodings if data.features.index(each.feature) in positions]
        warnings += recoding_warnings(read, config.mitigation.sensitive_use, bool(config.data.group_probabilities))
    notes = [*splits.notes, *screening_notes(stand_ins=data.stand_ins), *assessment.notes]
    result = AuditResult(
        name=config.name,
        task=config.task,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        verdict=assessment.verdict,
        selected=winner.name,
        promotable=assessment.verdict == "pass" and winner.beats_constant,
        objective=objective.metric,
        summary=[],
        notes=list(dict.fromkeys([*warnings, *notes])),
        warnings=warnings,
        shipping=measure_shipping(splits, decision, config.data),
        movement=measure_winner_movement(splits, decision),
        candidates=decision.candidates,
        skipped=decision.skipped,
        line=decision.line,
        alternatives=decision.alternatives,
        planned_audits=config.planned_audits,
        costs=error_costs_of(objective),
        cut_off_chances=list(objective.chances) if isinstance(objective, BandCost) else [],
        constant=splits.test_objective.scores(splits.test.labels, constant),
        curves=decision.curves,
        data=data,
        given_model=splits.given_model,
        model_checks=splits.model_checks,
        validation=validation,
        feature_profile=feature_profile(splits.encoded[:, positions], features),
        config=public_config(config),
        versions=versions(),
    )
    result = result.but(promotable=result.promotable and not result.exceeds_sensitive_use)
    result = result.but(advice=list(advice_on(result, development)))
    result = result.but(summary=audit_summary(result)).with_models(decision.models)
    return with_explanations(result, config, splits, decision.out_of_sample, decision.baseline_scores)
