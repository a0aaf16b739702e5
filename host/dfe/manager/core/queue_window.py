"""Which of the waiting jobs a policy is shown, so that a long queue cannot make its decisions slow."""

import bisect
import heapq
import itertools
from collections import Counter
from dataclasses import dataclass, field

from dfe.manager.core.live_state import LiveJob

MIN_DEPTH = 256
DEPTH_PER_BOARD = 4
"""Of jobs without a goal that ask for the same boards, it is shown only the oldest so many."""
OWN_DEPTH_PER_BOARD = 2
"""Each user has so many of those shown, whatever the others have."""
MIN_GOAL_DEPTH = 64
"""Of each user's jobs with a goal. The most urgent comes in next, and in a tie the smallest."""


@dataclass(eq=False)
class _WaitingJobs:
    """One user's waiting jobs of one sort."""

    user: str
    sort: object
    """The boards that they ask for, or None for the jobs whose goals are in reach."""
    shown: dict[int, LiveJob] = field(default_factory=dict)
    hidden: dict[int, LiveJob] = field(default_factory=dict)
    places: list[tuple[float, int, int, int]] = field(default_factory=list)
    """A heap that ends in the ids of `hidden`, and of some jobs that have left it."""

    def first_hidden(self) -> LiveJob:
        while self.places[0][-1] not in self.hidden:
            heapq.heappop(self.places)
        return self.hidden[self.places[0][-1]]


class QueueWindow:
    """Limits how many waiting jobs a policy sees."""

    def __init__(self, boards: int) -> None:
        self.resize(boards)
        self._queues: dict[tuple[str, object], _WaitingJobs] = {}
        self._queue_of: dict[int, _WaitingJobs] = {}
        self._shown: Counter[object] = Counter()
        self._numbers = itertools.count()

    def resize(self, boards: int) -> None:
        self.goal_depth = max(MIN_GOAL_DEPTH, DEPTH_PER_BOARD * boards)
        self._depth = max(MIN_DEPTH, DEPTH_PER_BOARD * boards)
        self._own_depth = OWN_DEPTH_PER_BOARD * boards

    def enter(self, job: LiveJob, *, has_lapsed: bool = False) -> bool:
        """Returns whether it is shown. One whose goal has lapsed waits among the jobs without a goal."""
        order, number = job.record.order, job.record.id
        sort = None if order.goal and not has_lapsed else (order.tags, order.needs, order.neighbours)
        queue = self._queues.setdefault((order.user, sort), _WaitingJobs(order.user, sort))
        self._queue_of[number] = queue
        if job.boards or job.running or (not queue.hidden and self._has_room(queue)):
            self._show(queue, job)
            return True
        queue.hidden[number] = job
        place = (0.0, 0) if sort else (_urgency_s(job), order.work.chunks * order.work.chunk_beats)
        heapq.heappush(queue.places, (*place, next(self._numbers), number))
        return False

    def leave(self, job: LiveJob) -> list[LiveJob]:
        """Returns those that are shown in its place."""
        queue, risen = self._queue_of.pop(job.record.id), []
        if not queue.hidden.pop(job.record.id, None):
            del queue.shown[job.record.id]
            self._shown[queue.sort] -= 1
        if len(queue.places) > 2 * len(queue.hidden):
            queue.places = sorted(place for place in queue.places if place[-1] in queue.hidden)
        while queue.hidden and self._has_room(queue):
            risen.append(self._show(queue, queue.first_hidden()))
        if not queue.shown:
            del self._queues[queue.user, queue.sort]
        if not self._shown[queue.sort]:
            del self._shown[queue.sort]
        return risen

    def reveal(self, job: LiveJob) -> bool:
        """Shows a job whose verdict waits, room or not. Returns whether it is such a job."""
        queue = self._queue_of.get(job.record.id)
        return bool(queue and not queue.sort and job.record.id in queue.hidden and self._show(queue, job))

    def reveal_urgent(self) -> list[LiveJob]:
        """Shows those that are among their user's most urgent goals, though laxer ones have the room."""
        risen = []
        for queue in self._crowded():
            shown_s = sorted(map(_urgency_s, queue.shown.values()))
            while queue.hidden and _urgency_s(job := queue.first_hidden()) < shown_s[self.goal_depth - 1]:
                bisect.insort(shown_s, _urgency_s(job))
                risen.append(self._show(queue, job))
        return risen

    def lapsed(self, now_s: float) -> list[LiveJob]:
        """The refused and overdue jobs whose places other goals wait for."""
        shown = (job for queue in self._crowded() for job in queue.shown.values())
        return [job for job in shown if not job.record.promised and (job.is_refused or job.due_s < now_s)]

    def is_crowded(self, job: LiveJob) -> bool:
        """Whether other goals wait for its place."""
        return self._queue_of.get(job.record.id) in self._crowded()

    def _crowded(self) -> list[_WaitingJobs]:
        return [queue for queue in self._queues.values() if queue.hidden and not queue.sort]

    def _has_room(self, queue: _WaitingJobs) -> bool:
        if not queue.sort:
            return len(queue.shown) < self.goal_depth
        return len(queue.shown) < self._own_depth or self._shown[queue.sort] < self._depth

    def _show(self, queue: _WaitingJobs, job: LiveJob) -> LiveJob:
        queue.hidden.pop(job.record.id, None)
        queue.shown[job.record.id] = job
        self._shown[queue.sort] += 1
        return job


def _urgency_s(job: LiveJob) -> float:
    """When it is due. A throughput is due from its arrival on."""
    goal = job.record.order.goal
    return job.record.arrival_s if goal and goal.throughput else job.due_s
