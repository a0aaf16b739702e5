"""A kernel's ports, in the typed groups that the shell understands."""

import itertools
from dataclasses import dataclass

from dfe.kernel.bus_signals import MAX_DATA_BITS, SIGNALS, BusProtocol, WishboneMode
from dfe.kernel.memory_ports import MemoryPorts
from dfe.kernel.port import KernelPort

MAX_STREAMS = 8
"""Streams each way."""
MAX_STREAM_BITS = 4096
MAX_SIDEBAND_BITS = 768
MAX_STREAM_SIDEBAND_BITS = 1280
"""Of all the sidebands of one stream, which then fit the shortest packet."""
SIDEBAND_ROLES = ("user", "id", "dest", "strb", "error", "channel", "empty")
MAX_SCALAR_WORDS = 128
"""32-bit words of scalars each way. Each scalar starts a new word."""
MAX_NAMED_WORDS = 1024
"""32-bit words of the scalars and results of an HLS control block."""
MAX_LATENCY_CYCLES = 4096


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
    """Only beside `keep`."""
    first: KernelPort | None = None
    user: KernelPort | None = None
    latency: int | None = None
    """For an output without `valid`: cycles from a beat of the first input to its result."""
    id: KernelPort | None = None
    dest: KernelPort | None = None
    error: KernelPort | None = None
    channel: KernelPort | None = None
    empty: KernelPort | None = None
    """This and the two before are Avalon's."""
    drained: KernelPort | None = None
    """For a wrapper's input: high while no beat waits, not even one that a stall holds back."""

    @property
    def sidebands(self) -> dict[str, KernelPort]:
        """The ports that say something about each beat and are no part of its data, by role."""
        return {role: port for role in SIDEBAND_ROLES if (port := getattr(self, role))}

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
        roles = (self.valid, self.ready, self.last, self.keep, self.first, self.drained)
        return [*(field.port for field in self.fields), *filter(None, roles), *self.sidebands.values()]


@dataclass(frozen=True)
class ScalarPort:
    """An input that is set before reset is released, and its value if the caller gives none."""

    port: KernelPort
    default: int = 0


@dataclass(frozen=True)
class ErrorFlag:
    """A result that is named like an error."""

    port: KernelPort
    is_active_low: bool
    """Whether it says that all is well with all of its bits high, and not low."""


@dataclass(frozen=True)
class ScalarPorts:
    """The group of ports that are plain registers to the host: inputs that it sets, and results it reads."""

    inputs: tuple[ScalarPort, ...]
    results: tuple[KernelPort, ...]
    pulsed: tuple[KernelPort, ...] = ()
    """The results whose cycles at 1 are counted."""
    error_counters: tuple[ErrorFlag, ...] = ()

    @property
    def ports(self) -> list[KernelPort]:
        """Its inputs, and then its results."""
        return [*(scalar.port for scalar in self.inputs), *self.results]


@dataclass(frozen=True)
class NamedRegister:
    """A scalar or result that lies in consecutive 32-bit registers of an HLS control block."""

    port: KernelPort
    """Its name, width and direction. The kernel has no such port."""
    address: int
    valid_address: int | None = None
    """Of the register whose bit 0 says that an input has been given."""


