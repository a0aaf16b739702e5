"""What the boards do for a collective of some of their ranks. Pure."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from dfe.cluster.mpi.calls import CollectiveCall, words_of
from dfe.data.bits import Array
from dfe.errors import InputError
from dfe.ring import step_tables
from dfe.ring.block_exchange import BlockExchange, from_root, to_root
from dfe.ring.block_schedule import Piece, RankOrder
from dfe.ring.buffers import check_size
from dfe.ring.pairings import EthernetSwitch
from dfe.ring.step_tables import EAST, WEST, PortMove, Program
from dfe.transport import NeighbourLink

T = TypeVar("T")

Agree = Callable[[Callable[[], BlockExchange]], BlockExchange]
"""Gives all ranks what one of them works out."""


class Plan(NamedTuple):
    """A collective as a program. The boards take and give blocks from west to east, and not by rank."""

    program: Program
    order: list[int]
    """The group's ranks, west to east."""
    leaving: list[int]
    """The same, in the order in which blocks for them are given to a board."""
    departures: list[list[int]]
    """The bytes of the blocks that each rank sends: one, or one for each rank."""
    arrivals: list[list[int]]
    """Those of the blocks that come to each rank."""
    exchange: BlockExchange | None
    """The order in which blocks travel, if hosts choose it."""
    switched: list[Piece]
    """Its pieces, by places in the whole chain, if they go straight through an Ethernet switch."""

    def in_chain_order(self, rank: int, words: Array) -> Array:
        """What a rank sends, as its board takes it."""
        words = _reordered(words, self.departures[rank], self.leaving)
        return self.exchange.sent(self.order.index(rank), words) if self.exchange else words

    def in_rank_order(self, rank: int, words: Array, sent: Array | None) -> Array:
        """What a rank's board gave, as the rank expects it, with any block of `sent` that it kept."""
        if self.exchange:
            own = None if sent is None else _reordered(sent, self.departures[rank], self.order)
            words = self.exchange.received(self.order.index(rank), words, own)
        return _reordered(words, _by_place(self.arrivals[rank], self.order), np.argsort(self.order).tolist())


def check_alike(calls: Sequence[CollectiveCall]) -> None:
    """Raises `InputError` unless the calls of a group's ranks make one collective."""
    if problem := next((call.problem for call in calls if call.problem), None):
        raise InputError(problem)
    if len(set(map(str, calls))) > 1:
        places = calls[0].group.members
        listed = "; ".join(f"rank {place} is in {call}" for place, call in zip(places, calls, strict=True))
        raise InputError(f"the ranks' calls differ: {listed}. Make the same call on all")


def plan_for(
    calls: Sequence[CollectiveCall], chain_size: int, agree: Agree, switch: EthernetSwitch | None = None
) -> Plan:
    """The plan for calls that are alike. Raises `InputError` if their buffers disagree."""
    first, members = calls[0], calls[0].group.members
    order = sorted(range(len(calls)), key=members.__getitem__)
    departures = _departures(calls)
    arrivals = _arrivals(first, departures)
    for rank, (call, sizes) in enumerate(zip(calls, arrivals, strict=True)):
        if call.takes is not None and list(call.takes) != sizes:
            raise InputError(
                f"{call.name}{call.group.suffix}: rank {members[rank]} is sent {_listed(sizes)} bytes, "
                f"and expects {_listed(call.takes)}. Make the buffers and counts agree"
            )
        check_size(sum(map(words_of, sizes)))
        if call.is_staged and len(departures[rank]) > 1 and not call.group.is_in_chain_order:
            raise InputError(
                f"{call}: a stage sends its blocks to the boards from west to east, "
                "but these ranks are in another order. "
                "Run the kernel first, with run()"
            )
    words = [[words_of(size) for size in _by_place(departures[rank], order)] for rank in order]
    root, exchange = order.index(first.root), None
    staged = frozenset(place for place, rank in enumerate(order) if calls[rank].is_staged)
    is_plain_allgather = first.pattern == "Allgather" and not staged and words == [words[0]] * len(words)
    if first.pattern in ("Scatter", "Gather", "Alltoall") or is_plain_allgather:
        # The search for an order compares floats, so hosts that each made it could differ.
        routed = switch.rerouted if switch else lambda chained: chained
        exchange = agree(lambda: routed(_exchange(first.pattern, root, words, staged)))
    places = list(range(len(order)))
    targets = [root] if first.pattern == "Reduce" else range(len(order))
    meeting = step_tables.meeting_rank(len(order), targets, first.reduction)
    if first.pattern == "Reduce_scatter" and not staged:
        places = step_tables.farthest_first(len(order), meeting)
    program = exchange.program if exchange else _program(first.pattern, root, words, meeting, places)
    whole, leaving = _embedded(program, sorted(members), chain_size), [order[place] for place in places]
    boards = sorted(members)
    switched = [Piece(boards[s], boards[d], n) for s, d, n, _ in exchange.switched] if exchange else []
    return Plan(whole, order, leaving, departures, arrivals, exchange, switched)


