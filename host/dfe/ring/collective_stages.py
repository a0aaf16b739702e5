"""The stages of one collective, and its result from theirs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from dfe.protocol.collective import CollectiveSide
from dfe.ring.block_schedule import Piece
from dfe.ring.buffers import CollectiveBuffer
from dfe.ring.collective_unit import CollectivePort, collective_cycles, unit_ports
from dfe.ring.direct_blocks import DirectBlock
from dfe.ring.paired_ports import PairedPorts, pair_ports
from dfe.ring.result import RingResult
from dfe.ring.stage import Stage, StageOutput, StagePlan, make_stage, plan_of
from dfe.ring.step_tables import LOCAL, Program, Reduction
from dfe.runtime.options import TimingOptions
from dfe.runtime.preparation import KernelLike, as_kernel
from dfe.runtime.result import Result


class CollectiveOptions(TimingOptions, total=False):
    """The keywords of a collective."""

    then: KernelLike | Callable[[int, Any], Stage] | None
    """A kernel for what each rank receives, or a function of (rank, received) that makes a stage of it."""


class CollectiveStages(NamedTuple):
    """The ports of each rank's unit, and the stage whose output is each rank's result."""

    ranks: Sequence[Mapping[CollectiveSide, CollectivePort]]
    ends: Sequence[StagePlan]
    targets: Sequence[StagePlan]
    """The ends that the program gives something, even if that is no words."""
    paired: PairedPorts

    @property
    def last(self) -> list[StagePlan]:
        """The stages to run, with all that feed them."""
        return [*(port for ports in self.ranks for port in ports.values()), *self.ends]

    def result(self, results: Mapping[StagePlan, Result], shape: tuple[int, ...] | None = None) -> RingResult:
        """What a user gets. `shape` is for each host that receives something."""
        data = []
        for end in self.ends:
            array = results[end].data
            if isinstance(end, CollectivePort):
                array = np.frombuffer(array, end.dtype)
                array = (
                    array.reshape(shape + array.shape[1:])
                    if shape is not None and end in self.targets
                    else array
                )
            data.append(array)
        kernels = {stage.handle: result for stage, result in results.items() if not stage.is_passive}
        return RingResult(data, collective_cycles(results), kernels)


def collective_stages(
    owner: object,
    program: Program,
    buffers: Sequence[CollectiveBuffer],
    options: CollectiveOptions,
    reduction: Reduction | None = None,
    direct: Sequence[DirectBlock] = (),
    switched: Sequence[Piece] = (),
) -> CollectiveStages:
    """Joins the `owner` ring's units to the buffers, and to the kernels of `then`, which leaves `options`."""
    then = options.pop("then", None)
    is_staged = any(isinstance(buffer.content, StageOutput) for buffer in buffers)
    needs_units = then is not None or is_staged or bool(switched)
    ranks = unit_ports(owner, program, buffers, reduction, options, needs_units, direct)
    if then is not None and not callable(then):
        then = as_kernel(then)
    ends = [_end(ports[LOCAL], then) for ports in ranks]
    targets = [end for end, moves in zip(ends, program, strict=True) if any(LOCAL in m.sinks for m in moves)]
    return CollectiveStages(ranks, ends, targets, pair_ports(ranks, switched, ends))


def _end(port: CollectivePort, then: Any) -> StagePlan:
    if then is None or not port.words:
        return port
    if not callable(then):
        return make_stage(port.owner, port.rank, then, [StageOutput(port, 0)], {})
    return plan_of(then(port.rank, StageOutput(port, 0)), port.owner)
