"""The host's end of a kernel's register bus."""

from collections import deque
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dfe.kernel.interface import NamedRegister, RegisterBus
from dfe.protocol.packet import DATA_HEADER, PacketKind, credited_words
from dfe.protocol.register_bus import (
    BUS_COMMAND,
    BUS_STATUS,
    BUS_TIMEOUT_CYCLES,
    BUS_WINDOW_WORDS,
    DONE_BITS,
    BusOp,
)
from dfe.runtime.bus_accesses import DONE_EVENT, EVENT_STATUS, BusAccess, named_reads
from dfe.runtime.endpoints.scalars import value_of

_ERRORS = {"AXI4-Lite": "SLVERR or DECERR", "APB": "PSLVERR", "Wishbone": "ERR", "chip-select": "an error"}


class BusChannel:
    """Sends commands to the bus's master, as far as its credit goes, and keeps the values that were read."""

    def __init__(self, bus: RegisterBus, route: int, packet_words: int) -> None:
        self.bus, self.route = bus, route
        self.credit_words = BUS_WINDOW_WORDS
        self.values: dict[int, int] = {}
        """The latest that was read from each address."""
        self.fault: tuple[str, str] | None = None
        """What has gone wrong, and its cure."""
        self._packet_words = packet_words
        self._command_words = 2 + bus.words
        self._unsent = bytearray()
        self._unfinished: deque[BusAccess] = deque()
        self._unanswered: deque[int] = deque()
        self._sent_words = self._finished = 0

    @property
    def is_pending(self) -> bool:
        """Whether a command was unfinished at the latest poll, or its answer has not come."""
        return bool(self._unfinished or self._unanswered)

    @property
    def looks_done(self) -> bool:
        """Whether a poll may find the last command finished."""
        return bool(self._unfinished) and not (self._unsent or self._unanswered)

    @property
    def named_results(self) -> dict[str, int]:
        """As they were last read."""
        return {one.port.name: self.named_value(one) for one in self.bus.named if not one.port.is_input}

    @property
    def unfinished_call(self) -> tuple[str, str] | None:
        """Why the named results, once they are read, are not valid; and the cure."""
        names = [one.port.name for one in self.bus.named if not one.port.is_input]
        if self.bus.has_block_control and names and not self.values[EVENT_STATUS] & DONE_EVENT:
            return (
                f"has not finished a call, so it has no {' and no '.join(names)}",
                "Give it all the input that a call takes, and let it run to its end.",
            )
        return None

    def values_of(self, reads: Sequence[BusAccess]) -> dict[int, int]:
        """By address."""
        return {read.address: self.values[read.address] for read in reads}

    def named_value(self, register: NamedRegister) -> int:
        """A result, from its words as they were last read."""
        return value_of(register.port, (self.values[read.address] for read in named_reads(register)))

    def queue(self, accesses: Sequence[BusAccess], *, is_late: bool = False) -> None:
        """Adds commands, between which the kernel has no cycles."""
        for number, access in enumerate(accesses, 1):
            command = BUS_COMMAND.pack(op=access.op, more=number < len(accesses), late=is_late)
            bits = command | access.address << 32 | access.value << 64
            self._unsent += bits.to_bytes(4 * self._command_words, "little")
        self._unfinished += accesses
        self._unanswered += (access.address for access in accesses if access.op != BusOp.WRITE)

    def emit(self) -> list[bytes]:
        """The packets that credit allows."""
        packets = []
        while words := min(len(self._unsent) // 4, self.credit_words, self._packet_words):
            header = DATA_HEADER.pack(kind=PacketKind.DATA, route=self.route, length=words - 1)
            packets.append(header.to_bytes(4, "little") + self._unsent[: 4 * words])
            del self._unsent[: 4 * words]
            self.credit_words -= words
            self._sent_words += words
        return packets

    def expects(self, rows: NDArray[np.uint32]) -> bool:
        """Whether those could be answers."""
        return rows.shape[1] == self.bus.words and len(rows) <= len(self._unanswered)

    def accept(self, header: int, rows: NDArray[np.uint32]) -> None:
        """Takes credit, or answers that it `expects`."""
        if DATA_HEADER.get(header, "kind") == PacketKind.CREDIT:
            self.credit_words += len(rows) * credited_words(header)
            return
        for row in rows:
            self.values[self._unanswered.popleft()] = int.from_bytes(row.tobytes(), "little")

    def update(self, status: int) -> None:
        """Takes the master's status from a poll."""
        sent = self._sent_words // self._command_words
        finished = sent - (sent - BUS_STATUS.get(status, "done")) % (1 << DONE_BITS)
        for _ in range(finished - self._finished):
            self._unfinished.popleft()
        self._finished = max(finished, self._finished)
        if self._unfinished and BUS_STATUS.get(status, "error"):
            self.fault = (
                f"answered {self._unfinished[0]} with {_ERRORS[self.bus.protocol]}",
                "Check the address and the value against its register map.",
            )
        elif self._unfinished and BUS_STATUS.get(status, "twice"):
            self.fault = (
                f"answered {self._unfinished[0]} twice, so the access may have happened twice",
                'If it takes stb for one cycle, give ports={"wishbone": "pipelined"}. '
                'If it needs stb until its ack, and acts only once, give "classic".',
            )
        elif self._unfinished and BUS_STATUS.get(status, "timeout"):
            self.fault = (
                f"did not complete {self._unfinished[0]} in {BUS_TIMEOUT_CYCLES:,} cycles",
                "Check the address against its register map. A waveform (wave) shows what the bus waits for.",
            )
