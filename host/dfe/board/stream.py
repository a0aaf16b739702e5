"""FIFO channels to a running kernel, for data that has no end."""

from collections.abc import Callable
from typing import Any, Self

from numpy.typing import NDArray

from dfe.data import BeatBlock, OutputDecoder
from dfe.errors import InputError, RunError, unknown_name
from dfe.fork_safety import OwningProcess
from dfe.protocol.registers import DEMAND_BITS, GRACE_CYCLES
from dfe.runtime.completion import StallReason, why_still
from dfe.runtime.endpoints.stream import InputChannel, WhenEmpty
from dfe.runtime.output_limit import OutputLimit
from dfe.runtime.request import RunRequest
from dfe.runtime.result import Ending, Result, issue_warnings
from dfe.runtime.result_warnings import request_warnings
from dfe.runtime.session import SlotSession
from dfe.runtime.slot_registers import SlotLocation
from dfe.runtime.value_checks import whole
from dfe.transport import Buffer

BACKLOG_BYTES = 32 << 20
"""Unsent input beyond which `write` waits, and unread output beyond which the kernel is held back."""
_MAX_DEMAND_BEATS = 1 << DEMAND_BITS - 2
"""A longer read is demanded in steps, so that the slot's narrow comparison holds."""


class StreamSession(SlotSession):
    """A session that is fed and read by its `Stream`.

    Its kernel is stopped between writes. A read lets it go on until the beat that completes that read, so
    the cycles that it has without input depend only on the calls, and not on when they come. A read that
    fails leaves it where its slot pauses it. An input without `valid` has no more writes after such cycles.
    """

    def __init__(self, request: RunRequest, place: SlotLocation) -> None:
        if request.end.cycles and request.kernel.interface.inputs:
            raise InputError(
                "a stream's cycles depend on when it is written to. Leave out cycles, or use run"
            )
        super().__init__(request, place)
        self.wanted = [0] * len(self.out_channels)
        """Elements that a `read` is waiting for, which the backlog's limit must not keep from it."""
        self.waiting_since = 0
        self.is_finishing = False
        """Whether all of its input has been written."""
        self.is_writing = False
        """Whether a `write` is waiting for the backlog to shrink."""
        self._is_restart_due = self._is_left_paused = False
        self._has_resumed = False
        """Whether the kernel has been let go on from a pause in the present silence."""
        self._frames_written = 0
        self._gapped: list[InputChannel] = []
        """The inputs without `valid` that the kernel has been let go on without."""
        self._overruns: list[Callable[[], bool]] = []
        """For each wait that failed in a cycle that depends on the board, whether it has since been met."""
        self._demands = [0] * len(self.out_channels)
        """The beats that the slot was last asked for."""
        self._empty_beats = [0] * len(self.out_channels)
        self._spare_beats = [0] * len(self.out_channels)
        """The empty beats that the present wait has found."""

    def queue(self, request: RunRequest, ends_frames: bool) -> None:
        """Adds the inputs of one write to those that wait to be sent."""
        self._check_follows(request)
        if self.decoders:
            self.request = self.request.followed_by(request)
            for stream, decoder in zip(request.kernel.interface.outputs, self.decoders, strict=True):
                decoder.make_signed(self.request.format(stream))
        else:
            self.request = request
        self._frames_written += max((source.frames for source in request.sources), default=0) * ends_frames
        self.frames_in = self._frames_written if ends_frames else None
        for channel, source in zip(self.in_channels, request.sources, strict=True):
            channel.queue(source, ends_frames=ends_frames)
        self.open_decoders()
        self.mark_activity()

    def _check_follows(self, request: RunRequest) -> None:
        """Raises `InputError` if the kernel would get this after cycles that could change its results."""
        for channel, source in zip(self.in_channels, request.sources, strict=True):
            if channel in self._gapped and source.beats:
                latency = max((channel.stream.latency or 0 for channel in self.out_channels), default=0)
                unread = f"the last {latency:,} beats" if latency else "what is still inside the kernel"
                raise InputError(
                    f"input {channel.stream.name} has no valid, and got zeros while an earlier call "
                    f"emptied the kernel, so it can take no more. Leave {unread} unread until the next "
                    "write or finish. If zeros between writes do no harm, write them yourself"
                )
        if not all(is_met() for is_met in self._overruns):
            raise InputError(
                "an earlier call failed, and left the kernel running for a time that depends on the board. "
                "To write after such a failure, open the stream with an idle that ends before any timeout"
            )

    @property
    def warnings(self) -> list[str]:
        """Those about what it has been given."""
        return request_warnings(self.request)

    def open_decoders(self) -> None:
        """Put off until needed, because the first write decides the outputs' dtypes."""
        if not self.decoders:
            formats = (self.request.format(channel.stream) for channel in self.out_channels)
            self.decoders = [OutputDecoder(format, is_2d=False) for format in formats]

    @property
    def is_backed_up(self) -> bool:
        """Whether so much input is unsent that a write must wait."""
        return sum(channel.unsent_bytes for channel in self.in_channels) > BACKLOG_BYTES

    @property
    def is_held_back(self) -> bool:
        """Whether unread output keeps the kernel from going on."""
        return not all(map(self._has_room, range(len(self.out_channels))))

    @property
    def is_still(self) -> bool:
        """Whether nothing is on its way. A wait fails no sooner than the slot pauses the kernel."""
        status = self.status
        if not status or status.silence_cycles < 0:
            return False
        return self._is_stopped or self._has_resumed

    @property
    def _is_stopped(self) -> bool:
        """Whether the kernel has no clock, so that it is in the same cycle on every board."""
        return bool(self.status and (self.status.is_paused or self.status.is_held or self._is_kept_waiting))

    @property
    def _is_kept_waiting(self) -> bool:
        return super()._is_kept_waiting or self.lacks_input

    @property
    def lacks_input(self) -> bool:
        """Whether the kernel is stopped, because only more input can give what a read waits for."""
        return bool(self._empty_inputs_without_valid) and not self._is_gap_of_use

    @property
    def _empty_inputs_without_valid(self) -> list[InputChannel]:
        """The inputs without `valid` that the kernel is stopped for, with all that was written taken."""
        stopping = (
            channel
            for channel in self.in_channels
            if not channel.stream.valid and channel.when_empty == "stop"
        )
        return [
            channel for channel in stopping if channel.flag("waits") and channel.stats.beats == channel.beats
        ]

    @property
    def _is_gap_of_use(self) -> bool:
        """Whether cycles without input may end the wait. An output with a latency gives beat for beat."""
        pairs = zip(self.out_channels, self._demands, self.wanted, strict=True)
        return not any(
            n and d.stream.latency is not None and beats > self.in_channels[0].beats for d, beats, n in pairs
        )

    @property
    def cure(self) -> str:
        """For a read that the kernel will not meet."""
        can_write = self._is_stopped and not self._gapped
        return "Write more first." if can_write else "Read less, or write more before that read."

    @property
    def awaited(self) -> int:
        """What has come so far of the outputs that are being read."""
        pairs = zip(self.decoders, self.wanted, strict=False)
        return sum(decoder.available for decoder, wanted in pairs if wanted)

    @property
    def exchange_cycles(self) -> int:
        return (self.age_cycles - self.waiting_since) // 8

    @property
    def has_expected(self) -> bool:
        """Until the stream is finished, more frames may be written."""
        return self.is_finishing and super().has_expected

    def summary(self, ended: Ending) -> Result:
        """The result of the run so far."""
        return self._result(ended)

    def settings(self) -> list[Buffer]:
        is_starved = (
            self.status
            and self.status.is_steady
            and any(channel.flag("waits") for channel in self.in_channels)
        )
        is_starved = is_starved and all(
            channel.when_empty == "pace" or (channel.is_drained and not channel.flag("waits"))
            for channel in self.in_channels
        )
        for output, channel in enumerate(self.out_channels if self.in_channels and self.decoders else ()):
            decoder, asked = self.decoders[output], self._demands[output]
            missing = -(-(self.wanted[output] - decoder.available) // decoder.format.lanes)
            # Beats without bytes do not arrive. Each time that they meet a demand, it is raised by more.
            if is_starved and missing > 0 and channel.stats.beats >= asked and not channel.flag("busy"):
                empty_beats = channel.stats.beats - channel.beats
                self._spare_beats[output] += empty_beats - self._empty_beats[output]
                self._empty_beats[output] = empty_beats
            more = missing + max(self._spare_beats[output] - 1, 0) if missing > 0 else 0
            beats = channel.beats + self._empty_beats[output] + min(more, _MAX_DEMAND_BEATS)
            if beats > asked if missing > 0 else beats < asked:
                self._demands[output] = beats
                self._writes.append(self.place.demand(len(self.in_channels) + output, beats))
        if self._is_restart_due:
            self._writes.append(self.place.pause_after(self._pause_cycles or GRACE_CYCLES))
        self._is_restart_due = False
        return super().settings()

    def begin_wait(self) -> None:
        """What was idle before may move now that something is wanted, so each wait has a whole silence."""
        self.waiting_since = self.age_cycles
        self._spare_beats = [0] * len(self.out_channels)
        self._is_restart_due |= self._is_left_paused or bool(self.status and self.status.is_paused)
        self._is_left_paused = self._has_resumed = False
        self.mark_activity()

    def note_failure(self) -> None:
        """Of a wait."""
        self._is_left_paused = bool(self.status and self.status.is_paused)
        if not self._is_stopped and any(channel.is_drained for channel in self.in_channels):
            reads = [
                (d, n)
                for d, n, wanted in zip(self.out_channels, self._demands, self.wanted, strict=True)
                if wanted
            ]
            self._overruns.append(lambda: any(channel.beats >= beats for channel, beats in reads))

    def resume(self) -> None:
        writes = len(self._writes)
        super().resume()
        self._has_resumed |= len(self._writes) > writes

    def _when_empty(self, channel: InputChannel) -> WhenEmpty:
        if not channel.stream.valid and self.is_finishing and channel not in self._gapped:
            self._gapped.append(channel)
        if not channel.is_drained or not (channel.stream.valid or channel in self._gapped):
            return "stop"
        return "go" if self.is_finishing or (self.is_writing and self.is_backed_up) else "pace"

    def _has_room(self, output: int) -> bool:
        if not self.decoders:
            return True
        decoder = self.decoders[output]
        return decoder.available < max(BACKLOG_BYTES // decoder.format.element.itemsize, self.wanted[output])

    def _deliver(self, output: int, piece: BeatBlock) -> None:
        self.open_decoders()
        self.decoders[output].add(piece)
        self._has_resumed = False

    def _review(self) -> None:
        """Lets the kernel go on without an input that has no `valid`, once a wait cannot end otherwise.

        Only the caller that waits can tell whether silence is a fault.
        """
        is_short = any(d.available < wanted for d, wanted in zip(self.decoders, self.wanted, strict=False))
        is_waiting = is_short or (self.is_writing and self.is_backed_up)
        is_quiet = (
            self.status
            and self.status.is_steady
            and not any(channel.flag("busy") for channel in self.out_channels)
        )
        if is_waiting and is_quiet and self._is_gap_of_use:
            self._gapped += [
                channel for channel in self._empty_inputs_without_valid if channel not in self._gapped
            ]


class Stream:
    """A running kernel's FIFO channels, from `Board.stream`. It keeps its state between writes."""

    def __init__(self, session: StreamSession, wait: Callable[[Callable[[], bool]], None]) -> None:
        self._session = session
        self._board_wait = wait
        self._owner = OwningProcess("stream")

    def write(self, *inputs: object, last: bool = True) -> None:
        """Queues data for the kernel.

        Args:
            inputs: An array, list, bytes or file for each input stream. Each is a frame, or its rows are.
            last: Whether the frame ends here. If not, the next write continues it.
        """
        session = self._session
        request = session.request.with_inputs(inputs, copy=True)

        def queue() -> bool:
            if session.is_backed_up:
                return False
            session.queue(request, last)
            return True

        session.is_writing = True
        try:
            self._wait(queue, "takes no more input")
        finally:
            session.is_writing = False

    def read(self, count: int, stream: str | None = None) -> NDArray[Any]:
        """Waits for output, and returns it.

        Args:
            count: How many elements.
            stream: The name of the output. By default the first.
        """
        session = self._session
        count = whole("count", count, 0, 1 << 40)
        names = [channel.stream.name for channel in session.out_channels]
        name = stream or next(iter(names), "")
        if name not in names:
            raise InputError(unknown_name("output stream", name, names))
        output = names.index(name)
        taken: list[NDArray[Any]] = []

        def take() -> bool:
            session.open_decoders()
            if session.decoders[output].available >= count:
                taken.append(session.decoders[output].take(count))
            return bool(taken)

        session.wanted[output] = count
        try:
            self._wait(take, f"has not given the {count:,} elements of {name} that are awaited")
        finally:
            session.wanted[output] = 0
        return taken[0]

    def finish(self) -> Result:
        """Waits until the run ends, and closes. Returns unread output, the scalars and the counters."""
        session = self._session
        session.open_decoders()
        endings: list[Ending] = []

        def has_ended() -> bool:
            verdict = session.verdict()
            if verdict and not isinstance(verdict, StallReason) and not session.is_held_back:
                endings.append(verdict)
            return bool(endings)

        session.is_finishing = True
        try:
            self._wait(has_ended, "cannot finish")
        finally:
            session.is_finishing = False
        try:
            result = session.summary(endings[0])
        finally:
            self._release()
        return result._warned()

    def close(self) -> None:
        """Frees the slot. What is unsent or unread is dropped. Issues the warnings about its input."""
        was_open = not self._session.is_over
        self._release()
        if was_open and self._owner.is_here:
            issue_warnings(self._session.warnings)

    def _release(self) -> None:
        self._session.is_over = True
        if self._owner.is_here:
            self._board_wait(lambda: True)  # lets the board complete a waveform

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _wait(self, is_met: Callable[[], bool], what: str) -> None:
        session, output_limit = self._session, OutputLimit()
        session.begin_wait()

        def check() -> bool:
            if session.is_over:
                raise session.error or InputError("this stream is closed")
            if is_met():
                return True
            if session.status and session.is_still and (verdict := session.verdict()):
                if session.is_held_back:
                    raise session.stopped(
                        f"{what}: its unread output holds it back", "Read its outputs first."
                    )
                if session.lacks_input:
                    raise session.stopped(f"{what}: it has had too little input", session.cure)
                if isinstance(verdict, StallReason) and (
                    session.is_finishing or verdict.kind in ("hang", "restless")
                ):
                    raise session.stopped(f"{what}: it {verdict.what}", verdict.cure)
                raise session.stopped(f"{what}: {why_still(session.status)}", session.cure)
            session.resume()
            session.check_timeout(session.waiting_since)
            output_limit.check(session, session.awaited)
            return False

        try:
            self._board_wait(check)
        except RunError:
            session.note_failure()
            raise
