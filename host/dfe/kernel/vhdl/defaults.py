"""The defaults of outputs that nothing assigns. They hold in VHDL, and GHDL's netlist drops them."""

import re
from collections.abc import Iterable
from pathlib import Path

from dfe.errors import KernelError
from dfe.kernel.verilog.diagnostics import as_typed
from dfe.kernel.vhdl.scan import VhdlFile

_FILLED = r"(?i)[\s(]*(?:others\s*=>[\s(]*)*(?:{})[\s)]*"
_ZEROS = re.compile(_FILLED.format(r"""'[0ZUX-]'|[box]?"0*"|0|false"""))
_ONES = re.compile(_FILLED.format(r"""'1'|b?"1+"|x"f+"|true"""))


def is_zero(default: str) -> bool:
    """Whether a default plainly has no bit set."""
    return not default or bool(_ZEROS.fullmatch(default))


def with_output_defaults(
    verilog: str, warnings: Iterable[tuple[Path, int, str]], files: list[VhdlFile]
) -> str:
    """Drives each such output whose default is all ones. Raises `KernelError` for any other but zeros."""
    for path, line, message in dict.fromkeys(warnings):
        if not (unassigned := re.match(r'no assignment for (.*)port "(\w+)"', message)):
            continue
        for file in (file for file in files if file.path == path):
            ports = ((name, port) for name in file.declared("entity") for port in file.header(name)[1])
            for entity, port in ports:
                is_it = port.name.lower() == unassigned[2].lower() and file.line_at(port.offset) == line
                if not is_it or is_zero(port.default):
                    continue
                is_plain = _ONES.fullmatch(port.default) and not unassigned[1]
                if not is_plain or not (driven := _with_ones(verilog, entity, port.name)):
                    raise KernelError(
                        f"{as_typed(path)}:{line}: nothing assigns {port.name}, and GHDL drops its default. "
                        "Assign it that value in the architecture"
                    )
                verilog = driven
    return verilog


def _with_ones(verilog: str, entity: str, port: str) -> str | None:
    """None if no module of the entity has that output open."""
    modules, is_found = re.split(r"(?m)^(?=module )", verilog), False
    for index, module in enumerate(modules):
        # The rest of a module's name is its architecture, its generics or their hash.
        is_own = re.match(rf"(?i)module \\?{entity}(_B\w+|(_(\d+|[0-9a-f]{{40}}))*) ?\n", module)
        net = is_own and re.search(rf"(?im)^  assign \\?{port} += (\w+); //\(module output\)", module)
        if net:
            open_net = rf"(?m)^(  localparam (?:\[\d+:0\] )?{net[1]} = )(\d+)'bZ;"
            modules[index], count = re.subn(open_net, r"\1{\2{1'b1}};", module)
            is_found |= bool(count) or f"{net[1]} = {{" in module
    return "".join(modules) if is_found else None
