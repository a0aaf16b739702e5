"""The session of a stage, whose channels may end at other stages."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from dfe.data import BeatBlock
from dfe.data.bits import Array
from dfe.data.output_format import sign_problem
from dfe.errors import RunError
from dfe.kernel.interface import StreamPorts
from dfe.protocol import packet
from dfe.protocol.bulk import packetise
from dfe.protocol.registers import SCALARS_ADDRESS
from dfe.ring.collective_unit import CollectivePort
from dfe.ring.sidebands import losses
from dfe.ring.stage import StagePlan
from dfe.runtime.completion import SlotStatus, awaits_late_beats
from dfe.runtime.endpoints.stream import InputChannel, WhenEmpty
from dfe.runtime.request import RunRequest
from dfe.runtime.result import Ending
from dfe.runtime.run_session import RunSession
from dfe.runtime.session_result import result_of
from dfe.runtime.slot_registers import SlotLocation
from dfe.transport import Buffer


class StageRun(RunSession):
    """A stage's session, which its `LockstepRun` starts, polls and ends."""

    pauses_at_idle = False

    def __init__(
        self, stage: StagePlan, transit_cycles: int, request: RunRequest, place: SlotLocation
    ) -> None:
        """`transit_cycles` is the longest that a packet can be on its way, with no slot moving."""
        super().__init__(request, place)
        self.stage = stage
        self.has_polled = False
        self.frames_in = stage.frames
        self.slack_cycles += transit_cycles
        self._wants_poll = self._wants_reads = False
        self._direct: list[Buffer] = []
        self._writers: dict[InputChannel, int] = {}
        self._joined: dict[int, StreamPorts] = {}
        """The input that each joined output feeds."""
        self._released: dict[InputChannel, tuple[int, int]] = {}
        """The joined inputs that no longer stop the kernel, with the beats given and taken by then."""
        for channel in self.in_channels:
            channel.credit_words = 0
            if isinstance(stage, CollectivePort):
                channel.when_empty = "go"

    @property
    def exchange_cycles(self) -> int:
        return 0

    @property
    def min_cycles(self) -> int:
        return self._min_cycles

    @property
    def host_beats(self) -> int:
        """Those that it has taken from the host."""
        return sum(channel.stats.beats for channel in self.in_channels if channel not in self._writers)

    @property
    def is_delivered(self) -> bool:
        """Whether the host has sent all of its input, and has all that it expects.

        No packet shows how far a stream from or to memory has got, so that is left to a poll.
        """
        if not (self.buffer_inputs or self.buffer_outputs):
            return self._is_expected_done()
        outputs = (n for n, channel in enumerate(self.out_channels) if channel not in self.buffer_outputs)
        inputs = (channel for channel in self.in_channels if channel not in self.buffer_inputs)
        return all(map(self._is_complete, outputs)) and all(channel.is_drained for channel in inputs)

    @property
    def is_accounted_for(self) -> bool:
        """Whether the last poll found that it had taken every beat that it was sent, or wanted no more."""
        return bool(self.status and self.status.is_held) or all(
            f.stats.beats == f.beats for f in self.in_channels
        )

    @property
    def has_live_results(self) -> bool:
        """Whether `idle` ends it with its kernel running, on a board that cannot see that settle."""
        status = self.status
        is_exact = status and (status.is_observed or status.is_held or status.has_risen)
        return bool(self.request.end.idle_cycles and self.scalars.result_words and not is_exact)

    @property
    def reaches_host(self) -> bool:
        """Whether the host reads any of its outputs."""
        return len(self._joined) < len(self.out_channels)

    @property
    def given_bytes(self) -> list[tuple[int, int]]:
        """The route of each output, and what the last poll found that it had given."""
        return [
            (channel.route, channel.stats.beats * channel.stream.beat_bytes) for channel in self.out_channels
        ]

    def read_from(self, number: int, writer: SlotLocation, output: int) -> None:
        """Joins an input to another stage's output."""
        self.peers[number] = self._writers[self.in_channels[number]] = writer.route(output)
        self.in_channels[number].when_empty = self._when_empty(self.in_channels[number])

    def write_to(self, output: int, reader: SlotLocation, number: int, stage: StagePlan) -> None:
        """Joins an output to another stage's input. Its first credit is that slot's window."""
        channel = self.out_channels[output]
        channel.owed_words, channel.reader = reader.window_words, f"board {reader.board}"
        self.peers[len(self.in_channels) + output] = reader.route(number)
        self._joined[output] = stage.request.kernel.interface.inputs[number]

    def send_direct(self, words: Array, port: SlotLocation) -> None:
        """Has its host send words to that of another board, as the output of a port there."""
        rows, route = words.view(np.uint8).reshape(1, -1), port.route(host=True)
        packets = packetise(rows, route, beat_bytes=4, packet_words=port.packet_words, last=True)
        self._direct.append(packets.words.tobytes())

    def setup_packets(self) -> list[Buffer]:
        place, request = self.place, self.request
        scalars = self.scalars.writes(request, pauses_at_idle=False)
        buffers: list[Buffer] = [
            place.reset(),
            *place.settings(request, self.peers, scalars),
            *self._credits(),
            *self._memory_setup(),
            *self._bus_setup(),
        ]
        for channel, source in zip(self.in_channels, request.sources, strict=False):
            if channel in self._writers and (given := channel.sideband_packet(source.values.sidebands)):
                buffers.append(given)
        if isinstance(self.stage, CollectivePort):
            buffers.append(packet.write(place.route(), SCALARS_ADDRESS, self.stage.table))
        return [*buffers, place.start(request, together=True)]

    def begin(self) -> None:
        """Lets the host's data go."""
        self.age_cycles = self.last_packet_cycle = 0
        self._writes += self._direct
        for channel in self.in_channels:
            channel.credit_words = self.place.window_words

    def start_grace(self) -> None:
        """Has the slot pause the kernel after a silence, if the latest poll found nothing missing."""
        if self.status and awaits_late_beats(self.status) and not self.status.is_paused:
            self._writes.append(self.place.pausing(True))

    def request_reads(self) -> bool:
        """Has an ended stage paused, and its registers read. Returns whether they are."""
        if self.is_unread:
            self._wants_reads = True
            self._writes.append(self.place.pausing(True))
        return not self.is_unread

    def resume(self) -> None:
        if not self._wants_reads:
            super().resume()

    def _read_when_due(self, status: SlotStatus) -> None:
        if self._wants_reads and self.is_unread and (status.is_paused or status.is_held):
            self._read_registers(status)

    @property
    def starved_inputs(self) -> list[InputChannel]:
        """The joined inputs for which the last poll found the kernel stopped."""
        return [
            channel for channel in self._writers if channel.flag("waits") and channel not in self._released
        ]

    @property
    def starving_writers(self) -> list[StagePlan]:
        """The stage that feeds each of its `starved_inputs`."""
        return [self.stage.links[self.in_channels.index(channel)][0] for channel in self.starved_inputs]

    @property
    def has_work_left(self) -> bool:
        """Whether the last poll found it stopped for a link, or with beats to take or to give."""
        status = self.status
        return not (status and status.is_taken and status.is_delivered) or any(
            c.flag("waits") for c in self.channels
        )

    def release(self, writer: StagePlan) -> None:
        """Lets the kernel go on without one of its `starving_writers`."""
        channel = self.starved_inputs[self.starving_writers.index(writer)]
        self._released[channel] = channel.beats, channel.stats.beats

    @property
    def gap(self) -> RunError | None:
        """The error, if more has come for an input that the kernel was let go on without."""
        for channel, before in self._released.items():
            if (channel.beats, channel.stats.beats) != before:
                roles = "a ready" if channel.stream.valid else "a valid and a ready"
                return self.stopped(
                    f"would get a gap in input {channel.stream.name}, as all stages wait for each other",
                    f"If it can take gaps, give that input {roles}. Otherwise run the stages apart.",
                )
        return None

    def request_poll(self) -> None:
        self._wants_poll, self.has_polled = True, False

    def mark_activity(self) -> None:
        """Keeps the last status, which the lockstep run needs until all stages have been polled."""
        status = self.status
        super().mark_activity()
        self.status = status and status._replace(silence_cycles=-1)

    def merge_link_counts(self, given_bytes: Mapping[int, int], is_all_expected: bool) -> SlotStatus:
        """Once all stages are polled, adds to its status what has gone between them. May raise `RunError`.

        `is_all_expected` is whether the host has all that it expects from all stages.
        """
        for channel, route in self._writers.items():
            given = -(-given_bytes[route] // channel.stream.beat_bytes)
            # The writer may have been read a little earlier.
            channel.beats = max(given, channel.stats.beats)
        joined = [self.out_channels[output] for output in self._joined]
        for output in joined:
            output.words = output.stats.beats * output.stream.beat_bytes // 4
        self._output_limit.check(self)
        for channel, source in zip(self.in_channels, self.request.sources, strict=False):
            if source.values.needs_sign_check and channel.flag("negative"):
                raise RunError(f"{self.stage}: {sign_problem(channel.stream, 'gave')}")
        status = self.status
        assert status
        # A library kernel has none after its frames.
        # The frames of a joined output are not counted. Unless there is just one, the host's stand for them.
        is_counted = is_all_expected or self.frames_in == 1
        ends = (channel.flag("last") if channel.stats.beats else self.frames_in == 0 for channel in joined)
        has_frames = all(is_counted and is_ended for is_ended in ends)
        has_given = is_all_expected or (joined and has_frames and self.has_expected)
        is_passive = self.stage.is_passive or (self.request.library and has_given)
        self.status = status._replace(
            is_taken=not any(map(self._is_pending, self.in_channels)),
            has_expected=self.has_expected and (self._is_held_at_counts or has_frames),
            is_settled=status.is_settled or (bool(is_passive) and status.is_steady),
        )
        return self.status

    def finish(self, ended: Ending) -> None:
        """Sets its `result`, once its buffers have their values."""
        lost = [text for n, reader in self._joined.items() for text in losses(self.out_channels[n], reader)]
        for output, capture in self.stage.captures.items():
            capture.finish(self.out_channels[output])
        result = result_of(self, ended)
        joined = {self.out_channels[output].stream.name for output in (*self._joined, *self.stage.captures)}
        outputs = {name: array for name, array in result.outputs.items() if name not in joined}
        self.conclude(
            partial(self._end, replace(result, outputs=outputs, warnings=[*lost, *result.warnings]))
        )

    def _deliver(self, output: int, piece: BeatBlock) -> None:
        (self.stage.captures.get(output) or self.decoders[output]).add(piece)

    def _is_pending(self, channel: InputChannel) -> bool:
        """Whether an input has beats still to be taken. An empty beat that its writer gave may never come."""
        assert self.status
        is_listening = channel.stream.ready and not self.status.is_held
        is_waiting = self.status.silence_cycles >= 0 and is_listening and not channel.flag("valid")
        return channel.stats.beats < channel.beats and not (is_waiting and channel in self._writers)

    @property
    def _is_library_kernel_done(self) -> bool:
        """Whether it has its frames depends on all stages."""
        return False

    @property
    def _is_kept_waiting(self) -> bool:
        return bool(self.starved_inputs) or super()._is_kept_waiting

    def _when_empty(self, channel: InputChannel) -> WhenEmpty:
        if channel not in self._writers:
            return "go" if self.stage.is_passive else super()._when_empty(channel)
        return "go" if channel.stream.ready or channel in self._released else "stop"

    def _is_complete(self, output: int) -> bool:
        return output in self._joined or super()._is_complete(output)

    def _has_room(self, output: int) -> bool:
        return output not in self._joined or self.out_channels[output].owed_words > 0

    def _is_poll_due(self) -> bool:
        return self._wants_poll

    def _review(self) -> None:
        self._wants_poll, self.has_polled = False, True
