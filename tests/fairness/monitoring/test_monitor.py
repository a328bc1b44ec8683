"""Judging a champion on a batch."""

import numpy as np
import pytest

import fairness
from fairness.config.schema import Config
from fairness.data.reading import Table, format_of
from fairness.errors import InputError
from fairness.monitoring.monitor import assess_batch
from tests.projects import fair_loans
from tests.samples import loan_settings


def plain(**changes):
    return loan_settings(mitigation={"methods": []}, **changes)


def assessed(frame, audit, config=None):
    table = Table(frame, {name: format_of(frame[name]) for name in frame}, (), {})
    return assess_batch(table, config or audit.settings, audit.model, audit)


def test_odd_batches_never_pass_by_accident():
    frame = fair_loans(5000)
    frame.loc[::3, "sex"] = "other"
    audit = fairness.audit(frame, plain(data={"positive": "yes"}))
    assert assessed(frame, audit).assessment.verdict == "pass"
    assert assessed(frame.assign(sex=frame["sex"].str.upper()), audit).assessment.verdict == "pass"
    assert assessed(frame.assign(approved="no"), audit).labelled
    pending = assessed(frame.assign(approved=frame.approved.mask(frame.index < 500, "pending")), audit)
    assert pending.assessment.unlabelled == 500 and "'pending'" in pending.notes[0]

    absent = assessed(frame[frame["sex"] != "other"], audit).assessment
    assert absent.verdict == "inconclusive" and absent.required[0].cause.data["groups"] == [["other"]]
    with pytest.raises(InputError, match="Write the labels as in training"):
        assessed(frame.assign(approved="granted"), audit)
    with pytest.raises(InputError, match=r"another data\.positive"):
        assessed(frame, audit, Config.model_validate(plain(data={"positive": "no"})))


@pytest.mark.usefixtures("requirements_only")
@pytest.mark.slow
def test_a_model_at_its_limits_rarely_raises_the_alarm():
    """Six requirements, each met with nothing to spare: apart, they would raise it on about one batch in seven."""
    columns = [f"group{number}" for number in range(6)]
    rng = np.random.default_rng(0)
    pool = fair_loans().assign(**{name: rng.choice(["a", "b"], 3000) for name in columns})
    require = [{"constraint": "demographic_parity", "by": name, "max_gap": 0.1} for name in columns]
    settings = {"data": {"sensitive": columns, "drop": ["sex", "region"]}, "require": require, "confidence": 0.8}
    audit = fairness.audit(pool, plain(**settings))
    model = audit.model
    pool = pool.drop(columns=["approved", "person"])
    selected = model.decide(pool)
    chances = np.where(selected, 0.5 / selected.sum(), 0.5 / (~selected).sum())

    def breach(gap):
        rows = rng.choice(len(pool), 2000, p=chances)
        in_a = {name: rng.random(2000) < 0.5 + np.where(selected[rows], gap, -gap) / 2 for name in columns}
        batch = pool.iloc[rows].assign(**{name: np.where(found, "a", "b") for name, found in in_a.items()})
        return assessed(batch, audit).assessment.verdict == "fail"

    assert np.mean([breach(0.1) for _ in range(100)]) <= 0.05
    assert np.mean([breach(0.17) for _ in range(20)]) >= 0.9
