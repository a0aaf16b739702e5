"""The order in which blocks travel in `alltoall`, `allgather`, `scatter` and `gather`.

Any order is right, and none can deadlock. A good one keeps the busiest link at work from start to end.
"""

import heapq
import math
import random
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import pairwise, repeat
from typing import NamedTuple

from dfe.protocol.packet import MAX_PACKET_WORDS
from dfe.transport import NeighbourLink

HOP_CYCLES = 12
"""Through two edges, two switches and a unit."""
END_CYCLES = 6
"""From the start until the first word moves in a unit."""
STEP_CYCLES = 2
"""Between two steps of a table."""
MAX_PIECES = 30
"""That a rank sends or receives. Each takes up to two steps of a table; long moves take 64 more."""
MIN_PIECE_WORDS = 256
CLOSE_ENOUGH = 1.03
"""Blocks are cut no finer once their packing is within this of the bound."""
GREEDY_TRIES = 32
TIMED_TURNS = 8
SEARCH_HOPS = 150_000
"""How many hops of pieces the search for a better order may time. That is about a tenth of a second."""

Interval = tuple[float, float]
"""The cycles of a first word and of a last."""


class Piece(NamedTuple):
    """A block, or the next part of one."""

    source: int
    dest: int
    words: int
    is_copied: bool = False
    """Whether each rank on its way gets it too."""

    @property
    def targets(self) -> range:
        way = 1 if self.dest > self.source else -1
        return range(self.source + way if self.is_copied else self.dest, self.dest + way, way)


class RankOrder(NamedTuple):
    """The ranks that must give their blocks in rank order, and those that must get them so."""

    sources: frozenset[int] = frozenset()
    dests: frozenset[int] = frozenset()

    def binds(self, source: int, dest: int) -> bool:
        return source in self.sources or dest in self.dests


@lru_cache(maxsize=64)
def schedule(
    size: int, blocks: tuple[Piece, ...], fixed: RankOrder, link: NeighbourLink, may_cut: bool = True
) -> tuple[Piece, ...]:
    """The blocks, which are given by source and then destination, as pieces in the order of their starts."""
    if not blocks:
        return ()
    bound = max(loads_of(size, blocks).values())
    trials = []
    for parts in (1, 2, 3, 5, 10) if may_cut else (1,):
        if parts > 1 and parts * (size - 1) > MAX_PIECES:
            break
        trials.append(_packed(size, _cut(blocks, parts), fixed))
        if trials[-1][0] <= CLOSE_ENOUGH * bound:
            break
    words, order = min(trials, key=lambda trial: trial[0])
    # The packing knows no latency, which rules when blocks are short.
    if words * link.word_cycles < 20 * size * (link.latency_cycles + HOP_CYCLES):
        starts = [order]
        if fixed == RankOrder():
            starts.append(min(_sweeps(size, blocks), key=lambda sweep: cycles(size, sweep, link)))
        found = (_improved(start, fixed, partial(_arrivals, size, link=link)) for start in starts)
        order = min(found, key=lambda trial: cycles(size, trial, link))
    elif words > CLOSE_ENOUGH * bound:
        ends = partial(_unbuffered_ends, size)
        order = min(order, _improved(order, fixed, ends), key=lambda trial: max(ends(trial)))
    return tuple(order)


@lru_cache(maxsize=64)
def repeating(size: int, pieces: tuple[Piece, ...], link: NeighbourLink) -> tuple[Piece, ...]:
    """The pieces in an order to go through again and again, in which none waits long for the last turn's."""
    order = list(schedule(size, pieces, RankOrder(), link, may_cut=False))
    return (
        tuple(_improved(order, RankOrder(), partial(_arrivals, size, link=link), TIMED_TURNS))
        if order
        else ()
    )


def cycles(size: int, order: Sequence[Piece], link: NeighbourLink) -> int:
    """A model's cycles from the start to the last word out of a unit, with inputs that never fill."""
    return round(max(_arrivals(size, order, link))) + END_CYCLES if order else 0


