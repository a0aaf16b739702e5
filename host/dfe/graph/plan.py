"""Decides which tasks to join and which kernels share an image, and so what the policy has to place."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from dfe.graph.costs import TaskCosts
from dfe.graph.joined import JoinedTasks, can_stream
from dfe.graph.shared_images import SharedImage, shared_images
from dfe.graph.task import TaskNode
from dfe.schedule.graphs import view
from dfe.schedule.graphs.stream_trees import trees


@dataclass(frozen=True)
class BoardPlatform:
    """The boards that a graph may use, all taken to be alike."""

    images: Sequence[str | None]
    """What each holds."""
    chain: int
    """The most that are neighbours."""
    slots: int
    reload_s: float
    build_s: float
    built: Collection[str]
    misfits: Collection[str]
    """The keys of the images that could not be built or loaded."""


class JoinPlan:
    """The units that a graph's policy places: single tasks and joined ones, parents first."""

    def __init__(self, costs: TaskCosts, platform: BoardPlatform, *, joins: bool) -> None:
        self._costs, self._platform = costs, platform
        self._known: dict[int, tuple[int, view.Times]] = {}
        tasks = costs.tasks
        on_boards = (
            t.request.kernel for t in tasks if joins and t.request and costs.board_s(t) < costs.cpu_s(t)
        )
        self._shared = shared_images(on_boards, platform.slots, self._key_ready_s, platform.misfits)
        self._failed: set[SharedImage] = set()
        self._uses = Counter(self._kind(task) for task in tasks if task.request)
        by_root = {joined.tasks[-1]: joined for joined in (self._joined() if joins else ())}
        inner = {task for joined in by_root.values() for task in joined.tasks[:-1]}
        self.units: list[TaskNode | JoinedTasks] = [
            by_root.get(task, task) for task in tasks if task not in inner
        ]
        places = {task.number: n for n, unit in enumerate(self.units) for task in _members(unit)}
        self.tasks = [
            view.TaskView(
                self._kind(unit),
                tuple(sorted({places[p] for task in _members(unit) for p in task.parents} - {place})),
                reads=(),
                writes=(),
                written_bytes=0,
            )
            for place, unit in enumerate(self.units)
        ]
        self._uses = Counter(task.kind for task in self.tasks)

    def times(self, number: int) -> view.Times:
        revisions, times = self._known.get(number) or (None, (0.0, 0.0))
        if revisions != self._costs.revisions:
            self._known[number] = self._costs.revisions, (times := self._times(number))
        return times

    def _times(self, number: int) -> view.Times:
        unit, costs = self.units[number], self._costs
        build_s = self._build_s(kind := self.tasks[number].kind) / self._uses[kind]
        if isinstance(unit, JoinedTasks):
            return math.inf, costs.joined_s(unit) + build_s
        return costs.cpu_s(unit), costs.board_s(unit) + build_s

    def apart_s(self, task: TaskNode) -> view.Times:
        """With its share of a build and a reload."""
        share_s = self.ready_s(task) / (self._uses[self._kind(task)] or 1)
        return self._costs.cpu_s(task), self._costs.board_s(task) + share_s

    def ready_s(self, unit: TaskNode | JoinedTasks) -> float:
        """What it takes to get its image onto a board, as things stood when the graph arrived."""
        return self._key_ready_s(self._kind(unit))

    def shared_image(self, task: TaskNode) -> SharedImage | None:
        """The image that it is to run in, if that has other kernels too."""
        image = self._shared.get(task.request.kernel) if task.request else None
        return None if image in self._failed else image

    def give_up(self, image: SharedImage) -> None:
        """Its kernels are to have an image each."""
        self._failed.add(image)

    def _key_ready_s(self, key: str) -> float:
        platform = self._platform
        return 0.0 if key in platform.images else platform.reload_s + self._build_s(key)

    def _kind(self, unit: TaskNode | JoinedTasks) -> str:
        if isinstance(unit, JoinedTasks):
            return unit.key
        if not unit.request:
            return "function"
        image = self._shared.get(unit.request.kernel)
        return image.key if image else unit.request.kernel.digest

    def _build_s(self, kind: str) -> float:
        return 0.0 if kind in self._platform.built else self._platform.build_s

    def _joined(self) -> list[JoinedTasks]:
        """Those that should end sooner together than each on its best device, reloads included."""
        costs, platform, tasks = self._costs, self._platform, self._costs.tasks
        readings = Counter(link.task for task in tasks for link in task.links.values())
        is_fit = [
            costs.board_s(task) < math.inf and costs.on_board(task).kernel_s <= costs.cpu_s(task)
            for task in tasks
        ]
        writers = [
            [
                link.task.number
                for place, link in task.links.items()
                if is_fit[task.number] and is_fit[link.task.number] and readings[link.task] == 1
                if link.task.request and task.request
                if can_stream(link, link.task.request, task.request, place)
            ]
            for task in tasks
        ]
        tees = [int(task.is_kept) for task in tasks]
        # Boards are spent on one tree only while there are enough for all.
        count = max(len(trees(writers, tees, math.inf)), 1)
        boards = max(min(platform.chain, len(platform.images) // count), 1)
        found = [
            JoinedTasks([tasks[number] for number in tree], platform.slots)
            for tree in trees(writers, tees, boards * platform.slots)
        ]
        uses = Counter(joined.key for joined in found)
        return [
            joined
            for joined in found
            if joined.key not in platform.misfits
            and costs.joined_s(joined) + self.ready_s(joined) / uses[joined.key]
            < sum(min(self.apart_s(task)) for task in joined.tasks)
        ]


def _members(unit: TaskNode | JoinedTasks) -> Sequence[TaskNode]:
    return unit.tasks if isinstance(unit, JoinedTasks) else [unit]
