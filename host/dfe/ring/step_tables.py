"""Each collective as moves between the ports of the boards' collective units, and moves as step tables.

A collective is a list of transfers, and every rank does its share of them in that order. The first transfer
that is unfinished can then always go on, however small the FIFOs, so no collective can deadlock.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from dfe.protocol.collective import (
    MAX_STEP_WORDS,
    MODE,
    STEP,
    TABLE_WORDS,
    CollectiveSide,
    ReduceNumber,
    ReduceOperator,
)
from dfe.protocol.packet import MAX_PACKET_WORDS

LOCAL, WEST, EAST = CollectiveSide


class PortMove(NamedTuple):
    """So many words from one port of a collective unit to others."""

    source: CollectiveSide
    sinks: tuple[CollectiveSide, ...]
    words: int


Program = list[list[PortMove]]
"""The moves of each rank."""


class _BlockTransfer(NamedTuple):
    """So many words from one rank to others."""

    origin: int
    targets: Sequence[int]
    words: int


def send(size: int, source: int, dest: int, words: int) -> Program:
    """The program that sends words from one rank to another."""
    return _program(size, [_BlockTransfer(source, [dest], words)])


def exchange(size: int, messages: Iterable[tuple[int, int, int]]) -> Program:
    """Several sends at once, each as its source, its destination and its words."""
    return multicast(size, [(source, [dest], words) for source, dest, words in messages])


def multicast(size: int, blocks: Iterable[tuple[int, Sequence[int], int]]) -> Program:
    """Several blocks at once, each as its source, its targets and its words.

    Each has moves of its own if the tables have room, so that its last packet waits for no other.
    """
    listed = [_BlockTransfer(*block) for block in blocks]
    program = _program(size, listed, merges=False)
    return program if fits(program) else _program(size, listed)


def bcast(size: int, root: int, words: int) -> Program:
    """The program that copies the root's words to every rank."""
    return _program(size, [_BlockTransfer(root, range(size), words)])


def scatter(root: int, words: Sequence[int]) -> Program:
    """The program that gives each rank its part of the root's words."""
    return _program(len(words), [_BlockTransfer(root, [rank], part) for rank, part in enumerate(words)])


def gather(targets: Sequence[int], words: Sequence[int]) -> Program:
    """The program that sends each rank's words to all of the `targets`."""
    return _program(len(words), [_BlockTransfer(rank, targets, part) for rank, part in enumerate(words)])


def alltoall(words: Sequence[Sequence[int]]) -> Program:
    """Each rank in turn trades with those to its east, which uses the links both ways at once."""
    size, transfers = len(words), []
    for rank in range(size):
        transfers += [_BlockTransfer(rank, [other], words[rank][other]) for other in range(rank, size)]
        transfers += [_BlockTransfer(other, [rank], words[other][rank]) for other in range(rank + 1, size)]
    return _program(size, transfers)


def reduce(size: int, parts: Sequence[tuple[Sequence[int], int]]) -> Program:
    """Folds eastwards. The last rank sends each part of the result, of so many words, back to its targets."""
    words = sum(part for _, part in parts)
    back = _program(size, [_BlockTransfer(size - 1, targets, part) for targets, part in parts])
    folds = [[PortMove(_folded(rank), (EAST,), words), *moves] for rank, moves in enumerate(back[:-1])]
    return [*folds, [move._replace(source=_folded(size - 1)) for move in back[-1]]]


def scan(size: int, words: int) -> Program:
    """The program that gives each rank the reduction of the ranks up to it."""
    return [[PortMove(_folded(r), (LOCAL, EAST) if r < size - 1 else (LOCAL,), words)] for r in range(size)]


def words_to(sink: CollectiveSide, moves: Iterable[PortMove]) -> int:
    """How many words these moves send to one side."""
    return sum(move.words for move in moves if sink in move.sinks)


def segment_words(program: Program) -> int:
    """How long the packets between its units are."""
    loads = [words for moves in program for side in (WEST, EAST) if (words := words_to(side, moves))]
    return best_segment(max(loads, default=0), len(loads))


def best_segment(busiest_words: int, links: int) -> int:
    """Short packets cost headers. Long ones cost time at each link, since only a whole one is sent."""
    best = math.sqrt(busiest_words / max(links, 1))
    return min(1 << round(math.log2(max(best, 2))), MAX_PACKET_WORDS)


def tables(
    moves: Sequence[PortMove], op: ReduceOperator, number: ReduceNumber, segment: int, *, is_framed: bool
) -> dict[CollectiveSide, list[int]]:
    """What each port of one rank is told. Tables are made from the end, where each next owner is known.

    If `is_framed`, all of the local output is one frame.
    """
    next_owners: dict[CollectiveSide, CollectiveSide] = {}
    steps: dict[CollectiveSide, list[int]] = {side: [] for side in CollectiveSide}
    for source, sinks, words in reversed(moves):
        for done in reversed(range(0, words, MAX_STEP_WORDS)):
            steps[source].append(
                STEP.pack(
                    words=min(words - done, MAX_STEP_WORDS),
                    last=LOCAL in sinks and LOCAL not in next_owners,
                    next_owners=sum(next_owners.get(sink, source) + 1 << 2 * sink for sink in sinks),
                )
            )
            next_owners.update(dict.fromkeys(sinks, source))
    return {
        side: [
            MODE.pack(
                owner=next_owners.get(side, LOCAL),
                op=op,
                number=number,
                segment=0 if is_framed and side == LOCAL else segment - 1,
            ),
            *reversed(steps[side]),
            0,
        ]
        for side in CollectiveSide
    }


def _folded(rank: int) -> CollectiveSide:
    """The input that gives the fold up to and including this rank."""
    return WEST if rank else LOCAL


def fits(program: Program) -> bool:
    """Whether each table holds its steps, between its mode and its 0."""
    return all(
        sum(-(-move.words // MAX_STEP_WORDS) for move in moves if move.source == side) <= TABLE_WORDS - 2
        for moves in program
        for side in CollectiveSide
    )


def _program(size: int, transfers: Iterable[_BlockTransfer], merges: bool = True) -> Program:
    program: Program = [[] for _ in range(size)]
    for origin, targets, words in transfers:
        first, last = min(origin, *targets), max(origin, *targets)
        for rank in range(first, last + 1):
            source = WEST if rank > origin else EAST if rank < origin else LOCAL
            uses = {LOCAL: rank in targets, WEST: first < rank <= origin, EAST: origin <= rank < last}
            sinks = tuple(side for side in CollectiveSide if uses[side])
            (_merge if merges else list.append)(program[rank], PortMove(source, sinks, words))
    return program


def _merge(moves: list[PortMove], move: PortMove) -> None:
    """Adds a move, or lengthens an earlier one if none since has used its ports."""
    for number in reversed(range(len(moves))):
        earlier = moves[number]
        if earlier[:2] == move[:2]:
            moves[number] = move._replace(words=earlier.words + move.words)
            return
        if earlier.source == move.source or set(earlier.sinks) & set(move.sinks):
            break
    moves.append(move)
