"""Decides when a run's registers are read, so that this is the same cycle of the kernel on every board."""

from collections.abc import Hashable, Mapping
from typing import Literal

from dfe.runtime import completion
from dfe.runtime.completion import SlotStatus, StallReason
from dfe.runtime.second_grace import is_second_grace_due

AFTER_RISE_CYCLES = 64
"""How long a kernel without streams goes on after `until`, before it is read."""

ReadStep = Literal["read", "read again", "early", "changed"]


class FinalReads:
    """The reads at a run's end, which are made while the slot holds or pauses the kernel.

    Silicon cannot tell at a pause whether more will come. So it is read there, and must then stay as it is:
    after the silence that its end takes there, its registers are read again, and must be the same.
    """

    def __init__(self, has_outputs: bool) -> None:
        self._has_outputs = has_outputs
        self.is_made = False
        self.is_provisional = False
        """Whether they were made before the run was known to have ended, and are still to be repeated."""
        self._first_values: Mapping[int, int] | None = None
        self._read_at: Hashable = None
        self._passed_at: Hashable = None

    @property
    def is_repeated(self) -> bool:
        """Whether the second reads have been asked for, which ends the run."""
        return self._first_values is not None

    def step(
        self, status: SlotStatus, beats: Hashable, results: Hashable, values: Mapping[int, int]
    ) -> ReadStep | None:
        """Whether to read now, or whether the run has turned out to go on past the pause that was its end.

        `values` are the latest that were read.
        """
        if self.is_repeated:
            return None if status.is_bus_pending or values == self._first_values else "changed"
        if self.is_made and (beats, results) != self._read_at:
            return "early"
        if status.is_bus_pending:
            return None
        verdict = completion.judge(status)
        has_ended = bool(verdict) and not isinstance(verdict, StallReason)
        if self.is_provisional and has_ended:
            self.is_provisional, self._first_values = False, dict(values)
            return "read again"
        if self.is_made or not status.is_steady:
            return None
        progress = beats, status.has_risen
        if not (status.is_held or status.is_paused):
            return "early" if has_ended and progress == self._passed_at else None
        if has_ended or (not status.is_observed and _may_have_ended(status)):
            self.is_made, self._read_at = True, (beats, results)
            self.is_provisional = not has_ended or is_second_grace_due(status)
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
