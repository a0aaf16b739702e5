"""Short blocks that go from host to host through the switches alone, since no unit has work to do on them."""

from collections import deque
from typing import NamedTuple

from dfe.ring.step_tables import EAST, LOCAL, WEST, Program, words_to

MAX_DIRECT_WORDS = 1024
"""What hosts may send so in one collective. It has no credit, so it holds the links while a host is slow."""


class DirectBlock(NamedTuple):
    """So many words of one host's buffer, from `start` on, for another host."""

    source: int
    dest: int
    start: int
    words: int


def barrier_tokens(size: int) -> list[DirectBlock]:
    """A word from each rank to each other, the farthest first. They may arrive in any order."""
    pairs = [(source, dest) for source in range(size) for dest in range(size) if source != dest]
    return [DirectBlock(*pair, 0, 1) for pair in sorted(pairs, key=lambda pair: -abs(pair[0] - pair[1]))]


def direct_blocks(program: Program) -> list[DirectBlock]:
    """A program's blocks, in the order in which each host sends them, or none if it needs the units.

    It does if it is long, copies or combines words, or gives a rank words from several, which have an order.
    """
    moves = [move for own in program for move in own if move.words]
    if words_to(LOCAL, moves) > MAX_DIRECT_WORDS or any(
        move.operands or len(move.sinks) > 1 or move.source in move.sinks for move in moves
    ):
        return []
    blocks = sorted(_arrivals(program, True) + _arrivals(program, False), key=lambda block: block.start)
    has_one_source = len({block[:2] for block in blocks}) == len({block.dest for block in blocks})
    return blocks if has_one_source else []


def _arrivals(program: Program, is_eastward: bool) -> list[DirectBlock]:
    """Follows the words that travel one way, from link to link."""
    behind, ahead = (WEST, EAST) if is_eastward else (EAST, WEST)
    arrived: list[DirectBlock] = []
    link: deque[DirectBlock] = deque()
    for rank in range(len(program))[:: 1 if is_eastward else -1]:
        coming, link, start = link, deque(), 0
        for source, sinks, words, _ in program[rank]:
            if source == LOCAL:
                link += [DirectBlock(rank, rank, start, words)] if words and ahead in sinks else []
                start += words
            while source == behind and words:
                block = coming.popleft()
                if block.words > words:
                    coming.appendleft(block._replace(start=block.start + words, words=block.words - words))
                block = block._replace(dest=rank, words=min(block.words, words))
                (link if ahead in sinks else arrived).append(block)
                words -= block.words
    return arrived
