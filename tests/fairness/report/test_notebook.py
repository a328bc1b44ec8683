"""Audits and assessments in a notebook."""

import re

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import fairness
from fairness.report.pages import report_page
from tests.data_files import ROOT
from tests.samples import loan_settings, loans, wage_settings, wages

ODD = ["<script>x</script>", "$\\frac$"]


@pytest.fixture(scope="module")
def audit():
    return fairness.audit(loans(2500).replace({"north": ODD[0], "south": ODD[1]}), loan_settings())


@pytest.fixture(scope="module")
def regression():
    return fairness.audit(wages(600), wage_settings(mitigation={"methods": []}))


@pytest.mark.slow
def test_a_fresh_kernel_shows_the_result_and_its_figure_once():
    cells = [
        "import fairness\nresult = fairness.assess(None, [1, 0, 1, 1], list('aabb'))\nresult",
        "result.plot()",
        "import matplotlib.pyplot as plt\nplt.close(plt.figure())",
        "result.plot()",
    ]
    book = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(book, timeout=120, resources={"metadata": {"path": ROOT}}).execute()
    shown = [
        [kind for output in cell.outputs for kind in output.get("data", ()) if kind != "text/plain"]
        for cell in book.cells
    ]
    assert shown == [["text/html"], ["image/png"], [], ["image/png"]]


def test_the_fragment_keeps_its_styles_to_itself_and_text_as_text(audit):
    for result in (audit, audit.winner.assessment):
        html = result._repr_html_()
        assert "<script" not in html and "&lt;script&gt;" in html and result.verdict.capitalize() in html
        style = re.sub(r"\(.*?\)", "", html.partition("<style>")[2].partition("</style>")[0])
        selectors = [each.strip() for rule in re.findall(r"([^{}]+)\{", style) for each in rule.split(",")]
        assert selectors and all(each.startswith(".evenhand-result") for each in selectors)


def test_frames_hold_the_result_s_figures(audit):
    candidates, assessment = audit.to_frame(), audit.winner.assessment
    (winner,) = candidates[candidates.winner].to_dict("records")
    assert candidates.candidate.tolist() == ["baseline", "frontier"]
    assert winner["accuracy"] == audit.winner.accuracy
    assert winner["demographic_parity/sex gap high"] == assessment.required[0].high
    groups = assessment.to_frame()
    assert groups.selection_rate.tolist() == [group.selection_rate for group in assessment.groups]
    assert groups[groups.by == "sex"].n.sum() == assessment.rows


@pytest.mark.slow
def test_figures_draw_the_bounds_and_the_limit(audit, regression):
    for result in (audit, audit.winner.assessment, regression, regression.winner.assessment):
        finding = (result.winner.assessment if hasattr(result, "winner") else result).required[0]
        figure = result.plot()
        drawn = [np.asarray(line.get_xdata()).tolist() for line in figure.axes[0].lines]
        assert [finding.low, finding.high] in drawn and [finding.limit] * 2 in drawn
        assert figure._repr_png_().startswith(b"\x89PNG")


@pytest.mark.slow
def test_the_report_of_an_audit_that_was_not_recorded(audit, regression):
    page = report_page(audit)
    assert audit.verdict == "pass" and "was not recorded" in page
    assert not re.search("not fit to promote|evenhand promote|MLflow run|[ >]None<", page)
    assert "Fairness assessment" in report_page(regression.winner.assessment)
