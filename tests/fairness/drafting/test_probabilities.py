"""Drafts for groups that are known as probabilities."""

import pandas as pd
import pytest

from fairness import audit
from fairness.config.loading import load_config
from fairness.drafting.probabilities import guess_probabilities
from tests.proxies import COLUMNS, applicants

ALL = applicants(2000)
ROWS = ALL[["race", "score", "region", *COLUMNS.values()]].assign(
    repaid=(ALL.earlier + ALL.n > 2) * 1, last_name=ALL.n.map("name {}".format), zip_code=10000 + ALL.person % 40
)


@pytest.mark.parametrize("rows", [ROWS, ROWS.drop(columns="race")], ids=["answers", "none"])
@pytest.mark.slow
def test_probabilities_are_drafted_and_are_no_features(evenhand, tmp_path, rows):
    rows.to_csv(tmp_path / "data.csv", index=False)
    done = evenhand(
        "init", tmp_path / "data.csv", "--label", "repaid", "--sensitive", "race", "--out", tmp_path / "c.yaml"
    )
    assert done.code == 0, done.err
    assert "each group's probability" in done.out and "blanks: sampled" in " ".join(done.out.split())
    config = load_config(tmp_path / "c.yaml")
    assert config.data.group_probabilities == {"race": COLUMNS} and config.data.blanks == "worst_case"
    quick = {
        "mitigation": {"methods": []},
        "explain": {"drivers": False, "subgroups": False},
        "model": {"kind": "linear"},
    }
    assert audit(rows, config.model_dump(exclude_defaults=True) | quick).data.features == ["region", "score"]


def test_columns_that_only_resemble_probabilities_are_not_taken_for_them():
    def guessed(frame):
        return guess_probabilities(frame, "race", ["race"])

    assert guessed(ROWS.assign(**{name: 100 * ROWS[name] for name in COLUMNS.values()})) == COLUMNS
    assert not guessed(ROWS.drop(columns=["race", "p_other"]))  # they do not add up
    assert not guessed(pd.get_dummies(ALL.truth, prefix="is", dtype=float))
    assert not guessed(ROWS.rename(columns=lambda name: name.replace("p_", "tract_share_")))
    assert not guessed(ROWS.assign(race=ROWS.race.replace("Other", "Asian")))
