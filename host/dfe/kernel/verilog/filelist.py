"""Reads file lists, as simulators take them."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dfe.errors import KernelError
from dfe.kernel.verilog.filelist_options import ATTACHED, HARMLESS, PLUS_LISTS, SPELLINGS, FileListOption
from dfe.kernel.verilog.source_text import MAX_FILES, check_size, read_text

_WORD = re.compile(
    r"""/\*.*?\*/ | (?://|\#)[^\r\n]* | \\(?=\s)
    | (?P<word> '[^'\n]*' | (?:\\[ "] | "[^"\n]*" | \S)+ )""",
    re.VERBOSE | re.DOTALL,
)
_QUOTING = re.compile(r"""\\([ "'])|["]""")
_VERILOG = {".v", ".sv", ".vh", ".svh"}
VHDL_SUFFIXES = (".vhd", ".vhdl")
_LISTS = {".vf", ".vc", ".flist", ".filelist", ".fl", ".files", ".lst", ".list", ".cf", ".cmd", ".scr",
          ".args", ".prj", ".txt"}  # fmt: skip
_FOR_OTHER_TOOLS = {".c", ".cc", ".cpp", ".o", ".a", ".so", ".vlt", ".xdc", ".sdc", ".pcf", ".lpf", ".tcl"}
_ASSIGNMENT = re.compile(r"\s*([^=\s]+)\s*=>?\s*(.*)")
_PROJECT_COLUMNS = re.compile(r"^[ \t]*(?:(?:verilog|sv|vhdl\w*)[ \t]+\S+|nosort\b)", re.MULTILINE)
"""The language and library that start each line of Vivado's `.prj`."""

MAX_LIST_DEPTH = 64


class ListedParameter(NamedTuple):
    """A parameter's value in a list."""

    scope: str
    """The path before its name, as in `top.WIDTH`, if there is one."""
    name: str
    text: str
    where: str


@dataclass
class SourceListing:
    """What the user named, directly or through lists and folders."""

    files: list[Path] = field(default_factory=list)
    libraries: list[Path] = field(default_factory=list)
    """Files whose modules cannot be the top."""
    folders: list[Path] = field(default_factory=list)
    """Where to look for missing modules."""
    includes: list[Path] = field(default_factory=list)
    defines: dict[str, str] = field(default_factory=dict)
    suffixes: list[str] = field(default_factory=list)
    """Of the files in `folders`, before the usual ones."""
    parameters: list[ListedParameter] = field(default_factory=list)
    tops: list[str] = field(default_factory=list)
    """All that the lists name."""
    top: str | None = None
    lists: list[Path] = field(default_factory=list)
    """File lists and manifests."""
    named: list[Path] = field(default_factory=list)
    """The sources that were named one by one, not through their folder."""
    trees: list[Path] = field(default_factory=list)
    """The folders that were named as sources."""
    packages: set[str] = field(default_factory=set)
    """Those that the top needs only for the types that its parameters are given."""
    is_users: bool = False
    """Whether it is a user's own, and so may lack the models of vendor cells. An upload has them."""
    is_open: bool = False
    """Whether what is missing may be searched for in the folders around."""
    gaps: list[str] = field(default_factory=list)
    """What a manifest names and is not there, with the cure. It matters only if something is missing."""
    vhdl: list[Path] = field(default_factory=list)
    """The VHDL files, which are not among `files`."""
    vhdl_libraries: dict[Path, str] = field(default_factory=dict)
    """The library of each VHDL file, where a manifest gives it."""


def is_list(path: Path) -> bool:
    """By its name or by naming sources. But ISE writes Verilog as `.vf`, and people save it as `.txt`."""
    suffix = path.suffix.lower()
    if suffix == ".f":
        return True
    if suffix in (*_VERILOG, *VHDL_SUFFIXES):
        return False
    is_named_so = suffix in _LISTS or path.stem.lower() in ("flist", "filelist")
    try:
        words = [word for _, word in _words(read_text(path))]
    except KernelError:
        if is_named_so:
            raise
        return False
    names_sources = any(word.lower().endswith((*_VERILOG, *VHDL_SUFFIXES, ".f")) for word in words)
    return (is_named_so or names_sources) and not any(";" in word or "`" in word for word in words)


