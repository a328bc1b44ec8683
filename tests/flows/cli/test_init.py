"""`evenhand init`, and the JSON Schema that its configs meet."""

import json

import jsonschema
import numpy as np
import pandas as pd
import pytest
import yaml

import fairness
from fairness.auditing.roles import read_data
from fairness.config.json_schema import schema_text
from fairness.config.loading import load_config
from fairness.data.reading import ReadOptions, read_table
from fairness.drafting.requirements import decidable_gap, least_group_size
from tasks.expectations import validate_table
from tests.data_files import ROOT, public_file
from tests.samples import loans, wages

SCHEMA = json.loads(schema_text())
LOANS = ("--label", "approved", "--sensitive", "sex")


@pytest.fixture
def init(evenhand, tmp_path):
    """Drafts a config for a path or a frame, and gives the loaded config and its text."""

    def run(data, *flags):
        if isinstance(data, pd.DataFrame):
            data.to_csv(tmp_path / "my loans (1).csv", index=False)
            data = tmp_path / "my loans (1).csv"
        done = evenhand("init", data, *flags, "--out", tmp_path / "configs" / "draft.yaml")
        assert done.code == 0, done.err
        text = (tmp_path / "configs" / "draft.yaml").read_text(encoding="utf-8")
        jsonschema.validate(yaml.safe_load(text), SCHEMA)
        return load_config(tmp_path / "configs" / "draft.yaml"), text

    return run


