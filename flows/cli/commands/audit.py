"""Train, assess, mitigate and record a model, as a config describes."""

import os
import shlex
import shutil
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairness.results.audit import winner_of
from flows.cli.decisions import report_decision
from flows.cli.exit_codes import DONE, check_code


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG")
    parser.add_argument("--data", metavar="PATH", help="use this data instead of the config's")
    parser.add_argument("--out", metavar="DIR", help="write result.json and report.html here")
    parser.add_argument("--promote", action="store_true", help="then make it the champion, if the rules allow")
    parser.add_argument(
        "--check", action="store_true", help="exit with 3 on a fail, 4 if inconclusive, 5 if near-constant"
    )


def run(arguments: Namespace) -> int:
    from fairness.config.loading import load_config
    from fairness.report.terminal import audit_text
    from flows.cli.console import quiet_libraries
    from tasks.local_servers.temporary import prefect_server
    from tasks.system.outputs import output_folder
    from tasks.system.progress import show

    # Refuse a bad config before the seconds that a server takes.
    config = load_config(arguments.config, arguments.data)
    out = arguments.out and str(output_folder(arguments.out))
    with quiet_libraries():
        show(f"Auditing {config.name}; connecting to Prefect and MLflow")
        with prefect_server("flows.audit", "tasks.validation.suites"):
            from flows.audit import audit
            from flows.promote import promote
            from tasks.read import as_parameter

            path = str(Path(arguments.config).absolute())
            result = audit(path, as_parameter(arguments.data), out)
            if arguments.promote:
                decision = promote(config.name, result["run_id"], path, as_parameter(arguments.data))
    print(f"\n{audit_text(result)}\n")
    if out:
        print(f"Report: {Path(out) / 'report.html'}")
    if result["model_uri"]:
        print(f"Model:  {result['model_uri']}")
    print(f"MLflow: {_how_to_open_mlflow()}")
    if arguments.promote:
        print()
        return report_decision(decision)
    accurate = winner_of(result)["beats_constant"]
    return check_code(result["verdict"], accurate) if arguments.check else DONE


def _how_to_open_mlflow() -> str:
    from tasks.system.environment import tracking_uri
    from tasks.system.faults import shown_url

    if ui := os.environ.get("EVENHAND_MLFLOW_UI"):
        return shown_url(ui)
    uri = tracking_uri()
    if not uri.startswith("sqlite:"):
        return "the run is at your MLFLOW_TRACKING_URI"  # which may hold a password
    beside = Path(sys.executable).with_name("mlflow")
    command = str(beside) if beside.exists() and shutil.which("mlflow") != str(beside) else "mlflow"
    return shlex.join([command, "ui", "--backend-store-uri", uri])
