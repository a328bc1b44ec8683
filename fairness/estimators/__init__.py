"""The frontier method as scikit-learn estimators. Pickles of the first release name their classes here."""

from fairness.estimators.classifier import FairClassifier
from fairness.estimators.regressor import FairRegressor

__all__ = ["FairClassifier", "FairRegressor"]
