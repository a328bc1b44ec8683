"""`evenhand rollback`."""

import click

from flows.cli.decisions import report_decision


@click.command("rollback")
@click.argument("name")
@click.option("--by", metavar="WHO", help="Who decides, for the version's history.")
@click.option("--note", metavar="TEXT", help="Why, for the version's history.")
@click.option("--trust", metavar="TYPE", multiple=True, help="A type that the model may hold.")
def command(name: str, by: str | None, note: str | None, trust: tuple[str, ...]) -> int:
    """Restore the champion before the present one."""
    from fairness.results.promotion import Promotion
    from flows.cli.console import quiet_libraries
    from tasks.local_servers.temporary import prefect_server

    with quiet_libraries(), prefect_server("flows.promote"):
        from flows.promote import rollback

        decision = rollback(name, list(trust), by, note)
    return report_decision(Promotion.model_validate(decision))
