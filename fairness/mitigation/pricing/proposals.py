"""Offer priced rules: a line of them to test on held-out rows, or the one whose limits should hold on new rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile

import numpy as np

from fairness.assessment.power import forecast
from fairness.data.arrays import Array
from fairness.mitigation.frontier.classifier import PASS_CHANCE
from fairness.mitigation.frontier.margins import Margin, allowing_for_undeclared
from fairness.mitigation.frontier.pool import USUAL_FIT
from fairness.mitigation.frontier.regressor import best_regressor, propose_regressors
from fairness.mitigation.pricing.diagnosis import diagnose
from fairness.mitigation.pricing.inequalities import Block, blocks_of
from fairness.mitigation.pricing.menus import AmountMenu, ClassMenu, Menu
from fairness.mitigation.pricing.search import PriceSearch, RefitSearch
from fairness.model.rules import Likeliest, Rule
from fairness.results.assessment import Reason
from fairness.results.audit import MethodDetails
from fairness.results.reasons import MethodNotApplicableError, reason
from fairness.training.development import Baseline, Candidate, Curve, CurvePoint, Development, Proposal
from fairness.training.learners import is_monotonic
from fairness.training.selection import is_useful

# Shares of the widest margins. Those below zero lie between the limits and the baseline, and serve only the curve.
CURVE_SHARES = (-0.75, -0.5, -0.25)
LINE_SHARES = tuple(np.linspace(0, 1, 12).tolist())
REFIT_SHARES = (0.0, 0.3, 0.6, 0.8, 1.0, 1.0, 1.0)  # each is a cross-fit, and corrects the next
WIDER_SHARES = (1.15, 1.3, 1.5, 1.75)  # for an estimator, whose served fit must be within the margin too


def propose_rules(development: Development, baseline: Baseline) -> Proposal:
    """Return a line of rules to test on held-out rows, from a wide margin down to none, and their trade-off."""
    return _propose(development, baseline, Margin.for_held_out_rows(development, PASS_CHANCE))


def best_rule(development: Development, baseline: Baseline) -> Proposal:
    """Return the most accurate rule whose limits should hold on new rows, or else the likeliest."""
    margin = Margin.for_new_rows(development)
    if _chance(baseline.candidate, development, baseline, margin) >= margin.level:
        return Proposal([baseline.candidate], details=MethodDetails(assured=True))
    return _propose(development, baseline, margin)


def menu_of(development: Development, baseline: Baseline) -> Menu:
    """Return the answers of the baseline's kind, with the groups as the allowed use of them gives them."""
    if development.sensitive_use == "prediction" and development.unseen_groups(left_out=True):
        development = replace(development, sensitive_use="inferred")
    if development.sensitive_use == "training":
        if development.cohort.cut_offs and baseline.outputs.dtype.kind != "f":
            raise MethodNotApplicableError(reason("sensitive_use", needed="inferred", allowed="training"))
        if fixed := development.learner.fixed:
            raise MethodNotApplicableError(reason("needs_retraining", cause=fixed))
    return (AmountMenu if baseline.outputs.dtype.kind == "f" else ClassMenu)(development, baseline)


def _propose(development: Development, baseline: Baseline, margin: Margin) -> Proposal:
    menu = menu_of(development, baseline)
    proposal = allowing_for_undeclared(lambda rows: _offer(menu.on(rows), margin), development, margin)
    if is_monotonic(development.learner) and any(each.sensitive_use == "inferred" for each in proposal.candidates):
        return replace(proposal, reasons=(*proposal.reasons, reason("not_monotonic")))
    return proposal


def _offer(menu: Menu, margin: Margin) -> Proposal:
    development, baseline, blocks = menu.development, menu.baseline, blocks_of(menu, margin)
    if not any(block.limit for block in blocks):
        raise MethodNotApplicableError(reason("few_groups_to_price"))
    if development.sensitive_use == "training":
        candidates, curves = _refits(menu, blocks), tuple[Curve, ...]()
    else:
        candidates, curves = _priced(menu, blocks, is_tested=margin.held_out is not None)
    candidates += _reweighted(menu, blocks, margin)
    if not margin.held_out:
        candidates = [replace(each, rule=each.fitted(development)) for each in candidates]
    sensible = [each for each in candidates if _is_sensible(each.out_of_sample, development, baseline)]
    chances = [_chance(each, development, baseline, margin) for each in sensible]
    holding = [each for each, chance in zip(sensible, chances, strict=True) if chance >= margin.level]
    reasons, details = list[Reason](), MethodDetails(assured=True)
    if not holding:
        reasons, details = diagnose(menu, blocks, margin, [each.out_of_sample for each in candidates])
    if margin.held_out:
        return Proposal(candidates, tuple(reasons), curves, details)
    # No chance is assured without `holding`, so a point of it is then worth no more than a point of the gain.
    skill = development.skill_score(baseline.outputs)
    gains = np.array([skill.gain_kept(development.costs(each.out_of_sample)) for each in sensible])
    merits = np.where(np.array(chances) >= margin.level, gains, -np.inf) if holding else gains + chances
    return Proposal([sensible[merits.argmax()] if sensible else baseline.candidate], tuple(reasons), details=details)


