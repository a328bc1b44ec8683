"""Words for "not stated" mean no group, in every entry point, unless they are kept or a stored model knew them."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import fairness
from fairness.config.schema import Config
from fairness.data.groups import GroupRule, group_rows, known_group_codes
from fairness.data.reading import Table, format_of
from fairness.data.unstated import is_unstated
from fairness.monitoring.monitor import Watched, assess_batch, weigh_batch
from fairness.promotion.rules import unmet_limits
from fairness.report.law144 import impact_tables
from fairness.results.audit import AuditResult
from tests.samples import loan_settings, loans

UNSTATED = """Unknown|UNKNOWN|unk|Race Not Available|Sex Not Available|Ethnicity not available|Prefer not to say
Declined to state|Not provided|Unknown/Invalid|Not applicable|N/A|NA|null|-|(blank)|not_specified|Undisclosed|Refused
Information not provided by applicant in mail, Internet, or telephone application|Patient declined|Don't know
I don\u2019t wish to answer|Decline To Self Identify|I do not wish to self-identify|I'd rather not say|No answer|Missing
Unknown or not reported|Don't know / Refused|Unable to obtain|Choose not to disclose|9. Refused|Gender unknown
No information|Not known|Non-response|Keine Angabe|Non renseigné|Caste not stated|Race and ethnicity unknown"""
GROUPS = """Other|None|Joint|Non-binary|No|No religion|Not Hispanic or Latino|Not disabled|Other/Unknown|X|0|9
Asian, not specified|Prefer to self-describe|Not married|Two or more races|No disability|Indeterminate|Questioning|Self
No co-applicant|Not a veteran|Non-white|Unmarried|Na'vi|Caste|Caste, unknown|None of these|Not listed|<25|Student"""


def test_only_words_that_say_nothing_more_are_unstated():
    words, groups = (text.replace("\n", "|").split("|") for text in (UNSTATED, GROUPS))
    assert [word for word in words if not is_unstated(word, "caste")] == []
    assert [group for group in groups if is_unstated(group, "caste")] == []


def test_na_among_two_letter_codes_is_a_group():
    assert group_rows("race", pd.Series(["AA", "NA", "W"])).groups == (("AA",), ("NA",), ("W",))
    assert group_rows("sex", pd.Series(["F", "NA", "M"])).codes.tolist() == [0, -1, 1]


def hires():
    sex = np.repeat(["Female", "Male", "Unknown"], [400, 400, 100])
    return pd.DataFrame({"sex": sex, "hired": np.r_[np.tile([0, 1], 400), np.ones(80), np.zeros(20)].astype(int)})


def test_unknown_is_not_the_reference_and_counts_as_unknown():
    frame = hires()
    result = fairness.assess(None, frame.hired, frame.sex)
    assert [(each.group, each.impact_ratio) for each in result.groups] == [(["Female"], 1), (["Male"], 1)]
    assert result.unknown == {"sex": 100} and impact_tables(result)[0].unknown == 100
    assert "'Unknown' (100 rows)" in result.repairs[0]
    kept = fairness.assess(None, frame.hired, frame.sex, keep_groups="unknown")
    assert (kept.groups[0].impact_ratio, kept.repairs) == (0.625, [])


@pytest.mark.parametrize("held", [(), ("--id", "person")])
def test_the_command_reads_them_among_words_and_among_binned_numbers(evenhand, tmp_path, held):
    frame = hires().assign(person=range(900), age=[*np.tile([20, 30, 60], 290), *["Not stated"] * 30])
    frame.to_csv(tmp_path / "t.csv", index=False)

    def assessed(*more):
        flags = ["--prediction=hired", "--sensitive=sex", "--sensitive=age", "--bins=age=40", "--json", *held]
        return json.loads(evenhand("assess", tmp_path / "t.csv", *flags, *more).out)

    result = assessed()
    assert (result["unknown"]["sex"], result["unknown"]["age"]) == (100, 30)
    assert sum(words in repair for repair in result["repairs"] for words in ("(100 rows)", "(30 rows)")) == 2
    kept = assessed("--keep-group", "not stated")
    ages = {each["group"][0]: each["n"] for each in kept["groups"] if each["by"] == ["age"]}
    assert ages == {"<40": 580, ">=40": 290, "Not stated": 30} and kept["unknown"]["sex"] == 100


