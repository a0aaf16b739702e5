"""Asks a policy for graphs, and checks that its answer can be carried out."""

import itertools
import math
from collections import Counter, deque
from collections.abc import Sequence
from numbers import Integral

from dfe.errors import InputError
from dfe.schedule.graphs.view import GraphPolicy, GraphView, Queues
from dfe.schedule.policy import ask


class CheckedGraphPolicy:
    """A policy for graphs with its state. Every answer is checked, by set operations, which cost little."""

    def __init__(self, policy: GraphPolicy, unstarted: set[int]) -> None:
        """The caller keeps `unstarted` up to date."""
        self._policy, self._unstarted = policy, unstarted
        self._state: object = None
        self._runnable = set[int](), set[int]()
        """The tasks that have been found to run on a core, and on a board."""

    def decide(self, view: GraphView) -> list[deque[int]] | None:
        """Returns the new queues, or None for no change. Raises `InputError`."""
        answer = ask(self._policy, view, self._state)
        if not (isinstance(answer, tuple) and len(answer) == 2):
            raise fault(self._policy, f"must return (queues or None, state), not {answer!r:.80}")
        queues, self._state = answer
        if queues is None:
            return None
        if what := self._fault(view, queues):
            raise fault(self._policy, what)
        return [deque(map(int, queue)) for queue in queues]

    def _fault(self, view: GraphView, queues: Queues) -> str | None:
        if not (
            isinstance(queues, Sequence) and len(queues) == len(view.devices) and _all_are(queues, Sequence)
        ):
            return f"must give a list of tasks for each of {len(view.devices)} devices"
        tasks, unstarted = list(itertools.chain.from_iterable(queues)), self._unstarted
        if not (_all_are(tasks, Integral) and unstarted.issuperset(tasks)):
            wrong = next(one for one in tasks if not (_all_are([one], Integral) and one in unstarted))
            return f"queues {wrong!r:.80}, which is not among the view's unstarted tasks"
        if len(set(tasks)) < len(tasks):
            return f"queues task {Counter(tasks).most_common(1)[0][0]} twice"
        for device, queue in zip(view.devices, queues, strict=True):
            if not (runnable := self._runnable[device.is_board]).issuperset(queue):
                for number in map(int, set(queue) - runnable):
                    if view.times(number)[device.is_board] == math.inf:
                        return f"queues task {number} on {device.name}, which cannot run it"
                    runnable.add(number)
        return None


def _all_are(items: Sequence[object], kind: type) -> bool:
    return all(issubclass(one, kind) for one in set(map(type, items)))


def stalled(policy: GraphPolicy, tasks_left: int) -> InputError:
    """The error of a policy that starts nothing while nothing runs."""
    return fault(
        policy,
        f"leaves every device idle, with {tasks_left:,} tasks left. Put a ready task first in some queue",
    )


def fault(policy: GraphPolicy, what: str) -> InputError:
    """An error that names the policy."""
    return InputError(f"policy {type(policy).__name__} {what}")
