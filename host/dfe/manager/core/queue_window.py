"""Which of the waiting jobs a policy is shown, so that a long queue cannot make its decisions slow."""

import heapq
import itertools
from collections import Counter
from dataclasses import dataclass, field

from dfe.manager.core.live_state import LiveJob
from dfe.manager.work.interface import JobRequest

MIN_DEPTH = 256
DEPTH_PER_BOARD = 4
"""Of jobs without a goal that ask for the same boards, it is shown only the oldest so many."""
OWN_DEPTH_PER_BOARD = 2
"""Each user has so many of those shown, whatever the others have."""
MIN_GOAL_DEPTH = 64
"""In a long-running scheduler, of each user's jobs with a goal. The one that is due first comes in next."""


@dataclass
class _WaitingJobs:
    """One user's waiting jobs of one sort."""

    shown: int = 0
    hidden: dict[int, LiveJob] = field(default_factory=dict)
    places: list[tuple[float, int, int]] = field(default_factory=list)
    """A heap that ends in the ids of `hidden`, and of some jobs that have left it."""


class QueueWindow:
    """Limits how many waiting jobs a policy sees."""

    def __init__(self, boards: int, *, is_long_running: bool) -> None:
        self.goal_depth = max(MIN_GOAL_DEPTH, DEPTH_PER_BOARD * boards)
        self._depth = max(MIN_DEPTH, DEPTH_PER_BOARD * boards)
        self._own_depth = OWN_DEPTH_PER_BOARD * boards
        self._is_long_running = is_long_running
        self._queues: dict[tuple[str, object], _WaitingJobs] = {}
        self._shown: Counter[object] = Counter()
        self._numbers = itertools.count()

    def enter(self, job: LiveJob) -> bool:
        """Returns whether it is shown."""
        order = job.record.order
        queue = self._queues.setdefault((order.user, _sort(order)), _WaitingJobs())
        if not queue.hidden and self._take_place(queue, order):
            return True
        queue.hidden[job.record.id] = job
        heapq.heappush(queue.places, (job.due_s, next(self._numbers), job.record.id))
        return False

    def leave(self, job: LiveJob) -> list[LiveJob]:
        """Returns those that are shown in its place."""
        order = job.record.order
        sort, risen = _sort(order), []
        queue = self._queues[order.user, sort]
        if not queue.hidden.pop(job.record.id, None):
            queue.shown -= 1
            self._shown[sort] -= 1
        if len(queue.places) > 2 * len(queue.hidden):
            queue.places = sorted(place for place in queue.places if place[-1] in queue.hidden)
        while queue.hidden and self._take_place(queue, order):
            while (number := heapq.heappop(queue.places)[-1]) not in queue.hidden:
                pass
            risen.append(queue.hidden.pop(number))
        if not queue.shown:
            del self._queues[order.user, sort]
        if not self._shown[sort]:
            del self._shown[sort]
        return risen

    def _take_place(self, queue: _WaitingJobs, order: JobRequest) -> bool:
        if order.goal:
            has_room = not self._is_long_running or queue.shown < self.goal_depth
        else:
            has_room = queue.shown < self._own_depth or self._shown[_sort(order)] < self._depth
        if has_room:
            queue.shown += 1
            self._shown[_sort(order)] += 1
        return has_room


def _sort(order: JobRequest) -> object:
    return None if order.goal else (order.tags, order.needs, order.neighbours)
