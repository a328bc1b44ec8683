"""Bad input gets exit 2, one message, and no output."""

import numpy as np
import pandas as pd
import pytest

from fairness.assessment.streaming import tally
from tests.flows.cli.helpers import PLAIN, SCORED, decisions
from tests.servers import free_port

GOOD = decisions(200)


def refused(done, folder, *words):
    assert (done.code, done.out, folder.exists()) == (2, "", False)
    assert done.err.count("\n") == 1
    assert [word for word in words if word not in done.err] == []


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--sensitive g", ["either --prediction"]),
        (f"{PLAIN} --score s --threshold 1", ["either --prediction"]),
        ("--score s --sensitive g", ["--threshold"]),
        ("--score s --threshold nan --sensitive g", ["finite"]),
        ("--prediction s --sensitive g", ["look like scores", "--threshold"]),
        ("--label y --prediction Y --sensitive g", ["named twice"]),
        ("--prediction p --sensitive agee", ["Did you mean 'age'?"]),
        ("--prediction p --sensitive age", ["--bins age=25,45,65"]),
        (f"{PLAIN} --bins age=25", ["not given as --sensitive"]),
        ("--prediction p --sensitive age --bins age=45,25", ["rising"]),
        ("--prediction p --sensitive age --bins age=25 --bins age=30", ["two sets"]),
        (f"{PLAIN} --bins g=1", ["Use numbers"]),
        (f"{PLAIN} --constraint equalised_odds", ["Did you mean 'equalized_odds'?"]),
        ("--prediction p --sensitive g --constraint equalized_odds", ["--label"]),
        (f"{PLAIN} --max-gap 0", ["--max-gap is 0"]),
        (f"{PLAIN} --min-share 2", ["0.02"]),
        (f"{PLAIN} --loss squared", ["--max-loss"]),
        (f"{PLAIN} --loss squared --max-loss 1 --min-ratio 0.8", ["Remove them"]),
        (f"{PLAIN} --positive hired", ["'hired' is not in column"]),
        (f"{PLAIN} --intersect", ["two or more"]),
        (f"{PLAIN} --id age --dask 2", ["Remove --dask"]),
        (f"{PLAIN} --dask many", ["number of processes"]),
        ("--score g --threshold 1 --sensitive h", ["must hold numbers"]),
    ],
)
def test_flags(assess, tmp_path, flags, words):
    refused(assess(GOOD, flags, "--json", "--out", tmp_path / "out"), tmp_path / "out", *words)


@pytest.mark.parametrize(
    ("frame", "flags", "words"),
    [
        (GOOD[:0], PLAIN, ["no rows"]),
        (GOOD.assign(y=1), PLAIN, ["only '1'"]),
        (GOOD.assign(y=1), f"{PLAIN} --loss squared --max-loss 1", ["one value"]),
        (GOOD.assign(y=GOOD.y + 1, p=GOOD.p + 1), PLAIN, ["'1', '2'", "--positive"]),
        (GOOD.assign(p=GOOD.p.map({0: "deny", 1: "hire"})), PLAIN, ["same values"]),
        (GOOD.assign(s=GOOD.s.where(GOOD.index != 6, np.inf)), SCORED, ["row 7", "infinite"]),
        (GOOD.assign(s=np.nan), SCORED, ["No row has a prediction"]),
        (GOOD.assign(s=np.nan), f"{SCORED} --id age", ["No row has a prediction"]),
        (GOOD.assign(g=None), PLAIN, ["'g' is empty"]),
        (GOOD.assign(g="2024-01-31"), f"{PLAIN} --bins g=25", ["dates"]),
    ],
)
def test_data(assess, tmp_path, frame, flags, words):
    refused(assess(frame, flags, "--check", "--out", tmp_path / "out"), tmp_path / "out", *words)


@pytest.mark.parametrize(
    ("flags", "words"),
    [("--prediction p --sensitive name", ["the limit is 1,000"]), ("--prediction s --sensitive g", ["--threshold"]),
     ("--label s --prediction p --sensitive g", ["--loss"])],
)  # fmt: skip
def test_a_column_of_distinct_values(assess, tmp_path, flags, words):
    decisions(30_000).assign(name=[f"n{row}" for row in range(30_000)]).to_parquet(tmp_path / "t.parquet")
    refused(assess(tmp_path / "t.parquet", flags), tmp_path / "out", *words)


def test_too_many_combinations(assess, tmp_path, monkeypatch):
    monkeypatch.setattr(tally, "MOST_CELLS", 50)
    refused(assess(GOOD, f"{PLAIN} --sensitive age --categorical age"), tmp_path / "out", "fewer --sensitive")


def test_a_fault_in_the_last_file_leaves_nothing(assess, tmp_path):
    (tmp_path / "parts").mkdir()
    GOOD.to_csv(tmp_path / "parts" / "1.csv", index=False)
    (tmp_path / "parts" / "2.csv").write_text(GOOD.to_csv(index=False) + "1,0\n1,0,0.5,a,north,30\n")
    refused(assess(tmp_path / "parts", PLAIN, "--out", tmp_path / "out"), tmp_path / "out", "2.csv")


def test_a_server_that_is_down(assess, tmp_path):
    done = assess(f"http://ann:secret@127.0.0.1:{free_port()}/t.csv", PLAIN)
    refused(done, tmp_path / "out", "Try again later")
    assert "secret" not in done.err


def test_one_unwritable_file_leaves_no_other(assess, tmp_path):
    (tmp_path / "out" / "report.html").mkdir(parents=True)
    assert assess(pd.DataFrame(GOOD), PLAIN, "--out", tmp_path / "out").code == 2
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["report.html"]
