"""What is written of a batch is the same, whatever a lone person was given and whatever became of them."""

import json
from itertools import product

import numpy as np
import pytest

from fairness.monitoring.sequential_test import Ledger
from fairness.report.pages import report_page
from fairness.results.suppression import suppressed
from tests.fairness.monitoring.test_sequential_test import ODDS, Monitor
from tests.projects import biased_loans, parity

LONE = 400


def written(monitor, result):
    """The result and the ledger, without its fingerprints."""
    result = suppressed(result)
    ledger = Ledger.model_validate_json(monitor.stored).but(evidence=result.evidence)
    return result.to_dict() | {"ledger": json.loads(ledger.model_dump_json(exclude={"memory"}))}


def differences(first, second, path=""):
    if isinstance(first, dict) and isinstance(second, dict):
        keys = first.keys() | second.keys()
        return {each for key in keys for each in differences(first.get(key), second.get(key), f"{path}.{key}")}
    if isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        return {each for pair in zip(first, second, strict=True) for each in differences(*pair, path)}
    return set() if first == second else {path}


@pytest.fixture
def traces(champion, monkeypatch):
    """Where the lone person's decision and label show in what is written after the last of some batches."""
    monkeypatch.setattr("fairness.monitoring.monitor._now", lambda: "2026-03-01T00:00:00+00:00")

    def find(batches, sex="female"):
        found = []
        for final, label in product(("yes", "no"), repeat=2):
            monitor = Monitor(
                champion,
                require=[*parity(0.15), ODDS],
                operations={"monitor_decision": "final"},
                data={"sensitive": ["sex"]},
            )
            rows = biased_loans(LONE + 1).assign(final=champion.model.predict)
            rows.loc[LONE, ["sex", "final", "approved"]] = sex, final, label
            for batch in (rows[each] for each in batches):
                result = monitor(batch.drop(columns="approved"), batch[["person", "approved"]])
            assert suppressed(result).verdict == result.verdict and suppressed(result).breach == result.breach
            assert "Over time" in report_page(suppressed(result))
            found.append(written(monitor, result))
        return set().union(*(differences(found[0], other) for other in found[1:]))

    return find


def test_a_batch_of_one_leaves_no_trace(traces):
    assert traces([slice(LONE, None)]) == set()


def test_a_group_of_one_leaves_no_trace(traces):
    """But for the sums on the accuracy of all 401 people together."""
    found = traces([slice(None)], sex="other")
    assert {path for path in found if not path.startswith(".ledger.accuracy.")} == {
        ".evidence.accuracy.evidence",
        ".ledger.evidence.accuracy.evidence",
    }


def test_few_new_rows_in_a_large_batch_have_no_reading(champion):
    monitor, rows = Monitor(champion), biased_loans(402)
    rows.loc[400:, "sex"] = ["male", "female"]
    monitor(rows[:400])
    whole = monitor(rows)
    assert whole.evidence.history[-1].readings[0] and whole.evidence.accuracy.latest is not None
    evidence = suppressed(whole).evidence
    assert [point.readings[0] is None for point in evidence.history] == [False, True]
    assert evidence.accuracy.latest is None and evidence.value == whole.evidence.value


def test_a_breach_does_not_name_a_small_group(champion):
    rows = biased_loans(3000, slip=0).assign(final=lambda each: np.where(each.index % 50, "yes", "no"))
    rows.loc[:29, ["sex", "final"]] = "other", "no"
    data = {"min_group_size": 100, "min_cell": 40}
    whole = Monitor(champion, data=data, operations={"monitor_decision": "final"})(rows)
    stored = suppressed(whole)
    assert whole.breach and whole.evidence.limits[0].lowest == ["other"] and "other" in whole.summary[1]
    assert stored.breach and stored.evidence.limits[0].lowest is None and "withheld" in stored.summary[1]
    assert ["other"] not in [each.group for each in stored.decisions.groups] and suppressed(stored) is stored


def test_a_batch_with_no_small_group_is_written_whole(champion):
    result = Monitor(champion)(biased_loans(400))
    assert suppressed(result) is result
