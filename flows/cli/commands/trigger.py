"""`evenhand trigger`."""

import warnings

import click

from flows.cli.exit_codes import DONE


@click.command("trigger")
@click.argument("name")
@click.argument("data")
def command(name: str, data: str) -> int:
    """Tell `evenhand serve`, or a deployment, that new data has arrived.

    DATA is a file, folder, glob or URL that the audit can read.
    """
    from fairness.errors import printable
    from tasks.local_servers.temporary import named_server
    from tasks.system.environment import home
    from tasks.system.faults import ServiceError

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Failed to create the Prefect home")  # this command makes no home
        server = named_server()
    if not server:
        raise ServiceError(
            f"Nothing is listening: no `evenhand serve` runs on {home()}. Start one, or set EVENHAND_HOME or "
            "PREFECT_API_URL."
        )
    from tasks.orchestration.triggering import announce_data

    source = announce_data(name, data)
    print(printable(f"An audit of {name} will run on {source}"))
    return DONE
