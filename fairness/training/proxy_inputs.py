"""Find the features that are the probabilities of the groups over again, or that those were computed from."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from fairness.assessment.samples import share
from fairness.data.arrays import Floats, Ints
from fairness.data.groups import Grouping
from fairness.results.data import Recoding, StandIn

MOST_ROWS, LEAST_ROWS = 100_000, 200
BINS = 32
LEAST_SHARE = 0.02  # of the rows, that a group must have for its probability to count as more than a copy
# Shares of a probability's variance. A name and a place each explain a part, and have many values; a state has few.
MOSTLY, IN_PART, MANY_VALUES = 0.5, 0.25, 100
SAME_ORDER = 0.9  # of the variance of its ranks


def proxy_inputs(features: Mapping[str, pd.Series], grouping: Grouping, people: Ints | None) -> Iterator[StandIn]:
    """Yield the features that largely determine a grouping's probabilities. They are raw columns of the same rows.

    A number that does so only as a code, as a ZIP code or a tract's mean income does, recodes them "partly".
    """
    if grouping.probabilities is None:
        return
    rows = np.flatnonzero(~np.isnan(grouping.probabilities[:, 0]))
    # Any feature that stays the same in a person's rows would tell their probabilities.
    rows = (rows if people is None else rows[~pd.Index(people[rows]).duplicated()])[:MOST_ROWS]
    if len(rows) < LEAST_ROWS:
        return
    table = grouping.probabilities[rows]
    common, ranks = table[:, table.mean(axis=0) >= LEAST_SHARE], rankdata(table, axis=0)
    for name, column in features.items():
        values = column.iloc[rows]
        exact = pd.factorize(values, use_na_sentinel=False)[0]
        is_quantity = values.dtype.kind in "iufM" and exact.max() >= 2 * BINS
        as_read = (values.rank(pct=True) * BINS).fillna(-1).add(1).to_numpy(dtype=np.intp) if is_quantity else exact
        plain, in_order = _explained(as_read, common), _explained(as_read, ranks)
        as_code = _explained(exact, common) if exact.max() >= MANY_VALUES else 0.0
        extent: Recoding | None = None
        if plain >= MOSTLY or in_order >= SAME_ORDER or (as_code >= IN_PART and not is_quantity):
            extent = "wholly"
        elif is_quantity and as_code - plain >= IN_PART:
            extent = "partly"
        if extent:
            strength = max(plain, as_code, in_order if in_order >= SAME_ORDER else 0.0)
            yield StandIn(feature=name, sensitive=grouping.by[0], measure="r2", strength=strength, recodes=extent)


def _explained(codes: Ints, table: Floats) -> float:
    """The largest share of a column's variance that lies between codes (epsilon squared), less two standard errors."""
    counts = np.bincount(codes)
    if (freedom := len(codes) - np.count_nonzero(counts)) < LEAST_ROWS / 2 or not table.size:
        return 0.0
    means = np.column_stack([share(np.bincount(codes, column), counts, 0.0) for column in table.T])
    within = ((table - means[codes]) ** 2).sum(axis=0) / freedom
    left = share(within, table.var(axis=0) * (np.ptp(table, axis=0) > 1e-9), 1.0)
    return float(1 - left.min(initial=1.0) * (1 + 2 * np.sqrt(2 / freedom)))
