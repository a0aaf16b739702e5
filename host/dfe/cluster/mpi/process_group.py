"""The ranks as the process group of one ring: which board each has, and how neighbours are joined."""

import contextlib
import os
import socket
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar, cast

from mpi4py import MPI

from dfe.cluster.mpi.control import ControlChannel
from dfe.errors import BoardError, InputError
from dfe.protocol.datagram import NetworkAddress
from dfe.protocol.packet import MAX_CHAIN
from dfe.ring.chain import check_links, kind_of_link
from dfe.ring.process_group import ProcessGroup
from dfe.transport import NeighbourLink, NetworkedBoard, Transport, open_transport
from dfe.transport.cables import cabled, neighbour_packets
from dfe.transport.emulated import EmulatedTransport
from dfe.transport.emulated_ethernet import EmulatedEthernetTransport

T = TypeVar("T")


class _RemoteEthernetBoard(NamedTuple):
    """Another rank's Ethernet board."""

    net_address: NetworkAddress


class MpiProcessGroup(ProcessGroup):
    """A process group with an MPI rank for each board."""

    is_spread = True

    def __init__(
        self, control: ControlChannel, boards: str | Sequence[str] | None, target: str | None
    ) -> None:
        self._control = control
        if control.size > MAX_CHAIN:
            raise InputError(f"a chain has at most {MAX_CHAIN} boards, and there are {control.size} ranks")
        address = _own_address(control, boards)
        self.transport = own = open_transport(address, target)
        check_links(set(self.pool([kind_of_link(own)])))
        addresses, hosts = self.pool([address]), self.pool([socket.gethostname()])
        self._is_local = isinstance(own, EmulatedTransport)
        if len(set(self.pool([self._is_local]))) > 1:
            raise InputError("a leased board cannot be linked to one that a rank emulates. Use one kind")
        if isinstance(own, EmulatedEthernetTransport) or (self._is_local and len(set(hosts)) > 1):
            raise InputError(
                "these emulated boards can be linked only if one daemon runs them all. "
                "Start mpiexec under: dfe lease --boards N --"
            )
        places = list(zip(addresses, hosts, strict=True))
        if not self._is_local and places.count(places[control.rank]) > 1:
            raise InputError(f"several ranks have the board {address}. Give an address for each rank")
        self._relayed: list[Transport] = []
        """On rank 0, the emulated boards that a daemon holds, and must be asked to cable."""
        if own.is_emulated and not self._is_local and not control.rank:
            self._relayed = [own, *(open_transport(other, target) for other in addresses[1:])]

    def pool(self, values: Iterable[T]) -> list[T]:
        return self._control.allgather(values)

    def neighbour_packets(self, own: Sequence[Transport]) -> list[bytes]:
        boards = self.pool(
            _RemoteEthernetBoard(board.net_address) if isinstance(board, NetworkedBoard) else None
            for board in own
        )
        if not any(boards):
            return [b""]
        # They carry a session number, which must be one rank's.
        packets = self.pool([] if self._control.rank else neighbour_packets(cast(list[Transport], boards)))
        return [packets[self._control.rank]]

    @contextlib.contextmanager
    def cabled(self, own: Sequence[Transport], link: NeighbourLink) -> Iterator[None]:
        (board,) = own
        # This also takes a local board's cables out. No rank exchanges while they go in or come out.
        with cabled(own if self._is_local else self._relayed, link), self._control.together():
            if isinstance(board, EmulatedTransport) and board.model:
                with self._sockets() as (west, east):
                    board.model.plug(west, east, link.latency_cycles, link.word_cycles)
            self.pool(())
            yield
        self.pool(())

    @contextlib.contextmanager
    def _sockets(self) -> Iterator[tuple[socket.socket | None, socket.socket | None]]:
        """New ones, so that the cables are empty. Only the models keep them, so one that dies hangs up."""
        rank, west, east = self._control.rank, None, None
        with contextlib.ExitStack() as held:
            try:
                path = f"{held.enter_context(tempfile.TemporaryDirectory(prefix='dfe-'))}/west"
                listener = held.enter_context(socket.socket(socket.AF_UNIX))
                listener.bind(path)
                listener.listen()
                if following := self.pool([path])[rank + 1 :]:
                    east = held.enter_context(socket.socket(socket.AF_UNIX))
                    east.connect(following[0])
                self.pool(())
                if rank:
                    west = held.enter_context(listener.accept()[0])
            except OSError as error:
                raise BoardError(
                    f"cannot cable the ranks' emulators: {error}. Set TMPDIR to a short path that they share"
                ) from None
            yield west, east


def _own_address(control: ControlChannel, boards: str | Sequence[str] | None) -> str:
    if boards is None and (leased := os.environ.get("DFE_BOARDS", "").split()):
        return _leased_address(control, leased)
    if isinstance(boards, str | None):
        return boards or "emu"
    if not isinstance(boards, list | tuple) or len(boards) != control.size:
        raise InputError(f"boards must be a list with an address for each of the {control.size} ranks")
    return str(boards[control.rank])


def _leased_address(control: ControlChannel, leased: Sequence[str]) -> str:
    """By the rank in the whole job, so that the parts of a `Split` get different boards."""
    world = MPI.COMM_WORLD
    numbers = control.allgather([world.rank])
    if max(numbers) >= len(leased):
        raise InputError(
            f"DFE_BOARDS has {len(leased)} of the {max(numbers) + 1} boards that the ranks need. Lease more"
        )
    if numbers != list(range(numbers[0], numbers[0] + control.size)):
        raise InputError(f"the boards of ranks {numbers} are not neighbours. Use consecutive ranks")
    return leased[world.rank]
