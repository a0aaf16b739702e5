"""Traces a difference between a kernel and its netlist back to a line of the source."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from dfe.bitstream.equivalence_bench import TOP
from dfe.bitstream.report import source_path
from dfe.bitstream.yosys_json import Bit, Json, drivers_of, pins_of
from dfe.kernel import Kernel
from dfe.kernel.port import KernelPort
from dfe.kernel.verilog.diagnostics import as_typed

_SOURCE = re.compile(r"([^|]+?):([1-9]\d*)\.")
_ASSIGNED = re.compile(r"(\w+)\s*(?:\[[^=]*\]\s*)?<?=(?!=)|\$readmem[^,]*,\s*(\w+)")

Place = tuple[str, int]
"""A file and a line."""


def likely_cause(kernel: Kernel, module: Json, port: KernelPort, wave: Path) -> str:
    """`module` is the netlist, and `wave` the bench's record of the cycles up to the difference at `port`."""
    drivers, wires = drivers_of(module), module["netnames"]
    depths = _upstream(module["ports"][port.name]["bits"], drivers)
    masks = {
        name: mask
        for name, wire in wires.items()
        if (mask := sum(1 << index for index, bit in enumerate(wire["bits"]) if bit in depths))
    }
    times = _first_differences(wave, masks)

    def order(name: str) -> tuple[int, int, bool]:
        """The earliest to differ, and of those the farthest upstream."""
        return times[name], -max(depths.get(bit, 0) for bit in wires[name]["bits"]), name == port.name

    signal = min(times, key=order, default=port.name)
    first = f"The first signal to differ is {kernel.spec.code.declaration(signal)}"
    cells = (drivers[bit] for bit in wires[signal]["bits"] if bit in drivers)
    if source := next(
        filter(None, (_SOURCE.match(cell["attributes"].get("src", "")) for cell in cells)), None
    ):
        first += f", and assigned at {as_typed(Path(source_path(source[1])))}:{source[2]}"
    emulated, synthesized = _lines(kernel.spec.code.verilog()), _lines(kernel.spec.code.for_synthesis()[0])
    one_sided = {place: "the emulator" for place in emulated if place not in synthesized}
    one_sided |= {place: "synthesis" for place in synthesized if place not in emulated}
    if not one_sided:
        return first
    texts = synthesized | emulated
    uses = set(re.findall(r"\w+", signal)[-1:])
    # Lines that assign the signal come first, then those that assign what it is computed from.
    feeding = {word for text in texts.values() if uses & _words(text) for word in _words(text)}
    assigned = {at: {"".join(names) for names in _ASSIGNED.findall(texts[at])} for at in one_sided}
    place = max(
        one_sided, key=lambda at: [bool(assigned[at] & names) for names in (uses, feeding, assigned[at])]
    )
    return f"only {one_sided[place]} reads {as_typed(Path(place[0]))}:{place[1]}. {first}"


def _upstream(start: list[Bit], drivers: dict[Bit, Json]) -> dict[Bit, int]:
    """Each net that can affect those, with the number of cells in between."""
    depths: dict[Bit, int] = dict.fromkeys(start, 0)
    queue, passed = list(start), set()
    for bit in queue:
        if (cell := drivers.get(bit)) and id(cell) not in passed:
            passed.add(id(cell))
            fresh = {one for bits in pins_of(cell, "input").values() for one in bits if one in drivers}
            fresh -= depths.keys()
            depths |= dict.fromkeys(fresh, depths[bit] + 1)
            queue += sorted(fresh)
    return depths


def _first_differences(wave: Path, masks: dict[str, int]) -> dict[str, int]:
    """When each signal first differs between the two sides of the bench, in the bits of its mask."""
    if wave.is_symlink():
        return {}
    header, _, changes = wave.read_text(errors="replace").partition("$enddefinitions")
    codes: dict[str, dict[str, str]] = defaultdict(dict)
    for path, code in _variables(header):
        if len(path) > 2 and (name := ".".join(path[2:])) in masks:
            codes[name][path[1]] = code
    pairs = {name: tuple(sides.values()) for name, sides in codes.items() if len(sides) == 2}
    values: dict[str, int] = defaultdict(int)
    times: dict[str, int] = {}
    for time, step in enumerate(changes.split("\n#")):
        for vector, bit, code in re.findall(r"(?m)^(?:b([01]+) |([01]))(\S+)$", step.partition("\n")[2]):
            values[code] = int(vector or bit, 2)
        for name, (one, other) in pairs.items():
            if (values[one] ^ values[other]) & masks[name]:
                times.setdefault(name, time)
    return times


def _variables(header: str) -> Iterator[tuple[list[str], str]]:
    """Of a VCD file: the path of each from the bench down, and its code."""
    scopes: list[str] = []
    for kind, *words in (command.split() for command in header.split("$end") if command.strip()):
        if kind == "$scope":
            scopes.append(words[-1])
        elif kind == "$upscope":
            scopes.pop()
        elif kind == "$var" and TOP in scopes:
            yield [*scopes[scopes.index(TOP) :], words[3].removeprefix("\\")], words[2]


def _lines(verilog: str) -> dict[Place, str]:
    """What a kernel's text has from each line of its sources."""
    lines: dict[Place, str] = {}
    for line, file, text in re.findall(r'`line (\d+) "(.*)" 0\n((?:(?!`line ).*\n)*)', verilog):
        lines |= {(file, at): own for at, own in enumerate(text.split("\n"), int(line)) if own.strip()}
    return lines


def _words(text: str) -> set[str]:
    return set(re.findall(r"[A-Za-z_]\w*", text))
