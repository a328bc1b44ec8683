"""The frontier method: every trade-off from one set of cross-fitted scores. See docs/mitigation.md.

For classifiers, `scores` fits the probabilities, `pool` holds the threshold rules found so far, `limits` writes the
requirements as linear rows, `solver` mixes and prices rules, and `thresholds` turns a mixture into a plain rule.
`aiming`, `softening` and `doubts` add margins, `planning` chooses what to offer, and `diagnosis` explains what stands
in the way. `ordinary` fits one plain model on the multipliers, `capacity` keeps to a share selected, and
`regressor` is the form for regression.
"""

from fairness.mitigation.frontier.classifier import best_classifier, propose_classifiers
from fairness.mitigation.frontier.regressor import best_regressor, propose_regressors

__all__ = ["best_classifier", "best_regressor", "propose_classifiers", "propose_regressors"]
