"""Reasons in words, and records that were pickled."""

import ast
import pickle
from string import Formatter

import pytest

from fairness import assess
from fairness.results.reasons import TEMPLATES, describe, reason
from tests.data_files import ROOT


def test_each_reason_is_made_with_the_data_that_its_wording_needs():
    made = set()
    for path in (path for package in ("fairness", "tasks") for path in (ROOT / package).rglob("*.py")):
        for call in ast.walk(ast.parse(path.read_text())):
            if not (isinstance(call, ast.Call) and getattr(call.func, "id", None) == "reason"):
                continue
            code, given = call.args[0].value, {keyword.arg for keyword in call.keywords}
            needed = {name for _, name, _, _ in Formatter().parse(TEMPLATES[code]) if name}
            assert None in given or needed <= given | {"by", "within", "measure"}, (path, code)
            made.add(code)
    assert set(TEMPLATES) - made == {"blanks_undeclared", "blanks_hide_fail"}  # which are made from "blanks"


@pytest.mark.parametrize("kind", ["prediction", "label", "group", "stratum", "overlap"])
def test_a_users_braces_stay_text(kind):
    finding = assess(None, [0, 1, 0, 1], {"{by}": list("aabb")}, strata={"{0}": list("xxxx")}).required[0]
    text = describe(reason("blanks_undeclared", kind=kind, share=0.031, group=["{share}"]), finding)
    assert "3.1%" in text and ("{by}" if kind == "group" else "{share}") in text


def test_a_pickled_record_gains_the_fields_that_came_later():
    result = assess(None, [0, 1, 0, 1], list("aabb"))
    del result.__dict__["copies"]
    assert pickle.loads(pickle.dumps(result)).copies == 0
