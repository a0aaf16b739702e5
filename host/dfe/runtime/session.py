"""One use of one slot, from its reset to its release. No I/O: packets come in, and packets go out."""

import math
from abc import abstractmethod
from collections.abc import Callable, Collection

import numpy as np
from numpy.typing import NDArray

from dfe.data import OutputDecoder
from dfe.errors import RunError
from dfe.protocol import registers
from dfe.protocol.packet import REGISTER_HEADER, PacketKind
from dfe.protocol.register_bus import BUS_ADDRESS
from dfe.protocol.registers import BLOCK_WORDS, GRACE_CYCLES, MAX_COUNT, STATE, SlotRegisterMap
from dfe.protocol.sideband_pairs import SidebandPairs
from dfe.runtime import completion
from dfe.runtime.bus_accesses import repeatable_reads
from dfe.runtime.completion import MAX_SILENCE_CYCLES, SlotStatus, StallReason
from dfe.runtime.endpoints.stream import extended
from dfe.runtime.final_reads import AFTER_RISE_CYCLES, FinalReads
from dfe.runtime.request import RunRequest
from dfe.runtime.result import Ending
from dfe.runtime.second_grace import SECOND_GRACE_CYCLES, SecondGrace
from dfe.runtime.slot_endpoints import SlotEndpoints
from dfe.runtime.slot_registers import SlotLocation, counts_from_reset
from dfe.transport import Buffer

MIN_IDLE_CYCLES = 4096
"""A shorter `idle` waits this long, so that it does not cut off the tail of a pipeline."""
_CAPTURE_CYCLES = 4
"""Within so many cycles after a beat, a slot has captured the results that follow from it."""


