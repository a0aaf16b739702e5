"""Finds the top module, and the modules and packages that it needs."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pyslang.ast import SymbolKind
from pyslang.parsing import TokenKind
from pyslang.syntax import SyntaxKind, SyntaxTree

from dfe.errors import KernelError, unknown_name
from dfe.kernel.verilog.diagnostics import place
from dfe.kernel.verilog.file_set import SourceFileSet
from dfe.kernel.verilog.filelist import SourceListing
from dfe.kernel.verilog.parse import SourceSnapshot
from dfe.kernel.verilog.scan import scan
from dfe.kernel.verilog.search import SourceSearch

_WITH_HEADER = {
    SyntaxKind.ModuleDeclaration,
    SyntaxKind.InterfaceDeclaration,
    SyntaxKind.PackageDeclaration,
    SyntaxKind.ProgramDeclaration,
}
_SHARES_MACROS = re.compile(r"`(define|include|undef)")
_PACKAGE = ("package",)
_DROPPED = {SyntaxKind.EmptyMember, SyntaxKind.TimeUnitsDeclaration, SyntaxKind.ConfigDeclaration}


@dataclass(eq=False)
class DesignUnit:
    """Something at file scope: a module, a package or the like, or with no name a mere declaration."""

    syntax: Any
    tree: SyntaxTree
    """Owns the syntax. A node that outlives its tree makes pyslang abort when its address is used again."""
    name: str
    path: Path
    line: int
    modules: set[str] = field(default_factory=set)
    """Those it instantiates."""
    packages: set[str] = field(default_factory=set)
    types: set[str] = field(default_factory=set)
    """Names used as types, which may be interfaces."""
    port_types: set[str] = field(default_factory=set)
    """Those of `types` that ports have."""
    own_types: set[str] = field(default_factory=set)
    """The types and classes that it declares."""

    @property
    def is_package(self) -> bool:
        """Whether it is a package."""
        return bool(self.syntax.kind == SyntaxKind.PackageDeclaration)

    @property
    def is_module(self) -> bool:
        """Whether it is a module."""
        return bool(self.syntax.kind == SyntaxKind.ModuleDeclaration)

    @property
    def has_ports(self) -> bool:
        """Whether it is a module with ports, as a test bench is not."""
        ports = self.syntax.header.ports if self.is_module else None
        return ports is not None and (ports.kind == SyntaxKind.WildcardPortList or len(ports.ports) > 0)


class ParsedDesign(NamedTuple):
    """The syntax of a top module and of all that it needs."""

    tree: SyntaxTree
    top: DesignUnit
    units: tuple[DesignUnit, ...]
    """Only what the top needs, each package before its users."""
    snapshot: SourceSnapshot
    cures: Mapping[str, str] = {}
    """Why a name was not found. That is an error only if elaboration reaches its use."""
    notes: tuple[str, ...] = ()
    """Warnings about the choice of files."""
    searched: frozenset[Path] = frozenset()
    """The files that were neither listed nor named after what they declare."""

    def without_unused(self, body: Any) -> "ParsedDesign":
        """Less the files that were searched for only on behalf of generate branches that are not taken.

        `body` is that of the elaborated top. A tool would still stop at an error in such a file.
        """
        if not self.searched:
            return self
        used = {self.top.name}
        body.visit(lookup_table={SymbolKind.Instance: lambda instance: used.add(instance.definition.name)})
        unused = {path for path in self.searched if not _SHARES_MACROS.search(self.snapshot.texts[path])}
        unused -= {unit.path for unit in self.units if unit.name in used or not unit.is_module}
        files = tuple(path for path in self.snapshot.files if path not in unused)
        return self._replace(snapshot=self.snapshot._replace(files=files))


def read_design(
    listing: SourceListing, given_names: Iterable[str], *, is_for_synthesis: bool = False
) -> ParsedDesign:
    """Reads and parses the listed files, and those that they need.

    `given_names` are those of the files and folders that the user named, which can settle the top.
    """
    search, names = SourceSearch(listing), set(given_names)
    files = SourceFileSet(listing, search, is_for_synthesis)
    tree = files.parse()
    units = _units(tree)
    try:
        top = _top(units, listing, names)
    except KernelError as error:
        raise KernelError(files.fault_of(listing.top or "") or files.first_fault() or str(error)) from None
    searched: set[Path] = set()
    while True:
        if not any(unit.name == top for unit in units):
            raise KernelError(files.fault_of(top) or files.first_fault())
        for unit in units:
            unit.packages |= listing.packages if unit.name == top else set()
        needed = _needed(units, top)
        missing = _missing(needed, units)
        found = {name: _find(name, kinds, search, needed) for name, kinds in missing.items()}
        searched |= {path for name, path in found.items() if path and path != search.by_name(name)}
        packages = [path for name, path in found.items() if path and missing[name] == _PACKAGE]
        if not files.add(packages, filter(None, found.values())):
            break
        tree = files.parse()
        units = _units(tree)
    files.check_unneeded({unit.name for unit in needed}, top, None if listing.top else names)
    faults = {name: f"Its file cannot be read:\n{text}" for name in missing if (text := files.fault_of(name))}
    unlisted = (unit for unit in needed if listing.is_open and unit.name and unit.path not in listing.named)
    notes = tuple(filter(None, (search.rival_note(unit.name, unit.path) for unit in unlisted)))
    design = _design(tree, needed, top, files.snapshot())
    own = frozenset(searched.intersection(design.snapshot.files).difference(listing.files, listing.libraries))
    return design._replace(cures=search.cures | faults, notes=notes, searched=own)


def parse_again(snapshot: SourceSnapshot, top: str) -> ParsedDesign:
    """The design that `read_design` gave, whatever has since become of its files."""
    tree = snapshot.parse_unchanged()
    return _design(tree, _needed(_units(tree), top), top, snapshot)


def _design(tree: SyntaxTree, needed: list[DesignUnit], top: str, snapshot: SourceSnapshot) -> ParsedDesign:
    top_unit = next(unit for unit in needed if unit.name == top and unit.is_module)
    return ParsedDesign(tree, top_unit, tuple(needed), snapshot)


def _units(tree: SyntaxTree) -> list[DesignUnit]:
    root: Any = tree.root
    manager = tree.sourceManager
    units = []
    by_line: dict[tuple[Path, int], list[DesignUnit]] = {}
    for member in root.members:
        if member.kind in _DROPPED:
            continue
        if member.kind in _WITH_HEADER:
            name = member.header.name.valueText
        else:
            name = member.name.valueText if member.kind == SyntaxKind.UdpDeclaration else ""
        unit = DesignUnit(member, tree, name, *place(manager, member.getFirstToken().location))
        # A header with no guard gives its declarations again to each file that includes it.
        neighbours = by_line.setdefault((unit.path, unit.line), [])
        if not any(member.isEquivalentTo(other.syntax) for other in neighbours):
            _note_uses(unit)
            neighbours.append(unit)
            units.append(unit)
    return units


def _note_uses(unit: DesignUnit) -> None:
    def scoped_name(node: Any) -> None:
        if node.separator.kind == TokenKind.DoubleColon:
            unit.packages.add(node.getFirstToken().valueText)

    def named_type(node: Any) -> None:
        unit.types.add(name := node.getFirstToken().valueText)
        holders = (SyntaxKind.VariablePortHeader, SyntaxKind.PortDeclaration)
        is_port = node.kind == SyntaxKind.InterfacePortHeader or node.parent.kind in holders
        if is_port and not getattr(node.parent, "direction", None) and "::" not in str(node):
            unit.port_types.add(name)

    def own_type(node: Any) -> None:
        unit.own_types.add(node.name.valueText)

    unit.syntax.visit(
        lookup_table={
            SyntaxKind.HierarchyInstantiation: lambda node: unit.modules.add(node.type.valueText),
            SyntaxKind.PrimitiveInstantiation: lambda node: unit.modules.add(node.type.valueText),
            SyntaxKind.PackageImportItem: lambda node: unit.packages.add(node.package.valueText),
            SyntaxKind.VirtualInterfaceType: lambda node: unit.types.add(node.name.valueText),
            SyntaxKind.ScopedName: scoped_name,
            SyntaxKind.InterfacePortHeader: named_type,
            SyntaxKind.NamedType: named_type,
            SyntaxKind.TypedefDeclaration: own_type,
            SyntaxKind.TypeAssignment: own_type,
            SyntaxKind.ClassDeclaration: own_type,
        }
    )


def _top(units: list[DesignUnit], listing: SourceListing, given_names: set[str]) -> str:
    modules = [unit for unit in units if unit.is_module]
    if not modules:
        where = listing.files[0] if len(listing.files) == 1 else "the sources"
        raise KernelError(f"there is no module in {where}. A kernel is a Verilog or SystemVerilog module")
    if listing.top is not None:
        if all(unit.name != listing.top for unit in modules):
            raise KernelError(unknown_name("top module", str(listing.top), [unit.name for unit in modules]))
        return listing.top
    ported = [unit for unit in modules if unit.has_ports and unit.path not in listing.libraries]
    if not ported:
        raise KernelError(f"module {modules[0].name} has no ports. Name the kernel, not its test bench")
    names = list(dict.fromkeys(unit.name for unit in ported))
    users = ported + [unit for unit in units if not unit.name]  # a `bind` has no name
    inner = {name for unit in users for name in unit.modules - {unit.name}}
    candidates = [name for name in names if name not in inner] or names
    generated = {unit.name for unit in ported if unit.name in candidates and _is_hls_top(unit)}
    named = given_names.intersection(candidates) or given_names.intersection(names)
    # Among several files, one that is not needed is named like its module too.
    if len(given_names) > 1 and any(u.modules for u in ported if u.name in {*candidates} - named):
        named = set()
    for choice in (candidates, named, generated):
        if len(choice) == 1:
            return next(iter(choice))
    raise KernelError(f"the top module could be {', '.join(candidates)}. Choose one with top= or --top")


def _is_hls_top(unit: DesignUnit) -> bool:
    """Vivado and Vitis HLS give the top module this attribute, and write unused modules beside it."""
    return any("CORE_GENERATION_INFO" in str(attribute) for attribute in unit.syntax.attributes)


def _needed(units: list[DesignUnit], top: str) -> list[DesignUnit]:
    declared: dict[tuple[bool, str], list[DesignUnit]] = {}
    for unit in units:
        declared.setdefault((unit.is_package, unit.name), []).append(unit)

    def uses(unit: DesignUnit) -> list[DesignUnit]:
        keys = [(True, name) for name in unit.packages] + [(False, name) for name in unit.modules]
        keys += [(False, name) for name in unit.types if name in interfaces]
        return [_only(declared[key]) for key in sorted(keys) if key[1] and key in declared]

    interfaces = {unit.name for unit in units if unit.syntax.kind == SyntaxKind.InterfaceDeclaration}
    reached = [_only(declared[False, top]), *(unit for unit in units if not unit.name)]
    for unit in reached:
        reached += [used for used in dict.fromkeys(uses(unit)) if used not in reached]

    ordered: list[DesignUnit] = []
    waiting = set(reached)

    def add(unit: DesignUnit) -> None:
        if unit in waiting:
            waiting.remove(unit)
            for used in uses(unit):
                if used.is_package:
                    add(used)
            ordered.append(unit)

    for unit in units:
        add(unit)
    return ordered


def _only(same_name: list[DesignUnit]) -> DesignUnit:
    first, *others = same_name
    for other in others:
        if not first.syntax.isEquivalentTo(other.syntax):
            raise KernelError(
                f"{first.name} is declared twice, at {first.path}:{first.line} and "
                f"{other.path}:{other.line}. List only the files that you want"
            )
    return first


def _missing(needed: list[DesignUnit], units: list[DesignUnit]) -> dict[str, tuple[str, ...]]:
    """The names that are used and not declared, with the kinds of unit that each could be."""
    known = {unit.name for unit in units}.union(["std"], *(unit.own_types for unit in needed))
    missing: dict[str, tuple[str, ...]] = {}
    for unit in needed:
        missing |= dict.fromkeys(unit.packages - known, _PACKAGE)
    # A port's type may come from a package that is yet to be read, which is harmless: no interface has it.
    for unit in needed:
        missing |= dict.fromkeys(unit.port_types - known, ("interface",))
    declared = {unit.name for unit in units}
    for unit in needed:
        missing |= dict.fromkeys(unit.modules - declared, ("module", "interface", "primitive"))
    return dict(sorted(missing.items()))


def _find(name: str, kinds: tuple[str, ...], search: SourceSearch, users: list[DesignUnit]) -> Path | None:
    by_name = search.by_name(name)
    if by_name and name in scan(by_name).units:
        return by_name
    if not by_name and "module" in kinds and (model := _vendor_model(name, search, users)):
        return model
    # A macro or an included file may declare it, which a scan does not see.
    return search.by_declaration(name, kinds) or (None if kinds == ("interface",) else by_name)


def _vendor_model(name: str, search: SourceSearch, users: list[DesignUnit]) -> Path | None:
    """Yosys's model of a vendor's cell, unless the project has a module of that name with logic in it."""
    if not search.may_be_cell(name):
        return None
    from dfe.kernel.verilog.vendor_cells import find_model

    ports: set[str] = set()

    def note(node: Any) -> None:
        if node.parent.parent.type.valueText == name:
            ports.add(node.name.valueText)

    for unit in (unit for unit in users if name in unit.modules):
        unit.syntax.visit(lookup_table={SyntaxKind.NamedPortConnection: note})
    model, cure = find_model(name, ports)
    if cure:
        search.cures.setdefault(name, cure)
    return model
