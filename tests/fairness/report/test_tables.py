"""One table gives the same figures in every medium."""

import subprocess
import sys

import pytest

import fairness
from fairness.report.cells import Cell, Column, Row, Table
from fairness.report.pages import report_page
from fairness.report.terminal import assessment_text, table_text
from tests.data_files import ROOT


@pytest.fixture(scope="module")
def assessment():
    return fairness.assess(None, [1] * 37 + [0] * 63 + [1] * 61 + [0] * 39, ["a"] * 100 + ["b"] * 100)


def test_every_medium_has_the_groups_rates(assessment):
    rows = [line.split()[:3] for line in assessment_text(assessment).splitlines()[1:4]]
    assert rows == [["a", "100", "0.370"], ["b", "100", "0.610"], ["(all)", "200", "0.490"]]
    for html in (report_page(assessment), assessment._repr_html_()):
        assert all(f"<td>{share}<" in html for share in ("37.0%", "61.0%", "49.0%"))
    frame = assessment.to_frame()
    assert list(frame) == ["by", "group", "n", "selection_rate", "impact_ratio", "left_out"]
    assert frame.selection_rate.tolist() == [0.37, 0.61]


def test_the_terminal_aligns_wide_letters_and_reads_no_markup():
    columns = [Column("Group", "group"), Column("Only in HTML"), Column("Rows", "rows")]
    rows = [Row([Cell(name), Cell("x"), Cell("1,000", "1000")]) for name in ("女性", "[b]:cat:", "a\nb")]
    assert table_text(Table(columns, [*rows, Row([Cell("short")])], hidden=2)).splitlines() == [
        "group     rows",
        "女性      1000",
        "[b]:cat:  1000",
        "a\\nb      1000",
        "short",
        "and 2 more groups, which --json lists",
    ]


@pytest.mark.slow
def test_tables_do_not_load_matplotlib():
    script = (
        "import sys, fairness\n"
        "from fairness.report.terminal import assessment_text\n"
        "result = fairness.assess(None, [1, 0, 1, 1], list('aabb'))\n"
        "assessment_text(result), result._repr_html_(), result.to_frame()\n"
        "sys.exit('matplotlib' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 0
