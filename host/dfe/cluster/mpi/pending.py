"""A rank's call while it is in progress, and how its share of a collective becomes one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dfe.cluster.mpi.buffers import output_of, packed, unpack
from dfe.cluster.mpi.calls import Call, CollectiveCall, Group, MatchedMessage
from dfe.cluster.mpi.collectives import Share
from dfe.cluster.mpi.reductions import MpiReduction
from dfe.data.bits import Array
from dfe.errors import Error, InputError
from dfe.ring.buffers import WORD
from dfe.ring.stage import StageOutput
from dfe.runtime.result import Result

_FOR_THE_HOST = {
    "Reduce": "Gather",
    "Allreduce": "Allgather",
    "Scan": "Allgather",
    "Exscan": "Allgather",
    "Reduce_scatter": "Alltoall",
}
"""For each reducing collective, the one that brings its terms to the hosts that need them."""


def no_words() -> Array:
    """What a rank sends or receives if it has no part in a transfer."""
    return np.empty(0, WORD)


@dataclass(eq=False)
class PendingCall:
    """This rank's call while it is in progress, with its data and its outcome."""

    call: Call | None
    """What is left to do."""
    sent: Array | StageOutput = field(default_factory=no_words)
    store: Callable[[Array], None] | None = None
    """Puts the words that a collective brings into the caller's buffer."""
    on_done: Callable[[], None] | None = None
    received: Array = field(default_factory=no_words)
    """The words that came, unless they were stored."""
    arrivals: Sequence[int] = ()
    """The bytes of each block of those."""
    message: MatchedMessage | None = None
    """The one that was received."""
    peers: Sequence[CollectiveCall] = ()
    """The calls of all ranks of a collective."""
    serial: int = 0
    """The number of a collective among all on the chain, from 1."""
    cycles: int = 0
    result: Result | None = None
    """Of the stage that gave what was sent."""
    error: Error | None = None


def pending_of(name: str, group: Group, rank: int, share: Share, has_float_unit: bool) -> PendingCall:
    """The call for a share, with a copy of what it sends. Raises `InputError` if it cannot be made."""
    terms = "" if share.root is None else f"root={share.root}"
    call = CollectiveCall(name, group, share.pattern, int(share.root or 0), terms=terms)
    sent, room = share.sent, share.room
    if share.pattern in _FOR_THE_HOST:
        call, sent, store = _reducing(call, rank, share, has_float_unit)
    else:
        call = replace(call, takes=None if room is None else _sizes(room))

        def store(words: Array) -> None:
            unpack(words, room or [])

    output = output_of(share.sendbuf) if sent else None
    call = replace(call, gives=_sizes(sent), is_staged=bool(output))
    return PendingCall(call, output or packed(sent), store)


def _reducing(
    call: CollectiveCall, rank: int, share: Share, has_float_unit: bool
) -> tuple[CollectiveCall, list[Array], Callable[[Array], None]]:
    """The units fold from west to east, so they serve only a group whose ranks count that way."""
    dtype, room, size = share.sent[0].dtype, share.room, len(call.group.members)
    reduction = MpiReduction.of(share.op, dtype, has_float_unit)
    if room and room[0].dtype != dtype:
        raise InputError(f"sendbuf has {dtype} and recvbuf has {room[0].dtype}. Give them one dtype")
    if reduction.name.startswith("L") and output_of(share.sendbuf):
        raise InputError(
            "a logical reduction cannot take a stage, whose words are not first turned into 0 or 1. "
            f"Use MPI.B{reduction.name[1:]}"
        )
    is_in_unit = reduction.operation and call.group.is_in_chain_order and share.pattern != "Exscan"
    blocks = 1 if is_in_unit else size
    used = blocks if is_in_unit else {"Scan": rank + 1, "Exscan": rank}.get(share.pattern, size)
    terms = [f"{sum(map(len, share.sent)):,} of {dtype}", reduction.name, call.terms]
    call = replace(
        call,
        pattern=share.pattern if is_in_unit else _FOR_THE_HOST[share.pattern],
        takes=None if room is None else (len(room[0]) * reduction.wide.itemsize,) * blocks,
        reduction=reduction.operation if is_in_unit else None,
        terms=", ".join(filter(None, terms)),
    )

    def store(words: Array) -> None:
        if room and used:
            room[0][:] = reduction.folded(np.split(words.view(reduction.wide), blocks)[:used])

    return call, [reduction.widened(block) for block in share.sent], store


def _sizes(blocks: Sequence[Array]) -> tuple[int, ...]:
    return tuple(block.nbytes for block in blocks)
