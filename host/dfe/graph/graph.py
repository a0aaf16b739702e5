"""The `Graph` that users build. Each task is checked in full as it is added."""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack, cast, get_args

import numpy as np

from dfe.data import InputSource
from dfe.data.whole import Whole
from dfe.errors import InputError, unknown_name
from dfe.graph.copies import NESTED_TASK, copied
from dfe.graph.cpu import obstacle, twin_keywords, twin_scalars
from dfe.graph.predict.kernel_features import kernel_features
from dfe.graph.predict.trained_model import Features, KernelRates, shipped
from dfe.graph.predict.twin_features import twin_features
from dfe.graph.task import CpuRoutine, Device, Task, TaskNode, TaskOutput
from dfe.graph.task_input import bind, is_bitwise, unknown_buffer
from dfe.kernel import Kernel, library_kernel
from dfe.kernel.verilog.sources import library_name
from dfe.runtime.memory.port_buffers import BufferKey
from dfe.runtime.options import KernelOptions, RunOptions
from dfe.runtime.preparation import KernelLike, as_kernel, prepare
from dfe.runtime.request import RunRequest

MAX_TASKS = 100_000


class Graph:
    """A task graph, to submit to a manager or a daemon.

    Tasks that read each other's outputs. A task can read only earlier ones, so there is no cycle.
    """

    def __init__(self) -> None:
        self._tasks: dict[str, TaskNode] = {}
        self._kernels: dict[object, Kernel] = {}
        self._copies: dict[int, np.ndarray[Any, Any]] = {}
        self._features: dict[object, tuple[Features, object]] = {}
        self._mark = object()

    @property
    def tasks(self) -> list[Task]:
        """Its tasks, in the order in which they were added."""
        return list(map(Task, self._nodes))

    @property
    def _nodes(self) -> list[TaskNode]:
        return list(self._tasks.values())

    def task(
        self,
        work: KernelLike | Callable[..., Any],
        /,
        *inputs: object,
        twin: Callable[..., Any] | None = None,
        device: Device | None = None,
        keep: bool = True,
        name: str | None = None,
        **options: Unpack[RunOptions],
    ) -> Task:
        """Adds a kernel, with the keywords of `run`, or a function. An input is data, or another task.

        So is each of a kernel's `buffers`.

        Args:
            twin: Computes the kernel's output on the CPU, as `twin(*inputs, **scalars)`.
            device: `"cpu"` or `"board"`. By default whichever should end the graph sooner.
            keep: Whether the result is to have this task's data. If not, that need never leave a board.
            name: For messages and the schedule.
        """
        if len(self._tasks) == MAX_TASKS:
            raise InputError(f"a graph has at most {MAX_TASKS:,} tasks. Split it")
        if device not in (None, *get_args(Device)):
            raise InputError(unknown_name("device", str(device), get_args(Device)))
        if not (twin is None or callable(twin)):
            raise InputError(f"twin must be a function, not {twin!r:.80}")
        buffer_links: dict[BufferKey, TaskOutput] = {}
        if callable(work):
            if twin or options or device == "board":
                raise InputError(
                    "a function runs on the CPU, and takes only inputs, keep and name. "
                    "Give it keywords with functools.partial"
                )
            label, request = getattr(work, "__name__", "function"), None
        else:
            own = {key: value for key, value in options.items() if key not in KernelOptions.__annotations__}
            request, buffer_links = self._request(self._kernel(work, options), own, has_inputs=bool(inputs))
            label = request.kernel.name
            if any(isinstance(data, Whole) for data in inputs):
                request, plain = request.marking_whole(inputs)
                inputs = tuple(plain)
        given = tuple(self._input(data, is_for_function=callable(work)) for data in inputs)
        task = TaskNode(
            self._name(name, label),
            len(self._tasks),
            self._mark,
            given,
            request,
            None,
            None,
            device,
            bool(keep),
            buffer_links,
        )
        if request:
            task = self._with_kernel(task, request, twin, options.get("scalars") or {})
        else:
            sizes = [getattr(data, "itemsize", 4) for data in given]
            task = replace(task, routine=self._routine(cast(Callable[..., Any], work), sizes, {}))
        self._tasks[task.name] = task
        return Task(task)

    def __repr__(self) -> str:
        return f"<Graph of {len(self._tasks):,} task{'s' * (len(self._tasks) != 1)}>"

    def _amended(self, task: Task, notes: Sequence[str], rates: KernelRates | None) -> Task:
        """Gives the latest task what a client found where its files are: warnings, and predicted rates."""
        node = task._node
        assert node.request
        request = replace(node.request, notes=(*node.request.notes, *notes))
        self._tasks[node.name] = node = replace(node, request=request, rates=rates or node.rates)
        return Task(node)

    def _request(
        self, kernel: Kernel, options: Mapping[str, Any], *, has_inputs: bool
    ) -> tuple[RunRequest, dict[BufferKey, TaskOutput]]:
        """With the buffers that other tasks give."""
        buffers, links = options.get("buffers"), dict[int, object]()
        if isinstance(buffers, Mapping):
            buffers = dict(buffers)
            for place, (key, given) in enumerate(buffers.items()):
                if isinstance(given, Task | TaskOutput):
                    links[place] = self._input(given, is_for_function=False)
                    buffers[key] = unknown_buffer(kernel, key)
            options = {**options, "buffers": buffers}
        request = prepare(kernel, cast(RunOptions, options), has_inputs=has_inputs)
        keys = list(request.buffers.windows)
        if links and len(keys) < len(options["buffers"]):
            raise InputError("buffers: a register is given twice. Leave one out")
        return request, {keys[place]: cast(TaskOutput, link) for place, link in links.items()}

    def _name(self, given: object, label: str) -> str:
        if given is None:
            given = f"{label}_{len(self._tasks)}"
            while given in self._tasks:
                given += "_"
        if not isinstance(given, str) or not given or not given.isprintable():
            raise InputError(f"name must be one line of text, not {given!r:.80}")
        if given in self._tasks:
            raise InputError(f"the graph has a task {given!r} already. Give each its own name")
        return given

    def _input(self, given: object, *, is_for_function: bool) -> object:
        if isinstance(given, Task):
            if not given.outputs:
                cure = "".join(
                    f". Name a buffer, as in task[{name!r}]" for name in [*given._node.buffers][-1:]
                )
                raise InputError(f"{given} has no output stream to read from{cure}")
            given = given[given.outputs[0]]
        if isinstance(given, TaskOutput) and given.task.owner is not self._mark:
            raise InputError(f"{given.task} belongs to another graph. Add it to this one, or pass its result")
        if isinstance(given, list | tuple) and given and isinstance(given[0], Task | TaskOutput):
            raise InputError(NESTED_TASK)
        if type(given) is not np.ndarray or given.dtype.hasobject:
            # A kernel's `InputSource` makes its own copy.
            return copied(given) if is_for_function and not isinstance(given, TaskOutput) else given
        # Many tasks may read one array, which the caller may also change between them.
        copy = self._copies.get(id(given))
        if copy is None or (copy.dtype, copy.shape, copy.tobytes()) != (
            given.dtype,
            given.shape,
            given.tobytes(),
        ):
            copy = self._copies[id(given)] = given.copy()
        return copy

    def _kernel(self, source: KernelLike, options: Mapping[str, Any]) -> Kernel:
        """Reading one takes far longer than adding a task."""
        if not isinstance(source, str | os.PathLike) or options.keys() & KernelOptions.__annotations__:
            return as_kernel(source, options)
        if source not in self._kernels:
            is_stock = isinstance(source, str) and library_name(source)
            self._kernels[source] = library_kernel(str(source)) if is_stock else as_kernel(source)
        return self._kernels[source]

    def _with_kernel(
        self, task: TaskNode, request: RunRequest, twin: Callable[..., Any] | None, scalars: Mapping[str, Any]
    ) -> TaskNode:
        kernel, streams = request.kernel, request.kernel.interface.inputs
        if request.wave or request.outputs or any(request.stall):
            raise InputError("wave, output and stall are for dfe.run. Leave them out of a task")
        task = replace(task, inputs=tuple(request.by_stream(task.inputs)))
        if len(task.inputs) != len(streams):
            request.with_inputs(task.inputs, copy=False)
        request.check_can_end()
        inputs, takes_any = list(task.inputs), request.library and request.library.takes_any_width
        for place, (stream, data) in enumerate(zip(streams, inputs, strict=True)):
            if not isinstance(data, TaskOutput | InputSource):
                inputs[place] = request.source(stream, data, copy=type(data) is not np.ndarray)
            elif isinstance(data, TaskOutput) and data.stream and not (is_bitwise(data, stream) or takes_any):
                raise InputError(
                    f"input {stream.name} of {kernel.name} has {stream.width} bits, and {data} has "
                    f"{data.stream.width}. Match their parameters, or put a task that converts between them"
                )
        task = replace(task, inputs=tuple(inputs))
        parents = {link.task.number: link.task.request for link in task.links.values() if link.task.request}
        request = bind(task, parents, {})
        routine = self._twin(request, twin, scalars)
        lack = (
            "a daemon has twins only for library kernels without parameters"
            if kernel.spec.is_sealed
            else None
        )
        why_not = obstacle(routine, request) if routine else lack or "it has no twin"
        if task.device != "cpu" and any(stream.sidebands for stream in kernel.interface.outputs):
            why_not = why_not or "a twin gives no sidebands"
        if why_not and task.device == "cpu":
            raise InputError(f"no device can run {task}: {kernel.name} is to run on the CPU, but {why_not}")
        request.check_scalars()
        return replace(task, request=request, rates=_rates(kernel), routine=None if why_not else routine)

    def _twin(
        self, request: RunRequest, twin: Callable[..., Any] | None, scalars: Mapping[str, Any]
    ) -> CpuRoutine | None:
        kernel, interface = request.kernel, request.kernel.interface
        sizes = [stream.beat_bytes for stream in interface.inputs]
        count = {} if sizes else {"count": request.end.size}
        if twin:
            if interface.memory:
                raise InputError(f"a twin gives only streams, and {kernel.name} has memory ports")
            if not interface.outputs or (interface.results and not request.library):
                raise InputError(
                    f"a twin gives only streams, and {kernel.name} has scalar results or no output"
                )
            given = twin_scalars(request, scalars) | count
            return self._routine(twin, sizes, twin_keywords(twin, interface, given))
        # A seal could claim any library name.
        if not request.library or kernel.spec.is_sealed:
            return None
        parameters = {name: kernel.spec.parameter_values.get(name) for name in kernel.spec.parameters}
        routine = self._routine(request.library.twin, sizes, parameters)
        return routine._replace(keywords={**parameters, **request.scalars, **count}, is_stock=True)

    def _routine(
        self, function: Callable[..., Any], element_bytes: Sequence[int], keywords: Mapping[str, object]
    ) -> CpuRoutine:
        key = id(function), tuple(element_bytes), repr(keywords)
        if key not in self._features:
            # The function is held so that its id stays its own.
            self._features[key] = twin_features(function, element_bytes, keywords), function
        return CpuRoutine(function, keywords, self._features[key][0])


@functools.lru_cache(256)
def _rates(kernel: Kernel) -> KernelRates:
    if not kernel.spec.is_sealed:
        return shipped().rates(kernel_features(kernel))
    sides = kernel.interface.inputs, kernel.interface.outputs
    return KernelRates(1.0, *(sum(stream.beat_bytes for stream in side) for side in sides))
