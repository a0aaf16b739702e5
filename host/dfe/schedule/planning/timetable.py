"""The search for room between the lanes that are booked."""

import functools
import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

from dfe.schedule.planning.adjacency import windows
from dfe.schedule.planning.board_order import BoardOrder
from dfe.schedule.planning.bookings import LaneBookings
from dfe.schedule.planning.finish_times import TracedFinishTime, rounding_s
from dfe.schedule.planning.hub_load import demand
from dfe.schedule.planning.lanes import (
    BOOKABLE_BANDWIDTH,
    TRACED_SPEED,
    BoardAvailability,
    BoardLane,
    bandwidth_on,
    speed_on,
)
from dfe.schedule.planning.long_runs import LongRuns
from dfe.schedule.planning.traced_work import needed_parts
from dfe.schedule.snapshot import BoardView, ChunkSpeed, HubView, JobView, Snapshot


class LaneRequest(NamedTuple):
    """What a search is for."""

    job: JobView
    due_s: float
    throughput: float | None
    margins: bool = True
    """Without them it is the last try to keep a promise, and takes no account of holdings or reservations."""
    patience_s: float = 0.0
    """How long to wait for another job's chunk, rather than have it dropped."""
    pace: TracedFinishTime | None = None
    """Of a traced job."""


class _FreeInterval(NamedTuple):
    """A gap between the lanes of one board."""

    board: BoardView
    speed: ChunkSpeed
    granted_s: float
    start_s: float
    ready_s: float
    """When its first new chunk could begin."""
    end_s: float
    is_warm: bool

    def chunks(self, due_s: float) -> int:
        return self.speed.chunks_in(min(self.end_s, due_s) - self.ready_s)


_Scrap = tuple[float, float, int, _FreeInterval]
"""A gap that is no first choice, after what it is ranked by."""


