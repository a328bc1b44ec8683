"""The same rows give the same assessment in any form, order, batch size or division among workers."""

import csv
import gzip
import io
import json
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from fairness.assessment.streaming import scores, tally
from fairness.assessment.streaming.files import assess_file
from fairness.assessment.streaming.request import Request
from fairness.data.reading import files, parquet
from tests.flows.cli.helpers import PLAIN, SCORED, decisions, group

ROWS = st.lists(
    st.tuples(
        st.sampled_from(["yes", "no", None]),
        st.integers(-100, 100).map(lambda number: number / 100) | st.none(),
        st.sampled_from(["Müller", "None", "007", "a b", None]),
        st.integers(18, 80) | st.none(),
    ),
    max_size=40,
).map(lambda rows: [("yes", 0.25, "Müller", 30), ("no", 0.75, "a b", 50), *rows])
NAMES = ["hired", "score", "group", "age"]


def figures(path):
    request = Request(str(path), ("group", "age"), "hired", score="score", threshold=(0.25,), bins={"age": (25, 45)})
    result = assess_file(request).to_dict()
    del result["repairs"], result["notes"]
    return json.dumps(result, ensure_ascii=False).casefold()


def as_parquet(rows, path):
    pd.DataFrame(rows, columns=NAMES).to_parquet(path)
    return path


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    rows=ROWS,
    random=st.randoms(use_true_random=False),
    delimiter=st.sampled_from(",;\t|"),
    charset=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    number=st.sampled_from([str, lambda score: str(score).replace(".", ","), "{:.0%}".format]),
    blank=st.sampled_from(["", "?"]),
    title=st.sampled_from(["", "Hiring, first quarter\n\n"]),
    pack=st.sampled_from([bytes, gzip.compress]),
)
@pytest.mark.slow
def test_text_files(tmp_path_factory, rows, random, delimiter, charset, line_end, number, blank, title, pack):
    def spelled(cell):
        if isinstance(cell, str):
            return random.choice([cell, cell.upper(), f" {cell} "])
        return blank if cell is None else number(cell) if isinstance(cell, float) else cell

    folder, text = tmp_path_factory.getbasetemp(), io.StringIO()
    rows = [row for row in rows if any(cell is not None for cell in row)]
    written = [list(map(spelled, row)) for row in random.sample(rows, len(rows))]
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows([[name.title() for name in NAMES], *written])
    (folder / "form.csv").write_bytes(pack((title + text.getvalue()).replace("\n", line_end).encode(charset)))
    with mock.patch.object(files, "BLOCK_CHARACTERS", 200):
        assert figures(folder / "form.csv") == figures(as_parquet(rows, folder / "clean.parquet"))


@settings(max_examples=10, derandomize=True, deadline=None, database=None)
@given(rows=ROWS)
@pytest.mark.slow
def test_typed_files_and_a_mixed_folder(tmp_path_factory, rows):
    folder = tmp_path_factory.mktemp("typed")
    frame = pd.DataFrame(rows, columns=NAMES).dropna(how="all")
    frame.to_excel(folder / "t.xlsx", index=False)
    frame.to_json(folder / "t.jsonl", orient="records", lines=True)
    (folder / "parts").mkdir()
    frame[::2].to_csv(folder / "parts" / "a.csv", index=False)
    frame[1::2][NAMES[::-1]].to_parquet(folder / "parts" / "b.parquet")
    expected = figures(as_parquet(frame, folder / "t.parquet"))
    assert [figures(folder / name) for name in ("t.xlsx", "t.jsonl", "parts")] == [expected] * 3


def test_many_combinations_are_counted_like_few(assessed, monkeypatch):
    expected = assessed(decisions(), f"{SCORED} --sensitive h")
    monkeypatch.setattr(tally, "_DENSE", 2)
    assert assessed(decisions(), f"{SCORED} --sensitive h") == expected


@pytest.mark.parametrize("stretch", [lambda s: s, lambda s: s - 0.5, lambda s: 1e9 + s, lambda s: np.exp(40 * s)])
def test_binned_scores_keep_the_median_exact_and_bound_the_auc(assessed, tmp_path, monkeypatch, stretch):
    monkeypatch.setattr(scores, "MOST_ENTRIES", 2000)
    frame = decisions(6000).assign(s=lambda each: stretch(each.s))
    frame.to_parquet(tmp_path / "a.parquet")
    frame.sort_values("s").to_parquet(tmp_path / "b.parquet")
    result = assessed(tmp_path / "a.parquet", SCORED)
    monkeypatch.setattr(parquet, "BATCH_ROWS", 1024)
    assert assessed(tmp_path / "b.parquet", SCORED) == result
    assert result["scores"] == {"threshold": 0.5, "median": frame.s.median(), "exact": False}
    (stated,) = [float(note.split("more than ")[1].split(". ")[0]) for note in result["notes"] if "histogram" in note]
    for name, rows in frame.groupby("g"):
        assert group(result, name)["above_median"] == (rows.s > frame.s.median()).sum()
        assert abs(group(result, name)["auc"] - roc_auc_score(rows.y, rows.s)) <= stated < 0.02


@pytest.fixture
def parts(tmp_path):
    """Alone, the second file's 1.250 would be a fraction and its NA missing; the folder settles both."""
    folder = tmp_path / "parts"
    folder.mkdir()
    (folder / "1.csv").write_text("y;p;s;g\n1;1;0,5;a\n0;0;0,25;?\n0;1;2,5; a\n")
    (folder / "2.tsv").write_text("y\tp\ts\tg\n1\t1\t1.250\t7\n0\t0\t1.500\tNA\n1\t0\t\t?\n")
    (folder / "3.csv").write_text("y;p;s;g\n")
    for number in range(4, 8):
        decisions(seed=number)[["y", "p", "s", "g"]].to_parquet(folder / f"{number}.parquet")
    return folder


@pytest.mark.slow
def test_dask_processes_give_the_same_answer(assessed, parts):
    assert assessed(parts, f"{SCORED} --dask 2") == assessed(parts, SCORED)


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_answer_and_the_same_refusal(assess, parts):
    from distributed import LocalCluster

    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **local) as cluster:
        for flags, code in ((SCORED, 0), (PLAIN, 0), (SCORED, 2)):
            if code:
                decisions().assign(s=np.inf).to_parquet(parts / "9.parquet")
            there, here = (
                assess(parts, f"{flags} --json --dask", cluster.scheduler_address),
                assess(parts, f"{flags} --json"),
            )
            assert (there.code, there.out) == (code, here.out)
            assert here.err in there.err
