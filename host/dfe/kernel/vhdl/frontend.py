"""Makes a `KernelSpec` from VHDL sources."""

import functools
import re
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from dfe.errors import KernelError
from dfe.kernel.converted import ConvertedDesign, FlatPort, read_converted
from dfe.kernel.port import KernelPort
from dfe.kernel.ports import names
from dfe.kernel.ports.portmap import PortMap
from dfe.kernel.spec import KernelSpec
from dfe.kernel.verilog.diagnostics import as_typed
from dfe.kernel.verilog.filelist import SourceListing, top_parameters
from dfe.kernel.verilog.scan import scan
from dfe.kernel.vhdl import ghdl, unisim, wrappers
from dfe.kernel.vhdl.constants import constant_signals
from dfe.kernel.vhdl.defaults import is_zero, with_output_defaults
from dfe.kernel.vhdl.files import VhdlProject
from dfe.kernel.vhdl.generics import GenericValues
from dfe.kernel.vhdl.miscompiled import refuse_miscompiled
from dfe.kernel.vhdl.ports import flat_ports
from dfe.kernel.vhdl.repairs import NAME, repaired
from dfe.kernel.vhdl.scan import VhdlFile, scan_vhdl

_SELF_TEST = """library ieee; use ieee.std_logic_1164.all; use ieee.numeric_std.all;
entity self_test is port (a, b : in signed(39 downto 0); p, q, r, s, t, u : out signed(39 downto 0)); end;
architecture rtl of self_test is begin
  p <= shift_right(a, 1); q <= a mod b; r <= a rem b; s <= a + (-5); t <= minimum(a, b); u <= 1 - b;
end;
"""
_SELF_TEST_INPUTS = {"a": -8, "b": 3}
_SELF_TEST_OUTPUTS = {"p": -4, "q": 1, "r": -2, "s": -13, "t": -8, "u": -2}


def is_vhdl_top(listing: SourceListing) -> bool:
    """Whether the top is an entity, where the sources may have both languages."""
    if not listing.files:
        return True
    vhdl, verilog = list(map(scan_vhdl, listing.vhdl)), list(map(scan, listing.files))
    modules = {name.lower() for file in verilog if not file.is_bench for name in file.modules}
    if listing.top:
        top = str(listing.top).lower()
        return top not in modules and any(top in file.declared("entity") for file in vhdl)
    if not modules or any(modules.intersection(file.components) for file in vhdl if not file.is_bench):
        return True
    if any(file.declared("entity") and not file.is_bench for file in vhdl):
        raise KernelError("the sources have both modules and entities. Choose the top with top= or --top")
    return False


def read_vhdl(
    listing: SourceListing, parameters: Mapping[str, object], ports: PortMap, sof: bool
) -> KernelSpec:
    """The kernel whose top is an entity of the listing."""
    _test_once(ghdl.find())
    project = VhdlProject(listing)
    needed = project.needed()
    given = {**top_parameters(listing, listing.top or project.top), **parameters}
    try:
        design, values = _convert(project, needed, given)
    except KernelError as error:
        cures = (project.cures + listing.gaps)[:3] * ("List the file" in str(error))
        raise KernelError("\n".join([str(error), *cures])) from None
    entities = {name for _, file in needed for name in file.declared("entity")}
    has_foreign = any(name not in entities for _, file in needed for name in file.components)
    design = replace(design, more_sources=tuple(listing.files) * has_foreign)
    folders = [*listing.includes, *project.folders[-1:]] * has_foreign
    return replace(
        read_converted(design, folders, listing.defines, ports, sof), parameter_values=values.values
    )


