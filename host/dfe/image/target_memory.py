"""The kinds of memory that a board can have, and an SDRAM's timing."""

import math
from dataclasses import dataclass
from typing import ClassVar

_DELAYS_NS = {"T_RP": 21, "T_RCD": 21, "T_RAS": 45, "T_WR": 20, "T_RFC": 70}
"""The longest of the MT48LC16M16, IS42S16160, M12L64322A-7, EM638325-6, M12L16161A and W9816G6JH."""
_ROW_CYCLE_NS, _MIN_WRITE_RECOVERY = 70, 2
_RETENTION_S, _MIN_REFRESHES = 0.064, 4096
_REFRESH_MARGIN = 0.96
"""A symbol may be 2% off its length, and a refresh waits for the command before it."""
_TIMER_SCALE, _TIMER_CYCLES = 1024, 2
"""Those of `dfe_interval_timer`."""


@dataclass(frozen=True)
class Spram:
    """An iCE40 UltraPlus's single-port RAM."""

    name: ClassVar[str] = "spram"
    size_bytes: ClassVar[int] = 128 << 10
    devices: ClassVar[tuple[str, ...]] = ("up3k", "up5k")


@dataclass(frozen=True)
class Sdram:
    """SDR SDRAM. Two parts side by side count as one."""

    name: ClassVar[str] = "sdram"
    families: ClassVar[tuple[str, ...]] = ("ecp5", "gowin")
    """Those with pads in `hdl/boards/pads`."""
    clocks_mhz: ClassVar[tuple[int, int]] = (12, 100)
    """From a rate that leaves time between refreshes, to the most for a CAS latency of 2."""

    width: int
    banks: int
    rows: int
    columns: int
    byte_masks: bool

    @property
    def bytes_per_cycle(self) -> int:
        """At its peak."""
        return self.width // 8

    @property
    def size_bytes(self) -> int:
        """Of all of its banks."""
        return self.banks * self.rows * self.columns * self.bytes_per_cycle

    @property
    def geometry(self) -> dict[str, int]:
        """The parameters that the controller and the model share."""
        counts = {"BANK_BITS": self.banks, "ROW_BITS": self.rows, "COLUMN_BITS": self.columns}
        return {"WIDTH": self.width} | {name: count.bit_length() - 1 for name, count in counts.items()}

    def controller_parameters(self, clock_hz: int) -> dict[str, int]:
        """Those of `dfe_sdram`. They hold at any lower rate too."""
        cycles = {name: math.ceil(ns * clock_hz / 1e9) for name, ns in _DELAYS_NS.items()}
        cycles["T_WR"] = max(cycles["T_WR"], _MIN_WRITE_RECOVERY)
        cycles["T_RAS"] = max(cycles["T_RAS"], math.ceil(_ROW_CYCLE_NS * clock_hz / 1e9) - cycles["T_RP"])
        return self.geometry | {"BYTE_MASKS": int(self.byte_masks)} | cycles

    def refresh_step(self, length_s: float, min_clock_hz: int) -> int:
        """The `STEP` of a `dfe_interval_timer` that times refreshes, and whose `length` lasts that long."""
        interval_s = _REFRESH_MARGIN * _RETENTION_S / max(self.rows, _MIN_REFRESHES)
        return math.ceil(_TIMER_SCALE * length_s / (interval_s - _TIMER_CYCLES / min_clock_hz))


Memory = Sdram | Spram
