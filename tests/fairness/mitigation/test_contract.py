"""What every method in the table must do."""

import zipfile
from typing import get_args

import numpy as np
import pandas as pd
import pytest

from fairness import InputError
from fairness.config.schema import MethodName
from fairness.mitigation.methods import METHODS
from fairness.model.store import load_model, save_model
from tests.fairness.helpers import audit, candidate, required
from tests.samples import loan_settings, loans, wage_settings, wages

EVERYTHING = {"methods": list(METHODS), "sensitive_use": "prediction"}
CASES = [("loans", name) for name in ("baseline", *METHODS)]
CASES += [("wages", name) for name in ("baseline", *METHODS) if name == "baseline" or "losses" in METHODS[name]]


@pytest.fixture(scope="module")
def decisions():
    named = loans().assign(name=lambda frame: "Name of " + frame.person)
    return {
        "loans": audit(named, loan_settings(mitigation=EVERYTHING)),
        "wages": audit(wages(), wage_settings(mitigation=EVERYTHING)),
    }


@pytest.fixture(params=CASES, ids="-".join)
def case(request, decisions):
    data, name = request.param
    candidate(decisions[data], name)
    rows = loans(300, seed=1).assign(name="Someone new") if data == "loans" else wages(300, seed=1)
    return decisions[data].models[name], rows


def test_the_config_offers_every_method():
    assert set(get_args(MethodName)) == set(METHODS)


@pytest.mark.slow
def test_a_row_gets_one_decision_however_it_is_asked(case):
    model, rows = case
    answers = model.predict(rows)
    assert len(set(answers)) > 1
    np.testing.assert_array_equal(model.predict(rows), answers)
    np.testing.assert_array_equal(model.predict(rows[::-1])[::-1], answers)
    np.testing.assert_array_equal([model.predict(rows[row : row + 1])[0] for row in range(25)], answers[:25])
    retyped = rows[rows.columns[::-1]].astype({"years": float}).astype(object)
    np.testing.assert_array_equal(model.predict(retyped), answers)


def test_unseen_categories_and_missing_values_get_a_decision(case):
    model, rows = case
    answers = model.predict(rows[:4].assign(job="astronaut", skill=[np.nan, 1, 2, None], years=None))
    assert pd.notna(answers).all() and len(answers) == 4


def test_the_stored_model_decides_alike_and_holds_no_rows(case, tmp_path):
    model, rows = case
    save_model(model, tmp_path)
    np.testing.assert_array_equal(load_model(tmp_path).predict(rows), model.predict(rows))
    with zipfile.ZipFile(tmp_path / "estimators.skops") as archive:
        content = b"".join(map(archive.read, archive.namelist())) + (tmp_path / "model.json").read_bytes()
        assert max((item.file_size for item in archive.infolist() if item.filename.endswith(".npy")), default=0) < 2000
    assert b"p000" not in content.lower()


def test_only_level_prediction_reads_the_group(decisions):
    rows = loans(200, seed=2).assign(name="x")
    for entry in decisions["loans"].result["candidates"]:
        model = decisions["loans"].models[entry["name"]]
        if entry["sensitive_use"] != "prediction":
            np.testing.assert_array_equal(model.predict(rows.drop(columns=["sex", "region"])), model.predict(rows))
            continue
        with pytest.raises(InputError, match="'nonbinary'"):
            model.predict(rows.assign(sex="nonbinary"))
        with pytest.raises(InputError, match="'sex'"):
            model.predict(rows.drop(columns="sex"))
        assert set(model.predict(rows.assign(sex=None))) == {"yes", "no"}


@pytest.mark.parametrize("name", METHODS)
def test_each_method_lowers_the_held_out_gap(decisions, name):
    before, after = (required(candidate(decisions["loans"], each))[0]["value"] for each in ("baseline", name))
    assert after < 0.75 * before


@pytest.mark.parametrize("name", ["frontier", "exponentiated_gradient", "grid_search"])
def test_each_regression_method_lowers_the_worst_group_loss(decisions, name):
    before, after = (required(candidate(decisions["wages"], each))[0]["value"] for each in ("baseline", name))
    assert after < 0.8 < before
