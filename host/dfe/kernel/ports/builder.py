"""A reading of a kernel's ports that is still being worked on."""

from dataclasses import dataclass, field
from typing import NamedTuple

from dfe.kernel.bus_signals import WishboneMode
from dfe.kernel.interface import SIDEBAND_ROLES, RegisterBus, ResetPort
from dfe.kernel.memory_ports import MemoryPorts
from dfe.kernel.port import KernelPort
from dfe.kernel.ports.names import Words

ROLES = ("valid", "ready", "last", "first", "keep", *SIDEBAND_ROLES)
TOP_KEYS = ("clock", "reset", "reset_n", "scalars")
"""The keys of `ports=` that name no stream."""


class PortNameStem(NamedTuple):
    """The words around `valid`, which the other ports of its stream share."""

    before: Words = ()
    after: Words = ()

    @property
    def words(self) -> Words:
        """All of its words, in order."""
        return self.before + self.after


@dataclass(eq=False)
class StreamBuilder:
    """A stream whose ports are still being found."""

    name: str
    is_input: bool
    data: list[KernelPort] = field(default_factory=list)
    roles: dict[str, KernelPort] = field(default_factory=dict)
    latency: int | None = None
    stem: PortNameStem | None = None
    has_enable: bool = False
    """Whether its `valid` is what moves the whole pipeline."""
    is_given: bool = False
    """By the user, so its name and data stand."""

    @property
    def ports(self) -> list[KernelPort]:
        """Its ports so far."""
        return self.data + list(self.roles.values())

    @property
    def width(self) -> int:
        """The bits of its data so far."""
        return sum(port.width for port in self.data)

    def faces(self, port: KernelPort, role: str = "data") -> bool:
        """Whether the port points the right way for that role."""
        return port.is_input == (self.is_input != (role == "ready"))

    def width_of(self, role: str) -> int | None:
        """The width that a port in this role must have, if any."""
        if role in SIDEBAND_ROLES and role != "strb":
            return None
        return -(-self.width // 8) if role in ("keep", "strb") else 1


@dataclass
class InterfaceBuilder:
    """An interface whose ports are still being given their roles."""

    streams: list[StreamBuilder] = field(default_factory=list)
    clocks: list[KernelPort] = field(default_factory=list)
    named_clocks: list[KernelPort] = field(default_factory=list)
    """Those of `clocks` that the user gave."""
    resets: list[ResetPort] = field(default_factory=list)
    sidebands: list[KernelPort] = field(default_factory=list)
    scalars: list[KernelPort] = field(default_factory=list)
    """Scalars and results by the user's word, whatever their names suggest."""
    buses: list[RegisterBus] = field(default_factory=list)
    memory: MemoryPorts | None = None
    wishbone_mode: WishboneMode | None = None
    """By the user's word."""

    def unclaimed(self, ports: list[KernelPort]) -> list[KernelPort]:
        """Those of `ports` that have no role yet."""
        claimed = {*self.clocks, *self.sidebands, *self.scalars}
        claimed.update(port for bus in self.buses for port in bus.ports)
        claimed.update(self.memory.ports if self.memory else ())
        claimed.update(reset.port for reset in self.resets)
        claimed.update(port for stream in self.streams for port in stream.ports)
        return [port for port in ports if port not in claimed]

    def facing(self, is_input: bool) -> list[StreamBuilder]:
        """Its input streams, or its output streams."""
        return [stream for stream in self.streams if stream.is_input == is_input]
