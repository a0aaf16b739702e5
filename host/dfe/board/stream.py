"""FIFO channels to a running kernel, for data that has no end."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

from numpy.typing import NDArray

from dfe.board.stream_access import LiveKernel, StreamRegisters, StreamScalars
from dfe.data.output_sidebands import Sidebands
from dfe.errors import Error, InputError, RunError, unknown_name
from dfe.fork_safety import OwningProcess
from dfe.kernel import Kernel
from dfe.kernel.ports.error_flags import error_flags
from dfe.runtime.completion import StallReason, why_still
from dfe.runtime.output_limit import OutputLimit
from dfe.runtime.result import Ending, Result, issue_warnings
from dfe.runtime.session_result import with_buffers
from dfe.runtime.sideband_options import given_sidebands
from dfe.runtime.value_checks import whole


class Stream:
    """A running kernel's FIFO channels, from `Board.stream`. It keeps its state between writes.

    Attributes:
        scalars: Its scalars, to read and set by name, and its results, to read.
        registers: Its register bus, to read and write by address.
        sidebands: Those of the beats that the latest `read` took.
    """

    def __init__(
        self, live: LiveKernel, wait: Callable[[Callable[[], bool]], None], on_close: Callable[[], None]
    ) -> None:
        self._live, session = live, live.session
        self.scalars, self.registers = StreamScalars(self._live), StreamRegisters(self._live)
        self.sidebands = Sidebands()
        self._opened_with = session.request.sidebands
        self._on_close = on_close
        self._unsettled: set[str] = set()
        """The inputs that have been written since the kernel was last given time to take them."""
        self._session = session
        self._board_wait = wait
        self._owner = OwningProcess("stream")

    def write(
        self,
        /,
        *inputs: object,
        last: bool = True,
        sidebands: Mapping[str, object] | None = None,
        **named: object,
    ) -> None:
        """Queues data for the kernel.

        Args:
            inputs: An array, list, bytes or file for each input stream. Each is a frame, or its rows are.
            last: Whether the frame ends here. If not, the next write continues it.
            sidebands: As for a run. They replace, for this write, those that the stream was opened with.
            named: In place of `inputs`, the data of some streams. It follows what the others were given.
        """
        session = self._session
        ordered, absent = _in_order(session.request.kernel, inputs, named)
        given = {**self._opened_with, **given_sidebands(session.request.kernel, sidebands or {})}
        request = replace(session.request, sidebands=given).with_inputs(ordered, copy=True)
        if self._unsettled & absent:
            self._live.settle(is_patient=False)
            self._unsettled.clear()

        def queue() -> bool:
            if session.is_backed_up:
                return False
            session.queue(request, last, absent)
            self._unsettled |= {source.stream.name for source in request.sources} - absent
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
        self._check_faults()
        log, form = session.out_channels[output].sidebands, session.decoders[output].format
        self.sidebands = Sidebands(log.take(count, form.count) if log else {})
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

        if not (session.channels or session.request.end.cycles):
            self._live.halt()
        session.watch_registers(False)
        session.is_finishing = True
        try:
            self._wait(has_ended, "cannot finish")
        finally:
            session.is_finishing = False
        try:
            result = session.summary(endings[0])
            session.conclude(lambda: setattr(session, "is_over", True))
            self._board_wait(lambda: session.is_over)
            if session.error:
                raise session.error
        finally:
            self._release()
        return with_buffers(session, result)._warned()

    def close(self) -> None:
        """Frees the slot, and issues the warnings so far. What is unsent or unread is dropped.

        A kernel that can write a `Buffer` first works off all that it has been written.
        """
        session = self._session
        try:
            writes_buffer = any(one.handle for one in session.request.written_buffers)
            if writes_buffer and self._owner.is_here and not session.is_over:
                self._live.settle_buffers(is_last=True)
        finally:
            self._drop()

    def _drop(self) -> None:
        session = self._session
        was_open, flags = not session.is_over, error_flags(session.request.kernel.interface)
        try:
            if was_open and self._owner.is_here and any(flags):
                with suppress(Error):
                    self._poll()
        finally:
            self._release()
        if was_open and self._owner.is_here:
            issue_warnings(self._session.warnings)

    def _poll(self) -> None:
        """Results, flags and the counts of pulses are only as new as the latest poll."""
        session, polls = self._session, self._session.polls + 2
        session.is_watched = True
        try:
            self._board_wait(lambda: session.is_over or session.polls >= polls)
        finally:
            session.is_watched = False

    @property
    def _can_misread(self) -> bool:
        """Whether its kernel's wrapper has a flag for results that it has taken wrongly."""
        return not all(fault.is_at_rest for fault in self._session.request.kernel.interface.faults)

    def _check_faults(self) -> None:
        session = self._session
        if self._can_misread:
            self._poll()
            if problem := session.scalars.fault(is_at_rest=False):
                session.fail(error := RunError(f"{session.request.kernel.name} {problem}"))
                raise error

    def _release(self) -> None:
        self._session.is_over = True
        if self._owner.is_here:
            try:
                self._board_wait(lambda: True)  # lets the board complete a waveform
            finally:
                self._on_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        session = self._session
        try:
            # A fault in the last result that was read shows only some cycles after it.
            if error_type is None and self._owner.is_here and not session.is_over and self._can_misread:
                if all(channel.stats.beats == channel.beats for channel in session.in_channels):
                    with suppress(Error):
                        self._live.settle(is_patient=False)
                self._check_faults()
            if error_type is None:
                self.close()
        finally:
            self._drop()

    def _wait(self, is_met: Callable[[], bool], what: str) -> None:
        session, output_limit = self._session, OutputLimit()
        self._live.await_turn()
        self._live.is_settled = False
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


def _in_order(
    kernel: Kernel, inputs: Sequence[object], named: Mapping[str, object]
) -> tuple[Sequence[object], set[str]]:
    """The data of each input stream, and the names of those that a write by name leaves out."""
    if not named:
        return inputs, set()
    if inputs:
        raise InputError("write takes its inputs in order or by name, not both")
    streams = kernel.interface.inputs
    names = [stream.name for stream in streams]
    for stream in streams:
        if len(stream.fields) > 1 and named.keys() == {field.name for field in stream.fields}:
            named = {stream.name: dict(named)}
    for name in named:
        if name not in names:
            raise InputError(f"{kernel.name}: {unknown_name('input stream', name, names)}")
    return [named.get(name, b"") for name in names], set(names) - named.keys()
