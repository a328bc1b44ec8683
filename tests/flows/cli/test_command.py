"""The command as a whole: its help, its usage errors, and its progress."""

import os
import subprocess
import sys

import pytest

from fairness import __version__
from flows import cli
from flows.cli.console import progress_display
from tasks.system.progress import working_on

HELP = """
import sys
from contextlib import suppress
from flows.cli import evenhand, main
for words in ([], *([name] for name in evenhand.commands)):
    with suppress(SystemExit):
        main([*words, "--help"])
print(*sys.modules, file=sys.stderr)
"""


def test_help_loads_no_heavy_library():
    done = subprocess.run([sys.executable, "-c", HELP], capture_output=True, text=True, check=True)
    assert done.stdout.count("Usage: evenhand") == 15 and "--max-gap G" in done.stdout and "--url-env" in done.stdout
    heavy = {"prefect", "mlflow", "great_expectations", "pandas", "numpy", "sklearn", "dask", "pydantic", "rich"}
    assert not heavy & set(done.stderr.split())


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("--version", 0, f"evenhand {__version__}\n"),
        ("audit -h", 0, "--promote"),
        ("", 2, "Usage"),
        ("audt", 2, "audt"),
        ("audit", 2, "CONFIG"),
        ("audit config.yaml --prom", 2, "--prom"),
        ("assess data.csv --prediction p", 2, "--sensitive"),
        ("assess data.csv --sensitive age --bins age", 2, "age=25,45,65"),
        ("assess data.csv --sensitive g --max-gap 0.1 --max-gap=0.2", 2, "--max-gap is given twice"),
        ("audit a.yaml --out one --promote --out two", 2, "--out is given twice"),
        ("plan --power 0.8 --power 0.9", 2, "--power is given twice"),
        ("init data.csv --sheet a --sheet b", 2, "--sheet is given twice"),
        ("assess data.csv --sensitive g --max-gap", 2, "requires an argument"),
        ("compare loans --last many", 2, "--last"),
    ],
)
def test_usage(arguments, code, words, capsys):
    with pytest.raises(SystemExit) as ended:
        cli.main(arguments.split())
    shown = capsys.readouterr()
    assert ended.value.code == code and words in (shown.err if code else shown.out)


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_shows_the_step_and_the_time_spent(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen, device = os.openpty()
    with (
        os.fdopen(screen, "rb", buffering=0) as reader,
        os.fdopen(device, "w") as terminal,
        progress_display(terminal) as say,
        working_on("Mitigating with frontier"),
    ):
        say("Read [bold]9[/bold] rows")
        shown = b""
        while b"0:00:01" not in shown:  # the clock runs on with no further line
            shown += reader.read(4096)
    assert b"Read [bold]9[/bold] rows" in shown and b"Mitigating with frontier" in shown


def test_a_log_gets_plain_lines(tmp_path):
    with (tmp_path / "log").open("w") as log, progress_display(log) as say, working_on("Reading the data"):
        say("Read 9 rows")
    assert (tmp_path / "log").read_text() == "Read 9 rows\n"
