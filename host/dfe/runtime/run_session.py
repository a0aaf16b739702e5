"""A session that has all of its input from the start, and ends by itself."""

from functools import partial

from dfe.data import BeatBlock, OutputDecoder
from dfe.runtime.completion import StallReason
from dfe.runtime.output_limit import OutputLimit
from dfe.runtime.request import RunRequest
from dfe.runtime.result import Result
from dfe.runtime.session import SlotSession
from dfe.runtime.session_result import result_of, with_buffers
from dfe.runtime.slot_registers import SlotLocation

_START_CYCLES = 512
"""About what set-up and the last packet add to a run."""


class RunSession(SlotSession):
    """The session of one run, which has all of its input from the start and ends by itself."""

    def __init__(self, request: RunRequest, place: SlotLocation) -> None:
        super().__init__(request, place)
        self.result: Result | None = None
        for channel, source in zip(self.in_channels, request.sources, strict=True):
            channel.queue(source)
        for stream in request.kernel.interface.outputs:
            path = request.outputs.get(stream.name)
            self.decoders.append(
                OutputDecoder(
                    request.format(stream), is_2d=request.is_2d, path=path, gate=request.commit_gate
                )
            )
        self.frames_in = max((source.frames for source in request.main_sources), default=None)
        self._is_held_at_counts = bool(self.out_channels) and len(request.counts) == len(self.out_channels)
        beats = [] if self._is_held_at_counts else [channel.beats for channel in self.in_channels]
        self._min_cycles = request.end.cycles or max([*beats, *request.counts.values()], default=0)
        self._output_limit = OutputLimit()

    @property
    def exchange_cycles(self) -> int:
        """Up to the earliest that the run could end; past that, an eighth of the time that it is late."""
        if self._looks_done():
            return 0
        left = self._min_cycles + _START_CYCLES - self.age_cycles
        return max(left, -left // 8)

    def _deliver(self, output: int, piece: BeatBlock) -> None:
        self.decoders[output].add(piece)

    def _looks_done(self) -> bool:
        if self.request.timeout_s and self.age_cycles >= self.request.timeout_s * self.place.clock_hz:
            return True
        return self._is_expected_done()

    def _is_expected_done(self) -> bool:
        """Whether the host has all that it expects, and has sent all that the kernel will take."""
        return self.has_expected and (
            self._is_held_at_counts or all(channel.is_drained for channel in self.in_channels)
        )

    def _end(self, result: Result) -> None:
        self.result, self.is_over = with_buffers(self, result), True

    def _review(self) -> None:
        verdict = self.verdict()
        if isinstance(verdict, StallReason):
            raise self.stalled(verdict)
        if verdict:
            self.conclude(partial(self._end, result_of(self, verdict)))
        else:
            self.resume()
            self.check_timeout()
            self._output_limit.check(self)
