"""Cables between emulated boards."""

import contextlib
import socket
from collections.abc import Iterator, Sequence

from dfe.transport.emulated import EmulatedTransport
from dfe.transport.interface import Link, Transport
from dfe_emu.process import Model


def chain(models: Sequence[Model | None], link: Link) -> None:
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


@contextlib.contextmanager
def cabled(transports: Sequence[Transport], link: Link) -> Iterator[None]:
    """Real boards have cables of their own."""
    models = [transport.model for transport in transports if isinstance(transport, EmulatedTransport)]
    try:
        chain(models, link)
        yield
    finally:
        for model in models:
            chain([model], link)
