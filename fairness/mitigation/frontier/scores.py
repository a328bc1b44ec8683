"""Cross-fit the one set of scores from which every trade-off is taken."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from fairness.data.arrays import Floats, Ints
from fairness.data.groups import Grouping
from fairness.data.hashing import hash_rows
from fairness.model.scorer import GroupEffect, JointScorer, KnownGroupsTable, Table, log_odds
from fairness.training.development import Baseline, Development
from fairness.training.learners import Classifier, sized_group_learner
from fairness.training.memberships import drawn_groups, draws_of

# Learners that hold out a stratified share for early stopping fail on a class of a row or two.
MIN_CLASS_ROWS = 5
MAX_CALIBRATION_CELLS = 7_000_000
# A group's own slope is shrunk harder than its intercept.
SLOPE_SCALE = 0.2
LEAST_BLOCK = 20
SOFT_DRAWS = 4  # a row with chances of the groups is fitted as at most this many weighted copies
SAME_SHAPE = 0.99  # a correlation


@dataclass(frozen=True)
class Scores:
    """The chances of each group and label for the development rows, and the scorer that gives them."""

    scorer: JointScorer
    out_of_sample: Table  # the scorer's table, from fits that did not see the row
    served: Table  # the same from the fits to be served, to see how far they differ
    duplicates: Ints  # for each row, the rows with the same features, itself included


def fit_scores(development: Development, baseline: Baseline, groups_are_inputs: bool) -> Scores:
    """Calibrate the baseline's scores per group and, unless `groups_are_inputs`, learn to infer the groups."""
    groupings = development.required_groupings
    served = development.inputs.probabilities(baseline.estimator)
    # A given score is only rescaled, in its own order. The folds' scales would blur the very threshold that is served.
    is_given, by_fold = development.learner.fixed, np.c_[1 - baseline.scores, baseline.scores]
    scores = (served if is_given else _on_served_scale(by_fold, served))[:, 1]
    odds = log_odds(scores)
    _, member, counts = np.unique(hash_rows(development.inputs.encoded.matrix), return_inverse=True, return_counts=True)
    # The served fit decides a block of identical rows as one, where the fold fits would split it. No row of a large
    # block moves that fit much, so there the served scores are as good as out of sample.
    in_block = counts[member] >= LEAST_BLOCK
    if groups_are_inputs:
        scorer = JointScorer(baseline.estimator, tuple(_fit_effects(development, odds, groupings, None, None)))
        scores, codes = np.where(in_block, served[:, 1], scores), [each.codes for each in groupings]
        table = scorer.table_for_groups(scores, codes)
        as_served = table if is_given else scorer.table_for_groups(served[:, 1], codes)
        return Scores(scorer, table, as_served, counts[member])
    memberships, effects = [], []
    for grouping in groupings:
        estimator, membership = fit_membership(development, grouping)
        memberships.append(membership)
        effects += _fit_effects(development, odds, [grouping], estimator, membership)
    scorer = JointScorer(baseline.estimator, tuple(effects))
    estimated = [development.inputs.encoded.probabilities(each.estimator, len(each.slopes)) for each in effects]
    by_fold, by_served = scorer.table_at(scores, memberships), scorer.table_at(served[:, 1], estimated)
    return Scores(scorer, np.where(in_block, by_served, by_fold), by_served, counts[member])


def chances_of_label(table: Table) -> Floats:
    """Return each row's chance of the positive label."""
    return table.positive if isinstance(table, KnownGroupsTable) else table[1]


