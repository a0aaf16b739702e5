"""Links between neighbouring boards: emulated cables, an emulated switch, and addresses on Ethernet."""

import contextlib
import itertools
import secrets
import socket
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager

from dfe.protocol.datagram import neighbour_packet
from dfe.transport.emulated import EmulatedTransport
from dfe.transport.interface import LeasedTransport, NeighbourLink, NetworkedBoard, Transport
from dfe_emu.process import ModelProcess

_SESSIONS = itertools.count(secrets.randbits(16))


def chain(models: Sequence[ModelProcess | None], link: NeighbourLink) -> None:
    """Joins neighbours, west to east, with empty cables. From now on they must run for equally long."""
    # Only the models keep the ends, so that one which dies is seen to hang up.
    with contextlib.ExitStack() as ends:
        west = None
        for model, following in zip(models, [*models[1:], None], strict=False):
            east, next_west = (
                map(ends.enter_context, socket.socketpair()) if model and following else (None, None)
            )
            if model:
                model.plug(west, east, link.latency_cycles, link.word_cycles)
            west = next_west


def cabled(transports: Sequence[Transport], link: NeighbourLink) -> AbstractContextManager[None]:
    """A context in which emulated boards are joined in a chain. Real boards have cables of their own."""
    first = next(iter(transports), None)
    return (
        first.cabling(transports, link)
        if isinstance(first, LeasedTransport)
        else _cabled_here(transports, link)
    )


@contextlib.contextmanager
def _cabled_here(transports: Sequence[Transport], link: NeighbourLink) -> Iterator[None]:
    from dfe.transport.emulated_ethernet import EmulatedEthernetTransport

    switch = {
        t.cable.own.mac: t.cable for t in transports if isinstance(t, EmulatedEthernetTransport) and t.cable
    }
    models = [t.model for t in transports if isinstance(t, EmulatedTransport) and not switch]
    for cable in switch.values():
        cable.others = switch
    try:
        chain(models, link)
        yield
    finally:
        for model in models:
            chain([model], link)
        switch.clear()


def new_session() -> int:
    """A session number for an opening of edges, which no datagram still on its way has."""
    return next(_SESSIONS) & 0xFFFF


def neighbour_packets(transports: Sequence[Transport]) -> list[bytes]:
    """For each board, the packet that names its neighbours, if it can have any."""
    addresses = [t.net_address if isinstance(t, NetworkedBoard) else None for t in transports]
    session = new_session()
    return [
        neighbour_packet(west, east, session) if own else b""
        for west, own, east in zip([None, *addresses], addresses, [*addresses[1:], None], strict=False)
    ]
