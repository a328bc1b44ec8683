"""Models that were fitted outside Evenhand give their own scores and decisions, by every way in and out."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from starlette.testclient import TestClient

from fairness import audit
from fairness.auditing.preparation import prepare
from fairness.auditing.roles import read_data
from fairness.config.schema import Config
from fairness.data.reading import ReadOptions
from fairness.model.original import NAMED_BY_USER
from fairness.model.store import load_model, save_model
from fairness.training.development import train_baseline
from tasks.endpoint import Serving, scoring_app
from tasks.system.predictions import write_predictions
from tests.own_models import COLUMNS, MODELS, settings_for, untidy, untidy_csv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
NEW = untidy(300, seed=2)


def from_a_frame(theirs, uri, folder):
    rows = untidy()
    result = audit(rows.assign(**theirs.prepared(rows[COLUMNS])), settings_for(uri))
    assert result.winner.assessment.overall.selection_rate == pytest.approx(theirs.decisions(rows).mean())
    return result.model


def from_a_csv(theirs, uri, folder):
    (folder / "data.csv").write_text(untidy_csv())
    config = Config.model_validate(settings_for(uri, data={"path": str(folder / "data.csv")}))
    splits = prepare(read_data(config.data), config)
    baseline = train_baseline(splits.development).candidate
    assert baseline.out_of_sample.mean() == pytest.approx(theirs.decisions(untidy()).mean())
    return splits.model(baseline.rule, "none", baseline.rule)


@pytest.fixture(
    scope="module", params=[pytest.param(kind, marks=() if kind == "pipeline" else pytest.mark.slow) for kind in MODELS]
)
def saved(request, tmp_path_factory):
    theirs = MODELS[request.param]()
    return theirs, theirs.save(tmp_path_factory.mktemp("theirs") / "model")


@pytest.mark.parametrize("audited", [from_a_frame, from_a_csv])
def test_a_model_gives_its_own_scores_and_decisions(saved, audited, tmp_path):
    theirs, uri = saved
    save_model(audited(theirs, uri, tmp_path), tmp_path / "ours")
    model = load_model(tmp_path / "ours", [NAMED_BY_USER])
    scores, words = theirs.scores(NEW), np.where(theirs.decisions(NEW), "yes", "no")
    rows, text = theirs.prepared(NEW[COLUMNS]), untidy_csv(300, seed=2)

    def is_their_own(table, first=None):
        np.testing.assert_allclose(table["score"], scores[:first], rtol=1e-6, atol=1e-7)
        assert list(table["prediction"]) == list(words[:first])

    is_their_own(model.scores(rows))
    (tmp_path / "new.csv").write_text(text)
    write_predictions(model, str(tmp_path / "new.csv"), ReadOptions(), tmp_path / "out.csv", scores=True)
    is_their_own(pd.read_csv(tmp_path / "out.csv"))

    client = TestClient(scoring_app(SimpleNamespace(serving=Serving("1", model)), 10**6))

    def over_http(records):
        answer = client.post("/invocations", json={"dataframe_records": records, "params": {"scores": True}})
        assert answer.status_code == 200, answer.text
        return answer.json()["predictions"]

    records = json.loads(rows.to_json(orient="records"))
    is_their_own(pd.DataFrame(over_http(records)))
    is_their_own(pd.DataFrame([over_http([record])[0] for record in records[:25]]), first=25)
    answer = client.post("/invocations", content=text, headers={"Content-Type": "text/csv"})
    assert answer.json()["predictions"] == list(words)
