"""A request cut into runs that each start from reset. A chunk is made only when a board takes it."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from dataclasses import replace
from typing import Any

from dfe.board import Result
from dfe.data.arrays import MAX_BEATS
from dfe.data.commit_gate import CommitGate
from dfe.errors import InputError
from dfe.kernel import Kernel
from dfe.manager.work.interface import ChunkedWork
from dfe.manager.work.result_joiner import ArrayOrFileSink, ChunkSpan, ResultJoiner, SinkType
from dfe.runtime.request import RunRequest
from dfe.runtime.value_checks import whole

MAX_CHUNKS = 1_000_000
_MAX_LENGTH = MAX_BEATS * 512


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
        # A model that records a waveform is an image of its own.
        self.kernel = request.kernel.digest + str(request.wave or "")
        self.image_kernels: tuple[Kernel, ...] = (request.kernel,)
        """Those that a board is loaded with for it."""
        self.size = request.sources[0].length if request.sources else request.end.size
        self._length = max(self.size, 1) if chunk is None else whole("chunk", chunk, 1, _MAX_LENGTH)
        self.chunks = max(-(-self.size // self._length), 1)
        self._check_count()
        for name, values in scalars.items():
            self._check_length(name, values)
        request = replace(request, commit_gate=CommitGate()) if request.outputs else request
        self.request, self.scalars = request.with_scalar_lists(scalars)
        beats = max((source.beats for source in request.sources), default=self.size)
        self.chunk_beats = beats * self.size_of(0) // max(self.size, 1)
        self.profile_key = self.kernel, request.stall
        # Under emulation, a stranger's kernel could read its neighbours' slots.
        self.can_share = not (request.wave or request.kernel.spec.sandbox)
        self.overlap = 0 if overlap is None else whole("overlap", overlap, 0, _MAX_LENGTH)
        self._joiner = None if chunk is None else ResultJoiner(self.request, self.chunks, self.sink)
        self._result: Result | None = None
        if chunk is None and self.overlap:
            raise InputError("overlap is between chunks: give chunk too, or leave it out")
        if chunk is not None:
            if overlap is None and request.library:
                parameters: Mapping[str, Any] = request.kernel.spec.parameter_values
                self.overlap = request.library.overlap(parameters, request.is_2d)
            self._check_cuts()
        if self.chunks > 1 and not request.sources:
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
        return replace(
            request,
            sources=tuple(source.cut(start - span.lead, start + span.own) for source in request.sources),
            end=request.end
            if request.sources
            else request.end.counting(dict.fromkeys(request.counts, span.own)),
            outputs={},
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
        return self._joiner.finish(self.request) if self._joiner else self._result

    def discard(self) -> None:
        self.request = replace(self.request, sources=())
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
        own = self.size_of(index)
        return ChunkSpan(min(self.overlap, index * self._length), own, is_ragged=own < self._length)

    def _check_count(self) -> None:
        if self.chunks > MAX_CHUNKS:
            least = -(-self.size // MAX_CHUNKS)
            raise InputError(f"a job has at most {MAX_CHUNKS:,} chunks. Make chunk at least {least:,}")

    def _check_cuts(self) -> None:
        request = self.request
        if request.wave:
            raise InputError("a waveform shows one run: leave out chunk, or wave")
        if request.buffers.windows:
            raise InputError("a job with buffers is one run: leave out chunk")
        if self.overlap and not request.sources:
            raise InputError(f"overlap repeats input, and {request.kernel.name} has none. Leave it out")
        lengths = {source.stream.name: source.length for source in request.sources} or request.counts
        if len(set(lengths.values())) > 1:
            listed = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
            raise InputError(f"chunk cuts every stream at the same places, so they need one length: {listed}")
        # Every cut falls between beats if the second does, and the start of the last chunk's overlap.
        last = self.chunks - 1
        for source in request.sources:
            source.cut(last * self._length - self._span(last).lead, self._length)

    def _check_length(self, name: str, values: Sized) -> None:
        if len(values) != self.chunks and (self.size or len(values)):
            raise InputError(
                f"scalar {name!r} has {len(values):,} values, but the job has {self.chunks:,} "
                f"chunk{'s' * (self.chunks != 1)}. Give one value, or one for each chunk"
            )
