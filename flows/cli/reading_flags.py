"""The config's settings for reading a file, as command-line flags."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from fairness.errors import InputError

if TYPE_CHECKING:
    from fairness.data.reading.options import ReadOptions

_FLAGS: dict[str, dict[str, Any]] = {
    "columns": {
        "metavar": "A,B,C",
        "type": lambda text: text.split(","),
        "help": "names, if there is no header",
    },
    "header_row": {"metavar": "N", "type": int, "help": "the line that holds the column names"},
    "sheet": {"metavar": "NAME", "help": "the workbook's sheet"},
    "delimiter": {"metavar": "CHAR", "help": "one character, or tab or space"},
    "encoding": {"metavar": "NAME", "help": "such as cp1251"},
    "decimal": {"metavar": "MARK", "choices": (".", ","), "help": "the decimal mark"},
    "date_order": {"choices": ("day_first", "month_first")},
    "missing": {
        "metavar": "VALUE",
        "action": "append",
        "help": "a value that means missing; may be repeated",
    },
    "query": {"metavar": "SQL", "help": "read this query instead; give - as DATA"},
    "url_env": {"metavar": "NAME", "help": "the environment variable with the database's URL"},
}


def add_reading_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading the data (needed only where a file is ambiguous)")
    for name, settings in _FLAGS.items():
        group.add_argument(f"--{name.replace('_', '-')}", **settings)


def read_options(arguments: Namespace) -> "ReadOptions":
    from pydantic import ValidationError

    from fairness.data.reading.options import ReadOptions

    given = {name: value for name in _FLAGS if (value := getattr(arguments, name)) is not None}
    try:
        return ReadOptions.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        flag = "".join(f"--{str(name).replace('_', '-')}: " for name in first["loc"][:1])
        raise InputError(flag + first["msg"].removeprefix("Value error, ")) from None
