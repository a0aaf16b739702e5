"""A kernel on one board of a ring, and where its inputs come from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from dfe.data import InputSource, OutputFormat, ReadOptions
from dfe.data.bits import DType
from dfe.errors import InputError, unknown_name
from dfe.kernel.interface import StreamPorts
from dfe.ring.capture import OutputCapture
from dfe.ring.sidebands import carried, check_given
from dfe.runtime.options import RunOptions
from dfe.runtime.preparation import KernelLike, prepare
from dfe.runtime.request import RunRequest


class Stage:
    """A kernel on one board of a ring, from `Ring.stage`.

    As an input of another stage it stands for its first output, and `stage["name"]` for another.
    """

    def __init__(self, plan: "StagePlan") -> None:
        self._plan = plan

    @property
    def rank(self) -> int:
        """The place of its board in the ring."""
        return self._plan.rank

    def __getitem__(self, name: str) -> "StageOutput":
        names = [stream.name for stream in self._plan.request.kernel.interface.outputs]
        if name not in names:
            raise InputError(f"{self}: {unknown_name('output stream', str(name), names)}")
        return StageOutput(self._plan, names.index(name))

    def __repr__(self) -> str:
        return repr(self._plan)


@dataclass(eq=False, repr=False)
class StagePlan:
    """A checked request on one rank, with the outputs that feed it."""

    is_passive: ClassVar[bool] = False
    """Whether it only passes on what it is given."""

    rank: int
    request: RunRequest
    owner: object
    """The ring that `rank` counts in."""
    links: dict[int, "StageOutput"] = field(default_factory=dict)
    """What feeds each input that the host does not."""
    frames: int | None = None
    """How many go in, if that is known."""
    open_inputs: set[int] = field(default_factory=set, kw_only=True)
    """Those whose `Feedback` has not been connected yet."""
    captures: dict[int, OutputCapture] = field(default_factory=dict, kw_only=True)
    """The outputs that are not decoded."""

    @cached_property
    def handle(self) -> Stage:
        """What a user holds of it."""
        return Stage(self)

    def __repr__(self) -> str:
        return f"{self.request.kernel.name} on rank {self.rank}"

    def format(self, stream: StreamPorts) -> OutputFormat:
        return self.request.format(stream)

    def element(self, stream: StreamPorts) -> DType:
        return self.format(stream).element

    def misfit(self, output: StreamPorts, reader: StreamPorts) -> str | None:
        """Why the reader cannot take this output, and the cure."""
        if output.width == reader.width:
            return None
        return f"that has {output.width}. Match their parameters, or put a kernel that converts between them"


class StageOutput(NamedTuple):
    """One output stream of a stage."""

    stage: StagePlan
    number: int

    @property
    def stream(self) -> StreamPorts:
        return self.stage.request.kernel.interface.outputs[self.number]

    def __repr__(self) -> str:
        return f"output {self.stream.name} of {self.stage}"

    def stand_in(self, reader: StreamPorts, reading: ReadOptions) -> InputSource:
        """No data, but of the kind that this output gives, for the reader's outputs to follow."""
        request = self.stage.request
        is_raw = bool(request.sources and request.main_sources[0].values.is_raw and self.stream.keep)
        nothing = np.empty((0, 0) if request.is_2d else 0, np.uint8)
        form = self.stage.format(self.stream).seen_by(reader)
        values = form.values_for(reader, reading, nothing, is_2d=request.is_2d, is_raw=is_raw)
        if images := request.images:
            values = replace(
                values, array=np.empty((images[0] * images[1], 0), np.uint8), image_lines=images[1]
            )
        return InputSource(reader, replace(values, sidebands=carried(self.stream, reader)), 1)


class Feedback:
    """An input for a stage whose writer is made later, from `Ring.feedback`."""

    def __init__(self, owner: object) -> None:
        self._owner = owner
        self._readers: list[tuple[StagePlan, int]] = []
        self._output: StageOutput | None = None

    def connect(self, writer: Stage | StageOutput) -> None:
        """Says which output it stands for: a stage's first, or `stage["name"]`."""
        if self._output:
            raise InputError(f"this feedback is already connected, to {self._output}")
        if not (output := as_output(writer, self._owner)):
            raise InputError(f"connect takes a stage or one of its outputs, not a {type(writer).__name__}")
        requests = {stage: stage.request for stage, _ in self._readers}
        for stage, number in self._readers:
            sources = list(requests[stage].sources)
            sources[number] = _linked_source(requests[stage], number, output)
            requests[stage] = requests[stage].with_inputs(sources, copy=False)
        for stage, request in requests.items():
            _check_same_outputs(stage, request, output)
        for stage, number in self._readers:
            stage.request, stage.links[number] = requests[stage], output
            stage.open_inputs.remove(number)
        self._output = output


