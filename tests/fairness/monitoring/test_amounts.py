"""The monitor on amounts, scores, classes and bands."""

import numpy as np
import pandas as pd
import pytest

import fairness
from benchmarks.amounts_gate import WATCHED, WIDE
from fairness.data.reading import Table, format_of
from fairness.errors import InputError
from fairness.monitoring.monitor import Watched, assess_batch, monitor_result, weigh_batch
from fairness.results.validation import Validation
from tests.samples import GRADES, loan_settings, loans

PARITY = {"constraint": "demographic_parity", "by": "sex", "max_gap": 0.15}
KINDS = {
    "classes": {"task": "multiclass", "data": {"label": "grade"}},
    "ordered": {"task": "multiclass", "data": {"label": "grade", "order": GRADES}},
    "bands": {"model": {"score": "chance", "threshold": [0.3, 0.7]}},
    "cut-offs": {"task": "regression", "data": {"label": "limit"}},
    "means": {
        "task": "regression",
        "data": {"label": "limit"},
        "require": [{"constraint": "mean_parity", "by": "sex", "max_smd": 0.3}],
    },
    "calibration": {"require": [{"constraint": "calibration", "by": "sex", "max_gap": 0.15}]},
}


def people(kind, seed, lead=0.0):
    """In later batches, men may `lead` in skill, and in nothing that follows from it."""
    frame = loans(3000, seed, bias=0, start=3000 * seed)
    merit = frame["skill"] + np.random.default_rng(seed).normal(0, 0.5, len(frame))
    frame["skill"] += lead * (frame["sex"] == "male")
    extra = {
        "grade": np.take(GRADES, np.digitize(-merit, [-0.5, 0.5])),
        "limit": 5000 + 1000 * merit,
        "chance": 1 / (1 + np.exp(-2.2 * frame["skill"])),
    }
    label = KINDS[kind].get("data", {}).get("label", "approved")
    kept = ["person", "skill", "sex", "region", label, *["chance"] * (kind == "bands")]
    return frame.assign(**extra)[kept]


def watch(frame, audit, ledger=None, decision=None):
    config, champion = audit.settings, Watched("1", "", audit.model, audit)
    config = config.model_copy(
        update={"operations": config.operations.model_copy(update={"monitor_decision": decision})}
    )
    table = Table(frame, {name: format_of(frame[name]) for name in frame}, (), {})
    findings = assess_batch(table, config, None if decision else audit.model, audit)
    ledger = weigh_batch(ledger, findings, config, champion)
    checked = Validation(success=True, errors=[], warnings=[], checks=[])
    return monitor_result(findings, ledger, checked, champion, config, "run"), ledger


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_a_champion_of_each_kind_is_watched_from_features_and_from_its_log(kind):
    settings = loan_settings(**{"require": [PARITY], "mitigation": {"methods": []}} | KINDS[kind])
    audit = fairness.audit(people(kind, 0), settings | {"model": KINDS[kind].get("model", settings["model"])})
    calm, ledger = watch(people(kind, 1), audit)
    assert (calm.verdict, calm.breach, calm.accuracy_dropped) == ("pass", False, False)
    drifted = people(kind, 2, lead=1.5)
    alarmed, _ = watch(drifted, audit, ledger)
    assert alarmed.verdict == "fail" and alarmed.breach and alarmed.evidence.limits[0].highest

    served = audit.model.scores(drifted)[["prediction", "score"]]
    logged, _ = watch(pd.concat([drifted.drop(columns="skill"), served], axis=1), audit, decision="prediction")
    assert logged.breach and logged.assessment.required[0].value == pytest.approx(alarmed.assessment.required[0].value)
    if kind in ("classes", "bands"):
        with pytest.raises(InputError, match="Write"):
            watch(drifted.assign(prediction="unheard of"), audit, decision="prediction")


@pytest.mark.parametrize("case", WATCHED, ids=lambda case: f"{case.question}, {case}")
@pytest.mark.slow
def test_bets_find_a_gross_breach_and_no_model_on_its_limit(case):
    assert case.first_alarm(0, 1, days=12) == np.inf
    assert case.first_alarm(0, 20 if case.shape == WIDE else 5, days=12) <= 12
