"""One board, the runs that wait for its slots, and the images that they need."""

import contextlib
import itertools
import math
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from dataclasses import replace
from typing import Self, Unpack

from numpy.typing import ArrayLike, DTypeLike

from dfe.board.buffers import BoardBuffers, OpenStreams
from dfe.board.direct_run import DirectRun, can_run_directly
from dfe.board.future import BackgroundWorker, RunFuture
from dfe.board.lock import FairLock
from dfe.board.queued_run import QueuedRun
from dfe.board.stream import Stream
from dfe.board.stream_access import LiveKernel
from dfe.board.stream_session import StreamSession
from dfe.data.buffer_contents import BufferContents
from dfe.data.output_claims import OutputFileClaim
from dfe.errors import BoardError, CrashError, InputError, RunError
from dfe.image import Image
from dfe.kernel import Kernel
from dfe.runtime.connection import BoardConnection
from dfe.runtime.memory.buffer import Buffer, new_values
from dfe.runtime.option_types import documented
from dfe.runtime.options import RunOptions
from dfe.runtime.preparation import (
    KernelLike,
    as_kernel,
    expecting,
    prepare,
    prepare_run,
    without_expectation,
)
from dfe.runtime.request import RunRequest
from dfe.runtime.result import Result
from dfe.runtime.run_session import RunSession
from dfe.transport import default_board, open_transport
from dfe.transport.emulated import EmulatedTransport

_DIRECT_BEATS = 1 << 20
"""From this length on, a direct run is worth a process of its own, and a build, on a board that is kept."""


