"""The frontier method: every trade-off from one set of cross-fitted scores. See docs/mitigation.md.

- `scores`: the cross-fitted chances of each group and label.
- `pool`: the threshold rules found so far, and their tallies.
- `solver`: the cheapest rule under linear inequalities. It rests on `thresholds` and `cuts` where rules read one
  grouping, and else on `columns`. `program` is the linear program of both.
- `margins`: how far to tighten the limits, for held-out rows or for new rows.
- `guards`: the volume, and a lift for the worst-off group, as further inequalities.
- `search`: rules with more or less of that margin, and their chances.
- `path`: rules along one multiplier, for a scan.
- `cut_off`: other cut-offs for everyone, on a given score.
- `planning`: which rules to offer, and what stands in the way.
- `classifier`, `regressor`: the entry points, each for an audit and for an estimator.
"""

from fairness.mitigation.frontier.classifier import best_classifier, propose_classifiers
from fairness.mitigation.frontier.regressor import best_regressor, propose_regressors

__all__ = ["best_classifier", "best_regressor", "propose_classifiers", "propose_regressors"]
