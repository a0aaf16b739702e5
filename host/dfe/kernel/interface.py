"""A kernel's ports, in the typed groups that the shell understands."""

import itertools
from dataclasses import dataclass
from enum import Flag

MAX_STREAMS = 4
"""Streams each way."""
MAX_STREAM_BITS = 512
MAX_SCALAR_WORDS = 128
"""32-bit words of scalars each way. Each scalar starts a new word."""
MAX_LATENCY_CYCLES = 4096


class EdgeSensitivity(Flag):
    """How a signal triggers logic."""

    NONE = 0
    CLOCK = 1
    """As a block's only event, or as a `posedge` that comes first."""
    RISING = 2
    FALLING = 4
    """This and `RISING` are beside another event, as an asynchronous reset is."""


@dataclass(frozen=True)
class KernelPort:
    """One port of the top module, named as in the source."""

    name: str
    is_input: bool
    width: int
    signed: bool = False
    edges: EdgeSensitivity = EdgeSensitivity.NONE
    sampled_by: tuple[str, ...] = ()
    """If it is named like a clock: the other such ports whose logic reads it as data."""

    @property
    def words(self) -> int:
        """The 32-bit registers that it takes as a scalar."""
        return -(-self.width // 32)


@dataclass(frozen=True)
class StreamField:
    """A data port of a stream, and its name in a structured array."""

    name: str
    port: KernelPort


@dataclass(frozen=True)
class StreamPorts:
    """A group of ports that moves beats. Its fields lie side by side, the first in the lowest bits."""

    name: str
    is_input: bool
    fields: tuple[StreamField, ...]
    valid: KernelPort | None = None
    ready: KernelPort | None = None
    last: KernelPort | None = None
    keep: KernelPort | None = None
    """One bit for each byte of the beat. A lone `strb` is filed here."""
    strb: KernelPort | None = None
    """Only beside `keep`, which it follows."""
    first: KernelPort | None = None
    user: KernelPort | None = None
    """An input's `tuser`: 0, but for bit 0 under `sof=True`."""
    latency: int | None = None
    """For an output without `valid`: cycles from a beat of the first input to its result."""

    @property
    def width(self) -> int:
        """The bits of data in a beat."""
        return sum(field.port.width for field in self.fields)

    @property
    def placed_fields(self) -> list[tuple[KernelPort, int]]:
        """The port of each field, with its lowest bit in a beat."""
        ports = [field.port for field in self.fields]
        return list(zip(ports, itertools.accumulate((port.width for port in ports), initial=0), strict=False))

    @property
    def beat_bytes(self) -> int:
        """What a beat takes on the wire: its bytes, rounded up to a power of two."""
        return 1 << (-(-self.width // 8) - 1).bit_length()

    @property
    def has_frames(self) -> bool:
        """Whether an output marks its frames. One with a `latency` repeats the input's marks."""
        return self.last is not None or self.latency is not None

    @property
    def ports(self) -> list[KernelPort]:
        """Its data ports, and then the others."""
        roles = (self.valid, self.ready, self.last, self.keep, self.strb, self.first, self.user)
        return [*(field.port for field in self.fields), *filter(None, roles)]


@dataclass(frozen=True)
class ScalarPort:
    """An input that is set before reset is released, and its value if the caller gives none."""

    port: KernelPort
    default: int = 0


@dataclass(frozen=True)
class ScalarPorts:
    """The group of ports that are plain registers to the host: inputs that it sets, and results it reads."""

    inputs: tuple[ScalarPort, ...]
    results: tuple[KernelPort, ...]

    @property
    def ports(self) -> list[KernelPort]:
        """Its inputs, and then its results."""
        return [*(scalar.port for scalar in self.inputs), *self.results]


PortGroup = StreamPorts | ScalarPorts
"""Ports that one part of a slot serves. Each type has its wiring and its template in `image`."""


@dataclass(frozen=True)
class ResetPort:
    """A reset input and its level."""

    port: KernelPort
    active_low: bool


@dataclass(frozen=True)
class FaultFlag:
    """A one-bit output of a wrapper, which fails the run if it is high at the end."""

    port: KernelPort
    problem: str
    """What follows the kernel's name in the error."""
    is_at_rest: bool
    """Whether it speaks of unfinished work, which is no fault in a run that the caller has cut short."""


@dataclass(frozen=True)
class KernelInterface:
    """The role of every port. Streams are in the order of their ports in the source.

    A seal holds these fields by name, so a new one needs a default.
    """

    clocks: tuple[KernelPort, ...] = ()
    """All driven by the one clock."""
    resets: tuple[ResetPort, ...] = ()
    """All driven by the one reset."""
    inputs: tuple[StreamPorts, ...] = ()
    outputs: tuple[StreamPorts, ...] = ()
    scalars: tuple[ScalarPort, ...] = ()
    results: tuple[KernelPort, ...] = ()
    sidebands: tuple[KernelPort, ...] = ()
    """AXI sidebands that carry nothing: inputs are 0 and outputs are left open."""
    are_clocks_named: bool = False
    """Whether the user has said that they may be one, by naming them all."""
    faults: tuple[FaultFlag, ...] = ()
    until: str | None = None
    """The result whose rise ends a run, unless the caller says how it ends."""
    notes: tuple[str, ...] = ()
    """The roles that were taken from the usual meaning of names, and not from a standard."""

    @property
    def polled(self) -> tuple[KernelPort, ...]:
        """The outputs that are registers to the host: the results, and then the flags of faults."""
        return (*self.results, *(fault.port for fault in self.faults))

    @property
    def streams(self) -> tuple[StreamPorts, ...]:
        """The inputs and then the outputs, which is the order of a slot's channels."""
        return self.inputs + self.outputs

    @property
    def groups(self) -> tuple[PortGroup, ...]:
        """Every port but the clocks, resets and sidebands. Streams come first, in their channels' order."""
        return (*self.streams, ScalarPorts(self.scalars, self.polled))

    @property
    def ports(self) -> list[KernelPort]:
        """Every port of the module."""
        grouped = (port for group in self.groups for port in group.ports)
        return [*self.clocks, *(reset.port for reset in self.resets), *grouped, *self.sidebands]
