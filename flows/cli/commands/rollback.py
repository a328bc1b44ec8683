"""Restore the champion before the present one."""

from argparse import ArgumentParser, Namespace

from flows.cli.decisions import report_decision


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("--trust", metavar="TYPE", action="append", default=[], help="a type that the model may hold")


def run(arguments: Namespace) -> int:
    from flows.cli.console import quiet_libraries
    from tasks.local_servers.temporary import prefect_server

    with quiet_libraries(), prefect_server("flows.promote"):
        from flows.promote import rollback

        decision = rollback(arguments.name, arguments.trust)
    return report_decision(decision)