def resources_of(size: int, piece: Piece) -> list[int]:
    """Its source's local input, its targets' local outputs, and the links between, each by a number."""
    source, dest = piece.source, piece.dest
    links = (3 if dest > source else 2) * size
    outputs = (size + target for target in piece.targets)
    return [source, *outputs, *range(links + min(source, dest), links + max(source, dest))]


def loads_of(size: int, pieces: Sequence[Piece]) -> Counter[int]:
    loads: Counter[int] = Counter()
    for piece in pieces:
        for resource in resources_of(size, piece):
            loads[resource] += piece.words
    return loads


def _cut(blocks: Sequence[Piece], parts: int) -> list[Piece]:
    pieces = []
    for block in blocks:
        count = max(min(parts, block.words // MIN_PIECE_WORDS), 1) if block.source != block.dest else 1
        ends = [block.words * part // count for part in range(count + 1)]
        pieces += [block._replace(words=end - start) for start, end in pairwise(ends)]
    return pieces


def _sweeps(size: int, blocks: Sequence[Piece]) -> list[list[Piece]]:
    """Orders for short blocks. Eastward ones go first, from the most eastern source or along diagonals, so
    that few wait for one from further away. Westward ones follow, by destination, which is free by then.
    """

    def place(weight: int, block: Piece) -> tuple[int, ...]:
        source, dest = block.source, block.dest
        return (0, -weight * source - dest) if dest > source else (1, dest, source)

    return [sorted(blocks, key=partial(place, weight)) for weight in (1, size)]


def _queues(piece: Piece, fixed: RankOrder) -> list[tuple[str, int]]:
    """The streams in which it has a fixed place."""
    ends = (("from", piece.source, fixed.sources), ("to", piece.dest, fixed.dests))
    return [(end, rank) for end, rank, ranks in ends if rank in ranks]


def _packed(size: int, pieces: Sequence[Piece], fixed: RankOrder) -> tuple[int, list[Piece]]:
    """List scheduling, in which a piece holds all of its path, so that it needs no room in any FIFO.

    Returns the time in words, and the order.
    """
    paths = [resources_of(size, piece) for piece in pieces]
    masks = [sum(1 << resource for resource in path) for path in paths]
    latest: dict[tuple[str, int], int] = {}
    earlier = []
    for number, piece in enumerate(pieces):
        earlier.append({latest[queue] for queue in _queues(piece, fixed) if queue in latest})
        latest |= dict.fromkeys(_queues(piece, fixed), number)
    loads, waiting = loads_of(size, pieces), set(range(len(pieces)))
    running: list[tuple[int, int]] = []
    order, now, busy, chance = [], 0, 0, random.Random(0)
    while waiting or running:
        if ready := [n for n in sorted(waiting) if not masks[n] & busy and earlier[n].isdisjoint(waiting)]:
            # A port or link counts for more, the nearer its remaining work is to the greatest.
            most = max(loads.values())
            weights = {resource: (words / most) ** 2 for resource, words in loads.items()}
            worth = {n: sum(map(weights.__getitem__, paths[n])) for n in ready}
            for number in _best_set(ready, worth, masks, chance):
                busy |= masks[number]
                waiting.remove(number)
                order.append(pieces[number])
                loads.subtract(dict.fromkeys(paths[number], pieces[number].words))
                heapq.heappush(running, (now + pieces[number].words, number))
        now = running[0][0]
        while running and running[0][0] == now:
            busy &= ~masks[heapq.heappop(running)[1]]
    return now, order


def _best_set(
    ready: Sequence[int], worth: Mapping[int, float], masks: Sequence[int], chance: random.Random
) -> list[int]:
    """Pieces that share nothing: the most worth that a few greedy choices, with noise, come to."""
    choices = []
    for _ in range(min(GREEDY_TRIES, len(ready))):
        chosen, busy = [], 0
        for number in sorted(ready, key=lambda n: -worth[n] * (1 + chance.random())):
            if not masks[number] & busy:
                busy |= masks[number]
                chosen.append(number)
        choices.append(chosen)
    return max(choices, key=lambda chosen: sum(worth[number] for number in chosen))


def _arrivals(size: int, order: Sequence[Piece], link: NeighbourLink) -> list[float]:
    """When each rank has its last word."""
    return deliveries(size, order, link, repeat((0, 0)))[1]


def deliveries(
    size: int, order: Sequence[Piece], link: NeighbourLink, given: Iterable[Interval]
) -> tuple[list[Interval], list[float]]:
    """When each piece leaves its last unit, and each rank has its last word, if pieces are `given` so.

    At each board a piece waits for input, output and link.
    """
    hop_cycles, word_cycles = link.latency_cycles + HOP_CYCLES, link.word_cycles
    lag_cycles = word_cycles - 1
    # By rank, for the local side and then for each direction of travel.
    inputs, outputs, links = ([[0.0] * size for _ in range(3)] for _ in range(3))
    delivered = []
    for (source, dest, words, is_copied), (head, tail) in zip(order, given, strict=False):
        way = 1 if dest > source else -1
        stream_cycles = (words + math.ceil(words / MAX_PACKET_WORDS)) * word_cycles
        step_cycles = words + words // MAX_PACKET_WORDS + STEP_CYCLES
        # An output takes a packet once the header of the one before has left.
        last = (words - 1) % MAX_PACKET_WORDS + 1
        last_cycles = (last + 1) * word_cycles
        lead_cycles = last_cycles + (MAX_PACKET_WORDS + 1) * word_cycles - last if words > last else math.inf
        free, taken, sent = inputs[0], outputs[way], links[way]
        for rank in range(source, dest, way):
            is_target = is_copied and rank != source
            start = max(head, free[rank], taken[rank], outputs[0][rank] if is_target else 0)
            leaves = max(start, sent[rank])
            sent[rank] = max(leaves + stream_cycles, tail + lag_cycles)
            free[rank] = end = max(start + step_cycles, tail, sent[rank] - lead_cycles)
            taken[rank] = max(end, sent[rank] - last_cycles)
            if is_target:
                outputs[0][rank] = end
            head, tail = leaves + hop_cycles + lag_cycles, sent[rank] + hop_cycles - lag_cycles
            free = inputs[way]
        start = max(head, free[dest], outputs[0][dest])
        free[dest] = outputs[0][dest] = max(start + step_cycles, tail)
        delivered.append((start, free[dest]))
    return delivered, outputs[0]


def _unbuffered_ends(size: int, order: Sequence[Piece]) -> list[float]:
    """When each rank has its last word, in words, if each piece in turn holds all of its path."""
    free = [0.0] * 4 * size
    for piece in order:
        path = resources_of(size, piece)
        end = max(map(free.__getitem__, path)) + piece.words
        for resource in path:
            free[resource] = end
    return free[size : 2 * size]


def _improved(
    order: list[Piece], fixed: RankOrder, ends: Callable[[list[Piece]], list[float]], turns: int = 1
) -> list[Piece]:
    """Hill climbing: moves one piece at a time. It is seeded, so every process finds the same order."""
    chance = random.Random(0)

    def cost(trial: list[Piece]) -> float:
        return sum(end**8 for end in ends(trial * turns))

    def keeps_places(moved: Piece, passed: Sequence[Piece]) -> bool:
        queues = set(_queues(moved, fixed))
        return not queues or all(queues.isdisjoint(_queues(piece, fixed)) for piece in passed)

    best = cost(order)
    hops = turns * sum(abs(piece.dest - piece.source) + 1 for piece in order)
    for _ in range(min(SEARCH_HOPS // hops, 4 * len(order) ** 2)):
        old, new = (int(chance.random() * len(order)) for _ in range(2))
        if keeps_places(order[old], order[old + 1 : new + 1] + order[new:old]):
            trial = order.copy()
            trial.insert(new, trial.pop(old))
            if (found := cost(trial)) <= best:
                best, order = found, trial
    return order
