"""`data.count`: audits, the comparison with a champion and the monitor give what one row a person gives."""

import numpy as np
import pandas as pd
import pytest

import fairness
from fairness.auditing.preparation import prepare
from fairness.auditing.roles import frame_as_data, read_data
from fairness.config.schema import Config
from fairness.errors import InputError
from fairness.monitoring.monitor import Watched, assess_batch, weigh_batch
from fairness.monitoring.reading import read_batch
from fairness.promotion.champion import Champion, compare_models
from fairness.promotion.rules import unmet_limits
from tests.flows.cli.helpers import assert_alike


def people(rows=6000, seed=0, lag=0.0, **constants):
    rng = np.random.default_rng(seed)
    sex = rng.choice(["f", "m"], rows)
    level = np.rint(rng.normal(-lag * (sex == "f"))).clip(-2, 2)
    hired = (level + rng.logistic(size=rows) > 0.5).astype(int)
    return pd.DataFrame({"sex": sex, "level": level, "shop": rng.choice(["x", "y"], rows), "hired": hired, **constants})


def tabulated(frame):
    table = frame.value_counts().reset_index(name="n")
    return pd.concat([table[:1].assign(sex="nobody", n=0), table], ignore_index=True)


def settings(**data):
    return {
        "name": "hiring",
        "data": {"label": "hired", "sensitive": ["sex"], **data},
        "model": {"kind": "linear"},
        "require": [{"constraint": "demographic_parity", "by": "sex", "max_gap": 0.1}],
        "mitigation": {"methods": []},
        "explain": {"drivers": False, "subgroups": False},
    }


@pytest.fixture(scope="module")
def audit():
    return fairness.audit(tabulated(people()), settings(count="n"))


@pytest.fixture
def watch(audit, tmp_path):
    def run(batch, ledger=None, **data):
        batch.to_csv(tmp_path / "batch.csv", index=False)
        config = Config.model_validate(settings(path=str(tmp_path / "batch.csv"), **data))
        findings = assess_batch(read_batch(config.data, audit.model), config, audit.model, audit)
        return findings, weigh_batch(ledger, findings, config, Watched("1", "models:/hiring/1", audit.model, audit))

    return run


def test_an_audit_splits_the_people_of_each_row(audit):
    expanded = fairness.audit(people(), settings(repeats="people"))
    assert (audit.verdict, audit.data.rows, audit.data.features) == ("pass", 6000, ["level", "shop"])
    assert audit.data.test_digest == expanded.data.test_digest
    assert audit.winner.assessment == expanded.winner.assessment


def test_its_pass_meets_its_own_config_and_none_that_counts_otherwise(audit):
    assert unmet_limits(audit, audit.settings) == []
    assert "data.count differs" in unmet_limits(audit, Config.model_validate(settings(path="rows.csv")))


def test_a_grown_table_keeps_its_people_on_their_sides_for_the_champion(audit):
    grown = tabulated(pd.concat([people(), people(2000, seed=1)]))
    later = fairness.audit(grown, settings(count="n"))
    splits = prepare(frame_as_data(grown, later.settings.data), later.settings)
    compared = compare_models(splits, later.model, later, Champion("1", "models:/hiring/1", audit.model, audit))
    assert (compared.problem, compared.may_have_seen_rows, compared.champion_verdict) == (None, None, "pass")
    assert compared.rows == pytest.approx(8000 * later.data.split.test_share, rel=0.1)


def test_a_test_set_and_the_cells_as_given_are_expanded_too(tmp_path):
    for name, rows in (("train", 300), ("test", 200)):
        tabulated(people(rows)).to_csv(tmp_path / f"{name}.csv", index=False)
    paths = {"path": str(tmp_path / "train.csv"), "test_path": str(tmp_path / "test.csv")}
    table = read_data(Config.model_validate(settings(count="n", **paths)).data)
    assert len(table.frame) == 500 and "n" not in table.frame
    assert table.given.column("level").astype(float).tolist() == table.frame.level.tolist()


@pytest.mark.parametrize(
    ("data", "words"),
    [({}, "assess --count"), ({"id": "shop"}, "count or id"), ({"repeats": "copies"}, "repeats: copies")],
)
def test_an_audit_refuses_billions_ids_and_copies(data, words):
    with pytest.raises(InputError, match=words):
        fairness.audit(tabulated(people()).assign(n=10**9), settings(count="n", **data))


@pytest.mark.parametrize("weight", [None, "w"])
def test_the_monitor_gives_what_one_row_a_person_gives(watch, weight):
    rows = people(3000, seed=2, lag=0.45).assign(w=lambda rows: 1.0 + (rows.shop == "x"))
    ours, our_ledger = watch(tabulated(rows), count="n", weight=weight)
    theirs, their_ledger = watch(rows, repeats="people", weight=weight)
    assert_alike(ours.assessment.to_dict(), theirs.assessment.to_dict())
    assert (ours.data.rows, ours.shifts) == (3000, theirs.shifts)
    assert_alike(ours.scores.to_dict(), theirs.scores.to_dict())
    compared = {"value", "alarm", "new_rows", "new_labels", "limits", "accuracy"}
    assert_alike(*(each.evidence.model_dump(include=compared) for each in (our_ledger, their_ledger)))


def test_the_monitor_takes_billions_and_counts_nobody_twice(watch):
    march = tabulated(people(3000, seed=2, lag=0.2, month=3))
    _, first = watch(march, count="n", time="month")
    _, again = watch(march, first, count="n", time="month")
    assert (again.evidence.new_rows, again.evidence.batches) == (0, 1)
    _, grown = watch(march.assign(n=march.n + (march.n > 0)), first, count="n", time="month")
    assert not grown.evidence.overlap_known and grown.books == first.books
    april = tabulated(people(3000, seed=3, lag=0.6, month=4))
    _, later = watch(april.assign(n=april.n * 10**7), first, count="n", time="month")
    assert (later.evidence.new_rows, later.evidence.overlap_known, later.evidence.alarm) == (3 * 10**10, True, True)
