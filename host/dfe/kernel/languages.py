"""Chooses the front end for a kernel's source: Verilog, VHDL or Amaranth."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from dfe.errors import KernelError
from dfe.kernel.ports import portmap
from dfe.kernel.spec import KernelSpec
from dfe.kernel.verilog import sources
from dfe.kernel.verilog.folder import VERILOG_SUFFIXES
from dfe.kernel.verilog.frontend import read_kernel


@runtime_checkable
class AmaranthDesign(Protocol):
    """An Amaranth component, or any other of its elaboratables."""

    def elaborate(self, platform: Any) -> Any:
        """Builds its logic."""


def read_source(
    source: sources.Paths | AmaranthDesign,
    top: str | None,
    parameters: Mapping[str, object] | None,
    includes: sources.Paths,
    defines: Mapping[str, object] | None,
    ports: portmap.PortMap | sources.PathName | None,
    sof: bool,
) -> KernelSpec:
    """The data of the kernel with these arguments, which are those of `Kernel`."""
    if not isinstance(parameters, Mapping | None):
        raise KernelError('parameters must map names to values, as in {"WIDTH": 8}')
    includes = sources.as_paths(includes or (), "includes")
    # Verilog needs none of what is imported below.
    if isinstance(source, AmaranthDesign):
        from dfe.kernel.amaranth_design import convert_amaranth
        from dfe.kernel.converted import read_converted

        design = convert_amaranth(source, top, parameters or {})
        return read_converted(design, includes, defines or {}, portmap.load(ports), sof)
    if not sources.library_name(source):
        source = sources.as_paths(source, "a kernel's source")
        if not all(map(_is_verilog, source)):
            listing = sources.gather(source, top, includes, defines or {})
            if listing.vhdl:
                from dfe.kernel.vhdl.frontend import is_vhdl_top, read_vhdl

                if is_vhdl_top(listing):
                    return read_vhdl(listing, parameters or {}, portmap.load(ports), sof)
    return read_kernel(source, top, parameters, includes, defines, ports, sof)


def _is_verilog(path: Path) -> bool:
    return path.suffix.lower() in VERILOG_SUFFIXES
