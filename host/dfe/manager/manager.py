"""The `Manager` that users hold."""

import atexit
import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack, cast, overload

from dfe.board import Stream
from dfe.errors import InputError, unknown_name
from dfe.graph import Graph, GraphResult
from dfe.manager.board_spec import MAX_BOARDS
from dfe.manager.core.clock import CLOCKS
from dfe.manager.core.hub_bandwidth import hub_models
from dfe.manager.core.job_store import JobStore
from dfe.manager.graphs.context import DEFAULT_CPUS
from dfe.manager.graphs.executor import BoardTaskExecutor
from dfe.manager.graphs.graph_work import prepare_graph
from dfe.manager.graphs.scheduler import GraphScheduler
from dfe.manager.job import Job, LocalJob, patience_s
from dfe.manager.job_options import claim_outputs, prepare_lease, prepare_order, seconds
from dfe.manager.policies import find_policy
from dfe.manager.pool import Boards, board_specs
from dfe.manager.work.board_worker import BoardWorker
from dfe.manager.work.interface import JobRequest
from dfe.manager.work.lease import lease
from dfe.ring import Ring
from dfe.ring.ring import leased_stream
from dfe.runtime.options import GraphOptions, JobOptions, StreamOptions
from dfe.runtime.preparation import KernelLike
from dfe.runtime.value_checks import whole
from dfe.schedule import Policy
from dfe.transport import granted_boards, open_transport


