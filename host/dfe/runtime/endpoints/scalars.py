"""The host's end of a kernel's scalar inputs and results, which are registers of its slot."""

import itertools
from collections.abc import Mapping, Sequence

from dfe.kernel.interface import KernelInterface
from dfe.protocol.registers import CAPTURE, RESULTS_ADDRESS, SCALARS_ADDRESS, SlotRegisterMap
from dfe.runtime.request import RunRequest


class ScalarRegisters:
    """Says which registers set a run's scalars, and keeps its results as they were last polled."""

    def __init__(self, interface: KernelInterface) -> None:
        self._interface = interface
        words = sum(port.words for port in interface.polled)
        self.polled_words = {RESULTS_ADDRESS: words} if words else {}
        """How many registers to read, by address."""
        self.result_words: Sequence[int] = ()
        self.result_cycle = 0
        """That of the awaited result's rise, or without outputs of a last change."""
        self.has_changed = False
        """Whether that cycle has moved between the last two polls."""

    def writes(self, request: RunRequest, pauses_at_idle: bool) -> dict[int, list[int]]:
        """The values to write before a run, by address."""
        words = [
            request.scalars.get(scalar.port.name, scalar.default) >> 32 * word & 0xFFFF_FFFF
            for scalar in self._interface.scalars
            for word in range(scalar.port.words)
        ]
        end, ports = request.end, self._interface.polled
        before = itertools.takewhile(lambda port: port.name != end.until, ports) if end.until else ()
        # When a run ends at a time that the caller chose, its results are those of that time.
        follows = bool(ports and (end.cycles or (end.idle_cycles and pauses_at_idle)))
        capture = CAPTURE.pack(
            word=sum(port.words for port in before), awaits=bool(end.until), follows=follows
        )
        writes = {SCALARS_ADDRESS: words, SlotRegisterMap.CAPTURE: [capture] if capture else []}
        return {address: values for address, values in writes.items() if values}

    def update(self, replies: Mapping[int, Sequence[int]]) -> None:
        """Takes the replies to a poll, by address."""
        self.result_words, cycle = replies.get(RESULTS_ADDRESS, ()), replies[0][SlotRegisterMap.CAPTURE]
        self.has_changed, self.result_cycle = cycle != self.result_cycle, cycle

    def fault(self, *, is_at_rest: bool) -> str | None:
        """What is wrong, if the flag of a fault is high."""
        faults = self._interface.faults
        flags = zip(faults, self.result_words[len(self.result_words) - len(faults) :], strict=False)
        return next((one.problem for one, flag in flags if flag and (is_at_rest or not one.is_at_rest)), None)

    @property
    def results(self) -> dict[str, int]:
        words, values = iter(self.result_words), {}
        for port in self._interface.results:
            value = sum(next(words) << 32 * word for word in range(port.words))
            is_negative = port.signed and value >> port.width - 1
            values[port.name] = value - (1 << port.width) if is_negative else value
        return values
