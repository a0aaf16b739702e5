"""`dfe.connect`: a daemon's boards, with the methods of a `Manager`."""

import contextlib
import functools
import math
import secrets
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, Unpack, cast, overload
from weakref import WeakSet

from dfe.board import Stream
from dfe.errors import Error, InputError
from dfe.fork_safety import reset_in_child
from dfe.graph import Graph, GraphResult
from dfe.manager.board_spec import NO_BOARD, BoardSpec
from dfe.manager.graphs.graph_work import GraphWork, prepare_graph
from dfe.manager.job import patience_s
from dfe.manager.job_options import claim_outputs, prepare_lease, prepare_order, seconds
from dfe.manager.work.chunks import KernelChunks
from dfe.manager.work.interface import JobRequest
from dfe.ring import Ring
from dfe.ring.chain import BoardChain, ChainMember
from dfe.ring.ring import BorrowedBoards, leased_stream
from dfe.runtime.connection import BoardConnection
from dfe.runtime.options import GraphOptions, JobOptions, StreamOptions
from dfe.runtime.preparation import KernelLike
from dfe.runtime.value_checks import whole
from dfe.schedule import Resources
from dfe.service.client.remote_job import RemoteJob, waits
from dfe.service.client.remote_lease import RemoteLease
from dfe.service.wire import parcel
from dfe.service.wire.job_parcels import amounts_of, pack_graph, pack_order
from dfe.service.wire.messages import BoardState, JobStatus, LeaseOrder, PoolStatus
from dfe.transport import NeighbourLink
from dfe.transport.relay.connection import DaemonConnection, MissingError, RequestStream, persisting
from dfe.transport.relay.credentials import DaemonCredentials
from dfe.transport.relay.relayed import open_relayed

_ABOUT_BOARDS = ("tags", "resources", "boards", "buffers")
"""The keywords that are checked against the pool, which its admin may have changed."""


def connect(url: str | None = None, token: str | None = None) -> "Client":
    """Connects to a daemon, and returns a client that has the methods of a `Manager`.

    Args:
        url: By default `DFE_SERVER`, or else the daemon that this user started.
        token: By default `DFE_TOKEN`, or else the one that this user's own daemon saved.
    """
    return Client(DaemonConnection(DaemonCredentials.find(url, token)))


