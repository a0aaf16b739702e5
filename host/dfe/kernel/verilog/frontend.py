"""Makes a `KernelSpec` from Verilog sources."""

import hashlib
import importlib
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from dfe.errors import KernelError
from dfe.kernel import library_parameters
from dfe.kernel.interface import KernelInterface
from dfe.kernel.ports import portmap
from dfe.kernel.spec import KernelSpec
from dfe.kernel.verilog import sources
from dfe.kernel.verilog.code import ToolSources, VerilogCode
from dfe.kernel.verilog.core import VerilogCore
from dfe.kernel.verilog.design import read_design
from dfe.kernel.verilog.elaborate import Elaboration, PortConnections
from dfe.kernel.verilog.filelist import SourceListing, top_parameters
from dfe.kernel.verilog.interface_ports import apply_parameters, connections
from dfe.kernel.verilog.memories import read_memories
from dfe.kernel.verilog.parameters import elaborated
from dfe.kernel.verilog.parse import may_differ_for_synthesis
from dfe.kernel.verilog.screening import screened
from dfe.kernel.verilog.top_ports import read_pins
from dfe.kernel.verilog.type_parameters import packages_in
from dfe.resources import HDL


def read_kernel(
    source: sources.Paths,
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
    paths = sources.as_paths(source, "a kernel's source")
    folders = sources.as_paths(includes or (), "includes")
    name = sources.library_name(source)
    arguments = (name or paths, top, parameters or {}, folders, defines or {}, portmap.load(ports), sof)
    if name or all(path.is_relative_to(HDL) for path in paths):
        return _read(*arguments)[0]
    # A child reads the kernel while this process imports NumPy, so it has time to import the recognisers.
    # With no such wait to fill, they are imported here, once for all children.
    if "numpy" in sys.modules:
        importlib.import_module("dfe.kernel.verilog.roles")
    return screened(str(paths[0]), _read, arguments)


def _read(
    source: str | list[Path],
    top: str | None,
    given_parameters: Mapping[str, object],
    includes: list[Path],
    defines: Mapping[str, object],
    given_ports: portmap.PortMap,
    sof: bool,
) -> tuple[KernelSpec, list[Path]]:
    """The kernel, and the lists and sources that were opened for it."""
    library_name = sources.library_name(source)
    listing = sources.gather(source, top, includes, defines)
    if library_name:
        given_parameters = library_parameters.completed(library_name, given_parameters)
    paths = sources.as_paths(source, "a kernel's source")
    listing.packages = packages_in(given_parameters.values())
    design = read_design(listing, (path.absolute().stem for path in paths))
    top = design.top.name
    parameters, interfaces = apply_parameters(design, {**top_parameters(listing, top), **given_parameters})
    connected = connections(interfaces)

    elaboration = Elaboration(design, parameters, connected)
    elaboration.check()
    design = design.without_unused(elaboration.body)
    parameter_values = elaborated(elaboration, parameters)
    pins = read_pins(elaboration, interfaces)

    simulated = ToolSources(design.snapshot, read_memories(design, elaboration, listing.includes))
    synthesized: ToolSources | str = simulated
    if may_differ_for_synthesis(design.snapshot.texts.values()):
        synthesized = _read_for_synthesis(replace(listing, top=top), parameters, connected)
    both = [one for one in dict.fromkeys([simulated, synthesized]) if isinstance(one, ToolSources)]
    settings = (top, parameters, sorted(listing.defines.items()), bool(sof))
    digest = hashlib.sha256(ascii([settings, *(one.content() for one in both)]).encode()).hexdigest()
    code = VerilogCode(library_name or top, top, parameters, simulated, synthesized, connected)
    core = VerilogCore(code, digest, design.top.path, pins, dict(given_ports), elaboration.global_names())
    spec = KernelSpec(
        name=code.name,
        top=top,
        digest=digest,
        interface=KernelInterface(),
        library_name=library_name,
        sof=bool(sof),
        parameter_values=parameter_values,
        notes=design.notes,
        files=design.snapshot.files,
        includes=tuple(dict.fromkeys(design.snapshot.includes)),
        defines=listing.defines,
    )
    return core.complete(spec), [
        *paths,
        *listing.lists,
        *(path for one in both for path in one.snapshot.texts),
    ]


def _read_for_synthesis(
    listing: SourceListing, parameters: Mapping[str, str], connected: PortConnections
) -> ToolSources | str:
    """The sources as synthesis sees them, or why it cannot. That is no bar to emulation."""
    try:
        design = read_design(listing, (), is_for_synthesis=True)
        elaboration = Elaboration(design, parameters, connected)
        elaboration.check()
        design = design.without_unused(elaboration.body)
        return ToolSources(design.snapshot, read_memories(design, elaboration, listing.includes))
    except KernelError as error:
        return str(error)
