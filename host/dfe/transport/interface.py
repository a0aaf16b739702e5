"""What the driver needs from any way to a board."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from dfe.image import Image, Target

Buffer = bytes | memoryview


@dataclass(frozen=True)
class Exchange:
    data: bytes
    """Whole words from the board, which may end inside a packet."""
    cycles: int
    """How much of the board's time went by."""
    backlog_words: int
    """Words sent that have not reached the board yet."""


@dataclass(frozen=True)
class Link:
    """What joins two neighbours. It carries both ways at once."""

    bits: int = 32
    """Each cycle."""
    latency_cycles: int = 64

    @property
    def word_cycles(self) -> int:
        return 32 // self.bits


class Transport(Protocol):
    """Raises `BoardError` when the board fails, and `CrashError` when a kernel takes it down."""

    target: Target

    def build(self, image: Image) -> object:
        """Makes the image ready, and leaves the board alone. May be called from another thread."""

    def load(self, image: Image, wave: Path | None = None) -> None:
        """Builds the image if need be, and puts it on the board."""

    def send(self, buffers: Sequence[Buffer], patience_cycles: int) -> int:
        """Starts an exchange of about that many cycles, and returns how many at most. Does not wait."""

    def receive(self) -> Exchange:
        """Waits for the end of the exchange."""

    def unload(self) -> None:
        """Stops the board, and completes its waveform."""

    def close(self) -> None:
        """For good. May be called from another thread, to end a `load` or `receive`."""
