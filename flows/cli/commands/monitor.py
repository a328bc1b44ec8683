"""`evenhand monitor`."""

from pathlib import Path

import click

from flows.cli.exit_codes import DONE, FAIL, INCONCLUSIVE


@click.command("monitor")
@click.argument("config")
@click.argument("data", required=False)
@click.option("--labels", metavar="FILE", help="Outcomes that came later, joined to the batch by data.id.")
@click.option("--decision", metavar="COL", help="Judge the decisions that were really made, not the champion's.")
@click.option("--out", metavar="DIR", help="Write result.json and report.html here.")
@click.option("--check", is_flag=True, help="Exit with 3 on a breach, and else 4 unless the batch passes.")
def command(
    config: str, data: str | None, labels: str | None, decision: str | None, out: str | None, check: bool
) -> int:
    """Assess the champion on a new batch, with or without labels.

    DATA is by default the batch that the config's `operations` section names.
    """
    from fairness.config.loading import load_config
    from fairness.report.terminal import paragraph
    from fairness.results.monitor import MonitorResult
    from flows.cli.console import quiet_libraries
    from tasks.local_servers.temporary import prefect_server
    from tasks.system.outputs import output_folder
    from tasks.system.progress import show

    name = load_config(config, data).name
    out = out and str(output_folder(out))
    with quiet_libraries():
        show(f"Monitoring {name}; connecting to Prefect and MLflow")
        with prefect_server("flows.monitor", "tasks.validation.batch"):
            from flows.monitor import monitor
            from tasks.orchestration.parameters import as_parameter

            path = str(Path(config).absolute())
            result = MonitorResult.model_validate(
                monitor(path, as_parameter(data), out, as_parameter(labels), decision)
            )
    print()
    for note in result.notes:
        print(paragraph(note, "Note: "))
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