class Board:
    """A board that keeps its image between runs. Threads may share it.

    An emulated board's time passes only while a caller waits for it.

    Args:
        address: `"emu"`, `"emu:TARGET"`, `"netlist"`, or a URL such as `"serial:///dev/ttyUSB0"`. By default
            the first board that a lease or a batch job has given this program, or else `"emu"`.
        target: The kind of board, or the path of a target's file, if the address does not tell.
    """

    def __init__(self, address: str | None = None, target: str | None = None) -> None:
        address = default_board() if address is None else address
        self._attach(BoardConnection(address, open_transport(address, target)))

    def _attach(self, connection: BoardConnection) -> None:
        self._connection = connection
        self._lock = FairLock("board")
        self._background = BackgroundWorker()
        self._numbers = itertools.count()
        self._kernels: tuple[Kernel, ...] = ()
        self._runs: dict[int, QueuedRun] = {}
        """All that are unsettled, oldest first. Each is queued or running, unless Ctrl-C came between."""
        self._queues: dict[Kernel, deque[QueuedRun]] = {}
        self._running: dict[RunSession, QueuedRun] = {}
        self._streams = OpenStreams()
        self._direct_runs: weakref.WeakSet[DirectRun] = weakref.WeakSet()
        self._is_recording = False
        self._is_closed = False

    def buffer(self, values: ArrayLike | int | tuple[int, ...], dtype: DTypeLike | None = None) -> Buffer:
        """Makes an array in the board's memory. It lasts until it is freed, or the board is closed.

        Args:
            values: An array to copy, or the length or shape of one of zeros.
            dtype: The type of its elements. By default that of the array.
        """
        target = self._connection.transport.target
        target.check_memory()
        # The board keeps no `BoardBuffers`, which refers to it: one that is dropped must end at once.
        home = BoardBuffers(self._connection, self._streams, self._runs_using, self._wait, self._check_open)
        return Buffer(home, new_values(values, dtype, target.memory_bytes))

    def load(self, *kernels: KernelLike) -> None:
        """Puts one kernel in each slot, once the runs already submitted are done."""
        image = self._image(tuple(map(as_kernel, kernels)))
        with self._lock:
            self._load_when_free(image)

    @documented(RunOptions)
    def run(self, kernel: KernelLike, /, *inputs: object, **options: Unpack[RunOptions]) -> Result:
        """Runs a kernel from reset, and waits for its result. The arguments are those of `dfe.run`."""
        return self._run(kernel, inputs, options)

    def _run(
        self, kernel: KernelLike, inputs: Sequence[object], options: RunOptions, *, is_only: bool = False
    ) -> Result:
        """`is_only` says that the board will have no other run."""
        request = self._prepare(kernel, inputs, options, copy=False)
        beats = max([*(source.beats for source in request.sources), *request.counts.values()], default=0)
        if (is_only or beats >= _DIRECT_BEATS) and (result := self._run_directly(request)):
            request.verify(result._warned())
            return result
        run = self._enqueue(request)
        try:
            return run.future.result()
        finally:
            run.is_wanted = False

    def _run_directly(self, request: RunRequest) -> Result | None:
        """With no shell, if this is an idle `emu` board and that gives a result."""
        connection = self._connection
        is_plain = type(connection.transport) is EmulatedTransport
        with self._lock:
            if not is_plain or self._runs or connection.sessions or not can_run_directly(request):
                return None
            self._direct_runs.add(run := DirectRun(request, connection.name, connection.transport.target))
            self._check_open()
        return run.result()

    def submit(self, kernel: KernelLike, /, *inputs: object, **options: Unpack[RunOptions]) -> Future[Result]:
        """Like `run`, but returns at once. Runs in different slots go on side by side."""
        return self._enqueue(self._prepare(kernel, inputs, options, copy=True)).future

    def _prepare(
        self, kernel: KernelLike, inputs: Sequence[object], given: RunOptions, *, copy: bool
    ) -> RunRequest:
        plain, home = without_expectation(given), self._connection.memory
        return expecting(prepare_run(kernel, inputs, plain, copy=copy, home=home), given)

    def stream(self, kernel: KernelLike, /, **options: Unpack[RunOptions]) -> Stream:
        """Starts a kernel and keeps its slot until the stream is closed."""
        return self._open_stream(prepare_stream(kernel, options, self._connection.memory))

    def _open_stream(self, request: RunRequest, on_close: Callable[[], None] = lambda: None) -> Stream:
        def has_turn() -> bool:
            return not self._must_follow(request, math.inf)

        self._streams.settle_for(request)
        with self._lock:
            self._check_open()
            connection = self._connection
            self._wait(has_turn)
            self._wait(lambda: self._can_open(request) or not (self._running or self._queues))
            _report_failures(request)
            if not self._fits(request):
                self._load_when_free(self._image_for(request.kernel), request)
            live = LiveKernel(connection.open(StreamSession, request), self._wait, has_turn)
            self._streams.add(live)
            return Stream(live, self._wait, on_close)

    def close(self) -> None:
        """Stops the board. Runs that have not ended fail, and those that have not started are cancelled."""
        if not self._lock.owner.is_here:
            return
        self._is_closed = True
        # Without the lock, which a thread that is blocked in a build or an exchange may hold.
        self._connection.transport.close()
        for run in list(self._direct_runs):
            run.cancel()
        self._stop()

    def _stop(self) -> None:
        with self._lock:
            self._connection.unload()
            self._settle()
            runs, self._runs = self._runs, {}
            self._queues.clear()
            for run in runs.values():
                run.future.cancel()
                if run.start():
                    run.future.set_exception(BoardError(f"board {self._connection.name} was closed"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        try:
            # Nobody need take the result of a run that writes a file.
            if error_type is None and self._lock.owner.is_here and not self._is_closed:
                # Without the lock, which a thread that is blocked in a build may hold.
                for run in [run for run in list(self._runs.values()) if run.request.files and run.is_wanted]:
                    with contextlib.suppress(CancelledError):
                        run.future.result()
        finally:
            self.close()

    def _enqueue(self, request: RunRequest) -> QueuedRun:
        self._streams.settle_for(request)
        with self._lock, OutputFileClaim(request.files) as claim:
            self._check_open()
            _report_failures(request)
            run = QueuedRun(next(self._numbers), request, RunFuture(self._wait, self._in_background))
            claim.keep_while(run, lambda run: run.is_wanted and not run.future.is_settled())
            self._runs[run.number] = run
            self._queue(run)
            return run

    def _queue(self, run: QueuedRun) -> None:
        if queue := self._queues.get(run.request.kernel):
            queue.append(run)
        else:
            self._queues[run.request.kernel] = deque([run])

    def _in_background(self, work: Callable[[], None]) -> None:
        self._lock.owner.check()
        self._background.add(work, stop=self.close)

    def _wait(self, is_met: Callable[[], bool]) -> None:
        """The lock is let go between exchanges, so that other threads can submit and collect."""
        while True:
            with self._lock:
                if self._step(is_met):
                    return

    def _step(self, is_met: Callable[[], bool]) -> bool:
        """One exchange, unless the condition is met. Returns whether it is."""
        try:
            self._settle()
            if is_met():
                return True
            self._advance()
        except BaseException as error:
            if not isinstance(error, Exception):
                self._start_over()
            raise
        return False

    def _advance(self) -> None:
        if self._is_closed:
            self.close()
        while run := self._next_run():
            self._start(run)
        if self._connection.is_busy:
            self._connection.exchange()

    def _start_over(self) -> None:
        """Ctrl-C can leave any step half done, so the board stops and every run goes back in its queue."""
        self._connection.unload(RunError("the run was interrupted"))
        self._running.clear()
        self._queues.clear()
        for run in self._runs.values():
            self._queue(run)

    def _next_run(self) -> QueuedRun | None:
        """The oldest run that can start. One that waits for a load is not overtaken."""
        for run in sorted((queue[0] for queue in self._queues.values()), key=lambda run: run.number):
            is_dropped = run.future.is_settled() or not run.is_wanted
            if not is_dropped and self._must_follow(run.request, run.number):
                continue
            if is_dropped or not self._running or self._fits(run.request, run.alone):
                return run
            if not self._holds(run.request, run.alone):
                break
        return None

    def _runs_using(self, contents: BufferContents, to_write: bool, before: float = math.inf) -> bool:
        """Whether an unsettled run writes a buffer or, if that is to be written, uses it at all."""
        earlier = itertools.takewhile(lambda run: run.number < before, self._runs.values())
        return any(run.request.conflicts_over(contents, to_write) for run in earlier)

    def _must_follow(self, request: RunRequest, number: float) -> bool:
        """Runs that share a buffer keep their order, unless all only read it."""
        return any(
            self._runs_using(one, one in request.written_buffers, number)
            for one in request.used_buffers
            if one.handle
        )

    def _start(self, run: QueuedRun) -> None:
        request, queue = run.request, self._queues[run.request.kernel]
        queue.popleft()
        if not queue:
            del self._queues[request.kernel]
        if not run.is_wanted or not run.start():
            del self._runs[run.number]
            return
        try:
            if run.refusal:
                raise run.refusal
            if not self._fits(request, run.alone):
                image = self._image((request.kernel,)) if run.alone else self._image_for(request.kernel)
                self._load(image, request)
                if not run.alone:
                    self._kernels = image.kernels
            self._running[self._connection.open(RunSession, request)] = run
        except Exception as error:
            self._conclude(run, error)

    def _settle(self) -> None:
        """Hands out the results of runs that are over, with their waveform complete."""
        connection = self._connection
        for session, run in self._running.items():
            if not run.is_wanted and not session.is_over:
                session.fail(RunError("the run was interrupted"))
        if self._is_recording and not connection.sessions:
            self._is_recording = False
            connection.save_buffers()
            connection.unload()
        # One at a time, because a future's callbacks may use the board.
        while ended := next((session for session in self._running if session.is_over), None):
            outcome = ended.result or ended.error
            assert outcome
            self._conclude(self._running.pop(ended), outcome)

    def _conclude(self, run: QueuedRun, outcome: Result | Exception) -> None:
        """If one of several kernels stopped the whole board, the run gets another go on its own."""
        kernel = run.request.kernel
        if isinstance(outcome, CrashError) and not run.alone and len(self._image_for(kernel).kernels) > 1:
            run.alone = True
            self._queues.setdefault(kernel, deque()).appendleft(run)
            return
        if isinstance(outcome, Exception):
            run.fail(outcome, self._runs.values())
        else:
            run.succeed(outcome)
        self._runs.pop(run.number, None)

    def _holds(self, request: RunRequest, alone: bool = False) -> bool:
        """Whether the request can do without a load."""
        image = self._connection.image
        if image is None or request.wave or self._is_recording or (request.used_buffers and not image.memory):
            return False
        has_slot = image.kernels == (request.kernel,) if alone else request.kernel in image.kernels
        return has_slot and not self._connection.reason_to_reload(request)

    def _fits(self, request: RunRequest, alone: bool = False) -> bool:
        return self._holds(request, alone) and self._connection.free_slot(request.kernel) is not None

    def _can_open(self, request: RunRequest) -> bool:
        """Whether a stream fits, and would keep no queued run from its slot or its load."""
        firsts = (queue[0] for queue in self._queues.values())
        is_needed = request.kernel in self._queues or not all(self._holds(r.request, r.alone) for r in firsts)
        return self._fits(request) and not is_needed

    def _load_when_free(self, image: Image, request: RunRequest | None = None) -> None:
        self._wait(lambda: not (self._running or self._queues))
        if request or image != self._connection.image:
            self._load(image, request)
        self._kernels = image.kernels

    def _load(self, image: Image, request: RunRequest | None) -> None:
        self._check_open()
        if self._connection.sessions:
            if request and (reason := self._connection.reason_to_reload(request)):
                raise InputError(
                    f"{request.kernel.name} needs the board loaded again, as {reason}. "
                    "That would end an open stream: close it first"
                )
            raise InputError(
                "an open stream holds the slot or the image that this needs. "
                "Close it, or first load() a slot for each kernel"
            )
        wave = request.wave if request else None
        self._is_recording = wave is not None
        self._connection.ensure(image, [(request, None)] if request else (), wave=wave)

    def _image_for(self, kernel: Kernel) -> Image:
        return self._image(self._kernels if kernel in self._kernels else (kernel,))

    def _image(self, kernels: tuple[Kernel, ...]) -> Image:
        return Image(self._connection.transport.target, kernels, memory=bool(self._connection.memory.buffers))

    def _check_open(self) -> None:
        if self._is_closed:
            raise InputError("this board is closed")


def _report_failures(request: RunRequest) -> None:
    for contents in request.used_buffers:
        contents.report_failure()


def prepare_stream(kernel: KernelLike, options: RunOptions, home: object = None) -> RunRequest:
    """The checked request of an open stream."""
    request = prepare(kernel, options, home)
    request.check_scalars()
    if request.outputs or request.output_buffers:
        raise InputError("a stream's output is taken with read(), not written to a file or a buffer")
    if request.whole:
        raise InputError("a stream's inputs go in the order of its writes. Leave out whole")
    return replace(request, is_open=True)


def stream_on(connection: BoardConnection, request: RunRequest, give_back: Callable[[], None]) -> Stream:
    """A stream on a borrowed board, which it gives back when it is closed."""
    board = Board.__new__(Board)
    board._attach(connection)
    return board._open_stream(request, give_back)
