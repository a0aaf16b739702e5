"""Refuses a flag that is given twice, of which click would keep the last and drop the other."""

from collections import Counter

import click


class NoRepeatsGroup(click.Group):
    """A group that checks the arguments of its commands for repeats."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _refuse_repeats(command, click.Context(command, ctx, name, **command.context_settings), rest)
        return name, command, rest


def _refuse_repeats(command: click.Command, context: click.Context, arguments: list[str]) -> None:
    try:
        values, _, order = command.make_parser(context).parse_args(list(arguments))
    except click.UsageError:
        return  # The real parse reports it.
    for option, times in Counter(order).items():
        if (
            times == 1
            or not isinstance(option, click.Option)
            or (option.is_flag and not option.secondary_opts)
        ):
            continue
        flag = max(option.opts, key=len)
        if not option.multiple:
            raise click.UsageError(f"{flag} is given {times} times, and takes one value. Keep one.", context)
        # Writes to one address are made in turn.
        if "=" in (option.metavar or "") and not (option.metavar or "").startswith("ADDRESS="):
            names = Counter(text.partition("=")[0].strip() for text in set(values[option.name or ""]))
            for name in sorted(name for name in names if names[name] > 1):
                raise click.UsageError(f"{flag} gives {name} several values. Keep one.", context)
