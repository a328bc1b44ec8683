"""A team's own model gets what its own code would give it."""

import datetime
from decimal import Decimal
from io import StringIO

import mlflow
import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas._libs.parsers import STR_NA_VALUES
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from fairness import InputError, audit
from fairness.auditing.preparation import prepare
from fairness.auditing.roles import frame_as_data, read_data
from fairness.config.schema import Config
from fairness.data.given import PANDAS_BLANKS
from fairness.explaining.reasons import give_reasons
from fairness.model.raw import raw_frame
from fairness.model.served import Interface
from tasks.orchestration.cache import training_key
from tests.own_models import COLUMNS, MODELS, WORDS, Theirs, X, one_hot, pyfunc, settings_for, untidy, untidy_csv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
ROWS = untidy(400)[["person", "skill", "sex", "approved"]]
BY_SKILL = pyfunc(lambda rows: 1 / (1 + np.exp(-rows.skill.astype(float))))


def cycled(*cells, dtype=None):
    return pd.Series([cells[row % len(cells)] for row in range(len(ROWS))], dtype=dtype)


def received(uri, source, **settings):
    """What the model gets of the audit's rows, in their order; and its interface, as it is stored."""
    is_file = not isinstance(source, pd.DataFrame)
    settings["data"] = {"path": str(source) if is_file else "frame", **settings.get("data", {})}
    config = Config.model_validate(settings_for(uri, **settings))
    splits = prepare(read_data(config.data) if is_file else frame_as_data(source, config.data), config)
    frame = splits.gate.frame
    frame = frame.iloc[frame.person.str.partition("-")[2].astype(int).argsort()]
    interface = Interface.model_validate_json(splits.interface.model_dump_json())
    return raw_frame(frame, interface.features, interface.raw), interface


@pytest.fixture(scope="module")
def by_skill(tmp_path_factory):
    return BY_SKILL.save(tmp_path_factory.mktemp("models") / "by skill")


def test_the_words_for_blank_are_those_of_pandas():
    assert PANDAS_BLANKS == STR_NA_VALUES


FRAME = ROWS.assign(
    text=cycled(" a", "A ", "?", "NA", "", None, dtype="str"),
    nones=cycled("x", None, dtype=object),
    nans=cycled("x", np.nan, dtype=object),
    codes=cycled("007", "7", "1.50", dtype="string"),
    small=cycled(1, 2, dtype="int8"),
    long=cycled(2**62 + 1, 2**62 + 2),
    nullable=cycled(1, None, dtype="Int64"),
    single=cycled(0.1, np.nan, -999, dtype="float32"),
    flag=cycled(True, False),
    maybe=cycled(True, None, dtype="boolean"),
    loose=cycled(True, False, None, dtype=object),
    day=cycled(datetime.date(2024, 1, 2), None),
    moment=cycled("2024-01-02 03:04", None, dtype="datetime64[ns, Europe/Paris]"),
    amount=cycled(Decimal("1.10"), Decimal("2")),
    mixed=cycled("a", 1, 2.5, dtype=object),
    level=cycled("low", "high", None, dtype=pd.CategoricalDtype(["low", "high"], ordered=True)),
    band=pd.cut(ROWS.skill, [-9, 0, 0.5, 9]),
)


def test_a_frames_columns_are_untouched(by_skill):
    got, interface = received(by_skill, FRAME.set_axis(FRAME.index[::-1] * 2), data={"missing": ["-999", "NA"]})
    expected = FRAME.drop(columns=["person", "sex", "approved"])
    pd.testing.assert_frame_equal(got, expected, check_exact=True)
    pd.testing.assert_frame_equal(raw_frame(FRAME, interface.features, interface.raw), expected, check_exact=True)


def test_a_lone_record_gets_the_types_of_the_audit(by_skill):
    expected, interface = received(by_skill, FRAME.drop(columns=["amount"]))
    records = FRAME.astype(object).where(FRAME.notna(), None).to_dict("records")
    for row in range(6):
        got = raw_frame(pd.DataFrame([records[row]]), interface.features, interface.raw)
        pd.testing.assert_frame_equal(got, expected[row : row + 1].reset_index(drop=True))


TEXT = ROWS.assign(
    padded=cycled(" a", "b ", " ?", "None", ""),
    codes=cycled("01", "02", " 3"),
    gaps=cycled("1", "NA", ""),
    marked=cycled("1", "?"),
    share=cycled("10%", "20%"),
    day=cycled("2024-01-31", "2024-02-01"),
    flag=cycled("True", "false"),
    maybe=cycled("TRUE", ""),
    long=cycled(str(2**62 + 1), "1"),
    note=cycled("one", "two"),
)


@pytest.mark.parametrize("note", ["plain", 'a "quote", and\na break'])
def test_a_files_columns_come_as_pandas_reads_them(note, by_skill, tmp_path):
    text = TEXT.assign(note=TEXT.note.mask(TEXT.index == 5, note)).to_csv(index=False)
    (tmp_path / "data.csv").write_text(text)
    got, _ = received(by_skill, tmp_path / "data.csv", data={"categorical": ["codes"], "missing": ["1"]})
    pd.testing.assert_frame_equal(got, pd.read_csv(StringIO(text))[list(got)])
    assert len(got.columns) == 11


