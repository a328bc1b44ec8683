"""Look at a data file and write a commented config that runs as it stands."""

import os
import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fairness.errors import InputError, printable
from flows.cli.exit_codes import DONE
from flows.cli.reading_flags import add_reading_flags, read_options


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help="a file, folder, glob or URL")
    add("--label", metavar="COL", required=True, help="the outcome to predict")
    add("--sensitive", metavar="COL", action="append", required=True, help="may be repeated")
    add("--positive", metavar="VALUE", action="append", default=[], help="the label's positive value; may be repeated")
    add("--positive-is", choices=("favourable", "adverse"), help="for the person; guessed by default")
    add("--out", metavar="CONFIG", required=True, help="the YAML file to write")
    add("--force", action="store_true", help="replace CONFIG if it exists")
    add_reading_flags(parser)


def run(arguments: Namespace) -> int:
    from fairness.config.loading import parse_config
    from fairness.data.reading import SourceUnavailableError, describe_source
    from fairness.drafting.draft import Wishes, draft_config
    from fairness.report.terminal import paragraph
    from tasks.system.outputs import output_folder, write_files

    given = Path(arguments.out).expanduser()
    out = output_folder(given.parent) / given.name
    if out.is_dir() or not given.name or arguments.out.endswith(("/", os.sep)):
        raise InputError(f"--out {arguments.out} is a folder. Name a file, such as config.yaml.")
    if out.resolve() == Path(arguments.data).resolve():
        raise InputError(f"--out {arguments.out} is the data itself. Name another file.")
    if os.path.lexists(out) and not arguments.force:
        raise InputError(f"{arguments.out} exists already. Name another file, or give --force to replace it.")
    options = read_options(arguments)
    stem = out.stem if options.query else Path(describe_source(arguments.data)).name.partition(".")[0]
    wishes = Wishes(
        arguments.data, _from_folder(arguments.data, out.parent), stem, arguments.label,
        list(dict.fromkeys(arguments.sensitive)), arguments.positive, arguments.positive_is, options,
    )  # fmt: skip
    try:
        lines = draft_config(wishes)
    except SourceUnavailableError as error:
        raise InputError(str(error)) from None
    parse_config(lines.text(), out)  # what cannot be loaded is not written
    write_files(out.parent, {out.name: lines.text()})
    print(f"Wrote {printable(arguments.out)}. Confirm these guesses, marked CHECK there:")
    for check in lines.checks:
        print(paragraph(check, "- "))
    print(f"\nThen run: {printable(shlex.join(['evenhand', 'audit', arguments.out, '--out', 'report']))}")
    return DONE


def _from_folder(source: str, folder: Path) -> str:
    """Relative where the data is near the config, so that both can move together."""
    from fairness.data.reading.sources import is_url

    if is_url(source):
        return source
    path = Path(source).expanduser().resolve()
    near = any(path.is_relative_to(base) and base != base.parent for base in (folder, *folder.parents[:2]))
    text = Path(os.path.relpath(path, folder) if near else path).as_posix()
    return f"./{text}" if text.startswith("~") else text
