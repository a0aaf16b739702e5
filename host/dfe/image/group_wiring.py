"""How each type of port group is joined to its slot: a class here, and a template in `templates/groups`."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Protocol

from dfe.data.sideband_layout import SidebandLayout
from dfe.errors import KernelError
from dfe.image.bus_wiring import BusWiring
from dfe.image.memory_wiring import MemoryPortWiring
from dfe.image.pointer_windows import pointer_windows
from dfe.image.target import Target
from dfe.kernel.interface import KernelInterface, RegisterBus, ScalarPorts, StreamPorts
from dfe.kernel.memory_ports import MemoryPorts
from dfe.kernel.port import KernelPort

PortConnection = tuple[KernelPort, str]
"""A port of the kernel and the slot's signal that it meets, which is empty for an output left open."""


class GroupWiring(Protocol):
    """What a slot needs of one group of ports."""

    template: str
    """Its macros `logic` and `observed` are given this object."""
    answer: str
    """The signal with which it answers the register bus."""

    def connections(self) -> Iterator[PortConnection]:
        """Each of the group's ports, with the signal that it meets."""


def wire_groups(interface: KernelInterface, target: Target) -> Iterator[GroupWiring]:
    """The wiring of each of a kernel's groups of ports."""
    for index, group in enumerate(interface.groups):
        match group:
            case StreamPorts():
                yield _StreamWiring(group, index, target)
            case ScalarPorts():
                yield _ScalarWiring(group)
            case RegisterBus():
                yield BusWiring(group)
            case MemoryPorts():
                yield MemoryPortWiring(group, pointer_windows(interface))


class _StreamWiring:
    """A stream and its channel."""

    template = "groups/stream.sv.j2"

    def __init__(self, stream: StreamPorts, channel: int, target: Target) -> None:
        self.stream, self.channel, self.stem = stream, channel, f"stream{channel}"
        self.answer = f"{self.stem}_answer"
        if stream.beat_bytes > 4 * target.packet_words:
            raise KernelError(
                f"stream {stream.name} has {stream.width:,} bits, and a packet of {target.name} holds "
                f"{32 * target.packet_words:,}. Make it narrower, or use the emulator or a PCIe target"
            )
        self.sidebands = SidebandLayout(stream)
        words = 4 * target.packet_words if target.hardware else target.window_words
        self.depth = 4 * words // max(stream.beat_bytes, 4)
        """Lines in an output's FIFO. On hardware, where RAM is scarce, four packets do."""
        ends = itertools.accumulate(field.port.width for field in stream.fields)
        self.sign_bits = sum(f.port.signed << end - 1 for f, end in zip(stream.fields, ends, strict=True))

    def connections(self) -> Iterator[PortConnection]:
        stream, stem = self.stream, self.stem
        for port, low in stream.placed_fields:
            yield port, f"{stem}_data[{low}+:{port.width}]"
        roles = [
            (stream.valid, f"{stem}_valid"),
            (stream.ready, f"{stem}_ready"),
            (stream.last, f"{stem}_last"),
            (stream.keep, f"{stem}_keep"),
            (stream.first, f"{stem}_first" if stream.is_input else ""),
            (stream.drained, f"{stem}_drained"),
        ]
        yield from ((port, signal) for port, signal in roles if port)
        for role, port in stream.sidebands.items():
            signal = self.sideband(role)
            if role == "strb":
                signal = f"{stem}_keep & ~{signal}" if stream.is_input else f"{stem}_strb"
            elif role == "user" and stream.is_input:
                signal += f" | {port.width}'({stem}_marks_image)"
            yield port, signal

    def sideband(self, role: str) -> str:
        """The bits that the channel has for one sideband."""
        return f"{self.stem}_sidebands[{self.sidebands.low_bit(role)}+:{self.stream.sidebands[role].width}]"


class _ScalarWiring:
    """The scalars and results, and their registers."""

    template = "groups/scalars.sv.j2"
    answer = "results_answer"

    def __init__(self, group: ScalarPorts) -> None:
        self.scalars = list(_word_slices(scalar.port for scalar in group.inputs))
        self.results = list(_word_slices(group.results))
        self.scalar_words = sum(port.words for port, _ in self.scalars)
        words = sum(port.words for port, _ in self.results)
        self.error_counters = [
            (32 * word, group.results.index(flag.port), "~&" if flag.is_active_low else "|")
            for word, flag in enumerate(group.error_counters, words)
        ]
        """Each one's lowest bit, its result, and the operator that tells an error."""
        self.result_words = words + len(self.error_counters)
        self.one_bit_words = sum(1 << low // 32 for port, low in self.results if port.width == 1)
        self.counted_words = sum(1 << low // 32 for port, low in self.results if port in group.pulsed)
        self.counted_words += (1 << self.result_words) - (1 << words)

    def connections(self) -> Iterator[PortConnection]:
        for port, low in self.scalars:
            yield port, f"scalars[{low}+:{port.width}]"
        for index, (port, _) in enumerate(self.results):
            yield port, f"result{index}"


def _word_slices(ports: Iterable[KernelPort]) -> Iterator[tuple[KernelPort, int]]:
    """Each scalar with its lowest bit in the registers."""
    low = 0
    for port in ports:
        yield port, low
        low += 32 * port.words
