"""True answers from some rows, and probabilities of the groups for all: a two-phase sample, post-stratified.

The rows are cut into cells that are alike in their probabilities, and in each the answers stand for the rest. The
probabilities only draw the cells, so a poor proxy costs precision alone.

This is prediction-powered inference, with a cell's shares of the answers as the prediction. It is unbiased if the rows
of a cell were asked alike; a cell that was never asked counts the worst way. No cut sees what anyone answered:

1. By decision, label and stratum. For amounts, fifths of the predictions take the place of decisions.
2. By a classification tree of who answered, which cuts only where the rates clearly differ (`answer_rates`).
3. By a regression tree on the probabilities. A cell expects at least 20 answers, or the square root of all if that is
   more.

Every limit is then judged as on any weighted rows. A group's effective size grows by the share of its variance that the
cells explain, with three allowances: an answer's own pull on its cell is taken out, a person's rows together; a row
that is wrongly counted in one group is missing from another; and a few answers are taken to be unseen, where the fewest
rows were asked. The interval of a change gains nothing.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from fairness.assessment.answer_rates import answering_classes
from fairness.assessment.samples import share
from fairness.data.arrays import Array, Bools, Floats, Ints
from fairness.data.cohort import Cohort, PostStrata
from fairness.data.groups import Grouping
from fairness.data.hashing import hash_rows

LEAST_ANSWERS = 20  # that a cell should expect, so that next to none has no answer
DECIMALS = 2  # of the probabilities that the cells tell apart
# A sample may lack this many of a group's members whom the probabilities put in another group.
UNSEEN_ANSWERS = 3.5


class Effects(NamedTuple):
    """Per group, the factor on the variance of a mean: for its own interval, and for any contrast with others."""

    alone: Floats
    compared: Floats


def post_stratify(cohort: Cohort, grouping: Grouping, levels: Ints, asked_alike: Ints | None = None) -> PostStrata:
    """Cut the rows of each of the `levels` by their probabilities, and weigh each cell's answers up to all its rows.

    No cell mixes rows that were not `asked_alike`, which by default are the cohort's `answering_classes`.
    """
    assert grouping.probabilities is not None
    mass, answered = cohort.mass, grouping.codes >= 0
    rounded = np.nan_to_num(grouping.probabilities.round(DECIMALS), nan=-1.0)
    _, first, kinds = np.unique(hash_rows(rounded), return_index=True, return_inverse=True)
    asked_alike = answering_classes(cohort, grouping) if asked_alike is None else asked_alike
    levels = np.unique(levels.astype(np.int64) * (asked_alike.max() + 1) + asked_alike, return_inverse=True)[1]
    answers = _effective_answers(cohort, answered, levels)
    leaves = np.zeros(len(mass), dtype=np.intp)
    for level in np.flatnonzero(answers >= 2 * LEAST_ANSWERS):
        rows = np.flatnonzero(levels == level)
        least = max(LEAST_ANSWERS, np.sqrt(answers[level])) / answers[level]
        leaves[rows] = _leaves(rounded[first], np.bincount(kinds[rows], mass[rows], len(first)), least)[kinds[rows]]
    cells = np.unique(levels * (leaves.max(initial=0) + 1) + leaves, return_inverse=True)[1]
    whole, known = (np.bincount(cells, mass * rows)[cells] for rows in (1, answered))
    factors = np.where(known > 0, answered * share(whole, known, 0.0), 1.0)
    return PostStrata(grouping.by, cells, mass, factors, share(cohort.squares, mass**2, 1.0))


def _effective_answers(cohort: Cohort, answered: Bools, levels: Ints) -> Floats:
    """Kish's size of each level's answers, with a person's rows as one."""
    mass = cohort.mass * answered
    squares = cohort.squares * answered if cohort.people is None else mass * _of_person(cohort, levels, mass)
    return share(np.bincount(levels, mass) ** 2, np.bincount(levels, squares), 0.0)


def _of_person(cohort: Cohort, cells: Ints, weights: Floats) -> Floats:
    """For each row, the weight of all its person's rows in its cell."""
    assert cohort.people is not None
    units = pd.factorize(cohort.people.astype(np.int64) * (cells.max(initial=0) + 1) + cells)[0]
    whole: Floats = np.bincount(units, weights).astype(float)[units]
    return whole


def _leaves(probabilities: Floats, weights: Array, least: float) -> Ints:
    """The leaves of a tree that explains the probabilities by themselves. Each has the `least` share of the weight."""
    from sklearn.tree import DecisionTreeRegressor  # slow to load, and few assessments need it

    has_none = probabilities[:, :1] < 0
    shares = share(weights @ np.where(has_none, 0, probabilities), np.atleast_1d(weights @ ~has_none[:, 0]), 0.0)
    # A small group's rate suffers more from the same doubt. Rows with no probabilities are parted from the others.
    target = np.c_[np.where(has_none, 1.0, share(probabilities, shares, 0.0)), has_none * len(shares)]
    tree = DecisionTreeRegressor(min_weight_fraction_leaf=min(least, 0.5), random_state=0)
    leaves: Ints = tree.fit(probabilities, target, weights).apply(probabilities)
    return leaves


