"""`evenhand monitor`."""

from pathlib import Path

import click

from flows.cli.exit_codes import DONE, check_code


@click.command("monitor")
@click.argument("config")
@click.argument("data", required=False)
@click.option("--out", metavar="DIR", help="Write result.json and report.html here.")
@click.option("--check", is_flag=True, help="Exit with 3 on a breach, and 4 if it is inconclusive.")
def command(config: str, data: str | None, out: str | None, check: bool) -> int:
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

            result = MonitorResult.model_validate(monitor(str(Path(config).absolute()), as_parameter(data), out))
    print()
    for note in result.notes:
        print(paragraph(note, "Note: "))
    for sentence in result.summary:
        print(paragraph(sentence))
    print(f"\nModel:  {result.model_uri}")
    if out:
        print(f"Report: {Path(out) / 'report.html'}")
    return check_code(result.verdict) if check else DONE
