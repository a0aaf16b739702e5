"""Runs tasks as a policy queues them, for their true times."""

import heapq
import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from dfe.schedule.graphs import GraphPolicy
from dfe.schedule.graphs.answers import CheckedGraphPolicy, fault
from dfe.schedule.graphs.dispatch import ReadyLists
from dfe.schedule.graphs.estimates import OVERDUE, TaskTimeEstimates
from dfe.schedule.graphs.partial_schedule import PartialSchedule
from dfe.schedule.graphs.view import DeviceView, GraphView, TaskView, upward_ranks
from dfe.traces.workflows.workload import WorkflowWorkload

RERANKED = 1024
"""With more tasks than this, ranks stay as they were first predicted."""
MAX_RELOADS_PER_TASK = 100
_RELOAD, _OVERDUE = -1, -2


class TaskInterval(NamedTuple):
    """One task's time on a device, with its transfers and without a reload before it."""

    task: str
    start: float
    end: float
    device: str


class WorkflowSimulator:
    """Runs a workload under a graph policy."""

    def __init__(self, load: WorkflowWorkload, devices: Sequence[DeviceView], policy: GraphPolicy) -> None:
        self.runs: list[TaskInterval] = []
        self.kinds: list[str] = []
        """Of those runs."""
        self.reloads: list[TaskInterval] = []
        self._load, self.devices, self._policy = load, devices, policy
        is_exact = getattr(policy, "knows_true_times", False)
        known = (load.true_s, (0.0, 0.0)) if is_exact else (load.predicted_s, load.errors)
        self._estimates = TaskTimeEstimates(load.tasks, *known)
        self._times = self._estimates.times
        self._running: dict[int, tuple[int, float, float]] = {}
        """For a device: its task, when the transfers were over, and when it will truly end."""
        ranks = upward_ranks(load.tasks, load.sizes, self._times, devices)
        self._lists = ReadyLists(load.tasks, ranks, [lambda _: True])
        self.ends_s: dict[int, float] = {}
        self._copies: list[set[int]] = [set() for _ in devices]
        self._copied_bytes = [0.0] * len(devices)
        self._free_s = [0.0] * len(devices)
        self._images: list[str | None] = [None] * len(devices)
        self._queues: list[deque[int]] = [deque() for _ in devices]
        self._idle = set(range(len(devices)))
        self._events: list[tuple[float, int, int]] = []
        """When a device ends which task."""
        self._now_s, self._arrivals, self._ranked_at = 0.0, 0, 0

    def run(self) -> None:
        """Leaves out any task that the policy has no device for, and those that wait for it."""
        coming, events = sorted(self._load.arrivals, key=lambda pair: -pair[0]), self._events
        checked = CheckedGraphPolicy(self._policy, self._lists.unstarted_set)
        while coming or events:
            self._now_s = min(coming[-1][0] if coming else math.inf, events[0][0] if events else math.inf)
            while coming and coming[-1][0] <= self._now_s:
                self._arrivals += 1
                self._lists.add(coming.pop()[1])
            while events and events[0][0] <= self._now_s:
                self._end(*heapq.heappop(events)[1:])
            if self._ranked_at != self._estimates.revisions and len(self._load.tasks) <= RERANKED:
                self._rerank()
            view = self._view()
            self._queues = checked.decide(view) or self._queues
            if len(self.reloads) > MAX_RELOADS_PER_TASK * (len(self._load.tasks) + len(self.devices)):
                raise fault(
                    self._policy,
                    "reloads boards without end. Once a board is loaded for a task, "
                    "keep that task first in its queue",
                )
            for device in [device for device in sorted(self._idle) if self._queues[device]]:
                self._begin(device, view)

    def _rerank(self) -> None:
        self._ranked_at = self._estimates.revisions
        self._lists.rerank(upward_ranks(self._load.tasks, self._load.sizes, self._times, self.devices))

    def _view(self) -> GraphView:
        # One that is overdue is still not free.
        soon_s = self._now_s * (1 + 1e-12) + 1e-9
        free_s = [
            s if s > soon_s or device in self._idle else soon_s for device, s in enumerate(self._free_s)
        ]
        return GraphView(
            now_s=self._now_s,
            devices=self.devices,
            tasks=self._load.tasks,
            sizes=self._load.sizes,
            times=self._times,
            ranks=self._lists.ranks,
            unstarted=self._lists.unstarted,
            ready=self._lists.ready[0],
            ends_s=self.ends_s,
            copies=self._copies,
            free_s=free_s,
            images=self._images,
            queues=self._queues,
            arrivals=self._arrivals,
            revisions=self._estimates.revisions,
            copied_bytes=self._copied_bytes,
        )

    def _begin(self, device: int, view: GraphView) -> None:
        number, spec, now_s = self._queues[device][0], self.devices[device], self._now_s
        task = self._load.tasks[number]
        if spec.is_board and self._images[device] != task.kind:
            self._images[device], self._free_s[device] = task.kind, now_s + spec.reload_s
            self._copies[device].clear()
            self._copied_bytes[device] = 0.0
            self.reloads.append(TaskInterval(task.kind, now_s, now_s + spec.reload_s, spec.name))
            heapq.heappush(self._events, (now_s + spec.reload_s, device, _RELOAD))
        elif self._lists.awaited[number]:
            return
        else:
            self._queues[device].popleft()
            self._lists.start(number)
            moved_s = now_s + self._move_files(task, device, view)
            end_s = moved_s + self._load.true_s[number][spec.is_board]
            self.runs.append(TaskInterval(self._load.ids[number], now_s, end_s, spec.name))
            self.kinds.append(task.kind)
            self._running[device] = number, moved_s, end_s
            self._expect(device, self._times(number)[spec.is_board])
        self._idle.remove(device)

    def _move_files(self, task: TaskView, device: int, view: GraphView) -> float:
        """Returns how long the transfers take."""
        if not self.devices[device].is_board:
            return 0.0
        draft = PartialSchedule(view)
        move_s = draft.move_s(task, device)
        was_full, added = draft.keep_files(task, device)
        if was_full:
            self._copies[device].clear()
        self._copies[device] |= added
        self._copied_bytes[device] = draft.copied_bytes[device]
        return move_s

    def _expect(self, device: int, length_s: float) -> None:
        """Its next event is its task's end, unless it is overdue before."""
        number, moved_s, end_s = self._running[device]
        self._free_s[device] = self.ends_s[number] = moved_s + length_s
        due_s = moved_s + OVERDUE * length_s
        is_late = max(self._now_s, moved_s) < due_s < end_s
        heapq.heappush(self._events, (due_s, device, _OVERDUE) if is_late else (end_s, device, number))

    def _end(self, device: int, number: int) -> None:
        on_board = self.devices[device].is_board
        if number == _OVERDUE:
            number, moved_s, _ = self._running[device]
            self._expect(device, self._estimates.overdue(number, on_board, self._now_s - moved_s))
            return
        self._idle.add(device)
        self._free_s[device] = self._now_s
        if number == _RELOAD:
            return
        self.ends_s[number] = self._now_s
        self._lists.end(number)
        self._estimates.ended(number, on_board, self._load.true_s[number][on_board])
