"""Each collective as moves between the ports of the boards' collective units, and moves as step tables.

A collective is a list of transfers, and every rank does its share of them in that order. The first transfer
that is unfinished can then always go on, however small the FIFOs, so no collective can deadlock.
"""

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

LOCAL, WEST, EAST = CollectiveSide


class PortMove(NamedTuple):
    """So many words from one port of a collective unit to others."""

    source: CollectiveSide
    sinks: tuple[CollectiveSide, ...]
    words: int
    operands: tuple[CollectiveSide, ...] = ()
    """The inputs whose words the local ones are combined with. All local moves of a rank have the same."""


Reduction = tuple[ReduceOperator, ReduceNumber]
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

    Each has moves, and so packets, of its own if the tables have room, as the model takes it.
    """
    listed = [_BlockTransfer(*block) for block in blocks]
    program = _program(size, listed, merges=False)
    return program if fits(program) else _program(size, listed)


def bcast(size: int, root: int, words: int) -> Program:
    """The program that copies the root's words to every rank."""
    return _program(size, [_BlockTransfer(root, range(size), words)])


def gather(targets: Sequence[int], words: Sequence[int]) -> Program:
    """The program that sends each rank's words to all of the `targets`."""
    return _program(len(words), [_BlockTransfer(rank, targets, part) for rank, part in enumerate(words)])


def reduce(size: int, parts: Sequence[tuple[Sequence[int], int]], meeting: int) -> Program:
    """Folds from both ends towards one rank, which sends each part, of so many words, to its targets."""
    words = sum(part for _, part in parts)
    program = _program(size, [_BlockTransfer(meeting, targets, part) for targets, part in parts])
    for rank, moves in enumerate(program):
        operands = (WEST,) * (0 < rank <= meeting) + (EAST,) * (meeting <= rank < size - 1)
        if rank == meeting:
            moves[:] = [move._replace(operands=operands) for move in moves]
        else:
            moves.insert(0, PortMove(LOCAL, (EAST if rank < meeting else WEST,), words, operands))
    return program


def meeting_rank(size: int, targets: Sequence[int], reduction: Reduction | None = None) -> int:
    """Where a reduction is soonest done. A float sum is a left fold, and so ends at the last rank."""
    if reduction == (ReduceOperator.SUM, ReduceNumber.FLOAT):
        return size - 1
    return (min(targets) + max(targets)) // 2


def farthest_first(size: int, meeting: int) -> list[int]:
    """The ranks, in the order in which a `reduce_scatter` best makes their parts."""
    return sorted(range(size), key=lambda rank: -abs(rank - meeting))


def scan(size: int, words: int) -> Program:
    """The program that gives each rank the reduction of the ranks up to it."""
    return [
        [PortMove(LOCAL, (LOCAL, EAST) if rank < size - 1 else (LOCAL,), words, (WEST,) * (rank > 0))]
        for rank in range(size)
    ]


def words_to(sink: CollectiveSide, moves: Iterable[PortMove]) -> int:
    """How many words these moves send to one side."""
    return sum(move.words for move in moves if sink in move.sinks)


def tables(
    moves: Sequence[PortMove], reduction: Reduction | None = None, *, is_direct: bool = False
) -> dict[CollectiveSide, list[int]]:
    """What each port of one rank is told. Tables are made from the end, where each next owner is known.

    All of the local output is one frame. If `is_direct`, it comes from other hosts and not from the unit.
    """
    op, number = reduction or (ReduceOperator.NONE, ReduceNumber.UNSIGNED)
    next_owners: dict[CollectiveSide, CollectiveSide] = {}
    steps: dict[CollectiveSide, list[int]] = {side: [] for side in CollectiveSide}
    for source, sinks, words, _ in reversed(moves):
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
                operand=any(side in move.operands for move in moves),
                direct=is_direct and side == LOCAL,
            ),
            *reversed(steps[side]),
            0,
        ]
        for side in CollectiveSide
    }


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
