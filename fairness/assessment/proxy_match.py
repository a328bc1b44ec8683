"""How well the probabilities of the groups match the true answers, and whether those who answered are like the rest."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc, xlogy

from fairness.assessment.evidence import Evidence
from fairness.assessment.samples import share
from fairness.data.arrays import Bools, Floats
from fairness.data.cohort import Cohort
from fairness.data.groups import Grouping
from fairness.results.proxy import GroupMatch, ProxyMatch

# The chance that honest answers are doubted: by the test that bars a pass, and by that which only warns.
FALSE_BARS, FALSE_WARNINGS = 0.05, 0.005
FITTING_STEPS = 50


def proxy_match(evidence: Evidence, grouping: Grouping) -> ProxyMatch:
    """Compare one column's probabilities with the answers of the rows that have both."""
    cohort, probabilities = evidence.cohort, grouping.probabilities
    assert probabilities is not None
    has_none, answered = np.isnan(probabilities[:, 0]), grouping.codes >= 0
    both = answered & ~has_none & (cohort.mass > 0)
    codes, chances, weights = grouping.codes[both], probabilities[both], cohort.mass[both]
    expected, answers = cohort.row_counts @ np.nan_to_num(probabilities), grouping.sizes(cohort.counts)
    groups = [
        GroupMatch(group=list(name), expected=expected[code], answers=answers[code])
        for code, name in enumerate(grouping.groups)
    ]
    match = ProxyMatch(
        by=list(grouping.by), answers=cohort.rows_in(answered), without_probabilities=cohort.rows_in(has_none),
        without_either=cohort.rows_in(grouping.is_unknown), in_percent=grouping.in_percent, groups=groups,
    )  # fmt: skip
    if not both.any():
        return match
    return match.but(
        likeliest_right=float(np.average(chances.argmax(axis=1) == codes, weights=weights)),
        answers_are_uneven=answers_follow_proxy(evidence, grouping, together=False),
        groups=[own.but(**_agreement(codes == code, chances[:, code], weights)) for code, own in enumerate(groups)],
    )


def _agreement(members: Bools, chances: Floats, weights: Floats) -> dict[str, float]:
    mean, part = (float(np.average(each, weights=weights)) for each in (chances, members))
    found = {"mean_probability": mean, "answered_share": part}
    if members.all() or not members.any():
        return found
    places = np.unique(chances, return_inverse=True)[1]
    inside, outside = (np.bincount(places, weights * each) for each in (members, ~members))
    found["auc"] = float(inside @ (outside.cumsum() - outside / 2) / inside.sum() / outside.sum())
    spread, shared = (np.average((chances - mean) * each, weights=weights) for each in (chances - mean, members))
    return found | {"explained": float(shared**2 / spread / part / (1 - part)) if places.any() else 0.0}


def answers_follow_proxy(evidence: Evidence, grouping: Grouping, together: bool) -> bool:
    """Say whether, given the decision, the share who answered measurably differs by the likeliest group.

    With `together`, only a difference that is not the same factor under every decision counts. That is the one kind
    which misleads both the answers alone and the reweighted ones. It is a G-test on people.
    """
    cohort, probabilities = evidence.cohort, grouping.probabilities
    assert probabilities is not None
    rows = ~np.isnan(probabilities[:, 0]) & (cohort.mass > 0) & _first_of_each_person(cohort)
    if not (counts := cohort.row_counts[rows]).any():
        return False
    # Against its share of everyone, or a small group would never be the likeliest.
    likeliest = share(probabilities[rows], counts @ probabilities[rows], 0.0).argmax(axis=1)
    levels = evidence.levels()[1][rows].astype(np.intp) + 1
    shape = len(grouping.groups), levels.max() + 1
    cells = np.ravel_multi_index((likeliest, levels), shape)
    asked, answered = (
        np.bincount(cells, counts * each, shape[0] * shape[1]).reshape(shape) for each in (1, grouping.codes[rows] >= 0)
    )
    expected = asked * share(answered.sum(axis=0), asked.sum(axis=0), 0.0)
    for axis in (1, 0) * FITTING_STEPS if together else ():
        expected *= share(answered.sum(axis=axis, keepdims=True), expected.sum(axis=axis, keepdims=True), 0.0)
    silent, expected_silent = asked - answered, np.maximum(asked - expected, 0.5)
    deviance = 2 * (_divergence(answered, expected) + _divergence(silent, expected_silent))
    seen = expected > 0
    freedom = seen.sum() - seen.any(axis=0).sum() - together * (seen.any(axis=1).sum() - 1)
    return bool(
        freedom > 0 and silent.any() and chdtrc(freedom, deviance) < (FALSE_BARS if together else FALSE_WARNINGS)
    )


def _divergence(seen: Floats, expected: Floats) -> float:
    return float((xlogy(seen, share(seen, expected, 1.0)) - seen + expected)[(seen > 0) | (expected > 0.5)].sum())


def _first_of_each_person(cohort: Cohort) -> Bools:
    return np.ones(len(cohort), dtype=bool) if cohort.people is None else ~pd.Index(cohort.people).duplicated()
