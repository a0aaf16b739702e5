"""The `Communicator` that each rank holds."""

# Methods are spelled as in mpi4py.
# ruff: noqa: N802

import atexit
import copy
import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, ParamSpec, Self, Unpack, get_args

import numpy as np
from mpi4py import MPI

from dfe.cluster.mpi import collectives
from dfe.cluster.mpi.buffers import blocks_of, output_of, packed, unpack
from dfe.cluster.mpi.calls import ANY, CollectiveCall, Group, MessageCall, PostedMessage
from dfe.cluster.mpi.collectives import Caller, Share
from dfe.cluster.mpi.control import ControlChannel
from dfe.cluster.mpi.objects import ObjectCollectives
from dfe.cluster.mpi.pending import PendingCall, pending_of
from dfe.cluster.mpi.process_group import MpiProcessGroup
from dfe.cluster.mpi.progress_engine import ProgressEngine
from dfe.cluster.mpi.request import Request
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

P = ParamSpec("P")

_MAX_INT = (1 << 31) - 1


def _methods(
    share_of: Callable[Concatenate[Caller, P], Share],
) -> tuple[Callable[Concatenate["Communicator", P], None], Callable[Concatenate["Communicator", P], Request]]:
    """The blocking and the nonblocking method of a collective, with the signature of its function."""
    name, started_name = share_of.__name__.capitalize(), f"I{share_of.__name__}"

    @functools.wraps(share_of)
    def blocking(self: "Communicator", /, *args: P.args, **kwargs: P.kwargs) -> None:
        self._collective(name, lambda: self._pending(name, share_of(self, *args, **kwargs)))

    @functools.wraps(share_of)
    def nonblocking(self: "Communicator", /, *args: P.args, **kwargs: P.kwargs) -> Request:
        pending = self._made(
            started_name, lambda: self._pending(started_name, share_of(self, *args, **kwargs))
        )
        return Request._start(pending, self._progress)

    nonblocking.__doc__ = f"Starts `{name}`, and returns its `Request` at once."
    methods: list[tuple[Any, str, object]] = [(blocking, name, None), (nonblocking, started_name, Request)]
    for method, own_name, returned in methods:
        method.__name__, method.__qualname__ = own_name, f"Communicator.{own_name}"
        method.__signature__ = inspect.signature(share_of).replace(return_annotation=returned)
    return blocking, nonblocking


