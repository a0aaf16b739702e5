"""The host's end of a PCIe board's rings. The same code drives real and emulated boards."""

from collections.abc import Sequence
from typing import Protocol

from dfe.errors import BoardError
from dfe.protocol.identity import ForeignImageError
from dfe.protocol.pcie import COUNT_BITS, PCIE_CONTROL, PCIE_STATUS, VERSION, PcieRegisterMap
from dfe.protocol.registers import MAGIC, VERSION_WORD
from dfe.transport.interface import Buffer, ExchangeResult

RING_BYTES = 1 << 18
BUS_ADDRESS = 1 << 28
"""Where a board sees the rings, if the IOMMU allows it. Below 4 GB, each request is a word shorter."""
STALL_TIMEOUT_S = 1.0

_ALL_ONES = 0xFFFF_FFFF
_COUNT_MASK = (1 << COUNT_BITS) - 1
_MIN_PAUSE_CYCLES = 128
_LOG = "`sudo dmesg` may say why. Then run again"
_FAULTS = {
    "refused": f"was refused a read of the host's memory, perhaps by the IOMMU. {_LOG}",
    "damaged": f"got a damaged answer to a read of the host's memory. {_LOG}",
    "timed_out": f"got no answer to a read of the host's memory. {_LOG}",
    "no_master": "had its bus mastering turned off. Stop whatever else configures it, and run again",
}


class PcieDevice(Protocol):
    """A board's BAR, and the memory that it can reach."""

    bus_address: int
    memory_bytes: int

    @property
    def now_cycles(self) -> int:
        """The time, in the board's cycles."""

    def read(self, register: int) -> int:
        """All ones if the board does not answer."""

    def write(self, register: int, value: int) -> None:
        """Sets a register."""

    def load(self, offset: int, size: int) -> bytes:
        """Reads the memory."""

    def store(self, offset: int, data: Buffer) -> None:
        """Writes the memory."""

    def pause(self, cycles: int) -> None:
        """Puts off the next `read` by that long. Does not wait."""


class DmaRings:
    """The two DMA rings of a board. Making them resets the shell, whatever an earlier host left it doing."""

    def __init__(self, device: PcieDevice, clock_hz: int, name: str, cure: str) -> None:
        """The `cure` is for a board that has gone, or makes no sense."""
        self._device, self._name, self._cure = device, name, cure
        self._timeout_cycles = round(STALL_TIMEOUT_S * clock_hz)
        self._ring_bytes = device.memory_bytes // 2
        self._unsent = bytearray()
        self._sent_words = self._fetched_words = self._taken_words = 0
        self._began_cycles = self._pause_cycles = self._poll_cycles = self._stuck_cycles = 0
        self._check_version()
        self.stop()
        device.write(PcieRegisterMap.BASE_LOW, device.bus_address & _ALL_ONES)
        device.write(PcieRegisterMap.BASE_HIGH, device.bus_address >> 32)
        ring_log2 = (self._ring_bytes // 4).bit_length() - 1
        device.write(PcieRegisterMap.CONTROL, PCIE_CONTROL.pack(run=1, ring_log2=ring_log2))

    def stop(self) -> None:
        """Returns once the board has let go of the host's memory."""
        device = self._device
        device.write(PcieRegisterMap.CONTROL, 0)
        deadline_cycles, is_late = device.now_cycles + self._timeout_cycles, False
        while not PCIE_STATUS.get(self._status(), "stopped"):
            if is_late:
                raise BoardError(f"{self._name} has not stopped after {STALL_TIMEOUT_S:g} s. {self._cure}")
            is_late = device.now_cycles > deadline_cycles
            device.pause(_MIN_PAUSE_CYCLES)

    def send(self, buffers: Sequence[Buffer], exchange_cycles: int) -> int:
        """Returns the exchange's cycles, if reading the registers takes as long as it last did."""
        device = self._device
        self._began_cycles = device.now_cycles
        for buffer in buffers:
            self._unsent += buffer
        size = min(len(self._unsent), self._ring_bytes - 4 * (self._sent_words - self._fetched_words))
        if size:
            for offset, piece in self._pieces(self._sent_words, size):
                device.store(offset, bytes(self._unsent[:piece]))
                del self._unsent[:piece]
            self._sent_words += size // 4
            device.write(PcieRegisterMap.SENT, self._sent_words & _COUNT_MASK)
        # Well before the ring runs dry, since a poll of the board takes time too.
        self._pause_cycles = max(exchange_cycles // 3, _MIN_PAUSE_CYCLES)
        device.pause(self._pause_cycles)
        return self._pause_cycles + self._poll_cycles

    def receive(self) -> ExchangeResult:
        device = self._device
        written_words = device.read(PcieRegisterMap.WRITTEN) - self._taken_words & _COUNT_MASK
        fetched_words = device.read(PcieRegisterMap.FETCHED) - self._fetched_words & _COUNT_MASK
        # Last, so that it vouches for the counters.
        self._check_running()
        if 4 * written_words > self._ring_bytes or self._fetched_words + fetched_words > self._sent_words:
            raise BoardError(f"{self._name} reports more words transferred than is possible. {self._cure}")
        pieces = self._pieces(self._taken_words, 4 * written_words)
        data = b"".join(device.load(self._ring_bytes + offset, size) for offset, size in pieces)
        if data:
            self._taken_words += written_words
            device.write(PcieRegisterMap.TAKEN, self._taken_words & _COUNT_MASK)
        self._fetched_words += fetched_words
        backlog_words = self._sent_words - self._fetched_words + len(self._unsent) // 4
        cycles = device.now_cycles - self._began_cycles
        self._poll_cycles = max(cycles - self._pause_cycles, 0)
        is_stuck = backlog_words and not (fetched_words or written_words)
        if is_stuck and self._stuck_cycles > self._timeout_cycles:
            raise BoardError(f"{self._name} has accepted no data for {STALL_TIMEOUT_S:g} s. {self._cure}")
        self._stuck_cycles = self._stuck_cycles + cycles if is_stuck else 0
        return ExchangeResult(data, cycles, backlog_words)

    def _pieces(self, position_words: int, size: int) -> list[tuple[int, int]]:
        """The offset and size of the bytes before the end of a ring, and of those that wrap."""
        offset = 4 * position_words % self._ring_bytes
        first = min(size, self._ring_bytes - offset)
        return [piece for piece in ((offset, first), (0, size - first)) if piece[1]]

    def _check_version(self) -> None:
        word = self._answer(PcieRegisterMap.VERSION)
        if VERSION_WORD.get(word, "magic") != MAGIC:
            raise ForeignImageError(self._name, "does not hold an OpenDFE image")
        if (version := VERSION_WORD.get(word, "protocol")) != VERSION:
            raise ForeignImageError(self._name, f"has PCIe registers of version {version}, not {VERSION}")

    def _check_running(self) -> None:
        status, name = self._status(), self._name
        for fault, message in _FAULTS.items():
            if PCIE_STATUS.get(status, fault):
                raise BoardError(f"{name} {message}")
        if not PCIE_STATUS.get(status, "running"):
            raise BoardError(f"{name} restarted in mid-run: it was reset, or its link went down. {_LOG}")

    def _status(self) -> int:
        return self._answer(PcieRegisterMap.STATUS)

    def _answer(self, register: PcieRegisterMap) -> int:
        if (word := self._device.read(register)) == _ALL_ONES:
            raise BoardError(
                f"{self._name} reads as all ones: it has lost power or its link, or was reloaded. "
                f"{self._cure}"
            )
        return word
