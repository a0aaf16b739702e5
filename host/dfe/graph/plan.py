"""Decides which tasks to join and which kernels share an image, and so what the policy has to place."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from operator import itemgetter

from dfe.graph.costs import TaskCosts
from dfe.graph.joined import JoinedTasks
from dfe.graph.joining import JoinSearch
from dfe.graph.platform import BoardPlatform
from dfe.graph.shared_images import SharedImage, shared_images
from dfe.graph.task import TaskNode
from dfe.schedule.graphs import view
from dfe.schedule.graphs.clustering import parents_first
from dfe.schedule.graphs.makespan import ClusterView, makespan_s

EFFORT = 2000
"""The tasks of all plans that are tried, to find which clusters of one proposal to use."""
IMAGE_PENALTY = 0.5
"""In reloads. The estimate is rough, and each further image gives a schedule more ways to go wrong."""

Unit = TaskNode | JoinedTasks


class _UnitTimes:
    """The times of tasks and of joined ones, kept until a run revises the costs."""

    def __init__(self, costs: TaskCosts) -> None:
        self.costs = costs
        self._known: dict[tuple[Unit, SharedImage | None], tuple[int, view.Times]] = {}

    def __call__(self, unit: Unit, image: SharedImage | None = None) -> view.Times:
        costs = self.costs
        revisions, times = self._known.get((unit, image)) or (None, (0.0, 0.0))
        if revisions != costs.revisions:
            if isinstance(unit, JoinedTasks):
                times = math.inf, costs.joined_s(unit, image or unit.need)
            else:
                times = costs.cpu_s(unit), costs.board_s(unit, image)
            self._known[unit, image] = costs.revisions, times
        return times


class JoinPlan:
    """The units that a graph's policy places: single tasks and joined ones, parents first."""

    def __init__(
        self, times: _UnitTimes, platform: BoardPlatform, joined: Collection[JoinedTasks], *, shares: bool
    ) -> None:
        self.joined, self.shares = joined, shares
        self._times, self._platform = times, platform
        tasks = times.costs.tasks
        homes: dict[int, Unit] = {task.number: one for one in joined for task in one.tasks}
        groups = [[task.number for task in one.tasks] for one in joined]
        groups += [[task.number] for task in tasks if task.number not in homes]
        groups = parents_first(groups, [task.parents for task in tasks])
        self.units = [homes.get(group[0], tasks[group[0]]) for group in groups]
        self._needs = {unit: self._need(unit) for unit in self.units}
        on_boards = (need for unit, need in self._needs.items() if need and _is_for_boards(times(unit)))
        self._shared = shared_images(on_boards if shares else (), platform.ready_s, platform.misfits)
        self._homes = homes
        self._failed: set[SharedImage] = set()
        places = {number: place for place, group in enumerate(groups) for number in group}
        self.tasks = [
            view.TaskView(
                self._kind(unit),
                tuple(
                    sorted({places[p] for number in groups[place] for p in tasks[number].parents} - {place})
                ),
                reads=(),
                writes=(),
                written_bytes=0,
            )
            for place, unit in enumerate(self.units)
        ]
        self._uses = Counter(task.kind for task in self.tasks)

    def times(self, number: int) -> view.Times:
        (cpu_s, board_s), kind = self._times_in_image(self.units[number]), self.tasks[number].kind
        return cpu_s, board_s + self._platform.build_s_of(kind) / self._uses[kind]

    def apart_s(self, task: TaskNode) -> view.Times:
        """With its share of a build and a reload."""
        share_s = self.ready_s(task) / (self._uses[self._kind(task)] or 1)
        return self._times.costs.cpu_s(task), self._times.costs.board_s(task) + share_s

    def ready_s(self, task: TaskNode) -> float:
        """What it takes to get its image onto a board, as things stood when the graph arrived."""
        return self._platform.ready_s(self._kind(task))

    def image(self, joined: JoinedTasks) -> SharedImage:
        return self._shared.get(joined.need, joined.need)

    def shared_image(self, task: TaskNode) -> SharedImage | None:
        """The image that it is to run in alone, if that has more than its kernel."""
        image = self._image_for(task)
        return image if image and image != self._need(task) and image not in self._failed else None

    def give_up(self, image: SharedImage) -> None:
        """Its kernels are to have an image each."""
        self._failed.add(image)

    def cost_s(self) -> float:
        """An estimate of its makespan, with penalties for the reloads that it may miss."""
        platform = self._platform
        units = [
            ClusterView(task.parents, *self._times_in_image(unit), task.kind, need.boards if need else 1)
            for task, (unit, need) in zip(self.tasks, self._needs.items(), strict=True)
        ]
        cpus = self._times.costs.cpus
        loads = {unit.image for unit in units if unit.board_s < unit.cpu_s}.difference(platform.images)
        end_s = makespan_s(units, platform.images, cpus, platform.reload_s, platform.build_s_of)
        stale_s = sum(platform.stale_s(tasks) for unit in self.units for tasks in self._passes_of(unit))
        return end_s + stale_s + IMAGE_PENALTY * platform.reload_s * len(loads)

    def _passes_of(self, unit: Unit) -> Sequence[Sequence[TaskNode]]:
        if isinstance(unit, JoinedTasks):
            return unit.passes
        return [[unit]] if _is_for_boards(self._times(unit)) else []

    def _times_in_image(self, unit: Unit) -> view.Times:
        need = self._needs[unit]
        # Only on hardware does the image matter.
        return self._times(
            unit, self._shared.get(need) if need and self._times.costs.target.hardware else None
        )

    def _need(self, unit: Unit) -> SharedImage | None:
        if isinstance(unit, JoinedTasks):
            return unit.need
        return SharedImage((unit.request.kernel,), self._platform.slots) if unit.request else None

    def _image_for(self, task: TaskNode) -> SharedImage | None:
        """One that was joined stays in the image of its cluster, which a board has if that ran."""
        joined = self._homes.get(task.number)
        if isinstance(joined, JoinedTasks) and joined.need.boards == 1:
            return self.image(joined)
        need = self._needs.get(task) or self._need(task)
        return need and self._shared.get(need, need)

    def _kind(self, unit: Unit) -> str:
        image = self.image(unit) if isinstance(unit, JoinedTasks) else self._image_for(unit)
        return image.key if image else "function"


