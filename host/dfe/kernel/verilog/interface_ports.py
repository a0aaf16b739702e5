"""The instances that the top module's interface ports connect to, and their parameters."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pyslang.ast import SymbolKind
from pyslang.syntax import SyntaxKind

from dfe.errors import KernelError, unknown_name
from dfe.kernel import literals
from dfe.kernel.verilog.design import ParsedDesign
from dfe.kernel.verilog.elaborate import Elaboration
from dfe.kernel.verilog.parameters import override


class InterfaceInstance(NamedTuple):
    """An instance of an interface, or an array of them."""

    interface: str
    name: str
    parameters: Mapping[str, str]
    ranges: str

    def declaration(self, connections: Sequence[str] = ()) -> str:
        settings = f"#({literals.overrides(self.parameters)}) " * bool(self.parameters)
        kind = f"{literals.identifier(self.interface)} {settings}"
        return f"{kind}{self.name} {self.ranges} ({', '.join(connections)});"


def apply_parameters(
    design: ParsedDesign, values: Mapping[str, object]
) -> tuple[dict[str, str], dict[str, InterfaceInstance]]:
    """The top's parameters as literals, and an instance for each of its interface ports, by the port's name.

    `PORT.NAME` is a parameter of one port. A plain name that the top lacks is for each port that has it.
    """
    units = {unit.name: unit for unit in design.units if unit.syntax.kind == SyntaxKind.InterfaceDeclaration}
    if not units:
        return override(design, values), {}
    defaults = Elaboration(design, {})
    designs = {port.name: design._replace(top=units[port.interfaceDef.name]) for port in _ports(defaults)}
    shares: dict[str, dict[str, object]] = {name: {} for name in designs}
    settable = {name: _settable(Elaboration(one, {})) for name, one in designs.items()}
    own, of_top = {}, _settable(defaults)
    for key in sorted(values, key=lambda key: "." in str(key)):
        port, _, name = str(key).rpartition(".")
        if port and port not in shares:
            raise KernelError(f"parameter {key}: {unknown_name('interface port', port, shares)}")
        takers = [port] if port else [one for one in shares if name in settable[one] and name not in of_top]
        for taker in takers:
            shares[taker][name] = values[key]
        if not takers:
            own[key] = values[key]
    parameters = override(design, own)
    instances, elaboration = {}, Elaboration(design, parameters)
    for number, port in enumerate(_ports(elaboration)):
        ranges = "".join(f"[{one.left}:{one.right}]" for one in port.declaredRange or ())
        settings = override(designs[port.name], shares[port.name])
        instances[port.name] = InterfaceInstance(
            port.interfaceDef.name, f"dfe_port{number}", settings, ranges
        )
    return parameters, instances


def connections(instances: Mapping[str, InterfaceInstance]) -> dict[str, tuple[str, str]]:
    """As `Elaboration` takes them."""
    return {port: (one.name, one.declaration()) for port, one in instances.items()}


def _ports(elaboration: Elaboration) -> list[Any]:
    ports = (port for port in elaboration.body.portList if port.kind == SymbolKind.InterfacePort)
    return [port for port in ports if port.interfaceDef is not None]


def _settable(elaboration: Elaboration) -> set[str]:
    return {symbol.name for symbol in elaboration.body.parameters if not symbol.isLocalParam}
