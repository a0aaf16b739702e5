"""Where a job's joined outputs and buffers go."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from dfe.data.bits import Array, DType
from dfe.data.commit_gate import CommitGate
from dfe.data.disk import Stored
from dfe.data.media import MediaInfo
from dfe.data.output_file import OutputFile


class OutputSink(Protocol):
    """Takes one output's elements, in order."""

    def append(self, elements: Stored) -> None: ...

    def finish(self, shape: tuple[int, ...]) -> NDArray[Any]: ...

    def discard(self) -> None: ...


SinkType = Callable[[DType, MediaInfo, Path | None, CommitGate | None], OutputSink]


class ArrayOrFileSink:
    """An `OutputSink` that fills an array, or a file."""

    def __init__(self, element: DType, media: MediaInfo, path: Path | None, gate: CommitGate | None) -> None:
        self._element, self._media, self._path, self._gate = element, media, path, gate
        self._file: OutputFile | None = None
        self._held = bytearray()

    def append(self, elements: Stored) -> None:
        # Not sooner, or a queue of jobs would hold a descriptor for each.
        if self._path and not self._file:
            self._file = OutputFile(self._path, self._element, self._media, self._gate)
        content = np.ascontiguousarray(elements).reshape(-1).view(np.uint8).data
        if self._file:
            self._file.append(content)
        else:
            self._held += content

    def finish(self, shape: tuple[int, ...]) -> NDArray[Any]:
        if self._file:
            return self._file.finish(shape)
        return np.frombuffer(self._held, self._element.base).reshape(shape)

    def discard(self) -> None:
        self._held = bytearray()
        if self._file:
            self._file.discard()


class JoinedBuffer:
    """One buffer as each chunk left it, along a new first axis."""

    def __init__(self, given: Array, sink: OutputSink, *, is_filed: bool) -> None:
        self.sink, self._given, self._is_filed = sink, given, is_filed
        self._chunks = self._appended = 0

    def append(self, written: Stored | None) -> None:
        """`written` is None if the chunk left the buffer as it was given."""
        if written is not None:
            self._catch_up()
            self.sink.append(written)
            self._appended += 1
        self._chunks += 1

    def finish(self) -> NDArray[Any]:
        """One that no chunk wrote takes the room of one copy."""
        shape = (self._chunks, *self._given.shape)
        if not (self._appended or self._is_filed):
            return np.broadcast_to(self._given, shape)
        self._catch_up()
        return self.sink.finish(shape)

    def _catch_up(self) -> None:
        for _ in range(self._appended, self._chunks):
            self.sink.append(self._given)
        self._appended = self._chunks
