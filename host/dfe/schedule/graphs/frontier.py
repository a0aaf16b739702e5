"""Policy `frontier`: in each epoch, maps the ready tasks and those that follow them as a whole.

List scheduling charges a reload or a shared file to the first task that needs it, and so never pays for one
that only a group would repay. Here groups share those costs, and are then moved between devices as one.
"""

import functools
import itertools
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter
from typing import NamedTuple

from dfe.schedule.graphs.partial_schedule import PartialSchedule
from dfe.schedule.graphs.view import GraphView, Queues, plannable
from dfe.schedule.graphs.work_stealing import stolen

FRONTIER = 128
"""The most tasks of an epoch."""
LONG = 2 * FRONTIER
"""With more tasks than this to come, the end of an epoch matters little, and is not searched for."""
EFFORT = 12_000
"""How many placings of a task the search may try at an arrival. Tasks beyond the frontier count too."""
LATER = 8
"""Later epochs mend a plan, with so many times less effort."""
STEPS = 16
"""Once all tasks are in the frontier, a plan is mended when one in so many of them has started."""
LINKS = 16
"""So many parents and files take about as long to plan for as one more task."""
THRIFTS = (0, 0.5, 2, 8)
PROMPTNESS = 0.3
"""What the mean end of the tasks counts beside the last. Work done early leaves slack for wrong times."""


@dataclass(frozen=True)
class PlanningEpoch:
    """The state of policy `frontier` between two plans."""

    arrivals: int
    revisions: int
    until_unstarted: int

    def holds(self, view: GraphView) -> bool:
        """While every device is busy, a new plan could only be out of date by the time that it is used."""
        left = len(view.unstarted)
        is_revised = view.revisions != self.revisions and left <= FRONTIER // 2
        return view.arrivals == self.arrivals and (
            min(view.free_s) > view.now_s or (left > self.until_unstarted and not is_revised)
        )


class _EpochPlan(NamedTuple):
    """One candidate mapping of an epoch's tasks, with its cost."""

    cost: tuple[float, float]
    order: Sequence[int]
    devices: dict[int, int]
    draft: PartialSchedule