def _convert(
    project: VhdlProject, needed: list[tuple[str, VhdlFile]], given: Mapping[str, object]
) -> tuple[ConvertedDesign, GenericValues]:
    file, top, files = project.top_file, project.top, [file for _, file in needed]
    generics, ports = file.header(top)
    values = GenericValues(generics, given, files)
    name = re.findall(rf"(?i)\bentity\s+({top})\s+is\b", file.text)[0]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        outer, probe = scratch / "outer.vhd", scratch / "probe.vhd"
        libraries = [*_own_libraries(needed, scratch), *((library, one.path) for library, one in needed)]
        files += [scan_vhdl(path) for path in scratch.glob("library_*")]
        unused = list(project.unused_architectures(needed))
        session = ghdl.GhdlSession(libraries, scratch, {outer: file.path, probe: file.path}, unused)
        if not ports or any(not port.subtype for port in ports):
            probe.write_text("package dfe_empty is end;")
            session.synthesize(probe, top, "none")  # A syntax error is the likelier cause.
            raise KernelError(f"entity {name} has no ports. Name the kernel, not its test bench")
        for port in ports:
            if port.mode in ("inout", "linkage") or "\\" in port.name:
                why = "has an extended name" if "\\" in port.name else f"is an {port.mode}"
                where = f"{as_typed(file.path)}:{file.line_at(port.offset)}"
                raise KernelError(f"{where}: port {port.name} {why}. Wrap {name} in an entity of your own")
        outer.write_text(wrappers.with_generics(file, top, values), encoding="latin-1")
        probe.write_text(wrappers.with_ports_as_outputs(file, top, values), encoding="latin-1")
        verilog = session.synthesize(outer, wrappers.TOP, "verilog")
        refuse_miscompiled(verilog, session.warnings, files)
        verilog = with_output_defaults(verilog, session.warnings, files)
        verilog = unisim.with_boolean_as_text(verilog)
        verilog = repaired(verilog, functools.partial(session.synthesize, outer, wrappers.TOP), files)
        defaults = {}
        if any(port.mode == "in" and port.default and not is_zero(port.default) for port in ports):
            other_form = functools.partial(session.synthesize, probe, wrappers.TOP)
            defaults = constant_signals(repaired(other_form("verilog"), other_form, files), {})
        conversions = session.synthesize(probe, wrappers.TOP, "vhdl")
    header = verilog.rpartition(f"module {wrappers.TOP}\n")[2].partition(";\n")[0]
    declared = re.findall(rf"put +(?:\[(\d+):0\] )?({NAME})", header)
    widths = {port.strip("\\ "): int(high or 0) + 1 for high, port in declared}
    flat = flat_ports(ports, conversions, widths, defaults, files)
    # An entity without generics keeps its own name in the Verilog, and the kernel's top needs that.
    verilog = re.sub(
        rf"(?m)^(module |  )(?:{name}|\\{name} )(?=\n| dfe_entity)", rf"\1{name}_entity", verilog
    )
    verilog = verilog.replace(f"module {wrappers.TOP}\n", f"module {name}_generics\n")
    originals = tuple(one.path for _, one in needed)
    return ConvertedDesign(
        name, verilog, f"{name}_generics", flat, _low_resets(file, flat), originals
    ), values


def _own_libraries(needed: list[tuple[str, VhdlFile]], scratch: Path) -> list[tuple[str, Path]]:
    """A file for each library that is declared and has none. Xilinx's has the cells that are used."""
    declared = {name for _, file in needed for name in file.libraries}
    empty = []
    for name in sorted(declared - {"work", *(library for library, _ in needed)}):
        empty.append((name, scratch / f"library_{name}.vhd"))
        files = [file for _, file in needed]
        empty[-1][1].write_text(
            unisim.components(files) if name == "unisim" else "package dfe_empty is end;\n"
        )
    return empty


def _low_resets(file: VhdlFile, ports: list[FlatPort]) -> PortMap:
    """Resets whose low level selects constants, which the Verilog no longer shows."""
    declared = re.findall(r"\b(?:signal|variable)\s+([\w\s,]+):", file.code)
    own_ports = (port.name.lower() for name in file.declared("entity") for port in file.header(name)[1])
    changing = {*re.findall(r"\w+", " ".join(declared)), *own_ports}

    def is_constant(branch: str) -> bool:
        values = re.findall(r"[<:]=([^;]*);", branch)
        return bool(values) and changing.isdisjoint(re.findall(r"\w+", " ".join(values).lower()))

    def is_low(name: str) -> bool:
        test = rf"(?is)\bif[\s(]*{re.escape(name)}\s*=\s*'(.)'[\s)]*then\b(.{{0,10000}}?)\b(els|end|if\b)"
        branches = re.findall(test, file.text)
        return bool(branches) and all(
            level == "0" and end.lower() != "if" and is_constant(branch) for level, branch, end in branches
        )

    inputs = (KernelPort(port.name, True, 1, False) for port in ports if port.is_input and port.width == 1)
    low = [port.name for port in inputs if names.is_reset(port) and is_low(port.name)]
    return {"reset_n": low} if low else {}


@functools.cache
def _test_once(program: str) -> None:
    """Raises `KernelError` unless this GHDL's Verilog, as we repair it, computes a known case."""
    with tempfile.TemporaryDirectory() as folder:
        source, empty = Path(folder, "self_test.vhd"), Path(folder, "empty.vhd")
        source.write_text(_SELF_TEST)
        empty.write_text("package dfe_empty is end;\n")
        session = ghdl.GhdlSession([("work", source)], Path(folder), {})
        convert = functools.partial(session.synthesize, empty, "self_test")
        try:
            found = constant_signals(repaired(convert("verilog"), convert, []), _SELF_TEST_INPUTS)
        except KernelError as error:
            raise KernelError(f"{program} cannot convert a small test:\n{error}\n{ghdl.GET_NEWER}") from None
    if any(found.get(name) != value % (1 << 40) for name, value in _SELF_TEST_OUTPUTS.items()):
        raise KernelError(f"{ghdl.version(program)} miscompiles signed arithmetic. {ghdl.GET_NEWER}")
