"""What the manager knows of a board before it uses it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from dfe.errors import InputError, unknown_name
from dfe.image.host_port import EthernetPort
from dfe.protocol.packet import MAX_SLOTS
from dfe.runtime.value_checks import positive, whole
from dfe.schedule import BoardView, HubView, Resources
from dfe.schedule.planning.adjacency import runs
from dfe.transport import names_emulator, open_transport

MAX_BOARDS = 256


@dataclass(frozen=True)
class BoardSpec:
    """A board's address, speed, resources and neighbours."""

    address: str = "emu"
    target: str = "emu"
    tags: frozenset[str] = frozenset()
    clock_hz: float = 60e6
    reload_s: float = 1.0
    resources: Resources = Resources(math.inf, math.inf, math.inf, MAX_SLOTS, 256 << 20)
    hub: HubView | None = None
    east: int | None = None
    """The number of its neighbour in the chain."""
    switch: str | None = None
    has_edges: bool = True
    link_bytes_per_s: float = 240e6
    """Of the host's link, each way."""
    name: str = ""

    @classmethod
    def at(cls, address: str, target: str | None = None) -> "BoardSpec":
        """With the figures of its target."""
        transport = open_transport(address, target)
        found = transport.target
        spec = cls(address, found.key, clock_hz=found.clock_hz, reload_s=found.reload_s)
        spec = replace(spec, has_edges=not found.is_pcie)
        if found.hardware and isinstance(found.hardware.port, EthernetPort):
            spec = replace(spec, switch=f"emulated {found.name}" if transport.is_emulated else "ethernet")
        if part := found.hardware:
            resources = Resources(part.luts, part.ram_kbit, part.multipliers, MAX_SLOTS)
            spec = replace(spec, resources=resources, link_bytes_per_s=part.port.bytes_per_s)
        return replace(spec, resources=spec.resources._replace(memory=found.memory_bytes))

    def suits(self, tags: frozenset[str], needs: Resources) -> bool:
        return tags <= self.tags and self.resources.covers(needs)

    @property
    def is_emulated(self) -> bool:
        return names_emulator(self.address)

    @property
    def kind(self) -> str:
        """Boards of one kind are equally fast."""
        return f"{Path(self.target).stem} at {self.clock_hz / 1e6:g} MHz"


NO_BOARD = BoardSpec(resources=Resources(slots=0))
"""Stands at the number of a board that has left its pool. It suits no job."""


def resources_of(given: object, rest: Resources) -> Resources:
    """Resources from a dict by name, with the `rest` for those that it leaves out."""
    if not isinstance(given, Mapping):
        raise InputError(f"resources must be a dict such as {{'luts': 5000}}, not {given!r}")
    amounts = {str(name).lower(): amount for name, amount in given.items()}
    for name, amount in amounts.items():
        if name not in Resources._fields:
            raise InputError(unknown_name("resource", name, Resources._fields))
        if name == "slots":
            whole("slots", amount, 1, MAX_SLOTS)
        elif amount != 0:
            positive(name, amount)
    return rest._replace(**amounts)


def longest_chain(specs: Mapping[int, BoardSpec], tags: frozenset[str], needs: Resources) -> int:
    """The most neighbours among these boards that all have those tags and resources."""
    suiting = (
        BoardView(number, spec.target, east=spec.east, switch=spec.switch)
        for number, spec in specs.items()
        if spec.suits(tags, needs)
    )
    return max(map(len, runs(suiting)), default=0)
