"""Blocks that go straight through an Ethernet switch: which boards are linked when, and if that is faster.

A board has one link to a lower rank and one to a higher. Each is pointed at one peer after another.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from dfe.image import Image, Target
from dfe.image.host_port import EthernetPort
from dfe.protocol.collective import CollectiveSide
from dfe.ring import block_schedule
from dfe.ring.block_exchange import BlockExchange, BlockWords
from dfe.ring.block_schedule import Piece, RankOrder
from dfe.ring.step_tables import EAST, WEST
from dfe.transport import NeighbourLink

HOST_PAUSE_WINDOWS = 1
"""What a change of peer costs, in windows of words. A host fills the FIFOs meanwhile, which hides most."""
KERNEL_PAUSE_WINDOWS = 1.5
"""The same with kernels, which may be faster than a host, and whose ports the host must poll."""
MARGIN = 1.15
"""How far the model must favour the switch. It overrates the time of uneven blocks along the chain,
since a link between boards is somewhat faster than a host."""

Edge = tuple[int, CollectiveSide]
"""A rank, and one of its two links."""


class Pairing(NamedTuple):
    """The time for which two boards are linked. Pairings are numbered in the order of their first pieces."""

    number: int
    west: int
    east: int

    @property
    def edges(self) -> tuple[Edge, Edge]:
        return (self.west, EAST), (self.east, WEST)


@dataclass(frozen=True)
class EthernetSwitch:
    """The switch that a ring's boards are on, as the model of an exchange sees it."""

    window_words: int
    """Of a unit's ports. A host sends that many in a round trip."""

    @classmethod
    def of(cls, targets: Iterable[Target]) -> "EthernetSwitch | None":
        """None unless all of the boards are on Ethernet."""
        kinds = list(targets)
        if not all(target.hardware and isinstance(target.hardware.port, EthernetPort) for target in kinds):
            return None
        return cls(max(Image(target, (), edges=True, collective="int").window_words for target in kinds))

    def rerouted(self, exchange: BlockExchange) -> BlockExchange:
        """The exchange through the switch if that is faster: in rounds, unless no link needs two peers."""
        size, fixed = len(exchange.words), exchange.fixed
        direct = (
            in_rounds(size, exchange.pieces, fixed) if _changes_peers(exchange.pieces) else exchange.pieces
        )
        if exchange.is_shared or not self.is_faster(size, direct, exchange.pieces, fixed != RankOrder()):
            return exchange
        return replace(exchange, pieces=direct, switched=direct)

    def reordered(self, words: BlockWords, order: list[tuple[int, int]]) -> list[tuple[int, int]]:
        """An order of whole blocks between kernels: in rounds if that is faster, or else the chain's."""
        pieces = [Piece(source, dest, words[source][dest]) for source, dest in order]
        rounds = in_rounds(len(words), pieces, RankOrder())
        direct, chained = ([piece for piece in each if piece.words] for each in (rounds, pieces))
        is_faster = self.is_faster(len(words), direct, chained, has_kernels=True)
        return [(piece.source, piece.dest) for piece in rounds] if is_faster else order

    def is_faster(
        self, size: int, direct: Sequence[Piece], chained: Sequence[Piece], has_kernels: bool
    ) -> bool:
        """Whether `direct` through the switch ends before `chained` along the chain."""
        if all(abs(piece.dest - piece.source) < 2 for piece in direct):
            return False
        # A block that waits for its destination gains from the FIFOs of the boards along the chain.
        has_one_source = len({piece[:2] for piece in direct}) == len({piece.dest for piece in direct})
        if has_one_source and direct == chained and not _changes_peers(direct):
            return True
        pause_words = self.window_words * (KERNEL_PAUSE_WINDOWS if has_kernels else HOST_PAUSE_WINDOWS)
        # A hop takes about as many words' time on Ethernet as on the default link.
        link = NeighbourLink()
        words = _direct_words(size, direct, pause_words) + link.latency_cycles
        return MARGIN * words < block_schedule.cycles(size, chained, link)


def in_rounds(size: int, pieces: Iterable[Piece], fixed: RankOrder) -> tuple[Piece, ...]:
    """The pieces of one order in another: rounds in which each rank trades with one other.

    A round-robin tournament takes `size` rounds, or one fewer for an even size with no rank's own block.
    Rank order takes twice as many.
    """
    rounds = size - 1 + size % 2

    def place(piece: Piece) -> tuple[int, int, int]:
        low, high = sorted((piece.source, piece.dest))
        if fixed != RankOrder():
            return low + high, low, piece.source
        if size % 2 == 0 and low == high:
            return rounds, low, low
        return (low + (low if high == rounds else high)) % rounds, low, piece.source

    blocks: dict[Piece, int] = defaultdict(int)
    for piece in pieces:
        blocks[piece._replace(words=0)] += piece.words
    return tuple(sorted((block._replace(words=words) for block, words in blocks.items()), key=place))


def pairings_of(pieces: Iterable[Piece]) -> list[Pairing | None]:
    """The pairing that carries each piece, or None for a rank's own.

    A piece joins only the latest pairing of both its links. So all that must end before its pairing begins
    comes earlier in the list, and the first unfinished piece can always go on.
    """
    latest: dict[Edge, Pairing] = {}
    found: list[Pairing | None] = []
    for number, piece in enumerate(pieces):
        new = Pairing(number, *sorted((piece.source, piece.dest)))
        west, east = map(latest.get, new.edges)
        found.append(None if new.west == new.east else west if west and west == east else new)
        if found[-1] is new:
            latest |= dict.fromkeys(new.edges, new)
    return found


def _changes_peers(pieces: Iterable[Piece]) -> bool:
    edges = [edge for pairing in set(pairings_of(pieces)) if pairing for edge in pairing.edges]
    return len(set(edges)) < len(edges)


def _direct_words(size: int, pieces: Sequence[Piece], pause_words: float) -> float:
    """A model's time, in words. A piece waits for its source, its destination and its pairing."""
    gives, takes = [0.0] * size, [0.0] * size
    begins: dict[Pairing | None, float] = {None: 0}
    ends: dict[Edge, float] = {}
    for piece, pairing in zip(pieces, pairings_of(pieces), strict=True):
        edges = pairing.edges if pairing else ()
        if pairing not in begins:
            begins[pairing] = max((ends[edge] + pause_words for edge in edges if edge in ends), default=0)
        end = max(gives[piece.source], takes[piece.dest], begins[pairing]) + piece.words
        gives[piece.source] = takes[piece.dest] = end
        ends |= {edge: max(ends.get(edge, 0), end) for edge in edges}
    return max(takes)
