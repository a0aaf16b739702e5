"""The steps with which `dfe_reorder` turns one order of blocks into another, and a model of their cycles."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dfe.protocol.packet import MAX_PACKET_WORDS
from dfe.ring.block_schedule import END_CYCLES, Interval, Piece, RankOrder, deliveries
from dfe.transport import NeighbourLink

MEMORY_STEP_CYCLES = 12
"""What a step that stores or loads adds to its words."""
SLOT_CYCLES = MAX_PACKET_WORDS + 16
"""What a slot adds to a stream, since it gives only whole packets."""
START_CYCLES = 1024
"""Until a slot has its steps, which the host sends after a turn of the kernel's input."""
_ROUNDS = 4
"""Of the fixed-point iteration that shares a memory between two slots."""


class ReorderStep(NamedTuple):
    """What `dfe_reorder` does with one block. If it neither stores nor loads, it passes it on."""

    block: Piece
    address: int = 0
    """In words."""
    stores: bool = False
    loads: bool = False

    @property
    def packed(self) -> int:
        return self.stores << 63 | self.loads << 62 | self.address << 32 | self.block.words


class RankSteps(NamedTuple):
    """Those for what a rank sends and for what it receives. An end without a kernel has none."""

    outward: list[ReorderStep]
    inward: list[ReorderStep]


class _MemoryUse(NamedTuple):
    """An interval in which a slot moves so many words to or from memory."""

    start: float
    end: float
    words: int


def steps_of(size: int, order: Sequence[Piece], kernels: RankOrder) -> list[RankSteps]:
    """For each rank, if whole blocks travel in this order."""
    ranks = []
    for rank in range(size):
        sent = [block for block in order if block.source == rank and rank in kernels.sources]
        received = [block for block in order if block.dest == rank and rank in kernels.dests]
        ranks.append(RankSteps(_steps(sorted(sent), sent), _steps(received, sorted(received))))
    return ranks


def reordered_cycles(size: int, order: Sequence[Piece], kernels: RankOrder, link: NeighbourLink) -> int:
    """As `block_schedule.cycles`, with a `dfe_reorder` beside each of the `kernels`."""
    ranks = steps_of(size, order, kernels)
    inward_uses: list[list[_MemoryUse]] = [[] for _ in ranks]
    for _ in range(_ROUNDS):
        given: dict[Piece, Interval] = {}
        outward_uses = [
            _follow(s.outward, {}, uses, given) for s, uses in zip(ranks, inward_uses, strict=True)
        ]
        delivered, ends = deliveries(size, order, link, (given.get(block, (0, 0)) for block in order))
        arrivals = dict(zip(order, delivered, strict=True))
        inward_uses = [
            _follow(s.inward, arrivals, uses, given) for s, uses in zip(ranks, outward_uses, strict=True)
        ]
    return round(max(*ends, *(end for _, end in given.values()))) + END_CYCLES


def _steps(given: Sequence[Piece], wanted: Sequence[Piece]) -> list[ReorderStep]:
    """Only the blocks that come too early are stored."""
    steps, coming, end = [], iter(given), 0
    addresses: dict[Piece, int] = {}
    for block in wanted:
        if block in addresses:
            steps.append(ReorderStep(block, addresses[block], loads=True))
            continue
        while (early := next(coming)) != block:
            steps.append(ReorderStep(early, end, stores=True))
            addresses[early], end = end, end + early.words
        steps.append(ReorderStep(block))
    return steps


def _follow(
    steps: Sequence[ReorderStep],
    arrivals: Mapping[Piece, Interval],
    others: Sequence[_MemoryUse],
    given: dict[Piece, Interval],
) -> list[_MemoryUse]:
    """Notes in `given` when a slot gives each block. Returns its uses of a memory that has `others` too."""
    uses, now = [], 0.0 if arrivals else START_CYCLES
    for block, _, stores, loads in steps:
        head, tail = arrivals.get(block, (0, 0))
        start, cycles = max(now, head), block.words * (1 + 1 / MAX_PACKET_WORDS)
        if stores or loads:
            now = max(_shared_end(start, cycles + MEMORY_STEP_CYCLES, others), tail)
            uses.append(_MemoryUse(start, now, block.words))
        else:
            now = max(start + cycles, tail)
        given[block] = start + SLOT_CYCLES, now + SLOT_CYCLES
    return uses


def _shared_end(now: float, cycles: float, others: Sequence[_MemoryUse]) -> float:
    """When so many cycles of memory have been had. The other slot gets up to half of them."""
    for start, end, words in others:
        if end > now:
            alone = min(max(start - now, 0), cycles)
            share = 1 - min(words / (end - start), 0.5)
            shared = min((end - now - alone) * share, cycles - alone)
            now, cycles = now + alone + shared / share, cycles - alone - shared
    return now + cycles
