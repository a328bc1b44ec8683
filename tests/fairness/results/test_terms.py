"""Sentences and tables name the decision that they count, whichever is the positive one."""

import html

import numpy as np
import pytest

import fairness
from fairness.report.pages import report_page
from fairness.report.terminal import assessment_text
from fairness.results.finding_wording import describe_finding
from fairness.results.note_wording import assessment_warnings
from fairness.results.terms import OutcomeWords

WORDS = OutcomeWords(favourable="approved", unfavourable="declined")
SEX = np.repeat(["male", "female"], 1000)
POSITIVE = np.r_[np.arange(1000) < 292, np.arange(1000) < 244]
LABELS = np.tile(np.arange(1000) % 2 == 0, 2) & np.tile(np.arange(1000) < 500, 2)


def said(positive_is, words, constraint="demographic_parity", **limit):
    required = [{"constraint": constraint, "by": "sex", **limit}]
    result = fairness.assess(LABELS, POSITIVE, {"sex": SEX}, constraints=required, positive_is=positive_is)
    return describe_finding(result.required[0], result.but(outcomes=words).terms)


@pytest.mark.parametrize(
    ("positive_is", "words", "ratio", "gap"),
    [
        ("favourable", None, "selection rate is 0.244 for female and 0.292 for male", "selection rate of male"),
        ("favourable", WORDS, "share approved is 0.244 for female and 0.292 for male", "share approved for male"),
        ("adverse", WORDS, "share approved is 0.708 for male and 0.756 for female", "share declined for male"),
        ("adverse", None, "favourable decision is 0.708 for male and 0.756 for female", "adverse decision for male"),
    ],
)
def test_a_ratio_gives_the_favourable_rates_and_a_gap_the_positive(positive_is, words, ratio, gap):
    assert ratio in said(positive_is, words, min_ratio=0.8)
    sentence = said(positive_is, words, max_gap=0.1)
    assert f"{gap} is above" in sentence and "0.292 against 0.244" in sentence


@pytest.mark.parametrize(
    ("positive_is", "constraint", "phrase"),
    [
        ("adverse", "true_positive_rate_parity", "approved among those with a bad outcome is 0.416 for male"),
        ("adverse", "false_positive_rate_parity", "approved among those with a good outcome is 0.805 for male"),
        ("favourable", "true_positive_rate_parity", "approved among those with a good outcome is 0.488 for female"),
        ("favourable", "false_positive_rate_parity", "approved among those with a bad outcome is 0.163 for female"),
        ("adverse", "predictive_parity", "share with a bad outcome among those declined is 0.500"),
    ],
)
def test_the_rates_that_need_labels_say_whom_they_count(positive_is, constraint, phrase):
    assert phrase in said(positive_is, WORDS, constraint, min_ratio=0.8)


def test_against_everyone_the_other_rate_is_everyones():
    assert "0.708 for male and 0.732 for everyone" in said("adverse", WORDS, min_ratio=0.8, against="overall")


def test_nobody_is_called_selected_for_an_adverse_decision():
    result = fairness.assess(LABELS, POSITIVE, {"sex": SEX}, positive_is="adverse", min_ratio=0.8)
    for text in (assessment_text(result), html.unescape(report_page(result)), result._repr_html_()):
        assert "selected" not in text and "election rate" not in text
    assert assessment_text(result).split()[3:6] == ["adverse", "favourable", "ratio"]
    assert "selection_rate" in result.to_frame()


def test_constant_decisions_are_named():
    result = fairness.assess(None, np.ones(2000, dtype=int), SEX, positive_is="adverse")
    assert "everybody is given the adverse decision" in result.warnings[0]
    assert "everybody is declined" in next(assessment_warnings(result.but(outcomes=WORDS)))
