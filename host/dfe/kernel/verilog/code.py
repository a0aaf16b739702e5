"""The code of a kernel that was read from Verilog: a copy of its sources, rewritten when a tool needs it."""

# A kernel's data must not reach pyslang's types even through annotations, or nanobind reports leaks at exit.
from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pyslang.ast import SymbolKind

from dfe.errors import KernelError
from dfe.kernel.spec import KernelCode, MarkedVerilog
from dfe.kernel.verilog.design import parse_again
from dfe.kernel.verilog.elaborate import Elaboration, PortConnections
from dfe.kernel.verilog.memories import MemoryFiles
from dfe.kernel.verilog.parse import SourceSnapshot


@dataclass(frozen=True, eq=False)
class ToolSources:
    """The files that one tool reads, which is the emulator or synthesis."""

    snapshot: SourceSnapshot
    memories: MemoryFiles

    def with_files(self, texts: Mapping[Path, str]) -> ToolSources:
        """The same, followed by these files."""
        files, own = self.snapshot.files, self.snapshot.texts
        return ToolSources(
            self.snapshot._replace(files=(*files, *texts), texts={**own, **texts}), self.memories
        )

    def edited(self, path: Path, edit: Callable[[str], str]) -> ToolSources:
        """The same, with another text for one file."""
        texts = self.snapshot.texts
        return replace(self, snapshot=self.snapshot._replace(texts={**texts, path: edit(texts[path])}))

    def content(self) -> object:
        """All that tells it from another, with each memory file as its hash."""
        hashes = [hashlib.sha256(content).hexdigest() for content in self.memories.contents.values()]
        return self.snapshot.files, sorted(self.snapshot.texts.items()), self.memories.paths, hashes


@dataclass(frozen=True, eq=False)
class VerilogCode(KernelCode):
    """A kernel's sources as they were read. Each use parses them anew, so that no syntax tree is kept."""

    name: str
    top: str
    parameters: Mapping[str, str]
    simulated: ToolSources
    synthesized: ToolSources | str
    """Or why synthesis cannot read them."""
    connected: PortConnections = field(default_factory=dict)
    _rewritten: dict[bool, MarkedVerilog] = field(default_factory=dict, init=False)
    """By whether it is for synthesis. To rewrite and print a large core is slow."""

    def marked(self, *, is_for_synthesis: bool) -> MarkedVerilog:
        known = self._rewritten.get(is_for_synthesis)
        # The memory files are in the cache, which may have been deleted.
        if known is None or not all(map(Path.exists, known.memories.values())):
            known = self._rewritten[is_for_synthesis] = self._rewrite(is_for_synthesis)
        return known

    def elaborate(self) -> Elaboration:
        """The top module as the emulator reads it."""
        return Elaboration(parse_again(self.simulated.snapshot, self.top), self.parameters, self.connected)

    def separator(self) -> str:
        return self.simulated.snapshot.separator()

    def declaration(self, signal: str) -> str:
        if not re.fullmatch(r"[A-Za-z_]\w*(\[\d+\]|\.[A-Za-z_]\w*)*", signal):
            return signal  # A tool's own name, which pyslang would refuse to parse.
        elaboration = self.elaborate()
        symbol = elaboration.body.lookupName(signal)
        return signal if symbol is None else f"{signal}, declared at {elaboration.place_of(symbol)}"

    def assigned_twice(self) -> str | None:
        from dfe.kernel.verilog.rewrites.scratch import assigned_twice

        elaboration = self.elaborate()
        paths = assigned_twice(elaboration.body)
        return paths[0].removeprefix(f"{elaboration.body.hierarchicalPath}.") if paths else None

    def unsynthesizable(self) -> list[str]:
        elaboration = self.elaborate()
        found: dict[str, None] = {}

        def note(symbol: Any) -> None:
            if symbol.kind == SymbolKind.Net and symbol.netType.name == "trireg":
                found[f"{elaboration.place_of(symbol)}: {symbol.name} is a trireg net"] = None
            elif not (symbol.type.isBitstreamType() and symbol.type.isFixedSize):
                found[f"{elaboration.place_of(symbol)}: {symbol.name} is a {symbol.type}"] = None

        elaboration.body.visit(lookup_table={SymbolKind.Variable: note, SymbolKind.Net: note})
        return list(found)

    def _rewrite(self, is_for_synthesis: bool) -> MarkedVerilog:
        # A run of an unchanged kernel needs none of these.
        from dfe.kernel.verilog.drivers import refuse_shorted_wires, refuse_stubs
        from dfe.kernel.verilog.edits import SourceEdits
        from dfe.kernel.verilog.emit import emit
        from dfe.kernel.verilog.rewrites import rewrite
        from dfe.kernel.verilog.rewrites.readmem import rewrite_loads

        sources = self.synthesized if is_for_synthesis else self.simulated
        if isinstance(sources, str):
            raise KernelError(f"{self.name} cannot be read with SYNTHESIS defined:\n{sources}")
        design, edits = parse_again(sources.snapshot, self.top), SourceEdits()
        elaboration = Elaboration(design, self.parameters, is_for_tables=True)
        if not is_for_synthesis:
            refuse_stubs(elaboration.body)
            refuse_shorted_wires(elaboration.body)
        rewrite(elaboration.body, edits, is_for_synthesis=is_for_synthesis)
        memories = rewrite_loads(design, self.parameters, sources.memories, edits, is_for_synthesis)
        return MarkedVerilog(emit(design, edits), memories)
