"""One board of a ring whose other boards are driven by other processes."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dfe.data.bits import Array
from dfe.data.output_claims import OutputFileClaim
from dfe.errors import InputError
from dfe.image import Image
from dfe.image.image import Collective
from dfe.protocol.collective import COLLECTIVE_UNIT
from dfe.ring.block_schedule import Piece
from dfe.ring.buffers import WORD, CollectiveBuffer
from dfe.ring.collective_unit import collective_cycles, unit_ports
from dfe.ring.paired_ports import pair_ports
from dfe.ring.pairings import EthernetSwitch
from dfe.ring.process_group import ProcessGroup
from dfe.ring.stage import StageOutput, StagePlan
from dfe.ring.step_tables import LOCAL, Program, Reduction
from dfe.ring.switched_run import lockstep_run
from dfe.runtime.connection import BoardConnection
from dfe.runtime.options import TimingOptions
from dfe.runtime.request import RunRequest
from dfe.runtime.result import Result
from dfe.runtime.run_session import RunSession
from dfe.transport import NeighbourLink, Transport


class RankOutcome(NamedTuple):
    """What one rank got from a program."""

    words: Array
    cycles: int
    result: Result | None = None
    """Of the stage that fed it, if one did."""


class RankDriver:
    """Runs kernels and collectives on one rank's board, while other processes drive the others."""

    def __init__(
        self, rank: int, transport: Transport, process_group: ProcessGroup, collective: Collective
    ) -> None:
        transport.target.check_edges()
        self._rank, self._group = rank, process_group
        self.switch = EthernetSwitch.of([transport.target])
        self._connection = BoardConnection(str(rank), transport)
        self._image = Image(transport.target, (), edges=True, collective=collective)

    def load(self, request: RunRequest | None = None) -> None:
        """Every image has the unit, and keeps the latest kernel, so taking turns with that needs no load."""
        if request and request.wave:
            raise InputError("a rank's board makes no waveform. Use dfe.run for one")
        image = replace(self._image, kernels=(request.kernel,), memory=False) if request else self._image
        self._connection.ensure(image, [(request, 0)] if request else ())
        self._image = image

    def run_kernel(self, request: RunRequest) -> Result:
        """A run of this rank alone."""
        with OutputFileClaim(request.files):
            self.load(request)
            session = self._connection.open(RunSession, request)
            while not session.is_over:
                self._connection.exchange()
        if session.error:
            raise session.error
        assert session.result
        return session.result

    def run(
        self,
        program: Program,
        given: Array | StageOutput,
        reduction: Reduction | None,
        options: TimingOptions,
        staged_ranks: Collection[int] = (),
        switched: Sequence[Piece] = (),
    ) -> RankOutcome:
        """Runs a program, as every rank does, on its own words or on those of a stage of its own.

        `staged_ranks` are all that have such a stage. `switched` are the program's pieces, if they are to go
        straight through an Ethernet switch.
        """
        own = given.stage if isinstance(given, StageOutput) else None
        self.load(own.request if own else None)
        buffers = [
            CollectiveBuffer(given if rank == self._rank else None, WORD) for rank in range(len(program))
        ]
        ranks = unit_ports(
            self, program, buffers, reduction, options, needs_units=bool(staged_ranks or switched)
        )
        paired = pair_ports(ranks, switched)
        units: dict[StagePlan, int] = {}
        for rank, ports in enumerate(ranks):
            if rank in staged_ranks and rank != self._rank:
                # All processes must number the stages alike. Only its place matters here.
                ports[LOCAL].links[0] = StageOutput(StagePlan(rank, ports[LOCAL].request, self), 0)
            units |= {link.stage: 0 for link in ports[LOCAL].links.values()}
            units |= {port: COLLECTIVE_UNIT + side for side, port in ports.items()}
        with OutputFileClaim(own.request.files if own else ()):
            results = lockstep_run({self._rank: self._connection}, NeighbourLink(), self._group, paired).run(
                units
            )
        cycles = max(self._group.pool([collective_cycles(results)]))
        words = np.frombuffer(results[ranks[self._rank][LOCAL]].data, WORD)
        return RankOutcome(words, cycles, results[own] if own else None)

    def close(self) -> None:
        self._connection.transport.close()