def read_list(path: Path, listing: SourceListing, depth: int = 0) -> None:
    """Adds the list's entries to `listing`. A list that was read before adds nothing."""
    if path in listing.lists:
        return
    if depth > MAX_LIST_DEPTH:
        raise KernelError(f"{path}: lists name each other over {MAX_LIST_DEPTH} deep. Join some of them")
    listing.lists.append(path)
    check_size(len(listing.lists), 0, str(path))
    for line, meaning, value in _entries(path):
        where = f"{path}:{line}"
        match meaning:
            case FileListOption.FILE | FileListOption.LIST:
                found = _locate(value, path, where)
                if meaning == FileListOption.LIST or is_list(found):
                    read_list(found, listing, depth + 1)
                else:
                    listing.files.append(found)
            case FileListOption.LIBRARY | FileListOption.LIBRARY_OR_LOG:
                if meaning == FileListOption.LIBRARY or Path(value).suffix.lower() in _VERILOG:
                    listing.libraries.append(_locate(value, path, where))
            case FileListOption.FOLDER:
                listing.folders.append(_locate(value, path, where))
            case FileListOption.INCLUDE:
                listing.includes.append(_locate(value, path, where))
            case FileListOption.SUFFIX:
                listing.suffixes += ["." + suffix.lstrip(".") for suffix in re.findall(r"[^+,]+", value)]
            case FileListOption.DEFINE:
                name, equals, text = _expanded(value, where).partition("=")
                listing.defines[name] = text if equals else "1"
            case FileListOption.UNDEFINE:
                if value == "VERILATOR":
                    raise KernelError(f"{where}: VERILATOR is always defined, as it is the emulator's tool")
                listing.defines.pop(value, None)
            case FileListOption.PARAMETER:
                if not (assignment := _ASSIGNMENT.fullmatch(_expanded(value, where))):
                    raise KernelError(f"{where}: a parameter is set as NAME=VALUE, not as {value!r:.60}")
                *scope, name = re.split(r"[./:]", assignment[1].lstrip("/:"))
                listing.parameters.append(
                    ListedParameter(".".join(scope), name, assignment[2].strip('"'), where)
                )
            case FileListOption.TOP:
                listing.tops.append(value.rpartition(".")[2])  # as in `work.top`
        if len(listing.files) > MAX_FILES:
            check_size(len(listing.files), 0, str(path))


def top_parameters(listing: SourceListing, top: str) -> dict[str, str]:
    """The values that the lists give, all of which must be for the top module."""
    for setting in listing.parameters:
        if setting.scope not in ("", top):
            raise KernelError(
                f"{setting.where}: {setting.name} is set in {setting.scope}, but only the parameters of the "
                f"top module, {top}, can be set. Write -G{setting.name}=VALUE if it is one, or remove it"
            )
    return {setting.name: setting.text for setting in listing.parameters}


def _entries(path: Path) -> Iterator[tuple[int, FileListOption, str]]:
    """Line, meaning and value of each file and option."""
    text = read_text(path)
    words = _words(_PROJECT_COLUMNS.sub("", text) if path.suffix.lower() == ".prj" else text)
    after_option = False
    for line, word in words:
        may_be_value, after_option = after_option, False
        option, equals, value = (word[1:] if word.startswith("--") else word).partition("=")
        if not word.startswith(("-", "+")):
            # Tools differ on whether an option has a value, as in `--debug` and `-debug typical`.
            is_value = (
                may_be_value and re.fullmatch(r"[\w+,=-]+", word) and not (path.parent / word).is_file()
            )
            if not is_value and Path(word).suffix.lower() not in _FOR_OTHER_TOOLS:
                yield line, FileListOption.FILE, word
        elif prefix := next(filter(option.startswith, PLUS_LISTS), None):
            values = word.partition(prefix)[2].split("+")
            yield from ((line, PLUS_LISTS[prefix], value) for value in values if value)
        elif option in SPELLINGS:
            if not equals:
                _, value = next(words, (line, ""))
            if not value:
                raise KernelError(f"{path}:{line}: {word} needs a value after it")
            yield line, SPELLINGS[option], value
        elif re.fullmatch(HARMLESS, option, re.VERBOSE):
            after_option = word.startswith("-") and not equals
        elif attached := ATTACHED.fullmatch(word):
            yield line, SPELLINGS[attached[1]], attached[2]
        else:
            raise KernelError(
                f"{path}:{line}: unknown option {word!r:.60}, which might change the design. If it does not, "
                "remove it. A macro is +define+NAME=VALUE, and a parameter -GNAME=VALUE"
            )


def _expanded(text: str, where: str) -> str:
    """With environment variables filled in. A bare `$name` stays, since in a value it is Verilog."""

    def value(found: re.Match[str]) -> str:
        if found[1] not in os.environ:
            raise KernelError(f"{where}: the environment variable {found[1]} is not set")
        return os.environ[found[1]]

    return re.sub(r"\$[({](\w+)[)}]", value, text)


def _words(text: str) -> Iterator[tuple[int, str]]:
    line, position = 1, 0
    for found in _WORD.finditer(text):
        if word := found["word"]:
            line += text.count("\n", position, found.start())
            position = found.start()
            if word[0] == word[-1] == "'":
                yield line, word[1:-1]
            else:
                yield line, _QUOTING.sub(r"\1", word)


def _locate(name: str, beside: Path, where: str) -> Path:
    """Tools disagree on what a list's paths are relative to, so its folder is tried, then the current one."""
    name = os.path.expandvars(re.sub(r"\$\((\w+)\)", r"${\1}", name)).replace("\\", "/")
    for folder in (beside.parent, Path.cwd()):
        path = folder / os.path.expanduser(name)  # noqa: PTH111 (Path.expanduser raises for an unknown user)
        if os.path.exists(path):  # noqa: PTH110 (Path.exists raises for an overlong name)
            return path.resolve()
    if variable := re.search(r"\$\{?(\w+)", name):
        raise KernelError(f"{where}: the environment variable {variable[1]} is not set")
    raise KernelError(
        f"{where}: cannot find {name!r} beside the list or in the current folder. Quote a name with spaces"
    )
