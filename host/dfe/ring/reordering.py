"""Puts board memory between kernels and collective units, so that blocks need not travel in rank order."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from dfe.data.bits import Array
from dfe.data.buffer_contents import ScratchContents
from dfe.kernel import Kernel
from dfe.protocol.packet import MAX_SLOTS
from dfe.resources import HDL
from dfe.ring import step_tables
from dfe.ring.block_exchange import BlockExchange, program_of
from dfe.ring.block_schedule import RankOrder
from dfe.ring.buffers import WORD
from dfe.ring.collective_stages import CollectiveStages
from dfe.ring.collective_unit import CollectivePort
from dfe.ring.reorder_schedule import faster_schedule
from dfe.ring.reorder_steps import ReorderStep, steps_of
from dfe.ring.stage import StageOutput, StagePlan, with_writers
from dfe.ring.step_tables import LOCAL
from dfe.runtime.memory.board_memory import region_bytes
from dfe.runtime.memory.port_buffers import BufferWindow, PortBuffers
from dfe.runtime.options import RunOptions, TimingOptions
from dfe.runtime.preparation import prepare
from dfe.transport import NeighbourLink


class ReorderStage(StagePlan):
    """A `dfe_reorder`, between a kernel and a unit's local port."""

    is_passive = True


def through_memory(
    exchange: BlockExchange,
    collective: CollectiveStages,
    arrays: Sequence[Array | None],
    room_bytes: Sequence[int],
    link: NeighbourLink,
    options: TimingOptions,
) -> BlockExchange:
    """Gives each kernel a `ReorderStage` and each port new steps, if there is room and that is faster.

    Returns the exchange in the order that the stages then have.

    Args:
        exchange: Blocks in an order that suits the kernels.
        collective: The stages that have been made for it.
        arrays: The words of each buffer that is a host's.
        room_bytes: The memory that each board has to spare.
        link: Between the boards.
        options: Those of the collective.
    """
    ranks, ends = collective.ranks, collective.ends
    if exchange.fixed == RankOrder() or not all(room_bytes):
        return exchange
    trees = [_own_stages(ports[LOCAL], end) for ports, end in zip(ranks, ends, strict=True)]
    if not all(trees) or not (faster := faster_schedule(exchange, link)):
        return exchange
    plans = steps_of(len(ranks), faster.order, exchange.fixed)
    for stages, plan, room in zip(trees, plans, room_bytes, strict=True):
        added = [region_bytes(4 * _stored_words(steps)) for steps in plan if steps]
        # Twice the room, since a board may put the first region anywhere in it.
        if len(stages) - 1 + len(added) > MAX_SLOTS or 2 * sum(added) > room:
            return exchange
    if not step_tables.fits(program := program_of(len(ranks), faster.order)):
        return exchange
    exchange = replace(exchange, pieces=faster.order)
    for rank, moves in enumerate(program):
        ports, (outward, inward) = ranks[rank], plans[rank]
        if (array := arrays[rank]) is not None:
            ports[LOCAL].request = ports[LOCAL].request.with_inputs([exchange.sent(rank, array)], copy=False)
        for side, table in step_tables.tables(moves).items():
            ports[side].table = table
        for stage in trees[rank]:
            for number, writer in stage.links.items():
                steps = outward if stage is ports[LOCAL] else inward if writer.stage is ports[LOCAL] else []
                if steps:
                    stage.links[number] = StageOutput(_reorder_stage(writer, steps, options), 0)
    return exchange


def _own_stages(port: CollectivePort, end: StagePlan) -> list[StagePlan]:
    """A rank's stages, its local port among them, or none unless they leave the order and the memory free.

    So they must form a tree on their own board. In any other graph, a kernel's output may wait for what some
    kernel receives, and another order could deadlock.
    """
    stages = with_writers([end])
    is_tree = port in stages and sum(len(stage.links) for stage in stages) == len(stages) - 1
    is_apart = all(stage.rank == port.rank and not stage.request.used_buffers for stage in stages)
    return stages if is_tree and is_apart else []


def _stored_words(steps: Sequence[ReorderStep]) -> int:
    return sum(step.block.words for step in steps if step.stores)


def _reorder_stage(writer: StageOutput, steps: Sequence[ReorderStep], options: TimingOptions) -> StagePlan:
    words = sum(step.block.words for step in steps if not step.stores)
    limits = {name: value for name, value in options.items() if name in ("idle", "timeout")}
    request = prepare(_kernel(), cast(RunOptions, {**limits, "count": words}))
    packed = np.array([step.packed for step in steps], np.uint64)
    request = request.with_inputs([WORD.type([]), packed], copy=False)
    scratch = BufferWindow(0, 0, ScratchContents(4 * _stored_words(steps)), WORD)
    request = replace(request, buffers=PortBuffers({"m_axi": scratch}))
    return ReorderStage(writer.stage.rank, request, writer.stage.owner, {0: writer}, 1)


@functools.cache
def _kernel() -> Kernel:
    return Kernel(HDL / "graph/dfe_reorder.sv")
