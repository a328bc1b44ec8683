"""Who gave a true answer for their group: the kinds of row that answer at different rates, and what explains that."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc, xlogy

from fairness.assessment.evidence import Evidence
from fairness.assessment.samples import share
from fairness.data.arrays import Bools, Floats, Ints
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping

LEAST_DEVIANCE = 12.0  # that a cut must explain; among rows that were asked alike, the best seldom does
MOST_KINDS = 32
# The chance that honest answers are doubted: by the test that bars a pass, and by that which only warns.
FALSE_BARS, FALSE_WARNINGS = 0.05, 0.005
FITTING_STEPS = 3


def answering_classes(cohort: Cohort, grouping: Grouping, decisions: Ints | None = None) -> Ints:
    """Return a code for each row, such that rows with one code were asked alike, as far as their answers show.

    Rows are told apart by their probabilities. A person's answer may be on one of their rows, or on all since one was
    drawn, so where people have several, also by how many they have and by their `decisions`.
    """
    if cohort.shares_ids:
        return _leaves(cohort, grouping, decisions)
    if grouping.by not in cohort.answering_classes:
        cohort.answering_classes[grouping.by] = _leaves(cohort, grouping, None)
    return cohort.answering_classes[grouping.by]


def _leaves(cohort: Cohort, grouping: Grouping, decisions: Ints | None) -> Ints:
    from sklearn.tree import DecisionTreeClassifier  # slow to load, and few assessments need it

    assert grouping.probabilities is not None
    features, weights = np.nan_to_num(grouping.probabilities, nan=-1.0), cohort.row_counts.astype(float)
    if (people := cohort.people) is not None and cohort.shares_ids:
        counted = [weights, *([] if decisions is None else [decisions, decisions.max() - decisions])]
        features = np.column_stack([features, *(np.bincount(people, each)[people] for each in counted)])
        weights = 1 / np.bincount(people)[people]
    least_gain = LEAST_DEVIANCE / 2 / np.log(2) / weights.sum()  # in bits a row
    tree = DecisionTreeClassifier(
        criterion="log_loss", min_impurity_decrease=least_gain, max_leaf_nodes=MOST_KINDS, random_state=0
    )
    leaves: Ints = tree.fit(features, grouping.codes >= 0, weights).apply(features)
    return leaves


def are_uneven(evidence: Evidence, grouping: Grouping) -> bool:
    """Say whether, given the decision, the share who answered clearly differs by the likeliest group."""
    return _fit_of_decisions(_people(evidence, grouping)) < FALSE_WARNINGS


def are_selective(evidence: Evidence, grouping: Grouping) -> bool:
    """Say whether neither the decision alone nor the true group alone explains who answered.

    Reweighting is right in the first case, and the answers as they are in the second. Otherwise both may mislead.
    """
    table = _people(evidence, grouping)
    return _fit_of_decisions(table) < FALSE_BARS and _fit_of_groups(table) < FALSE_BARS


def _people(evidence: Evidence, grouping: Grouping) -> Floats:
    """The people by likeliest group, decision and answer. Those with no answer come first."""
    cohort, probabilities = evidence.cohort, grouping.probabilities
    assert probabilities is not None
    rows = ~np.isnan(probabilities[:, 0]) & (cohort.mass > 0) & _first_of_each_person(cohort)
    counts, levels = cohort.row_counts[rows], evidence.levels()[1][rows].astype(np.intp) + 1
    # Against its share of everyone, or a small group would never be the likeliest.
    likeliest = share(probabilities[rows], counts @ probabilities[rows], 0.0).argmax(axis=1)
    table = np.zeros((len(grouping.groups), levels.max(initial=0) + 1, len(grouping.groups) + 1))
    np.add.at(table, (likeliest, levels, grouping.codes[rows] + 1), counts)
    return table


def _fit_of_decisions(table: Floats) -> float:
    """The p-value of one rate of answering for each decision: a G-test."""
    sizes, answered = table.sum(axis=2), table[..., 1:].sum(axis=2)
    expected = sizes * share(answered.sum(axis=0), sizes.sum(axis=0), 0.0)
    pairs = (answered, expected), (sizes - answered, sizes - expected)
    deviance = 2 * sum(xlogy(seen, share(seen, each, 1.0)).sum() for seen, each in pairs)
    free = (expected > 0) & (expected < sizes)
    freedom = free.sum() - free.any(axis=0).sum()
    return float(chdtrc(freedom, max(deviance, 0.0))) if freedom else 1.0


def _fit_of_groups(table: Floats) -> float:
    """The p-value of one rate for each true group, by which a cell's answers must account for its silent (Sargan)."""
    from scipy.optimize import nnls  # slow to import, and few assessments come here

    cells = table.reshape(-1, table.shape[2])
    cells = cells[cells.any(axis=1)]
    silent, answers = cells[:, 0], cells[:, 1:]
    usual = silent.sum() / answers.sum()
    odds, misfit = np.full(answers.shape[1], usual), 0.0  # of silence, in each group
    for _ in range(FITTING_STEPS):
        per_person = share(answers @ (odds * (1 + odds)), answers @ (1 + odds), usual)
        errors = np.sqrt(cells.sum(axis=1) * per_person + 1)
        odds, misfit = nnls(answers / errors[:, None], silent / errors)
    freedom = len(cells) - np.count_nonzero(odds)
    return float(chdtrc(freedom, misfit**2)) if freedom > 0 else 1.0


def _first_of_each_person(cohort: Cohort) -> Bools:
    return np.ones(len(cohort), dtype=bool) if cohort.people is None else ~pd.Index(cohort.people).duplicated()
