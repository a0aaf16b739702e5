"""The dispatch of chunks to the boards that their jobs are granted."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from dfe.errors import BoardError, CrashError, Error, RunError
from dfe.manager.board_spec import longest_chain
from dfe.manager.core.clock import TICK_S, EventClock
from dfe.manager.core.image_builds import ImageBuildQueue
from dfe.manager.core.job_store import ReloadInterval, State
from dfe.manager.core.job_table import JobTable
from dfe.manager.core.live_state import LiveBoard, LiveJob, LiveLease, RunningChunk
from dfe.manager.core.recovery import BoardRecovery
from dfe.manager.work.interface import ChunkedWork, ChunkWorker
from dfe.schedule.planning.adjacency import runs

MAX_LOSSES = 3
"""A chunk in which this many sound boards fail is taken to be the cause, before it costs the whole pool."""
MIN_TIMED_BYTES = 1 << 16
"""A smaller upload is mostly latency, and says little of larger ones."""


class ChunkDispatcher:
    """Loads boards and gives them chunks, as the grants say, and handles each outcome."""

    def __init__(
        self,
        workers: Sequence[ChunkWorker[Any]],
        clock: EventClock,
        table: JobTable,
        builds: ImageBuildQueue,
        on_news: Callable[[], None],
        on_first_speed: Callable[[], None],
        *,
        is_long_running: bool,
    ) -> None:
        self.boards = [LiveBoard(number, worker) for number, worker in enumerate(workers)]
        self.reloads = 0
        self.is_closed = False
        self._clock = clock
        self._table = table
        self._builds = builds
        self._on_news = on_news
        self._on_first_speed = on_first_speed
        self._recovery = BoardRecovery(clock, on_news, is_long_running=is_long_running)
        self._last_failure = ""

    def begin(self, board: LiveBoard) -> None:
        """Starts a chunk for each job of the grant that has none on this board, after a load if need be."""
        if board.loading or self.is_closed:
            return
        running = board.running
        wanting = [job for job in board.grant if job not in running and _can_begin(job, board)]
        if lease := next((job for job in wanting if isinstance(job, LiveLease)), None):
            with self._table.guard(lease.record):
                self._lend(lease)
        elif wanting:
            slots = Counter(board.kernels)
            if Counter(job.kernel for job in board.grant if job in running or job in wanting) - slots:
                if not running:
                    self._load(board, wanting)
                    return
            else:
                slots.subtract(job.kernel for job in running)
                for job in wanting:
                    slots[job.kernel] -= 1
                    if slots[job.kernel] >= 0:
                        self._reserve(job)
                        self._hand(board, job, is_fresh=False)
        if board.chunks and not board.steps:
            board.steps = board.worker.run(board.chunks)
            self._clock.start(board.steps, partial(self._ran, board), board.id)
        elif not board.chunks:
            board.last = None

    def clear(self, board: LiveBoard) -> None:
        """Drops the chunks of jobs that the board is not granted to."""
        self._forgo(board)
        self._drop(board, [chunk for chunk in board.chunks if chunk.job not in board.grant])

    def end(self, job: LiveJob, state: State, error: Exception | None = None) -> None:
        self._table.end(job, state, error)
        for board in self.boards if job.running else ():
            self._drop(board, [chunk for chunk in board.chunks if chunk.job is job])

    def take_back(self, board: LiveBoard, time_s: float) -> None:
        """From a lease."""
        board.lease = None
        self._table.store.note_board(board)
        self._clock.call_at(time_s, partial(self._put_back, board))

    def drain(self, board: LiveBoard, is_drained: bool) -> None:
        board.is_drained = is_drained
        if is_drained:
            self.take_away(board, f"board {board.label} is drained")
        self._on_news()

    def take_away(self, board: LiveBoard, reason: str) -> None:
        """From the jobs that it is granted to. Their chunks in hand go on."""
        for job in board.grant:
            self._revoke(board, job, reason)
        self._forgo(board)

    def fail_unservable(self, jobs: Iterable[LiveJob]) -> None:
        specs = {board.id: board.worker.spec for board in self.boards if not board.is_retired}
        for job in jobs if len(specs) < len(self.boards) else ():
            order = job.record.order
            if longest_chain(specs, order.tags, order.needs) < order.min_boards:
                error = BoardError(
                    f"no board is left that can run this job. Most recently, {self._last_failure}"
                )
                self.end(job, "failed", error)

    def _forgo(self, board: LiveBoard) -> None:
        """Gives up the chunks that a load has reserved, of jobs that the board is not granted to."""
        for job in [job for job in board.loading_for if job not in board.grant]:
            board.loading_for.remove(job)
            job.drops += 1
            self._release(job)
            self._table.requeue_if_idle(job)
            self._on_news()

    def _lend(self, lease: LiveLease) -> None:
        if any(board.loading for board in lease.boards.values()):
            return
        record, (chain,) = lease.record, runs(board.view() for board in lease.boards.values())
        self._table.store.start(record, self._clock.now_s)
        for index, view in enumerate(chain):
            self._table.store.keep(record, index, view.id, view.id, 0.0)
        for view in chain:
            board = self.boards[view.id]
            board.lease, board.is_lent, board.last = lease, True, None
            board.data_of = {}
            board.worker.hand_to(record.order.user)
            self._table.store.note_board(board)
            for guest in (job for job in board.grant if job is not lease):
                self._revoke(board, guest, "its board was leased")
        self.end(lease, "done")

    def _drop(self, board: LiveBoard, chunks: Sequence[RunningChunk]) -> None:
        for chunk in chunks:
            chunk.is_wanted = False
        if chunks and board.steps:
            self._clock.interrupt(board.steps, is_unwanted=not any(chunk.is_wanted for chunk in board.chunks))

    def _reserve(self, job: LiveJob) -> None:
        job.running += 1
        self._table.touch(job)

    def _release(self, job: LiveJob) -> None:
        job.running -= 1
        self._table.touch(job)

    def _load(self, board: LiveBoard, jobs: list[LiveJob]) -> None:
        """A load reserves a chunk of each job, so that no policy can make a board reload and do no work."""
        if len(jobs) > 1 and not self._builds.can_load(board.kind, jobs):
            for guest in jobs[1:]:
                self._revoke(board, guest, "the image that it would share is not built")
            jobs = jobs[:1]
        now_s, works = self._clock.now_s, in_slot_order(jobs)
        self.reloads += 1
        board.worker.hand_to(jobs[0].record.order.user)
        board.loading_for, board.loading = jobs, tuple(work.kernel for work in works)
        board.slots, board.data_of = len(jobs), {}
        board.last, board.since_s, board.loaded_s = jobs[0], now_s, now_s + board.worker.spec.reload_s
        for job in jobs:
            self._reserve(job)
        self._table.store.note_board(board)
        self._clock.start(
            board.worker.load(works), partial(self._loaded, board, tuple(jobs), now_s), board.id
        )

    def _loaded(self, board: LiveBoard, sharers: Sequence[LiveJob], began_s: float, outcome: object) -> None:
        reload = ReloadInterval(began_s, board.id, self._clock.now_s)
        for job in sharers:
            self._table.tell(job, reload)
        jobs, is_shared = board.loading_for, board.slots > 1
        board.loading_for, board.loading = [], ()
        for job in jobs:
            if isinstance(outcome, Exception) or job.record.is_over or self.is_closed:
                self._release(job)
            else:
                self._hand(board, job, is_fresh=True)
        was_probed, board.is_probed = board.is_probed, False
        if isinstance(outcome, BoardError):
            self._take_out(board, outcome)
            for job in jobs if was_probed else ():
                job.bad_loads += not is_shared
                job.is_suspect |= is_shared
                if job.bad_loads == MAX_LOSSES:
                    message = f"a healthy board failed {MAX_LOSSES} times to load its kernel: {outcome}"
                    self.end(job, "failed", BoardError(message))
        elif isinstance(outcome, Exception):
            for job in jobs:
                self._blame(board, job, outcome, is_shared=is_shared)
        elif self._clock.name != "virtual":
            # Boards that were never loaded learn too, or they would seem too dear ever to be.
            spec = board.worker.spec
            for worker in (other.worker for other in self.boards):
                if (worker.spec.address, worker.spec.target) == (spec.address, spec.target):
                    worker.learn_reload(reload.end - began_s)
        self._go_on(board)

    def _hand(self, board: LiveBoard, job: LiveJob, *, is_fresh: bool) -> None:
        record, now_s = job.record, self._clock.now_s
        if record.state == "queued":
            with self._table.guard(record):
                self._table.store.start(record, now_s)
        if record.is_over:
            return
        if not board.chunks and board.last is not job:
            board.last, board.since_s = job, now_s
        work, confirm = record.order.work, partial(self._confirm, job)
        chunk = RunningChunk(work, job.take(), confirm=confirm, job=job, began_s=now_s, is_fresh=is_fresh)
        chunk.upload_s = board.upload_s(job)
        board.chunks.append(chunk)
        self._table.store.note_board(board)
        for chunk in board.chunks:
            chunk.had_company |= len(board.chunks) > 1
        if board.steps:
            self._clock.interrupt(board.steps)

    def _ran(self, board: LiveBoard, ended: list[RunningChunk] | Exception) -> None:
        board.steps = None
        if isinstance(ended, Exception):
            for chunk in board.chunks:
                chunk.outcome = ended
            ended = list(board.chunks)
        self._note_data(board, ended)
        failure = None
        unmeasured = [chunk.job for chunk in ended if chunk.job.record.order.goal and not chunk.job.speeds]
        for chunk in ended:
            board.chunks.remove(chunk)
            self._release(chunk.job)
            if isinstance(chunk.outcome, BoardError):
                failure = chunk.outcome
            if not chunk.job.record.is_over and not self.is_closed:
                with self._table.guard(chunk.job.record):
                    self._collect(board, chunk)
                self._table.requeue_if_idle(chunk.job)
        if failure:
            self._take_out(board, failure)
        if any(job.speeds and not job.record.is_over for job in unmeasured):
            self._on_first_speed()
        self._go_on(board)

    def _note_data(self, board: LiveBoard, ended: Iterable[RunningChunk]) -> None:
        works = {**board.data_of, **{one.job.record.id: one.work for one in ended if one.work.data_bytes}}
        board.data_of = {
            number: work
            for number, work in works.items()
            if number in self._table.jobs and board.worker.has_data(work)
        }

    def _collect(self, board: LiveBoard, chunk: RunningChunk) -> None:
        job, index, outcome = chunk.job, chunk.index, chunk.outcome
        if not chunk.is_wanted:
            job.give_back(index)
            job.drops += 1
            own_s = self._clock.now_s - chunk.began_s - chunk.waited_s - chunk.upload_s + TICK_S
            job.dropped_after_s = max(job.dropped_after_s, own_s)
            self._on_news()
        elif isinstance(outcome, BoardError):
            job.give_back(index)
            job.losses[index] += chunk.is_fresh and not chunk.had_company
            job.is_suspect |= chunk.had_company
            if job.losses[index] == MAX_LOSSES:
                message = f"a board failed {MAX_LOSSES} times in chunk {index}: {outcome}"
                self.end(job, "failed", BoardError(message))
        elif isinstance(outcome, Exception):
            job.give_back(index)
            if isinstance(outcome, RunError) and chunk.work.chunks > 1:
                outcome = type(outcome)(f"chunk {index}: {outcome}")
            # Even an idle slot's kernel can stop the simulation.
            could_be_another = isinstance(outcome, CrashError) and board.slots > 1
            self._blame(board, job, outcome, is_shared=could_be_another)
        else:
            self._keep(board, chunk)

    def _keep(self, board: LiveBoard, chunk: RunningChunk) -> None:
        job, work, time_s = chunk.job, chunk.work, self._clock.now_s - chunk.began_s
        board.failures = job.bad_loads = job.drops = 0
        job.dropped_after_s = 0.0
        try:
            if job.record.chunks_done + 1 == work.chunks:
                self._confirm(job)
            self._table.store.keep(job.record, chunk.index, chunk.outcome, board.id, time_s)
        except (Error, OSError) as error:
            self.end(job, "failed", error)
            return
        own_s = (time_s - chunk.waited_s) * (1 - chunk.upload_share)
        if chunk.upload_bytes >= MIN_TIMED_BYTES:
            self._learn_upload(board, (time_s - chunk.waited_s - own_s) / chunk.upload_bytes)
        if own_s > 0 and not chunk.had_company and work.size_of(chunk.index) == work.size_of(0):
            self._table.measure(job, board.kind, own_s, chunk.link_bytes - chunk.upload_bytes)
        if job.record.chunks_done == work.chunks:
            self.end(job, "done")

    def _learn_upload(self, board: LiveBoard, byte_s: float) -> None:
        """Promises count on the figure, so it rises at once and falls slowly."""
        learned_s = max(byte_s, (3 * board.measured_byte_s + byte_s) / 4)
        for other in self.boards:
            if other.kind == board.kind:
                other.measured_byte_s = learned_s

    def _confirm(self, job: LiveJob) -> None:
        """Judges a strict job whose last chunk has ended before any verdict. Any thread may call it."""
        record = job.record
        if not record.order.is_strict or record.was_promised:
            return
        with self._clock.paused():
            if record.is_over:
                raise RunError(f"job {record.order.name!r} has ended")
            if record.was_promised:
                return
            if (late_s := self._clock.now_s - job.due_s) > 0:
                raise RunError(
                    f"job {record.order.name!r} is strict, and was not promised; it ended {late_s:.3g} s late"
                )
            self._table.store.promise(record, True, None, "promised: it has ended in time")
            self._table.note(job, record.verdict)

    def _blame(self, board: LiveBoard, job: LiveJob, error: Exception, *, is_shared: bool) -> None:
        if not is_shared:
            self.end(job, "failed", error)
        elif not job.record.is_over:
            job.is_suspect = True
            self._revoke(
                board, job, "an image that it shared with other jobs has failed, so it will run alone"
            )

    def _go_on(self, board: LiveBoard) -> None:
        """A board has ended something, well or not, and turns to whatever is next."""
        self._table.store.note_board(board)
        if self.is_closed:
            for job in list(self._table.jobs.values()):
                self.end(job, "cancelled")
            return
        gang = board.grant[0] if board.grant and board.grant[0].record.order.neighbours else None
        for member in list(gang.boards.values()) if gang else [board]:
            self.begin(member)
        for job in board.grant:
            if job not in board.running and not job.chunks_left and job is not gang:
                self._revoke(board, job, "all of its work has started, so it needs no more boards")
        if not board.running:
            self._on_news()

    def _revoke(self, board: LiveBoard, job: LiveJob, reason: str) -> None:
        if job in board.grant:
            self._table.regrant(board, (other for other in board.grant if other is not job))
            self._table.note(job, reason)
            self._table.requeue_if_idle(job)
        self._on_news()

    def _take_out(self, board: LiveBoard, error: BoardError) -> None:
        if self.is_closed or board.failure or board.is_lent:
            return
        self._last_failure = f"board {board.label} failed: {error}"
        for job in board.grant:
            self._revoke(board, job, self._last_failure)
        self.clear(board)
        self._recovery.rest(board, error)
        if board.is_retired:
            self.fail_unservable(list(self._table.jobs.values()))

    def _put_back(self, board: LiveBoard) -> None:
        board.is_lent = False
        self._on_news()


def in_slot_order(jobs: Iterable[LiveJob]) -> list[ChunkedWork]:
    """The jobs' work by slot. It is sorted, so that the same kernels always make the same image."""
    return sorted((job.record.order.work for job in jobs), key=lambda work: work.kernel)


def _can_begin(job: LiveJob, board: LiveBoard) -> bool:
    return bool(job.chunks_left) and board.kind not in job.unbuilt and _is_assembled(job)


def _is_assembled(job: LiveJob) -> bool:
    """A job of several boards starts on none of them until it has them all."""
    neighbours = job.record.order.neighbours
    return not neighbours or (
        len(job.boards) == neighbours
        and all(other is job for b in job.boards.values() for other in b.running)
    )
