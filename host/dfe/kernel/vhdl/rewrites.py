"""Rewrites what GHDL refuses or gets wrong in a source, to VHDL that means the same on the same lines."""

import re
from collections.abc import Iterator

from dfe.kernel.vhdl.ieee import clause_edits
from dfe.kernel.vhdl.scan import VhdlFile

_Edit = tuple[int, int, str]
"""The start and end of a stretch of the text, and what takes its place."""

_STATEMENT = r"(?:;|=>|\b(?:then|else|begin|loop))\s*"
_OBJECT = re.compile(r"\b(signal|variable|constant)?\s*(?<!\w)(\w+(?:\s*,\s*\w+){0,255})\s*:(?!=)\s*(\w+)")
_INTEGERS = ("integer", "natural", "positive")


def rewritten(file: VhdlFile) -> str:
    """The text that GHDL gets."""
    variables = _integer_variables(file)
    edits = [
        *_spaced_units(file),
        *clause_edits(file.text),
        *_implicit_values(file),
        *_constant_copies(file, variables),
        *_slices_of_any_width(file, variables),
    ]
    text = file.whole
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return text


def _spaced_units(file: VhdlFile) -> Iterator[_Edit]:
    """Other tools take `10ns`."""
    for found in re.finditer(r"(?<![\w#.])\d[\d_]*(?:\.[\d_]+)?(?=[fpnum]s\b)", file.code):
        yield found.end(), found.end(), " "


def _implicit_values(file: VhdlFile) -> Iterator[_Edit]:
    """A signal with a range and no initial value starts at its left bound. GHDL's register starts at 0."""
    named = re.findall(r"\bsubtype\s+(\w+)\s+is\s+\w+\s+range\s+(?!0\s)", file.code)
    declaration = r"\bsignal\s[\w\s,]+:\s*(\w+)(?:\s+range\s+([^;:]+?)\s+(?:down)?to\s[^;:]+)?\s*;"
    for found in re.finditer(declaration, file.code):
        if any(file.code.count("(", 0, at) != file.code.count(")", 0, at) for at in found.span()):
            continue  # It is in a list of ports or parameters.
        if found[2] and found[2] != "0":
            yield (
                found.end() - 1,
                found.end() - 1,
                f" := {' '.join(file.text[slice(*found.span(2))].split())}",
            )
        elif not found[2] and found[1] in ("positive", *named):
            yield found.end() - 1, found.end() - 1, f" := {found[1]}'left"


def _integer_variables(file: VhdlFile) -> set[str]:
    """The names that the file declares only as variables of an integer type."""
    found: dict[bool, set[str]] = {True: set(), False: set()}
    for kind, names, mark in _OBJECT.findall(file.code):
        found[kind == "variable" and mark in _INTEGERS].update(re.findall(r"\w+", names))
    return found[True] - found[False]


def _constant_copies(file: VhdlFile, variables: set[str]) -> Iterator[_Edit]:
    """GHDL forgets that a value is constant when one variable is assigned to another, but not in a sum."""
    for found in re.finditer(r"(?<![\w.])(\w+)\s*:=\s*(\w+)(?=\s*;)", file.code):
        if variables.issuperset(found.groups()):
            yield found.end(), found.end(), " + 0"


def _slices_of_any_width(file: VhdlFile, variables: set[str]) -> Iterator[_Edit]:
    """An assignment to `x(high downto 0)` is made once for each value that the variable `high` may have."""
    assignment = rf"{_STATEMENT}(?P<all>(\w+)\s*\(\s*(\w+)\s+downto\s+\d+\s*\)\s*[:<]=[^;]*)(?=;)"
    for found in re.finditer(assignment, file.code):
        (start, end), vector, high = found.span("all"), found[2], found[3]
        if high in variables:
            check = f'assert {high} <= {vector}\'high report "{high} is out of range" severity failure;'
            yield start, start, f"{check} for dfe_high in {vector}'range loop if {high} = dfe_high then "
            for use in re.compile(rf"(?<![\w.']){high}\b(?!\s*=>)").finditer(file.code, start, end):
                yield *use.span(), "dfe_high"
            yield end, end, "; end if; end loop"
