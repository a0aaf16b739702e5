"""Corrects GHDL's Verilog where it differs from GHDL's own netlist, and marks its lines of VHDL."""

import re
import struct
from collections.abc import Callable

from dfe.errors import KernelError
from dfe.kernel.literals import identifier
from dfe.kernel.vhdl.generics import INTEGERS
from dfe.kernel.vhdl.scan import VhdlFile, base_type

NAME = r"(?:\\\S+ |[\w$]+)"
_OPERAND = rf"(?:\d+'b\w+|{NAME})"
_METAVALUE = r"\d+'b[01]*[XZ]\w*"
_PLACE = re.compile(r"^ */\*#? (.+):(\d+):\d+ +\*/\n", re.MULTILINE)
_WIDE_CONSTANT = re.compile(r"\b(\d+)'b(0+)(1[01]{31})\b")
_SELECTED_CONSTANT = re.compile(r"\b\d+'b([01XZ]+)\[(\d+)(?::(\d+))?\]")
_MEMORY_PORT = re.compile(
    rf"  always @\((?P<clock>\w+edge {NAME})\)\n    if \((?P<if>{_OPERAND})\)\n      "
    rf"(?:(?P<written>{NAME})\[(?P<to>{_OPERAND})\] <= (?P<value>{_OPERAND})"
    rf"|{NAME} <= (?P<read>{NAME})\[(?P<at>{_OPERAND})\]);"
)
_FIXED = (
    # Assertions take no part in a result, and these would fire before the reset.
    (r"  always @\*\n    if \(!.*\)\n      \$fatal\(.*\n", ""),
    (r"  \S+: assert .*--  (assume|cover)\n", ""),
    # A signal with an initial value: the register behind it has that too.
    (rf"  always @\*\n    ({NAME}) = (.*); // \(isignal\)\n  initial\n.*\n", r"  assign \1 = \2;\n"),
    (rf"  ({NAME}) <= ({_OPERAND}) when (.*) else ({_OPERAND});", r"  assign \1 = \3 ? \2 : \4;"),
    (rf"= ({_OPERAND}) % ({_OPERAND}); // srem", r"= $signed(\1) % $signed(\2);"),
    (
        rf"= ({_OPERAND}) % ({_OPERAND}); // smod",
        r"= $signed(\1) % $signed(\2) + ($signed(\1) % $signed(\2) != 0 && "
        r"($signed(\1) < 0) != ($signed(\2) < 0) ? $signed(\2) : 0);",
    ),
    (rf"  ({NAME}) <= (.*); (?:-- \((?:port|enable)\)|//\(nop\))", r"  assign \1 = \2;"),
    # No value equals 'U' or '-'.
    (rf"= (?:{_OPERAND} == {_METAVALUE}|{_METAVALUE} == {_OPERAND});", "= 1'b0;"),
    (rf"= (?:{_OPERAND} != {_METAVALUE}|{_METAVALUE} != {_OPERAND});", "= 1'b1;"),
    (r"(?m)^( *)\(\* [^\n]*? \*\) ?", r"\1"),
)
_WRITTEN_KEYWORDS = """always assign begin case default else end endcase endmodule if initial inout input
localparam module negedge or output parameter posedge reg wire"""


def repaired(verilog: str, other_form: Callable[[str], str], files: list[VhdlFile]) -> str:
    """`other_form` gives the same design in another of GHDL's forms of output."""
    if resolved := re.search(r"\(resolver\)|// resolver", verilog):
        raise KernelError(f"{_place_before(verilog, resolved[0])}a signal has several drivers. Give it one")
    if any(len(one[2]) + 32 == int(one[1]) for one in _WIDE_CONSTANT.finditer(verilog)):
        verilog = _extend_negative_constants(verilog, other_form("raw"))
    if " or posedge " in verilog:
        verilog = _initialize_asynchronous(verilog, other_form("raw-vhdl"))
    verilog = _SELECTED_CONSTANT.sub(_selected_bits, _forward_writes(verilog))
    for pattern, replacement in _FIXED:
        verilog = re.sub(pattern, replacement, verilog)
    # A test for such a value in one bit is written as Z, and so is a signal that nothing drives.
    verilog = re.sub(_METAVALUE, lambda found: found[0].replace("Z", "0"), verilog)
    if latch := re.search(r"  always @\((?!\w+edge )", verilog):
        raise KernelError(f"{_place_before(verilog, latch[0])}a latch. Assign the signal on every path")
    return _with_lines(_type_generics(verilog, files))


