"""The wording of what methods and estimators say."""

import pickle
from string import Formatter

import pytest

from fairness.constraints import Requirement
from fairness.results import reasons
from fairness.results.assessment import Reason
from fairness.results.method_notes import TEMPLATES, MethodNotApplicableError, describe_note, note

REQUIREMENT = Requirement(constraint="demographic_parity", by=("sex",), max_gap=0.1)
BY_FORMAT = {
    "and": ["sex", "race"],
    "rate": "selection_rate",
    "group": ["female"],
    "groups": [["female"]],
    "cause": note("frozen"),
    "requirement": REQUIREMENT,
    "requirements": [REQUIREMENT],
    "together": [REQUIREMENT, REQUIREMENT],
    "limits": [{"constraint": "demographic_parity", "within": ["job"]}],
}


@pytest.mark.parametrize("code", TEMPLATES)
def test_every_note_is_worded_alike_after_it_is_stored(code):
    data = {name: BY_FORMAT.get(spec, 2) for _, name, spec, _ in Formatter().parse(TEMPLATES[code]) if name}
    cause = note(code, **data)
    assert "{" not in describe_note(cause)
    assert describe_note(Reason.model_validate_json(cause.model_dump_json())) == describe_note(cause)


def test_a_code_has_one_wording():
    assert not TEMPLATES.keys() & reasons.TEMPLATES.keys()


def test_a_refusal_keeps_its_cause_between_processes():
    error = pickle.loads(pickle.dumps(MethodNotApplicableError(note("needs_retraining", cause=note("frozen")))))
    assert error.cause.code == "needs_retraining" and str(error) == describe_note(error.cause)