def fit_membership(development: Development, grouping: Grouping) -> tuple[Any, Floats]:
    """Return an estimator of the groups that is fitted on all rows, and each row's out-of-fold chance of each group."""
    inputs, codes, groups = development.inputs.encoded, grouping.codes, len(grouping.groups)
    rough = development.sensitive_use == "training"
    learner = Classifier(sized_group_learner(development.learner.group_estimator, len(codes), rough=rough))

    soft = (
        draws_of(development.memberships[grouping.by], SOFT_DRAWS) if grouping.by in development.memberships else None
    )

    def fit(rows: Ints) -> Any:
        known = rows[codes[rows] >= 0]
        targets = codes[known]
        if soft is not None:
            positions, targets = np.nonzero(soft[rows])
            known = rows[positions]
        is_common = np.bincount(targets, minlength=groups)[targets] >= MIN_CLASS_ROWS
        common, targets = known[is_common], targets[is_common]
        if len(common) == 0:
            return learner.fit(inputs.take(rows).matrix, np.zeros(len(rows), dtype=int))
        weights = development.weights_of(common, None if soft is None else soft[common, targets])
        return learner.fit(inputs.take(common).matrix, targets, weights)

    served, by_fold = development.cross_fit(fit, lambda fitted, rows: inputs.take(rows).probabilities(fitted, groups))
    return served, _on_served_scale(by_fold, inputs.probabilities(served, groups))


def _on_served_scale(by_fold: Floats, served: Floats) -> Floats:
    """A penalised learner is more confident on more rows, which would move every threshold the same way.

    Its served scores are then the folds' own, stretched. A learner that fits its rows closely fails that test, and is
    left alone: its scores on those rows say little about new ones.
    """
    logs = [np.log(np.maximum(each, 1e-9)) for each in (by_fold, served)]
    own, target = (each - each.mean(axis=1, keepdims=True) for each in logs)
    shift = target.mean(axis=0)
    own, target = own - own.mean(axis=0), target - shift
    own_size, target_size = np.linalg.norm(own), np.linalg.norm(target)
    if np.vdot(own, target) <= SAME_SHAPE * own_size * target_size:
        return by_fold
    stretched: Floats = softmax(shift + own * target_size / own_size, axis=1)
    return stretched


def _fit_effects(
    development: Development, odds: Floats, groupings: Sequence[Grouping], estimator: Any, membership: Floats | None
) -> list[GroupEffect]:
    """A logistic model of the label on the plain score and the true groups.

    It gives P(label | row, group) without retraining the learner, and calibrates one whose scores are not
    probabilities. Where no limit needs labels, the groups have no say in it: a threshold then differs by group only
    as far as a limit demands, and not because the score serves one group better.
    """
    labels, widths = development.labels, [len(grouping.groups) for grouping in groupings]
    cells = len(labels) * (1 + 2 * len(groupings) + (0 if membership is None else membership.shape[1]))
    step = -(-cells // MAX_CALIBRATION_CELLS)
    rows = np.concatenate([np.flatnonzero(development.cohort.labels == label)[::step] for label in (0, 1)])
    inferred = np.zeros((len(rows), 0)) if membership is None else membership[rows]
    design = odds[rows, None]
    if development.needs_labels:
        # Learned chances of the groups would give the label away. Groups that are drawn from them act like true ones.
        codes = [
            drawn_groups(development.memberships[g.by]) if g.by in development.memberships else g.codes
            for g in groupings
        ]
        members = sparse.hstack(
            [
                sparse.eye_array(width + 1, width, format="csr")[own[rows]]
                for own, width in zip(codes, widths, strict=True)
            ]
        )
        design = sparse.hstack([design, members, members * (SLOPE_SCALE * design), inferred], format="csr")
        design = design if membership is None else design.toarray()
    model = LogisticRegression(solver="newton-cholesky").fit(design, labels[rows], development.weights_of(rows))
    coefficients = np.zeros(1 + 2 * sum(widths) + inferred.shape[1])
    coefficients[: design.shape[1]] = model.coef_[0]
    slope, intercepts, slopes, rest = np.split(coefficients, np.cumsum([1, sum(widths), sum(widths)]))
    cuts = np.cumsum(widths)[:-1]
    return [
        GroupEffect(g.by, estimator, float(model.intercept_[0]), float(slope[0]), own, SLOPE_SCALE * tilt, rest)
        for g, own, tilt in zip(groupings, np.split(intercepts, cuts), np.split(slopes, cuts), strict=True)
    ]
