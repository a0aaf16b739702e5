"""On a board that cannot see a kernel settle, tells results that rest from results that count on."""

from collections.abc import Mapping, Sequence
from typing import Literal

from dfe.protocol.registers import GRACE_CYCLES
from dfe.runtime.completion import SlotStatus, is_past_grace

SECOND_GRACE_CYCLES = GRACE_CYCLES * 2 // 3
"""No power of two, which the period of a counter's bit would divide."""


def is_second_grace_due(status: SlotStatus) -> bool:
    """Whether a kernel that cannot be seen has been stopped after its frames, and may not have been done."""
    return is_past_grace(status) and not (status.is_observed or status.is_settled or status.has_risen)


class SecondGrace:
    """A second wait after a run's grace, in which its results must not change.

    The emulator reads a result that never rests as of the run's last cycle, and silicon cannot.
    """

    def __init__(self) -> None:
        self._shown: Sequence[int] | None = None
        self._pulses: Mapping[str, int] = {}

    def restless(self, pulses: Mapping[str, int]) -> list[str]:
        """The one-bit results that have pulsed during this wait, and so have no count as of the run's end."""
        return [name for name, cycles in self._pulses.items() if pulses[name] != cycles]

    def step(
        self, status: SlotStatus, shown: Sequence[int], pulses: Mapping[str, int]
    ) -> Literal["start", "changed"] | None:
        """`shown` are the words of the results."""
        if not is_second_grace_due(status):
            return None
        if self._shown is None:
            self._shown, self._pulses = shown, pulses
            return "start"
        return "changed" if shown != self._shown else None
