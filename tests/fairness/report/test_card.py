"""The model card as Markdown."""

import re

from markdown_it import MarkdownIt

from fairness.config.schema import CardConfig
from fairness.report.card import card_markdown, fitted_markdown, model_card
from fairness.results.audit import AuditResult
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
