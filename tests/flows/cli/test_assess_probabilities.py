"""`evenhand assess --probability`: the result, how it is shown, and what of it is written."""

import json
import shlex

import numpy as np
import pytest

import fairness
from fairness.report.pages import report_page
from fairness.results.metric_keys import assessment_metrics
from fairness.results.suppression import suppressed
from tests.flows.cli.helpers import assert_alike, group
from tests.proxies import COLUMNS, FLAGS, applicants, probabilities

ROWS = applicants(4000)
NO_ANSWERS = ROWS.drop(columns="race")
DECIDED = f"--prediction approved {FLAGS}"


def from_python(frame, sensitive=("race",), y_pred="approved", **options):
    given = frame[[name for name in sensitive if name in frame]]
    return fairness.assess(
        None, frame[y_pred], given if given.shape[1] else None, group_probabilities=probabilities(frame), **options
    )


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--prediction approved --count n --reference race=White", {"counts": ROWS.n, "reference": "White"}),
        ("--prediction approved --weight n --within region", {"sample_weight": ROWS.n, "strata": ROWS[["region"]]}),
        (
            "--score score --threshold 0 --threshold 1 --id person --previous earlier",
            {"y_pred": "score", "threshold": [0, 1], "ids": ROWS.person, "previous": ROWS.earlier},
        ),
        ("--prediction score --amounts --max-smd 0.3", {"y_pred": "score", "amounts": True, "max_smd": 0.3}),
    ],
)
@pytest.mark.parametrize("frame", [ROWS, NO_ANSWERS], ids=["answers", "none"])
@pytest.mark.slow
def test_the_command_gives_what_python_does(assessed, frame, flags, options):
    ours = assessed(frame, f"{flags} {FLAGS} --blanks sampled")
    theirs = from_python(frame, blanks="sampled", **options)
    for key in ("verdict", "constraints", "groups", "proxies", "comparisons"):
        assert_alike(ours[key], theirs.to_dict()[key], (key,))
    assert len(theirs.to_frame()) >= 3 and theirs.plot() and "probabilit" in theirs._repr_html_()


def test_names_may_hold_colons_and_equals_signs(assess, assessed, tmp_path):
    frame = ROWS.assign(race=ROWS.race.map({"White": "<62", "Black": ">=62", "Other": "a: b"}))
    frame = frame.rename(columns={"race": "hr:age", "p_white": "P(age=young)", "p_black": "p:old", "p_other": "p 3"})
    flags = ["hr:age:<62=P(age=young)", "hr:age:>=62=p:old", "hr:age:a: b=p 3"]
    flags = [word for each in flags for word in ("--probability", each)]
    result = assessed(frame, "--prediction approved --min-share 0.15", *flags, "--out", tmp_path / "out")
    assert [(each["group"], each["left_out"]) for each in result["groups"]] == [
        (["<62"], False), ([">=62"], False), (["a: b"], True)
    ]  # fmt: skip
    assert result["proxies"][0]["answers"] == ROWS.race.count()
    page = (tmp_path / "out" / "report.html").read_text()
    assert shlex.quote("hr:age:a: b=p 3").replace("'", "&#39;") in page


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--probability p_black", "as in race:Black=p_black"),
        ("--probability race:Black=p_blak", "Did you mean 'p_black'"),
        (f"{FLAGS} --probability race:black=n", "two columns"),
        (f"{FLAGS} --sensitive region --within race", "known only as probabilities"),
        (f"{FLAGS} --dask 2", "Remove --dask"),
    ],
)
def test_what_makes_no_sense_is_refused(assess, flags, message):
    done = assess(ROWS, f"--prediction approved {flags}")
    assert done.code == 2 and message in done.err


def test_the_scale_and_row_numbers_are_those_of_the_whole_source(assess, assessed, tmp_path):
    frame = NO_ANSWERS.sort_values("p_black").assign(p_black=lambda rows: 100 * rows.p_black)
    (folder := tmp_path / "parts").mkdir()
    for name, part in (("a", frame[frame.p_black < 1]), ("b", frame[frame.p_black >= 1])):
        part.to_csv(folder / f"{name}.csv", index=False)
    flags = "--prediction approved --probability race:Black=p_black"
    assert group(assessed(folder, flags), "Black")["expected"] == pytest.approx(ROWS.p_black.sum())
    frame.head(1).assign(p_black=140).to_csv(folder / "c.csv", index=False)
    assert "row 4,001" in assess(folder, flags).err


def test_with_no_answers_the_tables_show_estimates(assess, tmp_path):
    text = assess(NO_ANSWERS, f"{DECIDED} --reference race=White --out", tmp_path / "out").out
    result = from_python(NO_ANSWERS)
    weighted = np.average(ROWS.approved, weights=ROWS.p_black)
    assert f"{weighted:.3f}" in text and "expected rows" in text and "no table against a reference group" in text
    assert result.to_frame().set_index("group")["selection_rate weighted"]["Black"] == pytest.approx(weighted)
    metrics = assessment_metrics(result)
    assert "demographic_parity/race/gap" not in metrics and metrics["demographic_parity/race/gap_regression"] > 0
    written = json.loads((tmp_path / "out" / "result.json").read_text())
    assert written["constraints"][0]["proxy"]["weighted"]["groups"][0]["value"] == pytest.approx(weighted)


