"""Walks from one row to another."""

import numpy as np

from fairness.explaining.shapley import walk

ROWS = np.array([[0, 0, 0], [0, 1, 1], [1, 1, 2]])


def walked(orders):
    asked = []

    def value(sources):
        made_up = np.take_along_axis(ROWS, sources, axis=0)
        asked.extend(map(tuple, made_up))
        return made_up @ [1.0, 10, 100] + 1000 * made_up[:, 0] * made_up[:, 1]

    return walk(value, ROWS, np.array([0, 1, 0]), np.array([2, 2, 2]), np.array(orders)).tolist(), asked


def test_each_part_gets_the_change_at_its_turn_and_no_row_is_valued_twice():
    changes, asked = walked([[0, 1, 2], [0, 1, 2], [2, 1, 0]])
    assert changes == [[1, 1010, 200], [1001, 0, 100], [1001, 10, 200]]
    assert len(asked) == len(set(asked)) == 8


def test_a_part_that_has_no_turn_stays_the_start_s():
    changes, asked = walked([[0, 1], [0, 1], [1, 0]])
    assert changes == [[1, 1010, 0], [1001, 0, 0], [1001, 10, 0]]
    assert {row[2] for row in asked} == {0, 1}