class Communicator(ObjectCollectives):
    """mpi4py's methods, over a chain with a board for each rank. All ranks make it together.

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
        self._group = Group(tuple(range(self.size)))
        self._opener = self
        """The communicator that opened the boards. Those that are split from it share its engine."""
        self._is_freed = False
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
        """This rank's number. Before any `Split`, that is its board's place from the west."""
        return self.rank

    def Get_size(self) -> int:
        """The number of ranks."""
        return self.size

    def run(self, kernel: KernelLike, /, *inputs: object, **options: Unpack[RunOptions]) -> Result:
        """Runs a kernel on this rank's board, as `dfe.run` does. The other ranks take no part."""
        self._check_usable()
        return self._progress.run_kernel(prepare_run(kernel, inputs, options, copy=False))._warned()

    def stage(self, kernel: KernelLike, /, *inputs: object, **options: Unpack[RunOptions]) -> Stage:
        """A kernel on this rank's board, to be the `sendbuf` of a collective. It needs a `count`."""
        if any(map(output_of, inputs)):
            raise InputError(
                "a rank's board runs one kernel at a time, so a stage's inputs must be arrays, "
                "not other stages"
            )
        return make_stage(self._opener, self._opener.rank, kernel, inputs, options).handle

    Barrier, Ibarrier = _methods(collectives.barrier)
    Bcast, Ibcast = _methods(collectives.bcast)
    Scatter, Iscatter = _methods(collectives.scatter)
    Scatterv, Iscatterv = _methods(collectives.scatterv)
    Gather, Igather = _methods(collectives.gather)
    Gatherv, Igatherv = _methods(collectives.gatherv)
    Allgather, Iallgather = _methods(collectives.allgather)
    Allgatherv, Iallgatherv = _methods(collectives.allgatherv)
    Alltoall, Ialltoall = _methods(collectives.alltoall)
    Alltoallv, Ialltoallv = _methods(collectives.alltoallv)
    Reduce, Ireduce = _methods(collectives.reduce)
    Allreduce, Iallreduce = _methods(collectives.allreduce)
    Scan, Iscan = _methods(collectives.scan)
    Exscan, Iexscan = _methods(collectives.exscan)
    Reduce_scatter_block, Ireduce_scatter_block = _methods(collectives.reduce_scatter_block)
    Reduce_scatter, Ireduce_scatter = _methods(collectives.reduce_scatter)
    barrier = Barrier

    def Split(self, color: int = 0, key: int = 0) -> Any:
        """A `Communicator` of the ranks with this `color`, in the order of `key` and then of rank.

        It uses the same boards. For `MPI.UNDEFINED`, the result is `MPI.COMM_NULL`.
        """

        def make() -> PendingCall:
            # Adding 0 makes a number of a condition such as `rank > 0`.
            own = MPI.UNDEFINED if color == MPI.UNDEFINED else whole("color", color + 0, 0, _MAX_INT)
            labels = (own, whole("key", key + 0, -_MAX_INT - 1, _MAX_INT))
            return PendingCall(CollectiveCall("Split", self._group, labels=labels))

        pending = self._collective("Split", make)
        if color == MPI.UNDEFINED:
            return MPI.COMM_NULL
        keys = {rank: call.labels[1] for rank, call in enumerate(pending.peers) if call.labels[0] == color}
        ranks = sorted(keys, key=keys.__getitem__)
        part = copy.copy(self)
        part.rank, part.size = ranks.index(self.rank), len(ranks)
        part._group = Group(tuple(self._group.members[rank] for rank in ranks), pending.serial)
        return part

    def Dup(self) -> Any:
        """A `Communicator` of the same ranks and boards, whose calls do not match those of this one."""
        return self.Split(0, self.rank)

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
        self._check_usable()
        send = recv = None
        sent: list[Array] = []
        room: list[Array] = []
        if dest != MPI.PROC_NULL:
            if output_of(sendbuf):
                raise InputError("a message must be an array, not a stage. Run the kernel first, with run()")
            peer, tag = self._place("dest", dest), whole("a tag", sendtag, 0, _MAX_INT)
            send, sent = self._post(peer, tag, lambda: blocks_of(sendbuf))
        if source != MPI.PROC_NULL:
            wanted_peer = ANY if source == MPI.ANY_SOURCE else self._place("source", source)
            wanted_tag = ANY if recvtag == MPI.ANY_TAG else whole("a tag", recvtag, 0, _MAX_INT)
            recv, room = self._post(wanted_peer, wanted_tag, lambda: blocks_of(recvbuf, is_written=True))
        call = MessageCall(self._group, send, recv) if send or recv else None
        pending = self._complete(PendingCall(call, packed(sent)))
        if message := pending.message:
            unpack(pending.received, [room[0].view(np.uint8)[: message.size]])
        if status is not None:
            status.Set_source(self._group.members.index(message.source) if message else MPI.PROC_NULL)
            status.Set_tag(message.tag if message else MPI.ANY_TAG)
            status.Set_elements(MPI.BYTE, message.size if message else 0)

    def close(self) -> None:
        """Waits for all ranks to close, since their messages may pass this rank's board, and stops it.

        A communicator from `Split` or `Dup` only frees itself, and waits for nothing.
        """
        self._close(None)

    Free = close

    def __bool__(self) -> bool:
        """False once it is freed, as in mpi4py."""
        return not self._is_freed

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._close(None if isinstance(error, SystemExit) and not error.code else error)

    def _close(self, error: BaseException | None) -> None:
        self._is_freed = True
        if self is not self._opener or not self._owner.is_here:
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

    def _check_usable(self) -> None:
        self._owner.check()
        self._progress.check_open()
        if self._is_freed:
            raise InputError("this communicator is closed")

    def _collective(self, name: str, make: Callable[[], PendingCall]) -> PendingCall:
        return self._complete(self._made(name, make))

    def _made(self, name: str, make: Callable[[], PendingCall]) -> PendingCall:
        """A mistake in the arguments is told to the other ranks in place of the call, and raised on all."""
        self._check_usable()
        try:
            return make()
        except Exception as error:
            return PendingCall(CollectiveCall(name, self._group, problem=self._problem(name, error)))

    def _pending(self, name: str, share: Share) -> PendingCall:
        if share.sent and (output := output_of(share.sendbuf)):
            plan_of(output.stage.handle, self._opener)
        return pending_of(name, self._group, self.rank, share, self._unit == "float")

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
        return f"{name} on rank {self._opener.rank}: {error}"

    def _place(self, name: str, rank: object) -> int:
        return self._group.members[whole(name, rank, 0, self.size - 1)]
