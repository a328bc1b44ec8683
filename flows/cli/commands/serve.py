"""Run the schedules and triggers of some configs on this machine, until Ctrl-C."""

from argparse import ArgumentParser, Namespace

from flows.cli.exit_codes import DONE


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("configs", metavar="CONFIG", nargs="+")
    parser.add_argument("--prefect-port", metavar="N", type=int, help="by default 4200, or any if that is in use")
    parser.add_argument("--mlflow-port", metavar="N", type=int, help="by default 5000, or any if that is in use")


def run(arguments: Namespace) -> int:
    from flows.cli.supervisor import serve

    serve(arguments.configs, arguments.prefect_port, arguments.mlflow_port)
    return DONE
