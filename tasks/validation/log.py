"""Keep the result of validation with an audit's run, also when the data is refused."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fairness.errors import InputError
from fairness.results.validation import Validation
from tasks.read import UnreadableDataError
from tasks.tracking.runs import OpenRun
from tasks.validate import FailedValidationError

# The reader's messages quote cells, which help on the terminal but must not be stored. Column names stay.
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_QUOTED_CELL = re.compile(rf"((?:[Cc]olumn|mean) {_QUOTED})|{_QUOTED}")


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
        message = str(error)
        if isinstance(error, UnreadableDataError):
            message = _QUOTED_CELL.sub(lambda found: found[1] or "'…'", message)
        kept.append(Validation(success=False, errors=[message], warnings=[], checks=kept[-1].checks if kept else []))
        raise
    finally:
        if kept:
            run.client.log_dict(run.run_id, kept[-1].to_dict(), "validation.json")