def messy(rows=2400):
    rng, frame = np.random.default_rng(1), loans(rows // 2)
    frame = pd.concat([frame, frame.assign(skill=frame.skill + 0.01)], ignore_index=True)
    branch = rng.integers(100, 112, rows)
    frame["approved"] = frame.approved.mask(np.isin(branch, [101, 104, 105, 109]), "no")
    return frame.assign(
        row=range(rows),
        branch=branch,
        paid_out=frame.approved.map({"yes": 1, "no": 0}),
        title=frame.sex.map({"male": "Mr", "female": "Ms"}),
        age=np.tile(rng.integers(18, 80, rows // 2), 2),
        income=np.where(rng.random(rows) < 0.1, "unknown", rng.integers(1000, 9000, rows)),
        children=np.where(rng.random(rows) < 0.1, "15+", rng.integers(0, 15, rows)),
        blank=np.nan,
        risk_score=rng.random(rows),
        region=frame.region.mask(frame.index % 1200 < 10, "island"),
    )


def test_a_messy_file_goes_from_init_to_a_report(init, evenhand, home, tmp_path):
    config, text = init(messy(), *LOANS, "--sensitive", "age", "--sensitive", "region")
    data = config.data
    assert (data.id, data.bins, data.missing) == ("person", {"age": (25, 40, 60)}, ("unknown",))
    assert set(data.drop) == {"row", "paid_out", "title", "blank"}
    assert set(data.categorical) == {"branch", "children"}
    assert 20 < data.min_group_size < 200 and "island (20)" in text and "# - risk_score" in text
    assert "path: '../my loans (1).csv'" in text
    assert evenhand("audit", tmp_path / "configs" / "draft.yaml", "--out", tmp_path / "out").code == 0
    assert "What to do next" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_a_quantity_gets_a_loss_limit_above_the_plain_loss(init):
    config, _ = init(wages(1500), "--label", "pay", "--sensitive", "contract")
    frame = wages(1500)
    plain = np.linalg.lstsq(frame[["skill", "years"]], frame.pay)[1][0] / len(frame)
    assert config.task == "regression" and 1.2 * plain < config.require[0].max_loss < 2 * plain


def test_the_rarer_value_is_guessed_and_marked(init):
    frame = loans(600).assign(approved=lambda each: np.where(each.skill + each.years / 30 > 1.7, "fraud", "fine"))
    config, text = init(frame, *LOANS)
    assert (config.data.positive, config.data.positive_is) == (("fraud",), "adverse")
    assert config.mitigation.objective == "balanced_accuracy" and "CHECK: a guess" in text


@pytest.mark.parametrize("odd", ["a: b # c", 'it\'s "x"', "null", "007", "{[*&!]}", "C:\\new", "x\x1by", "größe ≥ 5"])
@pytest.mark.slow
def test_users_text_comes_back_as_written(init, odd):
    frame = loans(400).assign(**{f"{odd} 2": 1}).replace({"yes": odd}).rename(columns={"sex": odd})
    config, _ = init(frame, "--label", "approved", "--sensitive", odd, "--positive", odd)
    assert (config.data.sensitive, config.data.positive, config.data.drop) == ((odd,), (odd,), (f"{odd} 2",))
    assert config.require[0].by == (odd,)


def test_a_line_break_in_a_group_cannot_start_a_setting(init):
    frame = loans(1000)
    frame.loc[:4, "sex"] = "x\nseed: 7"
    config, text = init(frame, *LOANS)
    assert config.seed == 0 and "seed: 7" in text


def test_reading_flags_go_into_the_config(init, tmp_path):
    frame = loans(500)
    frame.to_csv(tmp_path / "bare.csv", index=False, header=False)
    config, _ = init(tmp_path / "bare.csv", *LOANS, "--columns", ",".join(frame))
    assert read_data(config.data).frame.shape == frame.shape


def test_nothing_is_overwritten_unasked(evenhand, tmp_path):
    data, out = tmp_path / "t.csv", tmp_path / "c.yaml"
    loans(400).to_csv(data, index=False)
    out.write_text("mine")
    assert "--force" in evenhand("init", data, *LOANS, "--out", out).err and out.read_text() == "mine"
    assert evenhand("init", data, *LOANS, "--out", data, "--force").code == 2
    assert evenhand("init", data, *LOANS, "--out", out, "--force").code == 0
    assert load_config(out).name == "t" and len(read_table(str(data), ReadOptions()).frame) == 400


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (loans(300).rename(columns={"sex": "sexe"}), "Did you mean 'sexe'?"),
        (loans(300).assign(approved=lambda each: each.job + each.years.astype(str)), "--positive"),
        (loans(300).assign(approved="yes"), "both outcomes"),
        (loans(300).assign(approved=lambda each: each.approved.where(each.index < 50)), "missing in 83%"),
        (loans(300).assign(sex="f"), "one group only"),
        (loans(300)[["person", "sex", "approved"]], "evenhand assess"),
        (loans(600).assign(approved=["-", *range(30_000, 30_599)]), "'-' first in data row 1"),
        (loans(12), "too few"),
    ],
)
def test_what_could_not_run_is_refused(evenhand, tmp_path, frame, words):
    frame.to_csv(tmp_path / "t.csv", index=False)
    done = evenhand("init", tmp_path / "t.csv", *LOANS, "--out", tmp_path / "c.yaml")
    assert (done.code, (tmp_path / "c.yaml").exists()) == (2, False) and words in done.err


@pytest.mark.parametrize("sizes", [(4000, 6000), (300, 900), (150, 400, 2000)])
@pytest.mark.slow
def test_a_fair_model_usually_passes_the_suggested_limit(sizes):
    gap, rng = decidable_gap(np.array(sizes, dtype=float), 0.3, 0.25), np.random.default_rng(0)
    groups = np.repeat(np.arange(len(sizes)), sizes)

    def passes(limit):
        return np.mean(
            [
                fairness.assess(None, rng.random(len(groups)) < 0.3, groups, max_gap=limit).verdict == "pass"
                for _ in range(60)
            ]
        )

    assert passes(gap) >= 0.8 > passes(gap / 3)


def test_leaving_out_groups_never_empties_a_comparison():
    assert least_group_size([np.array([40, 5000])]) == 0
    assert least_group_size([np.full(50, 60)]) == 0
    assert 40 < least_group_size([np.array([40, 2000, 3000])]) <= 120


@pytest.mark.parametrize(
    ("name", "label", "sensitive", "expected"),
    [
        (
            "compas.csv",
            "two_year_recid",
            ["race", "sex"],
            ["    - is_recid", "# - decile_score", "positive_is: adverse"],
        ),
        ("acs_income.parquet", "PINCP", ["SEX", "RAC1P"], ["categorical:", "    - OCCP", "min_group_size"]),
        ("bank-full.csv", "y", ["age", "marital"], ["- duration", "bins:", "balanced_accuracy"]),
        ("default of credit card clients.xlsx", "default payment next month", ["SEX", "AGE"], ["  id: ID", "bins:"]),
    ],
)
@pytest.mark.slow
def test_public_files(init, name, label, sensitive, expected):
    config, text = init(public_file(name), "--label", label, *(f"--sensitive={column}" for column in sensitive))
    assert [words for words in expected if words not in text] == []
    if name.endswith(".csv"):  # the others take seconds to read again
        assert validate_table(read_data(config.data), config).success


def test_the_published_schema_is_current():
    published = (ROOT / "configs" / "schema.json").read_text(encoding="utf-8")
    assert published == schema_text(), "run: python -m fairness.config.json_schema configs/schema.json"


@pytest.mark.parametrize("path", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda path: path.name)
@pytest.mark.slow
def test_the_schema_takes_the_examples_and_refuses_a_wrong_key(path):
    settings = yaml.safe_load(path.read_text(encoding="utf-8"))
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    jsonschema.validate(settings, SCHEMA)
    with pytest.raises(jsonschema.ValidationError, match="lable"):
        jsonschema.validate(settings | {"data": settings["data"] | {"lable": "x"}}, SCHEMA)
