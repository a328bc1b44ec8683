"""A flag that takes one value is refused if it is given two. Click would let the last one win, in silence."""

from copy import copy

import click


class StrictGroup(click.Group):
    """A group that checks the flags of whichever command it runs."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Find the command as any group does, and refuse a flag of it that has two different values."""
        name, command, rest = super().resolve_command(ctx, args)
        if command:
            _refuse_repeats(command, click.Context(command, ctx, name, resilient_parsing=True), rest)
        return name, command, rest


def _refuse_repeats(command: click.Command, context: click.Context, words: list[str]) -> None:
    """Click's own parser reads the words, with every flag keeping all its values. Other mistakes are left to it."""
    params = list(map(copy, command.params))
    single = [flag for flag in params if isinstance(flag, click.Option) and not (flag.multiple or flag.is_flag)]
    for flag in single:
        flag.multiple = True
    given = click.Command(command.name, params=params).make_parser(context).parse_args(list(words))[0]
    for flag in single:
        # The values are not shown, since one may be an address with a password.
        if len({flag.type(text, flag, context) for text in given.get(flag.name or "", ())}) > 1:
            raise click.UsageError(f"{flag.opts[0]} is given twice, with different values. Keep one.", context)
