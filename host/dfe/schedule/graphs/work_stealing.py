"""Work stealing: between epochs, a device that its plan leaves waiting takes a ready task."""

import itertools
import math

from dfe.schedule.graphs.partial_schedule import PartialSchedule
from dfe.schedule.graphs.view import GraphView, Queues

DEPTH = 8
"""How many ready tasks are tried, and how far into a queue its wait is counted."""


def stolen(view: GraphView) -> Queues | None:
    """The queues after idle devices have taken ready tasks, or None if no task gains by that.

    A ready task waits for nothing, so it may go to the front of any queue.
    """
    if not view.ready:
        return None
    waiting = [n for n, free_s in enumerate(view.free_s) if free_s <= view.now_s and _is_waiting(view, n)]
    if not waiting:
        return None
    draft, queues = PartialSchedule(view), view.queues
    for number in view.ready[:DEPTH]:
        task, times = view.tasks[number], view.times(number)
        moves_s = draft.moves_s(task)
        owner = next((device for device, queue in enumerate(queues) if number in queue), None)
        best, best_s = None, math.inf
        if owner is not None:
            best_s = (
                _start_s(view, queues, owner, number) + moves_s[owner] + times[view.devices[owner].is_board]
            )
        for device in waiting:
            spec = view.devices[device]
            reload_s = spec.reload_s * (view.images[device] != task.kind)
            # A board with a queue has to load its own image again.
            end_s = (
                view.now_s + reload_s * (2 if queues[device] else 1) + moves_s[device] + times[spec.is_board]
            )
            if end_s < best_s and not (queues[device] and _delays(view, number, end_s, queues[device][0])):
                best, best_s = device, end_s
        if best is not None:
            queues = list(queues)
            if owner is not None:
                queues[owner] = [other for other in queues[owner] if other != number]
            queues[best] = [number, *queues[best]]
            waiting.remove(best)
            if not waiting:
                break
    return None if queues is view.queues else queues


def _is_waiting(view: GraphView, device: int) -> bool:
    queue = view.queues[device]
    return not queue or any(view.ends_s.get(p, math.inf) > view.now_s for p in view.tasks[queue[0]].parents)


def _delays(view: GraphView, number: int, end_s: float, awaited: int) -> bool:
    """Whether it would be in the way of a task that matters more."""
    return view.ranks[awaited] > view.ranks[number] and all(
        view.ends_s.get(parent, math.inf) < end_s for parent in view.tasks[awaited].parents
    )


def _start_s(view: GraphView, queues: Queues, device: int, number: int) -> float:
    spec, clock_s, image = view.devices[device], max(view.free_s[device], view.now_s), view.images[device]
    for other in itertools.islice(queues[device], DEPTH):
        task = view.tasks[other]
        clock_s += spec.reload_s * (image != task.kind)
        if other == number:
            return clock_s
        for parent in task.parents:
            clock_s = max(clock_s, view.ends_s.get(parent, 0.0))
        clock_s, image = clock_s + view.times(other)[spec.is_board], task.kind
    return clock_s + spec.reload_s * (image != view.tasks[number].kind)
