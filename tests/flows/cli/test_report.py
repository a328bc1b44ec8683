"""The report, as a browser shows it."""

import json
import re
import shlex

import pytest

from fairness.report import charts, pages
from fairness.results.audit import AuditResult
from fairness.results.monitor import MonitorResult
from tasks.system.outputs import write_outputs
from tests.flows.cli.helpers import ODD_NAMES, PLAIN, SCORED, decisions, selected


def winner_of(result):
    return next(item for item in result["candidates"] if item["name"] == result["selected"])


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= window.innerWidth")


@pytest.mark.parametrize("name", ["first", "second", "wages"])
def test_an_audit_opens_with_its_verdict_and_has_every_part(audits, open_page, name):
    result, page = audits[name], open_page(audits["folder"] / name / "report.html")
    opening = page.locator("#verdict")
    assert opening.bounding_box()["y"] < 200
    assert result["verdict"].capitalize() in opening.inner_text()
    assert result["summary"][1] in opening.inner_text() and "What to do next" in opening.inner_text()
    sections = page.locator("section").evaluate_all("all => all.map(each => each.id)")
    assert [each for each in sections if each != "notes"] == [
        "verdict", "limits", "trade-off", "impact", "rule", "drivers", "subgroups", "groups", "examiner", "measures",
        "use", "alternatives", "card", "data", "reproduce",
    ]  # fmt: skip
    links = page.locator("nav a").evaluate_all("all => all.map(each => each.hash.slice(1))")
    assert links == sections[1:]
    assert page.locator(".gauge").count() == len(winner_of(result)["assessment"]["constraints"])
    assert result["run_id"] in page.inner_text("#reproduce") and result["data"]["digest"] in page.inner_text(
        "#reproduce"
    )
    assert not re.search(r"P\d{7}", page.content())  # the people's ids


def test_an_audit_shows_the_intersection(audits, open_page):
    assert "female / north" in open_page(audits["folder"] / "first" / "report.html").inner_text("#groups")


def test_the_config_in_the_report_loads(audits, open_page, tmp_path):
    from fairness.config.loading import load_config

    folder = audits["folder"] / "first"
    (tmp_path / "again.yaml").write_text(open_page(folder / "report.html").inner_text("#reproduce pre"))
    assert load_config(tmp_path / "again.yaml") == load_config(folder / "config.yaml")


def test_the_winner_shows_its_figures_on_hover(audits, open_page):
    result, page = audits["first"], open_page(audits["folder"] / "first" / "report.html")
    chart = page.locator("#trade-off svg").first
    chart.locator(".mark", has_text="(winner)").locator("use").hover()
    assert f"(winner): accuracy {winner_of(result)['accuracy']:.3f}" in page.locator(".mark:hover title").text_content()
    assert chart.locator(".mark").count() == len(result["candidates"]) + len(result["curves"][0]["points"])


def test_it_fits_a_phone_and_prints_without_cutting_tables(audits, open_page):
    path = audits["folder"] / "second" / "report.html"
    assert fits(open_page(path, width=360))
    page = open_page(path, width=688)  # A4 less its margins
    page.emulate_media(media="print")
    assert fits(page) and page.locator(".signature").is_visible()


def test_a_phone_shows_each_verdict_and_reading_without_scrolling_sideways(audits, open_page):
    result, page = audits["first"], open_page(audits["folder"] / "first" / "report.html", width=390)
    verdicts, readings = page.locator("#trade-off tbody th .tag").all(), page.locator(".measures td.text").all()
    assert len(verdicts) == len(result["candidates"]) and readings
    for each in verdicts + readings:
        box = each.bounding_box()
        assert box["x"] + box["width"] <= 390


@pytest.mark.parametrize(
    ("other", "word", "side"),
    [((500, 1000), "Pass", "left"), ((200, 1000), "Fail", "right"), ((8, 20), "Inconclusive", "across")],
)
def test_the_interval_is_drawn_on_the_side_that_the_words_say(assess, open_page, tmp_path, other, word, side):
    assess(selected(a=(500, 1000), b=other), "--prediction p --sensitive g", "--out", tmp_path)
    page = open_page(tmp_path / "report.html")
    bar, limit = page.locator(".limit .range").bounding_box(), page.locator(".limit .edge").bounding_box()["x"]
    assert ("left" if bar["x"] + bar["width"] < limit else "right" if bar["x"] > limit else "across") == side
    assert word in page.inner_text(".limit .tag")


