"""The predict stage: apply a logged model to a file."""

from collections.abc import Sequence
from pathlib import Path

from fairness.data.reading.options import ReadOptions
from fairness.model.original import NAMED_BY_USER
from fairness.model.served import Model
from tasks.stage import stage
from tasks.system.predictions import write_predictions
from tasks.system.progress import progress
from tasks.tracking.models import open_model, trusted_types


@stage("Loading the model")
def load_model(uri: str, trust: Sequence[str] = ()) -> Model:
    """Open a logged model, such as `models:/NAME@champion`. `trust` names further types that it may hold.

    Naming it is the consent to run the code of a fitted model that it carries.
    """
    return open_model(uri, trusted_types(named=[*trust, NAMED_BY_USER]))


@stage("Predicting")
def predict_file(
    model: Model,
    source: str,
    out: str | Path,
    keep: Sequence[str] = (),
    options: ReadOptions | None = None,
    *,
    scores: bool = False,
    reasons: int = 0,
    rule_inputs: bool = False,
) -> Path:
    """Write a prediction for each row of a source, in input order, and return the file's path.

    Parameters
    ----------
    model
        From `load_model`, or an audit's `result.model`.
    source
        A file, folder, glob or URL. It is read a batch at a time.
    out
        The CSV file to write. It appears whole or not at all.
    keep
        Columns to copy, such as an id.
    options
        How to read the source, where it is ambiguous.
    scores
        Whether to add the unmitigated model's `score`, and the `margin` under the served rule.
    reasons
        How many reasons to give for each unfavourable decision.
    rule_inputs
        Whether to add the numbers from which the audit's `rule` redoes each decision.
    """
    rows, repairs = write_predictions(
        model,
        source,
        options or ReadOptions(),
        Path(out),
        keep,
        scores=scores,
        reasons=reasons,
        rule_inputs=rule_inputs,
    )
    for repair in repairs:
        progress(repair)
    progress(f"Wrote {rows:,} predictions")
    return Path(out)
