"""A request cut into runs that each start from reset. A chunk is made only when a board takes it."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from dataclasses import replace
from typing import Any

from dfe.board import Result
from dfe.data import InputSource
from dfe.data.commit_gate import CommitGate
from dfe.errors import InputError
from dfe.kernel import Kernel
from dfe.manager.work.interface import ChunkedWork
from dfe.manager.work.job_data import JobData
from dfe.manager.work.output_sinks import ArrayOrFileSink, SinkType
from dfe.manager.work.overlap import MAX_LENGTH, checked_overlap, overlap_pair
from dfe.manager.work.result_joiner import ChunkSpan, ResultJoiner
from dfe.runtime.memory.port_buffers import PortBuffers
from dfe.runtime.request import RunRequest
from dfe.runtime.value_checks import whole

MAX_CHUNKS = 1_000_000
WITH_MEMORY = " with memory"
"""Ends the `kernel` of a job whose image keeps whole inputs, if its target has memory."""


def is_per_chunk(value: object) -> bool:
    """Whether a scalar was given as an array."""
    return isinstance(value, list | tuple | range) or bool(getattr(value, "ndim", 0))


def refuse_copies(kernel: str, part: str, scalars: Iterable[Sequence[int]]) -> None:
    """Raises if a kernel without inputs would give the same data in each part. `scalars` vary by part."""
    if all(len(set(values)) < 2 for values in scalars):
        raise InputError(
            f"{kernel} has no input and each {part} starts from reset, so all would give the same data. "
            f"Give a scalar, such as a seed, a list with a different value for each {part}, or run it whole"
        )


class KernelChunks(ChunkedWork):
    """The `ChunkedWork` of a kernel. Without `chunk` it is the request itself, as one run."""

    sink: SinkType = ArrayOrFileSink

    def __init__(
        self, request: RunRequest, chunk: object, overlap: object, scalars: Mapping[str, Any]
    ) -> None:
        self.image_kernels: tuple[Kernel, ...] = (request.kernel,)
        """Those that a board is loaded with for it."""
        cut = _cut_sources(request)
        self.size = _size(request, scalars, is_chunked=chunk is not None)
        self._length = max(self.size, 1) if chunk is None else whole("chunk", chunk, 1, MAX_LENGTH)
        self.chunks = max(-(-self.size // self._length), 1)
        self._check_count()
        for name, values in scalars.items():
            self._check_length(name, values)
        request = replace(request, commit_gate=CommitGate()) if request.outputs else request
        self.request, self.scalars = request.with_scalar_lists(scalars)
        self.data = JobData(request, self.chunks)
        self.memory_bytes, self.data_bytes = self.data.needed_bytes, self.data.link_bytes
        # A model that records a waveform is an image of its own.
        self.kernel = request.kernel.digest + str(request.wave or "") + WITH_MEMORY * self.data.has_whole
        self.wants_memory_unit = self.data.has_whole
        beats = max(
            (source.beats for source in cut),
            default=self.size if request.counts or not request.sources else 0,
        )
        first_beats = max((source.beats for source in request.sources if source not in cut), default=0)
        self.chunk_beats = beats * self.size_of(0) // max(self.size, 1)
        # Without other inputs, output may come while a whole one is still going in.
        self.chunk_beats = self.chunk_beats + first_beats if cut else max(self.chunk_beats, first_beats)
        self.chunk_beats = max(self.chunk_beats, request.end.cycles or 0)
        sizes = tuple(contents.nbytes for contents in request.used_buffers)
        self.profile_key = self.kernel, request.stall, first_beats, sizes
        # Under emulation, a stranger's kernel could read its neighbours' slots.
        self.can_share = not (request.wave or request.kernel.spec.sandbox or self.data.wanted_bytes)
        self.overlap = overlap_pair(overlap)
        """The elements that a chunk gets from before it, and from after it."""
        self._joiner = None if chunk is None else ResultJoiner(self.request, self.chunks, self.sink)
        self._result: Result | None = None
        if chunk is None and any(self.overlap):
            raise InputError("overlap applies only between chunks: give chunk too, or leave it out")
        if chunk is not None:
            if cut:
                self.overlap = checked_overlap(request, overlap, (self.chunks - 1) * self._length)
            self._check_cuts()
        if self.chunks > 1 and not cut:
            refuse_copies(request.kernel.name, "chunk", self.scalars.values())

    def size_of(self, index: int) -> int:
        return min(self._length, self.size - index * self._length)

    def chunk(self, index: int) -> RunRequest:
        request = self.request.with_scalar_bits(
            {name: own[index] for name, own in self.scalars.items() if own}
        )
        if not self._joiner:
            return request
        start, span = index * self._length, self._span(index)
        cut = {one: one.cut(start - span.lead, start + span.own + span.tail) for one in _cut_sources(request)}
        return replace(
            request,
            sources=tuple(cut.get(source, source) for source in request.sources),
            end=request.end if cut else request.end.counting(dict.fromkeys(request.counts, span.own)),
            outputs={},
            is_chunk=True,
        )

    def write(self, index: int, outcome: Result, confirm: Callable[[], None]) -> None:
        """Writes a chunk to any output files. Unlike `add`, it is called without the manager's lock."""
        if self._joiner and self.request.outputs:
            self._joiner.write(index, self._span(index), outcome, confirm)

    def add(self, index: int, outcome: Result) -> None:
        if self._joiner:
            self._joiner.add(index, self._span(index), outcome)
        else:
            self._result = outcome

    def finish(self) -> Result | None:
        if result := self._joiner.finish(self.request) if self._joiner else self._result:
            self.request.verify(result, replays=False)
        return result

    def discard(self) -> None:
        self.request = replace(self.request, sources=(), buffers=PortBuffers(), expectation=None)
        self.data.discard()
        if self._joiner:
            self._joiner.discard()
            if not self.has_partial_files:
                self._joiner.discard_sinks()

    @property
    def has_partial_files(self) -> bool:
        return bool(self._joiner and self.request.outputs)

    def delete_partial_files(self) -> None:
        assert self._joiner
        self._joiner.discard()
        self._joiner.discard_sinks()

    def _span(self, index: int) -> ChunkSpan:
        start, own, (before, after) = index * self._length, self.size_of(index), self.overlap
        tail = min(after, self.size - start - own)
        is_ragged = start + own + tail == self.size and bool(self.size % self._length)
        return ChunkSpan(min(before, start), own, tail, is_ragged)

    def _check_count(self) -> None:
        if self.chunks > MAX_CHUNKS:
            least = -(-self.size // MAX_CHUNKS)
            raise InputError(f"a job has at most {MAX_CHUNKS:,} chunks. Make chunk at least {least:,}")

    def _check_cuts(self) -> None:
        request, cut = self.request, _cut_sources(self.request)
        if request.wave:
            raise InputError("a waveform shows one run: leave out chunk, or wave")
        if request.sources and not (cut or request.counts or self.scalars):
            raise InputError(
                "every input is whole, so chunk has nothing to cut. Give count too, or leave it out"
            )
        if any(self.overlap) and not cut:
            raise InputError(
                f"overlap repeats input, and {request.kernel.name} has none to cut. Leave it out"
            )
        lengths = {source.stream.name: source.length for source in cut} or request.counts
        if len(set(lengths.values())) > 1:
            listed = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
            raise InputError(f"chunk cuts every stream at the same places, so they need one length: {listed}")
        # Every cut falls between beats if the second does, the start of the last chunk's overlap,
        # and the end of the first's.
        last = self.chunks - 1
        for source in cut:
            source.cut(last * self._length - self._span(last).lead, self._length)
            source.cut(0, self._span(0).length)

    def _check_length(self, name: str, values: Sized) -> None:
        if len(values) != self.chunks and (self.size or len(values)):
            raise InputError(
                f"scalar {name!r} has {len(values):,} values, but the job has {self.chunks:,} "
                f"chunk{'s' * (self.chunks != 1)}. Give one value, or one for each chunk"
            )


def _cut_sources(request: RunRequest) -> list[InputSource]:
    return [source for source in request.sources if source.stream.name not in request.whole]


def _size(request: RunRequest, scalars: Mapping[str, Sized], *, is_chunked: bool) -> int:
    """The length of what is cut: the inputs, or else `count`, or else the lists of scalars."""
    if cut := _cut_sources(request):
        return cut[0].length
    if is_chunked and scalars and not request.counts:
        return max(1, *map(len, scalars.values()))
    return request.end.size