class SlotSession(SlotEndpoints):
    """The host's side of one use of a slot. It sets the slot up, polls it, and judges what it finds."""

    pauses_at_idle = True
    """Whether the slot counts the silence that `idle` names. If not, the host sees it when it polls."""

    def __init__(self, request: RunRequest, place: SlotLocation) -> None:
        super().__init__(request, place)
        self._last_reads, self._final_reads = request.last_reads, FinalReads(bool(self.out_channels))
        self.decoders: list[OutputDecoder] = []
        self.polls = 0
        """Those that have been answered."""
        self.age_cycles = 0
        self.cycles = 0
        self.quiet_cycles = 0
        self.frames_in: int | None = None
        """How many frames each output is expected to give, if that is known."""
        self.status: SlotStatus | None = None
        """The latest, unless something has moved since."""
        self.is_seen_to_rest = False
        """Whether the emulator's observer had found the kernel settled at the latest poll."""
        timeout_cycles = round((request.timeout_s or 0) * place.clock_hz)
        self.limit_cycles = min(max(MAX_SILENCE_CYCLES, timeout_cycles), MAX_COUNT)
        """How long it may be silent. A timeout is the caller's word that it may take longer."""
        self.error: Exception | None = None
        self._on_settled: Callable[[], None] | None = None
        """Set while it waits only for its buffers. It refers to this session, and so keeps its data."""

        # Random stalls are not the kernel's silence. A longer pause than this has a chance below 1e-27.
        longest_stall = math.ceil(64 / (1 - max(request.stall) / 256)) if any(request.stall) else 0
        self._latency_cycles = max((channel.stream.latency or 0 for channel in self.out_channels), default=0)
        self.slack_cycles = longest_stall + self._latency_cycles
        """The longest silence that is none of the kernel's doing."""
        own = {0: registers.stream_address(len(self.channels))}
        self._reply_words = (
            own
            | self.scalars.polled_words
            | ({BUS_ADDRESS: 1} if self.bus else {})
            | {address: words for one in self.buffer_outputs for address, words in one.polled_words.items()}
            | (self.windows.polled_words if self.windows else {})
            | {SlotRegisterMap.STATE: 1}
        )
        """What a poll reads, by address. STATE is read again last, to tell if the rest still holds."""
        self._replies: dict[int, list[int]] = {}
        """Of the poll that is under way, by address."""
        self._second_grace = SecondGrace()
        self._beat_cycle = 0
        self._polled_at = 0
        self._is_polling = False
        self._was_active_since_poll = False
        self.last_packet_cycle = 0
        """Its age when data or credit last came."""

    @abstractmethod
    def _review(self) -> None:
        """Decides what follows from counters that have just been read. May raise `RunError`."""

    def _looks_done(self) -> bool:
        """Whether it is worth reading the counters now."""
        return False

    def _is_complete(self, output: int) -> bool:
        """Whether an output has given its count, or else as many frames as went in."""
        channel = self.out_channels[output]
        if (count := self.request.counts.get(channel.stream.name)) is not None:
            return max(channel.beats, channel.stats.beats) >= count
        return channel.stream.has_frames and channel.frames == self.frames_in and not channel.is_mid_frame

    @property
    def has_expected(self) -> bool:
        """Whether it has outputs, and each has given all that is expected of it."""
        return bool(self.out_channels) and all(map(self._is_complete, range(len(self.out_channels))))

    def _is_poll_due(self) -> bool:
        age_cycles, pace = self.age_cycles, self.place.pace
        is_silent = age_cycles - max(self.last_packet_cycle, self._polled_at) > pace.silence_cycles
        # No packet shows the end of a run that works on memory.
        is_done = self._looks_done() or bool(self.buffers) or bool(self.bus and self.bus.looks_done)
        return is_silent or is_done or age_cycles - self._polled_at >= pace.poll_cycles

    @property
    def _pause_cycles(self) -> int | None:
        """The silence at which the slot pauses the kernel, if that is not the grace."""
        end = self.request.end
        if end.idle_cycles and self.pauses_at_idle:
            return max(end.idle_cycles + self.slack_cycles, MIN_IDLE_CYCLES)
        return None

    @property
    def exchange_cycles(self) -> int:
        """How long the board may run before it is heard again, without much of that going to waste."""
        return self.age_cycles // 8

    @property
    def _is_library_kernel_done(self) -> bool:
        """A library kernel has nothing to give after its frames, which spares a real board the wait."""
        return bool(self.request.library) and not self.request.counts and self.has_expected

    @property
    def _is_kept_waiting(self) -> bool:
        """Whether the kernel is stopped for something that the host will not send by itself."""
        return any(
            channel.flag("waits") and not self._has_room(i) for i, channel in enumerate(self.out_channels)
        )

    @property
    def _is_write_pending(self) -> bool:
        """Whether the latest poll found a write of the kernel's still waiting for the memory."""
        return bool(self.windows and self.windows.flag("pending"))

    def verdict(self) -> Ending | StallReason | None:
        """What follows from the latest poll."""
        verdict = completion.judge(self.status) if self.status else None
        return None if self.is_unread and not isinstance(verdict, StallReason) else verdict

    @property
    def is_unread(self) -> bool:
        """Whether it has registers to read at its end, and has not yet asked for them."""
        return bool(self._last_reads) and not self._final_reads.is_made

    def resume(self) -> None:
        """Has a kernel go on that its slot has paused, unless what is on its way may yet end the run."""
        if (
            (status := self.status)
            and status.is_paused
            and status.silence_cycles >= 0
            and not status.is_idle_counted
            and not status.is_bus_pending
        ):
            self._writes.append(self.place.pausing(False))

    def setup_packets(self) -> list[Buffer]:
        place, request = self.place, self.request
        limit = [place.pause_after(self._pause_cycles)] if self._pause_cycles else []
        if self._last_reads and request.end.until and not (limit or self.channels or request.end.cycles):
            limit = [place.pause_after(AFTER_RISE_CYCLES)]
        return [
            place.reset(),
            *place.settings(request, self.peers, self.scalars.writes(request, pauses_at_idle=True)),
            *limit,
            *self._credits(),
            *self._memory_setup(),
            *self._bus_setup(),
            place.start(request),
        ]

    def _bus_setup(self) -> list[Buffer]:
        if not self.bus:
            return []
        self.bus.queue(writes := self.request.first_writes)
        return [self.place.bus_setting(configures=bool(writes), is_read=bool(self._last_reads))]

    def control_packets(self) -> list[Buffer]:
        """What goes ahead of the data: credit, settings, and a request for the counters if one is due."""
        buffers = [*self._credits(), *self.settings()]
        if self._is_poll_due() and not (self._is_polling or self._on_settled or self.is_over):
            buffers.append(self.place.poll(self._reply_words))
            self._is_polling, self._polled_at, self._was_active_since_poll = True, self.age_cycles, False
        return buffers

    def mark_activity(self) -> None:
        self._was_active_since_poll = True
        self.status, self.quiet_cycles = None, 0

    def expects(self, header: int, rows: NDArray[np.uint32] | SidebandPairs) -> bool:
        if isinstance(rows, SidebandPairs) or REGISTER_HEADER.get(header, "kind") != PacketKind.WRITE:
            return super().expects(header, rows)
        reply = REGISTER_HEADER.get(header, "address"), rows.shape[1]
        return reply == list(self._reply_words.items())[len(self._replies)]

    def accept(self, header: int, rows: NDArray[np.uint32] | SidebandPairs) -> None:
        if isinstance(rows, SidebandPairs) or REGISTER_HEADER.get(header, "kind") != PacketKind.WRITE:
            self.last_packet_cycle = self.age_cycles
            super().accept(header, rows)
        else:
            self._replies[REGISTER_HEADER.get(header, "address")] = rows[-1].tolist()
            if len(self._replies) == len(self._reply_words):
                self._read_replies()

    def conclude(self, on_settled: Callable[[], None]) -> None:
        """For a run that has ended. Calls back once its buffers have their values, which may be at once."""
        self._on_settled = on_settled
        if self.buffers:
            self._writes.append(self.place.reset())
            self.buffers.collect()
        self.check_settled()

    def check_settled(self) -> None:
        if self._on_settled and not self.is_over and (not self.buffers or self.buffers.is_settled):
            on_settled, self._on_settled = self._on_settled, None
            on_settled()

    def fail(self, error: Exception) -> None:
        self.error, self.is_over, self._on_settled = error, True, None
        for decoder in self.decoders:
            decoder.discard()

    def stalled(self, reason: StallReason) -> RunError:
        """The error for a run that gets no further. A wrapper may know better why."""
        problem = self.scalars.fault(is_at_rest=True)
        return self.stopped(reason.what, f"It {problem}." if problem else reason.cure)

    def check_timeout(self, since_cycles: int = 0) -> None:
        timeout_s = self.request.timeout_s
        if timeout_s and self.age_cycles - since_cycles >= timeout_s * self.place.clock_hz:
            cycles, cure = round(timeout_s * self.place.clock_hz), "Raise timeout."
            if self.status and self.status.is_taken and not self.request.end.is_stated:
                cure += f" If it has given all that you expect: {completion.WAYS_TO_END.lower()}."
            raise self.stopped(f"timed out after {timeout_s:g} s, or {cycles:,} cycles", cure)

    @property
    def restless_pulses(self) -> Collection[str]:
        """The one-bit results that went on pulsing after the run."""
        return self._second_grace.restless(self.scalars.pulses)

    def _read_replies(self) -> None:
        replies, self._replies, self._is_polling = self._replies, {}, False
        words = replies[0]
        self.polls += 1
        self.scalars.update(replies)
        self._beat_cycle = extended(self._beat_cycle, words[SlotRegisterMap.CYCLES])
        self.cycles = max(self._beat_cycle, self.scalars.result_cycle)
        self.quiet_cycles = words[SlotRegisterMap.QUIET]
        for index, channel in enumerate(self.channels):
            channel.update(words[registers.stream_address(index) :][:BLOCK_WORDS])
        first, (last,) = words[SlotRegisterMap.STATE], replies[SlotRegisterMap.STATE]
        if self.bus:
            self.bus.update(*replies[BUS_ADDRESS])
        for output in self.buffer_outputs:
            output.update_descriptor(replies)
        if self.windows:
            self.windows.update(replies)
        self.is_seen_to_rest = bool(STATE.get(first & last, "settled"))
        self.status = self._status_of(first, last)
        self._check_faults()
        if self._final_reads.is_provisional and not self.status.is_bus_pending:
            # After the frames, the second grace is the wait between the two reads.
            self._check_results_rest(self.status)
        if self._last_reads:
            self._read_when_due(self.status)
        if self.scalars.result_words and not self.status.is_bus_pending:
            self._check_results_rest(self.status)
        self._review()

    def _read_when_due(self, status: SlotStatus) -> None:
        assert self.bus
        beats = tuple(channel.stats.beats for channel in self.channels)
        step = self._final_reads.step(status, beats, tuple(self.scalars.result_words), self.bus.values)
        if step == "read":
            self._read_registers(status)
        elif step == "read again":
            self.bus.queue(repeatable_reads(self.bus.bus, self._last_reads), is_late=True)
            self.status = status._replace(is_bus_pending=self.bus.is_pending)
        elif step == "changed":
            raise self._unrepeated()
        elif step == "early":
            raise self.stopped(
                f"was still at work after {GRACE_CYCLES:,} cycles with no beat",
                f"That is when its registers are read. {completion.WAYS_TO_END}.",
            )

    def _unrepeated(self) -> RunError:
        return self.stopped(
            f"has a register that changed after it was read, at {GRACE_CYCLES:,} cycles with no beat",
            f"This board cannot tell whether it was still at work then. {completion.WAYS_TO_END}.",
        )

    def _read_registers(self, status: SlotStatus) -> None:
        assert self.bus
        self.bus.queue(self._last_reads, is_late=True)
        self._final_reads.is_made, self.status = True, status._replace(is_bus_pending=True)

    def _check_results_rest(self, status: SlotStatus) -> None:
        step = self._second_grace.step(status, self.scalars.result_words, self.scalars.pulses)
        if step == "start":
            self._writes.append(self.place.pause_after(SECOND_GRACE_CYCLES))
            self.status = status._replace(is_paused=False, silence_cycles=-1)
        elif step == "changed":
            raise self.stopped(
                f"was still changing a result {GRACE_CYCLES:,} cycles after its last frame",
                f"A real board cannot give the results as they were at that frame. {completion.WAYS_TO_END}.",
            )

    def _status_of(self, first_state: int, last_state: int) -> SlotStatus:
        """From the slot's STATE, as read before and after the other registers."""
        request, throughout = self.request, first_state & last_state
        is_steady = not STATE.get(last_state, "moved")
        is_in_flight = (
            self._was_active_since_poll
            or any(channel.can_send for channel in self.in_channels)
            or self._is_write_pending
            or any(channel.flag("busy") and self._has_room(i) for i, channel in enumerate(self.out_channels))
        )
        # Results that `idle` ends are those of its last cycle, and a settled kernel may still count.
        is_timed = self._pause_cycles and self.scalars.result_words and not STATE.get(throughout, "risen")
        is_settled = (STATE.get(throughout, "settled") and not is_timed) or self._is_library_kernel_done
        is_taken = all(channel.stats.beats == channel.beats for channel in self.in_channels)
        if is_taken and not (STATE.get(throughout, "observed") or is_timed):
            is_settled = is_settled or (self.scalars.is_idle and self.quiet_cycles > _CAPTURE_CYCLES)
        # With no output and no result, nothing more can be seen of a kernel once its registers are read.
        # Those reads wait for its writes to memory. Without them, the run must.
        may_write = bool(request.written_buffers) and not self._last_reads
        is_unseen = not (self.out_channels or self.scalars.result_words or self._pause_cycles or may_write)
        is_settled = is_settled or self._final_reads.is_repeated
        if self.bus and is_unseen and not (self.is_unread or self._final_reads.is_provisional):
            is_settled = is_settled or is_taken
        quiet_cycles = self.quiet_cycles
        if self._is_kept_waiting:
            is_settled, quiet_cycles = True, self.slack_cycles
        return SlotStatus(
            end=request.end,
            is_taken=is_taken,
            is_delivered=not self._is_write_pending
            and not any(channel.flag("busy") or channel.flag("valid") for channel in self.out_channels),
            is_short=any(d.stats.beats < request.counts.get(d.stream.name, 0) for d in self.out_channels),
            has_streams=bool(self.channels) or bool(request.written_buffers),
            has_expected=self.has_expected,
            is_mid_frame=any(channel.is_mid_frame for channel in self.out_channels),
            has_started=bool(self.cycles) or not self.in_channels or counts_from_reset(request),
            silence_cycles=-1 if is_in_flight or not is_steady else quiet_cycles - self.slack_cycles,
            limit_cycles=self.limit_cycles,
            is_steady=is_steady,
            is_held=bool(STATE.get(throughout, "held")),
            is_paused=bool(STATE.get(throughout, "paused")),
            is_idle_counted=self._pause_cycles is not None,
            has_risen=bool(STATE.get(throughout, "risen")),
            has_risen_again=bool(STATE.get(last_state, "again")),
            is_high=bool(request.end.until and self.scalars.results[request.end.until]),
            is_observed=bool(STATE.get(throughout, "observed")),
            is_settled=bool(is_settled) and is_steady and quiet_cycles >= self._latency_cycles,
            is_changing=self.scalars.has_changed or bool(STATE.get(first_state | last_state, "changing")),
            is_bus_pending=bool(self.bus and self.bus.is_pending),
        )

    def _check_faults(self) -> None:
        if self.bus and self.bus.fault:
            raise self._unrepeated() if self._final_reads.is_repeated else self.stopped(*self.bus.fault)
        if (
            self.windows
            and self.windows.has_moved
            and self.quiet_cycles >= self.limit_cycles
            and not self.request.end.cycles
        ):
            raise self.stopped(
                f"has moved no beat for {self.limit_cycles:,} cycles, and is still using memory",
                "If it needs longer, set a timeout, which makes the wait that long.",
            )
        super()._check_faults()
