"""The step tables of units whose outer ports serve one peer after another.

The local port has one table for the whole run. An outer port is reset for each pairing, and gets a new one.
The last step that sends in a pairing gives the output away, so the next waits for that reset.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from dfe.protocol.collective import MODE, STEP, CollectiveSide
from dfe.ring import step_tables
from dfe.ring.block_schedule import Piece
from dfe.ring.collective_unit import CollectivePort
from dfe.ring.pairings import Pairing, pairings_of
from dfe.ring.stage import StagePlan, with_writers
from dfe.ring.step_tables import EAST, LOCAL, WEST, PortMove


class PairedPort(NamedTuple):
    """An outer port of a unit, during one pairing."""

    port: CollectivePort
    words: int
    """All that it gets from its peer."""
    local_words: int
    """What the local port has given, once it has given the last of those."""


PairedPorts = Mapping[Pairing, Mapping[int, PairedPort]]
"""Both ends of each pairing, by rank."""


def pair_ports(
    ranks: Sequence[dict[CollectiveSide, CollectivePort]],
    pieces: Sequence[Piece],
    ends: Sequence[StagePlan] = (),
) -> PairedPorts:
    """Turns the ports for these pieces along the chain into those for the switch.

    The outer ports leave `ranks`, and the local ones get new steps. Nothing changes if there are no pieces,
    or if any of `ends` or what feeds them reads from another board, which takes the chain.
    """
    stages = with_writers([*ends, *(ports[LOCAL] for ports in ranks)]) if pieces else []
    if not stages or any(link.stage.rank != stage.rank for stage in stages for link in stage.links.values()):
        return {}
    carried = list(zip(pieces, pairings_of(pieces), strict=True))
    paired: dict[Pairing, dict[int, PairedPort]] = defaultdict(dict)
    for rank, ports in enumerate(ranks):
        own = [(move, pairing) for piece, pairing in carried if (move := _move(rank, piece))]
        lasts = {pairing: number for number, (_, pairing) in enumerate(own)}
        moves: list[PortMove] = []
        for number, (move, pairing) in enumerate(own):
            moves.append(move)
            if pairing and lasts[pairing] == number:
                side = dict(pairing.edges)[rank]
                moves.append(PortMove(side, (side,), 1))
        tables = step_tables.tables(moves)
        ports[LOCAL].table = tables[LOCAL]
        outer = {side: (ports.pop(side), _steps_by_pairing(tables[side], side)) for side in (WEST, EAST)}
        for pairing in filter(None, lasts):
            side = dict(pairing.edges)[rank]
            taken = [n for n, (move, of) in enumerate(own) if of == pairing and move.source == side]
            sends = any(of == pairing and move.source == LOCAL for move, of in own)
            port, steps = outer[side]
            mode = MODE.pack(owner=LOCAL if sends else side)
            paired[pairing][rank] = PairedPort(
                replace(port, table=[mode, *next(steps), 0], links={}),
                sum(own[number][0].words for number in taken),
                step_tables.words_to(LOCAL, (move for move, _ in own[: max(taken, default=-1) + 1])),
            )
    return dict(sorted(paired.items()))


def _move(rank: int, piece: Piece) -> PortMove | None:
    """A rank's share of a piece, which no other rank passes on."""

    def towards(other: int) -> CollectiveSide:
        return WEST if other < rank else EAST if other > rank else LOCAL

    if rank not in (piece.source, piece.dest):
        return None
    return PortMove(towards(piece.source), (towards(piece.dest),), piece.words)


def _steps_by_pairing(table: Sequence[int], side: CollectiveSide) -> Iterator[list[int]]:
    """Cuts an outer port's steps at those to its own output, which only mark where a pairing ends."""
    steps: list[int] = []
    for step in table[1:-1]:
        if STEP.get(step, "next_owners") >> 2 * side & 3:
            yield steps
            steps = []
        else:
            steps.append(step)
