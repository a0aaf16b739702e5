"""The arrays of a running graph, and the steps that make them. Nothing here decides where or when."""

from collections import ChainMap, Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from dfe.board import Result
from dfe.data import InputSource
from dfe.errors import RunError
from dfe.graph import cpu
from dfe.graph.costs import TaskCosts
from dfe.graph.joined import JoinedTasks
from dfe.graph.joined_run import JoinedRun
from dfe.graph.shared_images import SharedImage
from dfe.graph.task import TaskNode, TaskOutput
from dfe.graph.task_input import bind
from dfe.manager.core.clock import Steps
from dfe.manager.graphs.coroutines import timed
from dfe.manager.work.board_worker import BoardWorker
from dfe.manager.work.chunks import KernelChunks
from dfe.manager.work.interface import ChunkedWork
from dfe.ring.chain import check_links, kind_of_link
from dfe.ring.lockstep import LockstepRun
from dfe.ring.process_group import ProcessGroup
from dfe.runtime.memory.port_buffers import PortBuffers
from dfe.runtime.request import RunRequest
from dfe.transport import NeighbourLink

T = TypeVar("T")


class JoinedOutcome(NamedTuple):
    """What one of joined tasks gave, and on which board."""

    task: TaskNode
    result: Result | None
    board: int


class TaskExecutor(Protocol):
    """Runs the tasks of one graph, and holds their data.

    Boards are their numbers in the pool. Calls that return no steps may be slow, so no event makes them.
    """

    def prepare(self, task: TaskNode) -> str | None:
        """Once its parents have ended. Returns why a core cannot run it after all."""

    def work(self, task: TaskNode, image: SharedImage | None) -> ChunkedWork: ...

    def compute(self, task: TaskNode) -> Steps[tuple[Result | None, float]]:
        """On a core. Also returns how long that took."""

    def can_join(self, joined: JoinedTasks) -> bool:
        """As `prepare`."""

    def build(self, image: SharedImage, board: int) -> None: ...

    def load(self, image: SharedImage, boards: Sequence[int]) -> Steps[list[int]]:
        """Returns the boards that lacked their images."""

    def run_pass(
        self,
        joined: JoinedTasks,
        number: int,
        image: SharedImage,
        boards: Sequence[int],
        check: Callable[[], None],
    ) -> Steps[list[JoinedOutcome]]:
        """`check` raises once it is no longer wanted."""

    def leave(self, joined: JoinedTasks) -> None:
        """No more of its passes will run, so its boards need keep nothing. An event may call this."""

    def take(self, task: TaskNode, result: Result | None, cpu_s: float | None) -> Result | None:
        """Learns from it, and holds it for its readers. Returns what the graph's result is to have."""

    def release(self, task: TaskNode) -> None:
        """It has ended, well or not, and needs its inputs no longer."""


