"""A direct run: a kernel that has an emulated board to itself, simulated with no shell.

It gives what the shell would, or nothing. Errors, and all else that is unusual, are left to the shell.
"""

import contextlib
import os
import threading
from collections.abc import Iterator

import numpy as np

from dfe.data import BeatBlock, InputSource
from dfe.data.output_claims import OutputFileClaim
from dfe.errors import BoardError, Error, translate_emulator_errors
from dfe.image import Target
from dfe.image.direct_design import direct_design
from dfe.protocol.registers import BLOCK_WORDS, GRACE_CYCLES, RESULTS_ADDRESS, SCALARS_ADDRESS
from dfe.runtime.completion import MAX_SILENCE_CYCLES
from dfe.runtime.output_limit import FLOOD_WORDS
from dfe.runtime.request import RunRequest
from dfe.runtime.result import Ending, Result, StreamStats
from dfe.runtime.run_session import RunSession
from dfe.runtime.session_result import result_of
from dfe.runtime.slot_registers import SlotLocation
from dfe.transport import LinkTiming
from dfe_emu.build import build
from dfe_emu.direct import ByteRows, DirectProcess, DirectSettings
from dfe_emu.errors import CompileError

NO_SHORTCUTS = "DFE_NO_SHORTCUTS"
"""The environment variable that turns direct runs off, and in `harness/uart.cpp` the skipping of cycles."""
_RESET_CYCLES = 32


def can_run_directly(request: RunRequest) -> bool:
    """Whether the run needs nothing of the shell but its streams and scalars."""
    interface, end, counts = request.kernel.interface, request.end, request.counts
    needs_shell = (
        *(interface.bus, interface.memory, request.used_buffers, request.kernel.spec.sandbox),
        *(request.wave, request.timeout_s, any(request.stall), request.sof, request.whole),
        *(end.until, end.cycles, end.idle_cycles, os.environ.get(NO_SHORTCUTS)),
        any(source.values.sidebands or not source.beats for source in request.sources),
        # What has gone to a pipe or a device cannot be taken back.
        any(path.exists() and not path.is_file() for path in request.outputs.values()),
    )
    is_counted_alike = not counts or (len(counts) == len(interface.outputs) and all(counts.values()))
    return bool(interface.outputs) and is_counted_alike and not any(needs_shell)


class DirectRun:
    """One such run. It keeps its outputs and counters in a `RunSession`, which is sent no packets."""

    def __init__(self, request: RunRequest, board: str, target: Target) -> None:
        self._request, self._board, self._target = request, board, target
        self._cancelled = threading.Event()
        self._process: DirectProcess | None = None

    def result(self) -> Result | None:
        """None if the run is left to the shell."""
        try:
            with OutputFileClaim(self._request.files):
                if (result := self._attempt()) or not self._cancelled.is_set():
                    return result
        except Error:
            if not self._cancelled.is_set():
                raise
        raise BoardError(f"board {self._board} was closed")

    def _attempt(self) -> Result | None:
        request = self._request
        if not (design := direct_design(request.kernel, self._target)):
            return None
        with translate_emulator_errors(request.kernel.name):
            try:
                executable = build(design, cancelled=self._cancelled)
            except CompileError:
                return None
        if not executable.exists():
            return None
        with contextlib.ExitStack() as stack:
            session = RunSession(request, self._place())
            for decoder in session.decoders:
                stack.callback(decoder.discard)
            try:
                self._process = DirectProcess(executable, len(request.sources))
            except OSError:
                return None
            stack.callback(self._process.close)
            report = None if self._cancelled.is_set() else _play(self._process, session)
            return result_of(session, _ended(session, report)) if report else None

    def cancel(self) -> None:
        """For a board that is closed. Safe from any thread."""
        self._cancelled.set()
        if self._process:
            self._process.kill()

    def _place(self) -> SlotLocation:
        target, clock_hz = self._target, round(self._target.clock_hz)
        shape = (target.packet_words, target.window_words, target.stalls, clock_hz, LinkTiming())
        return SlotLocation(self._board, 0, 0, *shape, link_bytes_per_s=4 * clock_hz)


def _play(process: DirectProcess, session: RunSession) -> list[int] | None:
    """Hands the outputs to the session, and returns the model's report."""
    request, interface = session.request, session.request.kernel.interface
    settings = DirectSettings(
        has_reset=bool(interface.resets),
        is_prompt=not all(stream.valid for stream in interface.inputs),
        latency_cycles=session.slack_cycles,
        # The limits are short of the shell's, which alone decides what happens there.
        max_silence_cycles=GRACE_CYCLES // 2,
        max_unfed_words=FLOOD_WORDS // 2,
        max_unfed_cycles=MAX_SILENCE_CYCLES // 2,
        results_address=RESULTS_ADDRESS,
        result_words=session.scalars.polled_words.get(RESULTS_ADDRESS, 0),
    )
    counts = [request.counts.get(stream.name, 0) for stream in interface.outputs]
    scalars = session.scalars.writes(request, pauses_at_idle=False).get(SCALARS_ADDRESS, [])
    for block in process.run(settings, counts, scalars, list(map(_blocks, request.sources))):
        rows = np.frombuffer(block.data, np.uint8).reshape(block.rows, -1)
        piece = session.out_channels[block.stream].count(BeatBlock(rows, block.ends_frames))
        session.decoders[block.stream].add(piece)
    return process.report


def _blocks(source: InputSource) -> Iterator[ByteRows]:
    for piece in source.pieces():
        if piece.rows.size:
            yield ByteRows(0, np.ascontiguousarray(piece.rows).data.cast("B"), len(piece.rows), piece.last)


def _ended(session: RunSession, report: list[int]) -> Ending:
    """Gives the session the counters and results that its slot would have, and says how the run ended."""
    numbers = iter(report)
    first_input_cycle = next(numbers)
    # With no input, cycles count from the reset.
    first_cycles, last_cycles = [first_input_cycle if session.in_channels else 1], []
    for channel in session.in_channels:
        channel.stats = StreamStats(beats=next(numbers), starved=0, blocked=next(numbers))
    for output in session.out_channels:
        beats, first, last = next(numbers), next(numbers), next(numbers)
        output.stats = StreamStats(beats, starved=beats and last - first + 1 - beats, blocked=0)
        first_cycles.append(first)
        last_cycles.append(last)
    session.cycles = max(last_cycles) - min(filter(None, first_cycles)) + 1
    session.scalars.update({0: [0] * BLOCK_WORDS, RESULTS_ADDRESS: list(numbers)})
    link_bytes = (
        sum(one.stats.beats * one.stream.beat_bytes for one in side)
        for side in (session.in_channels, session.out_channels)
    )
    session.age_cycles = _RESET_CYCLES + max(session.cycles, *(-(-size // 4) for size in link_bytes))
    return "count" if session.request.counts else "frames" if session.has_expected else "idle"
