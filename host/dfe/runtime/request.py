"""A run, checked in full before any board is touched."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dfe.data import InputSource, OutputFormat, ReadOptions
from dfe.data.buffer_contents import BufferContents
from dfe.data.coding import PortEncoder, SaturationCount
from dfe.data.commit_gate import CommitGate
from dfe.data.number_format import NumberFormat
from dfe.data.source import columns
from dfe.data.whole import Whole
from dfe.errors import InputError, KernelError, unknown_name
from dfe.kernel import Kernel
from dfe.kernel.interface import StreamPorts
from dfe.library import LIBRARY, LibraryEntry
from dfe.runtime.bus_accesses import BusAccess, first_writes, last_reads
from dfe.runtime.end_condition import EndCondition
from dfe.runtime.memory.buffer import Buffer
from dfe.runtime.memory.port_buffers import PortBuffers
from dfe.runtime.memory.stream_buffers import buffer_source
from dfe.runtime.scalar_values import scalar_code
from dfe.runtime.sideband_options import GivenSideband, merged, with_sidebands
from dfe.runtime.whole_inputs import check_order

if TYPE_CHECKING:
    from dfe.runtime.expectation import Expectation
    from dfe.runtime.result import Result


@dataclass(frozen=True, eq=False)
class RunRequest:
    """A kernel with its data and options, all checked."""

    kernel: Kernel
    sources: tuple[InputSource, ...]
    """One for each input stream; none for a `Stream`, which gets its data later."""
    scalars: Mapping[str, int]
    """The bits of those that the caller set."""
    lanes: Mapping[str, int]
    dtypes: Mapping[str, Any]
    end: EndCondition
    sof: bool
    stall: tuple[int, int]
    stall_state: int
    timeout_s: float | None
    wave: Path | None
    outputs: Mapping[str, Path]
    formats: Mapping[str, NumberFormat] = field(default_factory=dict)
    """By the name of the port."""
    read_as: Mapping[str, str] = field(default_factory=dict)
    has_negative_input: bool = False
    """Of the whole inputs, so that each chunk of them gives the same dtypes."""
    negative_scalars: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()
    """Warnings that are known before the run, other than those of its sources."""
    saturation: Counter[SaturationCount] = field(default_factory=Counter)
    """Of its scalars, and of what was written earlier to a `Stream`."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The plain value of each option that was given, and has a `check` in the table."""
    sidebands: Mapping[str, GivenSideband] = field(default_factory=dict)
    """By the name of the port. Each of `sources` has its own too."""
    commit_gate: CommitGate | None = None
    """Of a job that writes `outputs`, and may be cancelled from another thread."""
    register_writes: Sequence[BusAccess] = ()
    register_reads: Sequence[BusAccess] = ()
    """These two are the caller's own."""
    is_open: bool = False
    """Whether it is of a `Stream`, whose registers may be used at any time."""
    buffers: PortBuffers = field(default_factory=PortBuffers)
    output_buffers: Mapping[str, BufferContents] = field(default_factory=dict)
    home: object = None
    """The board memory whose `Buffer`s it may use in place."""
    is_chunk: bool = False
    """If so, its result leaves out the buffers that it did not write."""
    whole: frozenset[str] = frozenset()
    """The input streams that go before the others, and are not cut into chunks."""
    expectation: "Expectation | None" = None

    def verify(self, result: "Result", *, replays: bool = True) -> None:
        """Raises `MismatchError` if the result is not the expected one. It `replays` for the waveform."""
        if self.expectation:
            from dfe.runtime.mismatch import verify

            verify(self, self.expectation, result, replays=replays)

    @property
    def main_sources(self) -> tuple[InputSource, ...]:
        """Those that outputs follow: all but the whole ones, unless there is no other."""
        return tuple(one for one in self.sources if one.stream.name not in self.whole) or self.sources

    @cached_property
    def written_buffers(self) -> list[BufferContents]:
        """Those that it may write."""
        windows = self.buffers.windows.values()
        return [*self.output_buffers.values(), *(window.contents for window in windows if window.may_write)]

    @cached_property
    def used_buffers(self) -> list[BufferContents]:
        """All that it needs in the board's memory, each once."""
        inputs = filter(None, (source.values.buffer for source in self.sources))
        windows = (window.contents for window in self.buffers.windows.values())
        return list(dict.fromkeys([*inputs, *self.output_buffers.values(), *windows]))

    def conflicts_over(self, contents: BufferContents, to_write: bool) -> bool:
        """Whether it writes a buffer or, if another is to write that, uses it at all."""
        return contents in (self.used_buffers if to_write else self.written_buffers)

    @property
    def first_writes(self) -> list[BusAccess]:
        """All that its bus is given before the input."""
        starts = bool(self.scalars or self.kernel.interface.streams) or not self.is_open
        return first_writes(self.kernel, self.scalars, self.register_writes, self.end, starts=starts)

    @property
    def last_reads(self) -> list[BusAccess]:
        """All that is read from its bus at the end."""
        return last_reads(self.kernel.interface.bus, self.register_reads)

    @property
    def counts(self) -> Mapping[str, int]:
        return self.end.counts

    @property
    def files(self) -> list[Path]:
        """Those that it will write."""
        return [*self.outputs.values(), *filter(None, [self.wave])]

    @property
    def library(self) -> LibraryEntry | None:
        return LIBRARY.get(self.kernel.spec.library_name or "")

    @property
    def required_scalars(self) -> tuple[str, ...]:
        return self.library.required_scalars if self.library else ()

    @property
    def _is_checksum(self) -> bool:
        return bool(self.library and self.library.is_checksum)

    @property
    def is_2d(self) -> bool:
        return bool(self.sources) and self.main_sources[0].is_2d

    @property
    def images(self) -> tuple[int, ...]:
        return self.main_sources[0].images if self.sources else ()

    @property
    def scalar_codes(self) -> dict[str, int]:
        """The scalars as integers that give the same bits, and the same signs, with no format."""
        widths = {scalar.port.name: scalar.port.width for scalar in self.kernel.interface.scalars}
        return {
            name: bits - (bits >> widths[name] - 1 << widths[name]) if name in self.negative_scalars else bits
            for name, bits in self.scalars.items()
        }

    @property
    def warnings(self) -> list[str]:
        """Those that come from reading its options and data."""
        saturation = self.saturation + self._input_saturation
        read = (text for source in self.sources for text in source.values.warnings)
        return [*self.notes, *read, *(place.warning(count) for place, count in saturation.items())]

    @property
    def _input_saturation(self) -> Counter[SaturationCount]:
        return Counter(dict(item for source in self.sources for item in source.values.saturation))

    @cached_property
    def _output_formats(self) -> dict[str, OutputFormat]:
        return {stream.name: self._format(stream) for stream in self.kernel.interface.outputs}

    def format(self, stream: StreamPorts) -> OutputFormat:
        return self._output_formats[stream.name]

    def _format(self, stream: StreamPorts) -> OutputFormat:
        first = self.main_sources[0] if self.sources else None
        dtype = self.dtypes.get(stream.name)
        has_format = any(part.port.name in self.formats for part in stream.fields)
        if dtype is None and self.library and stream.name not in self.lanes and not has_format:
            dtype = self.library.dtype
        return OutputFormat.of(
            stream,
            first,
            lanes=self.lanes.get(stream.name, 1),
            dtype=dtype,
            formats=self.formats,
            has_negatives=self.has_negative_input or bool(self.negative_scalars),
        )

    def reading(self, stream: StreamPorts | None = None) -> ReadOptions:
        """How the data of an input is read, or with none, a scalar."""
        read_as = self.read_as.get(stream.name) if stream else None
        is_video = bool(self.sof and stream and stream.user)
        return ReadOptions(self.formats, read_as, bool(self.library), self._is_checksum, is_video=is_video)

    def source(self, stream: StreamPorts, data: object, *, copy: bool) -> InputSource:
        if isinstance(data, InputSource):
            return data
        if isinstance(data, Whole):
            raise InputError(f"input {stream.name} cannot be Whole here. Pass its data as it is")
        lanes = self.lanes.get(stream.name, 1)
        check = partial(InputSource.of, stream, lanes=lanes, copy=copy, reading=self.reading(stream))
        if isinstance(data, Buffer) and data._home.memory is self.home and not self.is_open:
            has_sidebands = any(port.name in self.sidebands for port in stream.sidebands.values())
            source = buffer_source(stream, data, lanes, check, may_stay=not has_sidebands)
        else:
            source = check(data)
        if self._is_checksum and not (source.beats or source.is_2d):
            raise InputError(
                f"{self.kernel.name} cannot take an empty message, since a frame has at least one beat"
            )
        return source

    def by_stream(self, inputs: Sequence[object]) -> Sequence[object]:
        """The inputs, with those for the fields of a lone stream made into one."""
        streams = self.kernel.interface.inputs
        if len(streams) == 1 < len(inputs) == len(streams[0].fields):
            return [columns(streams[0], inputs, self.reading(streams[0]))]
        return inputs

    def marking_whole(self, inputs: Sequence[object]) -> tuple["RunRequest", list[object]]:
        """Notes which inputs are `Whole`, and returns all without that mark."""
        streams = self.kernel.interface.inputs
        if self.is_open:
            raise InputError("a stream's inputs go in the order of its writes. Leave out Whole")
        marked = {s.name for s, one in zip(streams, inputs, strict=False) if isinstance(one, Whole)}
        if len(streams) == 1 < len(inputs) and not all(isinstance(one, Whole) for one in inputs):
            raise InputError(f"{self.kernel.name} has one input stream, so no part of it can go first")
        plain = [one.data if isinstance(one, Whole) else one for one in inputs]
        return replace(self, whole=self.whole | marked), plain

    def with_inputs(self, inputs: Sequence[object], *, copy: bool) -> "RunRequest":
        if any(isinstance(one, Whole) for one in inputs):
            marked, plain = self.marking_whole(inputs)
            return marked._with_inputs(plain, copy=copy)
        return self._with_inputs(inputs, copy=copy)

    def _with_inputs(self, inputs: Sequence[object], *, copy: bool) -> "RunRequest":
        streams = self.kernel.interface.inputs
        if inputs and not self.kernel.interface.streams:
            if self.kernel.interface.bus:
                raise InputError(
                    f"{self.kernel.name} has a register bus and no stream. Write to it with registers"
                )
            raise KernelError(self.kernel.spec.no_stream_hint)
        inputs = self.by_stream(inputs)
        if len(inputs) != len(streams):
            names = f" ({', '.join(stream.name for stream in streams)})" if streams else ""
            cure = "Pass one array or file for each, in that order"
            if bundle := next((stream for stream in streams if len(stream.fields) > 1), None):
                fields = ", ".join(part.name for part in bundle.fields)
                cure += f". The fields of {bundle.name} ({fields}) go together, as a dict or a table"
                cure += ", or as an array each" * (len(streams) == 1)
            raise InputError(
                f"{self.kernel.name} has {len(streams)} input stream{'s' * (len(streams) != 1)}{names} "
                f"but was given {len(inputs)}. {cure}"
            )
        sources = [self.source(stream, data, copy=copy) for stream, data in zip(streams, inputs, strict=True)]
        check_order(self.kernel, sources, self.whole)
        sources = [
            with_sidebands(*pair, self.sidebands, sof=self.sof) for pair in zip(sources, streams, strict=True)
        ]
        request = replace(self, sources=tuple(sources), has_negative_input=False)
        # Looking for a negative value may read all of the data, so that is done only where it could matter.
        could_change = any(form.element.kind in "uV" for form in request._output_formats.values())
        if could_change and any(source.has_negatives() for source in sources):
            return replace(request, has_negative_input=True)
        return request

    def followed_by(self, later: "RunRequest", absent: Collection[str] = ()) -> "RunRequest":
        """For a `Stream` that gets more inputs. Its first stay, since the outputs follow them."""
        if not self.sources:
            return later
        for first, source in zip(self.sources, later.sources, strict=True):
            if source.stream.name in absent:
                continue
            if [kind.kind in "fc" for kind in first.kinds] != [kind.kind in "fc" for kind in source.kinds]:
                raise InputError(
                    f"stream {first.stream.name!r} was first given {first.values.counts_as}, and would now "
                    f"get the bits of {source.values.counts_as}. Write one kind of number, or set formats"
                )
        is_negative = self.has_negative_input or any(source.has_negatives() for source in later.sources)
        return replace(
            self,
            has_negative_input=is_negative,
            sidebands=merged(self.sidebands, later.sidebands),
            saturation=self.saturation + later._input_saturation,
        )

    def with_first_inputs(self, sources: Mapping[int, InputSource]) -> "RunRequest":
        """For a `Stream`, some of whose inputs have had only empty stand-ins so far."""
        return replace(self, sources=tuple(sources.get(n, old) for n, old in enumerate(self.sources)))

    def check_can_end(self) -> None:
        if self.kernel.interface.streams or not self.kernel.interface.bus:
            self.end.check_suits(self.kernel)

    def check_scalars(self) -> None:
        """Refuses a library kernel that lacks a scalar which it needs."""
        ports = {scalar.port.name for scalar in self.kernel.interface.scalars}
        for name in self.required_scalars:
            if name in ports and name not in self.scalars:
                raise InputError(
                    f"{self.kernel.name} needs its {name}. Pass scalars={{{name!r}: N}} (--set {name}=N)"
                )

    def with_scalars(self, scalars: Mapping[str, object]) -> "RunRequest":
        return self.with_scalar_lists({name: [value] for name, value in scalars.items()})[0]

    def with_scalar_lists(
        self, lists: Mapping[str, Iterable[object]]
    ) -> tuple["RunRequest", dict[str, list[int]]]:
        """For scalars that have a value for each chunk. Also returns those, as `scalar_codes` would."""
        if not lists:
            return self, {}
        ports = {scalar.port.name: scalar.port for scalar in self.kernel.interface.scalars}
        codes, saturation = {}, self.saturation
        for name, values in lists.items():
            if name not in ports:
                is_parameter = name in self.kernel.spec.parameter_values
                hint = f". {name} is a parameter: use parameters= or --param" if is_parameter else ""
                raise InputError(f"{self.kernel.name}: {unknown_name('scalar', str(name), ports)}{hint}")
            encoder = PortEncoder(
                f"scalar {name!r}", self.reading().coding(name, ports[name], ports[name].width)
            )
            codes[name] = [scalar_code(encoder, value) for value in values]
            saturation = saturation + encoder.saturation
        negative = {name for name, own in codes.items() if min(own, default=0) < 0}
        request = replace(
            self,
            scalars=self._scalars_with({name: own[0] if own else 0 for name, own in codes.items()}),
            negative_scalars=self.negative_scalars - codes.keys() | negative,
            saturation=saturation,
        )
        return request, codes

    def with_scalar_bits(self, scalars: Mapping[str, int]) -> "RunRequest":
        """Sets the bits of scalars, whatever they mean. The outputs keep their dtypes."""
        return replace(self, scalars=self._scalars_with(scalars)) if scalars else self

    def _scalars_with(self, scalars: Mapping[str, int]) -> dict[str, int]:
        widths = {scalar.port.name: scalar.port.width for scalar in self.kernel.interface.scalars}
        bits = {name: value & (1 << widths[name]) - 1 for name, value in scalars.items()}
        return {**self.scalars, **bits}
