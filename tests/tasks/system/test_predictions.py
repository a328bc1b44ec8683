"""`evenhand predict` on files that differ from the training data, and what a record withholds."""

import pandas as pd
import pytest
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from fairness import InputError
from fairness.auditing.settings import public_config
from fairness.config.schema import Config
from fairness.data.reading import ReadOptions
from fairness.model.rules import Threshold
from fairness.model.store import stores_rows
from tasks.system.predictions import write_predictions
from tests.fairness.helpers import audit
from tests.samples import loan_settings, loans


def coded(rows, seed=0):
    return loans(rows, seed).assign(branch=lambda each: 10 * (each.skill > 0) + 10, member=lambda each: each.club > 1)


def predicted(folder, frame, keep=()):
    model = audit(coded(600), loan_settings(data={"categorical": ["branch"]}, mitigation={"methods": []}))
    model = model.models["baseline"]
    frame.to_csv(folder / "new.csv", index=False)
    _, notes = write_predictions(model, str(folder / "new.csv"), ReadOptions(), folder / "out.csv", keep)
    return model, pd.read_csv(folder / "out.csv", dtype=str), notes


def test_an_unseen_category_of_any_kind_gets_the_same_decision_from_a_file_and_a_frame(tmp_path):
    plain = coded(200, seed=1)
    frame = plain.astype({"branch": object, "member": object})
    frame.loc[0, "branch"], frame.loc[1, "member"], frame.loc[2, "branch"] = "A7", "unknown", None
    model, answers, _ = predicted(tmp_path, frame)
    assert answers.prediction.tolist() == model.predict(frame).tolist()
    assert answers.prediction.tolist()[3:] == model.predict(plain).tolist()[3:]


def test_kept_ids_still_join_but_are_no_formulas(tmp_path):
    ids = ["007", "+44 20", "-5", "=1+1", "@SUM(A1)"]
    _, answers, _ = predicted(tmp_path, coded(5).assign(person=ids), ["person"])
    assert answers.person.tolist() == ["007", "+44 20", "-5", "'=1+1", "'@SUM(A1)"]


def test_a_kept_column_is_never_overwritten(tmp_path):
    with pytest.raises(InputError, match="--keep prediction"):
        predicted(tmp_path, coded(5).assign(prediction="earlier"), ["prediction"])


def test_a_column_that_the_model_does_not_know_is_warned_of(tmp_path):
    _, _, notes = predicted(tmp_path, coded(50).assign(job="pilot"))
    assert sum("Most values of column 'job' are unknown" in note for note in notes) == 1


def test_skipped_rows_are_warned_of(tmp_path):
    _, answers, notes = predicted(tmp_path, coded(5).reindex([0, 1, 99, 2]))
    assert len(answers) == 3 and "not by position" in notes[-1]


def test_a_kernel_approximation_counts_as_storing_rows():
    rows = loans(200)
    assert stores_rows(Threshold(make_pipeline(Nystroem(), LogisticRegression()).fit(rows[["skill"]], rows.approved)))


def test_an_estimators_credentials_are_not_recorded():
    params = {"api_key": "x", "client": {"auth_token": "x"}, "max_tokens": 5}
    recorded = public_config(Config.model_validate(loan_settings(model={"params": params})))
    assert recorded["model"]["params"] == {"api_key": "***", "client": {"auth_token": "***"}, "max_tokens": 5}


def test_scores_and_reasons_are_added_and_reasons_stay_text(tmp_path):
    names = {"skill": "=1+1", "club": "1/2"}
    settings = loan_settings(mitigation={"methods": []}, reasons={"3/4": "1/2"})
    model = audit(loans(600).rename(columns=names), settings).models["baseline"]
    loans(100, seed=1).rename(columns=names).to_csv(tmp_path / "new.csv", index=False)
    arguments = model, str(tmp_path / "new.csv"), ReadOptions(), tmp_path / "out.csv"
    write_predictions(*arguments, ["person"], scores=True, reasons=2)
    answers = pd.read_csv(tmp_path / "out.csv")
    assert list(answers) == ["person", "prediction", "score", "margin", "reason_1", "reason_2"]
    refused = answers.prediction == "no"
    assert (refused == (answers.margin < 0)).all() and (refused == (answers.score < 0.5)).all()
    assert (refused == answers.reason_1.notna()).all() and "'3/4" in set(answers.reason_1)
    assert answers.reason_1.str.startswith("'=1+1 is ").any() and not answers.reason_1.str.startswith("=").any()
    with pytest.raises(InputError, match="--keep Score would be overwritten"):
        write_predictions(*arguments, ["Score"], scores=True)
