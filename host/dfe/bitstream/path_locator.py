"""Finds a path of a routed design in the user's source."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from dfe.bitstream.report import IN_KERNEL, source_path
from dfe.bitstream.timing.graph import Pin, TimingGraph
from dfe.bitstream.timing.resets import SHELL_SOURCE
from dfe.bitstream.yosys_json import Json
from dfe.image import Image

_SIGNALS_SHOWN = 8
_IN_SLOT = re.compile(r"\bslot(\d)\.")


@dataclass(frozen=True)
class PathLocator:
    """Names the user's signals and lines along a timing path."""

    image: Image
    graph: TimingGraph
    wires: Json
    """The `netnames` of the netlist before placement. nextpnr keeps just one of a net's names."""

    def listed(self, pins: list[Pin]) -> str:
        """A line for each signal and register of a kernel that is on the path. Empty if none is."""
        places = [*self._signals(pins)[:_SIGNALS_SHOWN], *self._ends(pins)]
        return "".join(f"\n  {place}" for place in places)

    def kernel_between(self, pins: list[Pin]) -> str | None:
        """The kernel whose slot has both ends of the path. Synthesis keeps no name of logic between them."""
        ends = [_IN_SLOT.search(name) for name, _ in (pins[0], pins[-1])]
        return self.image.kernels[int(ends[0][1])].name if ends[0] and ends[1] else None

    def _signals(self, pins: list[Pin]) -> list[str]:
        nets = (self._in_kernel.get(net, net) for pin in pins if (net := self.graph.net(pin)))
        inside = (found for net in nets if (found := IN_KERNEL.search(net)))
        signals = dict.fromkeys((int(found[1]), re.sub(r"\[\d+\]$", "", found[2])) for found in inside)
        return [
            f"passes {self.image.kernels[slot].spec.code.declaration(signal)}" for slot, signal in signals
        ]

    @functools.cached_property
    def _in_kernel(self) -> dict[str, str]:
        """For each name of a net that a kernel declares, that signal."""
        declared = {
            bit: name
            for name, wire in self.wires.items()
            if "hdlname" in wire["attributes"] and IN_KERNEL.search(name)
            for bit in wire["bits"]
        }
        return {
            f"{name}[{index}]" if len(wire["bits"]) > 1 else name: declared[bit]
            for name, wire in self.wires.items()
            for index, bit in enumerate(wire["bits"][:: -1 if wire.get("upto") else 1], wire.get("offset", 0))
            if bit in declared
        }

    def _ends(self, pins: list[Pin]) -> Iterator[str]:
        """A register that drives a port takes the shell's name, but its cell keeps the kernel's line."""
        for verb, (name, _) in zip(("starts", "ends"), [*pins[:1], *pins[-1:]], strict=False):
            source = (
                self.graph.cells[name]["attributes"].get("src", "") if self.graph.checks.get(name) else ""
            )
            if not SHELL_SOURCE.match(source) and (found := re.match(r"([^|]+?):(\d+)\.", source)):
                yield f"{verb} at a register of {source_path(found[1])}:{found[2]}"
