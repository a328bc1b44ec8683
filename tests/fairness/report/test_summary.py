"""The report and the terminal say how an audit's winner was chosen."""

import numpy as np
import pandas as pd
import pytest

import fairness
from fairness.report.pages import report_page
from fairness.report.terminal import audit_text
from fairness.results.audit import BrokenGuard
from fairness.results.explanation import Condition, Subgroup
from tests.fairness.helpers import split
from tests.samples import loan_settings, loans


@pytest.fixture(scope="module")
def audit():
    return fairness.audit(loans(2500), loan_settings())


def shown(result):
    return [" ".join(text.replace("&#39;", "'").split()) for text in (report_page(result), audit_text(result))]


def test_the_order_was_fixed_and_each_loser_has_its_reason(audit):
    assert audit.verdict == "pass" and audit.baseline.not_chosen
    for text in shown(audit):
        assert "the last rule that passed" in text and "chosen before the test rows" not in text
        assert audit.baseline.not_chosen.rstrip(".") in text
    assert report_page(audit).count("not reached") == sum(rule.verdict is None for rule in audit.line)


def test_a_broken_guard_is_named_by_its_key(audit):
    broken = audit.baseline.but(broken_guards=[BrokenGuard(guard="max_drop", note="max_drop is 0.03")])
    for text in shown(audit.but(candidates=[broken, *audit.candidates[1:]])):
        assert "max_drop is 0.03" in text


def test_one_table_has_every_rule_that_was_tried(audit):
    assert len(audit.alternatives) > len(audit.line) > 1
    assert [each.method for each in audit.alternatives if not each.not_chosen] == [audit.selected]
    table = report_page(audit).partition('id="alternatives"')[2].partition("</section>")[0]
    assert table.count('scope="row"') == len(audit.alternatives)
    for each in audit.alternatives:
        assert f"{each.accuracy:.3f}" in table and (each.not_chosen or "(winner)") in table
    rows = split(loans(2500), loan_settings()).developed.frame
    in_development = np.ptp(pd.Series(audit.models["baseline"].decide(rows)).groupby(rows.sex).mean())
    assert audit.alternatives[0].values[0] == pytest.approx(in_development, abs=0.02)


def test_drivers_subgroups_and_the_card_are_shown(audit):
    where = [Condition(column="skill", low=1)]
    figures = {"n": 90, "value": 0.4, "rest": 0.1, "expected": 0.15, "least_excess": 0.2}
    subgroups = [Subgroup(where=where, rate="error_rate", confirmed=True, **figures)]
    page, terminal = shown(audit.but(config={**audit.config, "card": {"owner": "<b>Risk</b>"}}, subgroups=subgroups))
    assert "0.150 expected from their scores" in terminal and "<th>Expected</th>" in page
    assert "comes most from club" in terminal and "Served worse: where skill is" in terminal
    assert page.count('class="track"') == 8 and "! Confirmed" in page
    assert "&lt;b&gt;Risk" in page.partition('id="card"')[2] and "<em>not stated</em>" in page
