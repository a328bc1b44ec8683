"""The commands of a model's life cycle: audit, promote, rollback, predict, monitor, compare and export."""

import os
import shlex
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fairness.credentials import shown_url
from fairness.errors import printable
from flows.cli.commands import reading_flags
from flows.cli.console import BAD_INPUT, DONE, FAIL, INCONCLUSIVE, NOT_ACCURATE, check_code, quiet_libraries
from tasks.system.environment import tracking_uri
from tasks.system.imports import FIRST, preload
from tasks.system.progress import show

if TYPE_CHECKING:
    from fairness.data.reading.options import ReadOptions
    from fairness.results.audit import AuditResult
    from fairness.results.promotion import Promotion

_REFUSAL_CODES = {
    "fail": FAIL,
    "inconclusive": INCONCLUSIVE,
    "limits_changed": INCONCLUSIVE,
    "uncompared": INCONCLUSIVE,
    "near_constant": NOT_ACCURATE,
    "less_accurate": NOT_ACCURATE,
    "not_logged": BAD_INPUT,
    "older": BAD_INPUT,
    "rolled_back": BAD_INPUT,
    "new_columns": BAD_INPUT,
}


@click.command("audit")
@click.argument("config")
@click.option("--data", metavar="PATH", help="Use this data instead of the config's.")
@click.option("--out", metavar="DIR", help="Write result.json and report.html here.")
@click.option("--promote", is_flag=True, help="Then make it the champion, if the rules allow.")
@click.option("--check", is_flag=True, help="Exit with 3 on a fail, 4 if inconclusive, 5 if near-constant.")
def audit_command(config: str, data: str | None, out: str | None, promote: bool, check: bool) -> int:
    """Train, assess, mitigate and record a model, as CONFIG describes."""
    preload(FIRST, "fairness.config.loading")
    from fairness.config.loading import load_config
    from fairness.results.audit import AuditResult
    from fairness.results.promotion import Promotion
    from tasks.system.outputs import output_folder
    from tasks.system.servers import prefect_server

    # Refuse a bad config before the seconds that a server takes.
    name = load_config(config, data).name
    out = out and str(output_folder(out))
    decision = None
    with ExitStack() as afterwards, quiet_libraries():
        show(f"Auditing {name}; connecting to Prefect and MLflow")
        with prefect_server("flows.audit", "tasks.expectations"):
            from flows.audit import audit
            from flows.promote import promote as promote_flow
            from tasks.orchestration.flow_runs import as_parameter

            path = str(Path(config).absolute())
            result = AuditResult.model_validate(audit(path, as_parameter(data), out))
            afterwards.callback(_print_audit, result, out)  # whatever stops a promotion must not hide the verdict
            if promote:
                ruled = promote_flow(name, result.run_id, path, as_parameter(data), automatic=True)
                decision = Promotion.model_validate(ruled)
    if decision:
        print()
        return _report_decision(decision)
    if not check:
        return DONE
    code = check_code(result.winner.assessment, result.winner.beats_constant)
    return INCONCLUSIVE if code == DONE and result.exceeds_sensitive_use else code


def _print_audit(result: "AuditResult", out: str | None) -> None:
    from fairness.report.terminal import audit_text

    print(f"\n{audit_text(result)}\n")
    if out:
        print(f"Report: {Path(out) / 'report.html'}")
    if result.model_uri:
        print(f"Model:  {result.model_uri}")
    print(f"MLflow: {_how_to_open_mlflow()}")


def _how_to_open_mlflow() -> str:

    if ui := os.environ.get("EVENHAND_MLFLOW_UI"):
        return shown_url(ui)
    uri = tracking_uri()
    if not uri.startswith("sqlite:"):
        return "the run is at your MLFLOW_TRACKING_URI"  # which may hold a password
    beside = Path(sys.executable).with_name("mlflow")
    command = str(beside) if beside.exists() and shutil.which("mlflow") != str(beside) else "mlflow"
    return shlex.join([command, "ui", "--backend-store-uri", uri])


