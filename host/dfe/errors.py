"""Every error that OpenDFE raises on purpose. A message names the cause and the cure."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from dfe_emu.errors import CompileError, DesignStoppedError, EmulatorError, first_errors


class Error(Exception):
    """Base of all OpenDFE errors."""


class InputError(Error, ValueError):
    """Bad data, options or files. Nothing was run."""


class KernelError(InputError):
    """The kernel's source cannot be read, understood or compiled."""


class RunError(Error):
    """The kernel failed its run: it hung, flooded or crashed."""


class MismatchError(RunError, AssertionError):
    """A run ended well, and its result is not the one that `expect` gave."""

    result: Any = None
    """The whole `Result`."""
    output: str = ""
    """The first output, scalar result or buffer that differs."""
    index: int = 0
    """Its first wrong element, in the flattened array."""
    wrong: int = 0
    """How many of its values differ."""
    beat: int | None = None
    cycle: int | None = None
    wave: Path | None = None


class CrashError(RunError):
    """A kernel stopped the whole simulation, and with it any other kernel of its image."""


class BoardError(Error):
    """The board or its tools failed, through no fault of the kernel."""


class RunWarning(UserWarning):
    """A result is right, and may still surprise. `Result.warnings` has the same texts."""


@contextlib.contextmanager
def translate_emulator_errors(design: str = "the design") -> Iterator[None]:
    """Raises the errors of `dfe_emu`, which cannot import these, as OpenDFE's."""
    try:
        yield
    except CompileError as error:
        raise KernelError(f"Verilator cannot compile {design}:\n{first_errors(str(error))}") from None
    except DesignStoppedError as error:
        raise CrashError(f"{design} {error}") from None
    except EmulatorError as error:
        raise BoardError(str(error)) from None


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """Says that there is no such `kind` of thing, and suggests the nearest."""
    from difflib import get_close_matches

    by_lower = {candidate.lower(): candidate for candidate in known}
    if not by_lower:
        return f"unknown {kind} {name!r}: there are none"
    nearest = get_close_matches(name.lower(), by_lower, n=1)
    hint = f" Did you mean {by_lower[nearest[0]]!r}?" if nearest else ""
    return f"unknown {kind} {name!r}.{hint} Choose from: {', '.join(by_lower.values())}"
