"""Models that a team fitted without Evenhand, on untidy values, each with the team's own way of calling it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from io import StringIO
from typing import Any

import catboost
import lightgbm
import mlflow
import numpy as np
import pandas as pd
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

from tests.samples import loan_settings

COLUMNS = ["skill", "years worked", "job", "branch", "cover", "grade"]
CODES = ["job", "branch", "cover", "grade"]


def untidy_csv(rows=1500, seed=0):
    """Each spelling matters: cleaning any of them changes a fitted model's scores."""
    rng = np.random.default_rng(seed)
    male, skill = rng.random(rows) < 0.5, rng.normal(size=rows).round(3)
    effects = {
        "job": {" nurse": 1.5, "nurse": -1, "Clerk ": -1.5, "clerk": 0.5, "?": 1.2, "": -0.8},
        "branch": {"01": 1, "02": -1, "10": 0, "30": 0.7},  # pandas reads these as numbers
        "cover": {"None": 1, "full": -0.5, "part.": 0.3},  # and the first of these as blank
        "grade": {" a": 1, "A": -1, "?": 0.5},
    }
    table = pd.DataFrame({"person": [f"P{seed}-{row}" for row in range(rows)], "skill": skill})
    table["years worked"] = np.where(rng.random(rows) < 0.05, "", rng.integers(0, 30, rows).astype(str))
    leaning = 1.5 * skill + rng.logistic(size=rows)
    for name, effect in effects.items():
        table[name] = rng.choice(list(effect), rows)
        leaning += table[name].map(effect)
    table["sex"], table["approved"] = np.where(male, "male", "female"), np.where(leaning > 0.6, "yes", "no")
    return table.to_csv(index=False)


def untidy(rows=1500, seed=0):
    return pd.read_csv(StringIO(untidy_csv(rows, seed)))


def settings_for(uri, *, model=(), data=(), **mitigation):
    settings = loan_settings(data={"sensitive": ["sex"], **dict(data)}, mitigation={"methods": [], **mitigation})
    return settings | {"model": {"uri": str(uri), **dict(model)}}


EARLIER = untidy(2500, seed=7)
X, WORDS, ONES = EARLIER[COLUMNS], EARLIER.approved, (EARLIER.approved == "yes").astype(int)


def with_categories(rows):
    """In an order of the team's own, and with numbers among them."""
    return rows.astype({name: pd.CategoricalDtype(X[name].dropna().unique()) for name in CODES})


def one_hot(last):
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_pipeline(make_column_transformer((encoder, CODES), remainder=SimpleImputer()), last)


@dataclass
class Theirs:
    """A fitted model. `prepared` is what the team's code does to the columns before it calls the model."""

    model: Any
    flavor: str = "sklearn"
    prepared: Callable = lambda rows: rows
    scoring: Callable = lambda model, rows: model.predict_proba(rows)[:, 1]
    deciding: Callable = lambda model, rows: np.isin(model.predict(rows), ["yes"] if is_worded(model) else [1])
    saving: dict = field(default_factory=dict)

    def scores(self, rows):
        return np.asarray(self.scoring(self.model, self.prepared(rows[COLUMNS])))

    def decisions(self, rows):
        return np.asarray(self.deciding(self.model, self.prepared(rows[COLUMNS])))

    def save(self, folder):
        if self.flavor == "pyfunc":
            mlflow.pyfunc.save_model(folder, python_model=self.model, pip_requirements=[], **self.saving)
        else:
            more = {"serialization_format": "cloudpickle"} if self.flavor in ("sklearn", "lightgbm") else {}
            getattr(mlflow, self.flavor).save_model(self.model, folder, pip_requirements=[], **more, **self.saving)
        return folder


def is_worded(model):
    return "yes" in list(model.classes_)


class Function(mlflow.pyfunc.PythonModel):
    def __init__(self, function):
        self.function = function

    def predict(self, context, model_input, params=None):
        return self.function(model_input)


def pyfunc(function, **more):
    return Theirs(Function(function), "pyfunc", **more)


def _pipeline():
    return Theirs(one_hot(LogisticRegression()).fit(X, WORDS))


