"""The solver against optima that are worked out row by row, with none of its own arithmetic."""

from itertools import permutations, product

import numpy as np
import pytest
from scipy.optimize import linprog

from fairness.mitigation.frontier import program
from fairness.mitigation.frontier.guards import SHARE_TOLERANCE, capacity_rows
from fairness.mitigation.frontier.pool import PLAIN
from fairness.mitigation.frontier.program import TOLERANCE
from fairness.mitigation.frontier.solver import derandomize, solve
from fairness.mitigation.frontier.thresholds import CLOSE
from fairness.training.objectives import ErrorCost
from tests.fairness.mitigation.frontier.pools import problem

PARITY = {"constraint": "demographic_parity", "max_gap": 0.1}
# The labels of the rows on which each rate of a constraint is measured.
MEASURED_ON = {
    "demographic_parity": [(0, 1)],
    "true_positive_rate_parity": [(1,)],
    "false_positive_rate_parity": [(0,)],
    "equalized_odds": [(0,), (1,)],
}


def shares(case, rows):
    return np.bincount(case.cells[rows], minlength=case.cells.max() + 1) / rows.sum()


def inequalities(case, require, adverse=False):
    """The limits as `sides @ chances <= bounds`, with a chance of selecting for each cell."""
    sides, bounds = [], []
    for item in require:
        for labels in MEASURED_ON[item["constraint"]]:
            rates = [shares(case, (case.groups == code) & np.isin(case.labels, labels)) for code in set(case.groups)]
            for one, other in permutations(rates, 2):
                if ratio := item.get("min_ratio"):
                    sides.append((other - ratio * one) if adverse else (ratio * one - other))
                    bounds.append(1 - ratio if adverse else 0)
                else:
                    sides.append(one - other)
                    bounds.append(item["max_gap"])
    return np.array(sides), np.array(bounds)


def cell_costs(case, false_positive=1, false_negative=1):
    return np.bincount(case.cells, np.where(case.labels, -false_negative, false_positive)) / len(case.labels)


def cell_chances(case, mixture):
    return np.bincount(case.cells, case.pool.chances(mixture)) / np.maximum(np.bincount(case.cells), 1)


@pytest.mark.parametrize("read", [False, True])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("require", "settings"),
    [
        ([PARITY], {}),
        ([PARITY], {"groups": 4}),
        ([{"constraint": "demographic_parity", "min_ratio": 0.8}], {}),
        ([{"constraint": "demographic_parity", "min_ratio": 0.8}], {"adverse": True}),
        ([{"constraint": "true_positive_rate_parity", "max_gap": 0.05}], {}),
        ([{"constraint": "equalized_odds", "max_gap": 0.08}], {"groups": 3}),
        ([PARITY, {"constraint": "false_positive_rate_parity", "max_gap": 0.03}], {}),
    ],
    ids=str,
)
def test_the_mixture_is_the_optimum_of_the_whole_linear_program(require, settings, seed, read):
    case = problem(require, seed=seed, read=read, **settings)
    sides, bounds = inequalities(case, require, settings.get("adverse", False))
    best = linprog(cell_costs(case), sides, bounds, bounds=(0, 1))
    solution = solve(case.pool, case.system())
    chances = cell_chances(case, solution.mixture)
    assert best.fun > np.minimum(cell_costs(case), 0).sum() + 0.001  # the limits bind
    # Within a group, thresholds that are very close are merged.
    assert solution.shortfall <= TOLERANCE and (sides @ chances <= bounds + (CLOSE if read else 1e-6)).all()
    assert cell_costs(case) @ chances == pytest.approx(best.fun, abs=2e-4)


def test_it_minimises_the_costs_of_the_errors():
    case = problem([PARITY], objective=ErrorCost("cost", false_positive=1, false_negative=2))
    costs = cell_costs(case, false_negative=2)
    best = linprog(costs, *inequalities(case, [PARITY]), bounds=(0, 1))
    assert costs @ cell_chances(case, solve(case.pool, case.system()).mixture) == pytest.approx(best.fun, abs=2e-4)