class FrontierPolicy:
    """The graph policy `frontier`."""

    joins_tasks = True

    def decide(
        self, view: GraphView, epoch: PlanningEpoch | None, /
    ) -> tuple[Queues | None, PlanningEpoch | None]:
        left = len(view.unstarted)
        if not (left and view.devices):
            return None, epoch
        if epoch and epoch.holds(view):
            # While times hold true, a device waits only where the plan wants it to.
            return stolen(view) if view.revisions else None, epoch
        view = replace(view, times=functools.cache(view.times))
        if not (frontier := list(itertools.islice(plannable(view), FRONTIER))):
            return [[] for _ in view.devices], None
        search = _FrontierSearch(view, frontier)
        is_later = epoch is not None and epoch.arrivals == view.arrivals
        best = min(search.first_plans(is_later=is_later), key=lambda plan: plan.cost)
        effort = EFFORT // LATER if is_later else EFFORT
        # A join of thousands takes as long to place as hundreds of tasks.
        links = sum(len(view.tasks[n].parents) + len(view.tasks[n].reads) for n in frontier)
        heaviness = max(links // (LINKS * len(frontier)), 1)
        for _ in range(effort // (max(left, 40) * heaviness) * (left <= LONG)):
            if (other := search.changed(best)) and other.cost <= best.cost:
                best = other
        step = max(len(frontier) // (2 if left > FRONTIER else max(STEPS // heaviness, 2)), 1)
        return best.draft.queues(), PlanningEpoch(view.arrivals, view.revisions, left - step)


class _FrontierSearch:
    """A local search for one epoch's plan."""

    def __init__(self, view: GraphView, frontier: Sequence[int]) -> None:
        self._view, self._tasks = view, view.tasks
        self._frontier = frontier
        self._devices = range(len(view.devices))
        self._can_run = PartialSchedule(view).can_run
        self._rng = random.Random(len(view.unstarted) + view.revisions * LONG)
        # What lies beyond the frontier is known only by its rank.
        self._tails = dict.fromkeys(self._frontier, 0.0)
        for number in reversed(view.unstarted[FRONTIER : 2 * FRONTIER]):
            for parent in self._tasks[number].parents:
                if parent in self._tails:
                    self._tails[parent] = view.ranks[number]

    def first_plans(self, *, is_later: bool) -> Iterator[_EpochPlan]:
        frontier, tasks = self._frontier, self._tasks
        yield self._listed(frontier, shares=False)
        yield self._listed(self._by_kind(), shares=True)
        if len(self._view.unstarted) <= LONG:
            thrifts = self._rng.sample(THRIFTS, 1) if is_later else THRIFTS
            yield from (self._listed(frontier, shares=True, thrift=thrift) for thrift in thrifts)
        kept = {number: device for device, queue in enumerate(self._view.queues) for number in queue}
        if kept.keys() == set(frontier) and all(itertools.starmap(self._can_run, kept.items())):
            yield self._mapped(
                _merged(self._view.queues, [tasks[n].parents for n in frontier], frontier), kept
            )

    def changed(self, plan: _EpochPlan) -> _EpochPlan | None:
        """With one group on another device, or one task earlier."""
        rng, tasks, order, devices = self._rng, self._tasks, plan.order, dict(plan.devices)
        number = rng.choice(self._critical(plan) if rng.random() < 0.7 else order)
        kind, here, there, move = tasks[number].kind, devices[number], rng.choice(self._devices), rng.random()
        if rng.random() < 0.4:
            return self._relisted(plan, number, there)
        if move < 0.2:
            at = order.index(number)
            first = 1 + max((order.index(p) for p in tasks[number].parents if p in devices), default=-1)
            to = rng.randint(first, at)
            return (
                self._mapped([*order[:to], number, *order[to:at], *order[at + 1 :]], devices)
                if to < at
                else None
            )
        if here == there:
            return None
        group = [number]
        if move < 0.4:
            group = [n for n in order if devices[n] == here and tasks[n].kind == kind]
        elif move < 0.55:
            group += [n for n in order if n in tasks[number].parents or number in tasks[n].parents]
        elif move < 0.85 and (others := [n for n in order if devices[n] == there]):
            devices[other := rng.choice(others)] = here
            if not self._can_run(other, here):
                return None
        return self._mapped(order, devices | {n: there for n in group if self._can_run(n, there)})

    def _relisted(self, plan: _EpochPlan, moved: int, there: int) -> _EpochPlan | None:
        """With one task moved, or its kind taken off its device, and all that follow placed afresh.

        A move seldom pays until the rest of the plan has made use of the room that it leaves.
        """
        tasks, draft, here = self._tasks, PartialSchedule(self._view), plan.devices[moved]
        if here == there or not self._can_run(moved, there):
            return None
        evicted = tasks[moved].kind if self._rng.random() < 0.4 else None
        elsewhere = [device for device in self._devices if device != here]
        reloads, is_afresh = self._rng.choice((1, 1, 0.5)), False
        for number in plan.order:
            device = plan.devices[number]
            is_evicted = tasks[number].kind == evicted and self._can_run(number, there)
            if is_evicted and (is_afresh or device == here):
                device = draft.best(number, elsewhere)
            elif number == moved:
                device = there
            elif is_afresh:
                device = draft.best(number, self._devices, reloads)
            is_afresh = is_afresh or device != plan.devices[number]
            draft.place(number, device)
        return self._plan(plan.order, draft)

    def _listed(self, order: Sequence[int], *, shares: bool, thrift: float = 0) -> _EpochPlan:
        """If it `shares`, a task counts only its part of a reload or a file that later ones will want too."""
        tasks, draft, count = self._tasks, PartialSchedule(self._view), len(self._devices)
        kinds = Counter(tasks[number].kind for number in order)
        readers = Counter(file for number in order for file in tasks[number].reads)
        for number in order:
            task = tasks[number]
            if shares:
                weights = {
                    file: count / left if (left := readers[file]) > count else 1 for file in task.reads
                }
                device = draft.best(number, self._devices, min(count / kinds[task.kind], 1), weights, thrift)
                kinds[task.kind] -= 1
                for file in task.reads:
                    readers[file] -= 1
            else:
                device = draft.best(number, self._devices)
            draft.place(number, device)
        return self._plan(order, draft)

    def _mapped(self, order: Sequence[int], devices: dict[int, int]) -> _EpochPlan:
        draft = PartialSchedule(self._view)
        for number in order:
            draft.place(number, devices[number])
        return self._plan(order, draft)

    def _plan(self, order: Sequence[int], draft: PartialSchedule) -> _EpochPlan:
        end_s = max(end_s + self._tails[number] for number, end_s in draft.ends_s.items())
        mean_s = sum(draft.ends_s.values()) / len(order)
        cost = end_s + PROMPTNESS * mean_s, sum((free_s - self._view.now_s) ** 2 for free_s in draft.free_s)
        return _EpochPlan(cost, order, {number: device for _, number, device in draft.placed}, draft)

    def _by_kind(self) -> list[int]:
        """Depth by depth, with the tasks of a kind together."""
        depths: dict[int, int] = {}
        firsts: dict[str, int] = {}
        for place, number in enumerate(self._frontier):
            depths[number] = 1 + max(
                (depths.get(parent, 0) for parent in self._tasks[number].parents), default=0
            )
            firsts.setdefault(self._tasks[number].kind, place)
        return sorted(self._frontier, key=lambda number: (depths[number], firsts[self._tasks[number].kind]))

    def _critical(self, plan: _EpochPlan) -> list[int]:
        """The last task to end, and back from there whatever each had to wait for."""
        ends_s, chain = plan.draft.ends_s, list[int]()
        before = {
            later: earlier for queue in plan.draft.queues() for earlier, later in itertools.pairwise(queue)
        }
        candidates = list(ends_s)
        while candidates:
            chain.append(number := max(candidates, key=ends_s.__getitem__))
            candidates = [n for n in (*self._tasks[number].parents, before.get(number, -1)) if n in ends_s]
        return chain


def _merged(queues: Queues, parents: Sequence[Sequence[int]], numbers: Sequence[int]) -> list[int]:
    """One order that keeps that of each queue, and has parents first."""
    sorter = TopologicalSorter(dict(zip(numbers, parents, strict=True)))
    for queue in queues:
        for earlier, later in itertools.pairwise(queue):
            sorter.add(later, earlier)
    return list(filter(set(numbers).__contains__, sorter.static_order()))
