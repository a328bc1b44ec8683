"""`evenhand promote`."""

import click

from flows.cli.decisions import report_decision


@click.command("promote")
@click.argument("name")
@click.option("--run", metavar="ID", help="The audit's run_id; by default the latest audit.")
@click.option("--data", metavar="PATH", help="A copy of the audited data, if it is needed and has moved.")
@click.option("--force", is_flag=True, help="Also if it or its data is older than the champion's, or was rolled back.")
@click.option("--uncompared", is_flag=True, help="Also if no sound comparison can be made.")
@click.option("--by", metavar="WHO", help="Who decides, for the version's history.")
@click.option("--note", metavar="TEXT", help="Why, for the version's history.")
@click.option("--trust", metavar="TYPE", multiple=True, help="A type that the models may hold.")
def command(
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
    from flows.cli.console import quiet_libraries
    from tasks.local_servers.temporary import prefect_server

    with quiet_libraries(), prefect_server("flows.promote"):
        from flows.promote import promote
        from tasks.orchestration.parameters import as_parameter

        decision = promote(name, run, None, as_parameter(data), force, uncompared, list(trust), by, note)
    return report_decision(Promotion.model_validate(decision))
