"""The parts that need no server: settings, event payloads, the rules of promotion, and the cache."""

import copy
import json
import subprocess
import sys

import numpy as np
import pytest

from fairness.config.loading import load_config
from fairness.config.schema import Config
from fairness.data.features import Feature
from fairness.data.reading import ColumnFormat
from fairness.errors import InputError
from fairness.lifecycle.drift import feature_profile
from fairness.lifecycle.promotion import check_verdict, unmet_limits, weigh
from tasks.orchestration.artifacts import as_text
from tasks.orchestration.cache import TrainingCache
from tasks.orchestration.events import data_named_by
from tasks.system.environment import slug
from tests.flows.operations.helpers import SECRET, fair_loans, parity
from tests.samples import loan_settings, write_project

FINDING = {
    "constraint": "demographic_parity", "by": ["sex"], "measure": "gap", "against": "groups", "loss": None,
    "loss_cap": None, "low": 0.0, "high": 0.08, "required": True, "verdict": "pass",
}  # fmt: skip
AUDIT = {
    "verdict": "pass", "promotable": True, "model_uri": "models:/m-1", "selected": "frontier", "summary": ["PASS"],
    "config": loan_settings(), "data": {"features": ["skill", "job"]},
    "candidates": [
        {"name": "frontier", "sensitive_use": "inferred", "beats_constant": True, "notes": [],
         "assessment": {"verdict": "pass", "constraints": [FINDING]}},
    ],
}  # fmt: skip
BETTER_CHAMPION = {
    "version": "1", "problem": None, "rows": 900, "metric": "accuracy", "champion_score": 0.8, "challenger_score": 0.7,
    "champion_is_better": True, "champion_verdict": "pass", "champion_uses_too_much": False, "may_have_seen_rows": None,
    "champion_uses_dropped": [],
}  # fmt: skip


