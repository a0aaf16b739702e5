"""Decides when a run's registers are read, so that this is the same cycle of the kernel on every board."""

from collections.abc import Hashable
from typing import Literal

from dfe.runtime import completion
from dfe.runtime.completion import SlotStatus, StallReason

AFTER_RISE_CYCLES = 64
"""How long a kernel without streams goes on after `until`, before it is read."""


class FinalReads:
    """The reads at a run's end, which are made while the slot holds or pauses the kernel.

    Silicon cannot tell at a pause whether more will come. So it is read there, and must then stay as it is.
    """

    def __init__(self, has_outputs: bool) -> None:
        self._has_outputs = has_outputs
        self.is_made = False
        self._read_at: Hashable = None
        self._passed_at: Hashable = None

    def step(self, status: SlotStatus, beats: Hashable, results: Hashable) -> Literal["read", "early"] | None:
        """Whether to read now, or whether the run has turned out to go on past the pause that was its end."""
        if self.is_made:
            return "early" if (beats, results) != self._read_at else None
        if status.is_bus_pending or not status.is_steady:
            return None
        verdict = completion.judge(status)
        has_ended = bool(verdict) and not isinstance(verdict, StallReason)
        progress = beats, status.has_risen
        if not (status.is_held or status.is_paused):
            return "early" if has_ended and progress == self._passed_at else None
        if has_ended or (not status.is_observed and _may_have_ended(status)):
            self.is_made, self._read_at = True, (beats, results)
            return "read"
        if status.silence_cycles >= 0:
            # With no beat to come, no later pause can be its end.
            if not self._has_outputs and status.is_paused and _may_have_ended(status):
                return "early"
            self._passed_at = progress
        return None


def _may_have_ended(status: SlotStatus) -> bool:
    has_waited = not status.end.until or status.is_high or status.has_risen
    return status.is_taken and status.is_delivered and has_waited and not status.is_short
