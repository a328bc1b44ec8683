"""What was checked of a team's own model, and the words for it."""

from typing import Literal

from fairness.errors import listing
from fairness.results.base import Record

UNCLEANED = "Your own model gets its cells uncleaned: the repairs in reading are for groups and Evenhand's learners."
# Where the baseline's decisions come from.
DecisionBasis = Literal[
    "own_cut_off", "own_decisions", "no_cut_off", "given_threshold", "score_only", "numbers",
    "own_likeliest", "own_classes", "not_likeliest", "chances_only",
]  # fmt: skip
_BASES: dict[DecisionBasis, str] = {
    "own_cut_off": "The baseline's decisions equal the model's own on all {rows:,} rows.",
    "own_decisions": "The baseline's decisions are the model's own.",
    "no_cut_off": "The baseline's decisions are the model's own, which are no cut-off on its score.",
    "given_threshold": "The baseline's decisions are those of model.threshold, and were not compared with the model's.",
    "score_only": "The model's scores are cut by Evenhand, and no decisions of its own were compared.",
    "numbers": "The baseline's predictions are the model's own.",
    "own_likeliest": "The baseline's classes equal the model's own on all {rows:,} rows.",
    "own_classes": "The baseline's classes are the model's own.",
    "not_likeliest": "The baseline's classes are the model's own, which are not always its likeliest.",
    "chances_only": "The model gives chances and no class of its own, so the baseline takes the likeliest.",
}


class KnownShare(Record):
    """The share of a column's rows whose value a fitted model was not fitted on."""

    column: str
    unknown: float


class ModelChecks(Record):
    """What was checked, on real rows, to show that the model which was judged is the team's own."""

    rows: int
    decisions: DecisionBasis | None  # None for a pipeline that the audit trains
    rows_alone: int  # that scored the same alone as in a batch
    known_values: list[KnownShare] = []  # for the columns about which the model can be asked
    expected_rows: int | None = None  # whose scores match `model.expect`
    other_versions: dict[str, list[str | None]] = {}  # by package: the version that was logged, and the one that ran


def describe_model_checks(checks: ModelChecks | None) -> list[str]:
    """Return a sentence for each check."""
    if checks is None or not checks.rows:
        return []
    said = [_BASES[checks.decisions].format(rows=checks.rows)] if checks.decisions else []
    said.append(UNCLEANED)
    said.append(f"{checks.rows_alone:,} rows scored the same alone as in a batch.")
    if checks.known_values:
        least = 1 - max(each.unknown for each in checks.known_values)
        names = listing(each.column for each in checks.known_values)
        said.append(f"In each of {names}, it was fitted on the values of at least {int(least * 1000) / 10:g}% of rows.")
    elif checks.decisions:
        said.append("It does not say which values it was fitted on.")
    if checks.expected_rows:
        said.append(f"Its scores match production's on {checks.expected_rows:,} rows.")
    elif checks.decisions:
        said.append("Its scores were not compared with production's; model.expect does that.")
    return said
