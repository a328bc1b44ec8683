"""Audits of classes, bands and amounts, checked on many new rows."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from fairness import assess, audit
from tests.samples import GRADES, graded, graded_settings

NEW = graded(60_000, seed=1)
AS_ASSESSED = {
    "classes": ("grade", {"multiclass": True}),
    "ordered": ("grade", {"order": GRADES}),
    "bands": ("repaid", {"threshold": [1, 2]}),
    "amounts": ("limit", {"amounts": True}),
}


def limit(constraint, **more):
    return {"constraint": constraint, "by": "sex", **more}


def audited(kind, require, use="inferred", rows=None, guards=None, **changes):
    mitigation = {"methods": ["frontier"], "sensitive_use": use, **(guards or {})}
    explain = {"drivers": False, "subgroups": False}
    settings = graded_settings(kind, require=require, mitigation=mitigation, explain=explain, **changes)
    return audit(graded(30_000) if rows is None else rows, settings)


def on_new_rows(result, kind, require, rows=NEW, **more):
    label, options = AS_ASSESSED[kind]
    answers = result.model.predict(rows)
    return assess(rows[label], answers, rows[["sex"]], constraints=require, **options, **more).required


def codes(result):
    return [each.code for each in result.candidate("frontier").reasons]


CASES = [
    ("classes", limit("demographic_parity", max_gap=0.06)),
    ("ordered", limit("demographic_parity", min_ratio=0.85, reference="male")),
    ("bands", limit("demographic_parity", max_gap=0.03, against="overall")),
    ("bands", limit("true_positive_rate_parity", max_gap=0.06)),
    ("amounts", limit("demographic_parity", max_gap=0.08)),
    ("amounts", limit("mean_parity", max_gap=15)),
    ("amounts", limit("mean_parity", max_smd=0.15)),
    ("amounts", limit("mean_parity", min_ratio=0.985)),
]


@pytest.mark.parametrize("use", ["inferred", "prediction"])
@pytest.mark.parametrize(("kind", "required"), CASES)
@pytest.mark.usefixtures("winner_only")
@pytest.mark.slow
def test_a_repair_passes_holds_on_new_rows_and_is_no_stronger_than_it_must_be(kind, required, use):
    result = audited(kind, [required], use)
    assert (result.selected, result.promotable, result.winner.drawn_share) == ("frontier", True, 0)
    assert ("sex" in result.model.interface.names) == (use == "prediction")
    [finding] = on_new_rows(result, kind, [required])
    used = (1 - finding.value) / (1 - finding.limit) if finding.measure == "ratio" else finding.value / finding.limit
    assert 0.1 < used <= 1


@pytest.mark.parametrize("kind", ["classes", "amounts"])
@pytest.mark.slow
def test_at_level_training_the_repair_is_the_learner_itself(kind):
    require = [limit("demographic_parity", max_gap=0.08)]
    result = audited(kind, require, "training")
    assert (result.selected, result.promotable, result.winner.sensitive_use) == ("frontier", True, "training")
    assert result.rule.kind in ("likeliest", "average") and on_new_rows(result, kind, require)[0].value <= 0.08


def test_bands_have_no_repair_at_level_training():
    result = audited("bands", [limit("demographic_parity", max_gap=0.05)], "training")
    assert [each.cause.code for each in result.skipped] == ["sensitive_use"] and not result.promotable


@cache
def reading_the_group(kind):
    return audited(
        kind, [limit("equalized_odds" if kind == "bands" else "demographic_parity", max_gap=0.07)], "prediction"
    )


@pytest.mark.parametrize("kind", ["bands", "amounts"])
@pytest.mark.slow
def test_a_rule_that_reads_the_group_keeps_the_order_within_it(kind):
    result = reading_the_group(kind)
    answers = result.model.scores(NEW).assign(sex=NEW.sex).sort_values(["score", "prediction"])
    assert result.selected == "frontier"
    assert answers.groupby("sex").prediction.is_monotonic_increasing.all()


@pytest.mark.slow
def test_the_cut_offs_that_are_quoted_for_a_group_are_those_that_are_served():
    result = reading_the_group("bands")
    [sentence] = [each for each in result.rule.sentences if "sex is female" in each]
    cut_offs = np.array(sentence.rstrip(".").partition("are ")[2].split(", "), dtype=float)
    for step, expected in ((-0.01, [0, 1]), (0.01, [1, 2])):
        assert result.model.predict(pd.DataFrame({"points": cut_offs + step, "sex": "female"})).tolist() == expected


@pytest.mark.slow
def test_the_knots_that_are_written_down_are_nobodys_own_amount():
    result = reading_the_group("amounts")
    knots, amounts = np.array(result.rule.prices.answers), result.models["baseline"].predict(graded(30_000))
    assert np.allclose(knots, knots.round(1)) and (amounts > knots[-1]).sum() >= 5 <= (amounts < knots[0]).sum()


@pytest.mark.slow
def test_a_class_can_be_redone_from_the_table_of_prices():
    result = audited("classes", [limit("equalized_odds", max_gap=0.08)])
    table, inputs = result.rule.prices, result.model.rule_inputs(NEW[:2000])
    worth = inputs.filter(like="label_chance").to_numpy() @ table.utilities
    for line in table.lines:
        worth -= np.outer(inputs.get(line.input, np.ones(len(inputs))) * inputs.get(line.label, 1), line.prices)
    assert np.take(table.answers, worth.argmax(axis=1)).tolist() == result.model.predict(NEW[:2000]).tolist()


@pytest.mark.slow
def test_parity_and_unbiased_errors_are_said_to_conflict_and_a_third_limit_is_not_blamed():
    require = [
        limit("mean_parity", max_gap=10),
        limit("mean_error_parity", max_gap=10),
        limit("calibration", max_gap=90),
    ]
    result = audited("amounts", require, "prediction")
    assert not result.promotable and codes(result) == ["conflict"]
    named = result.candidate("frontier").details.out_of_reach
    assert [each.constraint for each in named] == ["mean_parity", "mean_error_parity"]


@pytest.mark.parametrize("use", ["inferred", "prediction"])
@pytest.mark.usefixtures("winner_only")
@pytest.mark.slow
def test_an_ordered_class_moves_to_its_neighbour_and_never_to_the_other_end(use):
    def five(rows):
        return rows.assign(grade=pd.qcut(-rows.limit, 5, labels=list("ABCDE")).astype(str))

    require, data = [limit("demographic_parity", max_gap=0.06)], {"order": list("ABCDE")}
    result = audited("ordered", require, use, five(graded(20_000, bias=0.6)), data=data)
    before, after = (each.decide(NEW) for each in result.models.values())
    assert result.promotable and np.abs(after - before).max() == 1
    alike = NEW.sort_values("skill").assign(sex="female", club=0.0)
    assert (np.diff(result.model.decide(alike)) <= 0).all()


@pytest.mark.slow
def test_a_surcharge_that_most_do_not_pay_is_scaled_and_nobody_else_starts_to_pay():
    def charged(rows):
        surcharge = 100 * np.expm1(np.maximum(rows.skill - 0.8, 0))
        return rows.assign(points=surcharge, limit=surcharge * (1 + (rows.limit % 1 - 0.5) / 5))

    require, new = [limit("mean_parity", max_gap=4)], charged(NEW)
    settings = {"model": {"score": "points"}, "data": {"positive_is": "adverse", "repeats": "people"}}
    result = audited("amounts", require, "prediction", charged(graded(30_000)), **settings)
    after = result.model.predict(new)
    assert (result.selected, result.promotable) == ("frontier", True)
    assert ((after > 0) == (new.points > 0)).all() and after.min() == 0
    assert on_new_rows(result, "amounts", require, new)[0].value <= 4


@pytest.mark.slow
def test_errors_that_fall_one_way_are_mended():
    rows, new = (each.assign(limit=each.limit + 60 * (each.sex == "male"), club=0.0) for each in (graded(12_000), NEW))
    for required in (limit("mean_error_parity", max_gap=15), limit("calibration", max_gap=20)):
        result = audited("amounts", [required], "prediction", rows)
        assert (result.selected, result.promotable) == ("frontier", True)
        assert on_new_rows(result, "amounts", [required], new)[0].value <= required["max_gap"]


@pytest.mark.usefixtures("winner_only")
@pytest.mark.slow
def test_the_volume_of_each_class_and_the_mean_amount_are_kept():
    parity, guards = [limit("demographic_parity", min_ratio=0.88)], {"max_volume_change": 0.01}
    result = audited("ordered", parity, guards=guards)
    before, after = (pd.Series(each.predict(NEW)).value_counts(normalize=True) for each in result.models.values())
    assert result.promotable and (before - after).abs().max() < 0.01
    # A ratio of means is most cheaply met by paying everyone more.
    rows = graded(30_000).assign(limit=lambda each: each.limit - 500)
    result = audited("amounts", [limit("mean_parity", min_ratio=0.97)], rows=rows, guards=guards)
    before, after = (each.predict(NEW) for each in result.models.values())
    assert result.promotable and abs(after.mean() - before.mean()) < 0.01 * before.std()


@pytest.mark.slow
def test_a_large_group_that_is_worse_off_is_lifted_although_lowering_the_small_one_costs_less():
    rows, new = (each[(each.sex == "female") | (each.index % 25 == 0)] for each in (graded(40_000, bias=0.8), NEW))
    require = [limit("mean_parity", max_gap=40)]
    result = audited("amounts", require, "prediction", rows, {"max_volume_change": 0.2})
    before, after = (each.predict(new) for each in result.models.values())
    change = pd.Series(after - before).groupby(new.sex.to_numpy()).mean()
    assert result.promotable and change.female > 0.1 * (change.female - change.male) > 0


@pytest.mark.slow
def test_weights_and_strata_are_those_of_the_limit():
    def shaped(rows):
        rows = rows.assign(region=np.where(rows.club > 1.25, "north", "south"))
        return rows.assign(weight=np.where((rows.sex == "male") & (rows.skill > 0), 3, 1.1))

    require, new = [limit("mean_parity", max_gap=25, within="region")], shaped(NEW)
    result = audited("amounts", require, "prediction", shaped(graded(12_000)), data={"weight": "weight"})
    [finding] = on_new_rows(result, "amounts", require, new, sample_weight=new.weight, strata=new[["region"]])
    assert result.promotable and 5 < finding.value <= 25
