"""Makes a kernel of the Verilog that another language's tool wrote."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from dfe.digests import cached_folder
from dfe.errors import KernelError
from dfe.kernel.literals import identifier, without_lint
from dfe.kernel.ports.portmap import PortMap
from dfe.kernel.spec import KernelSpec
from dfe.kernel.verilog.frontend import read_kernel

# A generator's habits are not the user's to mend. Unrelated bits in one vector even look like a loop.
_WAIVED = """ALWCOMBORDER ASCRANGE BLKSEQ CASEINCOMPLETE CASEOVERLAP CASEX CMPCONST PINCONNECTEMPTY
PROCASSINIT SIMILARNAME SYMRSVDWORD SYNCASYNCNET UNOPTFLAT UNSIGNED UNUSED VARHIDDEN WIDTH"""


class FlatPort(NamedTuple):
    """A port of the kernel: a whole port of the converted module, or one member of its record or array."""

    name: str
    inner: str
    """The converted module's port."""
    is_input: bool
    width: int
    signed: bool = False
    offset: int = 0
    """Of its lowest bit in the inner port."""
    default: int | None = None
    """The bits that an input has if nothing drives it, where its source says so."""


@dataclass(frozen=True)
class ConvertedDesign:
    """Generated Verilog, with what its own language knows of the ports."""

    name: str
    verilog: str
    inner: str
    """Its top module, which is not `name`."""
    ports: Sequence[FlatPort]
    roles: PortMap = field(default_factory=dict)
    """As for `ports=`. An entry gives way if the user's names any of its ports."""
    originals: tuple[Path, ...] = ()
    more_sources: tuple[Path, ...] = ()
    """Verilog that it may instantiate."""


def read_converted(
    design: ConvertedDesign,
    includes: Sequence[Path],
    defines: Mapping[str, object],
    ports: PortMap,
    sof: bool,
) -> KernelSpec:
    """The kernel of a converted design. Its Verilog is kept in the cache."""
    text = without_lint(_top(design) + design.verilog, _WAIVED)
    name = "converted.sv"

    def fill(folder: Path) -> None:
        (folder / name).write_text(text, encoding="utf-8")

    sources = [cached_folder("converted", [text], fill) / name, *design.more_sources]
    taken = _names_in(ports)
    roles = {key: role for key, role in design.roles.items() if taken.isdisjoint(_names_in(role))}
    spec = read_kernel(sources, design.name, None, includes, defines, {**roles, **ports}, sof)
    return replace(spec, originals=design.originals)


def _top(design: ConvertedDesign) -> str:
    """A module with the flat ports, around the converted one."""
    members: dict[str, list[str]] = {}
    declarations: dict[str, str] = {}
    for port in design.ports:
        if port.name in declarations:
            raise KernelError(f"{design.name} has two ports that would be named {port.name}. Rename one")
        kind = f"{'input' if port.is_input else 'output'} wire {'signed ' * port.signed}"
        size = f"[{port.width - 1}:0] " * (port.width > 1)
        default = "" if port.default is None else f" = {port.width}'h{port.default:x}"
        declarations[port.name] = f"  {kind}{size}{identifier(port.name)}{default}"
    for port in sorted(design.ports, key=lambda port: -port.offset):
        members.setdefault(port.inner, []).append(identifier(port.name))
    connections = (
        f"    .{identifier(inner)}({names[0] if len(names) == 1 else '{' + ', '.join(names) + '}'})"
        for inner, names in members.items()
    )
    header, body = ",\n".join(declarations.values()), ",\n".join(connections)
    instance = f"  {identifier(design.inner)} dfe_converted (\n{body}\n  );"
    return f"module {identifier(design.name)} (\n{header}\n);\n{instance}\nendmodule\n"


def _names_in(value: object) -> set[str]:
    """The ports that a part of `ports=` names."""
    if isinstance(value, Mapping | list | tuple):
        items = value.values() if isinstance(value, Mapping) else value
        return {name for item in items for name in _names_in(item)}
    return {value.lstrip("!")} if isinstance(value, str) else set()
