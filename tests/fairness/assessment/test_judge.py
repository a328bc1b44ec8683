"""What bars a pass whatever the bounds, and what a fail promises."""

import numpy as np
import pandas as pd
import pytest

from fairness import InputError, assess
from tests.data_files import CPS


@pytest.mark.usefixtures("requirements_only")
@pytest.mark.slow
def test_a_fail_is_wrong_for_one_verdict_in_twenty_at_most():
    """Ten requirements, on two columns, each met with nothing to spare."""
    rng, fails = np.random.default_rng(0), 0
    for _ in range(300):
        groups, labels = rng.random((4000, 2)) < 0.5, rng.random(4000) < 0.5
        decisions = rng.random(4000) < 0.4 + 0.099 * groups.sum(axis=1)
        fails += assess(labels, decisions, pd.DataFrame(groups, columns=["g", "h"])).verdict == "fail"
    assert fails <= 15


@pytest.mark.parametrize("decision", [0, 1])
def test_a_constant_model_does_not_pass(decision):
    result = assess(None, np.full(4000, decision), np.arange(4000) % 2)
    assert (result.verdict, result.required[0].cause.code, result.meets_limits) == ("inconclusive", "constant", True)


def test_a_row_outside_the_groups_does_not_make_a_model_vary():
    result = assess(None, [0] * 4000 + [1], ["a", "b"] * 2000 + [None])
    assert (result.verdict, result.required[0].cause.code) == ("inconclusive", "constant")


@pytest.fixture(scope="module")
def wages():
    frame = pd.read_csv(CPS).eval("wage = exp(log_wage)")
    design = np.c_[np.ones(len(frame)), frame.education, frame.experience, frame.experience**2]
    fitted = {
        name: design @ np.linalg.lstsq(design, y)[0]
        for name, y in (("fit", frame.wage), ("log_fit", np.log(frame.wage)))
    }
    return frame.assign(log_wage=np.log(frame.wage), **fitted)


def on_samples(wages, label, prediction, loss, limit_over_truth, trials):
    errors = wages[prediction] - wages[label]
    truth = (errors**2 if loss == "squared" else errors.abs()).groupby(wages.ethnicity).mean().max()
    for seed in range(trials):
        rows = wages.sample(7000, replace=True, random_state=seed, ignore_index=True)
        limit = {"loss": loss, "max_loss": limit_over_truth * truth}
        yield assess(rows[label], rows[prediction], rows.ethnicity, repeats="people", **limit).required[0]


@pytest.mark.usefixtures("requirements_only")
@pytest.mark.slow
def test_heavy_tails_bar_a_pass(wages):
    findings = list(on_samples(wages, "wage", "fit", "squared", 1 / 1.01, 60))
    assert not any(each.verdict == "pass" for each in findings)
    assert {each.cause.code for each in findings if each.verdict != "fail"} == {"heavy_tails"}


@pytest.mark.parametrize("remedy", [("log_wage", "log_fit", "squared"), ("wage", "fit", "absolute")])
@pytest.mark.usefixtures("requirements_only")
@pytest.mark.slow
def test_the_remedies_for_heavy_tails_work(wages, remedy):
    assert sum(each.verdict == "pass" for each in on_samples(wages, *remedy, 1.4, 40)) >= 37


def test_a_declared_cap_is_judged_whatever_the_tail(wages):
    require = {"constraint": "bounded_group_loss", "by": "ethnicity", "loss": "squared", "max_loss": 2.5e5}
    verdicts = [
        assess(wages.wage, wages.fit, wages.ethnicity, constraints=require | cap).verdict
        for cap in ({}, {"loss_cap": 4e6})
    ]
    assert verdicts == ["inconclusive", "pass"]


@pytest.mark.parametrize("rows", [40, 200, 2000])
@pytest.mark.usefixtures("requirements_only")
@pytest.mark.slow
def test_normal_errors_are_no_heavy_tail_however_few(rows):
    rng, groups = np.random.default_rng(0), np.arange(rows) % 2
    results = [assess(np.zeros(rows), rng.normal(size=rows), groups, loss="squared", max_loss=4) for _ in range(50)]
    assert sum(result.verdict == "pass" for result in results) >= 47


@pytest.mark.usefixtures("requirements_only")
def test_whole_number_errors_far_within_the_limit_pass():
    rng, groups = np.random.default_rng(0), np.arange(300) % 2
    results = [
        assess(np.zeros(300), rng.normal(size=300).round(), groups, loss="squared", max_loss=3) for _ in range(30)
    ]
    assert all(result.verdict == "pass" for result in results)


def test_an_unknown_declaration_is_refused():
    with pytest.raises(InputError, match="'worst_case', 'at_random', 'sampled'"):
        assess(None, [0, 1], ["a", "b"], blanks="random")
