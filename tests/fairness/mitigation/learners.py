"""Estimators that configs name by import path."""

from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def scaled_logistic():
    return make_pipeline(StandardScaler(), LogisticRegression())


class BreaksOnWeights(LogisticRegression):
    def fit(self, X, y, sample_weight=None):
        if sample_weight is not None:
            raise RuntimeError("weights are broken")
        return super().fit(X, y)
