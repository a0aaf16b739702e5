"""Reads `.f` lists, as simulators take them."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from dfe.errors import KernelError
from dfe.kernel.text import MAX_FILES, check_size, read_text

_WORD = re.compile(
    r"""/\*.*?\*/ | (?://|\#)[^\r\n]* | \\(?=\s)
    | (?P<word> '[^'\n]*' | (?:\\[ "] | "[^"\n]*" | \S)+ )""",
    re.VERBOSE | re.DOTALL,
)
_VERILOG = {".v", ".sv", ".vh", ".svh"}
_FOR_OTHER_TOOLS = {".c", ".cc", ".cpp", ".vlt", ".xdc", ".sdc", ".pcf", ".lpf", ".tcl"}
_TAKES_VALUE = {"-f", "-F", "-v", "-y", "-I", "-D", "-G", "-incdir", "-top", "--top", "--top-module"}


@dataclass
class Listing:
    """What the user named, directly or through lists and folders."""

    files: list[Path] = field(default_factory=list)
    libraries: list[Path] = field(default_factory=list)
    """Files whose modules cannot be the top."""
    folders: list[Path] = field(default_factory=list)
    """Where to look for missing modules."""
    includes: list[Path] = field(default_factory=list)
    defines: dict[str, str] = field(default_factory=dict)
    parameters: dict[str, str] = field(default_factory=dict)
    top: str | None = None
    lists: list[Path] = field(default_factory=list)


def read_list(path: Path, listing: Listing) -> None:
    """Adds the list's entries to `listing`. A list that was read before adds nothing."""
    if path in listing.lists:
        return
    listing.lists.append(path)
    check_size(len(listing.lists), 0, str(path))
    for line, option, value in _entries(path):
        where = f"{path}:{line}"
        match option:
            case "":
                listing.files.append(_locate(value, path, where))
            case "-f" | "-F":
                read_list(_locate(value, path, where), listing)
            case "-v":
                listing.libraries.append(_locate(value, path, where))
            case "-y":
                listing.folders.append(_locate(value, path, where))
            case "-I" | "-incdir":
                listing.includes.append(_locate(value, path, where))
            case "-D":
                name, equals, text = value.partition("=")
                listing.defines[name] = text if equals else "1"
            case "-G":
                name, _, text = value.partition("=")
                listing.parameters[name] = text.strip('"')
            case _:
                listing.top = value
        if len(listing.files) > MAX_FILES:
            check_size(len(listing.files), 0, str(path))


def _entries(path: Path) -> Iterator[tuple[int, str, str]]:
    """Line, option and value of all that bears on the sources. A file has no option."""
    words = _words(read_text(path))
    after_option = False
    for line, word in words:
        suffix = Path(word).suffix.lower()
        may_be_value, after_option = after_option, False
        if word in _TAKES_VALUE:
            _, value = next(words, (line, ""))
            if not value:
                raise KernelError(f"{path}:{line}: {word} needs a value after it")
            yield line, word, value
        elif word.startswith(("+incdir+", "+define+")):
            option = "-I" if word.startswith("+incdir+") else "-D"
            yield from ((line, option, value) for value in word.split("+")[2:] if value)
        elif word.startswith(("-I", "-D", "-G")):
            yield line, word[:2], word[2:]
        elif word.startswith(("-", "+")):
            after_option = word.startswith("-")
        elif suffix == ".f":
            yield line, "-f", word
        elif suffix in _VERILOG or not (may_be_value or suffix in _FOR_OTHER_TOOLS):
            yield line, "", word


def _words(text: str) -> Iterator[tuple[int, str]]:
    line, position = 1, 0
    for found in _WORD.finditer(text):
        if word := found["word"]:
            line += text.count("\n", position, found.start())
            position = found.start()
            if word[0] == word[-1] == "'":
                yield line, word[1:-1]
            else:
                yield line, re.sub(r'\\([ "])|"', r"\1", word)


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
