"""`evenhand audit`."""

import os
import shlex
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flows.cli.decisions import report_decision
from flows.cli.exit_codes import DONE, check_code

if TYPE_CHECKING:
    from fairness.results.audit import AuditResult


@click.command("audit")
@click.argument("config")
@click.option("--data", metavar="PATH", help="Use this data instead of the config's.")
@click.option("--out", metavar="DIR", help="Write result.json and report.html here.")
@click.option("--promote", is_flag=True, help="Then make it the champion, if the rules allow.")
@click.option("--check", is_flag=True, help="Exit with 3 on a fail, 4 if inconclusive, 5 if near-constant.")
def command(config: str, data: str | None, out: str | None, promote: bool, check: bool) -> int:
    """Train, assess, mitigate and record a model, as CONFIG describes."""
    from fairness.config.loading import load_config
    from fairness.results.audit import AuditResult
    from fairness.results.promotion import Promotion
    from flows.cli.console import quiet_libraries
    from tasks.local_servers.temporary import prefect_server
    from tasks.system.outputs import output_folder
    from tasks.system.progress import show

    # Refuse a bad config before the seconds that a server takes.
    name = load_config(config, data).name
    out = out and str(output_folder(out))
    decision = None
    with ExitStack() as afterwards, quiet_libraries():
        show(f"Auditing {name}; connecting to Prefect and MLflow")
        with prefect_server("flows.audit", "tasks.validation.suites"):
            from flows.audit import audit
            from flows.promote import promote as promote_flow
            from tasks.orchestration.parameters import as_parameter

            path = str(Path(config).absolute())
            result = AuditResult.model_validate(audit(path, as_parameter(data), out))
            afterwards.callback(_show, result, out)  # whatever stops a promotion must not hide the verdict
            if promote:
                ruled = promote_flow(name, result.run_id, path, as_parameter(data), automatic=True)
                decision = Promotion.model_validate(ruled)
    if decision:
        print()
        return report_decision(decision)
    return check_code(result.verdict, result.winner.beats_constant) if check else DONE


def _show(result: "AuditResult", out: str | None) -> None:
    from fairness.report.terminal import audit_text

    print(f"\n{audit_text(result)}\n")
    if out:
        print(f"Report: {Path(out) / 'report.html'}")
    if result.model_uri:
        print(f"Model:  {result.model_uri}")
    print(f"MLflow: {_how_to_open_mlflow()}")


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