@dataclass(frozen=True)
class RegisterBus:
    """The group of ports that is a slave of a register bus."""

    protocol: BusProtocol
    pins: tuple[tuple[str, KernelPort], ...]
    """Each port, after its signal's name in `SIGNALS`."""
    named: tuple[NamedRegister, ...] = ()
    has_block_control: bool = False
    """Whether it has the four registers with which HLS starts a call and tells of its end."""
    wishbone_mode: WishboneMode | None = None
    """If it is not known, a Wishbone slave is driven as classic, and must answer each access only once."""
    configured: KernelPort | None = None
    """An input of a wrapper, which is high once a run's first writes are made."""

    @property
    def ports(self) -> list[KernelPort]:
        """Its ports."""
        return [*(port for _, port in self.pins), *filter(None, [self.configured])]

    def width_of(self, use: str) -> int:
        """The bits of the widest port with that use, or 0 if it has none."""
        signals = SIGNALS[self.protocol]
        return max((port.width for name, port in self.pins if signals[name].use == use), default=0)

    def address_bits(self, is_write: bool) -> int:
        """Of the address port of a write, or of a read."""
        own = dict(self.pins).get("awaddr" if is_write else "araddr")
        return own.width if own else self.width_of("address")

    @property
    def data_bits(self) -> int:
        """Of the wider of its data ports."""
        return max(self.width_of("write_data"), self.width_of("read_data"))

    @property
    def words(self) -> int:
        """The 32-bit words that a value takes on the wire, which is a power of two."""
        return 1 << (-(-self.data_bits // 32) - 1).bit_length()

    @property
    def is_valid(self) -> bool:
        """Whether a slot can be made for it. A seal may say anything."""
        signals, names = SIGNALS[self.protocol], [name for name, _ in self.pins]
        return (
            len(set(names)) == len(names)
            and all(name in signals and port.is_input == signals[name].is_input for name, port in self.pins)
            and all(port.width > 0 for port in self.ports)
            and (not self.configured or (self.configured.is_input and self.configured.width == 1))
            and all(one.port.width > 0 for one in self.named)
            and sum(one.port.words for one in self.named) <= MAX_NAMED_WORDS
            and 0 < self.data_bits <= MAX_DATA_BITS
            and all(
                0 <= one.address < 1 << 31 and 0 <= (one.valid_address or 0) < 1 << 31 for one in self.named
            )
        )


PortGroup = StreamPorts | ScalarPorts | RegisterBus | MemoryPorts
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
    """Ports such as `twakeup`, which say nothing about a beat: inputs are 0 and outputs are left open."""
    are_clocks_named: bool = False
    """Whether the user has said that they may be one, by naming them all."""
    faults: tuple[FaultFlag, ...] = ()
    until: str | None = None
    """The result whose rise ends a run, unless the caller says how it ends."""
    notes: tuple[str, ...] = ()
    """The roles that were taken from the usual meaning of names, and not from a standard."""
    bus: RegisterBus | None = None
    """Its named registers are among the scalars and results too."""
    until_delay: int = 0
    """The cycles for which a wrapper holds back the rise of `until`. They are not the kernel's own."""
    idle: KernelPort | None = None
    """An output of a wrapper, which is high while the kernel will give nothing more unless it gets input."""
    memory: MemoryPorts | None = None
    error_counters: tuple[ErrorFlag, ...] = ()
    """The errors that are no single high bit. Each has a word after those `polled`, for its pulses."""

    @property
    def named_registers(self) -> dict[KernelPort, NamedRegister]:
        """The scalars and results that lie behind the bus."""
        return {one.port: one for one in self.bus.named} if self.bus else {}

    @property
    def wired_scalars(self) -> tuple[ScalarPort, ...]:
        """The scalars that are ports of the module."""
        named = self.named_registers
        return tuple(scalar for scalar in self.scalars if scalar.port not in named)

    @property
    def wired_results(self) -> tuple[KernelPort, ...]:
        """The results that are ports of the module."""
        named = self.named_registers
        return tuple(port for port in self.results if port not in named)

    @property
    def polled(self) -> tuple[KernelPort, ...]:
        """The outputs that are registers to the host: the results, `idle`, and the flags of faults."""
        return (*self.wired_results, *filter(None, [self.idle]), *(fault.port for fault in self.faults))

    @property
    def pulsed(self) -> tuple[KernelPort, ...]:
        """The one-bit results that are ports of the module."""
        return tuple(port for port in self.wired_results if port.width == 1)

    @property
    def counted(self) -> tuple[KernelPort, ...]:
        """The results that have a count of pulses."""
        return tuple(dict.fromkeys([*self.pulsed, *(flag.port for flag in self.error_counters)]))

    @property
    def streams(self) -> tuple[StreamPorts, ...]:
        """The inputs and then the outputs, which is the order of a slot's channels."""
        return self.inputs + self.outputs

    @property
    def groups(self) -> tuple[PortGroup, ...]:
        """Every port but the clocks, resets and sidebands. Streams come first, in their channels' order."""
        return (
            *self.streams,
            ScalarPorts(self.wired_scalars, self.polled, self.pulsed, self.error_counters),
            *filter(None, [self.bus, self.memory]),
        )

    @property
    def ports(self) -> list[KernelPort]:
        """Every port of the module."""
        grouped = (port for group in self.groups for port in group.ports)
        return [*self.clocks, *(reset.port for reset in self.resets), *grouped, *self.sidebands]