def test_a_stratum_and_a_merged_word_stay():
    frame = hires()
    strata = pd.DataFrame({"office": np.tile(["Unknown", "Unknown", "Leeds", "Leeds"], 200)})
    assert fairness.assess(None, frame.hired[:800], frame.sex[:800], strata=strata).verdict == "pass"
    merged = group_rows("sex", frame.sex, GroupRule(merge={"Other": ("unknown",)}))
    assert merged.sizes().tolist() == [400, 400, 100]


def test_a_stored_model_keeps_the_groups_that_it_knew():
    stored = {"sex": GroupRule.model_validate({"edges": [], "merge": {}, "categorical": False})}
    rows = pd.DataFrame({"sex": ["unknown", "F", "Declined"]})
    assert known_group_codes(["sex"], [["F"], ["Unknown"]], rows, stored).tolist() == [1, 0, -1]
    assert known_group_codes(["sex"], [["F"], ["M"]], rows, stored).tolist() == [-1, 0, -1]


def partly_unknown():
    frame = loans(2000)
    frame.loc[::8, "sex"] = "Unknown"
    frame.loc[1, "sex"] = "Prefer not to say"
    return frame


def test_an_estimator_fits_without_them_and_an_earlier_pickle_decides_as_it_did():
    frame = partly_unknown()
    features, require = frame[["skill", "club"]], {"constraint": "demographic_parity", "by": "sex", "max_gap": 0.3}

    def fitted(**more):
        model = fairness.FairClassifier(LogisticRegression(), require, "prediction", blanks="at_random", **more)
        return model.fit(features, frame.approved, sensitive_features=frame.sex)

    assert "'Unknown' (250 rows)" in fitted().report_["repairs"][0]
    kept = fitted(keep_groups=["Unknown"])
    assert ("Unknown",) in kept._groups[("sex",)]
    decided = kept.predict(features, sensitive_features=frame.sex)
    del kept.keep_groups
    assert (pickle.loads(pickle.dumps(kept)).predict(features, sensitive_features=frame.sex) == decided).all()


def test_an_audit_lists_them_and_an_earlier_one_is_watched_as_it_was_audited():
    frame = partly_unknown()
    today = Config.model_validate(loan_settings(mitigation={"methods": []}))
    table = Table(frame, {name: format_of(frame[name]) for name in frame}, (), {})
    audit = fairness.audit(frame, loan_settings(mitigation={"methods": []}))
    assert [each.group for each in audit.data.groups if each.by == ["sex"]] == [["female"], ["male"]]
    assert any("'Prefer not to say' (1 row), 'Unknown' (250 rows)" in repair for repair in audit.data.repairs)
    watched = assess_batch(table, today, audit.model, audit)
    assert watched.assessment.unknown["sex"] == 251 and "(250 rows)" in watched.data.repairs[0]

    kept = fairness.audit(frame, loan_settings(mitigation={"methods": []}, data={"keep_groups": "Unknown"}))
    stored = kept.to_dict()
    del stored["config"]["data"]["keep_groups"]
    earlier = AuditResult.model_validate(stored)
    assert earlier.settings == kept.settings and "data.keep_groups differs" in unmet_limits(earlier, today)
    findings = assess_batch(table, today, kept.model, earlier)
    assert findings.assessment.unknown["sex"] == 1
    champion = Watched("1", "", kept.model, earlier)
    assert len({weigh_batch(None, findings, config, champion).basis for config in (today, kept.settings)}) == 1