@pytest.mark.slow
def test_a_file_as_a_european_spreadsheet_saves_it_gives_the_same_numbers(tmp_path):
    uri, rows = MODELS["pipeline"]().save(tmp_path / "theirs"), untidy(400)
    rows.to_csv(tmp_path / "data.csv", sep=";", decimal=",", index=False, encoding="utf-16", lineterminator="\r\n")
    rows.to_excel(tmp_path / "data.xlsx", index=False)
    for name in ("data.csv", "data.xlsx"):
        pd.testing.assert_frame_equal(received(uri, tmp_path / name)[0], rows[COLUMNS])


def test_parquet_keeps_its_types_and_categories(by_skill, tmp_path):
    columns = ["text", "small", "single", "flag", "moment", "level", "day"]
    FRAME[[*ROWS, *columns]].to_parquet(tmp_path / "data.parquet", row_group_size=100)
    got, _ = received(by_skill, tmp_path / "data.parquet")
    pd.testing.assert_frame_equal(got[columns], pd.read_parquet(tmp_path / "data.parquet")[columns])


def test_a_test_set_in_a_file_takes_the_types_of_the_frame(by_skill, tmp_path):
    rows = ROWS.assign(codes=cycled("007", "08"), small=cycled(1, 2, dtype="int8"))
    rows[200:].to_csv(tmp_path / "test.csv", index=False)
    got, _ = received(by_skill, rows[:200], data={"test_path": str(tmp_path / "test.csv")})
    pd.testing.assert_frame_equal(got, rows[200:][list(got)].reset_index(drop=True))


def test_a_signature_says_what_is_text(tmp_path):
    rows = TEXT.assign(region=cycled("NA", "EU"), count=cycled("3", "4"))
    columns = ["skill", "codes", "share", "day", "region", "count"]
    theirs = pyfunc(BY_SKILL.model.function, saving={"signature": mlflow.models.infer_signature(rows[columns])})
    rows.to_csv(tmp_path / "data.csv", index=False)
    got, interface = received(theirs.save(tmp_path / "theirs"), tmp_path / "data.csv")
    pd.testing.assert_frame_equal(got, rows[columns])
    assert raw_frame(rows.assign(count=3), interface.features, interface.raw)["count"][0] == "3"
    with pytest.raises(InputError, match="column 'codes', is not text"):
        raw_frame(rows.assign(codes=1), interface.features, interface.raw)


def test_a_model_that_was_fitted_on_text_gets_a_files_text(tmp_path):
    def read(text):
        return pd.read_csv(StringIO(text), dtype={"branch": str}, keep_default_na=False, na_values=[""])

    theirs = Theirs(one_hot(LogisticRegression()).fit(read(untidy_csv(2500, seed=7))[COLUMNS], WORDS))
    (tmp_path / "data.csv").write_text(text := untidy_csv(400))
    pd.testing.assert_frame_equal(received(theirs.save(tmp_path / "m"), tmp_path / "data.csv")[0], read(text)[COLUMNS])


def test_text_that_the_model_refuses_is_parsed_but_a_percentage_is_not_guessed(tmp_path):
    TEXT.to_csv(tmp_path / "data.csv", index=False)
    theirs = pyfunc(lambda rows: 1 / (1 + np.exp(-rows.skill - rows.day.dt.month + rows.marked.fillna(0))))
    got, _ = received(theirs.save(tmp_path / "dates"), tmp_path / "data.csv")
    assert got.day.dtype.kind == "M" and got.marked.isna().sum() == 200
    with pytest.raises(InputError, match=r"It gets .*'share'.* as text"):
        received(pyfunc(lambda rows: rows.share / 2).save(tmp_path / "shares"), tmp_path / "data.csv")


def test_a_change_that_cleaning_would_hide_makes_another_audit(by_skill):
    config = Config.model_validate(settings_for(by_skill))
    tables = [frame_as_data(ROWS.assign(job=cycled(job, "b")), config.data) for job in ("a", "a", "a ")]
    first, same, padded = (training_key(config, prepare(table, config)) for table in tables)
    assert first == same != padded


@pytest.mark.slow
def test_reasons_compare_a_row_with_values_that_the_model_knows(tmp_path):
    strict = one_hot(LogisticRegression()).set_params(columntransformer__onehotencoder__handle_unknown="error")
    rows, uri = untidy(), Theirs(strict.fit(X, WORDS)).save(tmp_path / "theirs")
    model = audit(rows, settings_for(uri)).model
    reasons = give_reasons(model, rows[:200], 2).reason_1
    assert ((reasons != "") == ~model.decide(rows[:200])).all() and reasons.str.contains("skill").any()


def own_pipeline(threshold=None, ranked=False):
    last = FixedThresholdClassifier(LogisticRegression(), threshold=threshold) if threshold else LogisticRegression()
    first = FunctionTransformer(lambda rows: rows.assign(skill=rows.skill.rank(pct=True)) if ranked else rows)
    return make_pipeline(first, one_hot(last))


