"""Gives a `Buffer` its turn on its board, after the runs and the open streams that use it."""

import weakref
from collections.abc import Callable

from dfe.board.stream_access import LiveKernel
from dfe.data.buffer_contents import BufferContents
from dfe.runtime.connection import BoardConnection
from dfe.runtime.request import RunRequest


class OpenStreams:
    """The kernels of a board's open streams, which stand still until they are waited for."""

    def __init__(self) -> None:
        self._kernels: list[weakref.ref[LiveKernel]] = []

    def add(self, kernel: LiveKernel) -> None:
        self._kernels = [*(one for one in self._kernels if one()), weakref.ref(kernel)]

    def settle(self, contents: BufferContents, to_write: bool) -> None:
        """Lets those catch up that write a buffer or, if that is to be written, use it at all."""
        for kernel in filter(None, (one() for one in self._kernels)):
            if not kernel.session.is_over and kernel.session.request.conflicts_over(contents, to_write):
                kernel.settle_buffers()

    def settle_for(self, request: RunRequest) -> None:
        """Before another kernel uses their buffers."""
        for contents in request.used_buffers:
            self.settle(contents, contents in request.written_buffers)


class BoardBuffers:
    """The `BufferHome` of a `Board`'s buffers."""

    def __init__(
        self,
        connection: BoardConnection,
        streams: OpenStreams,
        is_in_use: Callable[[BufferContents, bool], bool],
        wait: Callable[[Callable[[], bool]], None],
        check_open: Callable[[], None],
    ) -> None:
        """`wait` moves the board forward until a condition holds, which it tests under the board's lock."""
        self.memory, self._streams = connection.memory, streams
        self._is_in_use, self._wait, self._check_open = is_in_use, wait, check_open

    def when_free(self, contents: BufferContents, to_write: bool, act: Callable[[], object]) -> None:
        self._streams.settle(contents, to_write)
        acts = [act]

        def is_done() -> bool:
            self._check_open()
            if acts and not self._is_in_use(contents, to_write):
                acts.pop()()
            return not (acts or self.memory.transfers)

        self._wait(is_done)
