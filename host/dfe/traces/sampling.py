"""Turns real jobs into models of them, by running a few chunks of each on the RTL."""

import bisect
import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dfe.errors import RunError
from dfe.image import Image
from dfe.manager.work.chunks import KernelChunks
from dfe.manager.work.interface import JobRequest
from dfe.manager.work.simulated_worker import Bursts, SimulatedWork
from dfe.runtime.connection import BoardConnection
from dfe.runtime.run_session import RunSession
from dfe.transport import open_transport

SAMPLES = 4
"""Whole chunks, spread from the first to the last. A shorter one at the end is run as well."""


class _SampledCost(NamedTuple):
    """What one chunk took on the RTL."""

    cycles: int
    link_bytes: int
    bursts: Bursts


def modelled(orders: Sequence[JobRequest]) -> list[JobRequest]:
    """The same jobs, with simulated work whose costs are sampled on the RTL. No output is written."""
    connection, models = BoardConnection("0", open_transport("emu")), {}
    with contextlib.closing(connection.transport):
        for index, order in sorted(enumerate(orders), key=lambda pair: pair[1].work.kernel):
            assert isinstance(order.work, KernelChunks)
            try:
                models[index] = _model(connection, order.work)
            except RunError as error:
                raise type(error)(f"job {order.name!r} failed: {error}") from None
            finally:
                order.work.discard()
    return [replace(order, work=models[index]) for index, order in enumerate(orders)]


def _model(connection: BoardConnection, work: KernelChunks) -> SimulatedWork:
    """Between samples, costs change in a straight line."""
    last = work.chunks - 1
    last_whole = last - (work.size_of(last) < work.size_of(0))
    indices = sorted({*np.linspace(0, last_whole, SAMPLES).round().astype(int).tolist(), last})
    cycles, link_bytes, bursts = zip(*(_run(connection, work, index) for index in indices), strict=True)
    return SimulatedWork(
        work.kernel,
        work.size,
        max(work.size_of(0), 1),
        cycles=lambda index: float(np.interp(index, indices, cycles)),
        link_bytes=lambda index: float(np.interp(index, indices, link_bytes)),
        bursts=lambda index: bursts[bisect.bisect(indices, index) - 1],
        chunk_beats=work.chunk_beats,
        profile_key=work.profile_key,
        can_share=work.can_share,
    )


def _run(connection: BoardConnection, work: KernelChunks, index: int) -> _SampledCost:
    request = replace(work.chunk(index), outputs={}, wave=None)
    connection.ensure(Image(connection.transport.target, (request.kernel,)))
    totals = [(connection.cycles, connection.link_bytes)]
    run = connection.open(RunSession, request)
    while not run.is_over:
        connection.exchange()
        totals.append((connection.cycles, connection.link_bytes))
    if run.error:
        raise run.error
    exchanges = np.diff(totals, axis=0)
    whole = exchanges.sum(axis=0)
    return _SampledCost(int(whole[0]), int(whole[1]), (exchanges / whole).tolist())
