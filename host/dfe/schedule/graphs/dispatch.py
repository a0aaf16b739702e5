"""The ready lists of a graph, and the dispatch of its tasks by a policy."""

import bisect
import math
from collections import deque
from collections.abc import Callable, Iterable, Sequence

from dfe.schedule.graphs.answers import CheckedGraphPolicy, stalled
from dfe.schedule.graphs.list_scheduling import DEPTH_PER_DEVICE
from dfe.schedule.graphs.view import DeviceView, GraphPolicy, GraphView, TaskView, Times, upward_ranks


class ReadyLists:
    """The tasks that have not started, and those of them whose parents have ended, each by falling rank."""

    def __init__(
        self, tasks: Sequence[TaskView], ranks: Sequence[float], filters: Sequence[Callable[[int], bool]]
    ) -> None:
        """There is one list in `ready` for each of the `filters`, with the tasks that it accepts."""
        self.ranks, self._filters = ranks, filters
        self.awaited = [len(task.parents) for task in tasks]
        """For each task, how many of its parents have not ended."""
        self.unstarted: list[int] = []
        self.unstarted_set: set[int] = set()
        self.ready: list[list[int]] = [[] for _ in filters]
        self._children: list[list[int]] = [[] for _ in tasks]
        for number, task in enumerate(tasks):
            for parent in task.parents:
                self._children[parent].append(number)

    def place_of(self, number: int) -> tuple[float, int]:
        return -self.ranks[number], number

    def add(self, numbers: range) -> None:
        self.unstarted = sorted([*self.unstarted, *numbers], key=self.place_of)
        self.unstarted_set.update(numbers)
        self.ready = [
            [n for n in self.unstarted if not self.awaited[n] and fits(n)] for fits in self._filters
        ]

    def start(self, number: int) -> None:
        self.unstarted_set.remove(number)
        for listed in (self.unstarted, *self._lists_of(number)):
            del listed[bisect.bisect_left(listed, self.place_of(number), key=self.place_of)]

    def end(self, number: int) -> None:
        for child in self._children[number]:
            self.awaited[child] -= 1
            for listed in () if self.awaited[child] else self._lists_of(child):
                bisect.insort(listed, child, key=self.place_of)

    def rerank(self, ranks: Sequence[float]) -> None:
        self.ranks = ranks
        for listed in (self.unstarted, *self.ready):
            listed.sort(key=self.place_of)

    def _lists_of(self, number: int) -> list[list[int]]:
        return [listed for listed, fits in zip(self.ready, self._filters, strict=True) if fits(number)]


class TaskDispatcher:
    """Asks a policy about one running graph, and says which tasks start on which devices."""

    def __init__(
        self,
        tasks: Sequence[TaskView],
        devices: Sequence[DeviceView],
        images: Sequence[str | None],
        times: Callable[[int], Times],
        policy: GraphPolicy,
    ) -> None:
        self.ranks = upward_ranks(tasks, (), times, devices)
        self._tasks, self._devices, self._times, self._policy = tasks, devices, times, policy
        self._images = list(images)
        # Those that a core can run, and those that a board can.
        filters = [lambda n: times(n)[0] < math.inf, lambda n: times(n)[1] < math.inf]
        self._lists = ReadyLists(tasks, self.ranks, filters)
        self._lists.add(range(len(tasks)))
        self._ends_s: dict[int, float] = {}
        self._running: dict[int, int] = {}
        """The device of each task."""
        self._queues: list[deque[int]] = [deque() for _ in devices]
        self._checked = CheckedGraphPolicy(policy, self._lists.unstarted_set)

    def step(self, now_s: float, ended: Iterable[int], revisions: int) -> list[tuple[int, DeviceView]]:
        for number in ended:
            del self._running[number]
            self._ends_s[number] = now_s
            self._lists.end(number)
        self._queues = self._checked.decide(self._view(now_s, revisions)) or self._queues
        busy = set(self._running.values())
        starts = [
            self._start(queue.popleft(), device, now_s)
            for device, queue in enumerate(self._queues)
            if queue and device not in busy and not self._lists.awaited[queue[0]]
        ]
        if self._lists.unstarted and not self._running:
            raise stalled(self._policy, len(self._lists.unstarted))
        return starts

    def _start(self, number: int, device: int, now_s: float) -> tuple[int, DeviceView]:
        spec, kind = self._devices[device], self._tasks[number].kind
        self._lists.start(number)
        reload_s = spec.reload_s * (self._images[device] != kind)
        self._ends_s[number] = now_s + reload_s + self._times(number)[spec.is_board]
        self._running[number], self._images[device] = device, kind
        return number, spec

    def _view(self, now_s: float, revisions: int) -> GraphView:
        free_s = [now_s] * len(self._devices)
        for number, device in self._running.items():
            # One that is overdue is still not free.
            free_s[device] = max(self._ends_s[number], now_s * (1 + 1e-12) + 1e-9)
        # Shown them all, a policy would search at every step for a task that an idle device can run.
        depth = 2 * DEPTH_PER_DEVICE * len(self._devices)
        ready = {number for listed in self._lists.ready for number in listed[:depth]}
        return GraphView(
            now_s=now_s,
            devices=self._devices,
            tasks=self._tasks,
            sizes=(),
            times=self._times,
            ranks=self.ranks,
            unstarted=self._lists.unstarted,
            ready=sorted(ready, key=self._lists.place_of),
            ends_s=self._ends_s,
            copies=[()] * len(self._devices),
            free_s=free_s,
            images=self._images,
            queues=self._queues,
            arrivals=1,
            revisions=revisions,
        )
