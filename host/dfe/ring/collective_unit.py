"""The collective units of a ring, as stages: three ports on each board."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from dfe.data import OutputFormat
from dfe.data.bits import Array, DType
from dfe.errors import InputError, unknown_name
from dfe.kernel import Kernel
from dfe.kernel.interface import KernelInterface, StreamField, StreamPorts
from dfe.kernel.port import KernelPort
from dfe.kernel.spec import KernelSpec
from dfe.protocol.collective import CollectiveSide
from dfe.protocol.registers import KERNEL_RESET_CYCLES
from dfe.ring import step_tables
from dfe.ring.buffers import WORD, CollectiveBuffer, is_whole_words
from dfe.ring.direct_blocks import DirectBlock, direct_blocks
from dfe.ring.stage import StageOutput, StagePlan
from dfe.ring.step_tables import EAST, LOCAL, WEST, Program, Reduction
from dfe.runtime.options import MAX_SEED, RunOptions, TimingOptions
from dfe.runtime.preparation import prepare
from dfe.runtime.result import Result
from dfe.runtime.value_checks import whole


def _port_kernel(side: CollectiveSide) -> Kernel:
    """A port of the unit as a kernel without code. Its Verilog comes with the image."""
    name = f"the collective unit's {side.name.lower()} port"
    interface = KernelInterface(inputs=(_stream("in"),), outputs=(_stream("out"),))
    return Kernel(KernelSpec(name, top=name, digest=name, interface=interface))


def _stream(name: str) -> StreamPorts:
    is_input = name == "in"
    valid, ready, last = (
        KernelPort(role, is_input != (role == "ready"), 1) for role in ("valid", "ready", "last")
    )
    return StreamPorts(
        name, is_input, (StreamField("data", KernelPort("data", is_input, 32)),), valid, ready, last
    )


_KERNELS = {side: _port_kernel(side) for side in CollectiveSide}


@dataclass(eq=False, repr=False)
class CollectivePort(StagePlan):
    """One port of a board's collective unit, as a stage with its step table."""

    is_passive = True

    side: CollectiveSide = LOCAL
    table: Sequence[int] = ()
    dtype: DType = field(default=WORD)
    direct: list[tuple["CollectivePort", Array]] = field(default_factory=list)
    """Words that its host sends straight to the host of another port, as that port's output."""

    @property
    def words(self) -> int:
        """All that it gives."""
        return self.request.counts["out"]

    def format(self, stream: StreamPorts) -> OutputFormat:
        return OutputFormat(stream, self.dtype, 8 * self.dtype.itemsize)

    def misfit(self, output: StreamPorts, reader: StreamPorts) -> str | None:
        if not is_whole_words(reader):
            return "a collective feeds 32, 64, 128, 256 or 512"
        if reader.beat_bytes % self.dtype.itemsize:
            return f"a beat would hold part of an element of {self.dtype}. Convert them with astype()"
        if 4 * self.words % reader.beat_bytes:
            return f"its {self.words:,} words do not fill whole beats. Pad the data"
        return None


def unit_ports(
    owner: object,
    program: Program,
    buffers: Sequence[CollectiveBuffer],
    reduction: Reduction | None,
    options: TimingOptions,
    needs_units: bool,
    direct: Sequence[DirectBlock] = (),
) -> list[dict[CollectiveSide, CollectivePort]]:
    """The ports of each rank, joined to its buffer and to its neighbours.

    Between hosts, and unless the units are to stall, the `direct` blocks or the program's own take its place.
    """
    for name in options:
        if name not in TimingOptions.__annotations__:
            raise InputError(unknown_name("option", name, [*TimingOptions.__annotations__, "then"]))
    seed = whole("seed", options.get("seed") or 0, 0, MAX_SEED)
    has_stalls = any(prepare(_KERNELS[LOCAL], cast(RunOptions, options)).stall)
    direct = () if needs_units or has_stalls else direct or direct_blocks(program)
    ranks: list[dict[CollectiveSide, CollectivePort]] = []
    for rank, (planned, buffer) in enumerate(zip(program, buffers, strict=True)):
        moves, direct_words = [] if direct else planned, sum(b.words for b in direct if b.dest == rank)
        ranks.append({})
        for side, table in step_tables.tables(moves, reduction, is_direct=bool(direct)).items():
            words = step_tables.words_to(side, moves) + direct_words * (side == LOCAL)
            own_seed = (seed * 64 + len(CollectiveSide) * rank + side) % (MAX_SEED + 1)
            request = prepare(_KERNELS[side], cast(RunOptions, {**options, "count": words, "seed": own_seed}))
            given = buffer.content if side == LOCAL and not direct else None
            request = request.with_inputs(
                [given if isinstance(given, np.ndarray) else WORD.type([])], copy=False
            )
            links = {0: given} if isinstance(given, StageOutput) else {}
            ranks[rank][side] = CollectivePort(
                rank, request, owner, links, int(words > 0), side, table, buffer.dtype
            )
    for west, east in itertools.pairwise(ranks):
        east[WEST].links[0], west[EAST].links[0] = StageOutput(west[EAST], 0), StageOutput(east[WEST], 0)
    for source, dest, start, words in direct:
        if isinstance(given := buffers[source].content, np.ndarray):
            ranks[source][LOCAL].direct.append((ranks[dest][LOCAL], given[start : start + words]))
    return ranks


def collective_cycles(results: Mapping[StagePlan, Result]) -> int:
    """From the start to the last beat out. Units begin at once, and kernels count from the end of a reset."""
    return max(
        result.cycles + (0 if isinstance(stage, CollectivePort) else KERNEL_RESET_CYCLES)
        for stage, result in results.items()
    )
