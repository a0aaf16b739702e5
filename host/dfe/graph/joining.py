"""Proposes ways to join a graph's tasks. Reloads are left to the plan, which picks among them."""

import functools
import math
from collections import Counter
from collections.abc import Iterator, Sequence

from dfe.graph.costs import TaskCosts
from dfe.graph.joined import JoinedTasks
from dfe.graph.links import can_store, can_stream
from dfe.graph.platform import BoardPlatform
from dfe.graph.task import TaskNode
from dfe.schedule.graphs.clustering import clusters

MAX_PASSES = 32
"""Joined tasks keep their board until the last has ended, and all run again if one fails."""
LARGE_TASKS = 1000
"""With more to join, a cluster has one board, and either streams or stores. That spares planning."""

Passes = list[list[int]]


class JoinSearch:
    """Clusters tasks into passes that stream, and passes into those that share a board's memory."""

    def __init__(self, costs: TaskCosts, platform: BoardPlatform) -> None:
        self._costs, self._tasks, self._platform = costs, costs.tasks, platform
        self._slots, self._chain, self._memory_bytes = platform.slots, platform.chain, platform.memory_bytes
        self._readings = Counter(link for task in self._tasks for link in task.all_links)
        self._is_fit = list(map(self._may_gain, self._tasks))
        self._pass_s = functools.cache(self._uncached_pass_s)

    def proposals(self) -> Iterator[list[JoinedTasks]]:
        """Each is of clusters that can all be used together, or any of them."""
        alone = [[task.number] for task in self._tasks]
        if sum(self._is_fit) < 2:
            return
        is_large = sum(self._is_fit) > LARGE_TASKS
        spans = [1] if is_large else sorted({1, min(self._chain, 2), self._chain})
        found = list(map(self._streamed, spans))
        groupings = [[[tasks] for tasks in passes] for passes in found]
        if self._memory_bytes and self._costs.is_memory_faster:
            groupings += map(self._stored, [alone] if is_large else [found[0], alone])
        for number, grouping in enumerate(groupings):
            if grouping not in groupings[:number] and len(grouping) < len(alone):
                yield [self._joined(passes) for passes in grouping if len(passes) > 1 or len(passes[0]) > 1]

    def _may_gain(self, task: TaskNode) -> bool:
        """Whether a board could beat a core if the link cost it nothing, and all slots shared its set-up."""
        if self._costs.board_s(task) == math.inf:
            return False
        time = self._costs.on_board(task)
        return time.kernel_s + time.set_up_s / self._slots <= self._costs.cpu_s(task)

    def _joined(self, passes: Sequence[Sequence[int]]) -> JoinedTasks:
        tasks = [[self._tasks[number] for number in numbers] for numbers in passes]
        return JoinedTasks(tasks, self._readings, self._slots)

    def _uncached_pass_s(self, *numbers: int) -> float:
        joined = self._joined([numbers])
        is_alone = len(numbers) == 1
        time_s = (
            self._costs.board_s(joined.tasks[0]) if is_alone else self._costs.joined_s(joined, joined.need)
        )
        return time_s + self._platform.stale_s(joined.tasks)

    def _streamed(self, boards: int) -> Passes:
        def accepts(first: list[int], second: list[int]) -> bool:
            if len(numbers := sorted(first + second)) > boards * self._slots:
                return False
            joined = self._joined([numbers])
            return (
                joined.is_sound
                and joined.need.boards <= boards
                and self._pass_s(*numbers) < self._pass_s(*first) + self._pass_s(*second)
            )

        writers = [self._writers(task, is_stored=False) for task in self._tasks]
        return clusters([task.parents for task in self._tasks], writers, accepts)

    def _stored(self, passes: Passes) -> list[Passes]:
        """A cluster gains only once it has some passes, so these grow as far as they can."""

        def accepts(first: list[int], second: list[int]) -> bool:
            if len(first) + len(second) > MAX_PASSES:
                return False
            joined = self._joined([passes[number] for number in sorted(first + second)])
            return joined.need.boards == 1 and self._costs.memory_bytes(joined) <= self._memory_bytes

        homes = {task: number for number, tasks in enumerate(passes) for task in tasks}
        members = [[self._tasks[task] for task in tasks] for tasks in passes]
        parents = [
            {homes[p] for task in tasks for p in task.parents} - {n} for n, tasks in enumerate(members)
        ]
        writers = [
            [homes[writer] for task in tasks for writer in self._writers(task, is_stored=True)]
            for tasks in members
        ]
        return [[passes[number] for number in found] for found in clusters(parents, writers, accepts)]

    def _writers(self, task: TaskNode, *, is_stored: bool) -> list[int]:
        """The parents that could be joined to it, those first whose output need not reach the host."""
        can_go = can_store if is_stored else can_stream
        links = [
            link
            for place, link in task.links.items()
            if self._is_fit[task.number] and self._is_fit[link.task.number]
            if can_go(link, link.task.run, task.run, place)
        ]
        links.sort(key=lambda link: link.task.is_kept + self._readings[link])
        return [link.task.number for link in links]
