"""`evenhand serve`."""

import click

from flows.cli.exit_codes import DONE


@click.command("serve")
@click.argument("configs", metavar="CONFIG...", nargs=-1, required=True)
@click.option("--prefect-port", metavar="N", type=int, help="By default 4200, or any if that is in use.")
@click.option("--mlflow-port", metavar="N", type=int, help="By default 5000, or any if that is in use.")
def command(configs: tuple[str, ...], prefect_port: int | None, mlflow_port: int | None) -> int:
    """Run the schedules and triggers of some configs, until Ctrl-C."""
    from flows.cli.supervisor import serve

    serve(configs, prefect_port, mlflow_port)
    return DONE
