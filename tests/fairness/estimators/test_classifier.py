"""FairClassifier."""

import pickle

import numpy as np
import pandas as pd
import polars
import pytest
import sklearn
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from fairness import FairClassifier, InputError, LimitWarning, assess
from tests.fairness.estimators.helpers import FEATURES, NEW, codes, fitted, met, parity
from tests.samples import coarse_loans, loans

pytestmark = pytest.mark.usefixtures("requirements_only")


@pytest.mark.parametrize("level", ["inferred", "prediction"])
@pytest.mark.parametrize(
    "require",
    [
        [parity(max_gap=0.05)],
        [parity(min_ratio=0.85)],
        [parity("true_positive_rate_parity", max_gap=0.06)],
        [parity("false_positive_rate_parity", max_gap=0.05)],
        [parity("equalized_odds", max_gap=0.07)],
        [parity(max_gap=0.04, against="overall")],
        [parity(by=["sex", "region"]), parity("equalized_odds", "job", max_gap=0.15)],
    ],
    ids=str,
)
@pytest.mark.slow
def test_limits_hold_on_new_rows_at_little_cost(require, level):
    model = fitted(require, sensitive_use=level)
    assert met(model) and model.report_["assured"]
    by_skill_alone = ((NEW.skill > 0) == (NEW.approved == "yes")).mean()  # the best rule that selects evenly
    assert model.score(NEW[FEATURES], NEW.approved, sensitive_features=NEW) > by_skill_alone - 0.01


@pytest.mark.filterwarnings("ignore::fairness.LimitWarning")
@pytest.mark.parametrize(
    "estimator", [LogisticRegression(), DecisionTreeClassifier(min_samples_leaf=25)], ids=["linear", "tree"]
)
@pytest.mark.slow
def test_limits_hold_at_the_stated_confidence(estimator):
    new = NEW[:40_000]
    held = [met(fitted([parity()], loans(1500, seed), estimator), new) for seed in range(30)]
    assert sum(held) >= 27


@pytest.mark.filterwarnings("ignore::fairness.LimitWarning")
@pytest.mark.slow
def test_a_tree_that_gives_only_zeros_and_ones_is_neither_wrongly_assured_nor_made_constant():
    for seed in range(6):
        model = fitted([parity()], loans(1500, seed), DecisionTreeClassifier())
        assert met(model, NEW[:40_000]) or not model.report_["assured"]
        assert model.report_["accuracy"] > 0.6


@pytest.mark.slow
def test_limits_hold_for_a_learner_that_grows_more_confident_with_more_rows():
    shrunk, new = make_pipeline(StandardScaler(), LogisticRegression(C=1e-3)), NEW[:40_000]
    held = [met(fitted([parity()], loans(4000, seed), shrunk, sensitive_use="prediction"), new) for seed in range(10)]
    assert sum(held) >= 9


@pytest.mark.slow
def test_many_groups():
    def towns(rows, seed):
        frame, rng = loans(rows, seed, bias=0), np.random.default_rng(seed + 1)
        town = rng.integers(20, size=rows)
        frame["skill"] += (town - 10) / 12
        approved = np.where(2 * frame.skill + rng.logistic(size=rows) > 0, "yes", "no")
        return frame.assign(town=[f"town {number}" for number in town], approved=approved)

    model = fitted([parity(by="town", max_gap=0.12)], towns(40_000, 0), sensitive_use="prediction")
    new = towns(200_000, 5)
    assert met(model, new)
    assert model.score(new[FEATURES], new.approved, sensitive_features=new) > 0.75


def test_a_ratio_on_an_adverse_outcome():
    model = fitted([parity(min_ratio=0.85)], positive="no", positive_is="adverse")
    assert met(model, positive="no", positive_is="adverse")


def test_a_ratio_on_a_rare_outcome_is_met_by_selecting_more_not_at_random():
    def rare(frame):
        chance = 1 / (1 + np.exp(3.3 - frame.skill - 0.5 * (frame.sex == "male")))
        return frame.assign(approved=np.where(np.random.default_rng(1).random(len(frame)) < chance, "yes", "no"))

    with pytest.warns(LimitWarning):
        model = fitted([parity(min_ratio=0.8)], rare(loans(6000)))
    new = rare(NEW)
    chosen = model.predict(new[FEATURES]) == "yes"
    assert met(model, new) and (new.approved[chosen] == "yes").mean() > 2.5 * (new.approved == "yes").mean()