def _check_same_outputs(stage: StagePlan, connected: RunRequest, output: StageOutput) -> None:
    """Other stages have been checked against its outputs, so a connection must not change their dtypes."""
    for stream in connected.kernel.interface.outputs:
        before, after = stage.element(stream), connected.format(stream).element
        if before != after:
            raise InputError(
                f"output {stream.name} of {stage} was taken to be {before}, and {output} would make it "
                f"{after}. Say which it is, with `formats` or `dtype` for that stage"
            )


def as_output(given: object, owner: object) -> StageOutput | None:
    """None for anything that the host is to send."""
    if isinstance(given, Feedback):
        if given._owner is not owner:
            raise InputError("this feedback is of another ring, and no link leaves a partition")
        return given._output
    if isinstance(given, Stage | StagePlan):
        plan = given._plan if isinstance(given, Stage) else given
        if not plan.request.kernel.interface.outputs:
            raise InputError(f"{plan} has no output stream to read from")
        given = StageOutput(plan, 0)
    if not isinstance(given, StageOutput):
        return None
    plan_of(given.stage.handle, owner)
    return given


def plan_of(stage: object, owner: object) -> StagePlan:
    """What stands behind a user's stage. Raises `InputError` unless that is one of the `owner` ring."""
    if not isinstance(stage, Stage):
        raise InputError(f"expected a stage from Ring.stage(), not a {type(stage).__name__}")
    if stage._plan.owner is not owner:
        raise InputError(f"{stage} is a stage of another ring, and no link leaves a partition")
    return stage._plan


def make_stage(
    owner: object, rank: int, kernel: KernelLike, inputs: Sequence[object], options: RunOptions
) -> StagePlan:
    """A stage of the `owner` ring, with its options and inputs checked."""
    request = prepare(kernel, options, has_inputs=bool(inputs))
    streams = request.kernel.interface.inputs
    links = {number: output for number, given in enumerate(inputs) if (output := as_output(given, owner))}
    sources = list(inputs)
    later = {n: given for n, given in enumerate(inputs) if isinstance(given, Feedback) and n not in links}
    if len(inputs) == len(streams):
        for number, output in links.items():
            sources[number] = _linked_source(request, number, output)
        for number in later:
            sources[number] = _unknown_source(request, streams[number])
    request = request.with_inputs(sources, copy=True)
    request.check_can_end()
    request.check_scalars()
    stage = StagePlan(rank, request, owner, links, frames_in(request, links), open_inputs=set(later))
    for number, feedback in later.items():
        feedback._readers.append((stage, number))
    return stage


def _linked_source(request: RunRequest, number: int, output: StageOutput) -> InputSource:
    reader = request.kernel.interface.inputs[number]
    if misfit := output.stage.misfit(output.stream, reader):
        raise InputError(
            f"input {reader.name} of {request.kernel.name} has {reader.width} bits, "
            f"and cannot read {output}: {misfit}"
        )
    check_given(output.stream, reader, request.sidebands)
    return output.stand_in(reader, request.reading(reader))


def _unknown_source(request: RunRequest, reader: StreamPorts) -> InputSource:
    """No data, of the kind that the reader's own ports and formats say."""
    form = OutputFormat.of(reader, None, formats=request.formats)
    nothing = np.empty(0, np.uint8)
    return InputSource(
        reader, form.values_for(reader, request.reading(reader), nothing, is_2d=False, is_raw=False), 1
    )


def frames_in(request: RunRequest, links: Mapping[int, StageOutput]) -> int | None:
    """How many frames a stage gets, if that is known."""
    main = request.main_sources
    frames = [one.frames for number, one in enumerate(request.sources) if number not in links and one in main]
    frames += [link.stage.frames for link in links.values() if link.stage.frames is not None]
    return max(frames, default=None)


def with_writers(stages: Iterable[StagePlan]) -> list[StagePlan]:
    """These and all that feed them, writers first as far as loops allow."""
    ordered: list[StagePlan] = []
    seen: set[StagePlan] = set()
    stack = [(stage, False) for stage in reversed(list(stages))]
    while stack:
        stage, has_writers = stack.pop()
        if has_writers:
            ordered.append(stage)
        elif stage not in seen:
            seen.add(stage)
            stack += [(stage, True), *((link.stage, False) for link in reversed(stage.links.values()))]
    for stage in (stage for stage in ordered if stage.open_inputs):
        name = stage.request.kernel.interface.inputs[min(stage.open_inputs)].name
        raise InputError(f"input {name} of {stage} is a feedback that has no writer. Call its connect()")
    for link in (link for stage in ordered for link in stage.links.values()):
        if link.stream.name in link.stage.request.outputs:
            raise InputError(f"{link} goes to another stage, so it cannot also be written to a file")
    return ordered
