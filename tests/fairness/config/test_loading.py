"""Configs as people write and save them."""

import copy
import traceback
from pathlib import Path

import pytest
import yaml

from fairness.config.loading import config_from_mapping, load_config, read_settings
from fairness.errors import InputError

CONFIG = """\
name: loans
data:
  path: data.csv
  label: y
  sensitive: [Größe]
require:
  - {constraint: demographic_parity, by: Größe, max_gap: 0.05}
"""


def with_data(*lines):
    return CONFIG.replace("  label: y\n", "  label: y\n" + "".join(f"  {line}\n" for line in lines))


@pytest.fixture
def load(tmp_path):
    def load(content, data_path=None):
        (tmp_path / "config.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_config(tmp_path / "config.yaml", data_path)

    return load


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_windows_and_mac_files(load, encoding, line_end):
    assert load(CONFIG.replace("\n", line_end).encode(encoding)) == load(CONFIG)


def test_tabs_after_a_value(load):
    assert load(CONFIG.replace("\n", "\t\n").replace("label: ", "label:\t")) == load(CONFIG)


def test_text_copied_from_a_page(load):
    assert load(f"```yaml\n{CONFIG}```\n".replace(": ", ":\xa0", 1).replace("  ", "\xa0\xa0")) == load(CONFIG)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (r"in\new.csv", "{}/in/new.csv"),
        (r'"in\new.csv"', "{}/in/new.csv"),
        (r'"in\\new.csv"', "{}/in/new.csv"),
        ("in/../parts/*.csv", "{}/parts/*.csv"),
        ("s3://bucket/a.csv?x=1", "s3://bucket/a.csv?x=1"),
    ],
)
def test_paths(load, tmp_path, written, expected):
    assert load(CONFIG.replace("data.csv", written)).data.path == expected.format(tmp_path)


def test_data_path_starts_at_the_working_directory_and_replaces_a_query(load, tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    text = CONFIG.replace("path: data.csv", "query: select 1\n  url_env: DB") + "validation: {suite: s.json}"
    config = load(text, "new.csv")
    assert (config.data.path, config.data.query) == (str(tmp_path / "here" / "new.csv"), None)
    assert config.validation.suite == str(tmp_path / "s.json")


def test_values_stay_as_written(load):
    data = load(
        with_data("positive: [yes, No, on, 007, 1:30, 1.10, 2024-01-02, 1, true]", "missing: [null, -9]", "id: 1.0")
    ).data
    assert data.positive == ("yes", "No", "on", "007", "1:30", "1.10", "2024-01-02", 1, True)
    assert (data.missing, data.id) == (("null", "-9"), "1.0")


def test_switches_and_estimator_parameters_have_types(load):
    params = "{a: no, b: 1e-3, c: null, d: {0: 1, 1: 5}, e: '7', f: [8, auto]}"
    model = load(CONFIG + f"model: {{allow_stored_rows: yes, params: {params}}}").model
    assert model.allow_stored_rows is True
    assert model.params == {"a": False, "b": 0.001, "c": None, "d": {0: 1, 1: 5}, "e": "7", "f": [8, "auto"]}


def test_aliases_and_merges(load):
    config = load(CONFIG.replace("- {", "- &first {") + "  - {<<: *first, constraint: equalized_odds}\n")
    assert (config.require[1].constraint, config.require[1].max_gap) == ("equalized_odds", 0.05)


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
BAD = {
    "empty": ("", "is empty"),
    "a data file": ("a,b\n1,2\n", "key: value"),
    "binary": (b"\x01\x02\x03" * 9, "control characters"),
    "misspelt key": (
        CONFIG.replace("label", "lable"),
        r"data\.lable is not a setting\. Did you mean 'label'",
    ),
    "key in a list": (CONFIG.replace("max_gap", "maxgap"), r"require\[1\]\.maxgap .* Did you mean 'max_gap'"),
    "misplaced key": (CONFIG + "positive: 1", "belongs under data"),
    "missing key": (CONFIG.replace("  label: y\n", ""), r"data\.label is missing"),
    "no value": (CONFIG + "confidence:", "confidence has no value"),
    "wrong choice": (CONFIG + "mitigation: {methods: [reweighting]}", "Did you mean 'reweighing'"),
    "wrong objective": (CONFIG + "mitigation: {objective: acuracy}", r"objective must .* mean 'accuracy'"),
    "half the costs": (
        CONFIG + "mitigation: {objective: {false_positive: 1}}",
        r"e\.false_negative is missing",
    ),
    "decimal comma": (CONFIG + "confidence: 0,9", "confidence should be a number"),
    "out of range": (CONFIG + "confidence: 95", "confidence should be less than 1"),
    "not a number": (CONFIG + "confidence: nan", "confidence should be"),
    "repeated key": (with_data("label: z"), r"line 5: data\.label is given twice"),
    "unquoted symbol": (with_data("positive: >50K"), "line 5.*quotes"),
    "tab": (CONFIG.replace("  label", "\tlabel"), "line 4.*not tabs"),
    "tag": (CONFIG + "seed: !!python/name:int ''", "tags are not allowed"),
    "two documents": (CONFIG + "---\n" + CONFIG, "another document"),
    "query alone": (with_data("query: select 1"), "url_env"),
    "too large": (CONFIG + "#" * 300_000, "limit"),
    "alias expansion": (LAUGHS, "aliases"),
    "alias of itself": ("a: &a {<<: *a}", "aliases"),
    "too deep": ("a: " + "[" * 100_000, "nested"),
}


@pytest.mark.parametrize("case", BAD)
def test_one_short_message(load, case):
    content, message = BAD[case]
    with pytest.raises(InputError, match=message) as caught:
        load(content)
    assert "config.yaml" in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_missing_config(tmp_path):
    with pytest.raises(InputError, match="Cannot read the config"):
        load_config(tmp_path / "absent.yaml")


@pytest.mark.parametrize("line", ["url_env: {}", "url: {}", "id: [{}", "header_row: {}"])
def test_errors_hold_no_credential(load, line):
    secret = "hunter2"
    with pytest.raises(InputError) as caught:
        load(with_data(line.format(f"postgresql://me:{secret}@host/db")))
    assert caught.value.__context__ is None
    assert secret not in "".join(traceback.format_exception(caught.value))


def test_a_mapping_gives_the_config_of_its_file_and_stays_as_it_is(load, tmp_path, monkeypatch):
    settings = yaml.safe_load(CONFIG)
    settings["data"]["path"] = Path("data.csv")
    before = copy.deepcopy(settings)
    assert config_from_mapping(settings, base=tmp_path) == load(CONFIG)
    assert config_from_mapping(read_settings(tmp_path / "config.yaml")) == load(CONFIG)
    monkeypatch.chdir(tmp_path)
    assert config_from_mapping(settings) == load(CONFIG)
    assert config_from_mapping(settings, data_path="new.csv") == load(CONFIG, "new.csv")
    assert settings == before


@pytest.mark.parametrize("case", ["misspelt key", "key in a list", "misplaced key", "missing key", "out of range"])
def test_a_mapping_gets_the_messages_of_a_file(case):
    content, message = BAD[case]
    with pytest.raises(InputError, match=f"The config: .*{message}"):
        config_from_mapping(yaml.safe_load(content))
