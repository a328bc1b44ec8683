"""Make an audit's winner the champion, if it passed and the present champion is not better."""

from argparse import ArgumentParser, Namespace

from flows.cli.decisions import report_decision


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("--run", metavar="ID", help="the audit's run_id; by default the latest audit")
    parser.add_argument("--data", metavar="PATH", help="a copy of the audited data, if it is needed and has moved")
    parser.add_argument("--force", action="store_true", help="also if it is older than the champion or was rolled back")
    parser.add_argument("--uncompared", action="store_true", help="also if no sound comparison can be made")
    parser.add_argument("--trust", metavar="TYPE", action="append", default=[], help="a type that the models may hold")


def run(arguments: Namespace) -> int:
    from flows.cli.console import quiet_libraries
    from tasks.local_servers.temporary import prefect_server

    with quiet_libraries(), prefect_server("flows.promote"):
        from flows.promote import promote
        from tasks.read import as_parameter

        decision = promote(
            arguments.name,
            arguments.run,
            data=as_parameter(arguments.data),
            force=arguments.force,
            uncompared=arguments.uncompared,
            trust=arguments.trust,
        )
    return report_decision(decision)
