"""One task of a graph, and the outputs that it reads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from dfe.errors import InputError, unknown_name
from dfe.graph.predict.trained_model import Features, KernelRates
from dfe.kernel.interface import StreamPorts
from dfe.runtime.memory.port_buffers import BufferKey, buffer_name
from dfe.runtime.request import RunRequest
from dfe.runtime.result import Result

Device = Literal["cpu", "board"]
RETURNED = "out"
"""The name of a function's one output."""


class CpuRoutine(NamedTuple):
    """What a core runs: a task's own function, or its kernel's twin."""

    function: Callable[..., Any]
    keywords: Mapping[str, object]
    features: Features
    is_stock: bool = False
    """Whether it is a library kernel's own twin."""


@dataclass(frozen=True, eq=False, repr=False)
class TaskNode:
    """All that is known of one task. Users hold a `Task` in its place."""

    name: str
    number: int
    owner: object
    inputs: tuple[object, ...]
    """Each is a `TaskOutput`, or else comes from the host: for a kernel, as an `InputSource`."""
    request: RunRequest | None
    """Of a kernel, with no data for the inputs that other tasks give."""
    rates: KernelRates | None
    routine: CpuRoutine | None
    device: Device | None
    is_kept: bool
    buffer_links: Mapping[BufferKey, "TaskOutput"] = field(default_factory=dict)
    """The buffers that other tasks give, for which the request has stand-ins."""

    def __repr__(self) -> str:
        return f"task {self.name!r}"

    @property
    def run(self) -> RunRequest:
        """The request of a task that is known to be a kernel."""
        assert self.request
        return self.request

    @property
    def buffers(self) -> dict[str, BufferKey]:
        """The keys of its buffers, by the names under which other tasks read them."""
        return {buffer_name(key): key for key in self.request.buffers.windows} if self.request else {}

    @property
    def outputs(self) -> list[str]:
        return [s.name for s in self.request.kernel.interface.outputs] if self.request else [RETURNED]

    @cached_property
    def links(self) -> dict[int, "TaskOutput"]:
        """By the place of the input."""
        return {place: given for place, given in enumerate(self.inputs) if isinstance(given, TaskOutput)}

    @property
    def all_links(self) -> list["TaskOutput"]:
        return [*self.links.values(), *self.buffer_links.values()]

    @cached_property
    def parents(self) -> list[int]:
        return sorted({link.task.number for link in self.all_links})


@dataclass(frozen=True, repr=False)
class TaskOutput:
    """An output stream or a buffer of a task, as the input of another."""

    task: TaskNode
    name: str

    def __repr__(self) -> str:
        return f"output {self.name} of {self.task}"

    @cached_property
    def stream(self) -> StreamPorts | None:
        """None for a buffer, and for what a function returns."""
        streams = self.task.request.kernel.interface.outputs if self.task.request else ()
        return next((stream for stream in streams if stream.name == self.name), None)

    def data_in(self, result: Result) -> Any:
        """Its values, in the result of its task."""
        if self.name in self.task.outputs:
            return result.outputs[self.name]
        return result.buffers[self.task.buffers[self.name]]


@dataclass(frozen=True, repr=False)
class Task:
    """A task of a graph.

    As an input it stands for its first output, and `task["name"]` for another, or for one of its buffers.
    """

    _node: TaskNode

    @property
    def name(self) -> str:
        """Its name in messages, in the schedule and in the result."""
        return self._node.name

    @property
    def outputs(self) -> list[str]:
        """The names of its output streams."""
        return self._node.outputs

    def __getitem__(self, name: BufferKey) -> TaskOutput:
        buffers = self._node.buffers
        if (own := buffer_name(name)) not in (known := [*self.outputs, *buffers]):
            kind = "output stream or buffer" if buffers else "output stream"
            raise InputError(f"{self}: {unknown_name(kind, str(own), known)}")
        return TaskOutput(self._node, own)

    def __repr__(self) -> str:
        return repr(self._node)