@pytest.mark.parametrize(
    ("operations", "cause"),
    [
        ({"audit_schedule": "daily"}, "five cron fields"),
        ({"audit_schedule": "0 0 31 2 *"}, "five cron fields"),
        ({"monitor_schedule": "0 6 * * *"}, "needs monitor_data"),
        ({"monitor_query": "select 1"}, "needs data.url_env"),
        ({"webhook_env": f"https://hooks.example/{SECRET}"}, "not the URL"),
        ({"dask": "yes"}, "give local"),
        ({"cooldown_hours": 0}, "greater than 0"),
    ],
)
def test_bad_settings_are_refused(tmp_path, operations, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        load_config(write_project(tmp_path, fair_loans(5), loan_settings(operations=operations)))
    assert SECRET not in str(refusal.value)


@pytest.mark.parametrize(
    "payload",
    [
        {},
        [],
        {"path": "a.csv"},
        {"data": 3},
        {"data": " "},
        {"data": "a\0"},
        {"data": ["a"]},
        {"data": "a", "out": "b"},
    ],
)
def test_a_malformed_event_is_refused(payload):
    with pytest.raises(InputError, match="Malformed"):
        data_named_by(json.dumps(payload))


@pytest.mark.parametrize(
    ("changes", "met"),
    [
        ({}, True),
        ({"require": parity(0.08)}, True),
        ({"require": parity(0.07)}, False),
        ({"require": [{"constraint": "demographic_parity", "by": "region", "max_gap": 0.5}]}, False),
        ({"require": [*parity(0.15), {"constraint": "equalized_odds", "by": "sex", "max_gap": 0.5}]}, False),
        ({"confidence": 0.99}, False),
        ({"confidence": 0.9}, True),
        ({"mitigation": {"sensitive_use": "training"}}, False),
        ({"data": {"max_unknown": 0.01}}, False),
        ({"data": {"merge": {"sex": {"all": ["male", "female"]}}}}, False),
        ({"data": {"label": "repaid"}}, False),
        ({"data": {"sensitive": ["sex", "job"]}}, False),
        ({"data": {"path": "elsewhere.csv"}, "seed": 4}, True),
    ],
)
def test_an_earlier_pass_counts_only_if_it_shows_the_current_limits(changes, met):
    assert (not unmet_limits(AUDIT, Config.model_validate(loan_settings(**changes)))) == met


def test_a_pass_that_is_near_constant_or_not_logged_is_refused():
    assert check_verdict(AUDIT) is None
    assert check_verdict(AUDIT | {"model_uri": None}).cause == "not_logged"
    weak = copy.deepcopy(AUDIT)
    weak["candidates"][0]["beats_constant"] = False
    assert check_verdict(weak).cause == "near_constant"


@pytest.mark.parametrize(
    ("changes", "uncompared", "cause"),
    [
        ({}, False, "less_accurate"),
        ({}, True, "less_accurate"),
        ({"champion_is_better": False}, False, None),
        ({"champion_verdict": "inconclusive"}, False, None),
        ({"champion_uses_too_much": True}, False, None),
        ({"champion_uses_dropped": ["leak"]}, False, "less_accurate"),
        ({"champion_uses_dropped": ["leak"]}, True, None),
        ({"may_have_seen_rows": "another recipe"}, False, "less_accurate"),
        ({"may_have_seen_rows": "another recipe"}, True, None),
        ({"problem": "it is gone"}, False, "uncompared"),
        ({"problem": "it is gone"}, True, None),
    ],
)
def test_the_comparison_decides(changes, uncompared, cause):
    ruling = weigh(AUDIT, BETTER_CHAMPION | changes, uncompared)
    assert ruling.cause == cause
    assert ("may have been trained on" in " ".join(ruling.reasons)) == ("may_have_seen_rows" in changes)


def test_users_text_stays_text():
    from markdown_it import MarkdownIt

    markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    for name in ("</script>", "![a](http://b)", "a|b", "_a_ **b** `c` ~~d~~", "&lt; \\", "<25", "snake_case"):
        tokens = markdown.parse(f"| h |\n| --- |\n| {as_text(name)} |")
        cell = [token for token in tokens if token.type == "inline"][-1]
        assert [(child.type, child.content) for child in cell.children] == [("text", name)]
    names = ["a b", "a.b", "A-b", "Müller", "日本"]
    assert len({*map(slug, names)}) == len(names) and all(slug(name).replace("-", "").isalnum() for name in names)


def test_the_cache_keeps_within_its_limit(tmp_path, monkeypatch):
    monkeypatch.setenv("EVENHAND_HOME", str(tmp_path))
    monkeypatch.setenv("EVENHAND_CACHE_MB", "1")
    caches = [TrainingCache(name, "key") for name in "abc"]
    for cache in caches:
        cache.save("step", bytes(400_000))
    caches[0].save("too large", bytes(1_100_000))
    assert [cache.load("step") is not None for cache in caches].count(True) == 2 and caches[2].load("step")
    assert sum(path.stat().st_size for path in tmp_path.rglob("*.pickle")) <= 1e6
    assert (tmp_path / "cache").stat().st_mode & 0o077 == 0
    for path in tmp_path.rglob("*.pickle"):
        path.write_bytes(b"cut short")
    assert caches[2].load("step") is None


def test_the_profile_holds_nobodys_value():
    salaries = np.r_[np.random.default_rng(0).uniform(20_000, 90_000, 500), 1_234_567.0]
    (entry,) = feature_profile(salaries[:, None], [Feature(name="salary", format=ColumnFormat(kind="number"))])
    assert entry["high"] <= 90_000 and entry["low"] % 1000 == entry["high"] % 1000 == 0 and entry["within"] > 0.95


def test_help_loads_no_heavy_library():
    script = "import sys, flows.cli; flows.cli.make_parser(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "flows.cli.commands.serve" in loaded and not {"prefect", "mlflow", "pandas", "sklearn", "dask"} & set(loaded)