def best_plan(costs: TaskCosts, platform: BoardPlatform, *, joins: bool) -> JoinPlan:
    """The plan that should end soonest. Without `joins`, each task runs alone in an image of its own."""
    times = _UnitTimes(costs)
    apart = JoinPlan(times, platform, (), shares=joins)
    if not joins:
        return apart
    search = JoinSearch(costs, platform)
    proposals = [
        [one for one in found if one.need.key not in platform.misfits] for found in search.proposals()
    ]
    # Inputs share a real board's RAM, so long data may repay the reloads of an image for each kernel.
    starts = [apart, JoinPlan(times, platform, (), shares=False)] if costs.target.hardware else [apart]
    if not any(proposals) and len(starts) == 1:
        return apart
    start = min(((plan.cost_s(), plan) for plan in starts), key=itemgetter(0))
    tried = (_improved(start, times, platform, proposal) for proposal in proposals if proposal)
    return min([start, *tried], key=itemgetter(0))[1]


def _improved(
    start: tuple[float, JoinPlan], times: _UnitTimes, platform: BoardPlatform, proposal: list[JoinedTasks]
) -> tuple[float, JoinPlan]:
    """A local search. A step adds or drops all clusters, those that need one image, or one."""
    alike: dict[SharedImage, list[JoinedTasks]] = defaultdict(list)
    for joined in proposal:
        alike[joined.need].append(joined)
    steps = [proposal, *sorted(alike.values(), key=len, reverse=True), *([joined] for joined in proposal)]
    best_s, best = start
    for step in list(dict.fromkeys(map(frozenset, steps)))[: max(EFFORT // len(times.costs.tasks), 1)]:
        chosen = step.symmetric_difference(best.joined)
        plan = JoinPlan(times, platform, [one for one in proposal if one in chosen], shares=best.shares)
        if (end_s := plan.cost_s()) < best_s:
            best_s, best = end_s, plan
    return best_s, best


def _is_for_boards(times: view.Times) -> bool:
    cpu_s, board_s = times
    return board_s < cpu_s
