"""The lower rates that `dfe_ecp5_clock.sv` can be set to, for a design that misses its target's clock."""

import functools
from typing import NamedTuple

_REFERENCE_HZ = 25_000_000
_FEEDBACK_DIVIDERS = range(17, 32)
"""They keep the VCO inside its range of 400 to 800 MHz."""
_LARGEST_DIVIDER = 128
_MIN_CYCLES = 4
_TOLERANCE = 0.01
"""Of the baud rate."""


class SlowClock(NamedTuple):
    """A setting of the PLL, and the cycles of that clock in a symbol of the host's UART."""

    feedback_divider: int
    output_divider: int
    symbol_cycles: int

    @property
    def hz(self) -> float:
        """The clock's rate."""
        return _REFERENCE_HZ * self.feedback_divider / self.output_divider


@functools.cache
def slow_clocks(baud: int, min_hz: int, full_hz: int) -> tuple[SlowClock, ...]:
    """Fastest first. No two have the same `symbol_cycles`, so that figure tells a host the rate."""

    def error(clock: SlowClock) -> float:
        return abs(clock.hz / (clock.symbol_cycles * baud) - 1)

    def nearest(cycles: int) -> SlowClock:
        dividers = {
            feedback: min(round(_REFERENCE_HZ * feedback / (cycles * baud)), _LARGEST_DIVIDER)
            for feedback in _FEEDBACK_DIVIDERS
        }
        return min((SlowClock(*pair, cycles) for pair in dividers.items()), key=error)

    found = map(nearest, reversed(range(_MIN_CYCLES, round(full_hz / baud))))
    return tuple(clock for clock in found if error(clock) <= _TOLERANCE and min_hz <= clock.hz < full_hz)
