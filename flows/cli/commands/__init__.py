"""The subcommands, which each return an exit code, and the flags that they share.

The flags are the config's settings for reading a file. They are needed only where a file is ambiguous.
"""

import csv
from collections.abc import Callable
from functools import wraps

import click

from fairness.errors import InputError
from tasks.system.imports import FIRST, preload

_FLAGS = (
    click.option("--columns", metavar="A,B,C", help="Reading: the names, if there is no header."),
    click.option("--header-row", metavar="N", type=int, help="Reading: the line that holds the column names."),
    click.option("--sheet", metavar="NAME", help="Reading: the workbook's sheet."),
    click.option("--delimiter", metavar="CHAR", help="Reading: one character, or tab or space."),
    click.option("--encoding", metavar="NAME", help="Reading: such as cp1251."),
    click.option("--decimal", type=click.Choice([".", ","]), help="Reading: the decimal mark."),
    click.option(
        "--date-order", type=click.Choice(["day_first", "month_first"]), help="Reading: how dates are written."
    ),
    click.option("--missing", metavar="VALUE", multiple=True, help="Reading: means missing; may be repeated."),
    click.option("--query", metavar="SQL", help="Read this query instead; give - as DATA."),
    click.option("--url-env", metavar="NAME", help="The environment variable with the database's URL."),
)


def _columns_and_values(_context: click.Context, _flag: click.Parameter, given: tuple[str, ...]) -> object:
    excluded: dict[str, list[str]] = {}
    for column, mark, values in (text.partition("=") for text in given):
        if not (column and mark):
            raise click.BadParameter("write a column and its values, as in status=withdrawn,incomplete")
        excluded.setdefault(column, []).extend(next(csv.reader([values], skipinitialspace=True)) or [""])
    return excluded or None


def _classes(_context: click.Context, _flag: click.Parameter, text: str | None) -> list[str]:
    names = [] if text is None else next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
    if text is not None and len(names) < 2:
        raise click.BadParameter("write all the classes with commas between them, as in A,B,C")
    return names


order_flag = click.option(
    "--order", metavar="A,B,C", callback=_classes, help="Ordered classes, the most favourable first."
)
# Not among the others, since `predict` must answer for every row.
exclude_flag = click.option(
    "--exclude",
    metavar="COL=A,B",
    multiple=True,
    callback=_columns_and_values,
    help="Leave out the rows with these values, such as withdrawn applications.",
)


def reading_flags(command: Callable[..., int]) -> Callable[..., int]:
    """Add the flags to a command, which gets them as one `ReadOptions` in its argument `options`."""

    @wraps(command)
    def with_options(**arguments: object) -> int:
        preload(FIRST, "fairness.data.reading.options")
        from pydantic import ValidationError

        from fairness.data.reading.options import ReadOptions

        flags = {name: arguments.pop(name, None) for name in ReadOptions.model_fields}
        given = {name: value for name, value in flags.items() if value not in (None, ())}
        if "columns" in given:
            given["columns"] = str(given["columns"]).split(",")
        try:
            options = ReadOptions.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            flag = "".join(f"--{str(name).replace('_', '-')}: " for name in first["loc"][:1])
            raise InputError(flag + first["msg"].removeprefix("Value error, ")) from None
        return command(options=options, **arguments)

    decorated: Callable[..., int] = with_options
    for flag in reversed(_FLAGS):
        decorated = flag(decorated)
    return decorated