def test_names_stay_text(assess, open_page, tmp_path):
    frame = decisions(3000, groups=[*ODD_NAMES, "w" * 5000, "a\u202eb"]).rename(columns={"g": "<u>g"})
    frame.to_csv(tmp_path / "<b>.csv", index=False)
    assess(tmp_path / "<b>.csv", SCORED.replace(" g", " <u>g"), "--out", tmp_path)
    page = open_page(tmp_path / "report.html", width=360)
    shown = page.locator("#groups .even tbody th").all_inner_texts()
    assert {*ODD_NAMES[:-1], "a\\x1b[2Jb", "a\\u202eb"} < set(shown)
    assert page.locator("script, img, u").count() == 0
    assert page.inner_text("h1") == "<b>.csv" and fits(page)


def test_unknown_rows_and_the_disclaimer_are_shown(assess, open_page, tmp_path):
    assess({"p": [1, 0, 1, 1], "g": ["a", "a", "b", None]}, "--prediction p --sensitive g", "--out", tmp_path)
    page = open_page(tmp_path / "report.html")
    assert re.search(r"Unknown, in no group\s+1", page.inner_text("#groups"))
    assert re.search(r"Unknown category\s+1", page.inner_text("#impact-ratios"))
    assert "not the independent bias audit" in page.inner_text("#impact-ratios")


def test_the_command_in_the_report_gives_the_same_result(assess, evenhand, open_page, tmp_path):
    flags = (
        "--label y --score s --threshold=-0.25 --sensitive age --sensitive g --bins age=25,45 --intersect --missing c"
    )
    assess(decisions(), flags, "--out", tmp_path)
    command = shlex.split(open_page(tmp_path / "report.html").inner_text("#reproduce pre"))
    assert json.loads(evenhand(*command[1:], "--json").out) == json.loads((tmp_path / "result.json").read_text())


def test_size_grows_neither_with_rows_nor_with_groups(assess, tmp_path):
    def size(frame):
        assess(frame, PLAIN, "--out", tmp_path)
        return (tmp_path / "report.html").stat().st_size

    assert size(decisions(60_000)) < 1.05 * size(decisions(600))
    many = decisions(20_000, groups=[f"town {number}" for number in range(400)])
    many.loc[:11, ["g", "p"]] = "hamlet", 0
    assert size(many) < 100_000
    page = (tmp_path / "report.html").read_text()
    assert page.count('<th scope="row"><bdi>hamlet') == 3 and "371 more groups" in page


def test_a_monitor_result(audits, open_page, tmp_path):
    audit = audits["first"]
    result = audit | {
        "model_version": "3", "audit_run_id": audit["run_id"], "verdict": "fail", "breach": True, "labelled": True,
        "scores": {}, "summary": ["A limit is breached."], "notes": [],
        "assessment": audit["candidates"][0]["assessment"],
        "data": {"source": "new.csv", "rows": 10, "repairs": ["Trimmed."]},
        "shifts": [{"by": ["sex"], "group": ["male"], "training_share": 0.5, "share": 0.9, "shifted": True}],
    }  # fmt: skip
    write_outputs(MonitorResult.model_validate(result), tmp_path)
    page = open_page(tmp_path / "report.html")
    assert "Breach" in page.inner_text("#verdict") and "Trimmed." in page.inner_text("#data")
    assert re.search(r"male\s+50.0%\s+90.0%\s+! Shifted", page.inner_text("#shifts"))
    assert page.locator("#limits").count() == 1


def test_a_pass_by_a_near_constant_model_is_not_shown_as_a_pass(audits):
    result = json.loads(json.dumps(audits["wages"])) | {"verdict": "pass", "promotable": False}
    winner_of(result)["beats_constant"] = False
    page = pages.report_page(AuditResult.model_validate(result))
    assert "not fit to promote" in page and "Do not use this model" in page and "evenhand promote" not in page


def test_a_fault_in_drawing_keeps_the_result(audits, tmp_path, monkeypatch):
    monkeypatch.setattr(charts, "trade_off_charts", lambda result: 1 / 0)
    result = audits["first"] | {"name": "undrawable"}
    (tmp_path / "report.html").write_text("an earlier pass")
    write_outputs(AuditResult.model_validate(result), tmp_path)
    assert json.loads((tmp_path / "result.json").read_text()) == result
    assert "ZeroDivisionError" in (tmp_path / "report.html").read_text()


def test_the_report_is_logged_to_mlflow(audits, tmp_path):
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{audits['home'] / 'mlflow.db'}")
    client.download_artifacts(audits["first"]["run_id"], "report.html", str(tmp_path))
    assert (tmp_path / "report.html").read_bytes() == (audits["folder"] / "first" / "report.html").read_bytes()