@pytest.mark.slow
def test_a_forest_that_knows_its_rows_by_heart_needs_no_vast_margin():
    model = fitted([parity()], loans(20_000), RandomForestClassifier(10), sensitive_use="prediction")
    decisions = model.predict(NEW[FEATURES], sensitive_features=NEW.sex)
    assert 0.06 < assess(None, decisions, NEW.sex).required[0].value < 0.1


def test_one_threshold_is_preferred_to_a_draw():
    assert fitted([parity()]).report_["drawn_share"] == 0


@pytest.mark.slow
def test_few_distinct_rows_are_judged_as_drawn():
    def coarse(frame):
        return frame.assign(skill=frame.skill.round().clip(-1, 1), club=frame.club > 1.2, years=0)

    assert met(fitted([parity(max_gap=0.06)], coarse(loans(20_000)), max_volume_change=1), coarse(NEW))
    with pytest.warns(LimitWarning, match="max_volume_change"):
        kept = fitted([parity(max_gap=0.06)], coarse(loans(20_000)))
    assert not kept.report_["assured"] and "too_few_rows" not in codes(kept)


def test_objectives_move_the_decisions():
    rare = loans(8000).assign(
        approved=lambda rows: rows.approved.where(rows.skill > 0.8, "no").where(rows.years > 15, "no")
    )
    rare["years"] = 0
    shares = [
        (fitted([parity()], rare, objective=objective).predict(NEW[FEATURES].assign(years=0)) == "yes").mean()
        for objective in (
            {"false_positive": 1, "false_negative": 2},
            "balanced_accuracy",
            {"false_positive": 1, "false_negative": 200},
        )
    ]
    assert shares[0] + 0.03 < shares[1] < shares[2] - 0.03


def test_small_data_gets_no_lottery_unless_that_is_allowed():
    with pytest.warns(LimitWarning):
        plain = fitted([parity(max_gap=0.03)], loans(300))
    assert not plain.report_["assured"] and plain.report_["drawn_share"] <= 0.05 and plain.report_["accuracy"] > 0.68
    with pytest.warns(LimitWarning):
        drawn = fitted([parity(max_gap=0.03)], loans(300), max_drawn_share=1)
    assert met(drawn) and "too_few_rows" in codes(plain) and {"too_few_rows", "costly_margin"} & set(codes(drawn))


def test_many_decisions_by_draw_are_warned_of():
    with pytest.warns(LimitWarning):
        model = fitted([parity(max_gap=0.04)], loans(2500), max_drawn_share=1)
    assert model.report_["drawn_share"] > 0.1 and model.report_["accuracy"] > 0.68 and "costly_margin" in codes(model)
    with pytest.warns(LimitWarning):
        model = fitted([parity(max_gap=0.025)], loans(2500), max_drawn_share=0)
    assert model.report_["drawn_share"] == 0 and codes(model)[:3] == ["lottery", "too_few_rows", "demonstrable"]


def test_each_level_of_confidence_has_its_price():
    report = fitted([parity()]).report_
    costs = {each["confidence"]: each["accuracy"] for each in report["confidence_costs"]}
    assert costs[0.5] > costs[0.9] >= costs[0.95] == report["accuracy"] > costs[0.99]


@pytest.mark.filterwarnings("ignore::fairness.LimitWarning")
@pytest.mark.slow
def test_assured_limits_hold_on_features_with_few_values():
    columns, held = ["grade", "club"], []
    new = coarse_loans(100_000, seed=999)
    shares = pd.crosstab([new.grade, new.club], new.sex, normalize="columns")  # like rows get like decisions
    for seed in range(30):
        rows = coarse_loans(4000, seed)
        model = FairClassifier(DecisionTreeClassifier(), [parity(max_gap=0.06)]).fit(
            rows[columns], rows.approved, rows.sex
        )
        if model.report_["assured"]:
            held.append(np.ptp(shares[model.predict(shares.index.to_frame()) == "yes"].sum()) <= 0.06)
    assert len(held) >= 20 and len(held) - sum(held) <= 2


@pytest.mark.parametrize("level", ["training", "inferred"])
@pytest.mark.parametrize("by_decision", [False, True])
@pytest.mark.slow
def test_the_margin_leaves_room_for_rows_with_no_group(level, by_decision):
    rows = loans(8000)
    blank = np.random.default_rng(0).random(len(rows)) < 0.1
    if by_decision:
        blank &= (rows.sex == rows.groupby("sex").club.mean().idxmin()) & (rows.approved == "no")
    blanks = "worst_case" if by_decision else "at_random"
    model = fitted([parity()], rows.assign(sex=rows.sex.mask(blank)), sensitive_use=level, blanks=blanks)
    assert model.report_["assured"] and met(model)