def _departures(calls: Sequence[CollectiveCall]) -> list[list[int]]:
    """The terms of a `Reduce_scatter` are cut by what the ranks expect, since they need not give counts."""
    sizes = [list(call.gives) for call in calls]
    if "reduce_scatter" not in calls[0].name.lower():
        return sizes
    shares = [(call.takes or [0])[0] for call in calls]
    if sum(shares) != sum(sizes[0]) or any(own != shares for own in sizes if len(own) > 1):
        raise InputError(
            f"{calls[0]}: the ranks expect {_listed(shares)} bytes, "
            f"and the first gives {_listed(sizes[0])}. Make the buffers and counts agree on all"
        )
    return [shares] * len(calls)


def _arrivals(call: CollectiveCall, sizes: list[list[int]]) -> list[list[int]]:
    match call.pattern:
        case "Bcast":
            return [sizes[call.root]] * len(sizes)
        case "Scatter" | "Reduce_scatter":
            return [[block] for block in sizes[call.root]]
        case "Gather" | "Allgather":
            arrivals = [[own for (own,) in sizes]] * len(sizes)
        case "Alltoall":
            return [list(column) for column in zip(*sizes, strict=True)]
        case _:
            arrivals = sizes
    is_rooted = call.pattern in ("Gather", "Reduce")
    return [[] if is_rooted and rank != call.root else own for rank, own in enumerate(arrivals)]


def _exchange(pattern: str, root: int, words: list[list[int]], staged: frozenset[int]) -> BlockExchange:
    match pattern:
        case "Allgather":
            return BlockExchange.gathered(len(words), words[0][0], NeighbourLink())
        case "Scatter":
            blocks = from_root(root, words[root])
        case "Gather":
            blocks = to_root(root, [own for (own,) in words])
        case _:
            blocks = words
    return BlockExchange.planned(blocks, RankOrder(staged), NeighbourLink())


def _program(pattern: str, root: int, words: list[list[int]], meeting: int, places: list[int]) -> Program:
    """For a chain of the group's boards alone. A `Reduce_scatter` makes the parts of `places` in turn."""
    size = len(words)
    targets = [root] if pattern == "Reduce" else range(size)
    match pattern:
        case "Bcast":
            return step_tables.bcast(size, root, words[root][0])
        case "Allgather":
            return step_tables.gather(targets, [own for (own,) in words])
        case "Scan":
            return step_tables.scan(size, words[0][0])
        case "Reduce_scatter":
            return step_tables.reduce(size, [([place], words[0][place]) for place in places], meeting)
    return step_tables.reduce(size, [(targets, words[0][0])], meeting)


def _embedded(program: Program, places: Sequence[int], chain_size: int) -> Program:
    """A program on these places of a longer chain. Boards between them pass all words on, as a link does."""
    whole: Program = [[] for _ in range(chain_size)]
    for place, moves in zip(places, program, strict=True):
        whole[place] = moves
    for west, east in itertools.pairwise(places):
        for place in range(west + 1, east):
            whole[place] = [
                PortMove(WEST, (EAST,), step_tables.words_to(EAST, whole[west])),
                PortMove(EAST, (WEST,), step_tables.words_to(WEST, whole[east])),
            ]
    return whole


def _by_place(blocks: list[T], order: Sequence[int]) -> list[T]:
    return [blocks[rank] for rank in order] if len(blocks) > 1 else blocks


def _reordered(words: Array, sizes: Sequence[int], order: list[int]) -> Array:
    if len(sizes) < 2 or order == sorted(order):
        return words
    ends = list(itertools.accumulate(map(words_of, sizes)))
    return np.concatenate(_by_place(np.split(words, ends[:-1]), order))


def _listed(sizes: Sequence[int]) -> str:
    return " + ".join(f"{size:,}" for size in sizes)
