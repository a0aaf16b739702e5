"""The `Communicator` that each rank holds."""

# Methods are spelled as in mpi4py.
# ruff: noqa: N802

import atexit
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self, Unpack, get_args

import numpy as np
from mpi4py import MPI

from dfe.cluster.mpi.buffers import blocks_of, output_of, packed, unpack
from dfe.cluster.mpi.calls import ANY, CollectiveCall, MessageCall, PostedMessage
from dfe.cluster.mpi.control import ControlChannel
from dfe.cluster.mpi.process_group import MpiProcessGroup
from dfe.cluster.mpi.progress_engine import PendingCall, ProgressEngine
from dfe.cluster.mpi.reductions import MpiReduction
from dfe.data.bits import Array
from dfe.errors import InputError
from dfe.fork_safety import OwningProcess
from dfe.image.image import Collective as Unit
from dfe.ring.rank_driver import RankDriver
from dfe.ring.stage import Stage, make_stage, plan_of
from dfe.runtime.options import RunOptions
from dfe.runtime.preparation import KernelLike, prepare_run
from dfe.runtime.result import Result
from dfe.runtime.value_checks import positive, whole

_MAX_TAG = (1 << 31) - 1

Blocks = tuple[list[Array], list[Array] | None]
"""Those that a rank sends, and those that it receives into, if any."""