@pytest.mark.slow
def test_copies_add_no_assurance():
    once, thrice = fitted([parity()], loans(1500)), pd.concat([loans(1500)] * 3, ignore_index=True)
    assert fitted([parity()], thrice, repeats="copies").report_ == once.report_ | {"copies": 3000}
    assert fitted([parity()], thrice).report_["copies"] == 0

    def mean_gap(times, repeats):
        samples = (pd.concat([loans(1500, seed)] * times, ignore_index=True) for seed in range(4))
        selected = [fitted([parity()], rows, repeats=repeats).predict(NEW[FEATURES]) == "yes" for rows in samples]
        return np.ptp(pd.Series(np.mean(selected, axis=0)).groupby(NEW.sex).mean())

    assert mean_gap(3, "auto") < mean_gap(1, "auto") + 0.01 < mean_gap(3, "people")


def test_parity_that_helps_no_one_warns():
    rng = np.random.default_rng(0)
    harder, skill = rng.random(6000) < 0.7, rng.normal(size=(6000, 1))
    labels = np.where(harder, 1, 8) * skill[:, 0] + rng.logistic(size=6000) > 0
    model = FairClassifier(LogisticRegression(), [parity("error_rate_parity")], "prediction")
    with pytest.warns(LimitWarning):
        model.fit(skill, labels, np.where(harder, "female", "male"))
    assert [each["data"]["groups"] for each in model.report_["reasons"] if each["code"] == "levelling_down"] == [
        [["male"]]
    ]


def test_an_unreachable_loss_warns():
    with pytest.warns(LimitWarning):
        model = fitted([parity("bounded_group_loss", max_loss=0.05)])
    assert not model.report_["assured"] and codes(model) == ["out_of_reach", "attainable"]


@pytest.mark.slow
def test_pipelines_searches_and_routing():
    rows = loans(2000)
    fair = FairClassifier(LogisticRegression(), [parity()], sensitive_use="prediction")
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(make_pipeline(StandardScaler(), fair), {"fairclassifier__estimator__C": [1e-3, 1]}, cv=2)
        search.fit(rows[FEATURES], rows.approved, sensitive_features=rows.sex)
        decisions = search.best_estimator_.predict(NEW[FEATURES], sensitive_features=NEW.sex)
    assert search.best_score_ > 0.7
    assert assess(None, decisions, NEW.sex).required[0].value < 0.1


@pytest.mark.slow
def test_any_estimator_and_input():
    rows = loans(3000)
    encoder = make_column_transformer((OneHotEncoder(), ["job"]), (StandardScaler(), FEATURES))
    for estimator, prepare in (
        (make_pipeline(encoder, LogisticRegression()), lambda frame: frame[[*FEATURES, "job"]]),
        (LinearSVC(), lambda frame: sparse.csr_array(frame[FEATURES].to_numpy())),
    ):
        model = FairClassifier(estimator, [parity()]).fit(prepare(rows), rows.approved, rows.sex.tolist())
        decisions = pickle.loads(pickle.dumps(model)).predict(prepare(NEW))
        assert assess(None, decisions, NEW.sex).required[0].value < 0.1


@pytest.mark.slow
def test_the_learner_fits_the_label_alone():
    rows = loans(3000)
    for estimator in (
        LogisticRegression(solver="liblinear"),
        LGBMClassifier(objective="binary", verbose=-1),
    ):
        assert len(set(fitted([parity(by="job", max_gap=0.2)], rows, estimator).predict(rows[FEATURES]))) == 2


@pytest.mark.parametrize("positive", ["yes", "no"])
@pytest.mark.slow
def test_class_weights_keep_their_meaning(positive):
    rows, weighted = loans(3000), LogisticRegression(class_weight={"no": 1, "yes": 3})
    alone = sklearn.clone(weighted).fit(rows[FEATURES], rows.approved).predict(NEW[FEATURES])
    free = FairClassifier(weighted, positive=positive).fit(rows[FEATURES], rows.approved)
    assert (free.predict(NEW[FEATURES]) == alone).all()
    fair = fitted([parity()], rows, weighted, positive=positive).predict(NEW[FEATURES])
    unweighted = fitted([parity()], rows, positive=positive).predict(NEW[FEATURES])
    assert (unweighted == "yes").mean() + 0.1 < (alone == "yes").mean() < (fair == "yes").mean() + 0.05


