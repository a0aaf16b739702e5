"""What a kernel is given: the user's data and scalars, and something suitable for all that is left out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dfe.data import InputSource, bits
from dfe.errors import InputError
from dfe.kernel import Kernel
from dfe.kernel.interface import KernelInterface, StreamPorts
from dfe.runtime.options import RunOptions
from dfe.runtime.preparation import prepare
from dfe.runtime.request import RunRequest

FRAMES, FRAME_BEATS = 16, 64
"""Powers of two, to suit kernels that work in blocks."""
SOURCE_BEATS = 1024
MAX_BYTES = 64 << 20
"""Of each input, and of each output with a count. Runs are compared in memory."""
SMALL_BITS = 8
"""Of the random values for a kernel whose time grows with them."""

_CUT_BEATS = 37
"""A prime, so that it ends inside a block of any size."""


@dataclass(frozen=True)
class KernelStimulus:
    """The data and scalars that a kernel's experiments use."""

    request: RunRequest
    seed: int
    is_random: bool
    """Whether the data is made up."""
    picked: dict[str, int]
    """Values for scalars that would have been 0. They are in the request too."""
    is_small: bool = False
    """Whether random values have only `SMALL_BITS`."""

    @classmethod
    def of(cls, kernel: Kernel, inputs: Sequence[object], options: RunOptions) -> "KernelStimulus":
        request = prepare(kernel, options, has_inputs=bool(inputs))
        interface = request.kernel.interface
        seed = request.options.get("seed", 0)
        if inputs:
            request = request.with_inputs(inputs, copy=False)
        else:
            request = request.with_inputs(random_sources(interface, seed), copy=False)
        if interface.outputs and not interface.inputs and not request.end.is_stated:
            counts = {stream.name: SOURCE_BEATS for stream in interface.outputs}
            request = replace(request, end=request.end.counting(counts))
        request.check_can_end()
        _check(request)
        # A gain or length of 0 hides everything. A single bit is a switch, which is safer left off.
        unset = [s.port for s in interface.scalars if s.port.name not in request.scalars and not s.default]
        wide = (port for port in unset if port.width > 1)
        picked = {port.name: (3 + 2 * n) % (1 << port.width) for n, port in enumerate(wide)}
        return cls(request.with_scalar_bits(picked), seed, bool(interface.inputs) and not inputs, picked)

    def without_picks(self) -> "KernelStimulus":
        scalars = {name: value for name, value in self.request.scalars.items() if name not in self.picked}
        return replace(self, request=replace(self.request, scalars=scalars), picked={})

    def with_small_values(self) -> "KernelStimulus":
        """Other random data, for a kernel that takes its values as lengths or numbers of steps."""
        sources = random_sources(self.request.kernel.interface, self.seed, is_small=True)
        return replace(self, request=self.request.with_inputs(sources, copy=False), is_small=True)

    def other(self) -> RunRequest:
        """As many frames and beats, of other data, and with other values for the scalars that were picked."""
        rng = np.random.default_rng([self.seed, 1])
        sources = tuple(
            _random_source(source.stream, source.frames, source.beats // source.frames, rng, self.is_small)
            if source.frames
            else source
            for source in self.request.sources
        )
        scalars = {name: value ^ 2 for name, value in self.picked.items()}
        return replace(self.request, sources=sources).with_scalar_bits(scalars)

    def beginning(self, most_beats: int = _CUT_BEATS) -> RunRequest:
        """Only a part of each input's first frame."""
        return replace(
            self.request, sources=tuple(_beginning(one, most_beats) for one in self.request.sources)
        )

    def describe(self) -> list[str]:
        request = self.request
        origin = f"random, from seed {self.seed}" if self.is_random else "as given"
        if self.is_small:
            origin += f", below {1 << SMALL_BITS} as larger values make it too slow"
        lines = [
            f"{source.stream.name}: {source.beats:,} beats in {source.frames:,} frame"
            f"{'s' * (source.frames != 1)}, {origin}"
            for source in request.sources
        ]
        lines += [f"{name}: the first {count:,} beats" for name, count in request.counts.items()]
        for scalar in request.kernel.interface.scalars:
            name = scalar.port.name
            if name in self.picked:
                lines.append(f"{name} = {self.picked[name]}, picked as 0 can hide faults (--set {name}=V)")
            elif name in request.scalars:
                lines.append(f"{name} = {request.scalars[name]}")
            else:
                lines.append(f"{name} = {scalar.default}, not set (--set {name}=V)")
        return lines


def random_sources(
    interface: KernelInterface, seed: int, *, is_small: bool = False
) -> tuple[InputSource, ...]:
    """Frames of random data for each input."""
    rng = np.random.default_rng(seed)
    return tuple(_random_source(stream, FRAMES, FRAME_BEATS, rng, is_small) for stream in interface.inputs)


def first_beats(source: InputSource, most: int) -> InputSource:
    """As many whole frames as fit, or else the start of the first."""
    if source.beats <= most:
        return source
    if source.is_2d and (frames := most // (source.beats // source.length)):
        return source.cut(0, frames)
    return _start_of_frame(source, most)


def _check(request: RunRequest) -> None:
    if request.sources and not any(source.beats for source in request.sources):
        raise InputError("the input is empty. Give some data, or leave INPUT out to get random data")
    sizes = [(source.stream, source.beats) for source in request.sources]
    for stream in request.kernel.interface.outputs:
        request.format(stream)
        sizes.append((stream, request.counts.get(stream.name, 0)))
    for stream, beats in sizes:
        if beats > (most := MAX_BYTES // stream.beat_bytes):
            raise InputError(
                f"a check takes at most {most:,} beats of stream {stream.name!r}, not {beats:,}. Use fewer"
            )


def _random_source(
    stream: StreamPorts, frames: int, frame_beats: int, rng: np.random.Generator, is_small: bool
) -> InputSource:
    shape = (frames, frame_beats)
    if len(stream.fields) > 1:
        dtype = [(field.name, bits.element_dtype(field.port.width)) for field in stream.fields]
        records = np.empty(shape, dtype)
        for field in stream.fields:
            records[field.name] = random_values(shape, field.port.width, rng, is_small)
        return InputSource.of(stream, records)
    lanes, odd_bits = divmod(stream.width, 8)
    if stream.keep and lanes > 1 and not odd_bits and not is_small:
        ragged = (frames, frame_beats * lanes - int(rng.integers(1, lanes)))
        return InputSource.of(stream, random_values(ragged, 8, rng, is_small), lanes=lanes)
    return InputSource.of(stream, random_values(shape, stream.width, rng, is_small))


def random_values(shape: tuple[int, int], width: int, rng: np.random.Generator, is_small: bool) -> bits.Array:
    """Unsigned values of that width. Over 64 bits, each is a row of bytes."""
    if width > bits.WORD_BITS:
        rows = rng.integers(0, 256, (*shape, bits.byte_count(width)), np.uint8)
        if is_small:
            rows[..., SMALL_BITS // 8 :] = 0
        return bits.masked(rows, width)
    return rng.integers(
        0, 1 << (min(width, SMALL_BITS) if is_small else width), shape, bits.integer_dtype(width)
    )


def _beginning(source: InputSource, most_beats: int) -> InputSource:
    if not source.frames:
        return source
    return _start_of_frame(source, max(min(most_beats, source.beats // source.frames - 1), 1))


def _start_of_frame(source: InputSource, beats: int) -> InputSource:
    array = source.values.array
    frame = np.asarray(array[:1])[0] if source.is_2d else array
    return replace(
        source, values=replace(source.values, array=frame[: beats * source.lanes], is_2d=False, image_lines=0)
    )
