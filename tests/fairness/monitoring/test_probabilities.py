"""Batches whose groups are known as probabilities, with answers that are few, late or absent."""

import numpy as np
import pandas as pd
import pytest

import fairness
from fairness.errors import InputError
from fairness.monitoring.reading import read_batch, read_people
from fairness.promotion.champion import Champion
from fairness.report.pages import report_page
from fairness.results.suppression import suppressed
from tests.fairness.monitoring.test_sequential_test import Monitor
from tests.flows.cli.helpers import assert_alike
from tests.proxies import COLUMNS, applicants

UNFAIR = applicants(12_000, seed=1, asked=(0.3, 0.1), handicap=0.9)


def rows(frame):
    return frame[["person", "race", "score", *COLUMNS.values()]].assign(repaid=(frame.earlier > 0) * 1)


def watching(frame, columns=COLUMNS, blanks="sampled"):
    data = {"path": "rows.csv", "label": "repaid", "sensitive": ["race"], "id": "person", "blanks": blanks}
    settings = {
        "name": "proxy",
        "data": data | {"group_probabilities": {"race": columns}},
        "model": {"score": "score", "threshold": 0},
        "require": [{"constraint": "demographic_parity", "by": "race", "max_gap": 0.1}],
        "mitigation": {"methods": []},
        "explain": {"drivers": False, "subgroups": False},
    }
    audit = fairness.audit(frame, settings)
    monitor = Monitor(Champion("1", "", audit.model, audit))
    monitor.config = audit.settings
    return monitor


@pytest.fixture(scope="module")
def audited():
    return watching(rows(applicants(3000, handicap=0)))


@pytest.fixture
def monitor(audited):
    audited.stored = None
    return audited


def test_without_answers_there_is_neither_a_pass_nor_an_alarm(monitor):
    result = monitor(rows(UNFAIR).drop(columns="race"))
    assert (result.verdict, result.breach) == ("inconclusive", False) and result.evidence.value < 1
    assert any("Both estimates" in each for each in result.warnings)
    assert not any(each.shifted for each in result.shifts)
    assert "no alarm can be raised" in report_page(suppressed(result))


@pytest.mark.slow
def test_undeclared_answers_raise_the_alarm_only_if_the_corrected_ones_do_too():
    monitor = watching(rows(applicants(1500, handicap=0)), blanks="worst_case")
    frame = rows(applicants(40_000, seed=2, asked=(1, 1), handicap=0))
    chance, asking = np.random.default_rng(0).random((2, len(frame)))
    is_approved = chance < np.where(frame.race == "White", 0.92, 0.85)
    fair = frame.assign(score=is_approved - 0.5, race=frame.race.where(asking < np.where(is_approved, 0.1, 0.8)))
    assert not monitor(fair[fair.race.notna()][:40]).breach  # all have answered, and the books are as many
    result = monitor(fair)
    assert result.assessment.required[0].proxy.answers_alone.low > 0.1 and not result.breach
    assert any("both by the answers alone" in each for each in result.notes)
    monitor.stored = None
    assert monitor(rows(applicants(8000, seed=1, asked=(0.3, 0.3), handicap=0.9))).breach


def test_a_lone_answer_moves_neither_the_evidence_nor_a_reading(monitor):
    frame, stored = rows(UNFAIR[:150]), []
    frame = frame.assign(race=UNFAIR.truth[:150].where(frame.index % 2 == 0))
    frame = frame.assign(race=frame.race.mask(frame.race == "Other"))
    for score in (-1.0, 1.0):
        frame.loc[0, ["race", "score"]], monitor.stored = ("Other", score), None
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("fairness.monitoring.sequential_test._seed", lambda batch: 0)
            stored.append(suppressed(monitor(frame)).evidence)
    assert stored[0].value == pytest.approx(stored[1].value, rel=1e-12) and stored[0].history[0].readings == [None]


@pytest.mark.slow
def test_late_answers_add_what_they_would_have_at_once(monitor, monkeypatch):
    """A file that grows by 600 rows a run, whose answers come two runs later."""
    monkeypatch.setattr("fairness.monitoring.sequential_test._seed", lambda batch: 0)  # it follows the whole file
    frame = rows(UNFAIR)
    prompt = [monitor(frame[start : start + 600]).evidence.value for start in (0, 600, 1200)]
    monitor.stored, late = None, []
    for run in range(1, 6):
        seen = frame[: 600 * run]
        late.append(monitor(seen.assign(race=seen.race.where(seen.index < 600 * (run - 2)))).evidence)
    assert [each.value for each in late[2:]] == pytest.approx(prompt, rel=1e-3) and len(set(prompt)) == 3
    assert late[-1].late_answers == frame.race[1200:1800].count() and not late[-1].changed_groups
    again = monitor(seen.assign(race=seen.race.where(seen.index < 1800))).evidence
    assert not again.has_news and again.value == late[-1].value


@pytest.mark.slow
def test_probabilities_and_answers_are_joined_by_id(monitor, tmp_path):
    frame = rows(UNFAIR)
    frame[["person", "score", "repaid"]].to_csv(tmp_path / "batch.csv", index=False)
    frame.drop(columns="race").to_csv(tmp_path / "whole.csv", index=False)

    def joined(batch, people):
        people.to_csv(tmp_path / "people.csv", index=False)
        data, model = monitor.config.data.model_copy(update={"path": str(tmp_path / batch)}), monitor.champion.model
        table = read_batch(data, model, people=read_people(str(tmp_path / "people.csv"), monitor.config))
        return monitor.on(table, None, model)

    nobody = joined("whole.csv", pd.DataFrame({"person": [-1], "race": ["White"]}))
    assert nobody.assessment.lacks_answers and not nobody.breach
    answers = joined("whole.csv", frame[["person", "race"]].dropna())
    assert answers.breach and not any("Joined" in each for each in answers.warnings)
    both = joined("batch.csv", frame.drop(columns="score"))
    assert_alike(both.assessment.required[0].to_dict(), answers.assessment.required[0].to_dict())


def test_stray_text_is_no_answer_and_no_lone_probability_is_written(monitor):
    frame = rows(UNFAIR[:300])
    frame.loc[frame.race.isna().idxmax(), "race"] = "call me on 555"
    assert monitor(frame).assessment.proxies[0].answers == UNFAIR.race[:300].count()
    lone = rows(UNFAIR[300:301]).assign(p_white=0.612345, p_black=0.287655, p_other=0.1)
    written = suppressed(monitor(lone)).model_dump_json()
    assert "0.6123" not in written and "0.2876" not in written


@pytest.mark.parametrize("whole", [1, 100])
def test_one_column_keeps_the_scale_of_the_audit(whole):
    frame = rows(applicants(1500)).drop(columns=["p_white", "p_other"])
    frame = frame.assign(race=frame.race.replace("Other", "White"), p_black=whole * frame.p_black)
    monitor = watching(frame, {"Black": "p_black"})
    few = monitor(frame[:20].assign(p_black=0.8, race=np.nan)).assessment.proxies[0]
    assert {each.group[0]: each.expected for each in few.groups} == pytest.approx(
        {"Black": 16 / whole, "White": 20 - 16 / whole}
    )
    with pytest.raises(InputError, match=f"run from 0 to {whole}\\."):
        monitor(frame[:20].assign(p_black=2.0 * whole))