def _priced(menu: Menu, blocks: Sequence[Block], is_tested: bool) -> tuple[list[Candidate], tuple[Curve, ...]]:
    """The rules of the line, from the safest on; and for each limit the curve that they and looser ones make."""
    search, baseline, use = PriceSearch(menu, blocks), menu.baseline, menu.development.sensitive_use
    loose = list(takewhile(lambda each: not each.is_stuck, map(search.step, CURVE_SHARES)))
    shares = LINE_SHARES if is_tested else LINE_SHARES + WIDER_SHARES
    line = [each for each in search.rules(shares) if menu.keeps_order(each.prices)]
    if not line:
        raise MethodNotApplicableError(reason("breaks_order"))
    line = list({each.outputs.tobytes(): each for each in line}.values())
    candidates = [Candidate("frontier", use, menu.rule(each.prices), each.outputs) for each in reversed(line)]
    points = (
        CurvePoint(None, baseline.candidate.fitted(menu.development), baseline.outputs),
        *(CurvePoint(None, menu.rule(each.prices), each.outputs) for each in (*loose, *line[::2])),
    )
    limited = dict.fromkeys((block.limit.constraint, block.limit.by) for block in blocks if block.limit)
    return candidates, tuple(Curve(constraint, by, points) for constraint, by in limited if is_tested)


def _refits(menu: Menu, blocks: Sequence[Block]) -> list[Candidate]:
    """The learner itself, fitted to give the answers of priced rules. It infers no group."""
    candidates: list[Candidate] = []

    def imitate(targets: Array) -> Array:
        development = menu.development
        scores = development.out_of_fold(
            partial(_fit, development, targets),
            lambda fitted, rows: development.learner.scores(fitted, development.inputs.take(rows)),
        )
        outputs = scores if scores.ndim == 1 else scores.argmax(axis=1)
        candidates.append(Candidate("frontier", "training", partial(_served, targets), outputs))
        return outputs

    search = RefitSearch(menu, blocks, imitate)
    for share in REFIT_SHARES:
        found = search.step(share)
        if found.is_stuck or (share == 1 and found.holds):
            break
    return candidates[::-1]


def _reweighted(menu: Menu, blocks: Sequence[Block], margin: Margin) -> Sequence[Candidate]:
    """Prices move a group's amounts, and teach the learner nothing. A loss that is too high may need new fits."""
    development, baseline = menu.development, menu.baseline
    evidence = development.evidence(baseline.outputs)
    losses = [block for block in blocks if block.limit and block.limit.definition.is_loss]
    is_needed = any((block.excess(evidence) + block.widest > 0).any() for block in losses)
    if not (is_needed and isinstance(menu, AmountMenu) and development.learner.can_retrain):
        return []
    kept = tuple(item for item in baseline.criteria.requirements if item.definition.is_loss)
    criteria = replace(baseline.criteria, requirements=kept)
    fit = propose_regressors if margin.held_out else best_regressor
    return fit(replace(development, criteria=criteria), replace(baseline, criteria=criteria)).candidates


def _fit(development: Development, targets: Array, rows: Array) -> object:
    return development.learner.fit(development.inputs.take(rows).matrix, targets[rows], development.weights_of(rows))


def _served(targets: Array, development: Development) -> Rule:
    fitted = _fit(development, targets, np.arange(len(targets)))
    if classes := development.cohort.classes:
        return Likeliest(fitted, np.ones(len(classes)))
    return development.learner.ensemble((fitted,), np.ones(1))


def _is_sensible(outputs: Array, development: Development, baseline: Baseline) -> bool:
    plain = baseline.outputs
    return is_useful(development, plain, outputs) and not development.broken_guards(plain, outputs)


def _chance(candidate: Candidate, development: Development, baseline: Baseline, margin: Margin) -> float:
    """The chance that the limits hold where the margin is for.

    New rows count as a test with no confidence bound, on no more rows than these. That is fewer than they are taken to
    be, to allow for the picking of a rule and for the change from the fold fits to the served one. An unsteady learner
    moves whole blocks of rows in that change, so its own answers count too, unless it knows its rows by heart.
    """
    limits, outputs = baseline.criteria.limits, [candidate.out_of_sample]
    if not margin.held_out:
        limits, inputs = [replace(limit, confidence=0.5) for limit in limits], development.inputs
        served = baseline.candidate.fitted(development).predict(inputs)
        if development.costs(served).mean() >= USUAL_FIT * development.costs(baseline.outputs).mean():
            outputs.append(candidate.fitted(development).predict(inputs))
    return min(forecast(development.evidence(each), limits, development.sizes_to_judge).chance for each in outputs)
