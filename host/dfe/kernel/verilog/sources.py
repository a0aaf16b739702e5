"""Turns whatever the user calls a source into a list of files."""

import functools
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from dfe.errors import KernelError, unknown_name
from dfe.kernel.literals import SIMPLE_NAME
from dfe.kernel.manifests import is_manifest, read_manifest
from dfe.kernel.verilog.filelist import VHDL_SUFFIXES, SourceListing, is_list, read_list
from dfe.kernel.verilog.folder import read_folder, sources_in
from dfe.kernel.verilog.source_text import check_size
from dfe.resources import HDL

PathName = str | os.PathLike[str]
Paths = PathName | Iterable[PathName]

_LIBRARY = HDL / "kernels"


def library_name(source: Paths) -> str | None:
    """The library kernel that `source` names, unless the user has sources of that name."""
    if not isinstance(source, str) or source not in _library():
        return None
    return None if Path(source).is_file() or sources_in(Path(source)) else source


def gather(source: Paths, top: str | None, includes: Paths, defines: Mapping[str, object]) -> SourceListing:
    """The arguments win over what a file list says."""
    listing = SourceListing(includes=[_include_folder(path) for path in as_paths(includes, "includes")])
    if not isinstance(top, str | None):
        raise KernelError(f"top must be a module's name, not {top!r:.40}")
    if not isinstance(defines, Mapping):
        raise KernelError('defines must map names to values, as in {"WIDTH": 8, "FAST": None}')
    if name := library_name(source):
        listing.files = [_LIBRARY / f"dfe_{name}.sv"]
        listing.top = f"dfe_{name}"
    else:
        paths = as_paths(source, "a kernel's source")
        listing.is_users = True
        listing.is_open = not all(path.is_relative_to(HDL) or is_manifest(path) for path in paths)
        listing.defines = dict.fromkeys(map(str, defines), "1")  # A manifest may choose its files by them.
        for path in paths:
            _add(path, top, listing, is_alone=len(paths) == 1)
    tops = [name for name in dict.fromkeys(listing.tops) if name != "glbl"]  # Vivado adds that to any design
    if len(tops) > 1 and not top:
        raise KernelError(f"the lists name several top modules: {', '.join(tops)}. Choose with top= or --top")
    listing.top = top or listing.top or next(iter(tops), None)
    listing.vhdl += [path for path in dict.fromkeys(listing.files) if path.suffix.lower() in VHDL_SUFFIXES]
    listing.files = [path for path in dict.fromkeys(listing.files) if path not in listing.vhdl]
    if not listing.files and not listing.vhdl:
        what = listing.lists[0] if listing.lists else listing.trees[0] if listing.trees else "the list"
        raise KernelError(". ".join([f"{what} names no Verilog or VHDL files", *listing.gaps[:1]]))
    check_size(len(listing.files) + len(listing.libraries), 0)
    for path in listing.files:
        if path.suffix.lower() == ".py":
            raise KernelError(f"{path} is Python. For Amaranth, import it and pass the object to dfe.run")
        if path.suffix.lower() in (".npy", ".csv", ".tsv", ".bin"):
            raise KernelError(f"{path} is data, not Verilog. Name the kernel first, then its inputs")
    listing.defines = {key: _macro_text(key, value) for key, value in (listing.defines | {**defines}).items()}
    return listing


def as_paths(given: Paths, what: str) -> list[Path]:
    """A path or several as a list. An error calls them `what`."""
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    paths = []
    for item in items:
        if not isinstance(item, str | os.PathLike) or item == "":
            raise KernelError(f"{what} must be a path or a list of paths, not {item!r:.40}")
        if "\n" in str(item) or "\0" in str(item):
            raise KernelError(f"{what} must be a path, not text. Save the Verilog in a file")
        paths.append(Path(os.path.expanduser(item)))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    return paths


@functools.cache
def _library() -> list[str]:
    return sorted(path.stem.removeprefix("dfe_") for path in _LIBRARY.glob("dfe_*.sv"))


def _add(path: Path, top: str | None, listing: SourceListing, *, is_alone: bool) -> None:
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for an overlong name)
        if SIMPLE_NAME.fullmatch(str(path)):
            nearby = [file.name for file in sources_in(Path())[:10]]
            raise KernelError(unknown_name("kernel", str(path), _library() + nearby))
        raise KernelError(f"cannot find {path}: there is no such file or folder")
    if path.is_dir():
        read_folder(path.resolve(), top, listing, is_alone=is_alone)
        return
    known = len(listing.files)
    if is_manifest(path):
        read_manifest(path.resolve(), listing)
    elif is_list(path):
        read_list(path.resolve(), listing)
    else:
        listing.files.append(path.resolve())
    listing.named += listing.files[known:] + listing.libraries


def _include_folder(path: Path) -> Path:
    if not path.is_dir():
        raise KernelError(f"includes: {path} is not a folder. Name the folder that holds the included files")
    return path.resolve()


def _macro_text(name: object, value: object) -> str:
    if not isinstance(name, str) or not SIMPLE_NAME.fullmatch(name):
        raise KernelError(f"cannot define {name!r}: a macro's name is letters, digits and underscores")
    text = "1" if value is None else str(int(value) if isinstance(value, bool) else value)
    if not text.isprintable() or text.endswith("\\"):
        raise KernelError(f"cannot define {name}: its value must be one line of text")
    return text
