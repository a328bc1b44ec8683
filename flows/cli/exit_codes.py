"""What the command's exit status means."""

DONE, FAULT, BAD_INPUT, FAIL, INCONCLUSIVE, NOT_ACCURATE = range(6)
INTERRUPTED = 130


def check_code(verdict: str, accurate: bool = True) -> int:
    """Return the exit code that `--check` gives for a verdict. `accurate` says that the model beats a constant."""
    if verdict == "fail":
        return FAIL
    if verdict != "pass":
        return INCONCLUSIVE
    return DONE if accurate else NOT_ACCURATE
