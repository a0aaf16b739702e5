"""Puts a kernel's sources through a trial before this process reads them."""

import functools
import os
import pickle
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from dfe.errors import InputError
from dfe.kernel.verilog.design import read_design
from dfe.kernel.verilog.elaborate import Elaboration
from dfe.kernel.verilog.filelist import SourceListing
from dfe.kernel.verilog.limited_process import limited, try_first

if TYPE_CHECKING:
    from dfe_emu.sandbox import Sandbox

T = TypeVar("T")

_MAX_REMEMBERED = 256
_passed: dict[int, dict[Path, object]] = {}
"""By the hash of a kernel's arguments: the state of its files when it last passed."""


def screened(name: str, read: Callable[..., tuple[T, list[Path]]], arguments: Sequence[object]) -> T:
    """Calls `read`, which also lists its files. That is under limits, unless those have passed before."""
    plain = _plain(arguments)
    try:
        key = hash(pickle.dumps((plain, Path.cwd())))
    except FileNotFoundError:
        raise InputError("the current folder has been deleted. Change to another") from None
    before, work = _passed.get(key), functools.partial(read, *arguments)
    has_passed = before is not None and all(_state(path) == state for path, state in before.items())
    result, files = work() if has_passed else limited(name, work, functools.partial(read, *plain))
    if len(_passed) >= _MAX_REMEMBERED:
        _passed.clear()
    _passed[key] = {path: _state(path) for path in files}
    return result


def screen_upload(text: str, top: str, parameters: Mapping[str, str], sandbox: "Sandbox") -> None:
    """Tries a sealed kernel's text inside the sandbox, so that only there is it parsed."""
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "kernel.sv")
        source.write_text(text, encoding="utf-8", errors="backslashreplace")
        work = functools.partial(_elaborate, source, top, dict(parameters))
        packages = [Path(sys.modules[package].__path__[0]) for package in ("dfe", "dfe_emu", "pyslang")]
        sandbox = sandbox.reading([Path(sys.prefix), Path(sys.base_prefix), *packages])
        try_first(top, work, lambda command: sandbox.for_tool(command, source.parent))


def _elaborate(source: Path, top: str, parameters: Mapping[str, str]) -> None:
    Elaboration(read_design(SourceListing(files=[source], top=top), ()), parameters).check()


def _state(path: Path) -> object:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_ctime_ns


def _plain(value: Any) -> Any:
    """In Python's own types, which another process can unpickle without the user's modules."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str):
        return tuple(map(_plain, value[: 1 << 17]))
    if isinstance(value, os.PathLike):
        return Path(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    return str(value)
