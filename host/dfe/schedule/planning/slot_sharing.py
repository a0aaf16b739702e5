"""Small jobs, for which a reload is dearer than the work: they queue for a kernel, and share boards."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator

from dfe.schedule.planning.allocation import BoardAllocation
from dfe.schedule.policy import Move
from dfe.schedule.snapshot import BoardView, JobView, PackedImage


class SlotSharing:
    """Places small jobs in the slots of shared boards."""

    def __init__(self, allocation: BoardAllocation) -> None:
        self._allocation = allocation
        self._hosts: list[tuple[BoardView, JobView]] = []
        self._places: Counter[str] = Counter()
        """For each kernel, the slots on the boards of small jobs."""
        self._work_s: dict[str, float] = defaultdict(float)
        """The work that waits for those slots."""
        self._load_s: dict[str, float] = {}
        self._batched: list[tuple[JobView, float]] = []
        self._unserved: list[JobView] = []

    def is_small(self, job: JobView) -> bool:
        """One of unknown speed is, if it could be, until it has run for as long as a reload."""
        allocation = self._allocation
        if not job.can_share or _left_s(job) >= allocation.change_s:
            return False
        if job.speeds:
            return True
        outgrown_s = min(allocation.since_s(job), allocation.now_s) + 2 * allocation.change_s
        allocation.wake_at(outgrown_s)
        return outgrown_s > allocation.now_s

    def serve(self, job: JobView, reason: str) -> None:
        """Gives a small job a board, unless it does better behind others that have its kernel loaded."""
        allocation = self._allocation
        if job.id not in allocation.held and self._batch(job):
            return
        if allocation.give(job, 1, reason):
            self._host(job)
        else:
            self._unserved.append(job)

    def finish(self) -> Iterator[int]:
        """Jobs without a board take any that would serve them sooner, or else a slot on another's.

        Pauses after each board that it gives.
        """
        allocation, waiting = self._allocation, defaultdict[str, deque[JobView]](deque)
        for job, within_s in self._batched:
            if allocation.open and allocation.give(job, 1, "a board is free", within_s):
                self._host(job)
                yield 1
            else:
                waiting[job.kernel].append(job)
        for job in self._unserved:
            waiting[job.kernel].append(job)
        seated: set[int] = set()
        unserved = deque(self._unserved)
        for board, host in sorted(self._hosts, key=lambda pair: (not pair[0].guests, pair[0].id)):
            if host.kernel in board.kernels:
                guests = self._fill(board, host, waiting, seated)
            else:
                guests = self._pack(board, host, unserved, seated)
            if guests:
                allocation.guests[board.id] = guests
                seated.update(guests)

    def _batch(self, job: JobView) -> bool:
        places = self._places[job.kernel]
        if not places or (wait_s := self._work_s[job.kernel] / places) >= self._allocation.change_s:
            return False
        self._work_s[job.kernel] += _left_s(job)
        self._batched.append((job, self._load_s[job.kernel] + wait_s + _left_s(job)))
        return True

    def _host(self, job: JobView) -> None:
        (board,) = self._allocation.given[job.id]
        self._allocation.keep(board)
        self._hosts.append((board, job))
        if job.kernel in board.kernels:
            self._add_places(board.kernels, max(board.began_s - self._allocation.now_s, 0.0))
        else:
            self._add_places([job.kernel], board.reload_s)
        self._work_s[job.kernel] += _left_s(job)

    def _add_places(self, kernels: Iterable[str], load_s: float) -> None:
        for kernel in kernels:
            self._places[kernel] += 1
            self._load_s[kernel] = min(load_s, self._load_s.get(kernel, load_s))

    def _fill(
        self, board: BoardView, host: JobView, waiting: dict[str, deque[JobView]], seated: set[int]
    ) -> tuple[int, ...]:
        """Guests for the other slots of the image that it has. Those that are there already stay."""
        if len(board.kernels) < 2:
            return ()
        allocation, party, free = self._allocation, [host], list(board.kernels)
        free.remove(host.kernel)
        present = (allocation.snapshot.jobs.get(number) for number in board.guests)
        candidates = [job for job in present if job and job.can_share and not allocation.count(job)]
        for kernel in set(free):
            queue = waiting.get(kernel, deque())
            while queue and queue[0].id in seated:
                queue.popleft()
            candidates += [queue[n] for n in range(min(len(queue), len(free)))]
        for job in candidates:
            if job.kernel in free and job.id not in seated and self._can_join(board, party, job):
                free.remove(job.kernel)
                party.append(job)
        return tuple(sorted(job.id for job in party[1:]))

    def _pack(
        self, board: BoardView, host: JobView, unserved: deque[JobView], seated: set[int]
    ) -> tuple[int, ...]:
        """Guests for a board that must be loaded anyway, if the image of them all needs no waiting for."""
        party, passed = [host], []
        while unserved and len(party) < board.resources.slots:
            job = unserved.popleft()
            if job.id in seated or self._batch(job):
                continue
            if self._can_join(board, party, job):
                party.append(job)
                self._add_places([job.kernel], board.reload_s)
                self._work_s[job.kernel] += _left_s(job)
            else:
                passed.append(job)
        unserved.extendleft(reversed(passed))
        guests, built = tuple(sorted(job.id for job in party[1:])), self._allocation.snapshot.built
        if (
            not guests
            or built is None
            or PackedImage.of(board.target, (job.kernel for job in party)) in built
        ):
            return guests
        self._allocation.wishes.append(
            Move(board.id, host.id, "several small jobs could share this board", guests)
        )
        return ()

    def _can_join(self, board: BoardView, party: list[JobView], job: JobView) -> bool:
        """A promised job shares no board, since its plan takes it to have the link to itself."""
        if any(member is job for member in party) or job.user != party[0].user or not board.suits(job):
            return False
        is_promised = not self._allocation.promised.isdisjoint((job.id, party[0].id))
        return not is_promised and board.resources.covers(job.needs, *(member.needs for member in party))


def _left_s(job: JobView) -> float:
    chunk_s = max(job.speeds.values()).chunk_s if job.speeds else job.least_chunk_s
    return (job.chunks_left + job.chunks_running) * chunk_s
