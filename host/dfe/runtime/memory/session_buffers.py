"""The buffers of one session, from before its slot is set up until their values are where they belong."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from dfe.data.bits import Array
from dfe.data.buffer_contents import BufferContents, ScratchContents
from dfe.errors import RunError
from dfe.runtime.endpoints.buffer_stream import BufferOutputChannel
from dfe.runtime.endpoints.memory_ports import MemoryWindows
from dfe.runtime.endpoints.stream import OutputChannel
from dfe.runtime.memory.board_memory import BoardMemory, MemoryRegion, MemoryUser
from dfe.runtime.memory.port_buffers import BufferKey, BufferWindow
from dfe.runtime.memory.stream_buffers import link_warning
from dfe.runtime.memory.transfers import MemoryTransfer
from dfe.runtime.request import RunRequest
from dfe.runtime.result import Result


class SessionBuffers:
    """Holds a region for each buffer of a session. Making it starts their uploads."""

    def __init__(self, request: RunRequest, memory: BoardMemory, user: MemoryUser) -> None:
        self._request, self._memory = request, memory
        written = request.written_buffers
        self.uploaded = [one for one in request.used_buffers if not memory.has(one)]
        """Those that the board lacked."""
        self.regions = {one: memory.acquire(one, user, writes=one in written) for one in request.used_buffers}
        self._uploads = [region.transfer for region in self.regions.values() if region.transfer]
        self.windows: MemoryWindows | None = None
        if request.kernel.interface.memory:
            regions = {key: self.regions[window.contents] for key, window in request.buffers.windows.items()}
            self.windows = MemoryWindows(request, regions)
        self.upload_cycles = 0
        """How long the session waited for its arrays. A `Buffer`'s upload is no part of a run."""
        self._values: dict[BufferKey, Any] = {}
        self._last: MemoryTransfer | None = None

    @property
    def are_loaded(self) -> bool:
        return all(upload.is_done for upload in self._uploads)

    def wait(self, cycles: int) -> None:
        """Notes an exchange that went by before the slot was set up."""
        if not self.are_loaded and not all(contents.handle for contents in self.regions):
            self.upload_cycles += cycles

    def collect(self) -> None:
        """Starts to fetch the arrays that the kernel has written. Its slot must be reset first."""
        for key, window in self._request.buffers.windows.items():
            assert self.windows
            contents = window.contents
            if isinstance(contents, ScratchContents):
                self._memory.free(contents)
            elif contents.handle:
                self._values[key] = contents.handle
            elif self.windows.was_written(key):
                keep = functools.partial(self._keep, key, window)
                self._last = self._memory.read(self.regions[contents], contents, keep)
            else:
                assert contents.array is not None
                if not self._request.is_chunk:
                    self._keep(key, window, contents.array.copy())
                self.regions[contents].is_loaded = True

    def store(self, result: Result, channels: list[OutputChannel]) -> Result:
        """The result without the outputs that go to buffers. Starts to write those that came to the host."""
        outputs, warnings = dict(result.outputs), list(result.warnings)
        for channel in channels:
            if contents := self._request.output_buffers.get(name := channel.stream.name):
                array = outputs.pop(name)
                self._values[name] = contents.handle
                if isinstance(channel, BufferOutputChannel):
                    _check_elements_are_whole(channel, contents, self._request.counts.get(name))
                    elements = -(-channel.written_bytes // contents.dtype.itemsize)
                    warnings += _lost_sidebands(channel)
                else:
                    elements = self._write(name, contents, self.regions[contents], array)
                    warnings.append(link_warning(channel.stream))
                if elements < contents.size and not contents.holds_beats:
                    warnings.append(f"{name} filled {elements:,} of its buffer's {contents.size:,} elements")
        return replace(result, outputs=outputs, warnings=warnings)

    @property
    def is_settled(self) -> bool:
        """Whether the transfers of `collect` and `store` are done."""
        return self._last is None or self._last.is_done

    @property
    def values(self) -> dict[BufferKey, Any]:
        """What `Result.buffers` has, once it is settled."""
        order = [*self._request.buffers.windows, *self._request.output_buffers]
        return {key: self._values[key] for key in order if key in self._values}

    def _keep(self, key: BufferKey, window: BufferWindow, array: Array) -> None:
        self._values[key] = window.as_given(array)

    def _write(self, name: str, contents: BufferContents, region: MemoryRegion, array: Array) -> int:
        if array.size > contents.size:
            raise RunError(overflow_problem(name, contents))
        self._last = self._memory.write(region, np.asarray(array, contents.dtype))
        return array.size


def overflow_problem(name: str, contents: BufferContents) -> str:
    """For an output that does not fit."""
    return f"output {name} gave more than the {contents.size:,} elements of its buffer. Make that larger"


def _check_elements_are_whole(
    channel: BufferOutputChannel, contents: BufferContents, count: int | None
) -> None:
    """The memory unit leaves out the bytes that are not kept, which shifts all later elements."""
    stream, size = channel.stream, contents.dtype.itemsize
    beats = channel.beats if count is None else min(channel.beats, count)
    if stream.keep and size > 1 and channel.written_bytes < beats * stream.beat_bytes:
        raise RunError(
            f"output {stream.name} gave beats that lack bytes, so they are not elements of {contents.dtype}. "
            f"Use a buffer of uint8 with lanes={stream.width // 8}, or leave out `output`"
        )


def _lost_sidebands(channel: OutputChannel) -> Iterator[str]:
    for role, port in channel.stream.sidebands.items():
        if channel.was_set(role):
            yield f"{port.name} was set on some beats, and a buffer holds only the data"
