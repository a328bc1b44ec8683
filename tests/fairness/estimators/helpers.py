"""Fit an estimator on made-up loans, and check it on new ones."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from fairness import FairClassifier, assess
from tests.samples import loans

FEATURES = ["skill", "club", "years"]
NEW = loans(100_000, seed=999)


def parity(constraint="demographic_parity", by="sex", **limit):
    return {"constraint": constraint, "by": by, **(limit or {"max_gap": 0.1})}


def fitted(require, rows=None, estimator=None, **settings):
    rows = loans(6000) if rows is None else rows
    model = FairClassifier(LogisticRegression() if estimator is None else estimator, require, **settings)
    return model.fit(rows[FEATURES], rows.approved, sensitive_features=rows.drop(columns=FEATURES))


def met(model, rows=NEW, **settings):
    sensitive = rows[list(dict.fromkeys(np.hstack([item["by"] for item in model.require]).tolist()))]
    decisions = model.predict(rows[FEATURES], sensitive_features=sensitive)
    findings = assess(rows.approved, decisions, sensitive, constraints=model.require, **settings).required
    return all(f.value >= f.limit if f.measure == "ratio" else f.value <= f.limit for f in findings)


def codes(model):
    return [each["code"] for each in model.report_["reasons"]]
