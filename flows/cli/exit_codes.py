"""What the command's exit status means."""

DONE, FAULT, BAD_INPUT, FAIL, INCONCLUSIVE, NOT_ACCURATE = range(6)
INTERRUPTED = 130


def check_code(verdict: str, accurate: bool = True) -> int:
    return {"fail": FAIL, "inconclusive": INCONCLUSIVE}.get(verdict, DONE if accurate else NOT_ACCURATE)
