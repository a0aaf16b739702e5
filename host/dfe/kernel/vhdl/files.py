"""Finds the top entity, the files that it needs, and the library of each."""

import functools
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from dfe.errors import KernelError, unknown_name
from dfe.kernel import source_tree
from dfe.kernel.verilog.diagnostics import as_typed
from dfe.kernel.verilog.filelist import VHDL_SUFFIXES, SourceListing
from dfe.kernel.verilog.folder import choose_top, declared_twice, too_large
from dfe.kernel.verilog.scan import is_among_benches, tokens
from dfe.kernel.verilog.source_text import check_size, lenient_text, read_text
from dfe.kernel.vhdl.scan import VhdlFile, VhdlUnit, scan_vhdl

_PRIMARY = ("entity", "package", "context", "configuration")


class VhdlProject:
    """The VHDL files that were listed, and those in the tree around them."""

    def __init__(self, listing: SourceListing) -> None:
        self._listing = listing
        self._scan = functools.cache(scan_vhdl)
        self._text = functools.cache(lambda path: lenient_text(path).lower())
        self._named = [self._scan(path) for path in listing.vhdl if path in listing.named]
        self.cures: list[str] = []
        """What may explain a unit that GHDL does not find."""
        self.top_file, self.top = self._top()
        starts = listing.trees or dict.fromkeys(path.parent for path in listing.vhdl)
        self.folders = [
            one for start in starts for one in source_tree.project_folders(start)
        ] * listing.is_open

    def needed(self) -> list[tuple[str, VhdlFile]]:
        """Each file with its library. The top's comes last."""
        found = self._closure(self._listing.vhdl_libraries.get(self.top_file.path, "work").lower())
        # A design that calls its own library both `work` and by its name is all in the latter.
        in_work = {file for library, file in found if library == "work"}
        if shared := next(
            (library for library, file in found if library != "work" and file in in_work), None
        ):
            found = self._closure(shared)
        check_size(len(found), sum(len(file.text) for _, file in found))
        return found[::-1]

    def unused_architectures(self, needed: list[tuple[str, VhdlFile]]) -> Iterator[tuple[Path, VhdlUnit]]:
        """An entity's default is its last architecture, and GHDL's synthesis may take any that it has."""
        order = {file: place for place, file in enumerate(self._named)}
        by_entity: dict[tuple[str, str], list[tuple[Path, VhdlUnit]]] = {}
        for library, file in sorted(needed, key=lambda one: order.get(one[1], -1)):
            for unit in (unit for unit in file.units if unit.kind == "architecture"):
                by_entity.setdefault((library, unit.name), []).append((file.path, unit))
        for (_, entity), (*others, (path, last)) in by_entity.items():
            if not others:
                continue
            named = {own for _, file in needed for _, name, own in file.uses if name == entity}
            is_component = any(entity in file.components for _, file in needed)
            has_default = entity == self.top or "" in named or (is_component and not named)
            if has_default and (clash := named - {"", last.architecture}):
                raise KernelError(
                    f"{as_typed(path)}: entity {entity} is used both as {entity}({min(clash)}) and with its "
                    f"default, which GHDL mixes up. Write {entity}({last.architecture}) for that"
                )
            yield from (one for one in others if has_default)

    def _closure(self, own: str) -> list[tuple[str, VhdlFile]]:
        found = [(own, self.top_file)]
        for library, file in found:
            more: list[tuple[str, VhdlFile | None]] = []
            for unit in file.units:
                more += [(library, part) for part in self._parts(unit.kind, unit.name, library, file)]
            for named, name, architecture in file.uses:
                home = library if named == "work" else named
                more.append((home, self._declaring(name, home, file, _PRIMARY)))
                if architecture:
                    more.append((home, self._architecture(name, architecture, home, file)))
            found += [(home, one) for home, one in dict.fromkeys(more) if one and (home, one) not in found]
            if (library, file) == found[-1]:
                found += [one for one in dict.fromkeys(self._bound(found)) if one not in found]
            check_size(len(found), 0)
        return found

    def _bound(self, found: list[tuple[str, VhdlFile]]) -> list[tuple[str, VhdlFile]]:
        """The entities of components. Each is in the library of the file that declares the component."""
        bound = []
        for library, file in found:
            for name in file.components:
                pattern = re.compile(rf"\bcomponent\s+{name}\b(?!\s*;)")
                home = next(
                    (lib for lib, one in [(library, file), *found] if pattern.search(one.code)), library
                )
                if entity := self._declaring(name, home, file, ("entity",)):
                    bound.append((home, entity))
        return bound

    def _parts(self, kind: str, name: str, library: str, file: VhdlFile) -> list[VhdlFile | None]:
        """The other files that belong with a unit."""
        if kind in ("architecture", "package body"):
            return [self._declaring(name, library, file, _PRIMARY)]
        part = {"entity": "architecture", "package": "package body"}.get(kind)
        if not part:
            return []
        listed = [one for one in self._named if name in one.declared(part) and name not in one.declared(kind)]
        if listed or name in file.declared(part):
            return [*listed[::-1]]  # As for any tool, the last that is listed is the default.
        return [
            self._choose(
                name, library, lambda one: name in one.declared(part) and name not in one.declared(kind)
            )
        ]

    def _declaring(self, name: str, library: str, user: VhdlFile, kinds: tuple[str, ...]) -> VhdlFile | None:
        if name in user.declared(*kinds):
            return user
        return self._choose(name, library, lambda file: name in file.declared(*kinds))

    def _architecture(self, entity: str, name: str, library: str, user: VhdlFile) -> VhdlFile | None:
        def has_it(file: VhdlFile) -> bool:
            return any((unit.name, unit.architecture) == (entity, name) for unit in file.units)

        return user if has_it(user) else self._choose(entity, library, has_it)

    def _choose(self, name: str, library: str, has_it: Callable[[VhdlFile], bool]) -> VhdlFile | None:
        """The one file that has what is wanted. What the user listed or named settles a doubt."""
        libraries = self._listing.vhdl_libraries
        found = list(filter(has_it, self._named))
        found = [file for file in found if libraries.get(file.path, "").lower() == library] or found
        if not found:
            found = list(
                filter(has_it, (self._scan(path) for path in self._tree if name in self._text(path)))
            )
            found = [file for file in found if file.path.parent in self._listing.includes] or found
            found = [file for file in found if file.path.parent == self.top_file.path.parent] or found
        return _only(name, found)

    @functools.cached_property
    def _tree(self) -> list[Path]:
        tree = source_tree.walk([*self._listing.includes, *self.folders], VHDL_SUFFIXES)
        self.cures += [f"{too_large(tree.too_large)}. List the files"] if tree.too_large else []
        return tree.files

    def _top(self) -> tuple[VhdlFile, str]:
        listing, top = self._listing, str(self._listing.top or "").lower()
        for file in self._named:
            if not file.units and len(self._named) == 1:
                read_text(file.path)  # It says why a file cannot be read.
        files = [self._scan(path) for path in listing.vhdl if top in self._text(path)]
        if not top:
            own = [file for file in files if file.path not in listing.libraries and not file.is_bench]
            own = [file for file in own if not any(is_among_benches(file.path, one) for one in listing.trees)]
            names = [name for file in own for name in file.declared("entity")]
            if not names:
                where = listing.vhdl[0] if len(listing.vhdl) == 1 else "the sources"
                raise KernelError(f"there is no entity with ports in {where}. Name the kernel's own file")
            inner = {name for file in own for name in (*file.components, *(use[1] for use in file.uses))}
            named_like = listing.trees[0].name if listing.trees else listing.vhdl[0].stem
            top = choose_top(sorted(set(names) - inner or set(names)), named_like.lower())
        if found := _only(top, [file for file in files if top in file.declared("entity")]):
            return found, top
        known = [name for path in listing.vhdl for name in self._scan(path).declared("entity")]
        raise KernelError(unknown_name("top entity", top, known))


def _only(name: str, found: list[VhdlFile]) -> VhdlFile | None:
    if any(tokens(file.text) != tokens(found[0].text) for file in found[1:]):
        raise KernelError(
            f"{declared_twice(name, [file.path for file in found])}. List the file that you want, or name "
            "its folder in includes= or -I"
        )
    return next(iter(found), None)