def _extend_negative_constants(verilog: str, netlist: str) -> str:
    """A negative integer that meets a vector of over 32 bits is written without its sign extension."""
    found = re.findall(r"w(\d+)\} := \$const_SB32\S* #\(\$val=(\d+)\)", netlist)
    negative = {(int(width), int(value)) for width, value in found}
    plain = {
        (int(w), int(v))
        for w, v in re.findall(r"w(\d+)\} := \$const_(?:bit|log)\S* #\((\d+)(?:, 0)*\)", netlist)
    }
    plain |= {(int(width), int(value, 16)) for width, value in re.findall(r"(\d+)'uh([0-9a-f]+)", netlist)}

    def extended(found: re.Match[str]) -> str:
        constant = int(found[1]), int(found[3], 2)
        line = verilog[verilog.rfind("\n", 0, found.start()) + 1 : found.start()]
        is_table_or_generic = re.fullmatch(rf"    ({NAME}\[\d+\] = |\.{NAME}\()", line)
        if constant not in negative or is_table_or_generic:
            return found[0]
        if constant in plain:
            raise KernelError(
                f"GHDL writes the integer {constant[1] - (1 << 32)} and the vector {constant[1]:#x} alike, "
                "and the design has both. "
                f"Write the integer as to_signed({constant[1] - (1 << 32)}, {constant[0]})"
            )
        return f"{found[1]}'b{'1' * len(found[2])}{found[3]}"

    return _WIDE_CONSTANT.sub(extended, verilog)


def _selected_bits(found: re.Match[str]) -> str:
    """Verilog cannot select from a number."""
    high, low = int(found[2]), int(found[3] or found[2])
    bits = found[1].rjust(high + 1, "0" if found[1][0] == "1" else found[1][0])
    return f"{high - low + 1}'b{bits[len(bits) - 1 - high : len(bits) - low]}"


def _initialize_asynchronous(verilog: str, vhdl: str) -> str:
    """A register with an asynchronous reset is written without its initial value."""
    initial = {}
    for part in re.split(r"(?m)^architecture rtl of ", vhdl)[1:]:
        for number, bits in re.findall(r"""signal n(\d+)\w* : .* := ["']([01]+)["'];""", part):
            initial[number] = f"{len(bits)}'b{bits}"

    def with_value(found: re.Match[str]) -> str:
        is_known = found[2] in initial and not found[3]
        return found[0] + f"  initial {found[1]} = {initial[found[2]]};\n" if is_known else found[0]

    register = r"  always @\(.* or posedge .*\n.*\n.*\n    else\n      (n(\d+)\w*) <= .*\n(  initial\n)?"
    return re.sub(register, with_value, verilog)


def _forward_writes(verilog: str) -> str:
    """A memory's ports act in order, so a read sees an earlier write of the same edge. Verilog's does not."""
    writes: dict[tuple[str, str], list[re.Match[str]]] = {}

    def forwarded(port: re.Match[str]) -> str:
        if port["to"]:
            writes.setdefault((port["written"], port["clock"]), []).append(port)
            return port[0]
        # Another module may have a memory of the same name.
        module = verilog.rfind("\nmodule ", 0, port.start())
        earlier = [one for one in writes.get((port["read"], port["clock"]), ()) if one.start() > module]
        choices = "".join(
            f"{one['if']} && {one['to']} == {port['at']} ? {one['value']} : " for one in earlier[::-1]
        )
        return port[0].replace(" <= ", f" <= {choices}", 1)

    return _MEMORY_PORT.sub(forwarded, verilog)


def _type_generics(verilog: str, files: list[VhdlFile]) -> str:
    """A component's generics are written as plain bits. An integer must be signed, and a real a real."""

    def typed(instance: re.Match[str]) -> str:
        headers = (file.header(instance[1].lower(), "component")[0] for file in files)
        kinds = {one.name.lower(): base_type(one.subtype, files) for generics in headers for one in generics}

        def value(found: re.Match[str]) -> str:
            kind, number = kinds.get(found[1].lower()), int(found[3], 2)
            if kind == "real" and found[2] == "64":
                return f".{found[1]}({struct.unpack('>d', number.to_bytes(8))[0]!r})"
            return f".{found[1]}({found[2]}'sb{found[3]})" if kind in INTEGERS else found[0]

        return re.sub(r"\.(\w+)\((\d+)'b([01]+)\)", value, instance[0])

    return re.sub(r"(?m)^  (\w+) #\(\n(?:    \..*\n)+", typed, verilog)


def _with_lines(verilog: str) -> str:
    """Puts each statement at its line of the VHDL, and escapes names that are SystemVerilog's keywords."""
    written = set(_WRITTEN_KEYWORDS.split())

    def escaped(word: re.Match[str]) -> str:
        return word[0] if word[1] is None or word[1] in written else identifier(word[1])

    def statement(code: str) -> str:
        return re.sub(r'"[^"\n]*"|\\\S+ |//.*|(?<![\w$\'])([a-z][a-z_01]*)\b(?!\$)', escaped, code)

    pieces = _PLACE.split(verilog)
    texts = [statement(pieces[0])]
    for file, line, code in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        name = re.sub(r'["\\]', "_", file)
        texts.append(f'`line {line} "{name}" 0\n{statement(code)}')
    return "".join(texts)


def _place_before(verilog: str, text: str) -> str:
    places = _PLACE.findall(verilog, 0, verilog.index(text))
    return f"{places[-1][0]}:{places[-1][1]}: " if places else ""
