"""Calls of `$readmemh` and `$readmemb`. Each tool is given a plain copy of the file."""

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path

from dfe.digests import cached_folder
from dfe.errors import KernelError
from dfe.kernel import literals
from dfe.kernel.verilog import memory_file
from dfe.kernel.verilog.design import ParsedDesign
from dfe.kernel.verilog.diagnostics import as_typed
from dfe.kernel.verilog.edits import InstanceVariant, SourceEdits, Text
from dfe.kernel.verilog.elaborate import Elaboration
from dfe.kernel.verilog.memories import InstanceMemoryLoad, MemoryFiles, ReadmemCall, find_loads
from dfe.kernel.verilog.memory_file import MemoryLayout, plain_file, read_words


def rewrite_loads(
    design: ParsedDesign,
    parameters: Mapping[str, str],
    files: MemoryFiles,
    edits: SourceEdits,
    is_for_synthesis: bool,
) -> dict[str, Path]:
    """Makes each call load a plain copy, which it names by its content. Returns the copies, by name."""
    copies: dict[str, Path] = {}

    def name_of(path: Path) -> str:
        name = f"{hashlib.sha256(path.read_bytes()).hexdigest()}.mem"
        copies[name] = path
        return name

    if files.paths:
        for load in find_loads(design, Elaboration(design, parameters), files.paths.get):
            _rewrite_load(load, files.contents, edits, name_of, is_for_synthesis)
    return copies


def _rewrite_load(
    load: ReadmemCall,
    tables: Mapping[Path, bytes],
    edits: SourceEdits,
    name_of: Callable[[Path], str],
    is_for_synthesis: bool,
) -> None:
    """`name_of` tells what the text is to call a file in the cache."""
    file, array, *addresses = list(load.call.arguments.parameters)[::2]

    def variant(use: InstanceMemoryLoad) -> InstanceVariant:
        content, layout = tables[use.path], use.layout
        facts: list[tuple[Text, str]] = [([file], literals.string(use.name))]
        if not layout or not all(other.layout for other in load.uses):
            rest = [piece for argument in (array, *addresses) for piece in (",", argument)]
            return InstanceVariant(facts, _call(load, name_of(_laid_out(use.path, content, None)), rest))
        facts += zip(([address] for address in addresses), (str(layout.start), str(layout.end)), strict=False)
        for number, dimension in enumerate(layout.dimensions, 1):
            ends = {"$low": dimension[0], "$high": dimension[-1]}
            facts += [([f"{end}(", array, f", {number})"], str(index)) for end, index in ends.items()]
        # No file can give a negative address, and Yosys takes a word of a file for a whole row.
        if layout.dimensions[0][0] < 0 or (is_for_synthesis and len(layout.dimensions) > 1):
            words = read_words(use.path, content, layout).items()
            indexed = (("".join(f"[{index}]" for index in layout.indices(at)), word) for at, word in words)
            pieces = (piece for at, word in indexed for piece in (array, f"{at} = {_number(word)};\n"))
            return InstanceVariant(facts, ["begin ", *pieces, "end"])
        return InstanceVariant(
            facts, _call(load, name_of(_laid_out(use.path, content, layout)), [",", array])
        )

    if not edits.choose(load.call.parent, list(map(variant, load.uses)), is_complete=load.is_complete):
        names = " and ".join(str(as_typed(use.path)) for use in load.uses)
        raise KernelError(f"one name stands for {names}. Give each its own")


def _call(load: ReadmemCall, name: str, rest: Text) -> Text:
    return [load.call.left, f"({literals.string(name)}", *rest, ");"]


def _number(word: int) -> str:
    return literals.vector(word, max(word.bit_length(), 1))


def _laid_out(original: Path, content: bytes, layout: MemoryLayout | None) -> Path:
    """A copy in the cache. A model reads its files each time it starts, and the original may have changed."""

    def fill(folder: Path) -> None:
        plain = plain_file(read_words(original, content, layout), layout) if layout else content
        (folder / original.name).write_bytes(plain)

    recipe = Path(memory_file.__file__).read_bytes()
    return cached_folder("tables", [original.name, content, repr(layout), recipe], fill) / original.name
