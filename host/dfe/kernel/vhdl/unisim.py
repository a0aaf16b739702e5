"""Xilinx's package `unisim.vcomponents`, written from Yosys's declarations of the same cells."""

import re
from typing import Any

from pyslang import SVInt
from pyslang.ast import ArgumentDirection, Compilation, SymbolKind
from pyslang.syntax import SyntaxTree

from dfe.kernel.verilog.vendor_cells import xilinx_modules
from dfe.kernel.vhdl.scan import VhdlFile

_BOOLEAN = "USE_DPORT"
"""The generic of `DSP48E1` that is a boolean in VHDL, and text in Verilog."""
_MODES = {ArgumentDirection.In: "in", ArgumentDirection.Out: "out"}


def components(files: list[VhdlFile]) -> str:
    """The package, with the cells that these files instantiate."""
    used = {name for file in files for name in file.components}
    cells = (_component(name, text) for name, text in xilinx_modules().items() if name.lower() in used)
    return f"library ieee; use ieee.std_logic_1164.all; package vcomponents is\n{''.join(cells)}end;\n"


def with_boolean_as_text(verilog: str) -> str:
    """GHDL's Verilog, with that generic as the cell's model takes it."""
    pattern = rf"(?im)^(  DSP48E1 #\(\n(?:    \..*\n)*?    \.{_BOOLEAN}\()1'b([01])\)"
    return re.sub(pattern, lambda found: f'{found[1]}"{"TRUE" if found[2] == "1" else "FALSE"}")', verilog)


def _component(name: str, verilog: str) -> str:
    compilation = Compilation()
    compilation.addSyntaxTree(SyntaxTree.fromText(verilog))
    root: Any = compilation.getRoot()
    body = root.topInstances[0].body
    parameters = (one for one in body if one.kind == SymbolKind.Parameter and not one.isLocalParam)
    lists = {"generic": list(map(_generic, parameters)), "port": list(map(_port, body.portList))}
    clauses = "".join(f" {kind} ({'; '.join(items)});" for kind, items in lists.items() if items)
    return f"component {name} is{clauses} end component;\n"


def _generic(parameter: Any) -> str:
    written, value = str(parameter.syntax.initializer.expr).strip(), parameter.value.value
    if parameter.name == _BOOLEAN:
        return f"{parameter.name} : boolean := {written[1:-1]}"
    if written.startswith('"'):
        return f"{parameter.name} : string := {written}"
    if not isinstance(value, SVInt):
        return f"{parameter.name} : real := {value:.9e}"
    if re.fullmatch(r"-?\d+", written) and parameter.type.bitWidth == 32:
        return f"{parameter.name} : integer := {written}"
    value.flattenUnknowns()
    width = parameter.type.bitWidth
    if width == 1:
        return f"{parameter.name} : bit := '{int(value)}'"
    return f'{parameter.name} : bit_vector := "{int(value) % (1 << width):0{width}b}"'


def _port(port: Any) -> str:
    mode, width = _MODES.get(port.direction, "inout"), port.type.bitWidth
    kind, low = (
        ("std_ulogic", "'0'")
        if width == 1
        else (f"std_logic_vector({width - 1} downto 0)", "(others => '0')")
    )
    return f"{port.name} : {mode} {kind}" + f" := {low}" * (mode == "in")
