"""Small-cell suppression: what is written to a file or a store has no figures of fewer than `min_cell` people.

Their names and sizes stay, and so does every verdict. Whatever writes a result passes it through `suppressed` first.

- More cells are withheld until no sums of the tables leave fewer people. Where that costs the reader less, the total
  and each accuracy are rounded instead of one table's. Impact ratios are to the best group that is shown.
- A gap in which it is judged, or with a withheld group at one end, keeps only its verdict. With a withheld group
  between the ends, its bounds are rounded outwards. A row of the examiner's table goes with its group or reference, and
  a change with the rows that it rests on.
- A stratum in which a group has so few rows has no gap. If all that are compared do, the adjusted gap and the odds
  ratio go too.
- With probabilities, a group with so few answers is small, and one with `likely_people` has no estimates.
- Reweighted bounds are rounded outwards, to what twice `min_cell` of the rows with a group make. Under `sampled` values
  are too, away from parity, or are withheld; their rates, strata, drivers and the examiner's figures go.
- Of a monitor's batch, so do a group's joined labels and overrides, the scores, readings and named groups that rest on
  so few, and a tiny batch's expectations and repairs. The evidence is always written: a group adds none until it has
  had five people, whatever `min_cell` is.
"""

from typing import TypeVar, cast

from fairness.results.assessment import Assessment
from fairness.results.audit import AuditResult
from fairness.results.monitor import MonitorResult
from fairness.results.suppression.assessments import suppressed_assessment
from fairness.results.suppression.audits import suppressed_audit
from fairness.results.suppression.batches import suppressed_batch

Result = TypeVar("Result", bound=Assessment | AuditResult | MonitorResult)


def suppressed(result: Result) -> Result:
    """Return a result as it may be written. One that has no small group is returned as it is."""
    if isinstance(result, AuditResult):
        return cast(Result, suppressed_audit(result))
    if isinstance(result, MonitorResult):
        return cast(Result, suppressed_batch(result))
    return cast(Result, suppressed_assessment(cast(Assessment, result)))
