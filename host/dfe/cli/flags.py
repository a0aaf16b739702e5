"""Flags that several commands share, and the reading of their values."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Argument, Option

from dfe.errors import InputError

if TYPE_CHECKING:
    from dfe.kernel import Kernel

T = TypeVar("T")
Many = list[str] | None

KernelName = Annotated[
    str, Argument(metavar="KERNEL", help="A Verilog file, a folder, a .f list or a library kernel.")
]
Inputs = Annotated[
    list[Path] | None,
    Argument(metavar="[INPUT]...", help="A file for each input stream: .npy, .txt, .csv, or else raw."),
]
Top = Annotated[str | None, Option(metavar="MODULE", help="The top module.")]
Parameters = Annotated[Many, Option("--param", metavar="NAME=V", help="Set a parameter.")]
Includes = Annotated[
    list[Path] | None, Option("--include", "-I", metavar="DIR", help="Search here for includes and modules.")
]
Defines = Annotated[Many, Option("--define", "-D", metavar="NAME[=V]", help="Define a macro.")]
Ports = Annotated[Path | None, Option(metavar="FILE", help="The roles of ports, in TOML.")]
Scalars = Annotated[Many, Option("--set", metavar="NAME=V", help="Set a scalar input.")]
Lanes = Annotated[Many, Option(metavar="[STREAM=]N", help="Elements in each beat.")]
Dtypes = Annotated[Many, Option(metavar="[STREAM=]TYPE", help="The NumPy type of the output.")]
Counts = Annotated[Many, Option(metavar="[STREAM=]N", help="End after this many beats of output.")]
Idle = Annotated[
    int | None, Option(metavar="CYCLES", help="End after this long with no beat. Default 10000.")
]
Sof = Annotated[bool, Option("--sof", help="Raise tuser[0] on the first beat of each frame.")]
Json = Annotated[bool, Option("--json", help="Report as JSON, on standard output.")]


def read_kernel(
    name: str,
    top: str | None,
    parameters: Many,
    includes: list[Path] | None,
    defines: Many,
    ports: Path | None,
) -> "Kernel":
    from dfe.kernel import Kernel

    macros = (text.partition("=") for text in defines or ())
    return Kernel(
        name,
        top=top,
        parameters=assignments("--param", parameters, str),
        includes=includes or (),
        defines={macro: value if has_value else None for macro, has_value, value in macros},
        ports=ports,
    )


def assignments(flag: str, texts: Many, convert: Callable[[str], T]) -> dict[str, T]:
    pairs = {}
    for text in texts or ():
        name, has_value, value = text.partition("=")
        if not has_value:
            raise InputError(f"{flag} takes NAME=VALUE, not {text!r}")
        pairs[name.strip()] = _converted(flag, value, convert)
    return pairs


def by_stream(flag: str, texts: Many, convert: Callable[[str], T]) -> T | dict[str, T] | None:
    """One value for every stream, or STREAM=VALUE for each."""
    if not texts:
        return None
    if len(texts) == 1 and "=" not in texts[0]:
        return _converted(flag, texts[0], convert)
    return assignments(flag, texts, convert)


def number(text: str) -> int | float:
    """Decimal, 0x, 0b or 0o; or a float."""
    for parse in (int, lambda digits: int(digits, 0)):
        try:
            return parse(text)
        except ValueError:
            continue
    return float(text)


def _converted(flag: str, text: str, convert: Callable[[str], T]) -> T:
    try:
        return convert(text)
    except ValueError:
        raise InputError(f"{flag}: {text!r} is not a number. Write it like 12, -3 or 0xff") from None
