"""The validate stage: check a table with Great Expectations, which takes seconds to load and so is imported late."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fairness.auditing.expectations import refuse_invalid
from fairness.config.schema import Config
from fairness.data.reading import Table
from fairness.errors import InputError, without_cells
from fairness.monitoring.monitor import Watched
from fairness.results.validation import Validation
from tasks.stage import stage
from tasks.system.progress import progress
from tasks.tracking.runs import OpenRun


class FailedValidationError(InputError):
    """The data fails an expectation that stops an audit. `validation` has the result of every expectation."""

    validation: Validation


@stage("Validating the data")
def validate_data(table: Table, config: Config) -> Validation:
    """Check training data against the expectations that follow from `config`, and against its own suite if it has one.

    Raises `FailedValidationError` if the data is unfit to train on, so the result holds warnings at worst.
    """
    from tasks.expectations import validate_table

    validation = validate_table(table, config)
    passed = sum(check.success for check in validation.checks)
    progress(f"Validated: {passed} of {len(validation.checks)} expectations hold")
    try:
        refuse_invalid(validation)
    except InputError as refusal:
        error = FailedValidationError(str(refusal))
        error.validation = validation
        raise error from None
    return validation


@stage("Validating the batch")
def validate_batch(table: Table, config: Config, champion: Watched) -> Validation:
    """Check a batch against what the champion's training data met. A failure is reported, and stops nothing."""
    from tasks.expectations import check_batch

    return check_batch(table, config, champion.model, champion.audit)


@contextmanager
def validation_log(run: OpenRun) -> Iterator[Callable[[Validation], None]]:
    """Yield a function that takes a validation, and log that as validation.json when the block ends.

    If the block refuses the data, the file says why.
    """
    kept: list[Validation] = []
    try:
        yield kept.append
    except InputError as error:
        if isinstance(error, FailedValidationError):
            kept.append(error.validation)
        checks = kept[-1].checks if kept else []
        kept.append(Validation(success=False, errors=[without_cells(error)], warnings=[], checks=checks))
        raise
    finally:
        if kept:
            run.client.log_dict(run.run_id, kept[-1].to_dict(), "validation.json")
