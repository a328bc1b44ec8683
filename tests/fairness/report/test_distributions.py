import pytest

from fairness import assess
from fairness.report.distributions import calibration_charts, distribution_charts
from tests.samples import GRADES, graded

ROWS = graded(2000)
AMOUNTS = assess(ROWS.limit, ROWS.points + 350, ROWS[["sex"]], amounts=True, constraints="demographic_parity")


def test_the_lines_are_as_far_apart_at_the_marked_cut_off_as_the_finding_says():
    [chart], [finding] = distribution_charts(AMOUNTS), AMOUNTS.required
    at_the_mark = {point.name: point.y for point in chart.points if point.x == chart.marked}
    assert chart.marked == finding.cut_off
    assert at_the_mark["male"] - at_the_mark["female"] == pytest.approx(finding.value)


def test_calibration_of_amounts_is_drawn_in_their_own_units():
    [chart] = calibration_charts(AMOUNTS)
    of_men = [point.y for point in chart.points if point.name == "male"]
    assert sum(of_men) / len(of_men) == pytest.approx(ROWS.limit[ROWS.sex == "male"].mean(), abs=1)


def test_the_names_of_ordered_classes_stay_text_in_a_page_and_a_plot(tmp_path):
    names = dict(zip(GRADES, ["<b>$\\frac$", "<i>$\\mid{$", "low"], strict=True))
    result = assess(None, ROWS.grade.map(names), ROWS[["sex"]], order=list(names.values()))
    page = result.save_report(tmp_path / "report.html").read_text()
    assert "worst cut-off: " in page and "<b>$" not in page and "<i>$" not in page
    result.plot().savefig(tmp_path / "plot.png")