def _with_signature():
    rows = X.assign(branch=X.branch.map("{:02}".format))
    model = one_hot(LogisticRegression()).fit(rows, WORDS)
    return pyfunc(
        lambda rows: pd.DataFrame(model.predict_proba(rows)[:, ::-1], columns=["yes", "no"]),
        prepared=lambda rows: rows.assign(branch=rows.branch.map("{:02}".format)),
        scoring=lambda _, rows: model.predict_proba(rows)[:, 1],
        deciding=lambda _, rows: model.predict(rows) == "yes",
        saving={"signature": mlflow.models.infer_signature(rows)},
    )


def _deciding_pyfunc():
    model = _pipeline().model

    def answer(rows):
        points = 600 + 40 * model.decision_function(rows)
        return pd.DataFrame({"age": rows["years worked"], "approve": points >= 620, "points": points})

    return pyfunc(answer, scoring=lambda _, rows: answer(rows).points, deciding=lambda _, rows: answer(rows).approve)


def _booster(flavor, model, matrix):
    return Theirs(
        model, flavor, with_categories, lambda model, rows: model.predict(matrix(rows)),
        lambda model, rows: model.predict(matrix(rows)) > 0.5,
    )  # fmt: skip


def _matrix(rows, labels=None):
    return xgboost.DMatrix(rows, labels, enable_categorical=True)


def _catboost():
    columns = ["skill", "years worked", "branch", "grade"]  # it takes no blank among categories
    model = catboost.CatBoostClassifier(20, depth=3, cat_features=columns[2:], verbose=0, allow_writing_files=False)
    return Theirs(model.fit(X[columns], WORDS), "catboost", lambda rows: rows[columns])


def _ordinal():
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    columns = make_column_transformer((codes, ["job", "cover", "grade"]), remainder="passthrough")
    return make_pipeline(columns, HistGradientBoostingClassifier(max_iter=20))


SMALL = {"n_estimators": 20, "max_depth": 3, "n_jobs": 1}
MODELS = {
    "pipeline": _pipeline,
    "margins": lambda: Theirs(one_hot(RidgeClassifier()).fit(X, WORDS), scoring=lambda m, r: m.decision_function(r)),
    "fixed threshold": lambda: Theirs(
        one_hot(FixedThresholdClassifier(LogisticRegression(), threshold=0.8)).fit(X, ONES)
    ),
    "threshold on margins": lambda: Theirs(
        one_hot(FixedThresholdClassifier(RidgeClassifier(), threshold=0.3)).fit(X, ONES),
        scoring=lambda model, rows: model.decision_function(rows),
    ),
    "tuned threshold": lambda: Theirs(TunedThresholdClassifierCV(_ordinal(), scoring="f1", cv=2).fit(X, ONES)),
    "calibrated": lambda: Theirs(CalibratedClassifierCV(_ordinal(), method="isotonic", cv=2).fit(X, WORDS)),
    "search": lambda: Theirs(
        GridSearchCV(one_hot(LogisticRegression()), {"logisticregression__C": [0.1, 1]}, cv=2).fit(X, WORDS)
    ),
    "histogram boosting": lambda: Theirs(
        HistGradientBoostingClassifier(max_iter=20).fit(with_categories(X), WORDS), prepared=with_categories
    ),
    "LGBMClassifier": lambda: Theirs(
        lightgbm.LGBMClassifier(verbose=-1, **SMALL).fit(with_categories(X), WORDS), "lightgbm", with_categories
    ),
    "lightgbm.train": lambda: _booster(
        "lightgbm",
        lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(with_categories(X), ONES), 20),
        lambda rows: rows,
    ),
    "XGBClassifier": lambda: Theirs(
        xgboost.XGBClassifier(enable_categorical=True, **SMALL).fit(with_categories(X), ONES),
        "xgboost",
        with_categories,
    ),
    "xgboost.train": lambda: _booster(
        "xgboost", xgboost.train({"objective": "binary:logistic"}, _matrix(with_categories(X), ONES), 10), _matrix
    ),
    "CatBoost": _catboost,
    "pyfunc with a signature": _with_signature,
    "pyfunc that decides": _deciding_pyfunc,
}
