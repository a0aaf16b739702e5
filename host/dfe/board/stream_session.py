"""The session that serves an open stream."""

from collections.abc import Callable, Collection

from dfe.data import BeatBlock, OutputDecoder
from dfe.errors import InputError
from dfe.protocol.registers import DEMAND_BITS, GRACE_CYCLES
from dfe.runtime.completion import SlotStatus
from dfe.runtime.endpoints.stream import InputChannel, WhenEmpty
from dfe.runtime.flag_warnings import pulse_warnings, sideband_warnings
from dfe.runtime.request import RunRequest
from dfe.runtime.result import Ending, Result
from dfe.runtime.result_warnings import request_warnings
from dfe.runtime.session import MIN_IDLE_CYCLES, SlotSession
from dfe.runtime.session_result import result_of
from dfe.runtime.slot_registers import SlotLocation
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
        for log in filter(None, (channel.sidebands for channel in self.out_channels)):
            log.notes_sizes = True
        self.wanted = [0] * len(self.out_channels)
        """Elements that a `read` is waiting for, which the backlog's limit must not keep from it."""
        self.waiting_since = 0
        self.is_finishing = False
        """Whether all of its input has been written."""
        self.is_writing = False
        """Whether a `write` is waiting for the backlog to shrink."""
        self._is_restart_due = self._is_left_paused = self._watches_registers = False
        self._has_resumed = False
        """Whether the kernel has been let go on from a pause in the present silence."""
        self._frames_written = [0] * len(self.in_channels)
        self._unwritten = {channel.stream.name for channel in self.in_channels}
        self.is_settling = False
        """Whether the kernel is to go on without input, until its slot pauses it."""
        self.is_watched = False
        """Whether a call is waiting for the kernel to be stopped."""
        self._early_writes: list[Buffer] = []
        """Those that must reach the slot before anything lets the kernel go on."""
        interface = request.kernel.interface
        has_registers = bool(interface.bus or interface.scalars or interface.results) and not request.library
        has_state = has_registers or bool(interface.memory)
        self.is_paced = has_state and bool(self.out_channels) and not (self.in_channels or request.end.cycles)
        """Whether it is a source that goes no further than it is read, so that its state can be used."""
        self._was_paced = self.is_paced
        self._gapped: list[InputChannel] = []
        """The inputs without `valid` that the kernel has been let go on without."""
        self._overruns: list[Callable[[], bool]] = []
        """For each wait that failed in a cycle that depends on the board, whether it has since been met."""
        self._demands = [0] * len(self.out_channels)
        """The beats that the slot was last asked for."""
        self._empty_beats = [0] * len(self.out_channels)
        self._spare_beats = [0] * len(self.out_channels)
        """The empty beats that the present wait has found."""

    def setup_packets(self) -> list[Buffer]:
        *packets, start = super().setup_packets()
        if self.is_paced:
            packets.append(self.place.pacing(True))
        if not (self.channels or self.request.end.cycles):
            packets.append(self.place.pause_after(self.settling_cycles))
        return [*packets, start]

    def queue(self, request: RunRequest, ends_frames: bool, absent: Collection[str] = ()) -> None:
        """Adds the inputs of one write to those that wait to be sent. Those that are `absent` are empty."""
        self._check_follows(request)
        given = {n: source for n, source in enumerate(request.sources) if source.stream.name not in absent}
        firsts = {n: source for n, source in given.items() if source.stream.name in self._unwritten}
        if not self.decoders:
            self.request = request
        else:
            if 0 in firsts and self.request.sources and not any(c.words for c in self.out_channels):
                self.decoders = []
            self.adopt(self.request.with_first_inputs(firsts).followed_by(request, absent))
        self._unwritten &= set(absent)
        for number, source in given.items():
            self._frames_written[number] += source.frames * ends_frames
            self.in_channels[number].queue(source, ends_frames=ends_frames)
        self.frames_in = max(self._frames_written, default=0) if ends_frames else None
        self.open_decoders()
        self.mark_activity()

    def adopt(self, request: RunRequest) -> None:
        """Takes its request with more inputs or other scalars, which may make the outputs signed."""
        self.request = request
        for stream, decoder in zip(request.kernel.interface.outputs, self.decoders, strict=False):
            decoder.make_signed(request.format(stream))

    @property
    def settling_cycles(self) -> int:
        """The silence that a kernel is given before its scalars or registers are used."""
        return self._pause_cycles or MIN_IDLE_CYCLES + self.slack_cycles

    @property
    def is_halted(self) -> bool:
        """Whether the latest poll found the kernel stopped, in a cycle that it cannot leave by itself."""
        status = self.status
        if not status or not status.is_steady or status.is_bus_pending or self._was_active_since_poll:
            return False
        if self._is_write_pending:
            return False
        is_dry = any(
            channel.flag("waits") and channel.stats.beats == channel.beats and channel.when_empty != "go"
            for channel in self.in_channels
        )
        is_unwanted = self.is_paced and self.out_channels[0].flag("waits")
        is_unwanted = is_unwanted and not any(channel.flag("busy") for channel in self.out_channels)
        return status.is_paused or status.is_held or is_dry or is_unwanted

    def begin_halt(self) -> None:
        """Has the present silence pause the kernel, even if an earlier wait has let it go on."""
        self._writes.append(self.place.pausing(True))
        self.waiting_since = self.age_cycles

    def begin_silence(self, cycles: int) -> None:
        """Has a halted kernel go on, until it has been silent for so long."""
        self._early_writes.append(self.place.pause_after(cycles))
        self.is_settling, self._is_left_paused, self._is_restart_due = True, True, False

    def watch_registers(self, is_on: bool) -> None:
        """Sets whether the emulator watches the state behind the registers too. For a halted kernel."""
        if self.bus and not self._last_reads and is_on != self._watches_registers:
            self._watches_registers = is_on
            self._early_writes.append(self.place.bus_setting(configures=False, is_read=is_on))

    def give_zeros(self) -> bool:
        """Lets the kernel go on without its inputs that have no `valid`. Returns whether that is new."""
        new = [
            channel for channel in self.in_channels if not (channel.stream.valid or channel in self._gapped)
        ]
        self._gapped += new
        return bool(new)

    def write_scalars(self, *, is_live: bool = False) -> None:
        """Brings the slot's scalars up to date with the request."""
        self._writes += self.place.writes(self.scalars.writes(self.request, True, is_live=is_live))

    @property
    def is_unread(self) -> bool:
        return self.is_finishing and super().is_unread

    def _read_when_due(self, status: SlotStatus) -> None:
        if self.is_finishing:
            super()._read_when_due(status)

    def _looks_done(self) -> bool:
        return self.is_watched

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
        self.check_is_in_step()

    @property
    def is_in_step(self) -> bool:
        """Whether the kernel has had as many cycles as it would on any board."""
        return all(is_met() for is_met in self._overruns)

    def check_is_in_step(self) -> None:
        """Raises `InputError` unless it `is_in_step`."""
        if not self.is_in_step:
            raise InputError(
                "an earlier call failed, and left the kernel running for a time that depends on the board. "
                "To write after such a failure, open the stream with an idle that ends before any timeout"
            )

    @property
    def warnings(self) -> list[str]:
        """Those about what it has been given, and the flags that it has been seen to raise."""
        flags = [text for channel in self.out_channels for text in sideband_warnings(self.request, channel)]
        results = self.scalars.results if self.scalars.result_words else {}
        errors = pulse_warnings(self.request.kernel.interface, self.scalars.pulses, results)
        return [*flags, *errors, *request_warnings(self.request)]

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
        return result_of(self, ended)

    def settings(self) -> list[Buffer]:
        is_starved = (
            self.status
            and self.status.is_steady
            and any(channel.flag("waits") for channel in self.in_channels or self.out_channels)
        )
        is_starved = is_starved and all(
            channel.when_empty == "pace" or (channel.is_drained and not channel.flag("waits"))
            for channel in self.in_channels
        )
        for output, channel in enumerate(
            self.out_channels if (self.in_channels or self.is_paced) and self.decoders else ()
        ):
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
        if (is_paced := self.is_paced and not self.is_finishing) != self._was_paced:
            self._was_paced = is_paced
            self._writes.append(self.place.pacing(is_paced))
        early, self._early_writes = self._early_writes, []
        if early:
            self.mark_activity()
        return [*early, *super().settings()]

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
        return (
            "go"
            if self.is_finishing or self.is_settling or (self.is_writing and self.is_backed_up)
            else "pace"
        )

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