@click.command("promote")
@click.argument("name")
@click.option("--run", metavar="ID", help="The audit's run_id; by default the latest audit.")
@click.option("--data", metavar="PATH", help="A copy of the audited data, if it is needed and has moved.")
@click.option("--force", is_flag=True, help="Also if it is older than the champion, was rolled back or adds columns.")
@click.option("--uncompared", is_flag=True, help="Also if no sound comparison can be made.")
@click.option("--by", metavar="WHO", help="Who decides, for the version's history.")
@click.option("--note", metavar="TEXT", help="Why, for the version's history.")
@click.option("--trust", metavar="TYPE", multiple=True, help="A type that the models may hold.")
def promote_command(
    name: str,
    run: str | None,
    data: str | None,
    force: bool,
    uncompared: bool,
    by: str | None,
    note: str | None,
    trust: tuple[str, ...],
) -> int:
    """Make an audit's winner the champion.

    It must have passed, and the present champion must not be better.
    """
    from fairness.results.promotion import Promotion
    from tasks.system.servers import prefect_server

    with quiet_libraries(), prefect_server("flows.promote"):
        from flows.promote import promote
        from tasks.orchestration.flow_runs import as_parameter

        decision = promote(name, run, None, as_parameter(data), force, uncompared, list(trust), by, note)
    return _report_decision(Promotion.model_validate(decision))


@click.command("rollback")
@click.argument("name")
@click.option("--by", metavar="WHO", help="Who decides, for the version's history.")
@click.option("--note", metavar="TEXT", help="Why, for the version's history.")
@click.option("--trust", metavar="TYPE", multiple=True, help="A type that the model may hold.")
def rollback_command(name: str, by: str | None, note: str | None, trust: tuple[str, ...]) -> int:
    """Restore the champion before the present one."""
    from fairness.results.promotion import Promotion
    from tasks.system.servers import prefect_server

    with quiet_libraries(), prefect_server("flows.promote"):
        from flows.promote import rollback

        decision = rollback(name, list(trust), by, note)
    return _report_decision(Promotion.model_validate(decision))


def _report_decision(decision: "Promotion") -> int:
    """Print a promotion, refusal or rollback with its reasons, and return its exit code."""
    from fairness.report.terminal import paragraph

    if decision.cause:
        champion = "there is still no champion"
        if decision.previous_version:
            champion = f"version {decision.previous_version} stays the champion"
        print(f"REFUSED: the model of run {decision.run_id} is not promoted; {champion}.")
    else:
        print(f"{decision.decision.upper()}: models:/{decision.name}@champion is version {decision.version}.")
    for reason in decision.reasons:
        print(paragraph(reason, "  "))
    if decision.by or decision.note or decision.automatic:
        print(paragraph(f"Decided {decision.signature}. {decision.note or ''}", "  "))
    return _REFUSAL_CODES[decision.cause] if decision.cause else DONE


@click.command("predict")
@click.argument("model_uri")
@click.argument("data")
@click.option("--out", metavar="FILE", required=True, help="A CSV in input order, with a prediction column.")
@click.option("--keep", metavar="COL", multiple=True, help="Copy this column, such as an id.")
@click.option("--scores", is_flag=True, help="Add the unmitigated model's score, and the margin under the served rule.")
@click.option(
    "--reasons",
    metavar="N",
    type=click.IntRange(1, 100),
    help="Add the N strongest reasons for each unfavourable decision.",
)
@click.option("--rule-inputs", is_flag=True, help="Add the numbers from which the audit's rule redoes each decision.")
@click.option("--trust", metavar="TYPE", multiple=True, help="A type that the model may hold.")
@reading_flags
def predict_command(
    model_uri: str,
    data: str,
    out: str,
    keep: tuple[str, ...],
    scores: bool,
    reasons: int | None,
    rule_inputs: bool,
    trust: tuple[str, ...],
    options: "ReadOptions",
) -> int:
    """Apply a logged model to a file.

    MODEL_URI is such as models:/NAME@champion. If it carries a fitted model of your own, that model's code is run.
    """

    with quiet_libraries():
        preload("tasks.tracking.models", "tasks.system.predictions")
        from fairness.model.original import NAMED_BY_USER
        from tasks.system.predictions import write_predictions
        from tasks.tracking.models import open_model, trusted_types

        model = open_model(model_uri, trusted_types(named=[*trust, NAMED_BY_USER]))
        rows, repairs = write_predictions(
            model, data, options, Path(out), keep, scores=scores, reasons=reasons or 0, rule_inputs=rule_inputs
        )
    for repair in repairs:
        from fairness.report.terminal import paragraph  # late, since most files need no note

        print(paragraph(repair, "Note: "))
    print(f"Wrote {rows:,} predictions to {out}")
    return DONE