@pytest.mark.parametrize("read", [False, True])
def test_limits_that_the_plain_rule_meets_change_nothing(read):
    case = problem([{**PARITY, "max_gap": 0.95}], read=read)
    assert solve(case.pool, case.system()).mixture.members.tolist() == [PLAIN]
    assert derandomize(case.pool, case.system()).members.tolist() == [PLAIN]


def test_an_infeasible_limit_gives_the_closest_rule_and_its_shortfall():
    case = problem([{"constraint": "bounded_group_loss", "max_loss": 0.05}])
    # The least that the worse group's error rate can be: minimise t, with each group's errors at most t.
    members = [case.groups == code for code in (0, 1)]
    slopes = [np.bincount(case.cells, rows * (1 - 2 * case.labels)) / rows.sum() for rows in members]
    offsets = np.array([case.labels[rows].mean() for rows in members])
    least = linprog(np.r_[np.zeros(10), 1], np.c_[slopes, [-1, -1]], -offsets, bounds=(0, 1)).fun
    assert least > 0.1 and solve(case.pool, case.system()).shortfall == pytest.approx(least - 0.05, abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_a_capacity_is_filled_at_the_least_cost(seed):
    case = problem([PARITY], seed=seed, cells=40, objective=ErrorCost(select_share=0.3))
    everyone = shares(case, case.labels >= 0)
    # Tied scores keep the plain rule from the share itself, and a mixture may miss it by as much.
    slack = max(0.3 * SHARE_TOLERANCE, abs(case.pool.tallies[PLAIN][:2].sum() / len(case.labels) - 0.3))
    sides, bounds = inequalities(case, [PARITY])
    best = linprog(cell_costs(case), [*sides, everyone, -everyone], [*bounds, 0.3 + slack, slack - 0.3], bounds=(0, 1))
    chances = cell_chances(case, solve(case.pool, [*case.system(), *capacity_rows(case.pool)]).mixture)
    assert slack < 0.03 and everyone @ chances == pytest.approx(0.3, abs=slack + 1e-6)
    assert cell_costs(case) @ chances == pytest.approx(best.fun, abs=2e-4)


@pytest.mark.parametrize("seed", range(3))
def test_where_no_draw_is_allowed_it_is_close_to_the_best_of_all_deterministic_rules(seed):
    require = [{**PARITY, "max_gap": 0.3}]
    case = problem(require, seed=seed, cells=12, drawn=0)
    sides, bounds = inequalities(case, require)
    rules = np.array(list(product((0, 1), repeat=12)))
    best = (rules[(rules @ sides.T <= bounds).all(axis=1)] @ cell_costs(case)).min()
    chances = cell_chances(case, derandomize(case.pool, case.system()))
    assert set(chances) == {0, 1} and (sides @ chances <= bounds + 0.001).all()
    assert cell_costs(case) @ chances <= best + 0.03


@pytest.mark.parametrize("allowed", [0.02, 0.1, 0.3])
@pytest.mark.parametrize("read", [False, True])
def test_it_keeps_to_the_share_that_may_be_drawn(allowed, read):
    case = problem([PARITY], cells=30, drawn=allowed, read=read)
    assert case.pool.drawn_share(derandomize(case.pool, case.system())) <= allowed


@pytest.mark.parametrize("read", [False, True])
def test_a_solve_that_ends_with_no_answer_is_started_afresh(read, monkeypatch, capfd):
    def cost():
        case = problem([PARITY], read=read)
        return cell_costs(case) @ cell_chances(case, solve(case.pool, case.system()).mixture)

    expected = cost()
    monkeypatch.setitem(program._OPTIONS, "simplex_iteration_limit", 0)
    assert cost() == pytest.approx(expected, abs=1e-4) and capfd.readouterr().out == ""