class Communicator:
    """mpi4py's buffer methods, over a chain with a board for each rank. All ranks make it together.

    Args:
        comm: Gives the ranks, and carries lengths and errors. By default `MPI.COMM_WORLD`.
        boards: This rank's address, or a list with one for each rank, west to east. By default those in
            `DFE_BOARDS`, or else an emulated board each.
        collective: What the units can combine: `"float"` and integers, or `"int"` alone.
        timeout: Limits each transfer, in seconds of the boards' time.
    """

    def __init__(
        self,
        comm: MPI.Intracomm = MPI.COMM_WORLD,
        boards: str | Sequence[str] | None = None,
        *,
        target: str | None = None,
        collective: Unit = "float",
        timeout: float | None = None,
    ) -> None:
        if not isinstance(comm, MPI.Intracomm) or not comm:
            raise InputError("comm must be an intracommunicator of mpi4py, such as MPI.COMM_WORLD")
        self.rank, self.size = comm.rank, comm.size
        self.cycles = 0
        """The boards' cycles for this rank's latest call."""
        self.result: Result | None = None
        """That of the stage which fed this rank's latest call, if one did."""
        self._unit = collective
        control = ControlChannel(comm)
        with control.together():
            if MPI.Query_thread() < MPI.THREAD_MULTIPLE:
                raise InputError("MPI must allow threads. Leave mpi4py.rc.thread_level at 'multiple'")
            if collective not in get_args(Unit):
                raise InputError(f"collective must be 'float' or 'int', not {collective!r}")
            timeout_s = None if timeout is None else positive("timeout", timeout)
            process_group = MpiProcessGroup(control, boards, target)
            rank_driver = RankDriver(self.rank, process_group.transport, process_group, collective)
            rank_driver.load()
        self._progress = ProgressEngine(control, rank_driver, {"timeout": timeout_s})
        self._owner = OwningProcess("communicator")
        atexit.register(self._close_at_exit)
        # `MPI.Finalize` begins by deleting these attributes.
        self._key: int | None = MPI.Comm.Create_keyval(delete_fn=self._close_at_finalize)
        MPI.COMM_SELF.Set_attr(self._key, None)

    def Get_rank(self) -> int:
        """This rank's number, which is also its board's place from the west."""
        return self.rank

    def Get_size(self) -> int:
        """The number of ranks."""
        return self.size

    def run(self, kernel: KernelLike, /, *inputs: object, **options: Unpack[RunOptions]) -> Result:
        """Runs a kernel on this rank's board, as `dfe.run` does. The other ranks take no part."""
        self._owner.check()
        return self._progress.run_kernel(prepare_run(kernel, inputs, options, copy=False))._warned()

    def stage(self, kernel: KernelLike, /, *inputs: object, **options: Unpack[RunOptions]) -> Stage:
        """A kernel on this rank's board, to be the `sendbuf` of a collective. It needs a `count`."""
        if any(map(output_of, inputs)):
            raise InputError("a rank's board runs one kernel at a time, so give this stage arrays")
        return make_stage(self, self.rank, kernel, inputs, options).handle

    def Barrier(self) -> None:
        """Waits until every rank has called it."""
        self._reduce("Barrier", MPI.BOR, None, lambda: ([np.zeros(1, np.uint32)], None))

    def Bcast(self, buf: Any, root: int = 0) -> None:
        """Copies `buf` of rank `root` into `buf` of every other rank."""
        self._move(
            "Bcast", buf, lambda: (blocks_of(buf), None) if root == self.rank else ([], _room(buf)), root
        )

    def Scatter(self, sendbuf: Any, recvbuf: Any, root: int = 0) -> None:
        """Splits `sendbuf` of rank `root` evenly, and gives each rank its part in `recvbuf`."""
        self._scatter("Scatter", sendbuf, recvbuf, root)

    def Scatterv(self, sendbuf: Any, recvbuf: Any, root: int = 0) -> None:
        """As `Scatter`, with counts and displacements in `sendbuf`."""
        self._scatter("Scatterv", sendbuf, recvbuf, root)

    def Gather(self, sendbuf: Any, recvbuf: Any, root: int = 0) -> None:
        """Collects every rank's `sendbuf`, in order, in `recvbuf` of rank `root`."""
        self._gather("Gather", sendbuf, recvbuf, root)

    def Gatherv(self, sendbuf: Any, recvbuf: Any, root: int = 0) -> None:
        """As `Gather`, with counts and displacements in `recvbuf`."""
        self._gather("Gatherv", sendbuf, recvbuf, root)

    def Allgather(self, sendbuf: Any, recvbuf: Any) -> None:
        """Collects every rank's `sendbuf`, in order, in `recvbuf` of every rank."""
        self._gather("Allgather", sendbuf, recvbuf)

    def Allgatherv(self, sendbuf: Any, recvbuf: Any) -> None:
        """As `Allgather`, with counts and displacements in `recvbuf`."""
        self._gather("Allgatherv", sendbuf, recvbuf)

    def Alltoall(self, sendbuf: Any, recvbuf: Any) -> None:
        """Sends part j of rank i's `sendbuf` to part i of rank j's `recvbuf`."""
        self._alltoall("Alltoall", sendbuf, recvbuf)

    def Alltoallv(self, sendbuf: Any, recvbuf: Any) -> None:
        """As `Alltoall`, with counts and displacements in both buffers."""
        self._alltoall("Alltoallv", sendbuf, recvbuf)

    def Reduce(self, sendbuf: Any, recvbuf: Any, op: MPI.Op = MPI.SUM, root: int = 0) -> None:
        """Combines every rank's `sendbuf` by `op`, into `recvbuf` of rank `root`."""

        def blocks() -> Blocks:
            return _terms(sendbuf, recvbuf) if root == self.rank else (blocks_of(sendbuf), None)

        self._reduce("Reduce", op, sendbuf, blocks, root)

    def Allreduce(self, sendbuf: Any, recvbuf: Any, op: MPI.Op = MPI.SUM) -> None:
        """Combines every rank's `sendbuf` by `op`, into `recvbuf` of every rank."""
        self._reduce("Allreduce", op, sendbuf, lambda: _terms(sendbuf, recvbuf))

    def Scan(self, sendbuf: Any, recvbuf: Any, op: MPI.Op = MPI.SUM) -> None:
        """Combines `sendbuf` of this rank and all lower ones by `op`, into `recvbuf`."""
        self._reduce("Scan", op, sendbuf, lambda: _terms(sendbuf, recvbuf))

    def Reduce_scatter_block(self, sendbuf: Any, recvbuf: Any, op: MPI.Op = MPI.SUM) -> None:
        """Combines every rank's `sendbuf` by `op`, and gives each an equal part in `recvbuf`."""

        def blocks() -> Blocks:
            if _is_in_place(sendbuf):
                terms = blocks_of(recvbuf, self.size, is_written=True)
                return terms, terms[:1]
            return blocks_of(sendbuf, self.size), _room(recvbuf)

        self._reduce("Reduce_scatter_block", op, sendbuf, blocks)

    def Reduce_scatter(
        self, sendbuf: Any, recvbuf: Any, recvcounts: Sequence[int] | None = None, op: MPI.Op = MPI.SUM
    ) -> None:
        """As `Reduce_scatter_block`, with parts of the sizes in `recvcounts`.

        Without `recvcounts`, each rank gets as much as its `recvbuf` holds.
        """

        def blocks() -> Blocks:
            (terms,), (room,) = _terms(sendbuf, recvbuf)
            if recvcounts is None and _is_in_place(sendbuf):
                raise InputError("with MPI.IN_PLACE, give recvcounts")
            if recvcounts is None:
                return [terms], [room]
            parts = blocks_of([terms, list(recvcounts)], self.size, is_vector=True)
            return parts, [room[: len(parts[self.rank])]]

        self._reduce("Reduce_scatter", op, sendbuf, blocks)

    def Send(self, buf: Any, dest: int, tag: int = 0) -> None:
        """Sends `buf` with a `tag`, and returns once rank `dest` has received it."""
        self.Sendrecv(buf, dest, tag, source=MPI.PROC_NULL)

    Ssend = Send

    def Recv(
        self, buf: Any, source: int = MPI.ANY_SOURCE, tag: int = MPI.ANY_TAG, status: MPI.Status | None = None
    ) -> None:
        """Receives into `buf` a message from `source` with that `tag`, and describes it in `status`."""
        self.Sendrecv(None, MPI.PROC_NULL, 0, buf, source, tag, status)

    def Sendrecv(
        self,
        sendbuf: Any,
        dest: int,
        sendtag: int = 0,
        recvbuf: Any = None,
        source: int = MPI.ANY_SOURCE,
        recvtag: int = MPI.ANY_TAG,
        status: MPI.Status | None = None,
    ) -> None:
        """A `Send` of `sendbuf` and a `Recv` into `recvbuf`, at once."""
        send = recv = None
        sent: list[Array] = []
        room: list[Array] = []
        if dest != MPI.PROC_NULL:
            if output_of(sendbuf):
                raise InputError("a message is an array. Run the kernel first, with run()")
            peer, tag = self._rank("dest", dest), whole("a tag", sendtag, 0, _MAX_TAG)
            send, sent = self._post(peer, tag, lambda: blocks_of(sendbuf))
        if source != MPI.PROC_NULL:
            wanted_peer = ANY if source == MPI.ANY_SOURCE else self._rank("source", source)
            wanted_tag = ANY if recvtag == MPI.ANY_TAG else whole("a tag", recvtag, 0, _MAX_TAG)
            recv, room = self._post(wanted_peer, wanted_tag, lambda: _room(recvbuf))
        pending = self._complete(PendingCall(MessageCall(send, recv) if send or recv else None, packed(sent)))
        if message := pending.message:
            unpack(pending.received, [room[0].view(np.uint8)[: message.size]])
        if status is not None:
            status.Set_source(message.source if message else MPI.PROC_NULL)
            status.Set_tag(message.tag if message else MPI.ANY_TAG)
            status.Set_elements(MPI.BYTE, message.size if message else 0)

    def close(self) -> None:
        """Waits for all ranks to close, since their messages may pass this rank's board, and stops it."""
        self._close(None)

    Free = close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._close(None if isinstance(error, SystemExit) and not error.code else error)

    def _close(self, error: BaseException | None) -> None:
        if not self._owner.is_here:
            return
        atexit.unregister(self._close_at_exit)
        self._progress.close(None if error is None else repr(error))
        if (key := self._key) is not None:
            MPI.COMM_SELF.Delete_attr(key)
            MPI.Comm.Free_keyval(key)

    def _close_at_finalize(self, *_: object) -> None:
        self._key = None
        self.close()

    def _close_at_exit(self) -> None:
        self._close(getattr(sys, "last_value", None))

    def _scatter(self, name: str, sendbuf: Any, recvbuf: Any, root: int) -> None:
        def blocks() -> Blocks:
            if root != self.rank:
                return [], _room(recvbuf)
            parts = blocks_of(sendbuf, self.size, is_vector=name.endswith("v"))
            return parts, None if _is_in_place(recvbuf) else _room(recvbuf)

        self._move(name, sendbuf, blocks, root)

    def _gather(self, name: str, sendbuf: Any, recvbuf: Any, root: int | None = None) -> None:
        def blocks() -> Blocks:
            if root not in (self.rank, None):
                return blocks_of(sendbuf), None
            parts = blocks_of(recvbuf, self.size, is_vector=name.endswith("v"), is_written=True)
            return [parts[self.rank]] if _is_in_place(sendbuf) else blocks_of(sendbuf), parts

        self._move(name, sendbuf, blocks, root)

    def _alltoall(self, name: str, sendbuf: Any, recvbuf: Any) -> None:
        def blocks() -> Blocks:
            is_vector = name.endswith("v")
            parts = blocks_of(recvbuf, self.size, is_vector=is_vector, is_written=True)
            return parts if _is_in_place(sendbuf) else blocks_of(
                sendbuf, self.size, is_vector=is_vector
            ), parts

        self._move(name, sendbuf, blocks)

    def _move(
        self, name: str, sendbuf: object, blocks: Callable[[], Blocks], root: int | None = None
    ) -> None:
        """A mistake in the arguments is told to the other ranks in place of the call, and raised on all."""
        room = None
        try:
            terms = "" if root is None else f"root={self._rank('root', root)}"
            sent, room = blocks()
            takes = None if room is None else _sizes(room)
            pending = self._pending(
                CollectiveCall(name, root or 0, _sizes(sent), takes, None, terms), sendbuf, sent
            )
        except Exception as error:
            pending = PendingCall(CollectiveCall(name, problem=self._problem(name, error)))
        unpack(self._complete(pending).received, room or [])

    def _reduce(
        self, name: str, op: MPI.Op, sendbuf: object, blocks: Callable[[], Blocks], root: int | None = None
    ) -> None:
        try:
            rooted = "" if root is None else f", root={self._rank('root', root)}"
            sent, room = blocks()
            dtype = sent[0].dtype
            reduction = MpiReduction.of(op, dtype)
            if dtype.kind == "f" and self._unit != "float":
                raise InputError("these units have no float part. Leave out collective='int'")
            if room and room[0].dtype != dtype:
                raise InputError(f"sendbuf has {dtype} and recvbuf has {room[0].dtype}. Give them one dtype")
            if reduction.name.startswith("L") and output_of(sendbuf):
                raise InputError(f"a stage's words reach the unit as they are. Use MPI.B{reduction.name[1:]}")
            wide = [reduction.widened(block) for block in sent]
            terms = f"{sum(map(len, sent)):,} of {dtype}, {reduction.name}{rooted}"
            takes = None if room is None else (len(room[0]) * reduction.wide.itemsize,)
            call = CollectiveCall(name, root or 0, _sizes(wide), takes, reduction.operation, terms)
            pending = self._pending(call, sendbuf, wide)
        except Exception as error:
            pending = PendingCall(CollectiveCall(name, problem=self._problem(name, error)))
        received = self._complete(pending).received
        if room:
            room[0][:] = received.view(reduction.wide)

    def _pending(self, call: CollectiveCall, sendbuf: object, sent: Sequence[Array]) -> PendingCall:
        if not (sent and (output := output_of(sendbuf))):
            return PendingCall(call, packed(sent))
        plan_of(output.stage.handle, self)
        return PendingCall(replace(call, is_staged=True), output)

    def _post(
        self, peer: int | None, tag: int | None, blocks: Callable[[], list[Array]]
    ) -> tuple[PostedMessage, list[Array]]:
        try:
            (block,) = blocks()
        except Exception as error:
            return PostedMessage(peer, tag, 0, self._problem("a message", error)), []
        return PostedMessage(peer, tag, block.nbytes, None), [block]

    def _complete(self, pending: PendingCall) -> PendingCall:
        self._progress.complete(pending)
        self.cycles, self.result = pending.cycles, pending.result and pending.result._warned()
        return pending

    def _problem(self, name: str, error: Exception) -> str:
        return f"{name} on rank {self.rank}: {error}"

    def _rank(self, name: str, value: object) -> int:
        return whole(name, value, 0, self.size - 1)


def _is_in_place(spec: object) -> bool:
    return spec is MPI.IN_PLACE or spec is None


def _room(spec: object) -> list[Array]:
    return blocks_of(spec, is_written=True)


def _terms(sendbuf: object, recvbuf: object) -> tuple[list[Array], list[Array]]:
    room = _room(recvbuf)
    return room if _is_in_place(sendbuf) else blocks_of(sendbuf), room


def _sizes(blocks: Sequence[Array]) -> tuple[int, ...]:
    return tuple(block.nbytes for block in blocks)
