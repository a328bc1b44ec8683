"""What needs attention first."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from fairness import audit
from fairness.promotion.status import StoredModel, champion_status, status_of
from fairness.report.status import status_page, status_text
from fairness.results.promotion import Promotion
from fairness.results.status import AuditStatus
from tests.projects import fair_loans
from tests.samples import loan_settings

NOW = datetime(2026, 3, 20, 12, tzinfo=UTC)


def decided(decision, days_ago, **more):
    fields = dict.fromkeys(["cause", "version", "model_uri", "previous_version", "run_id"])
    when = (NOW - timedelta(days=days_ago)).isoformat()
    return Promotion(id="a", name="m", decision=decision, reasons=[], decided=when, **fields | more)


@pytest.fixture(scope="module")
def served():
    result = audit(fair_loans(), loan_settings(mitigation={"methods": []}))
    last = AuditStatus(run_id="r", created=NOW.isoformat(), verdict="pass", promotable=True, is_champion=True)
    champion = champion_status("1", "r", NOW, [decided("promoted", 10, automatic=True)], NOW)
    return StoredModel("m", champion, result, last, result, NOW - timedelta(days=10))


def codes(stored):
    return [each.code for each in status_of([stored], NOW).models[0].attention]


def test_a_champions_age_and_signature_are_those_of_its_present_term():
    history = [decided("promoted", 30, by="A"), decided("restored", 3.5, automatic=True)]
    champion = champion_status("1", "r", NOW, history, NOW)
    assert (champion.age_days, champion.signed_by, champion.automatic) == (3.5, None, True)
    assert champion_status("1", "r", NOW, [*history, decided("unchanged", 1, by="B")], NOW).signed_by == "B"
    assert champion_status("1", None, NOW - timedelta(days=2), [], NOW).age_days == 2


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ({}, []),
        ({"verdict": None, "promotable": False}, ["audit_broke"]),
        ({"verdict": "fail", "promotable": False}, ["audit_not_passed"]),
        ({"is_champion": False}, ["not_promoted"]),
        ({"is_champion": False, "decision": "refused", "cause": "older"}, ["refused"]),
        ({"is_champion": False, "decision": "refused", "cause": "less_accurate"}, []),
    ],
)
def test_the_last_audit_needs_attention_unless_it_is_settled(last, expected, served):
    assert codes(replace(served, last_audit=served.last_audit.but(**last))) == [*expected, "not_monitored"]


@pytest.mark.parametrize(
    ("schedule", "expected"), [("0 3 * * *", ["monitor_overdue", "audit_overdue"]), ("0 3 15 * *", ["not_monitored"])]
)
def test_a_schedule_that_was_missed_twice_is_overdue(schedule, expected, served):
    operations = {"audit_schedule": schedule, "monitor_schedule": schedule}
    result = served.last_result.but(config=served.last_result.config | {"operations": operations})
    assert codes(replace(served, last_result=result)) == expected


def test_an_own_model_from_before_its_inputs_were_checked_is_to_be_audited_again(served):
    earlier = served.champion_audit.but(config=served.champion_audit.config | {"model": {"uri": "models:/a/1"}})
    assert codes(replace(served, champion_audit=earlier))[0] == "audited_on_cleaned_values"


def test_the_most_urgent_model_is_first_and_names_stay_text(served):
    signed = served.champion.but(signed_by="<b>x</b>\x1b[2J")
    status = status_of([served, replace(served, name="z", champion=signed, problems=["It is lost."])], NOW)
    assert [each.name for each in status.models] == ["z", "m"]
    assert "<b>x" not in status_page(status) and "&lt;b&gt;x" in status_page(status)
    assert "\x1b" not in status_text(status) and "z: It is lost." in status_text(status)
    assert status.models[1].limits[0].value == served.champion_audit.winner.assessment.required[0].value
