"""Estimators that configs name by import path."""

from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.samples import loans


def scaled_logistic():
    return make_pipeline(StandardScaler(), LogisticRegression())


class BreaksOnWeights(LogisticRegression):
    def fit(self, X, y, sample_weight=None):
        if sample_weight is not None:
            raise RuntimeError("weights are broken")
        return super().fit(X, y)


def named_columns(booster="linear"):
    """A team's own pipeline, which picks its columns by name and type."""
    from sklearn.preprocessing import OneHotEncoder

    if booster == "lightgbm":
        from lightgbm import LGBMClassifier

        return LGBMClassifier(n_estimators=15, verbose=-1)
    if booster == "xgboost":
        from xgboost import XGBClassifier

        return XGBClassifier(n_estimators=10, max_depth=3, enable_categorical=True)
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["job"]), (StandardScaler(), ["skill", "club", "years"])
    )
    return make_pipeline(encoder, LogisticRegression())


def calibrated_forest(seed):
    """A calibrator around a forest that was fitted on `loans(3000, seed)`."""
    rows = loans(3000, seed)
    columns = make_column_transformer(("passthrough", ["skill", "club", "years"]))
    forest = make_pipeline(columns, RandomForestClassifier(15, random_state=0)).fit(rows, rows.approved == "yes")
    return CalibratedClassifierCV(FrozenEstimator(forest))


def with_a_lambda(booster):
    from sklearn.preprocessing import FunctionTransformer

    return make_pipeline(FunctionTransformer(lambda rows: rows[["skill", "years"]]), named_columns(booster))