@pytest.mark.parametrize("positive", ["yes", "no"])
@pytest.mark.slow
def test_a_frozen_estimator_is_used_as_it_is(positive):
    earlier = loans(3000, seed=5)
    model = LogisticRegression().fit(earlier[FEATURES], earlier.approved)
    before = model.coef_.copy()
    fair = fitted([parity()], estimator=FrozenEstimator(model), positive=positive)
    assert met(fair, positive=positive) and fair.report_["assured"] and (model.coef_ == before).all()
    assert fair.report_["accuracy"] > 0.75


@pytest.mark.slow
def test_a_frozen_estimator_that_has_seen_the_rows_is_not_assured():
    rows = loans(3000)
    forest = RandomForestClassifier(20, random_state=0).fit(rows[FEATURES], rows.approved)
    with pytest.warns(LimitWarning):
        model = fitted([parity()], rows, FrozenEstimator(forest))
    assert not model.report_["assured"] and "seen_rows" in codes(model)


def test_monotonic_constraints_are_warned_of_where_groups_are_inferred():
    rising = HistGradientBoostingClassifier(max_iter=15, monotonic_cst=[1, 1, 0])
    with pytest.warns(LimitWarning):
        assert codes(fitted([parity()], loans(3000), rising)) == ["not_monotonic"]


@pytest.mark.slow
def test_polars_frames_keep_their_names():
    rows, columns = loans(3000), [*FEATURES, "job"]
    pipeline = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["job"]), (StandardScaler(), FEATURES)), LogisticRegression()
    )
    answers = [
        FairClassifier(pipeline, [parity()])
        .fit(frame[columns], frame["approved"], frame[["sex"]])
        .predict(frame[columns])
        for frame in (rows, polars.from_pandas(rows))
    ]
    np.testing.assert_array_equal(*answers)


def test_misuse_is_refused():
    rows = loans(1000)
    with pytest.raises(InputError, match="needs sensitive_features"):
        FairClassifier(LogisticRegression(), [parity()]).fit(rows[FEATURES], rows.approved)
    with pytest.raises(InputError, match="Did you mean 'sex'"):
        fitted([parity(by="sexx")], rows)
    model = fitted([parity(max_gap=0.2)], rows, sensitive_use="prediction")
    with pytest.raises(InputError, match="needs sensitive_features"):
        model.predict(rows[FEATURES])
    with pytest.raises(InputError, match="'other'"):
        model.predict(rows[FEATURES], sensitive_features=["other"] * 1000)


@pytest.mark.parametrize("frozen", [True, False])
@pytest.mark.parametrize("positive", ["yes", "no"])
@pytest.mark.slow
def test_a_wrapped_cut_off_is_kept(frozen, positive):
    own, earlier = FixedThresholdClassifier(LogisticRegression(), threshold=0.8), loans(6000, seed=5)
    wanted = (own.fit(earlier[FEATURES], earlier.approved).predict(NEW[FEATURES]) == "yes").mean()
    model = fitted([parity()], estimator=FrozenEstimator(own) if frozen else own, positive=positive)
    assert wanted < 0.3 and (model.predict(NEW[FEATURES]) == "yes").mean() == pytest.approx(wanted, abs=0.055)
    assert met(model)


def test_a_model_that_meets_its_limits_is_left_as_it_is():
    model = fitted([parity()], loans(6000, bias=0))
    as_fitted = np.take(model.classes_, model.estimator_.predict(NEW[FEATURES]))
    assert model.report_["assured"] and (model.predict(NEW[FEATURES]) == as_fitted).all()


@pytest.mark.parametrize("level", ["training", "inferred"])
@pytest.mark.slow
def test_the_volume_binds_the_estimator(level):
    model = fitted([parity()], sensitive_use=level, max_volume_change=0.01, objective="balanced_accuracy")
    plain = model.estimator_.predict_proba(NEW[FEATURES])[:, 1] > (loans(6000).approved == "yes").mean()
    assert met(model) and (model.predict(NEW[FEATURES]) == "yes").mean() == pytest.approx(plain.mean(), abs=0.02)
    with pytest.raises(InputError, match="max_volume_change"):
        fitted([parity()], max_volume_change=5)
