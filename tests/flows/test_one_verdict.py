"""The same messy rows get the same figures and the same verdict, whichever way they come in."""

import json

import numpy as np
import pandas as pd
import pytest

import fairness
from fairness.promotion.champion import Champion, compare_models
from tests.fairness.helpers import split
from tests.fairness.monitoring.test_monitor import assessed as monitored
from tests.flows.cli.helpers import assert_alike
from tests.proxies import COLUMNS, FLAGS, applicants, probabilities

ROWS = 5000
# Between them they have each kind of mess, each way to declare blanks, and every verdict.
SEEDS = (0, 1, 2, 3, 5, 6, 7, 12, 13, 16, 17, 21, 28, 30, 35, 38)
FIELDS = ("constraint", "by", "value", "low", "high", "verdict", "reason", "cause")


def messy(seed):
    """Rows and settings with a seeded mix of blanks, ids, copies, weights, strata and spellings."""
    rng = np.random.default_rng(seed)

    def happens(chance=0.35):
        return bool(rng.random() < chance)

    sex, job = rng.choice(["female", "male"], ROWS), rng.choice(["clerk", "nurse"], ROWS)
    score = rng.normal(size=ROWS) - rng.choice([0, 0.05, 0.2, 0.5]) * (sex == "female")
    frame = pd.DataFrame({"sex": sex, "job": job, "score": score, "repaid": (score + rng.normal(size=ROWS) > 0) * 1.0})
    data = {"blanks": str(rng.choice(["worst_case", "at_random", "sampled"]))}
    if happens(0.5):
        frame["person"], data["id"] = rng.integers(ROWS, size=ROWS) if happens(0.5) else np.arange(ROWS), "person"
        data["repeats"] = "people" if happens(0.2) else "auto"
        if happens(0.5):  # a join repeats approved women, with the score recomputed
            again = frame[(sex == "female") & (score > 0) & (rng.random(ROWS) < rng.choice([0.1, 0.9]))]
            frame = pd.concat([frame, again.assign(score=again.score + 0.001)], ignore_index=True)
    if happens():
        frame["weight"], data["weight"] = rng.lognormal(0, 0.4, len(frame)), "weight"
    for column in ("sex", "job", "score", "repaid"):
        if happens():
            frame[column] = frame[column].mask(rng.random(len(frame)) < rng.choice([0.005, 0.06]))
    if happens():
        frame["sex"] = frame.sex.mask(rng.random(len(frame)) < 0.1, frame.sex.str.upper())
    data["positive_is"] = "adverse" if happens() else "favourable"
    constraint = str(rng.choice(["demographic_parity", "equalized_odds", "error_rate_parity"]))
    limit = {"constraint": constraint, "by": "sex", "within": ["job"] if happens() else []}
    return frame, data, [limit | {"max_gap": 0.1}, *([limit | {"min_ratio": 0.7}] if happens() else [])]


def through_python(frame, data, require):
    options = {key: data[key] for key in ("blanks", "repeats", "positive_is") if key in data}
    return fairness.assess(
        frame.repaid, (frame.score >= 0).astype(float).mask(frame.score.isna()), frame[["sex"]], constraints=require,
        ids=frame.get("person"), sample_weight=frame.get("weight"),
        strata=frame[["job"]] if require[0]["within"] else None, **options,
    ).to_dict()  # fmt: skip


def through_the_command(evenhand, path, data, require):
    flags = ["--label", "repaid", "--score", "score", "--threshold", "0", "--sensitive", "sex", "--json"]
    flags += ["--constraint", require[0]["constraint"], *(["--min-ratio", "0.7"] if len(require) > 1 else [])]
    flags += ["--within", "job"] if require[0]["within"] else []
    flags += [word for key, value in data.items() for word in (f"--{key.replace('_', '-')}", value)]
    return json.loads(evenhand("assess", path, *flags).out)