class LaneTimetable:
    """Fits jobs between the lanes that are reserved on each board."""

    def __init__(
        self,
        snapshot: Snapshot,
        boards: Mapping[int, BoardView],
        bookings: LaneBookings,
        handover: BoardAvailability,
        runs: LongRuns,
        only_for: Mapping[int, Container[int]],
    ) -> None:
        """`only_for` has the boards on which only certain jobs may have lanes."""
        self._leased, self._runs, self._only_for = snapshot.leased, runs, only_for
        self._now_s = snapshot.time_s
        self._boards = snapshot.boards
        self._jobs = snapshot.jobs
        self._by_id = boards
        self._bookings = bookings
        self._lanes = bookings.lanes
        self._handover = handover
        self.order = BoardOrder(snapshot.boards, bookings)

    def fit(self, wish: LaneRequest) -> tuple[BoardLane, ...] | None:
        """Books lanes for the chunks that the job has yet to begin, on as few boards as it can."""
        if wish.pace:
            return self._fit_traced(wish, wish.pace)
        if not all(self._ends_in_time(wish, board) for board in self.order.running(wish.job)):
            return None
        if not wish.job.chunks_left:
            # Its last chunks may be on boards that have left service, and are not among those above.
            return () if self._now_s <= wish.due_s else None
        if wish.job.neighbours:
            return self._fit_neighbours(wish)
        lanes: list[BoardLane] = []
        need, rate = wish.job.chunks_left, wish.throughput or 0.0
        quota, booked = self._quota(wish)
        for gap in self._steady_gaps(wish) if wish.throughput else self._best_gaps(wish):
            if len(booked) >= quota and gap.board.id not in booked:
                continue
            if gap.board.hub and not (gap := self._fed(wish, gap)).chunks(wish.due_s):
                continue
            chunks = gap.chunks(wish.due_s)
            if wish.throughput:
                if gap.granted_s > self._now_s or gap.end_s < wish.due_s:
                    continue
                end_s = wish.due_s
                rate -= wish.job.chunk_size / (gap.speed.chunk_s + gap.speed.doubt_s)
            else:
                end_s = gap.ready_s + gap.speed.time_s(min(chunks, need))
            lanes.append(self._take(wish.job, gap, end_s))
            booked.add(gap.board.id)
            need -= chunks
            if need <= 0 and (rate <= 0 or len(lanes) >= wish.job.chunks_left):
                return tuple(lanes)
        self._bookings.unbook(lanes)
        return None

    def _fit_traced(self, wish: LaneRequest, pace: TracedFinishTime) -> tuple[BoardLane, ...] | None:
        """Its work is no sum over lanes, so it is reckoned afresh for twice as many gaps each time."""
        job, gaps, offered = wish.job, self._best_gaps(wish), list[BoardLane]()
        while more := list(itertools.islice(gaps, len(offered) or 1)):
            offered += (
                BoardLane(g.board.id, job.id, job.kernel, g.start_s, g.start_s, g.end_s) for g in more
            )
            if lanes := needed_parts(pace, offered, wish.due_s):
                self._bookings.book(lanes)
                return lanes
        return None

    def _quota(self, wish: LaneRequest) -> tuple[float, set[int]]:
        """How many boards its user may have lanes or long runs on, and which have some.

        Lanes begin early when others end early, so only a count of boards holds at all times.
        """
        if (job := wish.job).quota is None:
            return math.inf, set()
        lanes = itertools.chain.from_iterable(self._lanes.values())
        booked = {lane.board for lane in lanes if self._jobs[lane.job].user == job.user}
        if not wish.margins:
            return job.quota, booked
        if (quota := job.quota - self._leased.get(job.user, 0)) > 0:
            in_hand = (board.id for board in self._runs.by_user.get(job.user, ()) if board.id not in booked)
            booked.update(list(in_hand)[: max(quota - len(booked), 0)])
        return quota, booked

    def _ends_in_time(self, wish: LaneRequest, board: BoardView) -> bool:
        speed = speed_on(wish.job, board, margins=wish.margins)
        # One that has been held up for longer than that is taken to be as late again.
        if board.hub and wish.margins:
            late_s = self._now_s - self._held_up_until_s(wish.job, board)
            if self._now_s + abs(late_s) > wish.due_s:
                return False
        return bool(speed and max(board.began_s + speed.time_s(1), self._now_s) <= wish.due_s)

    def _held_up_until_s(self, job: JobView, board: BoardView) -> float:
        """When the chunk in hand ends, if it shares its hub with all that are running there now."""
        if not (hub := board.hub) or not (speed := job.speeds.get(board.target)):
            return self._now_s
        others = [demand(*chunk) if chunk[0].speeds else math.inf for chunk in self._chunks_beside(board)]
        share = max(hub.bandwidth - sum(others), hub.bandwidth / (len(others) + 1))
        return board.began_s + speed.time_s(1) * max(demand(job, board) / share, 1.0)

    def _chunks_beside(self, board: BoardView) -> Iterator[tuple[JobView, BoardView]]:
        """The job that runs on each other board of its hub."""
        for other in (self._by_id[number] for number in self._behind[board.hub] if number != board.id):
            if other.running is not None and (job := self._jobs.get(other.running)):
                yield job, other

    def _unbooked_chunks(self, job: JobView, board: BoardView) -> Iterator[BoardLane]:
        """Chunks on the other boards of its hub that no lane stands for, and that will not be dropped."""
        now_s = self._now_s
        for owner, other in self._chunks_beside(board):
            first = self._bookings.firsts.get(other.id)
            is_booked = first and first.job == owner.id and first.start_s <= now_s
            if not is_booked and (owner.id == job.id or self._handover.is_promised(other)):
                end_s = self._held_up_until_s(owner, other)
                yield BoardLane(
                    other.id, owner.id, "", now_s, now_s, end_s, False, bandwidth_on(owner, other)
                )

    def _best_gaps(self, wish: LaneRequest) -> Iterator[_FreeInterval]:
        """Any that is free throughout or holds the whole job, in the boards' order. Then the largest."""
        job, need = wish.job, math.inf if wish.pace else wish.job.chunks_left
        scraps: list[_Scrap] = []
        seen: set[int] = set()
        for board in self.order.likely(job, seen):
            if gap := self._first_choice(wish, board, need, scraps, len(seen)):
                yield gap
        # A board that is booked for other kernels has no first choice, nor a gap before its opening.
        openings = self._bookings.openings(self._by_id, self._now_s)
        speeds = [speed if wish.margins else ChunkSpeed(speed.chunk_s) for speed in job.speeds.values()]
        speeds = speeds or [TRACED_SPEED]
        for rank, (opening_s, number) in enumerate(openings, len(seen) + 1):
            if number in seen:
                continue
            if not (most := max(speed.chunks_in(wish.due_s - opening_s) for speed in speeds)):
                break
            while scraps and scraps[0][:2] <= (-min(most, need), opening_s):
                yield heapq.heappop(scraps)[-1]
            board = self._by_id[number]
            if board.suits(job) and (gap := self._first_choice(wish, board, need, scraps, rank)):
                yield gap
        yield from (scrap[-1] for scrap in sorted(scraps))

    def _first_choice(
        self, wish: LaneRequest, board: BoardView, need: float, scraps: list[_Scrap], rank: int
    ) -> _FreeInterval | None:
        """The board's gap that is best taken at once, if it has one. Those before it go onto the heap."""
        for gap in self._gaps(wish, board):
            if chunks := gap.chunks(wish.due_s):
                if gap.granted_s <= self._now_s and board.id not in self._lanes:
                    return gap
                if chunks >= need and gap.ready_s - gap.start_s < board.reload_s:
                    return gap
                heapq.heappush(scraps, (-min(chunks, need), gap.ready_s, rank, gap))
        return None

    def _steady_gaps(self, wish: LaneRequest) -> Iterator[_FreeInterval]:
        firsts = (gaps[0] for board in self.order.all(wish.job) if (gaps := self._gaps(wish, board)))
        return (gap for gap in firsts if gap.chunks(wish.due_s))

    def _fit_neighbours(self, wish: LaneRequest) -> tuple[BoardLane, ...] | None:
        job, options = wish.job, []
        gaps = {board.id: self._gaps(wish, board, may_be_warm=False) for board in self.order.all(job)}
        quota, booked = self._quota(wish)
        usable = (board for board in self._boards if gaps.get(board.id))
        for window in windows(usable, job.neighbours or 1, lambda board: board.id not in booked):
            if len(booked.union(board.id for board in window)) > quota:
                continue
            for start_s in sorted({gap.start_s for board in window for gap in gaps[board.id]}):
                common = [g for board in window for g in gaps[board.id] if g.start_s <= start_s < g.end_s]
                if len(common) == len(window) and (option := self._together(wish, common)):
                    options.append(option)
                    break
        for end_s, common in sorted(options, key=lambda option: option[0]):
            lanes: list[BoardLane] = []
            for gap in common:
                if gap.board.hub and self._fed(wish, gap := gap._replace(end_s=end_s)) != gap:
                    break
                lanes.append(self._take(job, gap, end_s))
            else:
                return tuple(lanes)
            self._bookings.unbook(lanes)
        return None

    def _together(
        self, wish: LaneRequest, gaps: Sequence[_FreeInterval]
    ) -> tuple[float, list[_FreeInterval]] | None:
        """These gaps made to start as one, and when the job would end in them."""
        granted_s, start_s = max(gap.granted_s for gap in gaps), max(gap.start_s for gap in gaps)
        ready_s, slowest = max(gap.ready_s for gap in gaps), max(gap.speed for gap in gaps)
        if start_s > self._now_s and any(gap.board.running != wish.job.id for gap in gaps):
            ready_s = max(
                ready_s, start_s + max(gap.board.reload_s + gap.board.upload_s(wish.job) for gap in gaps)
            )
        end_s = ready_s + slowest.time_s(-(-wish.job.chunks_left // len(gaps)))
        if end_s > min(wish.due_s, *(gap.end_s for gap in gaps)):
            return None
        if wish.throughput and granted_s > self._now_s:
            return None
        return end_s, [gap._replace(granted_s=granted_s, start_s=start_s, ready_s=ready_s) for gap in gaps]

    def _take(self, job: JobView, gap: _FreeInterval, end_s: float) -> BoardLane:
        # Booked a moment longer, so that rounding cannot leave a chunk without a board.
        end_s = min(end_s + rounding_s(end_s), gap.end_s)
        bandwidth = bandwidth_on(job, gap.board)
        lane = BoardLane(
            gap.board.id, job.id, job.kernel, gap.granted_s, gap.start_s, end_s, gap.is_warm, bandwidth
        )
        self._bookings.book([lane])
        return lane

    def _gaps(self, wish: LaneRequest, board: BoardView, *, may_be_warm: bool = True) -> list[_FreeInterval]:
        job, now_s, handover = wish.job, self._now_s, self._handover
        if not (speed := speed_on(job, board, margins=wish.margins)):
            return []
        if board.id in self._only_for and wish.margins and job.id not in self._only_for[board.id]:
            return []
        start_s = now_s
        if board.running is not None and board.running != job.id:
            start_s = handover.chunk_ends_s(board)
            if start_s > now_s + wish.patience_s:
                start_s = max(handover.soonest_s(board), now_s + wish.patience_s * (start_s == math.inf))
            if board.hub and wish.margins and handover.is_promised(board) and board.running in self._jobs:
                start_s = max(start_s, self._held_up_until_s(self._jobs[board.running], board))
        gaps, granted_s, ready_s, is_warm = [], now_s, handover.ready_s(job, board, speed, start_s), False
        if board.hub and board.running != job.id and handover.is_promised(board):
            ready_s = max(ready_s, start_s + board.set_up_s(job))
        for lane in self._lanes.get(board.id, ()):
            if lane.start_s > ready_s and (not lane.is_warm or (may_be_warm and lane.kernel == job.kernel)):
                gaps.append(_FreeInterval(board, speed, granted_s, start_s, ready_s, lane.start_s, is_warm))
            start_s = max(lane.end_s, handover.soonest_s(board))
            if start_s >= wish.due_s:
                return gaps
            # A job of several boards may hold one that it never loads.
            is_warm = may_be_warm and lane.kernel == job.kernel and not self._jobs[lane.job].neighbours
            granted_s = math.nextafter(now_s, math.inf) if is_warm else _before(start_s, board, now_s)
            ready_s = (start_s if is_warm else start_s + board.reload_s) + board.upload_s(job)
        gaps.append(_FreeInterval(board, speed, granted_s, start_s, ready_s, math.inf, is_warm))
        return gaps

    def _fed(self, wish: LaneRequest, gap: _FreeInterval) -> _FreeInterval:
        """The longest part of the gap in which the board's hub has the bandwidth."""
        hub = gap.board.hub
        assert hub
        limit = BOOKABLE_BANDWIDTH * hub.bandwidth * (1 + 1e-9) - bandwidth_on(wish.job, gap.board)
        start_s, end_s = gap.start_s, min(gap.end_s, wish.due_s)
        lanes: Iterator[BoardLane] = (
            lane for board in self._behind[hub] for lane in self._lanes.get(board, ())
        )
        if wish.margins:
            lanes = itertools.chain(lanes, self._unbooked_chunks(wish.job, gap.board))
        rivals = [lane for lane in lanes if lane.start_s < end_s and lane.end_s > start_s]
        if sum(lane.bandwidth for lane in rivals) <= limit:
            return gap
        changes = [(max(lane.start_s, start_s), lane.bandwidth) for lane in rivals]
        changes += [(min(lane.end_s, end_s), -lane.bandwidth) for lane in rivals]
        best, from_s, load = (start_s, start_s), start_s, 0.0
        for time_s, change in [*sorted(changes), (end_s, 0.0)]:
            if load > limit:
                from_s = time_s
            elif time_s - from_s > best[1] - best[0]:
                best = from_s, time_s
            load += change
        if best[0] == start_s:
            return gap if best[1] == end_s else gap._replace(end_s=best[1])
        ready_s = max(best[0] + gap.board.reload_s + gap.board.upload_s(wish.job), gap.ready_s)
        # Granted no sooner, since a board that holds the kernel would take the bandwidth at once.
        return _FreeInterval(gap.board, gap.speed, best[0], best[0], ready_s, best[1], False)

    @functools.cached_property
    def _behind(self) -> dict[HubView | None, list[int]]:
        behind = defaultdict(list)
        for board in self._boards:
            behind[board.hub].append(board.id)
        return behind


def _before(start_s: float, board: BoardView, now_s: float) -> float:
    """A load that began after this would still be going at the start."""
    return max(start_s - board.reload_s, math.nextafter(now_s, math.inf))
