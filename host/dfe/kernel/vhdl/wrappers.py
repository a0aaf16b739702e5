"""The VHDL that is written around a top entity. Each part keeps its line in the user's file."""

from collections.abc import Iterable

from dfe.kernel.vhdl.generics import GenericValues
from dfe.kernel.vhdl.ports import ORDER_PORT
from dfe.kernel.vhdl.scan import InterfaceItem, VhdlFile

TOP = "dfe_top"
_ORDER = "package dfe_types is type dfe_pair is array (0 to 1) of bit_vector(1 downto 0); end package; "


def with_generics(file: VhdlFile, entity: str, values: GenericValues) -> str:
    """An entity that holds the top, under the caller's generics."""
    generics, ports = file.header(entity)
    maps = (
        f" {kind} map ({', '.join(f'{one.name} => {one.name}' for one in items)})" * bool(items)
        for kind, items in (("generic", generics), ("port", ports))
    )
    declared = [(port, f"{port.mode} {port.subtype}") for port in ports]
    return _entity(file, entity, values, declared, f"dfe_entity: entity work.{entity}{''.join(maps)};")


def with_ports_as_outputs(file: VhdlFile, entity: str, values: GenericValues) -> str:
    """An entity with the top's ports and no logic. Each input's default drives it."""
    ports = file.header(entity)[1]
    order = InterfaceItem(ORDER_PORT, "out", "work.dfe_types.dfe_pair", "", ports[-1].offset)
    declared = [(port, f"out {port.subtype}") for port in (*ports, order)]
    body = " ".join(f"{port.name} <= {port.default};" for port in ports if port.default and port.mode == "in")
    return _ORDER + _entity(file, entity, values, declared, body)


def _entity(
    file: VhdlFile, entity: str, values: GenericValues, ports: Iterable[tuple[InterfaceItem, str]], body: str
) -> str:
    start, end = file.context_of(entity)
    generics = [
        (one, f"{one.subtype} := {values.expressions.get(one.name, one.default)}")
        for one in file.header(entity)[0]
    ]
    text = "\n" * (file.line_at(start) - 1) + f"library ieee; {file.text[start:end]}entity {TOP} is"
    for kind, items in (("generic", generics), ("port", list(ports))):
        for number, (item, rest) in enumerate(items):
            gap = "\n" * (file.line_at(item.offset) - 1 - text.count("\n"))
            text += f"{'; ' if number else f' {kind} ('}{gap}{item.name} : {rest}"
        text += ");" * bool(items)
    checks = "".join(
        f'assert {test} report "{message}" severity failure; ' for test, message in values.checks
    )
    return f"{text} end entity; architecture dfe of {TOP} is begin {checks}{body} end architecture;\n"
