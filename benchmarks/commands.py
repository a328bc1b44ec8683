"""Processor time of whole commands on a running Prefect server, against a checkout of an earlier commit.

`python -m benchmarks.commands [COMMIT]`; by default the commit is that of release 0.1.0. The floors are scripts that
only import a command's libraries, with the garbage collector off, open the store and run an empty flow.
"""

import io
import os
import resource
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from statistics import median

import pandas as pd
import psutil
import yaml

from benchmarks.data import BUNDLED
from benchmarks.measuring import print_table
from tasks.system.servers import Servers, free_port

ROOT = Path(__file__).parent.parent
RELEASE = "89efb7c"
ROWS, ROUNDS = 2000, 3
CONFIG = {
    "name": "adult",
    "data": {"path": "data.csv", "label": "income", "positive": ">50K", "sensitive": ["sex"], "drop": ["fnlwgt"]},
    "require": [{"constraint": "demographic_parity", "by": "sex", "max_gap": 0.15}],
}
# So few rows cannot show that limit to hold, and only a pass can be promoted.
PASSING = CONFIG | {
    "name": "passing",
    "require": [{"constraint": "demographic_parity", "by": "sex", "max_gap": 0.4}],
    "mitigation": {"methods": []},
}
COMMANDS = {
    f"default audit of {ROWS:,} rows": "audit config.yaml --out out",
    "promote, a first champion": "promote passing",
    "promote, with nothing to do": "promote passing",
    "predict, 5 rows": "predict models:/passing@champion few.csv --out predictions.csv",
    f"assess, {ROWS:,} rows": "assess data.csv --prediction income --positive >50K --sensitive sex",
}
FLOOR = """
import atexit, gc, os
gc.disable(), atexit.register(gc.freeze)
import scipy.special, prefect, mlflow, {}
store = "sqlite:///" + os.environ["EVENHAND_HOME"] + "/mlflow.db"
prefect.flow(lambda: mlflow.MlflowClient(store).search_experiments() and None, name="empty")()
"""
# By the command that they are the floor of. A promotion proves that the model loads, which takes skops.
FLOORS = {
    f"default audit of {ROWS:,} rows": "skops.io, great_expectations, fairlearn.reductions, matplotlib.figure",
    "promote, a first champion": "skops.io",
    "promote, with nothing to do": "pandas",
}


def _checkout(commit: str, folder: Path) -> Path:
    packed = subprocess.check_output(["git", "archive", commit, "fairness", "flows", "tasks"], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        archive.extractall(folder, filter="data")
    return folder


def _project(code: Path, folder: Path) -> Path:
    """The data and configs, and a home with one audit that passed."""
    folder.mkdir()
    rows = pd.read_csv(BUNDLED / "adult.csv.gz").sample(ROWS, random_state=0)
    rows.to_csv(folder / "data.csv", index=False)
    rows[:5].to_csv(folder / "few.csv", index=False)
    (folder / "config.yaml").write_text(yaml.safe_dump(CONFIG))
    (folder / "passing.yaml").write_text(yaml.safe_dump(PASSING))
    _command(code, folder, "audit passing.yaml")
    shutil.copytree(folder / "home", folder / "first home")
    return folder


def _round(sides: dict[Path, Path]) -> dict[str, list[float]]:
    """Each command by each side in turn, so that other work on the machine weighs on both alike."""
    for project in sides.values():
        shutil.rmtree(project / "home")
        shutil.copytree(project / "first home", project / "home")
    taken = {title: [_command(*side, command) for side in sides.items()] for title, command in COMMANDS.items()}
    for title, libraries in FLOORS.items():
        taken[title].append(_seconds(ROOT, sides[ROOT], "-c", FLOOR.format(libraries)))
    return taken


def _seconds_so_far() -> float:
    """Of the commands that have ended, and of the server."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    return ended.ru_utime + ended.ru_stime + sum(sum(each.cpu_times()[:2]) for each in psutil.Process().children())


def _command(code: Path, project: Path, command: str) -> float:
    return _seconds(code, project, "-m", "flows.cli", *command.split())


def _seconds(code: Path, project: Path, *arguments: str) -> float:
    environment = os.environ | {"PYTHONPATH": str(code), "EVENHAND_HOME": str(project / "home")}
    start = _seconds_so_far()
    done = subprocess.run([sys.executable, *arguments], cwd=project, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"python {' '.join(arguments)} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return _seconds_so_far() - start


def main(commit: str = RELEASE) -> None:
    before = dict(os.environ)
    with tempfile.TemporaryDirectory() as scratch, Servers() as servers:
        folder = Path(scratch)
        servers.callback(lambda: (os.environ.clear(), os.environ.update(before)))
        for name in ("MLFLOW_TRACKING_URI", "PYTHONDONTWRITEBYTECODE"):
            os.environ.pop(name, None)
        os.environ |= {"EVENHAND_HOME": scratch, "PREFECT_HOME": str(folder / "prefect")}
        os.environ["PREFECT_API_URL"] = servers.start_prefect(free_port(0))
        servers.wait_for_health(os.environ["PREFECT_API_URL"], "prefect")
        earlier = _checkout(commit, folder / "code")
        sides = {earlier: _project(earlier, folder / "then"), ROOT: _project(ROOT, folder / "now")}
        rounds = [_round(sides) for _ in range(ROUNDS)]
    rows = []
    for title in COMMANDS:
        then, now, *floor = map(median, zip(*(each[title] for each in rounds), strict=True))
        least = [f"{floor[0]:.2f}", f"{floor[0] / then:.2f}"] if floor else ["", ""]
        rows.append([title, f"{then:.2f}", f"{now:.2f}", f"{now / then:.2f}", *least])
    print_table(["processor seconds, with the server's", commit, "now", "ratio", "floor", "its ratio"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
