"""Chooses and orders the sources in a folder or its tree."""

import re
from collections import Counter
from pathlib import Path

from dfe.errors import KernelError, unknown_name
from dfe.kernel import source_tree
from dfe.kernel.verilog.diagnostics import as_typed
from dfe.kernel.verilog.filelist import VHDL_SUFFIXES, SourceListing
from dfe.kernel.verilog.scan import ScannedFile, is_among_benches, is_named_as_bench, ordered, scan
from dfe.kernel.verilog.source_text import MAX_FILES, check_size, lenient_text

VERILOG_SUFFIXES = (".v", ".sv")
_TOPS_SHOWN = 12


def sources_in(folder: Path) -> list[Path]:
    """The .v and .sv files in a folder, by name."""
    visible = folder.glob("[!.]*")  # Editors leave hidden copies about.
    return sorted(path for path in visible if path.suffix.lower() in VERILOG_SUFFIXES and path.is_file())


def read_folder(folder: Path, top: str | None, listing: SourceListing, *, is_alone: bool) -> None:
    """Adds a folder's own sources. If it `is_alone` and they lack the top, adds those beside the top."""
    listing.trees.append(folder)
    files = _scanned(folder, top)
    has_top = any(top in file.units if top else file.modules and not file.is_bench for file in files)
    if vhdl := _vhdl_in(folder, top, files, has_top=has_top):
        listing.vhdl += vhdl
        return
    if is_alone and not has_top and (found := _top_below(folder, top, files)):
        listing.top, path = found
        top, files = listing.top, _scanned(path.parent, listing.top)
    if not files and is_alone:
        raise KernelError(f"{folder} has no .v, .sv or .vhd files. Name the kernel's file or folder")
    included = {name for file in files if not file.is_bench for name in file.includes}
    files = [file for file in files if file.path.name not in included or top in file.units] or files
    files = [file for file in files if not file.is_bench or top in file.units] or files
    if any(top in file.units for file in files):
        files = _needed(files, top)
    check_size(len(files), 0, str(folder))
    listing.files += ordered(files)


def too_large(folder: Path) -> str:
    """Why a folder's tree was not searched."""
    return (
        f"{folder} was not searched, as it has over {source_tree.MAX_ENTRIES:,} entries or "
        f"{source_tree.MAX_TREE_BYTES >> 20} MiB of source"
    )


def choose_top(candidates: list[str], given: str) -> str:
    """The only candidate, or the one that is named like the file or folder that was given."""
    if len(candidates) == 1 or given in candidates:
        return candidates[0] if len(candidates) == 1 else given
    more = f" or {len(candidates) - _TOPS_SHOWN} more" * (len(candidates) > _TOPS_SHOWN)
    raise KernelError(
        f"the top module could be {', '.join(candidates[:_TOPS_SHOWN])}{more}. Choose one with top= or --top"
    )


def declared_twice(name: str, paths: list[Path]) -> str:
    """The start of an error about declarations that differ."""
    shown = " and ".join(str(as_typed(path)) for path in paths[:4])
    return f"{name} is declared differently in {shown}{' and more' * (len(paths) > 4)}"


def _scanned(folder: Path, top: str | None) -> list[ScannedFile]:
    paths = sources_in(folder)
    size_bytes = sum(path.stat().st_size for path in paths)
    if not top or len(paths) > 10 * MAX_FILES or size_bytes > source_tree.MAX_TREE_BYTES:
        check_size(len(paths), size_bytes, str(folder))
    return [scan(path) for path in paths]


def _vhdl_in(folder: Path, top: str | None, verilog: list[ScannedFile], *, has_top: bool) -> list[Path]:
    """The folder's VHDL files, if the top is among them."""
    own = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in VHDL_SUFFIXES)
    if has_top:
        names = "|".join(re.escape(name) for file in verilog for name in file.modules)
        users = (path for path in own if not is_named_as_bench(path, has_outputs=False))
        is_used = not top and any(
            re.search(rf"(?i)\bcomponent\s+({names})\b", lenient_text(one)) for one in users
        )
        return own * is_used
    if own and not top:
        return own
    below = source_tree.walk([folder], (*VHDL_SUFFIXES, *VERILOG_SUFFIXES)).files
    vhdl = [path for path in below if path.suffix.lower() in VHDL_SUFFIXES]
    others = [scan(path) for path in below if vhdl and path not in vhdl]
    others = [file for file in others if not file.is_bench and not is_among_benches(file.path, folder)]
    if not top:
        if any(file.modules for file in others):
            raise KernelError(f"{folder} has both Verilog and VHDL. Choose the top with top= or --top")
        return vhdl
    entities = [path for path in vhdl if has_entity(path, top)]
    if entities and (modules := [file.path for file in others if top in file.modules]):
        raise KernelError(f"{declared_twice(top, entities + modules)}. Name the file that you want")
    return entities


def has_entity(path: Path, name: str) -> bool:
    """Whether a VHDL file seems to declare that entity."""
    return bool(re.search(rf"(?im)^(?:(?!--).)*\bentity\s+{re.escape(name)}\s+is\b", lenient_text(path)))


def _top_below(folder: Path, top: str | None, own: list[ScannedFile]) -> tuple[str, Path] | None:
    """The top module in a folder's tree, and its file. None if the tree adds nothing to `own`."""
    tree = source_tree.walk([folder], VERILOG_SUFFIXES)
    if tree.too_large:
        raise KernelError(f"{too_large(folder)}. Name the top module's file, or a folder nearer to it")
    if len(tree.files) <= len(own):
        return None
    texts = ((path, lenient_text(path)) for path in tree.files)
    files = [scan(path, text) for path, text in texts if not top or top in text]
    if not top:
        files = [file for file in files if not file.is_bench and not is_among_benches(file.path, folder)]
        uses = Counter(word for file in files for word in file.words.difference(file.units))
        outer = [name for file in files for name in _outermost(file) if not uses[name]]
        if not outer:
            return None
        top = choose_top(sorted(set(outer)), folder.name)
    declaring = [file for file in files if top in file.modules]
    if not declaring:
        names = [name for path in tree.files[:MAX_FILES] for name in scan(path).modules]
        raise KernelError(unknown_name("top module", top, names))
    if any(file.declaration(top) != declaring[0].declaration(top) for file in declaring):
        paths = [file.path for file in declaring]
        raise KernelError(f"{declared_twice(top, paths)}. Name the file that you want")
    return top, declaring[0].path


def _outermost(file: ScannedFile) -> list[str]:
    """A file's modules that none of its others uses."""
    if len(file.modules) == 1:
        return file.modules
    inner = {word for name in file.modules for word in file.declaration(name) if word != name}
    return [name for name in file.modules if name not in inner]


def _needed(files: list[ScannedFile], top: str | None) -> list[ScannedFile]:
    needed = [file for file in files if top in file.units or not file.units]
    rest = {file.path: file.provides.union(file.units) for file in files if file not in needed}
    for user in needed:
        wanted = user.words.difference(user.provides, user.units)
        for file in files:
            if not wanted.isdisjoint(rest.get(file.path, ())):
                del rest[file.path]
                needed.append(file)
    return [file for file in files if file.path not in rest]