def test_the_examiners_table_is_corrected_only_for_sampled_answers():
    """Refusals are asked five times as often, so the answers alone are far off."""
    frame = applicants(20_000, asked=(0.25, 0.05))
    rates, size = frame.groupby("truth").approved.mean(), (frame.truth == "Black").sum()

    def black(frame, blanks):
        rows = from_python(frame, blanks=blanks, reference="White", strata=frame[["region"]]).comparisons
        return next(each for each in rows if each.group == ["Black"])

    row = black(frame, "sampled")
    assert (row.basis, row.test, row.stratified.p_value) == ("corrected", "z", None)
    assert row.ratio_low < rates.Black / rates.White < row.ratio_high and abs(row.rate - rates.Black) < 0.04
    assert row.estimated_n == pytest.approx(size, rel=0.1) and row.n == (frame.race == "Black").sum()
    assert row.shortfall == pytest.approx(-row.difference * row.estimated_n)
    for alone in (black(frame, "worst_case"), black(frame.assign(race=frame.race.mask(frame.approved > 0)), "sampled")):
        assert alone.basis == "answers" and alone.rate == alone.favourable / alone.n


def test_a_few_answers_are_withheld_and_the_estimates_stay():
    few = ROWS.race.mask((ROWS.race == "Other") & ((ROWS.race == "Other").cumsum() > 2))
    whole = from_python(ROWS.assign(race=few), blanks="sampled")
    written = suppressed(whole)
    before, after = whole.required[0].proxy, written.required[0].proxy
    assert after.answers_alone is None and written.required[0].value is None
    for exact, rounded in zip(before.weighted.groups, after.weighted.groups, strict=True):
        assert 0 < abs(exact.value - rounded.value) < 0.03  # or they would add up to the total that was rounded
    other = next(each for each in written.proxies[0].groups if each.group == ["Other"])
    assert other.auc is None and "Other:" not in " ".join(written.notes) and "Other:" in " ".join(whole.notes)
    assert all(each.shortfall is None and each.estimated_n is None for each in written.comparisons)
    assert all(words in report_page(written) for words in ("ask more people", "The estimates are rounded"))


def test_no_probability_of_a_lone_answer_is_written():
    lone = from_python(ROWS.assign(race=ROWS.race.where(ROWS.race.notna().cumsum() == 1)))
    [match] = suppressed(lone).proxies
    assert match.likeliest_right is None and {each.mean_probability for each in match.groups} == {None}
    assert suppressed(lone).required[0].proxy.regression


def test_estimates_that_rest_on_a_few_people_are_withheld():
    sure = np.arange(len(ROWS)) < 2
    rest = (ROWS.p_white + ROWS.p_other) * ~sure
    frame = NO_ANSWERS.assign(p_white=rest, p_black=ROWS.p_black * ~sure, p_other=sure * 1.0)
    assert from_python(frame).required[0].proxy.weighted
    proxy = suppressed(from_python(frame)).required[0].proxy
    assert (proxy.weighted, proxy.regression, proxy.answers_needed) == (None, None, None)
    # As many expected members, spread over everyone, tell of nobody.
    spread = NO_ANSWERS.assign(p_white=ROWS.p_white + 0.995 * ROWS.p_other, p_other=0.005 * ROWS.p_other)
    assert len(suppressed(from_python(spread)).required[0].proxy.weighted.groups) == len(COLUMNS)


def test_a_percent_sign_settles_the_scale_and_a_mix_is_refused(assess):
    small = (ROWS.p_black / 100).map("{:.4%}".format)
    [match] = fairness.assess(None, ROWS.approved, None, group_probabilities={"race": {"Black": small}}).proxies
    assert match.groups[0].expected == pytest.approx(ROWS.p_black.sum() / 100, rel=1e-3)
    mixed = NO_ANSWERS.assign(p_black=small.where(ROWS.index != 7, "0.4"))
    assert "none in row 8" in assess(mixed, "--prediction approved --probability race:Black=p_black").err


def test_rounded_estimates_of_amounts_still_tell_the_groups_apart():
    frame = NO_ANSWERS.assign(pay=4000 + 500 * ROWS.score, region=ROWS.region.mask(ROWS.index < 2, "abroad"))
    whole = from_python(frame, ["region"], "pay", amounts=True, min_ratio=0.8)
    before, after = (each.required[-1].proxy.regression for each in (whole, suppressed(whole)))
    assert 0 < abs(before.value - after.value) < 0.01 and after.low <= before.low
    assert all(0 < abs(own.value - other.value) < 60 for own, other in zip(before.groups, after.groups, strict=True))
