"""The terminal shows the notes that call for action, and counts the others."""

import html

import numpy as np
import pytest

import fairness
from fairness.report.pages import report_page
from fairness.report.terminal import assessment_text, audit_text, notes_text
from fairness.results.audit import Skipped
from tests.samples import loan_settings, loans


def flat(text):
    return " ".join(html.unescape(text).split())


@pytest.fixture(scope="module")
def audit():
    """`paid` leaks the label, `club` stands in for sex, and some rows have no label."""
    frame = loans(1500)
    frame = frame.assign(paid=(frame.approved == "yes") * 1, approved=frame.approved.mask(frame.index % 50 == 0))
    skipped = [
        Skipped(method="reweighing", status="skipped", reason="it needs retraining"),
        Skipped(method="frontier", status="failed", reason="MemoryError: out of it"),
    ]
    return fairness.audit(frame, loan_settings(mitigation={"methods": []})).but(skipped=skipped)


def test_a_leak_and_a_crash_are_shown_and_the_rest_is_left_to_the_report(audit):
    terminal, page = flat(audit_text(audit)), flat(report_page(audit))
    [leak] = audit.warnings
    others = [note for note in audit.notes if note != leak]
    assert "'paid'" in leak and leak in terminal and "frontier failed: MemoryError" in terminal
    assert any("'club'" in note for note in others) and any("no label" in note for note in others)
    assert all(note in page and note not in terminal for note in [*others, "it needs retraining"])
    assert f"{len(others)} notes, 1 skipped method." in terminal


def test_a_result_from_before_notes_had_kinds_shows_them_all(audit):
    assert all(note in flat(audit_text(audit.but(warnings=None))) for note in audit.notes)


def test_an_assessment_warns_of_missing_predictions_and_counts_its_repairs():
    decisions = np.r_[np.tile([1.0, 0.0], 200), np.nan]
    result = fairness.assess(None, decisions, ["a"] * 200 + ["b"] * 200 + ["b "]).but(repairs=["Trimmed spaces"])
    text = flat(assessment_text(result))
    assert (
        "1 rows have no prediction" in text
        and "Trimmed" not in text
        and "'b '" not in text
        and "1 note, 1 repair" in text
    )
    assert notes_text(fairness.assess(None, decisions[:400], ["a"] * 200 + ["b"] * 200)) == ""
