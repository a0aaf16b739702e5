"""The host's end of a kernel's scalar inputs and results, which are registers of its slot."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

from dfe.kernel.interface import KernelInterface
from dfe.kernel.port import KernelPort
from dfe.protocol.registers import CAPTURE, RESULTS_ADDRESS, SCALARS_ADDRESS, SlotRegisterMap
from dfe.runtime.request import RunRequest


class ScalarRegisters:
    """Says which registers set a run's scalars, and keeps its results as they were last polled."""

    def __init__(self, interface: KernelInterface) -> None:
        self._interface = interface
        words = sum(port.words for port in interface.polled) + len(interface.error_counters)
        self.polled_words = {RESULTS_ADDRESS: words} if words else {}
        """How many registers to read, by address."""
        self.result_words: Sequence[int] = ()
        """Without the counts of pulses."""
        self.pulses: dict[str, int] = {}
        starts = itertools.accumulate((port.words for port in interface.polled), initial=0)
        pulsed = interface.pulsed
        self._pulsed = {
            p.name: start for p, start in zip(interface.polled, starts, strict=False) if p in pulsed
        }
        """The word of each result whose pulses are counted."""
        self.result_cycle = 0
        """That of the awaited result's rise, or without outputs of a last change."""
        self.has_changed = False
        """Whether that cycle has moved between the last two polls."""

    def writes(
        self, request: RunRequest, pauses_at_idle: bool, *, is_live: bool = False
    ) -> dict[int, list[int]]:
        """The values to write, by address. With `is_live`, polls give the results as they are."""
        words = [
            request.scalars.get(scalar.port.name, scalar.default) >> 32 * word & 0xFFFF_FFFF
            for scalar in self._interface.wired_scalars
            for word in range(scalar.port.words)
        ]
        end, ports = request.end, self._interface.polled
        before = itertools.takewhile(lambda port: port.name != end.until, ports) if end.until else ()
        # When a run ends at a time that the caller chose, its results are those of that time.
        follows = bool(ports and (end.cycles or (end.idle_cycles and pauses_at_idle)))
        capture = CAPTURE.pack(
            word=sum(port.words for port in before), awaits=bool(end.until), follows=follows, live=is_live
        )
        writes = {
            SCALARS_ADDRESS: words,
            SlotRegisterMap.CAPTURE: [capture] if capture or (ports and request.is_open) else [],
        }
        return {address: values for address, values in writes.items() if values}

    def update(self, replies: Mapping[int, Sequence[int]]) -> None:
        """Takes the replies to a poll, by address."""
        words, cycle = list(replies.get(RESULTS_ADDRESS, ())), replies[0][SlotRegisterMap.CAPTURE]
        self.pulses = {name: words[word] >> 1 for name, word in self._pulsed.items()}
        for word in self._pulsed.values():
            words[word] &= 1
        for flag in reversed(self._interface.error_counters if words else ()):
            self.pulses[flag.port.name] = words.pop() >> 1
        self.result_words = words
        self.has_changed, self.result_cycle = cycle != self.result_cycle, cycle

    def fault(self, *, is_at_rest: bool) -> str | None:
        """What is wrong, if the flag of a fault is high."""
        faults = self._interface.faults
        flags = zip(faults, self.result_words[len(self.result_words) - len(faults) :], strict=False)
        return next((one.problem for one, flag in flags if flag and (is_at_rest or not one.is_at_rest)), None)

    @property
    def is_idle(self) -> bool:
        """Whether a wrapper says that its core will give nothing more unless it gets input."""
        interface = self._interface
        return bool(interface.idle and self.result_words[-1 - len(interface.faults)])

    @property
    def results(self) -> dict[str, int]:
        """Those that are ports."""
        words = iter(self.result_words)
        return {port.name: value_of(port, words) for port in self._interface.wired_results}


def value_of(port: KernelPort, words: Iterator[int]) -> int:
    """The number in the next words, which are the port's, lowest first."""
    value = sum(next(words) << 32 * word for word in range(port.words)) % (1 << port.width)
    return value - (1 << port.width) if port.signed and value >> port.width - 1 else value
