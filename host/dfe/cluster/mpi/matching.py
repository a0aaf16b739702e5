"""Which of the ranks' calls can go on, and which never will. Pure. Ranks are places in the chain."""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

from dfe.cluster.mpi.calls import (
    ANY,
    Call,
    CloseCall,
    CollectiveCall,
    Group,
    MatchedMessage,
    MessageCall,
    RankState,
)

_Queues = dict[Group, dict[int, deque[CollectiveCall]]]
"""The unfinished collectives of each member of each group."""


class Matching(NamedTuple):
    """What all ranks work out from one round."""

    collectives: list[list[CollectiveCall]]
    """Those to run, in order, each with the call of every member of its group."""
    messages: list[MatchedMessage]
    failed_groups: dict[Group, str]
    """Those whose other collectives can never finish, with the reason."""
    failed_messages: dict[int, str]
    """The ranks whose message can never go, with the reason."""
    has_unfinished: bool
    """Whether a collective or a message may be left for a later round."""


def match(states: Sequence[RankState]) -> Matching:
    """Matches the calls of all ranks. Within a group, collectives match in the order of their starts."""
    queues: _Queues = defaultdict(lambda: defaultdict(deque))
    for rank, state in enumerate(states):
        for call in state.started:
            queues[call.group][rank].append(call)
    collectives = []
    for group, queue in queues.items():
        while all(queue[rank] for rank in group.members):
            collectives.append([queue[rank].popleft() for rank in group.members])
    awaited = [state.awaited for state in states]
    messages = _messages(awaited)
    served = {rank for calls in collectives for rank in calls[0].group.members}
    served |= {rank for message in messages for rank in (message.source, message.dest)}
    closing = {rank for rank, call in enumerate(awaited) if isinstance(call, CloseCall)}
    stuck = _stuck({r: call for r, call in enumerate(awaited) if call and (r in closing or r not in served)})

    unfinished = {group: queue for group, queue in queues.items() if any(queue.values())}
    failed_groups = {}
    for group, queue in unfinished.items():
        if stuck >= set(group.members) or any(rank in closing and not queue[rank] for rank in group.members):
            calls = {rank: queue[rank][0] if queue[rank] else awaited[rank] for rank in group.members}
            failed_groups[group] = _deadlock(calls | {rank: awaited[rank] for rank in stuck - closing})
    failed_messages = {
        rank: _deadlock({other: awaited[other] for other in stuck})
        for rank in stuck
        if isinstance(awaited[rank], MessageCall)
    }
    has_unfinished = len(unfinished) > len(failed_groups) or any(isinstance(c, MessageCall) for c in awaited)
    return Matching(collectives, messages, failed_groups, failed_messages, has_unfinished)


def _messages(calls: Sequence[Call | None]) -> list[MatchedMessage]:
    """The messages whose two ends are both waiting."""
    waiting = {rank: call for rank, call in enumerate(calls) if isinstance(call, MessageCall)}
    found: dict[int, MatchedMessage] = {}
    for source, call in waiting.items():
        if not (send := call.send) or (dest := send.peer) is ANY or dest in found or dest not in waiting:
            continue
        recv = waiting[dest].recv if waiting[dest].group == call.group else None
        if recv and recv.peer in (source, ANY) and recv.tag in (send.tag, ANY):
            problem = send.problem or recv.problem
            if not problem and send.size > recv.size:
                problem = (
                    f"rank {source} sends {send.size:,} bytes, and rank {dest} has room for {recv.size:,}"
                )
            found[dest] = MatchedMessage(source, dest, send.tag or 0, send.size, problem)
    return list(found.values())


def _stuck(waiting: dict[int, Call]) -> set[int]:
    """The largest set of these ranks that wait only for each other."""
    stuck = set(waiting)
    while free := {rank for rank in stuck if not _partners(waiting[rank]) <= stuck}:
        stuck -= free
    return stuck


def _partners(call: Call) -> set[int]:
    """The ranks that could help a call to its end."""
    if isinstance(call, CloseCall):
        return set()
    if isinstance(call, CollectiveCall):
        return set(call.group.members)
    peers = [post.peer for post in (call.send, call.recv) if post]
    return {rank for peer in peers for rank in (call.group.members if peer is ANY else [peer])}


def _deadlock(calls: dict[int, Call | None]) -> str:
    collectives = [call for call in calls.values() if isinstance(call, CollectiveCall)]
    if problem := next((call.problem for call in collectives if call.problem), None):
        return problem
    listed = "; ".join(f"rank {rank} is in {calls[rank]}" for rank in sorted(calls) if calls[rank])
    cure = (
        "Make the same call on all"
        if collectives
        else "Send waits for its Recv: to exchange messages, use Sendrecv"
    )
    return f"the ranks would wait for each other for ever: {listed}. {cure}"
