"""Collectives that move each block to one rank: what each host sends, and where it puts what it gets."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dfe.data.bits import Array
from dfe.errors import InputError
from dfe.ring import step_tables
from dfe.ring.block_schedule import Piece, RankOrder, schedule
from dfe.transport import NeighbourLink

BlockWords = Sequence[Sequence[int]]
"""The words that each source has for each destination."""


@dataclass(frozen=True)
class BlockExchange:
    """Blocks as pieces in the order of their travel. Hosts and users still see them in rank order."""

    words: BlockWords
    pieces: Sequence[Piece]
    fixed: RankOrder

    @classmethod
    def planned(cls, words: BlockWords, fixed: RankOrder, link: NeighbourLink) -> "BlockExchange":
        """A rank's own block stays in its host, unless a kernel gives it or takes it."""
        blocks = (b for b in _blocks(words) if b.source != b.dest or fixed.binds(b.source, b.dest))
        return cls(words, schedule(len(words), tuple(blocks), fixed, link), fixed)

    @property
    def program(self) -> step_tables.Program:
        return step_tables.exchange(len(self.words), self.pieces)

    def sent(self, rank: int, buffer: Array) -> Array:
        """What a host hands to its unit, of the words of its buffer."""
        starts, parts = [0, *itertools.accumulate(self.words[rank])], [buffer[:0]]
        for _, dest, words in (piece for piece in self.pieces if piece.source == rank):
            parts.append(buffer[starts[dest] : starts[dest] + words])
            starts[dest] += words
        return np.concatenate(parts)

    def received(self, rank: int, arrived: Array, buffer: Array | None) -> Array:
        """A rank's result, from the words that its unit gave and those of its own buffer."""
        blocks: list[list[Array]] = [[] for _ in self.words]
        done = 0
        for source, _, words in (piece for piece in self.pieces if piece.dest == rank):
            blocks[source].append(arrived[done : done + words])
            done += words
        if buffer is not None and not self.fixed.binds(rank, rank):
            blocks[rank] = [buffer[sum(self.words[rank][:rank]) :][: self.words[rank][rank]]]
        return np.concatenate([arrived[:0], *itertools.chain.from_iterable(blocks)])


def from_root(root: int, words: Sequence[int]) -> BlockWords:
    """The blocks of a `scatter`."""
    return [words if rank == root else [0] * len(words) for rank in range(len(words))]


def to_root(root: int, words: Sequence[int]) -> BlockWords:
    """The blocks of a `gather`."""
    return [[own * (rank == root) for rank in range(len(words))] for own in words]


def block_order(words: BlockWords, link: NeighbourLink) -> list[tuple[int, int]]:
    """Each source with each destination, in a good order for whole blocks that all pass the units."""
    pieces = schedule(len(words), tuple(_blocks(words)), RankOrder(), link, may_cut=False)
    empty = [(source, dest) for source, dest in _pairs(len(words)) if not words[source][dest]]
    return [(piece.source, piece.dest) for piece in pieces] + empty


def program_in_order(words: BlockWords, order: Any) -> step_tables.Program:
    """The program that moves blocks in a caller's `order`."""
    size = len(words)
    try:
        pairs = [tuple(pair) for pair in itertools.islice(order, size * size + 1)]
        is_whole = sorted(pairs) == _pairs(size)
    except (TypeError, ValueError):
        is_whole = False
    if not is_whole:
        raise InputError(f"order must have each (source, dest) of {size} ranks once, as block_order() gives")
    return step_tables.exchange(size, [(int(s), int(d), words[int(s)][int(d)]) for s, d in pairs])


def _pairs(size: int) -> list[tuple[int, int]]:
    return [(source, dest) for source in range(size) for dest in range(size)]


def _blocks(words: BlockWords) -> list[Piece]:
    return [Piece(s, d, words[s][d]) for s, d in _pairs(len(words)) if words[s][d]]
