"""Blocks that travel in an order of their own: what each host sends, and where it puts what it gets."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dfe.data.bits import Array
from dfe.errors import InputError
from dfe.protocol.collective import TABLE_WORDS
from dfe.protocol.registers import MAX_COUNT
from dfe.ring import step_tables
from dfe.ring.block_schedule import Piece, RankOrder, repeating, schedule
from dfe.runtime.value_checks import whole
from dfe.transport import NeighbourLink

BlockWords = Sequence[Sequence[int]]
"""The words that each source has for each destination."""


@dataclass(frozen=True)
class BlockExchange:
    """Blocks as pieces in the order of their travel. Hosts and users still see them in rank order."""

    words: BlockWords
    pieces: Sequence[Piece]
    fixed: RankOrder
    is_shared: bool = False
    """Whether all of a rank's blocks are the same one, its whole buffer."""
    switched: Sequence[Piece] = ()
    """The same pieces, if they are to go straight through an Ethernet switch."""

    @classmethod
    def planned(cls, words: BlockWords, fixed: RankOrder, link: NeighbourLink) -> "BlockExchange":
        return cls(words, schedule(len(words), travelling(words, fixed), fixed, link), fixed)

    @classmethod
    def gathered(cls, size: int, words: int, link: NeighbourLink) -> "BlockExchange":
        """An `allgather` between hosts. Each sends its buffer to both ends, and all on the way copy it."""
        ends = ((rank, end) for rank in range(size) for end in (0, size - 1) if end != rank and words)
        blocks = tuple(Piece(rank, end, words, is_copied=True) for rank, end in ends)
        pieces = schedule(size, blocks, RankOrder(), link, may_cut=False)
        return cls([[words] * size] * size, pieces, RankOrder(), is_shared=True)

    @property
    def program(self) -> step_tables.Program:
        return program_of(len(self.words), self.pieces)

    def sent(self, rank: int, buffer: Array) -> Array:
        """What a host hands to its unit, of the words of its buffer."""
        starts, parts = self._starts(rank), [buffer[:0]]
        for _, dest, words, _ in (piece for piece in self.pieces if piece.source == rank):
            parts.append(buffer[starts[dest] : starts[dest] + words])
            starts[dest] += words
        return np.concatenate(parts)

    def received(self, rank: int, arrived: Array, buffer: Array | None) -> Array:
        """A rank's result, from the words that its unit gave and those of its own buffer."""
        blocks: list[list[Array]] = [[] for _ in self.words]
        done = 0
        for source, _, words, _ in (piece for piece in self.pieces if rank in piece.targets):
            blocks[source].append(arrived[done : done + words])
            done += words
        if buffer is not None and not self.fixed.binds(rank, rank):
            blocks[rank] = [buffer[self._starts(rank)[rank] :][: self.words[rank][rank]]]
        return np.concatenate([arrived[:0], *itertools.chain.from_iterable(blocks)])

    def _starts(self, rank: int) -> list[int]:
        """Where each block lies in a rank's buffer."""
        return [0] * len(self.words) if self.is_shared else [0, *itertools.accumulate(self.words[rank])]


def travelling(words: BlockWords, fixed: RankOrder) -> tuple[Piece, ...]:
    """The blocks that pass a unit. A rank's own stays in its host, unless a kernel gives it or takes it."""
    return tuple(b for b in _blocks(words) if b.source != b.dest or fixed.binds(b.source, b.dest))


def from_root(root: int, words: Sequence[int]) -> BlockWords:
    """The blocks of a `scatter`."""
    return [words if rank == root else [0] * len(words) for rank in range(len(words))]


def to_root(root: int, words: Sequence[int]) -> BlockWords:
    """The blocks of a `gather`."""
    return [[own * (rank == root) for rank in range(len(words))] for own in words]


def block_order(words: BlockWords, piece_words: object, link: NeighbourLink) -> list[tuple[int, int]]:
    """Each source with each destination, in a good order for blocks that all pass the units."""
    piece, blocks = _piece(piece_words), _blocks(words)
    if any(block.words > piece for block in blocks):
        pieces = repeating(len(words), tuple(b._replace(words=min(b.words, piece)) for b in blocks), link)
    else:
        pieces = schedule(len(words), tuple(blocks), RankOrder(), link, may_cut=False)
    empty = [(source, dest) for source, dest in _pairs(len(words)) if not words[source][dest]]
    return [(piece.source, piece.dest) for piece in pieces] + empty


def pieces_in_order(words: BlockWords, order: Any, piece_words: object) -> list[Piece]:
    """The pieces that move blocks in a caller's `order`, whole or else a piece of each at a time."""
    size = len(words)
    try:
        pairs = [tuple(pair) for pair in itertools.islice(order, size * size + 1)]
        is_whole = sorted(pairs) == _pairs(size)
    except (TypeError, ValueError):
        is_whole = False
    if not is_whole:
        raise InputError(f"order must have each (source, dest) of {size} ranks once, as block_order() gives")
    blocks = [Piece(int(s), int(d), words[int(s)][int(d)]) for s, d in pairs]
    piece = _piece(piece_words)
    turns = range(0, max(block.words for block in blocks), piece)
    pieces = (
        b._replace(words=min(b.words - done, piece)) for done in turns for b in blocks if b.words > done
    )
    if len(turns) > TABLE_WORDS or not step_tables.fits(program_of(size, listed := list(pieces))):
        raise InputError(f"pieces of {piece:,} words are more than a unit has steps for. Raise piece_words")
    return listed


def program_of(size: int, pieces: Iterable[Piece]) -> step_tables.Program:
    """The program that moves pieces along the chain."""
    return step_tables.multicast(size, ((piece.source, piece.targets, piece.words) for piece in pieces))


def _piece(piece_words: object) -> int:
    return MAX_COUNT if piece_words is None else whole("piece_words", piece_words, 1, MAX_COUNT)


def _pairs(size: int) -> list[tuple[int, int]]:
    return [(source, dest) for source in range(size) for dest in range(size)]


def _blocks(words: BlockWords) -> list[Piece]:
    return [Piece(s, d, words[s][d]) for s, d in _pairs(len(words)) if words[s][d]]
