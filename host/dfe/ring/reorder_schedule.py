"""The order in which blocks travel when board memory stands between kernels and units.

Kernels still give and take them in rank order. So a block cannot start before its source has given those
ahead of it, its head. Once it has arrived, its destination has yet to take those behind it, its tail.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from dfe.ring.block_exchange import BlockExchange, travelling
from dfe.ring.block_schedule import Piece, RankOrder, cycles, loads_of, resources_of
from dfe.ring.reorder_steps import SLOT_CYCLES, reordered_cycles
from dfe.transport import NeighbourLink

MIN_GAIN = 1.05
"""The model must find memory this much faster, since it may be off by as much."""
MARGIN_CYCLES = 1024
"""A further margin for short exchanges, in which the model can be several hundred cycles too low."""
_WEIGHTS = ((0.5, 0.5), (1, 1), (0.5, 2), (1, 4))
"""Of a block's tail and of the load on its path, against its start. Each pair gives an order to try."""


class ReorderedSchedule(NamedTuple):
    """Whole blocks in the order of their starts, and the model's cycles for them."""

    cycles: int
    order: tuple[Piece, ...]


def faster_schedule(exchange: BlockExchange, link: NeighbourLink) -> ReorderedSchedule | None:
    """The best for an exchange with kernels at its ends, if it beats their rank order by `MIN_GAIN`."""
    size, blocks = len(exchange.words), travelling(exchange.words, exchange.fixed)
    limit_cycles = (cycles(size, exchange.pieces, link) - MARGIN_CYCLES) / MIN_GAIN
    if not blocks or max(loads_of(size, blocks).values()) + SLOT_CYCLES > limit_cycles:
        return None
    found = _schedule(size, blocks, exchange.fixed, link)
    return found if found.cycles <= limit_cycles else None


@lru_cache(maxsize=64)
def _schedule(
    size: int, blocks: tuple[Piece, ...], kernels: RankOrder, link: NeighbourLink
) -> ReorderedSchedule:
    """The blocks are given by source and then destination."""
    orders = {
        _Timeline(size, blocks, kernels, link, waits_for_memory).filled(*weights)
        for weights in _WEIGHTS
        for waits_for_memory in (True, False)
    }
    return min(ReorderedSchedule(reordered_cycles(size, order, kernels, link), order) for order in orders)


class _Timeline:
    """When each port, link and memory is free, as blocks are added one by one. Each holds all of its path.

    Two blocks can share a memory, at half the pace. Without `waits_for_memory`, that counts as free.
    """

    def __init__(
        self,
        size: int,
        blocks: Sequence[Piece],
        kernels: RankOrder,
        link: NeighbourLink,
        waits_for_memory: bool,
    ) -> None:
        self._size, self._link, self._waits_for_memory = size, link, waits_for_memory
        self._paths = {block: resources_of(size, block) for block in blocks}
        """Of those that are yet to be added."""
        self._heads = _words_before((b for b in blocks if b.source in kernels.sources), lambda b: b.source)
        last_first = [block for block in reversed(blocks) if block.dest in kernels.dests]
        self._tails = _words_before(last_first, lambda block: block.dest)
        self._untaken = [[block for block in last_first if block.dest == rank] for rank in range(size)]
        self._given_words, self._memories, self._free = [0] * size, [0] * size, [0] * 4 * size

    def filled(self, tail_weight: float, load_weight: float) -> tuple[Piece, ...]:
        """List scheduling: the next block is the one that can start first, less a bonus for being urgent."""
        paths, order = self._paths, []
        loads = loads_of(self._size, list(paths))
        mean_words = sum(block.words for block in paths) / len(paths)
        bonuses: list[float] = []

        def priority(block: Piece) -> float:
            tail_bonus = tail_weight * self._tails.get(block, 0) / self._size
            return self._start(block) - tail_bonus - max(map(bonuses.__getitem__, paths[block]))

        while paths:
            most = max(loads.values())
            bonuses[:] = (load_weight * mean_words * (loads[n] / most) ** 2 for n in range(len(self._free)))
            order.append(block := min(paths, key=priority))
            loads.subtract(dict.fromkeys(paths[block], block.words))
            self._add(block)
        return tuple(order)

    def _add(self, block: Piece) -> None:
        source, dest, words, _ = block
        memories, stored_at = self._memories, self._stored_at(block)
        word_cycles = self._link.word_cycles if source != dest else max(len(stored_at), 1)
        end = self._start(block) + words * word_cycles
        if (early_words := self._early_words(block)) > 0:
            memories[source] = max(self._free[source], memories[source]) + early_words
        if early_words >= 0 and block in self._heads:
            self._given_words[source] += early_words + words
        for rank in stored_at:
            memories[rank] = end
        for resource in self._paths.pop(block):
            self._free[resource] = end
        untaken, output = self._untaken[dest], self._size + dest
        while untaken and untaken[-1] not in self._paths:
            if (loaded := untaken.pop()) != block:
                memories[dest] = self._free[output] = max(self._free[output], memories[dest]) + loaded.words

    def _start(self, block: Piece) -> int:
        start = max(map(self._free.__getitem__, self._paths[block]))
        if (early_words := self._early_words(block)) > 0:
            start = max(start, max(self._free[block.source], self._memories[block.source]) + early_words)
        for rank in self._stored_at(block):
            start = max(start, self._memories[rank])
        return start

    def _early_words(self, block: Piece) -> int:
        """What its source must store to reach it. Negative if it has been stored itself."""
        return self._heads.get(block, 0) - self._given_words[block.source]

    def _stored_at(self, block: Piece) -> list[int]:
        """The ranks whose memories it would use on its way, if it went next."""
        if not self._waits_for_memory:
            return []
        untaken = self._untaken[block.dest]
        is_early = bool(untaken) and untaken[-1] != block
        return [block.source] * (self._early_words(block) < 0) + [block.dest] * is_early


def _words_before(blocks: Iterable[Piece], rank_of: Callable[[Piece], int]) -> dict[Piece, int]:
    """For each block, the words of the earlier ones of the same rank."""
    totals, before = Counter[int](), {}
    for block in blocks:
        before[block] = totals[rank_of(block)]
        totals[rank_of(block)] += block.words
    return before
