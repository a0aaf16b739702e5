"""A run on Ethernet in which the host points each board's two links at one peer after another."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import cast

from dfe.errors import RunError
from dfe.protocol import packet
from dfe.protocol.collective import COLLECTIVE_UNIT, MODE
from dfe.protocol.datagram import NetworkAddress, peer_packet
from dfe.protocol.packet import ROUTE
from dfe.protocol.registers import MAX_COUNT, SCALARS_ADDRESS
from dfe.ring.lockstep import LockstepRun, place_packet
from dfe.ring.paired_ports import PairedPort, PairedPorts
from dfe.ring.pairings import Edge, Pairing
from dfe.ring.process_group import ProcessGroup
from dfe.ring.stage import StagePlan
from dfe.ring.stage_run import StageRun
from dfe.ring.step_tables import EAST, LOCAL, WEST
from dfe.runtime.completion import StallReason
from dfe.runtime.connection import BoardConnection
from dfe.runtime.request import RunRequest
from dfe.runtime.result import Ending
from dfe.runtime.slot_registers import SlotLocation
from dfe.transport import Buffer, NeighbourLink, NetworkedBoard
from dfe.transport.cables import new_session


class _PortRun(StageRun):
    """An outer port's session for one pairing. It starts at once, and only then is its edge opened.

    So a peer that hears this board finds its port ready.
    """

    def __init__(
        self,
        pairing: Pairing,
        paired: PairedPort,
        opening: Callable[[], bytes],
        request: RunRequest,
        place: SlotLocation,
    ) -> None:
        super().__init__(paired.port, 0, request, place)
        self.pairing, self._paired, self._opening = pairing, paired, opening
        self.peer = pairing.west + pairing.east - paired.port.rank
        self.is_set_up, self.has_polled = False, True

    def setup_packets(self) -> list[Buffer]:
        self.is_set_up = True
        return [*super().setup_packets()[:-1], self.place.start(self.request), self._opening()]

    def has_received(self, local: StageRun) -> bool:
        """Whether all of the peer's words have left this port. If a kernel reads them, it takes polls."""
        output, left = local.out_channels[0], self._paired.words - self.in_channels[0].stats.beats
        if not left or max(output.words, output.stats.beats) >= self._paired.local_words:
            return True
        if self.has_polled and not local.reaches_host and self.age_cycles - self._polled_at >= left:
            self.request_poll()
        return False


