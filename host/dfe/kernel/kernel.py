"""`Kernel`, the handle that users hold on a `KernelSpec`."""

import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dfe import notebook
from dfe.digests import cached_folder
from dfe.kernel.interface import KernelInterface
from dfe.kernel.languages import AmaranthDesign, read_source
from dfe.kernel.ports.portmap import PortMap
from dfe.kernel.spec import WRAPPER_SUFFIX, KernelSpec
from dfe.kernel.verilog.sources import PathName, Paths

if TYPE_CHECKING:
    from dfe_emu.sandbox import Sandbox

_TEXT_FILE = "text.sv"


class Kernel:
    """An ordinary Verilog, VHDL or Amaranth design that streams data, as its sources were when it was made.

    Args:
        source: A file, a list of files, a folder, a file list such as `.f`, a FuseSoC or Bender manifest,
            an Amaranth object, the name of a library kernel, or the Verilog itself as a string.
            Inside OpenDFE it may be a `KernelSpec`, which takes no other argument.
        top: The top module, if the sources leave it in doubt.
        parameters: Values for the top module's parameters or generics.
        includes: Folders to search for included files, missing modules and `$readmemh` files.
        defines: Macros. A value of `None` defines the macro as 1.
        ports: The roles of ports whose names do not tell, as a mapping or a TOML file.
        sof: Whether `tuser[0]` of an input marks the first beat of each image.

    Raises:
        KernelError: If the sources cannot be read or the ports understood.
    """

    def __init__(
        self,
        source: Paths | AmaranthDesign | KernelSpec,
        *,
        top: str | None = None,
        parameters: Mapping[str, object] | None = None,
        includes: Paths = (),
        defines: Mapping[str, object] | None = None,
        ports: PortMap | PathName | None = None,
        sof: bool = False,
    ) -> None:
        if not isinstance(source, KernelSpec):
            if isinstance(source, str) and ";" in source and ("\n" in source or "endmodule" in source):
                source, includes = _saved(source), _with_current_folder(includes)
            source = read_source(source, top, parameters, includes, defines, ports, sof)
        self.spec = source
        """Its data, for OpenDFE's own use."""

    @property
    def name(self) -> str:
        """Its name in the library, or else that of its top module."""
        return self.spec.name

    @property
    def top(self) -> str:
        """The name of its top module."""
        return self.spec.top.removesuffix(WRAPPER_SUFFIX)

    @property
    def interface(self) -> KernelInterface:
        """The role of each of its ports."""
        return self.spec.interface

    @property
    def digest(self) -> str:
        """A hash of its sources and settings. Kernels with the same one are equal."""
        return self.spec.digest

    @functools.cached_property
    def sealed(self) -> bytes:
        """All that is needed to run it, as JSON. It is what a pickle holds, and what a daemon is sent."""
        from dfe.kernel.sealed import write_seal  # pydantic is slow to import.

        return write_seal(self.spec)

    def __reduce__(self) -> tuple[Callable[[Any], "Kernel"], tuple[object]]:
        return (library_kernel, (self.spec.library_name,)) if is_stock(self) else (_unpickle, (self.sealed,))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Kernel) and other.digest == self.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"<Kernel {self.name} {self.digest[:8]}>"

    def _repr_html_(self) -> str:
        from dfe.kernel.port_roles import roles

        ports = roles(self.interface)
        rows = [[r.port.name, "in" if r.port.is_input else "out", r.port.width, r.meaning] for r in ports]
        return notebook.table(f"Kernel {self.name}", ["port", "direction", "bits", "role"], rows)


def _saved(text: str) -> Path:
    """Verilog text as a file in the cache, since the tools read files."""
    content = text.encode(errors="surrogateescape")

    def fill(folder: Path) -> None:
        (folder / _TEXT_FILE).write_bytes(content + b"\n")

    return cached_folder("texts", [content], fill) / _TEXT_FILE


def _with_current_folder(includes: Paths) -> list[PathName]:
    return [*([includes] if isinstance(includes, str | os.PathLike) else includes or ()), Path.cwd()]


@functools.cache
def library_kernel(name: str) -> Kernel:
    """The library kernel of that name. It is read once, since that takes longer than a small job."""
    return Kernel(name)


@functools.lru_cache(64)
def with_scalars(kernel: Kernel, names: frozenset[str]) -> Kernel:
    """The kernel with these of its core's arguments as scalars, and so the same in every call."""
    assert kernel.spec.origin
    return Kernel(kernel.spec.origin.with_scalars(kernel.spec, names))


@functools.lru_cache(64)
def as_pipeline(kernel: Kernel, scalars: frozenset[str]) -> Kernel:
    """What a kernel with no stream is when it is given data. It stays as it is unless it is a pipeline."""
    return Kernel(kernel.spec.origin.fed(kernel.spec, scalars)) if kernel.spec.origin else kernel


def is_stock(kernel: Kernel) -> bool:
    """Whether it is a library kernel as it comes, so that its name says all."""
    name = kernel.spec.library_name
    return name is not None and kernel == library_kernel(name)


def unseal(seal: bytes, sandbox: "Sandbox | None" = None) -> Kernel:
    """The kernel whose `sealed` that is. With a `sandbox`, it is built and emulated in that."""
    from dfe.kernel.sealed import read_seal

    return Kernel(read_seal(seal, sandbox))


@functools.lru_cache(64)
def _unpickle(seal: bytes) -> Kernel:
    return unseal(seal)
