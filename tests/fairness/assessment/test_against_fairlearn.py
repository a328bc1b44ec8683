"""Rates and gaps agree with Fairlearn wherever they are defined."""

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import mean_squared_error

from fairness import assess

RATES = {
    "selection_rate": metrics.selection_rate,
    "tpr": metrics.true_positive_rate,
    "fpr": metrics.false_positive_rate,
    "error_rate": lambda labels, decisions: np.mean(np.asarray(labels) != np.asarray(decisions)),
}
COMPARED = {
    "demographic_parity": ["selection_rate"],
    "true_positive_rate_parity": ["tpr"],
    "false_positive_rate_parity": ["fpr"],
    "equalized_odds": ["tpr", "fpr"],
    "error_rate_parity": ["error_rate"],
}
seeded = settings(max_examples=20, derandomize=True, deadline=None, database=None)


def table(seed, rows, groups):
    rng = np.random.default_rng(seed)
    codes = rng.integers(groups, size=rows)
    labels = np.r_[0, 1, rng.random(rows - 2) < rng.random(groups)[codes[2:]]].astype(int)
    decisions = (rng.random(rows) < rng.random((groups, 2))[codes, labels]).astype(int)
    return labels, decisions, pd.DataFrame({"g": [f"g{code}" for code in codes], "s": rng.choice(["f", "m"], rows)})


@seeded
@given(st.integers(0, 10**6), st.integers(6, 400), st.integers(2, 4), st.sampled_from([["g"], ["g", "s"]]))
def test_rates_gaps_and_ratios(seed, rows, groups, by):
    labels, decisions, sensitive = table(seed, rows, groups)
    theirs = metrics.MetricFrame(metrics=RATES, y_true=labels, y_pred=decisions, sensitive_features=sensitive[by])
    wanted = [
        {"constraint": name, "by": by, "against": against, **limit}
        for name in COMPARED
        for against in ("groups", "overall")
        for limit in ({"max_gap": 0.1}, {"min_ratio": 0.8})
    ]
    ours = assess(labels, decisions, sensitive, constraints=wanted).to_dict()
    undefined = set()
    for group in (item for item in ours["groups"] if item["by"] == by):
        row = theirs.by_group.loc[tuple(group["group"]) if len(by) > 1 else group["group"][0]]
        undefined |= {rate for rate in RATES if group[rate] is None}
        for rate in RATES.keys() - undefined:
            assert group[rate] == pytest.approx(row[rate], abs=1e-12)
    for item in ours["constraints"]:
        if (
            item["required"]
            and item["value"] is not None
            and not undefined & set(rates := COMPARED[item["constraint"]])
        ):
            method = "between_groups" if item["against"] == "groups" else "to_overall"
            gap = item["measure"] == "gap"
            expected = theirs.difference(method)[rates].max() if gap else theirs.ratio(method)[rates].min()
            assert item["value"] == pytest.approx(expected, abs=1e-12)
            assert item["low"] <= item["value"] + 1e-12 <= item["high"] + 2e-12


@seeded
@given(st.integers(0, 10**6), st.integers(10, 400))
@pytest.mark.slow
def test_the_worst_group_loss(seed, rows):
    rng = np.random.default_rng(seed)
    labels, predictions, groups = rng.lognormal(size=rows), rng.normal(size=rows), rng.choice(list("abc"), rows)
    theirs = metrics.MetricFrame(
        metrics=mean_squared_error, y_true=labels, y_pred=predictions, sensitive_features=groups
    )
    [ours] = assess(labels, predictions, groups, loss="squared", max_loss=1).required
    assert ours.value == pytest.approx(theirs.group_max(), abs=1e-12)


@seeded
@given(st.integers(1, 500), st.floats(0, 1))
def test_a_rates_interval_is_clopper_pearson(rows, share):
    selected = round(rows * share)
    [group] = assess(None, np.arange(rows) < selected, ["a"] * rows).groups
    assert group.intervals["selection_rate"] == pytest.approx(binomtest(selected, rows).proportion_ci(), abs=1e-8)