class SwitchedRun(LockstepRun):
    """A `LockstepRun` whose only traffic between boards is that of pairings.

    A pairing begins when the earlier ones on both of its links have ended, and ends when both of its ports
    have passed on all that they were to get. So closing a link loses nothing. A board takes a datagram only
    from its peer and in its session, so a late one of another pairing is refused.
    """

    def __init__(
        self,
        connections: Mapping[int, BoardConnection],
        link: NeighbourLink,
        group: ProcessGroup,
        paired: PairedPorts,
    ) -> None:
        super().__init__(connections, link, group)
        self._paired = paired
        self._queues: dict[Edge, deque[Pairing]] = defaultdict(deque)
        """The pairings that have not ended, on each link."""
        for pairing in paired:
            for edge in pairing.edges:
                self._queues[edge].append(pairing)
        self._begun: set[Pairing] = set()
        """Those of them that have begun."""
        self._ports: dict[Edge, _PortRun] = {}
        """Their sessions on this process's boards."""
        self._locals: dict[int, StageRun] = {}
        self._addresses: dict[int, NetworkAddress] = {}
        self._sessions: list[int] = []
        """For the first pairing of any two boards, for their second, and so on."""
        self._meetings: Counter[tuple[Edge, Edge]] = Counter()

    def _name_neighbours(self, ranks: range) -> None:
        # A port that waits for its first pairing must not keep the mode of an earlier reduction.
        routes = (ROUTE.pack(unit=COLLECTIVE_UNIT + side) for side in (WEST, EAST))
        idle = b"".join(packet.write(route, SCALARS_ADDRESS, [MODE.pack()]) for route in routes)
        self._post(lambda rank: idle + self._place_packet(rank))
        self._addresses = dict(
            self._group.pool(
                (rank, cast(NetworkedBoard, connection.transport).net_address)
                for rank, connection in self._connections.items()
            )
        )
        most = max(Counter(pairing.edges for pairing in self._paired).values())
        self._sessions = self._group.pool(new_session() for _ in range(most))[:most]

    def _open(self, units: Mapping[StagePlan, int]) -> None:
        super()._open(units)
        self._locals = {r.stage.rank: r for r in self._runs if r.place.unit == COLLECTIVE_UNIT + LOCAL}
        self._begin_pairings()

    def _open_links(self, ranks: Sequence[int]) -> Iterable[tuple[int, int]]:
        return [(pairing.west, pairing.east) for pairing in sorted(self._begun)]

    def _wait(self) -> list[Ending]:
        endings = super()._wait()
        self._drop_pairings()
        return endings

    def _stopped(self, stall: StallReason | None) -> RunError:
        """A link that never came up is to blame before any kernel."""
        error = super()._stopped(stall)
        if not stall:
            self._await_links()
        return error

    def _close(self) -> None:
        self._drop_pairings()
        super()._close()

    def _check(self) -> None:
        super()._check()
        for port in self._ports.values():
            if port.error:
                raise port.error

    def _exchange(self, exchange_cycles: int, max_cycles: int = MAX_COUNT) -> None:
        super()._exchange(exchange_cycles, max_cycles)
        if not self._begun:
            return
        self._check()
        done = Counter(self._group.pool(p.pairing for p in self._ports.values() if self._is_done(p)))
        if ended := [pairing for pairing, ports in done.items() if ports == 2]:
            for pairing in ended:
                self._end(pairing)
            self._begin_pairings()
            # A wait for the host is no stall.
            self._still_beats = None

    def _is_done(self, port: _PortRun) -> bool:
        """The last pairing on both of its links lasts as long as the run."""
        is_awaited = any(len(self._queues[edge]) > 1 for edge in port.pairing.edges)
        return is_awaited and port.has_received(self._locals[port.stage.rank])

    def _begin_pairings(self) -> None:
        firsts = Counter(queue[0] for queue in self._queues.values() if queue)
        ports = []
        for pairing in (p for p, links in firsts.items() if links == 2 and p not in self._begun):
            self._begun.add(pairing)
            session = self._sessions[self._meetings[pairing.edges]]
            self._meetings[pairing.edges] += 1
            for rank, side in (edge for edge in pairing.edges if edge[0] in self._connections):
                driver, paired = self._driver(self._connections[rank]), self._paired[pairing][rank]
                kind = partial(_PortRun, pairing, paired, partial(self._place_packet, rank))
                port = self._ports[rank, side] = driver.open(
                    kind, paired.port.request, COLLECTIVE_UNIT + side, rank
                )
                driver.post(peer_packet(side == EAST, self._addresses[port.peer], session))
                ports.append(port)
        own = (((port.pairing, port.stage.rank), port.place._replace(memory=None)) for port in ports)
        places = dict(self._group.pool(own))
        for port in ports:
            port.read_from(0, places[port.pairing, port.peer], 0)
            port.write_to(0, places[port.pairing, port.peer], 0, port.stage)

    def _end(self, pairing: Pairing) -> None:
        self._begun.remove(pairing)
        for rank, side in pairing.edges:
            self._queues[rank, side].popleft()
            if port := self._ports.pop((rank, side), None):
                port.is_over = True
                self._driver(self._connections[rank]).post(self._place_packet(rank))

    def _drop_pairings(self) -> None:
        for port in self._ports.values():
            port.is_over = True
        self._ports, self._begun = {}, set()

    def _place_packet(self, rank: int) -> bytes:
        opened = [edge for edge, port in self._ports.items() if port.is_set_up]
        return place_packet(rank, west=(rank, WEST) in opened, east=(rank, EAST) in opened)


def lockstep_run(
    connections: Mapping[int, BoardConnection],
    link: NeighbourLink,
    group: ProcessGroup,
    paired: PairedPorts | None,
) -> LockstepRun:
    """A run through the switch if there are pairings, and otherwise along the chain."""
    return SwitchedRun(connections, link, group, paired) if paired else LockstepRun(connections, link, group)
