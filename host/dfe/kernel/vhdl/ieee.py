"""A copy of GHDL's own library `ieee`, with new bodies for the functions that its synthesis gets wrong.

GHDL builds its own logic for each function of a package that it knows. So these functions move to packages
of ours, which every `use` clause then names too. The copy is made from the installed GHDL, into the cache.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dfe.digests import cached_folder
from dfe.errors import KernelError

_RENAMED = ("std_logic_signed", "std_logic_unsigned", "numeric_std_unsigned")
"""Packages that only call others. Under another name, GHDL follows their bodies."""
_DECLARATION = re.compile(r'(?im)^\s*function\s+("[^"]+"|\w+)\s*\(([^()]*)\)\s*return\s+(\w+)\s*;')


class _Function(NamedTuple):
    """A function of `l` and `r`."""

    name: str
    left: str
    right: str
    returned: str
    body: str
    declarations: str = ""
    copy: str = "not (not {})"
    """An expression with the value of a vector."""


def _with_integers() -> Iterator[_Function]:
    """GHDL cuts an integer to the vector's width in a comparison, and fails to in a product."""
    for vector, number in (("unsigned", "natural"), ("signed", "integer")):
        for name in ("=", "/=", "<", "<=", ">", ">=", "*"):
            returned, left, right = (vector, "r'length", "l'length") if name == "*" else ("boolean", 32, 32)
            yield _Function(
                f'"{name}"', vector, number, returned, f"return l {name} to_{vector}(r, {right});"
            )
            yield _Function(f'"{name}"', number, vector, returned, f"return to_{vector}(l, {left}) {name} r;")


def _searches() -> Iterator[_Function]:
    """GHDL's index lacks a bit if the highest is a power of two."""
    for vector in ("unsigned", "signed"):
        for name, order in (("find_leftmost", "reverse_range"), ("find_rightmost", "range")):
            body = f"for i in l'{order} loop if l(i) = r then n := i; end if; end loop; return n;"
            yield _Function(name, vector, "std_ulogic", "integer", body, "variable n : integer := -1;")


def _rotations() -> Iterator[_Function]:
    """GHDL shifts by the count, however large that is."""
    both = "return {0}(shift_left(unsigned(l), n) or shift_right(unsigned(l), l'length - n));"
    for vector in ("unsigned", "signed"):
        for name, number, sign in (
            ("rotate_left", "natural", ""),
            ("rotate_right", "natural", "-"),
            ('"rol"', "integer", ""),
            ('"ror"', "integer", "-"),
        ):
            body = f"if l'length = 0 then return l; end if; n := ({sign}r) mod l'length; "
            yield _Function(name, vector, number, vector, body + both.format(vector), "variable n : natural;")


_KEEPING_SIGN = """
  if r = 0 or l'length = 0 then return signed(resize(unsigned(l), r)); end if;
  if r <= l'length then y := signed(resize(unsigned(l), r)); y(r - 1) := l(l'left); return y; end if;
  return l + to_signed(0, r);"""
_CORRECTED = {
    "numeric_std": [
        *_with_integers(),
        *_searches(),
        *_rotations(),
        # GHDL drops the sign of a number that does not fit.
        _Function(
            "resize", "signed", "natural", "signed", _KEEPING_SIGN, "variable y : signed(r - 1 downto 0);"
        ),
        _Function("resize", "signed", "signed", "signed", "return resize(l, r'length);"),
        _Function('"/"', "integer", "signed", "signed", "return resize(to_signed(l, 32) / r, r'length);"),
        _Function('"mod"', "signed", "integer", "signed", "return resize(l mod to_signed(r, 32), l'length);"),
        # It swaps the operands.
        _Function('"-"', "integer", "signed", "signed", "return to_signed(l, r'length) - r;"),
        # It takes the vector for signed.
        _Function('"sra"', "unsigned", "integer", "unsigned", "return l srl r;"),
    ],
    "std_logic_arith": [
        _Function('"-"', "integer", "signed", returned, "return conv_signed(l, r'length) - r;", copy="{} + 0")
        for returned in ("signed", "std_logic_vector")
    ],
}


def clause_edits(text: str) -> Iterator[tuple[int, int, str]]:
    """Where a source without comments must change to use the copy, and to what."""
    for found in re.finditer(rf"(?i)\bieee\s*\.\s*({'|'.join(_RENAMED)})\b", text):
        yield found.start(1), found.start(1), "dfe_"
    selected = rf"""(?i)\bieee\s*\.\s*({"|".join(_CORRECTED)})\s*\.\s*("[^"\n]+"|\w+)(?=\s*([;,(]))"""
    for found in re.finditer(selected, text):
        if found[2].lower() not in ("all", *(one.name for one in _CORRECTED[found[1].lower()])):
            continue
        if found[3] == "(":
            yield found.start(1), found.start(1), "dfe_overloads_"
        else:
            yield found.end(), found.end(), f", ieee.dfe_{found[1]}.{found[2]}"


