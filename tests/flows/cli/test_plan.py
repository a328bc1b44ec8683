"""`evenhand plan`, checked against the verdicts of `assess` on as many rows as it asks for."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import fairness
from benchmarks.plan import STATED, Case, shown
from tests.flows.cli.helpers import selected

TWO = "--share a=0.3 --share b=0.7"


@pytest.fixture
def plan(evenhand, tmp_path):
    def run(flags, pilot=None):
        if pilot is not None:
            pilot.to_csv(tmp_path / "pilot.csv", index=False)
            flags = f"{tmp_path / 'pilot.csv'} --prediction p --sensitive g {flags}"
        done, text = (evenhand("plan", *flags.split(), *more) for more in (["--json"], []))
        assert (done.code, done.err, text.code) == (0, "", 0)
        return json.loads(done.out) | {"text": " ".join(text.out.split())}

    return run


@pytest.mark.parametrize(
    "name", ["Ratio, adverse", "Three groups, a reference", "Five parities, with labels", "A fail: gap of 0.15"]
)
@pytest.mark.slow
@pytest.mark.usefixtures("requirements_only")
def test_the_planned_rows_give_the_verdict_as_often_as_promised(plan, name):
    case = STATED[name]
    planned = plan(" ".join([*case.rate_flags, *case.limit_flags]))
    assert planned["to"] == ("fail" if "fail" in name else "pass") and 0.8 <= planned["chance"] < 0.85
    assert shown(case, planned["to"], planned["rows"], 500) == pytest.approx(planned["chance"], abs=0.055)


@pytest.mark.parametrize(
    ("flags", "alpha", "power"),
    [("", 0.05, 0.8), ("--power 0.95 --confidence 0.99", 0.01, 0.95), ("--planned-audits 12", 0.05 / 12, 0.8)],
)
def test_two_groups_need_the_rows_of_the_textbook_formula(plan, flags, alpha, power):
    planned = plan(f"{TWO} --rate a=0.37 --rate 0.45 {flags}")
    variances, z = np.array([0.37 * 0.63, 0.45 * 0.55]), norm.ppf(1 - alpha) + norm.ppf(power)
    assert planned["rows"] == pytest.approx(variances @ [1 / 0.3, 1 / 0.7] * (z / 0.02) ** 2, rel=0.1)
    assert planned["rows_each"] == pytest.approx(variances.sum() * (z / 0.02) ** 2, rel=0.1)
    assert [group["rows"] for group in planned["groups"]] == pytest.approx(np.array([0.3, 0.7]) * planned["rows"])


def test_rates_beyond_the_limit_or_on_it_promise_no_pass(plan):
    beyond, on_it = plan(f"{TWO} --rate a=0.2 --rate b=0.45"), plan(f"{TWO} --rate a=0.35 --rate b=0.45")
    assert beyond["to"] == "fail" and f"{beyond['rows']:,} judged rows show a fail" in beyond["text"]
    assert (on_it["rows"], on_it["audits"]) == (None, []) and "on a limit" in on_it["text"]
    assert on_it["rows_if_equal"] == plan(f"{TWO} --rate 0.42")["rows"]


def test_doing_better_than_the_reference_needs_fewer_rows_than_being_equal(plan):
    planned = plan(f"{TWO} --rate a=0.6 --rate b=0.45 --reference group=b")
    assert planned["to"] == "pass" and planned["rows"] < planned["rows_if_equal"] / 3


def test_only_the_parities_that_the_stated_rates_determine_are_planned(plan):
    planned = plan(f"{TWO} --base-rate 0.25 --tpr 0.5")
    assert [each["constraint"] for each in planned["limits"]] == ["true_positive_rate_parity"]
    assert planned["rows"] == pytest.approx(4 * plan(f"{TWO} --rate 0.5")["rows"], rel=0.1)


def test_a_whole_audit_holds_out_the_planned_rows(plan):
    planned = plan(f"{TWO} --rate 0.5")
    [audit] = [each for each in planned["audits"] if each["development"] == "training"]
    rows = Case((0.3, 0.7), (0.5, 0.5)).sample(audit["rows"], np.random.default_rng(0))
    config = {
        "data": {"label": "p", "sensitive": ["group"]},
        "model": {"kind": "linear"},
        "require": [{"constraint": "demographic_parity", "by": "group", "max_gap": 0.1}],
        "mitigation": {"methods": []},
        "explain": {"drivers": False, "subgroups": False},
    }
    data = fairness.audit(rows.assign(x=np.random.default_rng(1).normal(rows.p)), config).data
    assert data.split.test_share == audit["test_share"] and data.test_rows == pytest.approx(planned["rows"], rel=0.1)
    assert {each["rows"] for each in plan(f"{TWO} --rate 0.5 --test-share 0.1")["audits"]} == {10 * planned["rows"]}


@pytest.mark.slow
def test_a_pilot_costs_more_rows_the_smaller_it_is(plan):
    stated = plan(f"{TWO} --rate a=0.4 --rate b=0.45")["rows"]
    tiny, small, large = (plan("", selected(a=(24 * k, 60 * k), b=(63 * k, 140 * k))) for k in (1, 10, 200))
    assert [each["pilot"]["rows_if_exact"] for each in (tiny, small, large)] == pytest.approx([stated] * 3, rel=0.05)
    assert small["rows"] > 1.2 * stated and large["rows"] == pytest.approx(stated, rel=0.05)
    error = np.sqrt(0.4 * 0.6 / 60 + 0.45 * 0.55 / 140)
    within = norm.cdf(0.05 / error) - norm.cdf(-0.15 / error)
    assert tiny["rows"] is None and tiny["pilot"]["best_chance"] == pytest.approx(within, abs=0.03)
    assert "cannot promise a pass" in tiny["text"] and tiny["pilot"]["rows_to_settle"] > 1000


@pytest.mark.slow
def test_a_pilot_shows_what_ids_and_blanks_cost(plan):
    rows = selected(a=(1200, 3000), b=(3150, 7000))
    plain = plan("", rows)["pilot"]["rows_if_exact"]
    thrice = plan("--id person", pd.concat([rows.assign(person=rows.index)] * 3))
    assert thrice["pilot"]["rows_if_exact"] == pytest.approx(3 * plain, rel=0.1)
    holed = rows.assign(p=rows.p.mask(rows.index % 10 == 0))
    worst, declared = plan("", holed), plan("--blanks at_random", holed)
    assert (worst["rows"], worst["pilot"]["rows_if_exact"]) == (None, None) and "at_random" in worst["text"]
    assert declared["pilot"]["rows_if_exact"] == pytest.approx(plain / 0.9, rel=0.1)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "two or more groups"),
        ("--share a=0.3 --share b=0.3 --rate 0.5", "add up to 0.6"),
        ("--share a=30 --share b=70 --rate 0.5", "0.3 for 30%"),
        (TWO, "Give --rate"),
        (f"{TWO} --rate a=0.5", "no value for 'b'"),
        (f"{TWO} --rate 0.5 --rate c=0.4", "'c', which has no --share"),
        (f"{TWO} --rate 0.5 --rate 0.4", "two values"),
        (f"{TWO} --rate nan", "from 0 to 1"),
        (f"{TWO} --rate 0.5 --tpr 0.5", "follows from"),
        (f"{TWO} --rate 0.5 --constraint equalized_odds", "does not follow"),
        (f"{TWO} --rate 0.5 --constraint bounded_group_loss", "covers the parities"),
        (f"{TWO} --rate 0.5 --constraint calibration", "not calibration"),
        (f"{TWO} --rate 0.5 --amounts", "does not cover --amounts"),
        (f"{TWO} --base-rate 0.5 --tpr 0.5 --min-ratio 0.8", "Name a --constraint"),
        (f"{TWO} --base-rate 0 --tpr 0.5", "cannot be planned"),
        (f"{TWO} --rate 0 --min-ratio 0.8", "cannot be planned"),
        (f"{TWO} --rate 0.5 --reference c", "not a group"),
        (f"{TWO} --rate 0.5 --power 1", "--power is 1"),
        (f"{TWO} --rate 0.5 --planned-audits 0", "1 or more"),
        (f"{TWO} --rate 0.5 --test-share 0", "--test-share is 0"),
        (f"{TWO} --rate 0.5 --weight w", "--weight is for a pilot"),
        (f"{TWO} --rate 0.5 --sheet w", "--sheet is for a pilot"),
        ("pilot.csv --prediction p --sensitive g --rate 0.5", "--rate states"),
        ("pilot.csv --prediction p", "--sensitive"),
    ],
)
def test_refusals(evenhand, flags, words):
    done = evenhand("plan", *flags.split())
    assert done.code == 2 and words in done.err


@pytest.mark.slow
def test_it_loads_no_server_and_no_learner():
    arguments = f"plan {TWO} --rate 0.5".split()
    program = f"import sys; from flows.cli import main; main({arguments}); print(*sys.modules)"
    words = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "judged" in words and not {"prefect", "mlflow", "great_expectations", "sklearn"} & set(words)
