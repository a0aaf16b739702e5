"""Rewrites what GHDL refuses or gets wrong in a source, to VHDL that means the same on the same lines."""

import re
from collections.abc import Collection, Iterator

from dfe.kernel.vhdl.ieee import clause_edits
from dfe.kernel.vhdl.scan import VhdlFile, VhdlUnit

_Edit = tuple[int, int, str]
"""The start and end of a stretch of the text, and what takes its place."""

_STATEMENT = r"(?:;|=>|\b(?:then|else|begin|loop))\s*"
_OBJECT = re.compile(r"(?<![\w\s,])([\w\s,]++):(?=\s*+(\w+))")
"""The words before a declaration's colon, and the one after it."""
_RANGE = re.compile(r"(?:\s+range\s+([^;:]{1,999}?)\s+(?:down)?to\s[^;:]{1,999})?\s*;")
_BIT_CHOICE = re.compile(r"""(?i)\bwhen\s+(?P<all>x"(?P<hex>[0-9a-f]+)"|["'](?P<bits>[01]+)["'])\s*=>""")
_INTEGERS = ("integer", "natural", "positive")


def rewritten(file: VhdlFile, unused: Collection[VhdlUnit] = ()) -> str:
    """The text that GHDL gets. The `unused` architectures no longer belong to their entities."""
    variables = _integer_variables(file)
    edits = [
        *_spaced_units(file),
        *clause_edits(file.text),
        *_implicit_values(file),
        *_full_cases(file),
        *_constant_copies(file, variables),
        *_slices_of_any_width(file, variables),
    ]
    for unit in unused:
        if header := re.compile(r"\sof\s+").search(file.code, unit.start):
            edits.append((header.end(), header.end(), "dfe_unused_"))
    pieces, at = [], 0
    for start, end, new in sorted(edits):
        pieces += [file.whole[at:start], new]
        at = end
    return "".join(pieces) + file.whole[at:]


def _spaced_units(file: VhdlFile) -> Iterator[_Edit]:
    """Other tools take `10ns`."""
    for found in re.finditer(r"(?<![\w#.])\d[\d_]*(?:\.[\d_]+)?(?=[fpnum]s\b)", file.code):
        yield found.end(), found.end(), " "


def _implicit_values(file: VhdlFile) -> Iterator[_Edit]:
    """A signal with a range and no initial value starts at its left bound. GHDL's register starts at 0."""
    named = set(re.findall(r"\bsubtype\s+(\w+)\s+is\s+\w+\s+range\s++(?!0\s)", file.code))
    depth = at = 0
    for found in _OBJECT.finditer(file.code):
        depth += file.code.count("(", at, found.start()) - file.code.count(")", at, found.start())
        at = found.start()
        # Within brackets it is a port or a parameter.
        if depth or "signal" not in found[1].split() or not (rest := _RANGE.match(file.code, found.end(2))):
            continue
        if rest[1] and rest[1] != "0":
            yield rest.end() - 1, rest.end() - 1, f" := {' '.join(file.text[slice(*rest.span(1))].split())}"
        elif not rest[1] and (found[2] == "positive" or found[2] in named):
            yield rest.end() - 1, rest.end() - 1, f" := {found[2]}'left"


def _full_cases(file: VhdlFile) -> Iterator[_Edit]:
    """`when others => null` makes a latch for GHDL, even beside a choice for each value of the bits."""
    for end in re.finditer(r"\b(when\s+others\s*=>\s*(?:null\s*;\s*)?)end\s+case\b", file.code):
        start = file.code.rfind("case", 0, end.start())
        choices = list(_BIT_CHOICE.finditer(file.text, max(start, 0), end.start()))
        values = {
            (one["hex"] and f"{int(one['hex'], 16):0{4 * len(one['hex'])}b}") or one["bits"]
            for one in choices
        }
        is_first = re.search(r"\bis\s*$", file.code[start : choices[0].start()]) if choices else None
        if is_first and {len(values)} == {1 << len(value) for value in values}:
            yield *choices[-1].span("all"), "others"
            yield *end.span(1), "\n" * end[1].count("\n")


def _integer_variables(file: VhdlFile) -> set[str]:
    """The names that the file declares only as variables of an integer type."""
    found: dict[bool, set[str]] = {True: set(), False: set()}
    for before, mark in _OBJECT.findall(file.code):
        *keyword, names = re.split(r"\bvariable\b", before)
        found[bool(keyword) and mark in _INTEGERS].update(re.findall(r"\w+", names))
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
