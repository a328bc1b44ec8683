"""The paired test of whether a repair widens a gap."""

import numpy as np
import pandas as pd
import pytest

from fairness.assessment.widening import widened_gaps
from fairness.data.cohort import build_cohort
from fairness.data.groups import group_frame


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
