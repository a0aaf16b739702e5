"""Flags that several commands share. Each arrives as the Python keyword of the same meaning."""

import functools
import math
import os
import re
import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import click

from dfe.cli.option_flags import Command, option_flag
from dfe.errors import InputError, unknown_name
from dfe.runtime.option_types import specs_of
from dfe.runtime.options import KernelOptions

_HDL = (".v", ".sv", ".vh", ".svh", ".vhd", ".vhdl")

PATH = click.Path(path_type=Path, readable=False)
as_json = click.option("--json", "as_json", is_flag=True, help="Report as JSON, on standard output.")


class FiniteFloatRange(click.FloatRange):
    """A range of floats that refuses nan, which click's own lets through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(found := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a number.", param, ctx)
        return found


def options(table: type, *, without: Collection[str] = ()) -> Callable[[Command], Command]:
    """A flag for each option of a table. Those of a kernel come with `kernel` and `kernels` instead."""
    left_out = {*without, *(() if table is KernelOptions else KernelOptions.__annotations__)}

    def decorate(command: Command) -> Command:
        for name, spec in reversed(specs_of(table).items()):
            command = command if name in left_out else option_flag(name, spec)(command)
        return command

    return decorate


def _reading(command: Command) -> Command:
    """The flags that say how to read a kernel. The command gets them as `settings`, for `Kernel`."""

    @options(KernelOptions)
    @functools.wraps(command)
    def gathering(**given: Any) -> Any:
        return command(settings={name: given.pop(name) for name in KernelOptions.__annotations__}, **given)

    return gathering


def kernel(command: Command) -> Command:
    """The argument KERNEL and the flags that say how to read it. The command gets a `Kernel`."""

    @click.argument("source", metavar="KERNEL")
    @_reading
    @functools.wraps(command)
    def reading(source: str, settings: dict[str, Any], **given: Any) -> Any:
        from dfe.kernel import Kernel

        # NumPy is imported while a child process reads the kernel, so that comes first.
        kernel = Kernel(_take_sources(source, given), **settings)
        from dfe.runtime.preparation import as_kernel

        kernel = as_kernel(kernel, {"scalars": given.get("scalars")}, has_inputs=bool(given.get("inputs")))
        return command(kernel, **given)

    return reading


def unread_kernel(command: Command) -> Command:
    """The same, for a command that reads the kernel itself. It gets the `source`, and the flags."""

    @click.argument("source", metavar="KERNEL")
    @options(KernelOptions)
    @functools.wraps(command)
    def passing(source: str, **given: Any) -> Any:
        return command(_take_sources(source, given), **given)

    return passing


def kernels(command: Command) -> Command:
    """An argument for each slot. The command gets the `sources`, and `read` to make kernels of them."""

    @click.argument("sources", metavar="KERNEL...", nargs=-1)
    @_reading
    @functools.wraps(command)
    def reading(settings: dict[str, Any], **given: Any) -> Any:
        return command(read=functools.partial(_read_all, **settings), **given)

    return reading


def _read_all(sources: Sequence[str], parameters: dict[str, str], **settings: Any) -> tuple[Any, ...]:
    """Among several kernels, a parameter goes to those that have it."""
    from dfe.kernel import Kernel

    if len(sources) == 1 or not parameters:
        return tuple(Kernel(source, parameters=parameters, **settings) for source in sources)
    known = [Kernel(source, **settings).spec.parameter_values for source in sources]
    for name in parameters:
        if not any(name in names for names in known):
            raise InputError(unknown_name("parameter", name, (name for names in known for name in names)))
    own = ({name: value for name, value in parameters.items() if name in names} for names in known)
    return tuple(
        Kernel(source, parameters=values, **settings) for source, values in zip(sources, own, strict=True)
    )


def _take_sources(source: str, given: dict[str, Any]) -> str | list[Path]:
    """Moves the sources that follow a first, as in `*.v`, from the inputs to the kernel."""
    if Path(source).suffix.lower() not in _HDL:
        return source
    more = [path for path in given.get("inputs", ()) if path.suffix.lower() in _HDL]
    if more:
        given["inputs"] = [path for path in given["inputs"] if path not in more]
    return [Path(source), *more]


def _inputs(_context: object, _parameter: object, paths: Sequence[Path]) -> Sequence[Path]:
    for text in map(str, paths):
        if os.path.exists(text):  # noqa: PTH110 (Path.exists raises for an overlong name)
            continue
        if text == "-":
            cure = "For standard input write /dev/stdin"
        elif re.fullmatch(r"\w+=[^/]*", text):
            cure = f"Did you mean --set {text} or --param {text}?"
        elif re.fullmatch(r"[-\d, ]+", text):
            cure = "Put the numbers in a .txt file"
        else:
            cure = "Check the path. An output is named with -o"
        raise InputError(f"there is no input file {text}. {cure}")
    return paths


def look_here_too(_context: object, _parameter: object, name: str | None) -> str | None:
    """For a flag that may name a module."""
    if name and not name.isidentifier():
        sys.path.append(str(Path.cwd()))
    return name


def policy(command: Command) -> Command:
    """The flag `--policy`."""
    help = "A policy, or your own as module:Class. By default goal."
    return click.option("--policy", metavar="NAME", default="goal", help=help, callback=look_here_too)(
        command
    )


def pool(**settings: Any) -> Callable[[Command], Command]:
    """The flag `--boards`, whose value is a count or a file. `settings` go to click."""

    def count_or_file(_context: object, _parameter: object, text: str) -> int | str:
        return int(text) if text.removeprefix("-").isdecimal() else text

    return click.option("--boards", metavar="N|lab.toml", callback=count_or_file, **settings)


def daemon(command: Command) -> Command:
    """The flag that names a daemon. The command gets a `client` of it."""

    @server
    @functools.wraps(command)
    def connecting(*arguments: Any, server: str | None, **given: Any) -> Any:
        from dfe.service import connect

        return command(connect(server), *arguments, **given)

    return connecting


inputs = click.argument("inputs", metavar="[INPUT]...", nargs=-1, type=PATH, callback=_inputs)
server = click.option("--server", metavar="URL", help="The daemon. By default DFE_SERVER, or your own.")
plot = click.option("--plot", metavar="FILE", type=PATH, help="Draw boards against time: .png, .svg or .pdf.")


def leased_boards() -> list[str]:
    """The addresses that `dfe lease` or a batch system has given this command, if any."""
    return os.environ.get("DFE_BOARDS", "").split()
