"""A kernel as plain data. A front end makes it, and every layer above reads it."""

import functools
import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol

from dfe.errors import KernelError
from dfe.kernel import literals
from dfe.kernel.interface import KernelInterface
from dfe.kernel.port import KernelPort

if TYPE_CHECKING:
    from dfe_emu.sandbox import Sandbox

WRAPPER_SUFFIX = "_dfe_wrapper"
"""Ends the name of the module that adapts a core's ports."""
_OWN_NAMES: Mapping[str, str] = MappingProxyType({})


class MarkedVerilog(NamedTuple):
    """Preprocessed Verilog with `literals.MARK` around each identifier, so that renaming needs no parser."""

    text: str
    memories: Mapping[str, Path]
    """The files that it loads, by the names that the text gives them."""

    def spelled(self, rename: Mapping[str, str] = _OWN_NAMES) -> str:
        """The text without marks, and with every identifier in `rename` replaced."""
        pieces = self.text.split(literals.MARK)
        pieces[1::2] = map(functools.cache(literals.speller(rename)), pieces[1::2])
        return "".join(pieces)


class KernelCode:
    """The Verilog of a kernel. Each origin has a subclass of plain data. This base has no text."""

    is_sealed: ClassVar[bool] = False

    def marked(self, *, is_for_synthesis: bool) -> MarkedVerilog:
        """What the emulator, or synthesis, is to read."""
        return MarkedVerilog("", {})

    def verilog(self, rename: Mapping[str, str] = _OWN_NAMES) -> str:
        """The text for the emulator, which names its memory files by their paths."""
        marked = self.marked(is_for_synthesis=False)
        text = marked.spelled(rename)
        for name, path in marked.memories.items():
            text = text.replace(literals.string(name), literals.string(str(path)))
        return text

    def for_synthesis(self, rename: Mapping[str, str] = _OWN_NAMES) -> tuple[str, Mapping[str, Path]]:
        """The text for synthesis, and the memory files to lay beside it, by name."""
        marked = self.marked(is_for_synthesis=True)
        return marked.spelled(rename), marked.memories

    def digest(self, *, is_for_synthesis: bool) -> str:
        """A digest of the text that the emulator, or synthesis, is given, with its memory files."""
        try:
            text = self.marked(is_for_synthesis=is_for_synthesis).text
        except KernelError as error:
            text = str(error)  # The build that needs the text reports that.
        return hashlib.sha256(ascii(text).encode()).hexdigest()

    def separator(self) -> str:
        """The directives that must follow each of its files."""
        return "`default_nettype wire\n"

    def declaration(self, signal: str) -> str:
        """A signal's hierarchical name, with its file and line if those are known."""
        return signal

    def assigned_twice(self) -> str | None:
        """The hierarchical name of a variable that several blocks assign whole, if one is known."""
        return None

    def unsynthesizable(self) -> list[str]:
        """The known variables that have no bits, and `trireg` nets. Yosys stops at one without naming it."""
        return []


class KernelOrigin(Protocol):
    """What a front end read, from which it can make the kernel again without its files."""

    def with_scalars(self, spec: "KernelSpec", names: Collection[str]) -> "KernelSpec":
        """The kernel with these of its `arguments` as scalars."""

    def fed(self, spec: "KernelSpec", scalars: Collection[str]) -> "KernelSpec":
        """A kernel with no stream as a pipeline of all inputs but those, if its logic shows one."""


@dataclass(frozen=True, eq=False, repr=False)
class KernelSpec:
    """All that is known of a kernel: its names, its ports and its code."""

    name: str
    top: str
    """The module that a slot holds, which may be a wrapper."""
    digest: str
    """Equal for two kernels only if they are the same."""
    interface: KernelInterface
    code: KernelCode = field(default_factory=KernelCode)
    library_name: str | None = None
    sof: bool = False
    parameters: Mapping[str, str] = field(default_factory=dict)
    """The overrides, as Verilog literals."""
    parameter_values: Mapping[str, int | str | float] = field(default_factory=dict)
    """Of every parameter of the top."""
    global_names: frozenset[str] = frozenset()
    """All that could clash with, or leak into, another kernel in the same build."""
    no_stream_hint: str = ""
    """Why it has no stream, with a guess at `ports=`. Empty if it has one."""
    notes: tuple[str, ...] = ()
    """Warnings about the choice of its files."""
    files: tuple[Path, ...] = ()
    """In compile order. A sealed kernel has none, and no `includes` or `defines`."""
    originals: tuple[Path, ...] = ()
    """The user's files in another language, from which some of those were generated."""
    includes: tuple[Path, ...] = ()
    defines: Mapping[str, str] = field(default_factory=dict)
    wrapper_text: str = ""
    """The Verilog that `top` needs beside those files."""
    arguments: frozenset[str] = frozenset()
    """The inputs that are no scalars only because nobody has set them as such. A sealed kernel has none."""
    origin: KernelOrigin | None = None
    sandbox: "Sandbox | None" = None
    """Where it is parsed, built and emulated, if it is not trusted."""

    @property
    def sources(self) -> tuple[Path, ...]:
        """The files that no output may overwrite."""
        return (*self.files, *self.originals)

    @property
    def is_sealed(self) -> bool:
        """Whether it came as a seal, and so has no source files."""
        return self.code.is_sealed

    def wrapper(self, module: str, instance: str, pins: Mapping[KernelPort, str]) -> str:
        """A Verilog module that holds the kernel under its parameters, and has its ports as these `pins`."""
        ports = ",\n".join(
            f"{'input' if p.is_input else 'output'} wire [{p.width - 1}:0] {pin}" for p, pin in pins.items()
        )
        settings = f"#({literals.overrides(self.parameters)})" * bool(self.parameters)
        connections = ",\n".join(f".{literals.identifier(port.name)}({pin})" for port, pin in pins.items())
        top = literals.identifier(self.top)
        return f"module {module} ({ports});\n{top} {settings} {instance} ({connections});\nendmodule\n"