def raw_settings(**params):
    return settings_for("") | {"model": {"kind": f"{__name__}:own_pipeline", "inputs": "raw", "params": params}}


@pytest.mark.slow
def test_a_pipeline_that_is_trained_here_gets_untidy_values_too(tmp_path):
    (tmp_path / "data.csv").write_text(untidy_csv())
    settings = raw_settings()
    config = Config.model_validate(settings | {"data": settings["data"] | {"path": str(tmp_path / "data.csv")}})
    for table in (read_data(config.data), frame_as_data(untidy(), config.data)):
        splits = prepare(table, config)
        expected = untidy().set_index("person").loc[splits.development_rows.frame.person, COLUMNS]
        pd.testing.assert_frame_equal(splits.development.inputs.matrix, expected.reset_index(drop=True))


@pytest.mark.parametrize("positive", ["yes", "no"])
@pytest.mark.slow
def test_a_pipeline_that_is_trained_here_keeps_its_own_threshold(positive):
    settings, rows = raw_settings(threshold=0.8), untidy()
    result = audit(rows, settings | {"data": settings["data"] | {"positive": positive}})
    own = own_pipeline(0.8).fit(rows[COLUMNS], rows.approved).predict(rows[COLUMNS])
    assert (result.models["baseline"].predict(rows) == own).mean() > 0.96
    assert result.costs.source == "cut_off"


def test_a_pipeline_that_depends_on_the_batch_is_not_trained():
    with pytest.raises(InputError, match="another score alone"):
        audit(untidy(), raw_settings(ranked=True))


def test_a_declared_whole_number_with_blanks_is_a_float_in_every_batch(tmp_path):
    signature = mlflow.models.infer_signature(X.fillna({"years worked": 0}).astype({"years worked": int}))
    uri = Theirs(MODELS["pipeline"]().model, saving={"signature": signature}).save(tmp_path / "theirs")
    (tmp_path / "data.csv").write_text(untidy_csv(400))
    got, interface = received(uri, tmp_path / "data.csv")
    lone = raw_frame(untidy(400).dropna()[:1], interface.features, interface.raw)
    assert got["years worked"].dtype == lone["years worked"].dtype == float


@pytest.mark.slow
def test_a_polars_frame_is_not_cleaned_either(tmp_path):
    theirs, rows = MODELS["pipeline"](), untidy()
    model = audit(pl.from_pandas(rows), settings_for(theirs.save(tmp_path / "theirs"))).model
    np.testing.assert_allclose(model.scores(pl.from_pandas(rows)).score, theirs.scores(rows))


@pytest.mark.parametrize("reading", [{}, {"dtype": {"branch": str}}, {"keep_default_na": False, "na_values": [""]}])
@pytest.mark.slow
def test_a_model_that_cannot_be_asked_gets_the_reading_that_it_plainly_knows(reading, tmp_path):
    def read(text):
        return pd.read_csv(StringIO(text), **reading)[COLUMNS]

    effects = read(untidy_csv(2500, seed=7)).assign(good=WORDS == "yes")

    def score(rows):
        known = {name: effects.groupby(name).good.mean() for name in ("branch", "cover")}
        return (rows.branch.map(known["branch"]).fillna(0.5) + rows.cover.map(known["cover"]).fillna(0.3)) / 2

    (tmp_path / "data.csv").write_text(text := untidy_csv(3000))
    got, _ = received(pyfunc(score).save(tmp_path / "theirs"), tmp_path / "data.csv")
    pd.testing.assert_frame_equal(got, read(text))


def test_an_encoder_that_knows_none_gets_a_files_blanks_as_none(tmp_path):
    def with_none(rows):
        return rows.assign(job=rows.job.astype(object).where(rows.job.notna(), None))

    theirs = Theirs(one_hot(LogisticRegression()).fit(with_none(X), WORDS))
    (tmp_path / "data.csv").write_text(untidy_csv(400))
    got, _ = received(theirs.save(tmp_path / "theirs"), tmp_path / "data.csv")
    assert got.job.tolist() == with_none(untidy(400)).job.tolist()


def test_a_reading_that_the_labels_do_not_settle_is_said_and_productions_scores_settle_it(tmp_path):
    def score(rows):
        return 1 / (1 + np.exp(-rows.skill - 0.1 * rows.region.isna() + 0.5 * (rows.region == "EU")))

    rows, path = ROWS.assign(region=cycled("NA", "EU", "")), tmp_path / "data.csv"
    uri = pyfunc(score).save(tmp_path / "theirs")
    rows.assign(live=score(rows.replace("", np.nan))).to_csv(path, index=False)
    config = Config.model_validate(settings_for(uri, data={"path": str(path), "drop": ["live"]}))
    assert "are read as text in 'region'" in " ".join(prepare(read_data(config.data), config).warnings)
    assert received(uri, path, model={"expect": "live"})[0].region[0] == "NA"
