"""`fairness.audit`, as a notebook would call it."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from fairness import InputError, audit
from fairness.results.audit import AuditResult
from tests.samples import loan_settings, loans, write_project

BARE = {
    "data": {"label": "approved", "id": "person", "sensitive": ["sex", "region"]},
    "model": {"kind": "linear"},
    "require": [{"constraint": "demographic_parity", "by": "sex", "max_gap": 0.15}],
    "mitigation": {"methods": ["frontier"]},
}


@pytest.fixture(scope="module")
def result():
    return audit(loans(), BARE)


def test_it_needs_no_name_or_file_and_gives_the_winner(result):
    new = loans(20_000, seed=1)
    selected = pd.Series(result.model.predict(new) == "yes").groupby(new.sex).mean()
    assert (result.verdict, result.selected) == ("pass", "frontier") and np.ptp(selected) < 0.15
    assert "pass" in repr(result) and len(repr(result)) < 100


def test_its_json_reads_back_and_the_recorded_fields_are_null(result):
    written = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert [written[key] for key in ("run_id", "model_uri", "champion", "audits_of_test_rows")] == [None] * 4
    again = AuditResult.model_validate(written)
    assert again.to_dict() == written
    with pytest.raises(InputError, match="holds no model"):
        again.model.predict(loans(5))


def test_a_config_file_and_any_index_give_the_same_figures(result, tmp_path):
    frame = loans().set_index(np.arange(4000)[::-1] // 2)
    before = frame.copy()
    from_file = audit(frame, write_project(tmp_path, loans(10), loan_settings()))
    assert from_file.name == "loans" and from_file.candidates == result.candidates
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.assign(approved="yes"), "only the value"),
        (lambda rows: rows.assign(skill=np.nan), "'skill' is missing in 100%"),
        (lambda rows: rows.assign(sex="male"), "one group only"),
        (lambda rows: rows.drop(columns="sex"), "'sex'"),
        (lambda rows: rows.assign(approved=rows.approved.where(rows.index < 100)), "Fill the labels in"),
        (lambda rows: rows.to_numpy(), "DataFrame"),
    ],
)
def test_bad_data_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        audit(change(loans(500)), BARE)


def test_a_bad_config_is_refused():
    with pytest.raises(InputError, match="Did you mean 'confidence'"):
        audit(loans(500), BARE | {"confidense": 0.9})
    with pytest.raises(InputError, match="mapping"):
        audit(loans(500), [BARE])


def test_a_suite_that_is_not_run_is_named():
    with pytest.warns(UserWarning, match="suite was not run"):
        found = audit(loans(500), BARE | {"validation": {"suite": "suite.json"}, "mitigation": {"methods": []}})
    assert "suite was not run" in found.notes[0]


@pytest.mark.slow
def test_it_loads_no_server_library_and_stores_nothing(tmp_path):
    script = (
        "import sys, os, fairness; from tests.samples import loans, loan_settings; os.chdir(sys.argv[1]);"
        "fairness.audit(loans(500), loan_settings()); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True)
    assert not {"prefect", "mlflow", "great_expectations"} & set(loaded.stdout.split())
    assert list(tmp_path.iterdir()) == []
