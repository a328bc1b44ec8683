"""An audit judges the team's own model, or stops and says why not."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

from fairness import InputError, audit
from fairness.report.card import card_markdown, model_card
from tests.own_models import COLUMNS, MODELS, ONES, WORDS, Theirs, X, one_hot, pyfunc, settings_for, untidy
from tests.samples import wage_settings, wages

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning"),
    pytest.mark.usefixtures("winner_only"),
]
ROWS = untidy()
PIPELINE = MODELS["pipeline"]()
REPAIR = {"methods": ["frontier"], "sensitive_use": "prediction"}


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    return PIPELINE.save(tmp_path_factory.mktemp("models") / "pipeline")


@pytest.fixture
def audited(tmp_path):
    def run(theirs, rows=ROWS, **settings):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        return audit(rows, settings_for(theirs.save(folder), **settings))

    return run


def chances(rows):
    return PIPELINE.model.predict_proba(rows[COLUMNS])[:, 1]


def test_the_result_records_what_was_checked(pipeline):
    result = audit(ROWS.assign(live=chances(ROWS)), settings_for(pipeline, model={"expect": "live"}))
    checks = result.to_dict()["model_checks"]
    assert (checks["rows"], checks["decisions"], checks["expected_rows"]) == (1500, "own_cut_off", 1500)
    assert checks["rows_alone"] >= 30 and "live" not in result.data.features
    assert {each["column"]: each["unknown"] for each in checks["known_values"]} == dict.fromkeys(COLUMNS[2:], 0)
    assert "match production's on 1,500 rows" in card_markdown(model_card(result))


@pytest.mark.parametrize(("kind", "threshold"), [("pipeline", 0.5), ("fixed threshold", 0.8), ("margins", 0)])
@pytest.mark.slow
def test_a_stated_cut_off_is_confirmed_exactly(kind, threshold, audited):
    assert audited(MODELS[kind]()).given_model.threshold == threshold


@pytest.mark.slow
def test_a_cut_off_that_only_behaviour_shows_is_found_and_repaired_from(audited):
    result = audited(MODELS["pyfunc that decides"](), **REPAIR)
    assert result.given_model.threshold == 620 and not result.skipped


def test_a_given_threshold_replaces_the_models_own(audited):
    result = audited(MODELS["fixed threshold"](), model={"threshold": 0.3})
    assert result.model_checks.decisions == "given_threshold"
    assert (result.model.decide(ROWS) == (MODELS["fixed threshold"]().scores(ROWS) >= 0.3)).all()


def test_of_two_scores_the_one_that_it_decides_by_is_taken(audited):
    lopsided = X.skill + np.random.default_rng(0).normal(size=len(X)) > 1.2
    model = SVC(probability=True, random_state=0, class_weight="balanced").fit(X[["skill"]][:600], lopsided[:600])
    result = audited(Theirs(model))
    assert (result.model.decide(ROWS) == model.predict(ROWS[["skill"]])).all()
    assert result.model_checks.decisions == "own_cut_off"


class Overruled(LogisticRegression):
    def predict(self, rows):
        return np.where(rows.branch == 2, "no", super().predict(rows))


def test_decisions_that_are_no_cut_off_are_assessed_and_not_repaired(audited):
    model = Overruled().fit(X[["skill", "branch"]], WORDS)
    result = audited(Theirs(model), **REPAIR)
    assert (result.model.predict(ROWS) == model.predict(ROWS[["skill", "branch"]])).all()
    assert result.model_checks.decisions == "no_cut_off" and "not a cut-off on its score" in result.skipped[0].reason


def with_confidence(rows):
    own = chances(rows)
    return np.column_stack([own > 0.5, np.maximum(own, 1 - own)])


def test_a_confidence_is_never_taken_for_the_score(audited):
    assert (audited(pyfunc(with_confidence)).model.decide(ROWS) == PIPELINE.decisions(ROWS)).all()
    with pytest.raises(InputError, match=r"Name that one as model\.output"):
        audited(pyfunc(with_confidence), model={"threshold": 0.7})


@pytest.mark.slow
def test_of_several_numbers_the_user_names_the_score(audited):
    theirs = pyfunc(lambda rows: pd.DataFrame({"limit": rows.skill, "risk": chances(rows)}))
    with pytest.raises(InputError, match="'limit', 'risk', and it is not clear"):
        audited(theirs)
    for output in ("risk", 1):
        np.testing.assert_allclose(audited(theirs, model={"output": output}).model.scores(ROWS).score, chances(ROWS))
    with pytest.raises(InputError, match="Name one of those"):
        audited(theirs, model={"output": "riks"})


@pytest.mark.parametrize(
    "function",
    [
        lambda rows: rows.skill.rank(pct=True),
        lambda rows: 1 / (1 + np.exp(rows.skill.mean() - rows.skill)),
        lambda rows: chances(rows.fillna({"years worked": 1000 * rows["years worked"].notna().any()})),
        lambda rows: chances(rows) * 0.9 + 0.01 * pd.factorize(rows.grade)[0],
        lambda rows: chances(rows) * np.random.default_rng().uniform(0.9, 1, len(rows)),
    ],
)
def test_a_score_that_depends_on_the_batch_stops_the_audit(function, audited):
    with pytest.raises(InputError, match="another score alone"):
        audited(pyfunc(function))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"grade": ROWS.grade.str.lower()}, r"in 'grade'\. It gets 'a', and knows"),
        ({"job": ROWS.job.mask(ROWS.job.isna(), "n.a.").mask(ROWS.skill > 1, "NURSE")}, "in 'job'"),
        ({"grade": ROWS.grade.mask(ROWS.grade == "?")}, r"It gets a blank, and knows '\?'"),
        ({"cover": ROWS.cover.replace("full", "total")}, r"in 'cover'\. It gets 'total'\."),
        ({"branch": ROWS.branch.map("{:02}".format)}, "'branch'"),
    ],
)
def test_values_that_the_model_does_not_know_stop_the_audit(change, message, pipeline):
    with pytest.raises(InputError, match=message):
        audit(ROWS.assign(**change), settings_for(pipeline))


@pytest.mark.slow
def test_new_values_are_ordinary_if_few_or_declared_or_proven(pipeline):
    few = ROWS.assign(cover=ROWS.cover.mask(ROWS.index % 20 == 0, "new"))
    assert "5.0% of the rows have in 'cover'" in " ".join(audit(few, settings_for(pipeline)).warnings)
    many = ROWS.assign(cover=ROWS.cover.replace("full", "total"))
    for model, rows in [({"new_values": ["cover"]}, many), ({"expect": "live"}, many.assign(live=chances(many)))]:
        result = audit(rows, settings_for(pipeline, model=model))
        np.testing.assert_allclose(result.model.scores(many).score, chances(many))


def test_what_the_teams_code_reads_as_blank_is_declared(pipeline):
    marked = ROWS.fillna({"cover": "-", "years worked": -999})
    with pytest.raises(InputError, match=r"model\.missing"):
        audit(marked, settings_for(pipeline, data={"missing": ["-", "-999"]}))
    result = audit(marked, settings_for(pipeline, model={"missing": ["-", "-999"]}))
    np.testing.assert_allclose(result.model.scores(marked).score, chances(ROWS))


@pytest.mark.parametrize(
    "live",
    [
        chances(ROWS).round(2),
        chances(ROWS).astype("float32"),
        np.where(ROWS.index % 3, np.nan, chances(ROWS)),
        PIPELINE.model.predict(ROWS[COLUMNS]),
    ],
)
@pytest.mark.slow
def test_production_scores_may_be_rounded_or_partly_blank_or_be_decisions(live, pipeline):
    result = audit(ROWS.assign(live=live), settings_for(pipeline, model={"expect": "live"}))
    assert result.model_checks.expected_rows == pd.notna(live).sum()


@pytest.mark.parametrize(
    ("live", "message"),
    [
        (chances(ROWS.assign(job=ROWS.job.replace("?", "clerk"))), "some values of 'job'"),
        (1 - chances(ROWS), "the other class"),
        (chances(ROWS) + 0.002, "Check the model's version"),
        (np.where(ROWS.index == 700, 0.123, chances(ROWS)), "in 1 of 1,500 rows, first in data row 701"),
        (chances(ROWS) > 0.7, "differ from 'live'"),
        (np.full(len(ROWS), np.nan), "is empty|'live'"),
    ],
)
@pytest.mark.slow
def test_other_scores_than_productions_stop_the_audit(live, message, pipeline):
    with pytest.raises(InputError, match=message):
        audit(ROWS.assign(live=live), settings_for(pipeline, model={"expect": "live"}))


@pytest.mark.slow
def test_a_row_that_the_model_refuses_is_named_with_its_column(audited):
    strict = one_hot(LogisticRegression()).set_params(columntransformer__onehotencoder__handle_unknown="error")
    theirs, odd = Theirs(strict.fit(X, WORDS)), ROWS.assign(grade=ROWS.grade.mask(ROWS.index == 1234, "Z"))
    with pytest.raises(InputError, match="row 1,235, because of its column 'grade'"):
        audited(theirs, odd)
    with pytest.raises(InputError, match="row 5, because of its column 'grade'"):
        audited(theirs).model.predict(odd[1230:1240])


def test_numbers_stay_numbers_whatever_the_config_calls_categorical(audited):
    model = xgboost.XGBClassifier(n_estimators=10, max_depth=3).fit(X[["skill", "branch"]], ONES)
    for rows in (ROWS, ROWS.astype({"branch": "category"})):
        result = audited(Theirs(model, "xgboost"), rows, data={"categorical": ["branch"]})
        np.testing.assert_allclose(
            result.model.scores(rows).score, model.predict_proba(ROWS[["skill", "branch"]])[:, 1]
        )


def test_xgboost_decides_a_lone_blank_and_an_unseen_category(audited):
    model = audited(MODELS["XGBClassifier"]()).model
    rows = ROWS[:3].assign(job=["nurse", None, "pilot"])
    alone = [model.scores(pd.DataFrame([record])).score.item() for record in rows.to_dict("records")]
    np.testing.assert_allclose(alone, model.scores(rows).score)
    np.testing.assert_allclose(alone, MODELS["XGBClassifier"]().scores(rows))


def by_codes(rows):
    """As XGBoost before 3.1 reads a category."""
    return 1 / (1 + np.exp(-rows.skill - 0.5 * rows.grade.cat.codes))


def test_a_model_that_goes_by_codes_needs_their_order_from_the_data_or_a_proof(audited):
    with pytest.raises(InputError, match="goes by the codes of the categories in 'grade'"):
        audited(pyfunc(by_codes))
    own = ROWS.astype({"grade": pd.CategoricalDtype(["A", "unused", "?", " a"])})
    in_order = ROWS.astype({"grade": "category"})
    for rows, model, truth in [(own, {}, own), (ROWS.assign(live=by_codes(in_order)), {"expect": "live"}, in_order)]:
        served = audited(pyfunc(by_codes), rows, model=model).model
        alone = [served.scores(ROWS[row : row + 1]).score.item() for row in range(10)]
        np.testing.assert_allclose(alone, by_codes(truth)[:10])


def test_one_rows_blank_never_changes_how_the_others_are_spelled(audited):
    model = audited(pyfunc(lambda rows: chances(rows) * np.where(rows.branch.astype(str) == "10", 0.5, 1))).model
    np.testing.assert_allclose(model.scores(ROWS.astype({"branch": float})).score, model.scores(ROWS).score)
    with pytest.raises(InputError, match="Row 3, column 'branch', is blank"):
        model.predict(ROWS.assign(branch=ROWS.branch.mask(ROWS.index == 2)))


def test_a_model_that_changes_its_input_in_place_gets_it_fresh_each_time(audited):
    def doubling(rows):
        rows.loc[:, "skill"] *= 2
        rows.pop("job")
        return 1 / (1 + np.exp(-rows.skill))

    np.testing.assert_allclose(audited(pyfunc(doubling)).model.scores(ROWS).score, doubling(ROWS.copy()))


def test_a_regressor_is_compared_with_production_too(tmp_path):
    model = LinearRegression().fit(wages(seed=3)[["skill", "years"]], wages(seed=3).pay)
    settings = wage_settings() | {"model": {"uri": str(Theirs(model).save(tmp_path / "theirs")), "expect": "live"}}
    rows = wages().assign(live=lambda rows: model.predict(rows[["skill", "years"]]).round(2))
    assert audit(rows, settings).model_checks.expected_rows == len(rows)
    with pytest.raises(InputError, match="differ from 'live'"):
        audit(rows.assign(live=rows.live + 0.02), settings)


@pytest.mark.slow
def test_a_flag_beside_the_score_is_not_taken_for_the_decision(audited):
    theirs = pyfunc(lambda rows: pd.DataFrame({"score": chances(rows), "review": rows.branch == 1}))
    with pytest.raises(InputError, match=r"Name that one as model\.output"):
        audited(theirs)
    assert (audited(theirs, model={"output": "score"}).model.decide(ROWS) == (chances(ROWS) >= 0.5)).all()
    assert (audited(theirs, model={"output": "review"}).model.decide(ROWS) == (ROWS.branch == 1)).all()


@pytest.mark.slow
def test_decisions_in_other_words_than_the_labels_give_the_cut_off(audited):
    def answer(rows):
        return pd.DataFrame({"outcome": np.where(chances(rows) >= 0.7, "accept", "decline"), "score": chances(rows)})

    assert (audited(pyfunc(answer)).model.decide(ROWS) == (chances(ROWS) >= 0.7)).all()


def test_which_word_is_class_1_is_read_from_the_labels_and_shifted_classes_are_refused(audited):
    model = LogisticRegression().fit(X[["skill"]], ONES)
    for worse, better in [("bad", "good"), (1, 2)]:
        rows = ROWS.assign(approved=ROWS.approved.map({"no": worse, "yes": better}))
        for positive in (worse, better):
            decided = audited(Theirs(model), rows, data={"positive": positive}).model.predict(rows)
            assert ((decided == better) == model.predict(rows[["skill"]])).all()
    grades = LogisticRegression().fit(X[["skill"]], np.digitize(X.skill, [-0.5, 0.5]))
    with pytest.raises(InputError, match="not the label's values"):
        audited(Theirs(grades), ROWS.assign(approved=1 + np.digitize(ROWS.skill, [-0.5, 0.5])), data={"positive": 2})


def test_the_models_own_threshold_keeps_its_scale_when_it_is_given(audited):
    last = FixedThresholdClassifier(LogisticRegression(), threshold=0.4, response_method="decision_function")
    theirs = Theirs(one_hot(last).fit(X, WORDS))
    assert (audited(theirs, model={"threshold": 0.4}).model.decide(ROWS) == theirs.decisions(ROWS)).all()


def test_an_encoder_behind_imputers_is_asked_too(audited):
    filled = make_column_transformer(
        (SimpleImputer(strategy="most_frequent"), ["grade", "job"]), ("passthrough", ["skill"])
    )
    coded = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), [0, 1]), remainder="passthrough")
    theirs = Theirs(make_pipeline(filled, coded, LogisticRegression()).fit(X, WORDS))
    assert [each.column for each in audited(theirs).model_checks.known_values] == ["job", "grade"]
    with pytest.raises(InputError, match="in 'grade'"):
        audited(theirs, ROWS.assign(grade=ROWS.grade.str.strip()))
