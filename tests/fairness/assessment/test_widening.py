"""The paired test of whether a repair widens a gap."""

import numpy as np
import pandas as pd
import pytest

from fairness.assessment.widening import widened_gaps
from fairness.data.cohort import build_cohort
from fairness.data.groups import group_frame
from fairness.data.labels import NO_LABEL


def repaired(seed, people=1500, shift=0.0, shares=(0.6, 0.4), rows_each=1, weight_spread=0.0, declared=True):
    """Two models with their own noise. Without a `shift` of group 1's cut-off, all their true rates are equal."""
    rng = np.random.default_rng(seed)
    columns = pd.DataFrame({"g": rng.choice(len(shares), people, p=shares), "other": rng.choice(2, people)})
    merit = rng.normal(size=people) - 0.5 * (columns.g == 1).to_numpy()
    labels = (2 * merit + rng.logistic(size=people) > 0).astype(np.int8)
    before, after = (merit + 0.4 * rng.normal(size=people) + by * (columns.g == 1).to_numpy() > 0 for by in (0, shift))
    weights = np.exp(weight_spread * rng.normal(size=people))
    person = np.repeat(np.arange(people), rows_each)
    cohort = build_cohort(
        labels[person],
        group_frame(columns.iloc[person].astype(str), {}),
        [],
        ids=person if rows_each > 1 and declared else None,
        weights=weights[person] if weight_spread else None,
    )
    return widened_gaps(cohort, before[person], after[person], 0.95)


@pytest.mark.parametrize(
    "rows",
    [{}, {"people": 120}, {"shares": (0.6, 0.3, 0.08, 0.02)}, {"weight_spread": 1.5}, {"people": 400, "rows_each": 10}],
    ids=str,
)
@pytest.mark.slow
def test_a_harmless_repair_is_rarely_accused(rows):
    assert sum(bool(repaired(seed, **rows)) for seed in range(60)) <= 3


def test_it_is_the_ids_that_keep_repeated_rows_from_accusing():
    assert sum(bool(repaired(seed, 400, rows_each=10, declared=False)) for seed in range(20)) >= 8


@pytest.mark.parametrize("shares", [(0.6, 0.4), (0.6, 0.35, 0.05)])
def test_a_real_widening_is_found_and_names_its_groups(shares):
    runs = [repaired(seed, 3000, shift=-0.5, shares=shares) for seed in range(20)]
    found = [gap for gaps in runs for gap in gaps if (gap.constraint, gap.by) == ("equalized_odds", ["g"])]
    assert len(found) >= 18
    assert all(gap.lowest == ["1"] and gap.least_growth > 0 and gap.after > gap.before for gap in found)
    assert not any(gap.by == ["other"] for gaps in runs for gap in gaps)


def test_a_gap_that_changes_sides_counts_only_if_it_ends_wider():
    def of_selection(shift):
        return [gap for gap in repaired(0, 20_000, shift) if (gap.constraint, gap.by) == ("demographic_parity", ["g"])]

    assert not of_selection(0.9)
    assert [gap.highest for gap in of_selection(1.4)] == [["1"]]


@pytest.mark.filterwarnings("error")
def test_only_what_the_rows_can_measure_is_compared():
    """The refused have no label, some rows have no group, and a group of one is favoured by neither model."""
    rng = np.random.default_rng(0)
    groups = np.r_[rng.choice(["a", "b", None], 5999, p=[0.5, 0.45, 0.05]), ["alone"]]
    merit = np.r_[rng.normal(size=5999), -9]
    before, after = merit > 0, merit + 0.8 * (groups == "a") > 0
    labels = np.where(before, rng.random(6000) < 0.7, NO_LABEL).astype(np.int8)
    cohort = build_cohort(labels, group_frame(pd.DataFrame({"g": groups}), {}), [])
    [gap] = widened_gaps(cohort, before, after, 0.95)
    assert (gap.constraint, gap.highest, gap.lowest) == ("demographic_parity", ["a"], ["b"])
    assert gap.after == pytest.approx(after[groups == "a"].mean() - after[groups == "b"].mean())


def test_two_groups_that_part_within_a_narrower_range_are_no_wider_gap():
    groups, merit = np.repeat(list("abc"), 4000), np.tile(np.linspace(0, 1, 4000), 3)
    cohort = build_cohort(None, group_frame(pd.DataFrame({"g": groups}), {}), [])
    before, after = (merit < np.repeat(rates, 4000) for rates in ([0.5, 0.5, 0.2], [0.45, 0.38, 0.35]))
    assert widened_gaps(cohort, before, after, 0.95) == []
    assert widened_gaps(cohort, after, before, 0.95)