class Manager:
    """Divides a pool of boards among concurrent jobs. Threads may share it.

    Args:
        boards: A number of emulated boards, a list of addresses, or the path of a `lab.toml`. By default
            those that a lease or a batch job has given this program, or else 4.
        policy: A name, an object, or an import path such as `module:Class`.
        clock: `"virtual"`, which passes only while a caller waits, or `"wall"`. By default it is virtual
            when every board is emulated.
        cpus: How many tasks of graphs may run on the host at once.
    """

    def __init__(
        self,
        boards: Boards | None = None,
        *,
        policy: str | Policy | type[Policy] = "goal",
        clock: str | None = None,
        cpus: int = DEFAULT_CPUS,
    ) -> None:
        self._cpus = whole("cpus", cpus, 0, MAX_BOARDS)
        self._specs = board_specs((granted_boards() or 4) if boards is None else boards)
        self._writers: list[Job[Any]] = []
        """Jobs that write files. Nobody need take their results, so `__exit__` issues their warnings."""
        transports = [open_transport(spec.address, spec.target) for spec in self._specs]
        if clock is None:
            is_emulated = all(transport.is_emulated for transport in transports)
            clock = "virtual" if is_emulated else "wall"
        if str(clock) not in CLOCKS:
            raise InputError(unknown_name("clock", str(clock), CLOCKS))
        if clock == "virtual" and not all(transport.is_emulated for transport in transports):
            raise InputError("real boards need the wall clock. Leave out clock")
        hubs = hub_models(self._specs)
        self._workers = workers = [
            BoardWorker(str(number), transports[number], spec, hubs[number] if clock == "virtual" else None)
            for number, spec in enumerate(self._specs)
        ]
        self._loop = GraphScheduler(
            workers,
            find_policy(policy),
            CLOCKS[clock](),
            JobStore(),
            self._cpus,
            lambda costs, _: BoardTaskExecutor(costs, workers),
        )
        if clock == "wall":
            # Its threads may be in a build, whose tools and drafts would outlive the program.
            atexit.register(self.close)

    @property
    def clock(self) -> str:
        """`"virtual"` or `"wall"`."""
        return self._loop.clock.name

    @property
    def now(self) -> float:
        """Seconds on that clock since the manager was made."""
        return self._loop.clock.now_s

    @property
    def reloads(self) -> int:
        """How many times a board has been loaded."""
        return self._loop.reloads

    # At run time `typing` would hold these, and so our kernels, which pyslang reports at exit as leaks.
    if TYPE_CHECKING:

        @overload
        def submit(self, graph: Graph, /, **options: Unpack[GraphOptions]) -> Job[GraphResult]: ...

        @overload
        def submit(self, kernel: KernelLike, /, *inputs: object, **options: Unpack[JobOptions]) -> Job: ...

    def submit(self, kernel: KernelLike | Graph, /, *inputs: object, **options: Any) -> Job[Any]:
        """Checks a job, copies its inputs and returns at once. It takes the keywords of `run`, and these.

        A graph takes `deadline`, `tags`, `resources`, `at` and `name`, and a `policy` for its tasks.

        Args:
            chunk: Cut the first axis (or `count`, without inputs) into runs of this length.
            overlap: Give each chunk this many elements from before it, and drop their outputs. A pair
                `(before, after)` reaches both ways.
            deadline: A goal, in seconds from arrival.
            throughput: A goal, in elements of the first axis a second.
            strict: Refuse the job, here or once its speed is known, if its goal cannot be promised.
            tags: Use only boards that have all of these.
            resources: Use only boards with so many `luts`, kbit of `ram`, `multipliers`, `slots` and
                bytes of `memory`.
            boards: Run on just this many neighbouring boards at once.
            at: Arrive at this time on the manager's clock, if that is later than now.
            name: For histories and reports. By default the kernel's.
        """
        if isinstance(kernel, Graph):
            order: JobRequest = prepare_graph(self._specs, self._cpus, kernel, inputs, options, is_local=True)
        else:
            order = prepare_order(self._specs, kernel, inputs, cast(JobOptions, options))
        with _submitting(self, [order]) as (job,):
            if order.is_strict and job.error:
                raise job.error
            if options.get("output"):
                self._writers = [one for one in self._writers if one.warnings or not one._record.is_over]
                self._writers.append(job)
        return job

    def lease(
        self,
        boards: int = 1,
        *,
        timeout: float | None = None,
        tags: str | Iterable[str] | None = None,
        resources: Mapping[str, float] | None = None,
    ) -> Ring:
        """Waits for so many neighbours, and lends them until the ring is closed. No promise is broken for it.

        Args:
            boards: How many neighbouring boards.
            timeout: How long to wait, in wall seconds, before a `TimeoutError`.
            tags: Take only boards that have all of these.
            resources: Take only boards with so many `luts`, kbit of `ram`, `multipliers` and `slots`.
        """
        order = prepare_lease(self._specs, boards, tags, resources)
        return lease(self._loop, self._workers, order, patience_s(timeout))

    def stream(
        self, kernel: KernelLike, /, *, wait: float | None = None, **options: Unpack[StreamOptions]
    ) -> Stream:
        """As `Board.stream`, on a board that is leased until the stream is closed.

        Args:
            kernel: As for `dfe.run`.
            wait: How long to wait for a board, in wall seconds, before a `TimeoutError`.
            options: The keywords of `run`, and the `tags` and `resources` of `lease`.
        """
        return leased_stream(self.lease, kernel, wait, options)

    def wait(self, timeout: float | None = None, *, until: float | None = None) -> None:
        """Waits for every job to end, well or not, or else `until` a time on the manager's clock.

        Args:
            timeout: How long to wait, in wall seconds. After a `TimeoutError` the jobs go on.
            until: The time to wait for, in place of the jobs.
        """
        if until is None:
            has_ended = self._loop.wait_for(None, patience_s(timeout))
        else:
            has_ended = self._loop.advance(seconds("until", until), patience_s(timeout))
        self._loop.delete_partial_files()
        if not has_ended:
            raise TimeoutError(f"the manager still has unfinished jobs after {timeout:g} s")

    def close(self) -> None:
        """Cancels the jobs that have not ended, and stops the boards."""
        self._loop.close()
        atexit.unregister(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        try:
            if error_type is None and self._loop.clock.owner.is_here:
                self.wait()
                for job in self._writers:
                    if job.warnings:
                        job.result()
        finally:
            self.close()


def submit_checked(manager: Manager, orders: Sequence[JobRequest]) -> list[Job]:
    """Submits jobs that are already checked, as one step."""
    with _submitting(manager, orders) as jobs:
        return jobs


@contextlib.contextmanager
def _submitting(manager: Manager, orders: Sequence[JobRequest]) -> Iterator[list[Job]]:
    """Submits jobs. Their files are claimed first, and then the scheduler is paused until the block ends."""
    for order in orders:
        if refusal := manager._loop.refusal(order):
            raise refusal
    with contextlib.ExitStack() as held:
        claims = [held.enter_context(claim_outputs(order.work)) for order in orders]
        held.enter_context(manager._loop.clock.paused())
        records = manager._loop.submit(orders)
        for claim, record in zip(claims, records, strict=True):
            claim.keep_while(record, lambda record: not record.is_over)
        yield [LocalJob(manager._loop, record) for record in records]
