"""Turns real jobs into models of them, by running a few chunks of each on the RTL."""

import bisect
import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dfe.board.engine import Engine
from dfe.board.run import Run
from dfe.errors import RunError
from dfe.image import Image
from dfe.manager.chunks import Chunks
from dfe.manager.model import Bursts, ModelWork
from dfe.manager.work import Order
from dfe.transport import open_transport

SAMPLES = 4
"""Whole chunks, spread from the first to the last. A shorter one at the end is run as well."""


class _Cost(NamedTuple):
    cycles: int
    link_bytes: int
    bursts: Bursts


def modelled(orders: Sequence[Order]) -> list[Order]:
    """No output is written."""
    engine, models = Engine("0", open_transport("emu")), {}
    with contextlib.closing(engine.transport):
        for index, order in sorted(enumerate(orders), key=lambda pair: pair[1].work.kernel):
            assert isinstance(order.work, Chunks)
            try:
                models[index] = _model(engine, order.work)
            except RunError as error:
                raise type(error)(f"job {order.name!r} failed: {error}") from None
            finally:
                order.work.discard()
    return [replace(order, work=models[index]) for index, order in enumerate(orders)]


def _model(engine: Engine, work: Chunks) -> ModelWork:
    """Between samples, costs change in a straight line."""
    last = work.chunks - 1
    last_whole = last - (work.size_of(last) < work.size_of(0))
    indices = sorted({*np.linspace(0, last_whole, SAMPLES).round().astype(int).tolist(), last})
    cycles, link_bytes, bursts = zip(*(_run(engine, work, index) for index in indices), strict=True)
    return ModelWork(
        work.kernel,
        work.size,
        max(work.size_of(0), 1),
        cycles=lambda index: float(np.interp(index, indices, cycles)),
        link_bytes=lambda index: float(np.interp(index, indices, link_bytes)),
        bursts=lambda index: bursts[bisect.bisect(indices, index) - 1],
        chunk_beats=work.chunk_beats,
        likeness=work.likeness,
        can_share=work.can_share,
    )


def _run(engine: Engine, work: Chunks, index: int) -> _Cost:
    request = replace(work.chunk(index), outputs={}, wave=None)
    if engine.free_slot(request.kernel) is None:
        engine.load(Image(engine.transport.target, (request.kernel,)))
    totals = [(engine.cycles, engine.link_bytes)]
    run = engine.open(Run, request)
    while not run.is_over:
        engine.exchange()
        totals.append((engine.cycles, engine.link_bytes))
    if run.error:
        raise run.error
    exchanges = np.diff(totals, axis=0)
    whole = exchanges.sum(axis=0)
    return _Cost(int(whole[0]), int(whole[1]), (exchanges / whole).tolist())
