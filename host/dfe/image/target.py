"""The kinds of board that an image can be made for."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from dfe.errors import InputError, unknown_name
from dfe.image.host_port import PciePort, Port, UartPort
from dfe.image.target_clocks import SlowClock, slow_clocks
from dfe.image.target_memory import Memory
from dfe.resources import HDL

BOARDS = HDL / "boards"


@dataclass(frozen=True)
class TargetHardware:
    """A target's FPGA, pins, top module and host port. `emu` has none."""

    family: Literal["ecp5", "gowin", "ice40", "xc7"]
    device: str
    package: str
    speed: int | None
    idcode: int | None
    luts: int
    ram_kbit: int
    multipliers: int
    top: tuple[str, ...]
    """The text of each Verilog file."""
    pins: str
    clock_hz: int
    port: Port
    loader: tuple[str, ...] = field(repr=False)
    """Arguments of openFPGALoader."""
    flash: tuple[str, ...] = field(repr=False)
    min_clock_hz: int | None = None
    """How far a build may lower the clock, if at all."""
    memory: Memory | None = None

    @property
    def uart(self) -> UartPort:
        """Its port, which must be a UART."""
        assert isinstance(self.port, UartPort)
        return self.port

    def cycles_of(self, baud: int) -> int:
        """The cycles in a symbol at that baud rate."""
        return round(self.clock_hz / baud)

    @property
    def symbol_cycles(self) -> int:
        """Of the host's UART, at the full clock rate."""
        return self.cycles_of(self.uart.baud)

    def slow_clocks(self, has_edges: bool) -> tuple[SlowClock, ...]:
        """What a build may use in place of `clock_hz`, fastest first. Neighbours must share one rate."""
        if has_edges or not self.min_clock_hz:
            return ()
        return slow_clocks(self.uart.baud, self.min_clock_hz, self.clock_hz)

    def clock_hz_at(self, symbol_cycles: int) -> float | None:
        """The rate of a board that reports those, or 0 if its clock is fixed. None if no build has them."""
        if not symbol_cycles or (self.min_clock_hz and symbol_cycles == self.symbol_cycles):
            return self.clock_hz
        return {clock.symbol_cycles: clock.hz for clock in self.slow_clocks(False)}.get(symbol_cycles)


@dataclass(frozen=True)
class Target:
    """A kind of board: its clock, the sizes of its buffers, and its hardware if it has any."""

    name: str
    clock_hz: int
    reload_s: float = field(repr=False)
    packet_words: int
    window_words: int
    """What each stream's FIFO holds. On hardware, the inputs share the link and so divide this."""
    stalls: bool
    """Whether slots can make random gaps and back-pressure."""
    hardware: TargetHardware | None = None
    file: Path | None = field(default=None, repr=False, compare=False)
    """Of a user's own target."""
    memory_bytes: int = 0
    """Of the memory that holds buffers, a power of two."""

    @property
    def key(self) -> str:
        """What finds it again."""
        return str(self.file or self.name)

    @property
    def is_pcie(self) -> bool:
        """Whether its host port is PCIe."""
        return self.hardware is not None and isinstance(self.hardware.port, PciePort)

    @property
    def memory_address_bits(self) -> int:
        """Of the address of a byte in its memory."""
        return (self.memory_bytes - 1).bit_length()

    @property
    def memory_label(self) -> str:
        """Its memory's size and kind, for a list."""
        size = self.memory_bytes
        kind = self.hardware.memory.name.upper() if self.hardware and self.hardware.memory else "memory"
        if not size:
            return "no memory"
        return f"{size >> 20} MB of {kind}" if size >> 20 else f"{size >> 10} kB of {kind}"

    def check_memory(self) -> None:
        """Raises `InputError` if it has no memory for buffers."""
        if not self.memory_bytes:
            raise InputError(
                f"target {self.name} has no memory that OpenDFE can use, so it cannot hold a buffer. "
                "Use emu, or a target that `dfe boards --targets` lists with memory. "
                "A target file of your own needs the key memory"
            )

    def check_edges(self) -> None:
        """Raises `InputError` if it cannot have neighbours."""
        if self.is_pcie:
            raise InputError(
                f"target {self.name} has no edges, so it cannot be in a ring or have the collective unit. "
                "Use it as a single board, or choose another target"
            )


TARGETS = {
    # A large window lets the emulator run for long without hearing from the host.
    "emu": Target(
        "emu",
        clock_hz=60_000_000,
        reload_s=1.0,
        packet_words=256,
        window_words=65536,
        stalls=True,
        memory_bytes=256 << 20,
    ),
}


def board_names() -> list[str]:
    """The names of OpenDFE's own targets with hardware."""
    return sorted(path.stem for path in BOARDS.glob("*.toml"))


def other_revisions(name: str) -> list[str]:
    """The targets of that board's other revisions. Their names differ only in an ending such as `-v7`."""
    board = {other: re.sub(r"-v\d+$", "", other) for other in board_names()}
    return [other for other in board if other != name and board[other] == board.get(name)]


def target_path(name: str, folder: Path) -> Path:
    """The file of a target with hardware. A user's own is looked for in `folder`."""
    if name.lower().endswith(".toml"):
        return (folder / name).absolute()
    if name.lower() not in board_names():
        raise InputError(
            f"{unknown_name('target', name, [*TARGETS, *board_names()])}, or your own .toml file"
        )
    return BOARDS / f"{name.lower()}.toml"
