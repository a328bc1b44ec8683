"""No store or log gets a few people's figures, or a cell that an error quotes."""

import json
import os
import zipfile
from pathlib import Path

import pytest

from fairness.errors import InputError, without_cells
from tasks.system.faults import cells_removed, said_on_terminal
from tasks.system.servers import flush_prefect_queues
from tests.own_models import pyfunc, settings_for, untidy
from tests.projects import fair_loans, files_with, prefect_post
from tests.samples import loan_settings, write_project
from tests.servers import wait_for

NAME = "Ms Private Person"


def in_prefect():
    flush_prefect_queues()
    states = [
        prefect_post(f"/{kind}/filter", {"sort": "EXPECTED_START_TIME_DESC", "limit": 30})
        for kind in ("flow_runs", "task_runs")
    ]
    logs = prefect_post("/logs/filter", {"sort": "TIMESTAMP_DESC", "limit": 60})
    return [json.dumps(each, ensure_ascii=False) for each in (*states, logs)]


def is_only_on_the_terminal(run, where, home):
    assert run.code == 2 and NAME in run.err
    wait_for(lambda: all(where in each for each in in_prefect()), "the error in Prefect's flow run, task run and log")
    assert NAME not in "".join(in_prefect()) and not files_with(NAME, home, Path(os.environ["PREFECT_HOME"]))


def test_a_name_in_a_batchs_numbers_is_stored_as_its_row_and_column(project, champion, home, evenhand, tmp_path):
    config = project.config()
    batch = fair_loans(seed=3).astype({"years": object})
    batch.loc[41, "years"] = NAME
    batch.to_csv(tmp_path / "batch.csv", index=False)
    is_only_on_the_terminal(evenhand("monitor", config, tmp_path / "batch.csv"), "data row 42, column 'years'", home)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_so_is_one_that_a_teams_own_model_quotes(home, evenhand, tmp_path):
    def answer(rows):
        if (odd := rows.job[rows.job.str.len() > 10]).size:
            raise RuntimeError(f"no such job: {odd.iloc[0]}")
        return rows.skill.clip(0, 1)

    rows = untidy()
    rows.loc[76, "job"] = NAME
    config = write_project(tmp_path, rows, settings_for(pyfunc(answer).save(tmp_path / "theirs")))
    is_only_on_the_terminal(evenhand("audit", config), "row 77, because of its column 'job'", home)


def test_an_unexpected_error_and_its_causes_lose_what_they_quote():
    with pytest.raises(TypeError) as caught, cells_removed():
        try:
            float(NAME)
        except ValueError as error:
            raise TypeError(f"in {NAME!r}\n{NAME}") from error
    assert NAME not in f"{caught.value!r} {caught.value.__cause__!r}" and NAME in said_on_terminal(caught.value)
    assert without_cells(InputError("Column 'age' is absent.")) == "Column 'age' is absent."


def test_a_lone_persons_figures_are_on_the_terminal_and_in_no_store(home, evenhand, tmp_path):
    from flows.audit import audit

    rows = fair_loans()
    rows.loc[:2, "region"] = "island"
    model = {"kind": "gradient_boosting", "score": "skill", "threshold": 0}
    settings = loan_settings(model=model, mitigation={"methods": []}, data={"min_group_size": 30})
    whole = audit(str(write_project(tmp_path, rows, settings)), out=str(tmp_path / "out"))
    assert evenhand("promote", "loans").code == evenhand("export", "loans", "--out", tmp_path / "a.zip").code == 0

    def island(result):
        return next(each for each in result["candidates"][0]["assessment"]["groups"] if each["group"] == ["island"])

    assert island(whole)["selected"] == (rows.skill[:3] >= 0).sum()
    texts = [path.read_text() for path in [tmp_path / "out" / "result.json", *home.rglob("result.json")]]
    for text in [*texts, zipfile.ZipFile(tmp_path / "a.zip").read("result.json")]:
        assert island(json.loads(text)) | {"n": 3, "withheld": True, "selected": None} == island(json.loads(text))
    assert len(texts) == 2 and files_with("group/sex/male", home) and not files_with("group/region/island", home)
