"""All that a policy for graphs is shown. Tasks, files and devices are numbered, parents before children."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol


class DeviceView(NamedTuple):
    """A core or a board. A core has the host's files at hand, and needs no image."""

    name: str
    is_board: bool = False
    reload_s: float = 0.0
    byte_s: float = 0.0
    """What a byte takes on its link to the host."""
    memory_bytes: float = math.inf
    """Its room for copies of files."""


class TaskView(NamedTuple):
    """A task as a graph policy sees it."""

    kind: str
    """Tasks of one kind need the same image."""
    parents: tuple[int, ...]
    reads: tuple[int, ...]
    writes: tuple[int, ...]
    written_bytes: float
    """Of all the files that it writes. They go to the host, since a reload loses a board's memory."""


Times = tuple[float, float]
"""On a core and on a board, without transfers and reloads. Infinite where the task cannot run."""
Queues = Sequence[Sequence[int]]
"""For each device, the tasks that it is to run next. It reloads for the first as soon as it is free."""


@dataclass(frozen=True, slots=True)
class GraphView:
    """The snapshot that a graph policy decides on."""

    now_s: float
    devices: Sequence[DeviceView]
    tasks: Sequence[TaskView]
    sizes: Sequence[float]
    times: Callable[[int], Times]
    ranks: Sequence[float]
    """The time from each task's start to the end of its graph, on an average device."""
    unstarted: Sequence[int]
    """Those that have arrived, highest rank first."""
    ready: Sequence[int]
    """Those of them whose parents have ended."""
    ends_s: Mapping[int, float]
    """Of each task that has started: as expected, until it is known."""
    copies: Sequence[Collection[int]]
    """For each board, the files that it has fetched or written since its last reload, and kept."""
    free_s: Sequence[float]
    images: Sequence[str | None]
    queues: Queues
    arrivals: int
    """How many graphs there have been."""
    revisions: int
    """How often a run has been overdue, or has much changed the `times`."""
    copied_bytes: Sequence[float] = ()
    """The size of each board's `copies`, if any has some."""


class GraphPolicy(Protocol):
    """Decides which device runs each task of a graph, and in what order.

    Two attributes are optional. With `joins_tasks`, a manager first joins neighbouring tasks into one.
    With `knows_true_times`, a replay of workflows shows it the true times, and no predictions.
    """

    def decide(self, view: GraphView, state: Any, /) -> tuple[Queues | None, Any]:
        """Called when a graph arrives, a task is overdue, or a task or reload ends.

        None leaves the queues as they are.
        """


def upward_ranks(
    tasks: Sequence[TaskView],
    sizes: Sequence[float],
    times: Callable[[int], Times],
    devices: Sequence[DeviceView],
) -> list[float]:
    """Each task's upward rank: the longest path from its start to the end of the graph.

    Each task counts for its mean over the devices that can run it, or for nothing if none can.
    """
    boards = [device for device in devices if device.is_board]
    reloads_s, bytes_s = sum(board.reload_s for board in boards), sum(board.byte_s for board in boards)
    ranks = [0.0] * len(tasks)
    for number in reversed(range(len(tasks))):
        task, (core_s, board_s), total_s, able = tasks[number], times(number), 0.0, 0
        if core_s < math.inf:
            able = len(devices) - len(boards)
            total_s = able * core_s
        if board_s < math.inf:
            moved = sum(sizes[file] for file in task.reads) + task.written_bytes
            able += len(boards)
            total_s += len(boards) * board_s + reloads_s + moved * bytes_s
        ranks[number] += total_s / max(able, 1)
        for parent in task.parents:
            ranks[parent] = max(ranks[parent], ranks[number])
    return ranks


def plannable(view: GraphView) -> Iterator[int]:
    """The unstarted tasks, but for those that no device can run and all that wait for them."""
    sides, left_out = {device.is_board for device in view.devices}, set[int]()
    for number in view.unstarted:
        times = view.times(number)
        if any(times[side] < math.inf for side in sides) and left_out.isdisjoint(view.tasks[number].parents):
            yield number
        else:
            left_out.add(number)
