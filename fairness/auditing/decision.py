"""The one decision of an audit: choose the winner first, then look at the test rows."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from fairness.assessment.engine import assess_evidence
from fairness.assessment.evidence import LOSSES, Decisions
from fairness.assessment.wording import describe_verdict, figure
from fairness.auditing.impact import impact
from fairness.auditing.preparation import Splits
from fairness.constraints import CONSTRAINTS
from fairness.data.arrays import Array
from fairness.data.groups import Grouping
from fairness.data.screening import screening_notes
from fairness.mitigation.methods import Skipped
from fairness.model.inputs import Inputs
from fairness.model.served import Model
from fairness.results.assessment import Assessment
from fairness.results.audit import FORMAT
from fairness.training.development import Baseline, Candidate, Curve, evidence_of
from fairness.training.objectives import Objective
from fairness.training.selection import Standing, choose_winner, pareto_front, stand


@dataclass(frozen=True)
class Decision:
    result: dict[str, Any]  # result.json, less what the recording of the run adds
    models: Mapping[str, Model]  # by candidate name


def assess_held_out(outputs: Array, splits: Splits, baseline: Baseline) -> Assessment:
    development, test = splits.development, splits.gate
    reference = baseline.outputs - development.labels if development.learner.regression else None
    evidence = evidence_of(test.labels, outputs, test.people, reference)
    return assess_evidence(evidence, {**test.groupings, **test.reported}, development.criteria)


def decide(splits: Splits, baseline: Baseline, outcomes: Sequence[Candidate | Skipped]) -> Decision:
    development, test, objective = splits.development, splits.test, splits.development.objective
    candidates = [baseline.candidate, *(item for item in outcomes if isinstance(item, Candidate))]
    standings = [stand(candidate, development, baseline) for candidate in candidates]
    winner = choose_winner(standings, development)

    # From raw columns through the model that is logged, so that what is assessed is what is served.
    models = {candidate.method: splits.model(candidate) for candidate in candidates}
    interface = max((model.interface for model in models.values()), key=lambda each: len(each.columns))
    inputs = interface.inputs(test.frame)
    at_gate = inputs if splits.gate is test else interface.inputs(splits.gate.frame)
    entries = [_entry(standing, inputs, at_gate, splits, baseline) for standing in standings]
    for entry, on_front in zip(entries, pareto_front([_coordinates(e, objective) for e in entries]), strict=True):
        entry["pareto"] = on_front
    chosen = next(entry for entry in entries if entry["name"] == winner.candidate.method)
    verdict = chosen["assessment"]["verdict"]
    constant = np.full(len(test.labels), objective.best_constant(development.labels))
    result = {
        "format": FORMAT,
        "verdict": verdict,
        "selected": chosen["name"],
        "promotable": verdict == "pass" and winner.useful,
        "objective": objective.metric,
        "summary": describe_verdict(chosen["assessment"], f"the {chosen['name']} model"),
        "notes": [
            *splits.notes,
            *screening_notes(splits.record["leaks"], splits.record["stand_ins"]),
            *chosen["assessment"]["notes"],
        ],
        "candidates": entries,
        "skipped": [asdict(item) for item in outcomes if isinstance(item, Skipped)],
        "constant": objective.scores(test.labels, constant),
        "curves": [_curve(curve, inputs, splits) for candidate in candidates for curve in candidate.curves],
        "data": splits.record,
    }
    result["summary"] += _advice(result, chosen, development.labels)
    return Decision(result, models)


def _entry(standing: Standing, inputs: Inputs, at_gate: Inputs, splits: Splits, baseline: Baseline) -> dict[str, Any]:
    development, test, candidate = splits.development, splits.test, standing.candidate
    objective, outputs = development.objective, candidate.rule.predict(inputs)
    plain = baseline.candidate.rule.predict(inputs)
    gated = outputs if at_gate is inputs else candidate.rule.predict(at_gate)
    return {
        "name": candidate.method,
        "method": candidate.method,
        "sensitive_use": candidate.sensitive_use,
        **objective.scores(test.labels, outputs),
        "beats_constant": standing.useful,
        "drawn_share": float(candidate.rule.drawn(inputs).mean()),
        "development": {
            **objective.scores(development.labels, candidate.out_of_sample),
            "pass_chance": standing.forecast.chance,
        },
        "notes": list(candidate.notes),
        "details": dict(candidate.details),
        "assessment": assess_held_out(gated, splits, baseline).to_dict(),
        "impact": impact(test.labels, plain, outputs, test.groupings, development.criteria, objective),
    }


def _coordinates(entry: Mapping[str, Any], objective: Objective) -> list[float]:
    """The objective and each required value, signed so that lower is better."""
    score = entry[objective.metric]
    required = [finding for finding in entry["assessment"]["constraints"] if finding["required"]]
    values = [
        np.inf if f["value"] is None else -f["value"] if f["measure"] == "ratio" else f["value"] for f in required
    ]
    return [float(value) for value in (-score if objective.metric.endswith("accuracy") else score, *values)]


def _curve(curve: Curve, inputs: Inputs, splits: Splits) -> dict[str, Any]:
    development, test, objective = splits.development, splits.test, splits.development.objective
    losses = [item.loss or "squared" for item in development.criteria.requirements if item.by == curve.by]

    def figures(labels: Array, outputs: Array, grouping: Grouping) -> dict[str, Any]:
        if development.learner.regression:
            loss = LOSSES[losses[0]](outputs - labels)
            values = [loss[grouping.codes == code].mean() for code in grouping.judged if code in grouping.codes]
        else:
            evidence = Decisions(labels, outputs)
            rates = [
                evidence.sample(rate, grouping).mean[grouping.judged] for rate in CONSTRAINTS[curve.constraint].rates
            ]
            values = [np.nanmax(rate) - np.nanmin(rate) for rate in rates if np.isfinite(rate).sum() > 1]
        return {"value": float(max(values)) if values else None, **objective.scores(labels, outputs)}

    points = [
        {
            "limit": point.limit,
            **figures(test.labels, point.rule.predict(inputs), test.groupings[curve.by]),
            "development": figures(development.labels, point.out_of_sample, development.groupings[curve.by]),
        }
        for point in curve.points
    ]
    measure = "loss" if development.learner.regression else "gap"
    return {"constraint": curve.constraint, "by": list(curve.by), "measure": measure, "points": points}


def _advice(result: Mapping[str, Any], chosen: Mapping[str, Any], labels: Array) -> list[str]:
    """What a reader must know beside the verdict."""
    metric = result["objective"]
    advice = [flag["note"] for flag in chosen["impact"]["levelling_down"]]
    for entry in result["candidates"]:
        if entry is chosen or (entry["method"] == "frontier" and not result["promotable"]):
            advice += entry["notes"]
    weak = [entry for entry in result["candidates"] if not entry["beats_constant"]]
    for entry in weak if not result["promotable"] else []:
        advice.append(
            f"The {entry['name']} model is near-constant: its {metric.replace('_', ' ')} is {figure(entry[metric])} "
            f"and the best constant's is {figure(result['constant'][metric])}. It cannot be promoted."
        )
    if weak and not result["promotable"] and metric == "accuracy" and not 0.2 < labels.mean() < 0.8:
        advice.append("The labels are lopsided; consider mitigation.objective: balanced_accuracy.")
    return advice
