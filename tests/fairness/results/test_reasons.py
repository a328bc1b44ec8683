"""Reasons in words, and records that were pickled."""

import ast
import pickle
from string import Formatter

import pytest

from fairness import assess
from fairness.constraints import Requirement
from fairness.results.assessment import Reason
from fairness.results.method_wording import NOTES
from fairness.results.reasons import TEMPLATES, MethodNotApplicableError, describe, describe_note, reason
from tests.data_files import ROOT

REQUIREMENT = Requirement(constraint="demographic_parity", by=("sex",), max_gap=0.1)
BY_FORMAT = {
    "and": ["sex"],
    "names": ["surname"],
    "clauses": ["it draws"],
    "rate": "selection_rate",
    "group": ["female"],
    "groups": [["female"]],
    "cause": reason("frozen"),
    "requirement": REQUIREMENT,
    "requirements": [REQUIREMENT],
    "together": [REQUIREMENT, REQUIREMENT],
    "limits": [{"constraint": "demographic_parity", "within": ["job"]}],
}


@pytest.mark.slow
def test_each_reason_is_made_with_the_data_that_its_wording_needs():
    made = set()
    for path in (path for package in ("fairness", "tasks") for path in (ROOT / package).rglob("*.py")):
        for call in ast.walk(ast.parse(path.read_text())):
            if not (isinstance(call, ast.Call) and getattr(call.func, "id", None) == "reason"):
                continue
            given = {keyword.arg for keyword in call.keywords}
            for code in (each.value for each in ast.walk(call.args[0]) if getattr(each, "value", None) in TEMPLATES):
                needed = {name for _, name, _, _ in Formatter().parse(TEMPLATES[code]) if name}
                assert None in given or needed <= given | {"by", "within", "measure"}, (path, code)
                made.add(code)
    computed = {"blanks_undeclared", "blanks_hide_fail", "margin_for_blanks", "margin_for_repeats"}
    assert set(TEMPLATES) - made == computed | {"attainable", "demonstrable"}


@pytest.mark.parametrize("kind", ["prediction", "label", "group", "stratum", "overlap"])
def test_a_users_braces_stay_text(kind):
    finding = assess(None, [0, 1, 0, 1], {"{by}": list("aabb")}, strata={"{0}": list("xxxx")}).required[0]
    text = describe(reason("blanks_undeclared", kind=kind, share=0.031, group=["{share}"]), finding)
    assert "3.1%" in text and ("{by}" if kind == "group" else "{share}") in text


def test_a_pickled_record_gains_the_fields_that_came_later():
    result = assess(None, [0, 1, 0, 1], list("aabb"))
    del result.__dict__["copies"]
    assert pickle.loads(pickle.dumps(result)).copies == 0


@pytest.mark.parametrize("code", NOTES)
def test_every_note_is_worded_alike_after_it_is_stored(code):
    data = {name: BY_FORMAT.get(spec, 2) for _, name, spec, _ in Formatter().parse(NOTES[code]) if name}
    cause = reason(code, **data)
    assert "{" not in describe_note(cause)
    assert describe_note(Reason.model_validate_json(cause.model_dump_json())) == describe_note(cause)


def test_a_refusal_keeps_its_cause_between_processes():
    error = pickle.loads(pickle.dumps(MethodNotApplicableError(reason("needs_retraining", cause=reason("frozen")))))
    assert error.cause.code == "needs_retraining" and str(error) == describe_note(error.cause)
