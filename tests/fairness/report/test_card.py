"""The model card as Markdown."""

import re

import pytest
from markdown_it import MarkdownIt

from fairness.config.schema import CardConfig
from fairness.report.card import card_markdown, fitted_markdown, model_card
from fairness.results.audit import AuditResult, BrokenGuard, ErrorCosts
from fairness.results.data import GivenModel
from fairness.results.rule import RuleDescription
from tests.data_files import ROOT

AUDIT = AuditResult.model_validate_json((ROOT / "tests/frozen/format-1/result.json").read_bytes())


def test_users_text_stays_text_and_an_empty_field_is_not_stated():
    card = CardConfig(purpose="1. ![x](http://a.example/x.png)\n# <b>all</b> `it` *is*", owner=" ", limitations="---")
    page = MarkdownIt().render(card_markdown(model_card(AUDIT, card)))
    assert set(re.findall(r"<(\w+)", page)) == {"h1", "h2", "p", "ul", "li", "em"}
    assert "<p>1. ![x](http://a.example/x.png) # &lt;b&gt;all&lt;/b&gt; `it` *is*</p>" in page
    assert page.count("<em>not stated</em>") == 2


def test_a_long_card_keeps_every_section_within_the_room_that_mlflow_has():
    card = model_card(AUDIT, CardConfig(purpose="why " * 3000, limitations="*" * 9000))
    text = fitted_markdown(card, 5000)
    assert len(text) <= 5000 and all(f"## {section.title}" in text for section in card.sections)


def lines_of(result, title):
    return " ".join(line for section in model_card(result).sections if section.title == title for line in section.lines)


def given(**fields):
    return GivenModel(**{"score": None, "uri": None, "threshold": 0.25, "seems_trained_on_these_rows": False} | fields)


def configured(section, **keys):
    return AUDIT.config | {section: AUDIT.config[section] | keys}


@pytest.mark.parametrize(
    ("changes", "said", "unsaid"),
    [
        ({}, ["a gradient_boosting model", "No cut-off was set"], "costs"),
        ({"config": configured("model", threshold=0.3)}, ["cut-off is 0.3,"], "No cut-off"),
        ({"given_model": given(score="risk")}, ["the column risk", "cut-off is 0.25,"], "gradient_boosting"),
        (
            {"given_model": given(uri="models:/credit/3", digest="abc")},
            ["models:/credit/3 (digest abc)"],
            "gradient_boosting",
        ),
        (
            {"given_model": given(score="risk"), "config": configured("mitigation", select_share=0.3)},
            ["30.0% are selected"],
            "0.25",
        ),
        (
            {"costs": ErrorCosts(false_positive=0.25, false_negative=0.75, source="cut_off")},
            ["(wrongly selected) costs 0.25", "(wrongly not selected) 0.75", "read off"],
            "config states",
        ),
    ],
)
def test_it_states_the_source_the_cut_off_and_the_costs(changes, said, unsaid):
    text = lines_of(AUDIT.but(**changes), "Model")
    assert all(each in text for each in said) and unsaid not in text


def test_an_earlier_result_gives_its_volume_and_claims_no_test_that_it_lacks():
    before, after = (each.assessment.overall.selection_rate for each in (AUDIT.baseline, AUDIT.winner))
    text = lines_of(AUDIT, "What shipping it does")
    assert f"from {before:.1%} to {after:.1%}" in text and "measurably" not in text
    assert "Rule" not in [section.title for section in model_card(AUDIT).sections]


def test_it_quotes_the_rule_and_every_guard_that_an_alternative_breaks():
    broken = AUDIT.baseline.but(broken_guards=[BrokenGuard(guard="max_drop", note="max_drop is 0.03")])
    result = AUDIT.but(rule=RuleDescription(sentences=["Select from 0.4."]), candidates=[broken, *AUDIT.candidates[1:]])
    assert lines_of(result, "Rule") == "Select from 0.4." and "max_drop is 0.03" in lines_of(result, "Alternatives")
