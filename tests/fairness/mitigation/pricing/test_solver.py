import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

from fairness.mitigation.pricing.solver import PENALTY, Dual

ROWS, ANSWERS = 600, 3


@pytest.fixture(scope="module")
def dual():
    rng = np.random.default_rng(0)
    groups = np.eye(2)[np.arange(ROWS) % 2]
    utilities = rng.dirichlet(np.ones(ANSWERS), ROWS) + np.outer(groups[:, 0], [0.3, 0, 0])
    return Dual(utilities.T, groups.T, np.full(ROWS, 1 / ROWS), 0.002)


def gaps():
    """Each answer's share in one group less that in the other, both ways."""
    return sparse.csr_array(2 * np.kron([[1, -1], [-1, 1]], np.eye(ANSWERS)))


def test_the_prices_give_the_answers_of_the_linear_program(dual):
    found = dual.solve(gaps(), np.full(2 * ANSWERS, 0.05))
    answers = (dual.utilities - found.prices.T @ dual.exposures).argmax(axis=0)

    tally = sparse.kron(dual.exposures / ROWS, sparse.eye(ANSWERS))
    one_each = sparse.kron(sparse.eye(ROWS), np.ones((1, ANSWERS)))
    best = linprog(-dual.utilities.T.ravel() / ROWS, gaps() @ tally, np.full(6, 0.05), one_each, np.ones(ROWS))
    assert (answers == best.x.reshape(ROWS, ANSWERS).argmax(axis=1)).mean() > 0.98
    assert dual.utilities[answers, np.arange(ROWS)].mean() == pytest.approx(-best.fun, abs=0.002)
    assert found.sides.max() == pytest.approx(0.05, abs=0.002)


def test_limits_that_hold_already_cost_nothing(dual):
    assert not dual.solve(gaps(), np.full(2 * ANSWERS, 0.9)).prices.any()


def test_limits_that_cannot_hold_reach_the_penalty(dual):
    found = dual.solve(gaps(), np.full(2 * ANSWERS, -0.1))
    assert found.multipliers.max() == pytest.approx(PENALTY) and np.isfinite(found.prices).all()
