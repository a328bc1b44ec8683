"""Audits whose groups are known as probabilities, with true answers from some rows or from none."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from fairness.auditing.cohorts import sensitive_groups
from fairness.auditing.expectations import check_table
from fairness.auditing.roles import frame_as_data
from fairness.config.loading import config_from_mapping
from fairness.errors import InputError
from tests.fairness.helpers import split

PARITY = {"constraint": "demographic_parity", "by": "race", "max_gap": 0.1}
COLUMNS = {"White": "p_white", "Black": "p_black"}


def applicants(rows, answered=0.2, seed=0):
    """The column `truth` is for the tests alone."""
    rng = np.random.default_rng(seed)
    black = rng.random(rows) < 0.35
    chance = expit(np.log(0.35 / 0.65) + 2.2 * (2.2 * (black - 0.5) + rng.normal(size=rows)))
    frame = pd.DataFrame({"skill": rng.normal(size=rows), "wealth": rng.normal(size=rows) - 1.2 * black})
    frame["repaid"] = frame.skill + 0.5 * frame.wealth + 0.6 * rng.normal(size=rows) > -0.2
    frame["truth"] = np.where(black, "Black", "White")
    frame["race"] = frame.truth.where(rng.random(rows) < answered)
    return frame.assign(p_white=1 - chance, p_black=chance)


def settings(data=(), **more):
    own = {"label": "repaid", "sensitive": ["race"], "drop": ["truth"], "blanks": "sampled"}
    return {
        "name": "loans",
        "data": {"path": "rows", **own, "group_probabilities": {"race": COLUMNS}, **dict(data)},
        "model": {"kind": "linear"},
        "require": [PARITY],
        "mitigation": {"methods": ["frontier"]},
        **more,
    }


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"data": {"group_probabilities": {"rase": COLUMNS}}}, "not under sensitive"),
        ({"data": {"group_probabilities": {"race": {}}}}, "needs each group"),
        ({"data": {"group_probabilities": {"race": COLUMNS, "Race": {"Black": "p"}}}}, "twice"),
        ({"data": {"weight": "p_black"}}, "named twice"),
        ({"mitigation": {"sensitive_use": "prediction"}}, "sensitive_use: prediction"),
        ({"data": {"sensitive": ["race", "sex"]}, "require": [PARITY | {"by": "sex", "within": "race"}]}, "within"),
    ],
)
def test_a_config_is_refused_by_name(changed, message):
    with pytest.raises(InputError, match=message):
        config_from_mapping(settings(**changed))


@pytest.mark.parametrize("answers", ["absent", "blank", "spelled otherwise"])
def test_the_answers_may_be_absent_and_the_probabilities_text(answers):
    given, config = applicants(400), config_from_mapping(settings())
    frame = given.assign(**{name: (100 * given[name]).map("{:.1f}%".format) for name in COLUMNS.values()})
    frame = {
        "absent": frame.drop(columns="race"),
        "blank": frame.assign(race=np.nan),
        "spelled otherwise": frame.rename(columns={"race": "Race"}),
    }[answers]
    table = frame_as_data(frame, config.data)
    grouping, validation = sensitive_groups(table.frame, "race", config.data), check_table(table, config)
    assert grouping.probabilities[:, grouping.code_of(["Black"])] == pytest.approx(given.p_black, abs=0.001)
    assert grouping.sizes().sum() == (given.race.count() if answers == "spelled otherwise" else 0)
    assert validation.success and not validation.warnings
    assert split(frame, settings()).summary.features == ["skill", "wealth"]


def test_no_row_moves_when_answers_come_in_or_probabilities_change():
    frame, fixed = applicants(600), settings({"test_share": 0.4})
    later = frame.assign(race=frame.truth, p_white=frame.p_white.round(2), p_black=frame.p_black.round(2))
    first, *others = (split(each, fixed) for each in (frame, later, frame.drop(columns="race")))
    for other in others:
        assert other.gate.frame.skill.tolist() == first.gate.frame.skill.tolist()
        assert other.summary.split == first.summary.split
        assert other.summary.digest != first.summary.digest
