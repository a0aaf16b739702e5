"""Asks a policy for graphs, and checks that its answer can be carried out."""

import math
from collections.abc import Callable, Sequence
from numbers import Integral

from dfe.errors import InputError
from dfe.schedule.graphs.view import GraphPolicy, GraphView, Queues
from dfe.schedule.policy import ask


def consult(
    policy: GraphPolicy, view: GraphView, state: object, is_unstarted: Callable[[int], bool]
) -> tuple[Queues | None, object]:
    """Returns a policy's queues and state, or raises `InputError`."""
    answer = ask(policy, view, state)
    if not (isinstance(answer, tuple) and len(answer) == 2):
        raise fault(policy, f"must return (queues or None, state), not {answer!r:.80}")
    queues, state = answer
    # The built-in policies are tested instead, since this would slow a long replay.
    if queues is None or type(policy).__module__.startswith("dfe."):
        return queues, state
    if (
        not isinstance(queues, Sequence)
        or len(queues) != len(view.devices)
        or not all(isinstance(queue, Sequence) for queue in queues)
    ):
        raise fault(policy, f"must give a list of tasks for each of {len(view.devices)} devices")
    queued = set[int]()
    for device, queue in zip(view.devices, queues, strict=True):
        for number in queue:
            if not isinstance(number, Integral) or not is_unstarted(int(number)):
                raise fault(policy, f"queues {number!r:.80}, which is not among the view's unstarted tasks")
            if int(number) in queued:
                raise fault(policy, f"queues task {number} twice")
            if view.times(int(number))[device.is_board] == math.inf:
                raise fault(policy, f"queues task {number} on {device.name}, which cannot run it")
            queued.add(int(number))
    return [[int(number) for number in queue] for queue in queues], state


def stalled(policy: GraphPolicy, tasks_left: int) -> InputError:
    """The error of a policy that starts nothing while nothing runs."""
    return fault(
        policy,
        f"leaves every device idle, with {tasks_left:,} tasks left. Put a ready task first in some queue",
    )


def fault(policy: GraphPolicy, what: str) -> InputError:
    """An error that names the policy."""
    return InputError(f"policy {type(policy).__name__} {what}")