def essentials(assessment):
    """Numbers to a tolerance, since sums depend on the order of the rows."""
    findings = [{name: each[name] for name in FIELDS} for each in assessment["constraints"] if each["required"]]
    rates = ("group", "n", "selection_rate", "tpr", "fpr", "error_rate")
    groups = [{name: each[name] for name in rates} for each in assessment["groups"]]
    whole = [assessment["verdict"], assessment["rows"], findings, groups]
    return json.loads(json.dumps(whole), parse_float=lambda text: round(float(text), 8))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_every_way_in_gives_the_same_figures_and_verdict(evenhand, tmp_path):
    verdicts, causes = set(), set()
    for seed in SEEDS:
        frame, data, require = messy(seed)
        frame.to_csv(tmp_path / "rows.csv", index=False)
        settings = {
            "name": "same",
            "data": {"path": "rows.csv", "label": "repaid", "sensitive": ["sex"], **data},
            "model": {"score": "score", "threshold": 0},
            "require": require,
            "mitigation": {"methods": []},
            "explain": {"drivers": False, "subgroups": False},
        }
        audit = fairness.audit(frame, settings)
        expected = essentials(through_python(frame, data, require))
        assert essentials(through_the_command(evenhand, tmp_path / "rows.csv", data, require)) == expected, seed
        assert essentials(audit.winner.assessment.to_dict()) == expected, seed
        assert essentials(monitored(frame, audit).assessment.to_dict()) == expected, seed
        champion = Champion("1", "", audit.model, audit)
        assert compare_models(split(frame, settings), audit.model, audit, champion).champion_verdict == expected[0], (
            seed
        )
        verdicts.add(expected[0])
        causes |= {each["cause"]["code"] for each in expected[2] if each["cause"]}
    assert verdicts == {"pass", "fail", "inconclusive"} and {"repeated_ids", "blanks_undeclared"} <= causes


@pytest.mark.parametrize(
    ("blanks", "asked", "handicap", "verdict"),
    [
        ("sampled", (0.4, 0.2), 0.0, "pass"),
        ("at_random", (0.3, 0.3), 1.0, "fail"),
        ("worst_case", (0.3, 0.3), 0.0, "inconclusive"),
        ("sampled", (0, 0), 1.0, "inconclusive"),
    ],
)
@pytest.mark.slow
def test_every_way_in_judges_probabilities_alike(evenhand, tmp_path, blanks, asked, handicap, verdict):
    frame = applicants(ROWS, asked=asked, handicap=handicap)
    frame = frame[["race", "score", *COLUMNS.values()]].assign(repaid=(frame.earlier > 0) * 1)
    frame = frame.dropna(axis="columns", how="all")
    frame.to_csv(tmp_path / "rows.csv", index=False)
    require = [{"constraint": "demographic_parity", "by": "race", "max_gap": 0.2}]
    data = {"path": "rows.csv", "label": "repaid", "sensitive": ["race"], "blanks": blanks}
    settings = {
        "name": "same",
        "data": data | {"group_probabilities": {"race": COLUMNS}},
        "model": {"score": "score", "threshold": 0},
        "require": require,
        "mitigation": {"methods": []},
        "explain": {"drivers": False, "subgroups": False},
    }
    flags = f"--label repaid --score score --threshold 0 --constraint demographic_parity --max-gap 0.2 {FLAGS} --json"
    audit = fairness.audit(frame, settings)
    from_python = fairness.assess(
        frame.repaid, frame.score, frame.get("race"), constraints=require, threshold=0, blanks=blanks,
        group_probabilities=probabilities(frame),
    )  # fmt: skip
    first, *others = [
        from_python.to_dict(),
        json.loads(evenhand("assess", tmp_path / "rows.csv", *flags.split(), "--blanks", blanks).out),
        audit.winner.assessment.to_dict(),
        monitored(frame, audit).assessment.to_dict(),
    ]
    assert first["verdict"] == verdict
    for other in others:
        assert essentials(other) == essentials(first)
        assert_alike(other["constraints"][0]["proxy"], first["constraints"][0]["proxy"])
