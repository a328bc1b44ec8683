"""Rows that `exclude` names are not read, from any source, and the repairs count them."""

import json

import numpy as np
import pandas as pd
import pytest
from deltalake import write_deltalake

import fairness
from fairness.data.reading import ReadOptions, read_table
from fairness.errors import InputError
from fairness.monitoring.reading import read_batch
from fairness.promotion.rules import unmet_limits
from tests.fairness.data.reading.helpers import values
from tests.samples import loan_settings, loans

ROWS = pd.DataFrame({"action": [1, 4, 3, 5, 4], "pay": ["10", "none given", "30", "40", "50"], "sex": list("fmmff")})


@pytest.mark.parametrize(
    "write", [pd.DataFrame.to_csv, pd.DataFrame.to_parquet, lambda rows, path: write_deltalake(path, rows)]
)
def test_they_shape_neither_rows_nor_types(tmp_path, write):
    write(ROWS, tmp_path / "t")
    options = ReadOptions(exclude={"Action": ["4.0", 5, 6]})
    table = read_table(str(tmp_path / "t"), options, needed=["pay"], only_needed=True)
    assert values(table) == {"pay": [10, 30]}
    assert [each for each in table.repairs if "excluded" in each] == [
        "Column 'Action': excluded '4.0' (2 table rows).",
        "Column 'Action': excluded '5' (1 table row).",
    ]


def test_a_wrong_column_and_excluding_everyone_are_refused(tmp_path):
    ROWS.to_csv(tmp_path / "t.csv")
    for exclude, words in (({"acton": 4}, "Did you mean 'action'"), ({"sex": ["f", "m"]}, "no rows, beside")):
        with pytest.raises(InputError, match=words):
            read_table(str(tmp_path / "t.csv"), ReadOptions(exclude=exclude))


def test_assess_does_not_count_them_as_refusals(evenhand, tmp_path):
    frame = pd.DataFrame({"action": ["yes", "no", "gone, early", "x"] * 50, "sex": np.repeat(["f", "m"], 100)})
    frame.to_csv(tmp_path / "t.csv", index=False)
    flags = ["--prediction=action", "--sensitive=sex", '--exclude=action=x, "gone, early"', "--out", tmp_path / "out"]
    result = json.loads(evenhand("assess", tmp_path / "t.csv", *flags, "--json").out)
    assert (result["rows"], result["overall"]["selection_rate"]) == (100, 0.5)
    assert "--exclude action=x" in (tmp_path / "out" / "report.html").read_text()


def test_an_audit_leaves_them_out_and_a_batch_may_lack_the_column(tmp_path):
    frame = loans(900)
    frame.loc[:99, "approved"] = "withdrawn"
    audit = fairness.audit(
        frame, loan_settings(mitigation={"methods": []}, data={"exclude": {"approved": "withdrawn"}})
    )
    assert (audit.data.rows, audit.data.label_values) == (800, ["no", "yes"])
    data = audit.settings.data.model_copy(update={"path": str(tmp_path / "batch.csv")})
    for batch, rows in ((frame, 800), (frame.drop(columns="approved"), 900)):
        batch.to_csv(data.path, index=False)
        assert len(read_batch(data, audit.model).frame) == rows
    everyone = audit.settings.model_copy(update={"data": data.model_copy(update={"exclude": {}})})
    assert "data.exclude differs" in unmet_limits(audit, everyone)
