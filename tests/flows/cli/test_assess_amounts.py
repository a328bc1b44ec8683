"""Amounts, ordered classes and calibration in the command."""

import json

import numpy as np
import pytest

import fairness
from tests.fairness.assessment.test_amounts import prices


@pytest.fixture
def rows():
    rows = prices(1000, markup=101).round(2)
    grades = np.take(["poor", "fair,ish", "good"], np.digitize(rows["price"], [900, 1100]))
    return rows.assign(grade=grades, chance=(rows["price"] / 2000).round(4), dear=(rows["cost"] > 1000).astype(int))


@pytest.mark.parametrize(
    ("flags", "label", "output", "arguments"),
    [
        ("--score price --amounts", None, "price", {"amounts": True}),
        (
            "--prediction price --amounts --threshold 1000 --min-ratio 0.8 --positive-is adverse",
            None,
            "price",
            {"amounts": True, "threshold": 1000, "min_ratio": 0.8, "positive_is": "adverse"},
        ),
        ("--prediction price --max-smd 0.3", None, "price", {"max_smd": 0.3}),
        (
            "--label cost --prediction price --constraint mean_error_parity --max-gap 40",
            "cost",
            "price",
            {"constraints": "mean_error_parity", "max_gap": 40},
        ),
        (
            "--label dear --score chance --threshold 0.5 --constraint calibration",
            "dear",
            "chance",
            {"constraints": "calibration", "threshold": 0.5},
        ),
        (
            '--prediction grade --order Good,"fair,ish",poor',
            None,
            "grade",
            {"order": ["Good", "fair,ish", "poor"]},
        ),
    ],
)
def test_the_command_finds_what_assess_does(assessed, rows, flags, label, output, arguments):
    result = assessed(rows, f"{flags} --sensitive sex")
    expected = fairness.assess(rows.get(label), rows[output], rows[["sex"]], **arguments).to_dict()
    assert result["verdict"] == "fail" and result["constraints"] == expected["constraints"]


def test_pay_equity_is_printed_and_written(assess, rows, tmp_path):
    flags = (
        f"--prediction price --sensitive sex --within level --constraint mean_parity --max-gap 40 --out {tmp_path}/o"
    )
    printed = assess(rows, flags).out
    assert "median prediction" in printed and "difference within level" in printed
    assert json.loads((tmp_path / "o/result.json").read_text())["distributions"][0]["worst"]
    assert "reference_median" in (tmp_path / "o/comparisons.csv").read_text()
