"""Learn each development row's chance of each group, where the groups are known as probabilities.

These chances only steer a repair. What it reaches is measured on the true answers, post-stratified.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from scipy.stats import rankdata

from fairness.assessment.post_strata import LEAST_ANSWERS
from fairness.data.arrays import Floats, Ints
from fairness.data.groups import Grouping
from fairness.data.hashing import hash_rows, uniform, with_occurrence
from fairness.model.scorer import one_hot
from fairness.training.development import Development
from fairness.training.learners import Regressor, as_regressor, sized_group_learner

LEAST_PROBABILITY = 1e-3
LEAST_LIFT = 0.1  # features alone never make a group less likely than this share of its usual chance
RIDGE = 1e-2  # keeps groups that the probabilities cannot tell apart from being told apart by noise
PRIOR_ANSWERS = 2.0  # the weight of taking the probabilities as they are


def with_memberships(development: Development) -> Development:
    """Return the rows with their `memberships`. With next to no answers, groups drawn from those stand in for them."""
    uncertain = [each for each in development.required_groupings if each.probabilities is not None]
    if not uncertain:
        return development
    memberships = {each.by: _posterior(development, each) for each in uncertain}
    imputed = {
        each.by: replace(each, codes=drawn_groups(memberships[each.by]), probabilities=None)
        for each in uncertain
        if each.sizes().sum() < LEAST_ANSWERS
    }
    cohort = replace(development.cohort, groupings={**development.groupings, **imputed})
    return replace(development, cohort=cohort, memberships=memberships, imputed=tuple(imputed))


def draws_of(memberships: Floats, draws: int) -> Floats:
    """Return rows by groups: the share of each row's systematic `draws` that fall in the group."""
    start = uniform(with_occurrence(hash_rows(memberships.round(6))), "group", 0)[:, None]
    reached = np.floor(draws * memberships.cumsum(axis=1).round(9) + start)
    shares: Floats = np.diff(reached, axis=1, prepend=0) / draws
    return shares


def drawn_groups(memberships: Floats) -> Ints:
    """Return a group for each row, drawn by its memberships; -1 where it has none."""
    drawn = draws_of(memberships, 1)
    return np.where(drawn.any(axis=1), drawn.argmax(axis=1), -1)


def _posterior(development: Development, grouping: Grouping) -> Floats:
    """A row's answer; or else its probabilities, updated by its features and label, and recalibrated on the answers."""
    assert grouping.probabilities is not None
    answered, has = grouping.codes >= 0, ~np.isnan(grouping.probabilities[:, 0])
    if answered.all() or not has.any():
        return grouping.memberships
    usual = grouping.probabilities[has].mean(axis=0)
    given = np.where(has[:, None], grouping.probabilities, usual)
    evidence = np.log([np.maximum(given, LEAST_PROBABILITY), _lift(development, given, np.flatnonzero(has))])
    chances = _recalibrated(evidence, _label_terms(development), grouping.codes)
    return np.where(answered[:, None], grouping.memberships, chances)


def _lift(development: Development, probabilities: Floats, known: Ints) -> Floats:
    """The factor by which a row's features raise the chance of each group, from fits that did not see the row."""
    if development.learner.group_estimator is None:
        return np.ones_like(probabilities)
    inputs, usual = development.inputs.encoded, probabilities[known].mean(axis=0)
    learner = Regressor(as_regressor(sized_group_learner(development.learner.group_estimator, len(known), rough=True)))

    def fit(rows: Ints) -> list[object]:
        rows = own if len(own := np.intersect1d(rows, known)) else rows
        return [learner.fit(inputs.take(rows).matrix, column[rows]) for column in probabilities.T]

    expected = development.out_of_fold(fit, lambda fits, rows: np.transpose([*map(inputs.take(rows).numbers, fits)]))
    # A group's members have only part of their probability in it, which dilutes whatever the features tell.
    scale = np.sqrt(np.maximum(usual, LEAST_PROBABILITY))
    scaled = probabilities[known] / scale
    dilution = scaled.T @ scaled / len(known) + RIDGE * np.eye(len(usual))
    lift: Floats = 1 + np.linalg.solve(dilution, ((expected - usual) / scale).T).T / scale
    return np.maximum(lift, LEAST_LIFT)


def _label_terms(development: Development) -> Floats:
    """Columns for a constant and the label, by which the probabilities may err."""
    labels, cohort = development.labels, development.cohort
    if labels.dtype.kind == "f":
        terms = (2 * rankdata(labels) / len(labels) - 1)[:, None]
    else:
        terms = one_hot(labels, len(cohort.classes) or 2)
    return np.column_stack([np.ones(len(labels)), terms * development.labelled[:, None]])


def _recalibrated(evidence: Floats, terms: Floats, codes: Ints) -> Floats:
    """A multinomial logit of the answers on some log `evidence` and `terms`, shrunk towards the sum of the evidence."""
    rows, sources, groups = np.flatnonzero(codes >= 0), len(evidence), evidence.shape[2]
    answers, seen, own = one_hot(codes[rows], groups), evidence[:, rows], terms[rows]

    def logits(changes: Floats, evidence: Floats, terms: Floats) -> Floats:
        return np.tensordot(1 + changes[:sources], evidence, 1) + terms @ changes[sources:].reshape(-1, groups)

    def loss(changes: Floats) -> tuple[float, Floats]:
        logs = log_softmax(logits(changes, seen, own), axis=1)
        errors = np.exp(logs) - answers
        slopes = np.r_[(seen * errors).sum(axis=(1, 2)), (own.T @ errors).ravel()]
        return PRIOR_ANSWERS * changes @ changes / 2 - (answers * logs).sum(), slopes + PRIOR_ANSWERS * changes

    changes = np.zeros(sources + terms.shape[1] * groups)
    if len(rows):
        changes = minimize(loss, changes, jac=True, method="L-BFGS-B").x
    chances: Floats = softmax(logits(changes, evidence, terms), axis=1)
    return chances