class Client:
    """A connection to a daemon, with the methods of a `Manager`. From `dfe.connect`.

    Its clock is the wall's, from when it connected. Threads and forked processes may share it.
    """

    clock = "wall"

    def __init__(self, connection: DaemonConnection) -> None:
        self._connection = connection
        pool = PoolStatus(**connection.call("GET", "/pool"))
        self._zero, self._zero_s, self._max_bytes = pool.now, time.monotonic(), pool.most_upload_bytes
        self._specs = _specs_of(pool.boards)
        self._pending: dict[int, object] = {}
        """Jobs that are not known to have ended, each with its `output`."""
        self._rings: WeakSet[Ring] = WeakSet()
        self._is_closed = False
        reset_in_child(self, Client._disown)

    @property
    def now(self) -> float:
        """Seconds since this client connected."""
        return time.monotonic() - self._zero_s

    @property
    def reloads(self) -> int:
        """Since the daemon started, for all users."""
        return self._pool().reloads

    @property
    def boards(self) -> list[BoardState]:
        """The state of each of the daemon's boards."""
        return self._pool().boards

    # At run time `typing` would hold these, and so our kernels, which pyslang reports at exit as leaks.
    if TYPE_CHECKING:

        @overload
        def submit(self, graph: Graph, /, **options: Unpack[GraphOptions]) -> RemoteJob[GraphResult]: ...

        @overload
        def submit(
            self, kernel: KernelLike, /, *inputs: object, **options: Unpack[JobOptions]
        ) -> RemoteJob: ...

    def submit(self, kernel: KernelLike | Graph, /, *inputs: object, **options: Any) -> RemoteJob[Any]:
        """As `Manager.submit`. It returns once the daemon has the job on its disk."""
        self._check_open()
        if options.get("wave"):
            raise InputError("a daemon makes no waveform. Use dfe.run for one")
        given, key = cast(JobOptions, options), {"Idempotency-Key": secrets.token_hex(16)}
        if isinstance(kernel, Graph) or options.keys() & _ABOUT_BOARDS:
            self._specs = _specs_of(self.boards)
        if isinstance(kernel, Graph):
            order: JobRequest = prepare_graph(self._specs, None, kernel, inputs, options)
        else:
            order = prepare_order(self._specs, kernel, inputs, given, copy=False)
        work, name_of = cast(KernelChunks | GraphWork, order.work), self._connection.name_of

        def attempt() -> JobStatus:
            if isinstance(work, GraphWork):
                segments = pack_graph(order, work, functools.cache(name_of), max(order.at_s - self.now, 0))
            else:
                name = name_of(work.request.kernel)
                segments = pack_order(order, given, name, max(order.at_s - self.now, 0))
            if (size := parcel.size_of(segments)) > self._max_bytes:
                raise InputError(
                    f"the job has {size:,} bytes, and the daemon takes at most {self._max_bytes:,}. Split it"
                )
            line = self._connection.start(
                "POST", "/jobs", RequestStream(parcel.blocks_of(segments), size), key
            )
            with self._connection.finish(line) as response:
                return JobStatus.model_validate_json(response.read())

        with claim_outputs(work) as claim:
            status = persisting(lambda: self._connection.with_uploads(attempt))
            self._pending[status.id] = output = (
                None if isinstance(work, GraphWork) else work.request.outputs or None
            )
            job = self._job(status, output)
            if isinstance(work, KernelChunks) and work.request.expectation:
                job._expecting = replace(work.request, sources=())
            claim.keep_while(self, lambda client: client._will_write(status.id))
        if order.is_strict and status.error:
            job.result()
        return job

    def job(self, id: int) -> RemoteJob:
        """A job that was submitted earlier, by any of this user's programs."""
        return self._find(id)

    def lease(
        self,
        boards: int = 1,
        *,
        timeout: float | None = None,
        tags: str | Iterable[str] | None = None,
        resources: Mapping[str, float] | None = None,
    ) -> Ring:
        """As `Manager.lease`. It is renewed for as long as this program lives."""
        lease, members = self._lease(boards, timeout, tags, resources), list[ChainMember]()
        with contextlib.ExitStack() as closing:
            closing.callback(lease.close)
            for address in lease.addresses:
                transport = open_relayed(address, self._connection.credentials.token)
                closing.callback(transport.close)
                members.append(ChainMember(BoardConnection(str(transport.board), transport)))
            chain = BoardChain(members, NeighbourLink(), "float")
            self._rings.add(ring := Ring(BorrowedBoards(chain, closing.pop_all().close)))
        return ring

    def stream(
        self, kernel: KernelLike, /, *, wait: float | None = None, **options: Unpack[StreamOptions]
    ) -> Stream:
        """As `Manager.stream`."""
        return leased_stream(self.lease, kernel, wait, options)

    def wait(self, timeout: float | None = None, *, until: float | None = None) -> None:
        """Waits for the jobs that this client submitted, and writes their `output`; or `until` a time."""
        late = TimeoutError(f"the daemon still has unfinished jobs after {patience_s(timeout):g} s")
        if until is not None:
            left_s = seconds("until", until) - self.now
            time.sleep(max(min(left_s, patience_s(timeout)), 0))
            if left_s > patience_s(timeout):
                raise late
            return
        for wait_s in waits(timeout):
            end_s = time.monotonic() + wait_s
            for number in list(self._pending):
                if not self._collect(number, max(end_s - time.monotonic(), 0)):
                    break
            if not self._pending:
                return
        raise late

    def close(self) -> None:
        """Ends its leases. Its jobs go on."""
        self._is_closed = True
        for ring in list(self._rings):
            ring.close()
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        """As a manager does, it waits for its jobs, or after an exception cancels them."""
        try:
            if error_type is None:
                self.wait()
        finally:
            with contextlib.suppress(Error):
                for number in list(self._pending):
                    with contextlib.suppress(MissingError):
                        self._connection.call("POST", f"/jobs/{number}/cancel")
            self.close()

    def _disown(self) -> None:
        """A forked child neither waits for its parent's jobs, nor cancels them."""
        self._pending.clear()

    def _find(self, id: int, output: object = None) -> RemoteJob:
        path = f"/jobs/{whole('a job id', id, 0, 1 << 53)}"
        return self._job(JobStatus(**persisting(lambda: self._connection.call("GET", path))), output)

    def _job(self, status: JobStatus, output: object = None) -> RemoteJob:
        return RemoteJob(
            self._connection, status, self._zero, output, lambda: self._pending.pop(status.id, None)
        )

    def _will_write(self, number: int) -> bool:
        """Whether that job's output is still to come."""
        if self._is_closed or number not in self._pending:
            return False
        with contextlib.suppress(MissingError):
            return self.job(number).state not in ("failed", "cancelled")
        return False

    def _collect(self, number: int, wait_s: float) -> bool:
        with contextlib.suppress(MissingError):
            path = f"/jobs/{number}?wait={wait_s:.3f}"
            status = JobStatus(**persisting(lambda: self._connection.call("GET", path)))
            if status.state in ("queued", "running"):
                return False
            if status.state == "done" and (output := self._pending.get(number)):
                self._job(status, output).result()
        self._pending.pop(number, None)
        return True

    def _lease(
        self, boards: int, timeout: float | None, tags: object, resources: object, ttl_s: float = 30
    ) -> RemoteLease:
        self._check_open()
        patience_s(timeout)
        order = prepare_lease(_specs_of(self.boards), boards, tags, resources)
        needs = {"tags": sorted(order.tags), "resources": amounts_of(order)}
        wanted = LeaseOrder.model_validate(needs | {"boards": order.neighbours, "ttl": ttl_s})
        return RemoteLease(self._connection, wanted, timeout)

    def _pool(self) -> PoolStatus:
        return PoolStatus(**persisting(lambda: self._connection.call("GET", "/pool")))

    def _check_open(self) -> None:
        if self._is_closed:
            raise InputError("this connection is closed")


def _specs_of(boards: Iterable[BoardState]) -> list[BoardSpec]:
    specs = {board.id: _spec(board) for board in boards}
    return [specs.get(number, NO_BOARD) for number in range(max(specs) + 1)]


def _spec(board: BoardState) -> BoardSpec:
    resources = Resources(
        *(math.inf if n is None else n for n in map(board.resources.get, Resources._fields))
    )
    return BoardSpec(tags=frozenset(board.tags), resources=resources, east=board.east, switch=board.switch)
