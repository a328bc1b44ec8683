"""How well the probabilities of the groups match the true answers."""

import numpy as np

from fairness.assessment.answer_rates import are_uneven
from fairness.assessment.evidence import Evidence
from fairness.data.arrays import Bools, Floats
from fairness.data.groups import Grouping
from fairness.results.proxy import GroupMatch, ProxyMatch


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
        answers_are_uneven=are_uneven(evidence, grouping),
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
