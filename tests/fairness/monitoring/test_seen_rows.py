"""No row counts twice: with an id, with a time, and with neither."""

import json

import numpy as np
import pandas as pd
import pytest

from fairness.data.fingerprints import RowHashes
from fairness.errors import InputError
from fairness.monitoring.seen_rows import Memory, Seen
from tests.fairness.monitoring.test_sequential_test import Monitor
from tests.projects import biased_loans

ALIKE = pd.DataFrame(np.random.default_rng(0).integers(4, size=(2000, 2)), columns=["a", "b"])


def met(windows, seen=None, time=None):
    seen, found = seen or Seen(), []
    for window in windows:
        new, seen = seen.meet(RowHashes.of(window, ["a", "b"], None, time=time))
        found.append((new.adding.sum(), new.certain))
    return found


def test_no_row_is_forgotten():
    ids = np.arange(1, 1_020_001, dtype=np.uint64)
    rows = RowHashes(np.zeros_like(ids), ids, 0.0, 0.0)
    seen = Seen.model_validate_json(Seen().meet(rows)[1].model_dump_json())
    assert not seen.meet(rows)[0].rows.any()
    # An earlier release kept a million, so its memory cannot tell.
    assert not Memory(rows=seen.but(rows=seen.rows[-1_000_000:])).would_know(rows)
    assert Memory(rows=seen, columns=[]).would_know(rows)


def test_look_alikes_with_no_time_add_up_in_the_first_batch_only():
    windows = ALIKE[:500], ALIKE[:500][::-1], ALIKE[:800], ALIKE[1900:]
    assert met(windows) == [(500, True), (0, True), (0, False), (0, False)]


def test_look_alikes_add_up_by_their_time_in_any_order():
    rows = ALIKE.assign(day=ALIKE.index // 500)
    windows = rows[500:1000], rows[:1000].sample(frac=1, random_state=0), rows[500:1700], rows
    assert met(windows, time="day") == [(500, True), (500, True), (700, True), (0, False)]


def test_a_file_that_an_earlier_release_saw_is_known():
    hashes = RowHashes.of(ALIKE[:500], ["a", "b"], None)
    stored = Seen().meet(hashes)[1].model_dump(exclude={"times", "waiting"})
    stored["files"] = [{"rows": 500, "digest": int(hashes.whole.sum()), "head": None, "tail": None}]
    assert met([ALIKE[:500], ALIKE], Seen.model_validate_json(json.dumps(stored))) == [(0, True), (0, False)]


def test_look_alikes_raise_the_alarm_by_themselves_and_ask_for_an_id(champion):
    monitor = Monitor(champion, data={"id": None}, operations={"monitor_decision": "final"})
    rows = biased_loans(3000)[["sex", "region"]]
    assert not monitor(rows.assign(final=np.where(rows.index % 2, "yes", "no"))).breach
    unfair = rows[:300].assign(final=np.where(rows.sex == "male", "yes", "no")[:300])
    found = monitor(unfair)
    assert found.breach and found.evidence.has_news and any("data.time" in each for each in found.warnings)
    assert not monitor(unfair).evidence.has_news


def test_rows_that_come_again_in_another_form_do_not_add_up(champion):
    rows = biased_loans(300, slip=0.5).assign(day=1)
    for first in (rows.drop(columns="person"), rows.drop(columns=["person", "day"])):
        for second in (rows, rows.drop(columns="person")):
            monitor = Monitor(champion, data={"time": "day"})
            assert monitor(first).evidence.value == monitor(second).evidence.value
    monitor = Monitor(champion)
    monitor(rows)
    with pytest.raises(InputError, match="Earlier batches had ids in 'person'"):
        monitor(rows.rename(columns={"person": "applicant"}))
