"""A ring's boards: who may use them, and which images stages need on them."""

import contextlib
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from dfe.board.borrowed import BorrowedBoard
from dfe.data.output_claims import OutputFileClaim
from dfe.errors import InputError
from dfe.image import Image
from dfe.image.image import Collective
from dfe.kernel import Kernel
from dfe.protocol.collective import COLLECTIVE_UNIT
from dfe.protocol.packet import MAX_SLOTS
from dfe.ring.collective_unit import CollectivePort
from dfe.ring.forks import ForkedStages, ForkStage
from dfe.ring.paired_ports import PairedPorts
from dfe.ring.process_group import ProcessGroup
from dfe.ring.stage import StagePlan, with_writers
from dfe.ring.switched_run import lockstep_run
from dfe.runtime.connection import BoardConnection
from dfe.runtime.result import Result
from dfe.transport import LeasedTransport, NeighbourLink, Transport


@dataclass(eq=False)
class ChainMember:
    """One board of a ring, with the lock that a run holds on it."""

    connection: BoardConnection
    lock: threading.Lock = field(default_factory=threading.Lock)
    loads: int = 0
    board: BorrowedBoard | None = None
    """The one that `Ring.board` last gave."""

    def borrow(self) -> BorrowedBoard:
        """It as a `Board`, the same one until that is closed."""
        with self.lock:
            if not self.board or self.board._is_closed:
                self.board = BorrowedBoard(self.connection, self._count_load)
            return self.board

    def _count_load(self) -> None:
        self.loads += 1


@dataclass(frozen=True)
class BoardChain:
    """Boards that are linked from west to east, on which stages run."""

    members: Sequence[ChainMember]
    link: NeighbourLink
    collective: Collective | None

    def __post_init__(self) -> None:
        check_links({kind_of_link(member.connection.transport) for member in self.members})

    def cut(self, start: int, stop: int) -> "BoardChain":
        return replace(self, members=self.members[start:stop])

    def spare_bytes(self) -> list[int]:
        """The memory that each board has for reordering blocks. The model of that holds only for `emu`."""
        boards = (member.connection for member in self.members)
        return [0 if board.transport.target.hardware else board.memory.spare_bytes for board in boards]

    def close(self) -> None:
        for member in self.members:
            member.connection.transport.close()

    def execute(
        self,
        last_stages: Sequence[StagePlan],
        check_open: Callable[[], None],
        paired: PairedPorts | None = None,
    ) -> dict[StagePlan, Result]:
        """Runs stages and all that feed them. Boards beyond the outermost are left alone."""
        forked = ForkedStages(with_writers(last_stages))
        stages = forked.stages
        ranks = range(min(stage.rank for stage in stages), max(stage.rank for stage in stages) + 1)
        units: dict[StagePlan, int] = {}
        images, waves = {}, {}
        for rank in ranks:
            here = [stage for stage in stages if stage.rank == rank]
            images[rank], waves[rank] = self._image(rank, here), _wave(here)
            units |= _units(here)
        outputs = [path for stage in stages for path in stage.request.outputs.values()]
        with OutputFileClaim([*outputs, *filter(None, waves.values())]), contextlib.ExitStack() as held:
            for rank in ranks:
                held.enter_context(self.members[rank].lock)
                check_open()
                if board := self.members[rank].board:
                    held.enter_context(board._set_aside())
                if waves[rank]:
                    held.callback(self.members[rank].connection.unload)
            self._build({rank: image for rank, image in images.items() if not waves[rank]})
            kernels = [stage for stage in stages if not stage.is_passive]
            for rank in ranks:
                runs = [(stage.request, units[stage]) for stage in kernels if stage.rank == rank]
                member = self.members[rank]
                member.loads += member.connection.ensure(images[rank], runs, wave=waves[rank])
            lockstep = lockstep_run(
                {rank: self.members[rank].connection for rank in ranks}, self.link, ProcessGroup(), paired
            )
            return forked.results(lockstep.run({stage: units[stage] for stage in stages}))

    def _image(self, rank: int, stages: Sequence[StagePlan]) -> Image:
        """Just what they need, so that their cycles do not depend on what the board did before."""
        kernels = tuple(stage.request.kernel for stage in stages if not isinstance(stage, CollectivePort))
        if len(kernels) > MAX_SLOTS:
            forks = ", with one for each output that has several readers" * any(
                isinstance(stage, ForkStage) for stage in stages
            )
            raise InputError(f"rank {rank} has {len(kernels)} kernels{forks}, and a board holds {MAX_SLOTS}")
        target = self.members[rank].connection.transport.target
        collective = self.collective if len(kernels) < len(stages) else None
        return Image(target, kernels if stages else (Kernel("loopback"),), edges=True, collective=collective)

    def _build(self, images: Mapping[int, Image]) -> None:
        """Side by side, those that the boards lack."""
        boards = ((self.members[rank].connection, image) for rank, image in images.items())
        builders = {image: board.transport for board, image in boards if board.image != image}
        if len(builders) > 1:
            pool = ThreadPoolExecutor(os.cpu_count())
            try:
                list(pool.map(lambda image: builders[image].build(image), builders))
            finally:
                pool.shutdown(wait=False, cancel_futures=True)


def check_links(kinds: set[str]) -> None:
    """Raises `InputError` unless all boards have one `kind_of_link`."""
    if len(kinds) > 1:
        raise InputError(f"these boards cannot be linked: they are {' and '.join(sorted(kinds))}")


def kind_of_link(transport: Transport) -> str:
    """Emulated neighbours run in lock step, so they also need the same clock."""
    target = transport.target
    where = f"emulated {target.name}" if transport.is_emulated else "real"
    if isinstance(transport, LeasedTransport):
        where += f" in lease {transport.lease}"
    return f"{where} at {target.hardware.port.edge_label}" if target.hardware else where


def _units(stages: Sequence[StagePlan]) -> dict[StagePlan, int]:
    kernels = [stage for stage in stages if not isinstance(stage, CollectivePort)]
    ports: dict[StagePlan, int] = {
        s: COLLECTIVE_UNIT + s.side for s in stages if isinstance(s, CollectivePort)
    }
    return {stage: slot for slot, stage in enumerate(kernels)} | ports


def _wave(stages: Sequence[StagePlan]) -> Path | None:
    paths = {stage.request.wave for stage in stages if stage.request.wave}
    if len(paths) > 1:
        raise InputError(f"the stages on rank {stages[0].rank} share one waveform. Give them the same name")
    return next(iter(paths), None)
