"""One person's text in a label or sensitive column is in nothing that an audit stores."""

import pandas as pd
import pytest

import fairness
from fairness.auditing.roles import read_data
from fairness.config.schema import DataConfig
from fairness.data.reading import read_table
from fairness.errors import InputError
from fairness.model.store import save_model
from fairness.report.pages import report_page
from tests.projects import fair_loans, files_with
from tests.samples import loan_settings, loans

STRAY = "call 555 0100"


@pytest.mark.parametrize("person", ["person", None])
@pytest.mark.slow
def test_it_is_in_no_result_report_or_model(person, tmp_path):
    rows = fair_loans(1500)
    rows.loc[6, ["sex", "approved"]] = STRAY, f"no, {STRAY}"
    rows.loc[[7, 8], "sex"] = "other"
    rows = pd.concat([rows, rows[6:7]])
    data = {"positive": "yes", "min_group_size": 20, "id": person, "drop": [] if person else ["person"]}
    result = fairness.audit(rows, loan_settings(data=data, mitigation={"sensitive_use": "prediction"}))
    for name, model in result.models.items():
        save_model(model, tmp_path / name)
    assert STRAY not in result.model_dump_json() + report_page(result) and not files_with(STRAY, tmp_path)
    assert {each.group[0] for each in result.data.groups if each.by == ["sex"]} == {
        "female", "male", "other", "(rare value 1)",
    }  # fmt: skip
    assert sum("see data row 7, 1,501" in repair for repair in result.data.repairs) == 2


def test_a_refusal_does_not_quote_it_and_the_config_may_name_it():
    rows, plain = fair_loans(1500), {"methods": []}
    rows.loc[6, "sex"] = STRAY
    merged = fairness.audit(rows, loan_settings(data={"merge": {"sex": {"female": [STRAY]}}}, mitigation=plain))
    assert len([each for each in merged.data.groups if each.by == ["sex"]]) == 2
    rows.loc[9, "approved"] = STRAY
    with pytest.raises(InputError, match=r"holds '\(rare value 1\)', 'no'"):
        fairness.audit(rows, loan_settings(mitigation=plain))


@pytest.mark.parametrize(("repeats", "rows"), [("auto", 300), ("people", 600)])
def test_a_file_that_is_there_twice_is_read_once(tmp_path, repeats, rows):
    for name in ("march.csv", "march (1).csv"):
        loans(300).to_csv(tmp_path / name, index=False)
    data = DataConfig(path=str(tmp_path), label="approved", sensitive=["sex"], repeats=repeats)
    assert (len(read_data(data).frame), len(read_table(str(tmp_path)).frame)) == (rows, 600)