def sources(library_folder: Path, standard: str) -> list[Path]:
    """All files of the library, for that standard and the GHDL whose libraries are in that folder."""
    index = library_folder / "ieee" / f"v{standard[:2]}" / f"ieee-obj{standard[:2]}.cf"
    try:
        listed = re.findall(r'(?m)^file \S+ "([^"]+)"', index.read_text(encoding="latin-1"))
        texts = {Path(name).stem: (index.parent / name).read_text(encoding="latin-1") for name in listed}
    except OSError as error:
        raise KernelError(f"GHDL's library ieee cannot be read: {error}. Install GHDL again") from None

    def fill(folder: Path) -> None:
        for name, text in _corrected(texts).items():
            (folder / f"{name}.vhdl").write_text(text, encoding="latin-1")

    return sorted(cached_folder("ieee", [Path(__file__).read_bytes(), *texts.values()], fill).glob("*.vhdl"))


def _corrected(originals: dict[str, str]) -> dict[str, str]:
    """The text of each file, by its stem."""
    texts = {}
    for stem, original in originals.items():
        text = re.sub(r"""("[^"\n]*"|'.')|--.*""", r"\1", original)
        for start, end, new in sorted(clause_edits(text), reverse=True):
            text = text[:start] + new + text[end:]
        if (package := stem.removesuffix("-body")) in _RENAMED:
            text = re.sub(rf"(?i)\b{package}\b", f"dfe_{package}", text)
        texts[stem] = text
    for package in _CORRECTED.keys() & texts.keys():
        _move_functions(package, texts)
    return texts


def _move_functions(package: str, texts: dict[str, str]) -> None:
    """The package's body may still call its own, so that gets their declarations."""
    functions: dict[tuple[str, ...], _Function] = {one[:4]: one for one in _CORRECTED[package]}
    declarations, bodies, aliases = "", "", ""
    for found in _DECLARATION.finditer(texts[package]):
        groups = (group.partition(":") for group in found[2].split(";"))
        kinds = [_plain(kind) for names, _, kind in groups for _ in names.split(",")]
        function = functions.pop((found[1].lower(), *kinds, _plain(found[3])), None)
        if any(found[1].lower() == one.name for one in _CORRECTED[package]):
            home = f"ieee.{'dfe_' * bool(function)}{package}"
            aliases += f"\nalias {found[1]} is {home}.{found[1]} [{', '.join(kinds)} return {found[3]}];"
        if function:
            texts[package] = texts[package].replace(found[0], "", 1)
            declarations += f"\n{found[0]}"
            bodies += f"\n{found[0][:-1]} is " + _body(function, re.findall(r"(\w+)\s*[,:]", found[2]))
    body = f"{package}-body" if f"{package}-body" in texts else package
    texts[body] = re.sub(
        rf"(?i)package\s+body\s+{package}\s+is", lambda at: at[0] + declarations, texts[body]
    )
    texts[f"dfe_{package}"] = (
        f"library ieee; use ieee.std_logic_1164.all, ieee.{package}.all;\n"
        f"package dfe_{package} is{declarations}\nend;\npackage body dfe_{package} is{bodies}\nend;\n"
        # A call such as ieee.numeric_std.resize(...) needs all of that name in one package.
        f"library ieee; use ieee.std_logic_1164.all, ieee.{package}.all;\n"
        f"package dfe_overloads_{package} is{aliases}\nend;\n"
    )


def _body(function: _Function, parameters: list[str]) -> str:
    """Callers may name the parameters, so those keep the standard's names."""
    code, copies = f"{function.declarations} begin {function.body} end;", ""
    for own, kind, name in zip("lr", (function.left, function.right), parameters, strict=True):
        # GHDL crashes on the length of a slice that moves, but not on that of a value made from it.
        if kind.endswith("signed") and f"{own}'length" in code:
            copies += f"constant dfe_{own} : {kind} := {function.copy.format(name)}; "
        code = re.sub(rf"\b{own}\b", f"dfe_{own}" if f"dfe_{own} " in copies else name, code)
    return copies + code


def _plain(kind: str) -> str:
    return kind.strip().lower().removeprefix("unresolved_")
