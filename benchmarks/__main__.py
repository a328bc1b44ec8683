"""Run the benchmarks and print their tables as Markdown."""

import argparse
import os
import platform
import warnings
from importlib import import_module

# Those that measure memory come first, since a child process inherits its parent's peak.
NAMES = (
    "assess_command",
    "audit_scale",
    "commands",
    "scaling",
    "scores",
    "assess_call",
    "serving",
    "apart",
    "gate",
    "wrong_passes",
    "references",
    "probabilities",
    "plan",
    "winners",
    "adult_splits",
    "speed",
    "ordinary",
    "holding",
    "amounts_gate",
    "pricing",
    "pricing_holds",
    "probabilities_repair",
    "monitor",
    "monitor_ids",
    "explaining",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; all by default")
    names = parser.parse_args().names or NAMES
    if unknown := set(names) - set(NAMES):
        parser.error(f"unknown benchmark {', '.join(sorted(unknown))}")
    # One thread for every contestant; set before NumPy loads.
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    warnings.simplefilter("ignore")
    from benchmarks.data import MissingDataError

    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    for name in names:
        print(f"\n## {name}\n", flush=True)
        try:
            import_module(f"benchmarks.{name}").main()
        except MissingDataError as error:
            print(f"Skipped: {error}")


if __name__ == "__main__":
    main()
