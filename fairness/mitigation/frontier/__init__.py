"""The frontier method: every trade-off from one set of cross-fitted scores. See `docs/mitigation.md`."""

from dataclasses import replace

from fairness.mitigation.frontier.classifier import fit_classifier
from fairness.mitigation.frontier.regressor import fit_regressor
from fairness.training.development import Baseline, Candidate, Development


def fit(development: Development, baseline: Baseline, with_curves: bool = True) -> list[Candidate]:
    if development.learner.regression:
        return [fit_regressor(development, baseline, with_curves)]
    if development.sensitive_use == "prediction" and development.unseen_groups():
        development = replace(development, sensitive_use="inferred")
    return [fit_classifier(development, baseline, with_curves)]