def corrected_memberships(cohort: Cohort, grouping: Grouping, levels: Ints) -> Floats:
    """Return rows by groups: the shares of the answers in the row's cell, plus its own answer's weighted surprise.

    A sum over the rows is then unbiased for the true members' under any decisions (prediction-powered inference), and
    most precise under those that the `levels` foretell. Entries may be negative. A cell with no answer keeps its
    probabilities.
    """
    strata = post_stratify(cohort, grouping, levels)
    weights, memberships = strata.mass * strata.factors * (grouping.codes >= 0), grouping.memberships
    whole = np.bincount(strata.cells, weights)[:, None]
    shares = share(_sums(strata.cells, weights[:, None] * memberships), whole, 0.0)[strata.cells]
    return np.where(whole[strata.cells] > 0, shares + strata.factors[:, None] * (memberships - shares), memberships)


def two_phase_effects(
    cohort: Cohort, grouping: Grouping, within: tuple[str, ...], values: Floats, coefficients: Floats
) -> Effects:
    """Return what the cells do to the variance of the groups' means, against that of the weighted answers alone.

    The means are sums over the rows of `values` times `coefficients`.
    """
    strata, groups = cohort.post_strata, len(grouping.groups)
    assert strata is not None
    rows = np.flatnonzero(coefficients > 0)
    codes, weights = grouping.codes[rows], coefficients[rows]
    layers = codes if not within else codes + groups * cohort.strata[within].codes[rows].astype(np.intp)
    means = share(np.bincount(layers, weights * values[rows]), np.bincount(layers, weights), 0.0)
    own = np.zeros((len(cohort), groups))
    own[rows, codes] = weights * (values[rows] - means[layers])

    stood_for = strata.mass * strata.factors * (grouping.codes >= 0)
    whole = np.bincount(strata.cells, stood_for)
    # A person pulls their cell's mean towards themselves. One who is alone in it leaves nothing to learn from it.
    pull = stood_for * strata.dilution if cohort.people is None else _of_person(cohort, strata.cells, stood_for)
    leverage = share(pull, whole[strata.cells], 0.0) * (stood_for > 0)
    lonely = np.bincount(strata.cells, leverage > 1 - 1e-6) > 0
    explained = share(_sums(strata.cells, own), (whole * ~lonely)[:, None], 0.0)[strata.cells]
    leverage[lonely[strata.cells]] = 0.0
    surprise = (own - stood_for[:, None] * explained) / np.sqrt(1 - leverage)[:, None]
    before = independent_units(cohort, own, strata.dilution)
    after = independent_units(cohort, strata.mass[:, None] * explained + surprise, strata.dilution)

    plain, covariance = (before**2).sum(axis=0), after.T @ after
    dilution = strata.dilution[:, None] if cohort.people is None else 1.0
    typical = share((before**4 * dilution).sum(axis=0), plain, 0.0)  # the variance that one telling answer adds
    # The unseen members may be where the fewest rows were asked, and so stand for more than those who were seen.
    factors, sizes = strata.factors, np.bincount(codes, stood_for[rows], groups)
    heavy = stood_for @ factors**2 / (stood_for @ factors or 1.0)
    seen = np.bincount(codes, (factors**2 * cohort.row_counts)[rows], groups)
    covariance += np.diag(UNSEEN_ANSWERS * np.maximum(typical, heavy**2 * share(plain, seen, 0.0)))
    plain += UNSEEN_ANSWERS * typical
    return Effects(*(share(each, plain, 1.0) for each in (covariance.diagonal(), for_contrasts(covariance, sizes))))


def independent_units(cohort: Cohort, influence: Floats, dilution: Floats) -> Floats:
    """Return each row's `influence` on some means as that of independent units, whose squares add up to a variance."""
    if cohort.people is not None:
        return _sums(cohort.people, influence)
    scaled: Floats = influence * np.sqrt(dilution)[:, None]
    return scaled


def for_contrasts(covariance: Floats, sizes: Array) -> Floats:
    """Return variances that, taken as independent, cover any gap or ratio between two groups, or a group and the rest.

    A row that is wrongly counted in one group is missing from another, so their errors have opposite signs.
    """
    variances = covariance.diagonal() - np.minimum(covariance.min(axis=1), 0.0)
    rest = share(sizes * (1 - np.eye(len(sizes))), (sizes.sum() - sizes)[:, None], 0.0)
    contrasts = np.eye(len(sizes)) - rest
    lacking = ((contrasts @ covariance) * contrasts).sum(axis=1) - contrasts**2 @ variances
    covered: Floats = variances + np.maximum(lacking, 0.0)
    return covered


def _sums(codes: Ints, table: Floats) -> Floats:
    summed: Floats = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes))))) @ table
    return summed
