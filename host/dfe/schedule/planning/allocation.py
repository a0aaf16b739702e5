"""Lets a policy ask for numbers of boards, most urgent job first, and finds the boards that cost least."""

import itertools
import math
import sys
from collections.abc import Iterable, Sequence
from functools import partial

from dfe.schedule.planning.finish_times import ChunkedFinishTime, FinishTimeModel, TracedFinishTime
from dfe.schedule.planning.free_boards import FreeBoards, OpenLoans
from dfe.schedule.planning.hub_load import WORTH_WAKING, HubLoad
from dfe.schedule.planning.long_runs import Holdings
from dfe.schedule.policy import Decision, Move, Verdict
from dfe.schedule.snapshot import BoardView, JobView, Snapshot

_NONE: Sequence[BoardView] = ()
_TAKEN_BACK = "the policy took a board back, because the job cannot use it now"
_ANY_S = sys.float_info.max
"""Time enough for any open board, but no leave to move other jobs."""


class BoardAllocation:
    """The boards that one decision has given to each job so far.

    Starts with no board given. A job gets its own boards first, then idle ones, then those of others.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.now_s = snapshot.time_s
        self.wake_s = math.inf
        self.open = {board.id: board for board in snapshot.boards}
        """The boards that are not given yet."""
        self.given: dict[int, list[BoardView]] = {}
        self.guests: dict[int, tuple[int, ...]] = {}
        self.booked_from_s: dict[int, float] = {}
        """For a board that is only lent, when it must be back."""
        self.promised: set[int] = set()
        """Jobs that must not leave a chunk on a board that might not end it in time."""
        self.cleared: set[int] = set()
        """Boards that must drop the chunk in hand."""
        self.wishes: list[Move] = []
        self.is_among_users = False
        """If so, a job takes a board from its own user's jobs rather than from another's."""

        self._owners: dict[int, JobView] = {}
        self._settled: set[int] = set()
        self._left: set[int] = set()
        self._reasons: dict[int, str] = {}
        self._paces: dict[int, FinishTimeModel] = {}
        self._has_all_its_own: set[int] = set()
        self._hopeless: set[object] = set()
        self._loans: OpenLoans | None = None
        """Kept until the open boards change."""
        self.free = FreeBoards(snapshot, self.open)
        self.held, self.runs = self.free.held, self.free.runs
        self._holdings: Holdings | None = None
        self._waits: dict[int, str] = {}
        self.hub_load = HubLoad(snapshot.boards) if self.free.has_hubs else None
        self.change_s = snapshot.pause_s + self.free.reload_s

    def wake_at(self, time_s: float) -> None:
        if self.now_s < time_s < self.wake_s:
            self.wake_s = time_s

    def count(self, job: JobView) -> int:
        return len(self.given.get(job.id, _NONE))

    def since_s(self, job: JobView) -> float:
        """When the first of its boards began to work for it, if one has."""
        since_s = math.inf
        for board in self.held.get(job.id, _NONE):
            if board.running == job.id and board.since_s < since_s:
                since_s = board.since_s
        return since_s

    def pace(self, job: JobView) -> FinishTimeModel:
        if pace := self._paces.get(job.id):
            return pace
        held = self.held.get(job.id, _NONE)
        if job.rates:
            pace = TracedFinishTime(job, self.now_s, len(held), len(self.snapshot.boards), self.change_s)
        else:
            most = self.free.suiting(job)
            if not job.neighbours and job.chunks_left < most:
                most = min(most, job.chunks_left + sum(board.running == job.id for board in held))
            pace = ChunkedFinishTime(job, self.now_s, len(held), most, self.change_s)
        self._paces[job.id] = pace
        return pace

    def give(self, job: JobView, count: int, reason: str, within_s: float = math.inf) -> bool:
        """Raises the job to `count` boards, if it can. A new one must end a chunk `within_s`."""
        had = len(self.given.get(job.id, _NONE))
        if not 0 < count - had <= len(self.open):
            return False
        if job.quota is not None and (refusal := self.refusal(job, count)):
            self._waits[job.id] = refusal
            return False
        if self._loans and self.free.is_uniform and not job.neighbours and not self.may_gain(job):
            return False
        if job.neighbours:
            window = self._window(job) if count == job.neighbours else _NONE
            self.settle(job, window, reason)
            return bool(window)
        for _ in range(count - had):
            if not (board := self._own(job) or self._another(job, within_s)):
                while self.count(job) > had:
                    self._release(job, self.given[job.id][-1])
                    self._has_all_its_own.discard(job.id)
                return False
            if board.running != job.id and board.running is not None:
                board = self._sooner(job, board)
            self._claim(job, board, reason)
        return True

    def refusal(self, job: JobView, count: int) -> str:
        """Why its user's quota does not let it have so many boards. Empty if it does."""
        if job.quota is None or not self.runs.is_long(job):
            return ""
        if not job.chunks_left and not job.is_lease:
            return ""
        if not self._holdings:
            given = [(self.snapshot.jobs[number], len(boards)) for number, boards in self.given.items()]
            booked = [(one, n) for one, n in given if one.id in self.promised or self.runs.is_long(one)]
            self._holdings = Holdings(self.snapshot, self.runs, booked)
        return self._holdings.refusal(job, count)

    def take(self, job: JobView, boards: Sequence[BoardView], reason: str) -> None:
        """Gives just these boards, if they are open and it can have them all."""
        self._holdings = None
        if all(board.id in self.open and self._can_have(job, board) for board in boards):
            self.settle(job, boards, reason)

    def start_sooner(self, job: JobView, reason: str) -> None:
        """Gives an idle board to a job that waits for another's chunk on each of its own, if that helps."""
        given = self.given.get(job.id)
        if given and all(board.running not in (None, job.id) for board in given):
            busy = min(given, key=self.runs.wait_s)
            if (board := self._sooner(job, busy)) is not busy:
                self._claim(job, board, reason)

    def may_gain(self, job: JobView) -> bool:
        """False if it has all of its own boards, and the open ones are lent too briefly for a chunk of it."""
        if not self.booked_from_s or (self._loans or self._open_loans()).may_serve(job, math.inf):
            return True
        return self.given.get(job.id) != self.held.get(job.id)

    def settle(self, job: JobView | None, boards: Iterable[BoardView], reason: str) -> None:
        """Gives just these boards, to the job or to nobody. Whoever they were given to gets others."""
        losers = []
        for board in boards:
            if loser := self._owners.get(board.id):
                losers.append((loser, self._reasons[board.id]))
                self._release(loser, board)
            if job:
                self._claim(job, board, reason)
            else:
                del self.open[board.id]
            self._settled.add(board.id)
        for loser, why in losers:
            self.give(loser, self.count(loser) + 1, why)

    def leave(self, boards: Sequence[BoardView]) -> None:
        """Settles open boards on the jobs that have them, much sooner than `settle` would.

        They must be running those jobs, without guests or a hub.
        """
        is_open, given, leave = self.open, self.given, self._left.add
        for board in boards:
            del is_open[board.id]
            leave(board.id)
            if (number := board.job or 0) in given:
                given[number].append(board)
            else:
                given[number] = [board]
        self._settled |= self._left
        self._loans = None

    def keep(self, board: BoardView) -> None:
        """The job that it is given to will not be handed another in its place."""
        self._settled.add(board.id)

    def scrape(self) -> None:
        """From here on, the boards that are left may go even to jobs that can barely feed them."""
        if self.hub_load:
            self.hub_load.least = WORTH_WAKING
            self._has_all_its_own.clear()

    def clear_unfed(self) -> None:
        """Drops chunks that are left over on a hub, and take bandwidth that is booked for a promise."""
        if not (hub_load := self.hub_load) or not hub_load.booked:
            return
        for board in (board for board in self.snapshot.boards if board.hub):
            job = None if board.running is None else self.snapshot.jobs.get(board.running)
            is_left_over = job and job.id not in self.promised and self._owners.get(board.id) is not job
            if job and is_left_over and board.hub in hub_load.booked and not hub_load.can_feed(job, board):
                self.cleared.add(board.id)

    def decision(self, verdicts: Sequence[Verdict] = ()) -> tuple[Decision, float | None]:
        """And the time to wake."""
        moves = []
        for board in [board for board in self.snapshot.boards if board.id not in self._left]:
            number, job = board.id, self._owners.get(board.id)
            if job and board.running != job.id and board.running is not None:
                self.wake_at(self.runs.long_from_s(board))
                if self.runs.gives_way(board, job, self.promised):
                    self.cleared.add(number)
            if not job:
                if board.job is not None or number in self.cleared:
                    moves.append(Move(number, None, _TAKEN_BACK, at_once=number in self.cleared))
            elif job.id != board.job or board.guests or number in self.guests or number in self.cleared:
                guests, at_once = self.guests.get(number, ()), number in self.cleared
                if job.id != board.job or guests != board.guests or at_once:
                    moves.append(Move(number, job.id, self._reasons[number], guests, at_once))
        waits = {number: reason for number, reason in self._waits.items() if not self.given.get(number)}
        return Decision(moves, verdicts, self.wishes, waits), self.wake_s if self.wake_s < math.inf else None

    def _sooner(self, job: JobView, busy: BoardView) -> BoardView:
        """An idle board on which it could start no later than behind the chunk on this one, or else this."""
        if job.rates or not self.runs.job_on(busy):
            return busy
        if busy.job == job.id and not job.chunks_left:
            return busy
        ready_s = self.runs.wait_s(busy) + busy.set_up_s(job)
        for board in self.free.idle_offers(job):
            if (
                board.suits(job)
                and job.chunk_s(board) <= job.chunk_s(busy) + ready_s
                and self._can_have(job, board)
            ):
                later_s = self.runs.wait_s(board) + board.set_up_s(job) - ready_s
                if later_s <= 0:
                    self.free.put_back(busy)
                    return board
                self.wake_at(self.now_s + max(later_s, board.reload_s / 4))
                break
        return busy

    def _claim(self, job: JobView, board: BoardView, reason: str) -> None:
        number = board.id
        del self.open[number]
        self._loans = None
        self._owners[number], self._reasons[number] = job, reason
        if job.id in self.given:
            self.given[job.id].append(board)
        else:
            self.given[job.id] = [board]
        if self._holdings and self.runs.is_long(job):
            self._holdings.note(job, self.count(job))
        if self.hub_load:
            self.hub_load.add(job, board)
            if board.hub and job.id in self.promised:
                self.hub_load.booked.add(board.hub)
        if number in self.booked_from_s or job.id in self.promised:
            self.wake_at(self._last_start_s(job, board))

    def _release(self, job: JobView, board: BoardView) -> None:
        self.open[board.id] = board
        del self._owners[board.id]
        self.given[job.id].remove(board)
        if self._holdings and self.runs.is_long(job):
            self._holdings.note(job, self.count(job))
        self.free.put_back(board)
        self._loans = None
        if self.hub_load:
            self.hub_load.add(job, board, -1)

    def _own(self, job: JobView) -> BoardView | None:
        """One of the boards that it has. If another job was given that, the other takes the change."""
        held = self.held.get(job.id)
        if not held or job.id in self._has_all_its_own:
            return None
        # Those that it was given already are mostly at the front.
        for index in range(len(self.given.get(job.id, _NONE)), len(held)):
            if (board := held[index]).id in self.open and self._can_have(job, board):
                return board
        for board in held:
            taker = self._owners.get(board.id)
            if taker is job or board.id in self._settled:
                continue
            if self._can_have(job, board) and (not taker or self._swap(taker, board)):
                return board
        self._has_all_its_own.add(job.id)
        return None

    def _swap(self, taker: JobView, board: BoardView) -> bool:
        """Opens a board that is given, if its taker can have another."""
        reason, loans = self._reasons[board.id], self._loans
        self._release(taker, board)
        del self.open[board.id]
        self._loans = loans
        other, loans = self._another(taker, _ANY_S), self._loans
        self.open[board.id] = board
        self._claim(taker, other or board, reason)
        self._loans = None if other else loans
        return other is not None

    def _another(self, job: JobView, within_s: float) -> BoardView | None:
        given = self.given.get(job.id, _NONE)
        is_short = not job.rates and job.chunks_left <= len(given)
        if is_short and job.chunks_left <= sum(board.running != job.id for board in given):
            return None
        board = self._find(job, within_s)
        if board or within_s < math.inf or self.free.is_uniform or job.neighbours:
            return board
        return self._vacated(job)

    def _vacated(self, job: JobView) -> BoardView | None:
        """A board that suits the job, freed by giving its taker an open one that does not."""
        if (wants := job.wants) in self._hopeless:
            return None
        stuck = {wants}
        for board in self.snapshot.boards:
            taker = self._owners.get(board.id)
            if not taker or board.id in self._settled or taker.wants in stuck:
                continue
            if board.suits(job) and self._can_have(job, board):
                if self._swap(taker, board):
                    return board
                stuck.add(taker.wants)
        self._hopeless.add(wants)
        return None

    def _find(self, job: JobView, within_s: float) -> BoardView | None:
        if self._loans and not self._loans.may_serve(job, within_s):
            return None
        found = (
            board
            for board, cost_s in self.free.offers(job, within_s)
            if board.suits(job) and cost_s + job.chunk_s(board) <= within_s and self._can_have(job, board)
        )
        first = next(found, None)
        if not first:
            self._open_loans()
        if not first or job.kernel in first.kernels:
            return first
        if self.is_among_users and not self.free.is_idle(first):
            own = (board for board in itertools.chain([first], found) if self._user_of(board) == job.user)
            return next(own, first)
        is_heavy = self.hub_load and self.hub_load.is_heavy(job, first)
        if not is_heavy and len(job.speeds) < 2:
            return first
        is_idle = self.free.is_idle
        peers = [first, *itertools.takewhile(lambda board: is_idle(board) == is_idle(first), found)]
        return (
            max(peers, key=self.hub_load.room) if self.hub_load and is_heavy else min(peers, key=job.chunk_s)
        )

    def _open_loans(self) -> OpenLoans:
        self._loans = self._loans or OpenLoans(self.open.values(), self.booked_from_s, self.now_s)
        return self._loans

    def _user_of(self, board: BoardView) -> str | None:
        holder = board.running if board.job is None else board.job
        job = None if holder is None else self.snapshot.jobs.get(holder)
        return job.user if job else None

    def _can_have(self, job: JobView, board: BoardView) -> bool:
        if self.hub_load and not self.hub_load.can_feed(job, board, in_full=job.id in self.promised):
            return False
        is_anothers = board.running != job.id and board.running is not None
        if is_anothers and self.runs.blocks(
            board, job, self.promised, has_board=bool(self.given.get(job.id))
        ):
            return False
        if (board.id in self.booked_from_s or job.id in self.promised) and not job.rates:
            return not job.is_lease and self._last_start_s(job, board) > self.now_s
        return True

    def _last_start_s(self, job: JobView, board: BoardView) -> float:
        """From when a chunk of the job, on this board, could run into a booking or past a promise."""
        limit_s, speed = self.booked_from_s.get(board.id, math.inf), job.speeds.get(board.target)
        if job.id in self.promised:
            limit_s = min(limit_s, job.due_s) if speed else -math.inf
            if self.hub_load:
                limit_s = min(limit_s, self.hub_load.full_from_s(job, board))
        return limit_s - board.set_up_s(job) - (speed.time_s(1) if speed else 0.0)

    def _window(self, job: JobView) -> Sequence[BoardView]:
        # A board that is given already can be had only if any other would serve that job as well.
        movable = self.snapshot.boards if self.free.is_uniform else self.open.values()
        unsettled = (board for board in movable if board.id not in self._settled)
        return self.free.window(job, unsettled, partial(self._can_have, job))