class BoardTaskExecutor:
    """A `TaskExecutor` for real data, on cores and on `BoardWorker`s."""

    def __init__(self, costs: TaskCosts, workers: Sequence[BoardWorker]) -> None:
        self._costs, self._workers = costs, workers
        self._requests: dict[int, RunRequest] = {}
        self._results: dict[int, Result] = {}
        self._readers = Counter(parent for task in costs.tasks for parent in task.parents)
        self._joined: dict[JoinedTasks, JoinedRun] = {}
        """Those that are under way."""

    def prepare(self, task: TaskNode) -> str | None:
        if not task.request:
            return None
        self._bind(task, self._results)
        return cpu.obstacle(task.routine, self._requests[task.number]) if task.routine else None

    def work(self, task: TaskNode, image: SharedImage | None) -> ChunkedWork:
        work = KernelChunks(self._requests[task.number], None, None, {})
        if image:
            work.kernel, work.image_kernels, work.can_share = image.key, image.kernels, False
            work.wants_memory_unit = image.has_memory
        return work

    def compute(self, task: TaskNode) -> Steps[tuple[Result | None, float]]:
        assert task.routine
        if task.request:
            return timed(partial(cpu.run_twin, task.routine, self._requests[task.number]))
        results = self._results
        given = [i.data_in(results[i.task.number]) if isinstance(i, TaskOutput) else i for i in task.inputs]
        return timed(partial(cpu.call, task.routine, given))

    def can_join(self, joined: JoinedTasks) -> bool:
        for task in joined.tasks:
            self.prepare(task)
        return joined.holds_for(self._requests)

    def build(self, image: SharedImage, board: int) -> None:
        worker = self._workers[board]
        for rank in range(image.boards):
            worker.make(image.on_board(rank, worker.transport.target))

    def load(self, image: SharedImage, boards: Sequence[int]) -> Steps[list[int]]:
        workers = {board: self._workers[board] for board in boards}
        check_links({kind_of_link(worker.transport) for worker in workers.values()})
        images = {
            board: image.on_board(rank, workers[board].transport.target) for rank, board in enumerate(boards)
        }
        due = [board for board, own in images.items() if not workers[board].holds(own)]
        with ThreadPoolExecutor(len(boards)) as threads:
            list(threads.map(lambda board: workers[board].put(images[board], (image.key,)), due))
        yield max((workers[board].spec.reload_s for board in due), default=0.0)
        return due

    def run_pass(
        self,
        joined: JoinedTasks,
        number: int,
        image: SharedImage,
        boards: Sequence[int],
        check: Callable[[], None],
    ) -> Steps[list[JoinedOutcome]]:
        lead, tasks = self._workers[boards[0]], joined.passes[number]
        if not number:
            self._joined[joined] = JoinedRun(joined, image, lead.connection)
        run = self._joined[joined]
        for task in tasks if number else ():
            self._bind(task, ChainMap(run.done, self._results))
        if not joined.holds_for(self._requests):
            raise RunError("an input must pass through the host")
        self._costs.update(tasks)
        run.wire(number, self._requests, self._costs.room_bytes)
        for stage, unit in run.units.items():
            worker = self._workers[boards[stage.rank]]
            if not stage.is_passive and worker.needs_reload(stage.request, unit):
                yield from worker.reload()
        connections, before = [self._workers[board].connection for board in boards], lead.connection.cycles
        # The results of all passes wait on the host until the last has ended, so they count as one run.
        moved = sum(connection.link_bytes for connection in connections) - run.link_bytes

        def poll() -> None:
            check()
            lead.check_moved(sum(connection.link_bytes for connection in connections) - moved)

        lockstep = LockstepRun(dict(enumerate(connections)), NeighbourLink(), _CancellableProcessGroup(poll))
        try:
            results = run.results(lockstep.run(run.units))
        except RunError:
            # A run that fails has taken its time too.
            yield (lead.connection.cycles - before) / lead.spec.clock_hz
            raise
        yield (lead.connection.cycles - before) / lead.spec.clock_hz
        run.link_bytes = sum(connection.link_bytes for connection in connections) - moved
        return [JoinedOutcome(task, results[task], boards[run.rank_of(task)]) for task in tasks]

    def leave(self, joined: JoinedTasks) -> None:
        if begun := self._joined.pop(joined, None):
            begun.close()

    def take(self, task: TaskNode, result: Result | None, cpu_s: float | None) -> Result | None:
        assert result
        self._costs.learn(task, result, cpu_s)
        result = self._stored(task, result)
        if self._readers[task.number]:
            self._results[task.number] = result
        return result if task.is_kept else None

    def release(self, task: TaskNode) -> None:
        if request := self._requests.get(task.number):
            # Its readers' formats follow from the kind of its first input.
            nothing = np.empty(0, np.uint8)
            kinds = (
                InputSource(s.stream, replace(s.values, array=nothing), s.lanes) for s in request.sources
            )
            self._requests[task.number] = replace(request, sources=tuple(kinds), buffers=PortBuffers())
        self._readers.subtract(task.parents)
        for parent in task.parents:
            if not self._readers[parent]:
                self._results.pop(parent, None)

    def _bind(self, task: TaskNode, results: Mapping[int, Result]) -> None:
        self._requests[task.number] = bind(task, self._requests, results)

    def _stored(self, task: TaskNode, result: Result) -> Result:
        return result


class _CancellableProcessGroup(ProcessGroup):
    """A process group that calls a check at every exchange. A lockstep run ends cleanly if that raises."""

    def __init__(self, poll: Callable[[], None]) -> None:
        self._poll = poll

    def pool(self, values: Iterable[T]) -> list[T]:
        self._poll()
        return list(values)