@click.command("monitor")
@click.argument("config")
@click.argument("data", required=False)
@click.option("--labels", metavar="FILE", help="Outcomes that came later, joined to the batch by data.id.")
@click.option("--join", metavar="FILE", help="The sensitive columns, joined to the batch by data.id.")
@click.option("--decision", metavar="COL", help="Judge the decisions that were really made. It needs no features.")
@click.option("--out", metavar="DIR", help="Write result.json and report.html here.")
@click.option("--check", is_flag=True, help="Exit with 3 on a breach, and else 4 unless the batch passes.")
def monitor_command(
    config: str,
    data: str | None,
    labels: str | None,
    join: str | None,
    decision: str | None,
    out: str | None,
    check: bool,
) -> int:
    """Assess the champion on a new batch, with or without labels.

    DATA is by default the batch that the config's `operations` section names.
    """
    preload(FIRST, "fairness.config.loading")
    from fairness.config.loading import load_config
    from fairness.report.terminal import notes_text, paragraph
    from fairness.results.monitor import MonitorResult
    from tasks.system.outputs import output_folder
    from tasks.system.servers import prefect_server

    name = load_config(config, data).name
    out = out and str(output_folder(out))
    with quiet_libraries():
        show(f"Monitoring {name}; connecting to Prefect and MLflow")
        with prefect_server("flows.monitor", "tasks.expectations"):
            from flows.monitor import monitor
            from tasks.orchestration.flow_runs import as_parameter

            path = str(Path(config).absolute())
            result = MonitorResult.model_validate(
                monitor(path, as_parameter(data), out, as_parameter(labels), decision, as_parameter(join))
            )
    print()
    if notes := notes_text(result):
        print(notes)
    for sentence in result.summary:
        print(paragraph(sentence))
    print()
    if (evidence := result.evidence) and evidence.horizon > 1:
        standing = f"{evidence.value:,.1f}, against an alarm line of {evidence.alarm_line:,.0f}"
        print(f"Evidence after batch {evidence.batches:,}: {standing}: {'BREACH' if result.breach else 'no breach'}")
    print(f"Model:  {result.model_uri}")
    if out:
        print(f"Report: {Path(out) / 'report.html'}")
    if check and result.breach:
        return FAIL
    return INCONCLUSIVE if check and result.verdict != "pass" else DONE


@click.command("compare")
@click.argument("name")
@click.option("--last", metavar="N", default=20, show_default=True, help="Show this many of the newest audits.")
@click.option("--between", metavar="RUN RUN", nargs=2, help="Two run ids, their first characters, or champion.")
@click.option("--json", is_flag=True, help="Print the comparison as JSON.")
@click.option("--out", metavar="DIR", help="Write comparison.json and comparison.html here.")
def compare_command(name: str, last: int, between: tuple[str, str] | None, json: bool, out: str | None) -> int:
    """Show a model's audits over time, and what changed between two.

    NAME is the name in the model's config.
    """
    from fairness.promotion.history import compare_runs
    from fairness.report.terminal import comparison_text
    from tasks.system.outputs import as_json, output_folder, write_comparison
    from tasks.tracking.history import read_history

    folder = output_folder(out) if out else None
    comparison = compare_runs(read_history(name, last, between or ()))
    if folder:
        write_comparison(comparison, folder)
    print(as_json(comparison, ascii_only=True) if json else comparison_text(comparison))
    if folder and not json:
        print(f"\nPage: {printable(str(folder / 'comparison.html'))}")
    return DONE


@click.command("export")
@click.argument("name")
@click.option("--run", metavar="ID", help="The audit's run_id; by default the champion's, or else the latest.")
@click.option("--out", metavar="FILE.zip", required=True, help="The file to write.")
def export_command(name: str, run: str | None, out: str) -> int:
    """Write one zip with all that a reviewer needs on an audit, and no person's row."""

    with quiet_libraries():
        from tasks.tracking.history import export_audit

        run_id = export_audit(name, run, Path(out).expanduser())
    print(f"Wrote the audit {run_id} of {name} to {out}")
    return DONE
