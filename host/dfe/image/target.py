"""The kinds of board that an image can be made for."""

from dataclasses import dataclass

from dfe.errors import InputError, unknown_name


@dataclass(frozen=True)
class Target:
    name: str
    clock_hz: int
    reload_s: float
    packet_words: int
    window_words: int
    """What each stream's FIFO holds."""
    largest_fifo_bits: int
    """An output without `ready` gets a deeper FIFO than the window, up to this size."""
    stalls: bool
    """Whether slots can make random gaps and back-pressure."""


TARGETS = {
    # A large window lets the emulator run for long without hearing from the host.
    "emu": Target(
        "emu",
        clock_hz=60_000_000,
        reload_s=1.0,
        packet_words=256,
        window_words=65536,
        largest_fifo_bits=1 << 27,
        stalls=True,
    ),
}


def find_target(name: str) -> Target:
    if name not in TARGETS:
        raise InputError(unknown_name("target", name, TARGETS))
    return TARGETS[name]
