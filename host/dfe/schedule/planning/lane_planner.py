"""Plans for promised goals: lanes on particular boards, checked at each decision against what is known."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import cast

from dfe.schedule.planning.allocation import BoardAllocation
from dfe.schedule.planning.bookings import LaneBookings
from dfe.schedule.planning.finish_times import FinishTimeModel, TracedFinishTime, rounding_s
from dfe.schedule.planning.hub_load import HubLoad, demand
from dfe.schedule.planning.lanes import BoardAvailability, BoardLane, Plans, speed_on
from dfe.schedule.planning.long_runs import turn_s
from dfe.schedule.planning.spare_boards import MayHave
from dfe.schedule.planning.timetable import LaneRequest, LaneTimetable
from dfe.schedule.planning.traced_work import can_borrow
from dfe.schedule.snapshot import BoardView, Goal, HubView, JobView

CUSHION = 0.1
"""Where there is room, a plan ends earlier by this part of the time allowed, for mending it later."""
SURPLUS = 1.1
"""A lane is given up once the job's others hold this times its work."""
OFFER_PRECISION = 0.01

_REASON = "these boards are booked to meet its goal"


class LanePlanner:
    """Reserves boards for promised goals.

    Serves one decision. Plans are values, so an attempt that fails leaves nothing to undo.
    """

    def __init__(
        self, allocation: BoardAllocation, bookings: LaneBookings, closed: Mapping[int, int]
    ) -> None:
        """`closed` has the boards that take no new promise but for one job, each with that job."""
        self._allocation = allocation
        self._snapshot = allocation.snapshot
        self._now_s = allocation.now_s
        self._boards = allocation.open.copy()
        self._bookings = bookings.copy()
        self._promised = set(bookings.plans)
        """The jobs that have had a plan at some point of this decision."""
        self._handover = BoardAvailability(self._snapshot, self._promised)
        only_for = {
            board: {job, *(lane.job for lane in bookings.lanes.get(board, ()))}
            for board, job in closed.items()
        }
        self._table = LaneTimetable(
            self._snapshot, self._boards, self._bookings, self._handover, allocation.runs, only_for
        )

    def review(self) -> tuple[Plans, dict[int, bool]]:
        """Drops what is over or needless. Names the jobs that have lost their margin, and if that is all."""
        plans, jobs = self._drop_the_past(), self._snapshot.jobs
        trimmed, short = {}, {}
        # A trace's rates are exact and its boards never fail, so lanes that were enough stay enough.
        for job in [job for job in jobs.values() if not job.rates and job.id in plans]:
            plan = plans[job.id]
            if len(plan) == 1 and self._is_on_course(job, plan[0]):
                continue
            lanes = plan if job.chunks_left or job.neighbours else ()
            if (needed := self._lanes_needed(job, lanes, True)) is None:
                short[job.id] = self._lanes_needed(job, lanes, False) is not None
                needed = len(lanes)
            if needed < len(plan):
                trimmed[job.id] = plan[:needed]
        if trimmed:
            self._bookings.become({**plans, **trimmed}, trimmed)
        return self._bookings.plans, short

    def _drop_the_past(self) -> Plans:
        """Without the jobs that have ended, and the lanes that are over or on a board out of service."""
        bookings, now_s, jobs, boards = self._bookings, self._now_s, self._snapshot.jobs, self._boards
        stale = [n for n, lane in bookings.firsts.items() if lane.end_s <= now_s or n not in boards]
        changed = {lane.job for number in stale for lane in bookings.lanes[number]}
        changed.update(itertools.filterfalse(jobs.keys().__contains__, bookings.plans))
        if changed:
            plans = dict(bookings.plans)
            for number in changed:
                if number in jobs:
                    plans[number] = tuple(x for x in plans[number] if x.end_s > now_s and x.board in boards)
                else:
                    del plans[number]
            bookings.become(plans, changed)
        return bookings.plans

    def booked(self, plans: Plans) -> LaneBookings:
        """These plans by board, until the planner is next used."""
        self._bookings.become(plans)
        return self._bookings

    def can_judge(self, plans: Plans, job: JobView) -> bool:
        """Not while a chunk of it is in a guest's slot, on an unmeasured board, or about to be dropped."""
        if not (job.chunks_running and job.speeds):
            return True
        firsts, own = self.booked(plans).firsts if plans else {}, self._table.order.running(job)
        return len(own) == job.chunks_running and all(
            board.target in job.speeds
            and (board.id not in firsts or self._handover.chunk_ends_s(board) <= firsts[board.id].start_s)
            and not (board.hub and self._overfills_hub(job, own, board.hub, firsts))
            for board in own
        )

    def _overfills_hub(
        self, job: JobView, own: Sequence[BoardView], hub: HubView, firsts: Mapping[int, BoardLane]
    ) -> bool:
        """Whether its chunks in hand take bandwidth that is booked now. A promise would let them go on."""
        lanes = (lane for lane in firsts.values() if self._boards[lane.board].hub == hub)
        booked = sum(lane.bandwidth for lane in lanes if lane.granted_s <= self._now_s)
        return 0 < booked > hub.bandwidth - sum(demand(job, board) for board in own if board.hub == hub)

    def extend(self, plans: Plans, jobs: Sequence[JobView], *, margins: bool = True) -> Plans | None:
        """Fits these jobs, in order, between the plans that stand."""
        timetable = self._timetable(plans)
        self._bookings.plans = extended = dict(plans)
        # No lane may count on dropping a chunk of a job that is promised along with it.
        new = {job.id for job in jobs} - self._promised
        self._promised |= new
        for job in jobs:
            lanes = timetable.fit(self._easy_wish(job)) if margins else None
            if lanes is None and (lanes := timetable.fit(self._wish(job, job.due_s, margins))) is None:
                self._promised -= new
                return None
            extended[job.id] = lanes
        return extended

    def offer(self, plans: Plans, job: JobView) -> Goal | None:
        """The best goal that would fit between the plans."""
        if not any(board.suits(job) for board in self._boards.values()):
            return None
        pace = self._traced(job)
        timetable, is_rate = self._timetable(plans), bool(job.goal and job.goal.throughput)

        def fits(allowed_s: float) -> bool:
            rate = job.size / allowed_s if is_rate else None
            lanes = timetable.fit(LaneRequest(job, job.arrival_s + allowed_s, rate, pace=pace))
            self._bookings.unbook(lanes or ())
            return lanes is not None

        # On one board, behind all that is booked, it must fit if it ever does.
        latest_s = max((lane.end_s for plan in plans.values() for lane in plan), default=self._now_s)
        if pace:
            alone_s = pace.run_s(pace.counts[0])
        else:
            alone_s = max(speed.time_s(job.chunks_left + 1) for speed in job.speeds.values())
        low_s = max(max(job.due_s, self._now_s) - job.arrival_s, rounding_s(self._now_s))
        max_s = 100 * (latest_s + self._allocation.change_s + alone_s - job.arrival_s)
        high_s = 2 * low_s
        while not fits(high_s):
            if high_s > max_s:
                return None
            low_s, high_s = high_s, max(4 * high_s, alone_s / len(self._boards))
        while high_s > low_s * (1 + OFFER_PRECISION):
            middle_s = math.sqrt(low_s * high_s)
            low_s, high_s = (low_s, middle_s) if fits(middle_s) else (middle_s, high_s)
        return Goal(throughput=job.size / high_s) if is_rate else Goal(high_s)

    def make_way(self, plans: Plans, job: JobView) -> tuple[Plans, float] | None:
        """If every board that a job could use is booked: plans that leave one, and when to ask again.

        Only promises with time to spare make way: each must keep its cushion.
        """
        firsts, now_s, jobs = self.booked(plans).firsts, self._now_s, self._snapshot.jobs
        suiting = []
        for board in self._snapshot.boards:
            if board.suits(job):
                if board.id not in firsts or firsts[board.id].granted_s > now_s:
                    return None
                suiting.append(board)
        if not suiting or job.neighbours:
            return None
        board = max(suiting, key=lambda board: jobs[firsts[board.id].job].due_s)
        length_s = turn_s(board.reload_s)
        moved = {lane.job for plan in plans.values() for lane in plan if lane.board == board.id}
        others = {number: plan for number, plan in plans.items() if number not in moved}
        for part in (1, 1 / 3, 1 / 10):
            work_s = max(length_s * part, job.chunk_s(board) * 2)
            end_s = self._handover.soonest_s(board) + board.reload_s + board.upload_s(job) + work_s
            trial = {**others, job.id: (BoardLane(board.id, job.id, "", now_s, now_s, end_s),)}
            timetable = self._timetable(trial)
            refitted = {}
            for mover in sorted((jobs[number] for number in moved), key=lambda mover: mover.due_s):
                if (lanes := timetable.fit(self._easy_wish(mover))) is None:
                    break
                refitted[mover.id] = trial[mover.id] = lanes
            else:
                return others | refitted, end_s + length_s
        return plans, now_s + length_s

    def grant(self, plans: Plans, promised: Sequence[JobView]) -> MayHave | None:
        """Gives what is booked for now, and says what more the plans' jobs may have."""
        allocation, now_s, jobs = self._allocation, self._now_s, self._snapshot.jobs
        firsts, boards = self.booked(plans).firsts, self._boards
        particular = {job.id for job in promised if job.neighbours or (job.speeds and len(job.speeds) > 1)}
        # Nearly every board is already at work in its lane.
        kept, changing, next_end_s = [], [], math.inf
        for number, lane in firsts.items():
            if lane.end_s < next_end_s:
                next_end_s = lane.end_s
            board = boards[number]
            if (
                (owner := lane.job) == board.running
                and owner == board.job
                and lane.granted_s <= now_s
                and not (board.guests or board.hub or owner in particular)
            ):
                kept.append(board)
            else:
                changing.append(lane)
        allocation.wake_at(next_end_s)
        allocation.leave(kept)
        for lane in changing:
            if lane.granted_s > now_s and not lane.is_warm:
                allocation.booked_from_s[lane.board] = lane.start_s
                allocation.wake_at(lane.granted_s)
                continue
            board, job = boards[lane.board], jobs[lane.job]
            if job.neighbours and any(firsts.get(other.board) is not other for other in plans[job.id]):
                allocation.settle(None, [board], _REASON)
                continue
            if len(job.speeds) > 1 and self._is_too_slow(job, board, plans[job.id]):
                continue
            allocation.settle(job, [board], _REASON)
            if board.hub and allocation.hub_load:
                allocation.hub_load.booked.add(board.hub)
            if board.running != job.id and board.running is not None:
                drop_s = max(lane.start_s, self._handover.soonest_s(board) if board.running in plans else 0.0)
                allocation.wake_at(drop_s)
                if drop_s <= now_s:
                    allocation.cleared.add(board.id)
        allocation.promised.update(plans)
        if hub_load := allocation.hub_load:
            for board in (
                board for board in allocation.open.values() if board.hub and board.running in plans
            ):
                hub_load.book(jobs[board.running or 0], board)
            for lane in itertools.chain.from_iterable(plans.values()):
                if lane.granted_s > now_s:
                    hub_load.expect(lane.start_s, lane.bandwidth, boards[lane.board])
            if not all(job.speeds for job in jobs.values()):
                self._guard_hubs(plans, hub_load)
        dues_s = [job.due_s for job in promised if job.due_s >= now_s]
        allocation.wake_at(math.nextafter(min(dues_s, default=math.inf), math.inf))

        def may_have(pace: FinishTimeModel, count: int) -> bool:
            is_booked = isinstance(pace, TracedFinishTime) and pace.job.id in plans
            return not is_booked or can_borrow(cast(TracedFinishTime, pace), plans[pace.job.id], count)

        return may_have if self._snapshot.pause_s else None

    def use_idle_boards(self, promised: Sequence[JobView]) -> None:
        """Of the boards that are left, booked ones begin their lanes early, and others spare jobs a wait."""
        allocation, jobs = self._allocation, self._snapshot.jobs
        for board in [board for board in allocation.open.values() if board.id in allocation.booked_from_s]:
            job = jobs[self._bookings.firsts[board.id].job]
            if job.chunks_left and not job.neighbours and board.running in (None, job.id):
                del allocation.booked_from_s[board.id]
                allocation.take(job, [board], _REASON)
        for job in promised if allocation.open else ():
            if job.chunks_left and not job.chunks_running and not job.neighbours:
                allocation.start_sooner(job, "a board is free")

    def _guard_hubs(self, plans: Plans, hub_load: HubLoad) -> None:
        """Keeps jobs of unknown demand off a hub where a promise has no time for two held-up chunks."""
        firsts = self._bookings.firsts
        for board in self._boards.values():
            lane = firsts.get(board.id)
            owners = {board.running, lane.job if lane and lane.granted_s <= self._now_s else None}
            for job in (self._snapshot.jobs[number] for number in plans.keys() & owners):
                stretch, speed = hub_load.worst_stretch(job, board), speed_on(job, board)
                if not board.hub or not speed or stretch == 1:
                    continue
                left_s = speed.time_s(1 - -job.chunks_left // (len(plans[job.id]) or 1))
                spare_s = job.due_s - self._now_s - left_s - 2 * stretch * speed.chunk_s
                if spare_s > speed.chunk_s:
                    self._allocation.wake_at(self._now_s + spare_s)
                else:
                    hub_load.guarded.add(board.hub)

    def _traced(self, job: JobView) -> TracedFinishTime | None:
        return cast(TracedFinishTime, self._allocation.pace(job)) if job.rates else None

    def _is_too_slow(self, job: JobView, board: BoardView, lanes: Sequence[BoardLane]) -> bool:
        """Whether one more chunk would end late here, and the job has a faster board to leave it to."""
        speed = speed_on(job, board)
        fastest_s = min(job.chunk_s(self._boards[lane.board]) for lane in lanes)
        if job.neighbours or not speed or fastest_s == job.chunk_s(board):
            return False
        self._allocation.wake_at(last_start_s := job.due_s - speed.time_s(1))
        return last_start_s <= self._now_s

    def _is_on_course(self, job: JobView, lane: BoardLane) -> bool:
        """A quick check for the usual plan: a deadline's one lane, in which the job is at work."""
        board, now_s = self._boards[lane.board], self._now_s
        if board.running != job.id or board.hub or job.neighbours or not job.goal or job.goal.throughput:
            return False
        if not (speed := job.speeds.get(board.target)) or not job.chunks_left or now_s > job.due_s:
            return False
        if lane.granted_s > now_s or self._bookings.firsts[board.id] is not lane:
            return False
        ready_s = board.began_s + speed.chunk_s + speed.doubt_s
        return (ready_s if ready_s > now_s else now_s) + speed.time_s(job.chunks_left) <= lane.end_s

    def _lanes_needed(self, job: JobView, lanes: Sequence[BoardLane], margins: bool) -> int | None:
        """How many of its first lanes to keep, or `None` if even all of them are not enough."""
        now_s, left, neighbours = self._now_s, job.chunks_left, job.neighbours
        if now_s > job.due_s or (neighbours and left and len(lanes) != neighbours):
            return None
        throughput = (job.goal and job.goal.throughput) or 0.0
        count, chunks, rate = 0, 0, 0.0
        for lane in lanes:
            count += 1
            board = self._boards[lane.board]
            if not (speed := speed_on(job, board, margins=margins)):
                continue
            if self._bookings.firsts[lane.board] is lane and (lane.is_warm or lane.granted_s <= now_s):
                ready_s = self._handover.ready_s(job, board, speed, lane.start_s)
            else:
                ready_s = lane.start_s if lane.is_warm else lane.start_s + board.reload_s
                ready_s += board.upload_s(job)
            chunks += speed.chunks_in(lane.end_s - ready_s)
            if throughput:
                rate += job.chunk_size / (speed.chunk_s + speed.doubt_s)
            if (
                chunks >= left * SURPLUS
                and not neighbours
                and (rate >= throughput * SURPLUS or count >= left)
            ):
                return count
        return count if chunks >= left and (rate >= throughput or count >= left) else None

    def _timetable(self, plans: Plans) -> LaneTimetable:
        """One that has just these plans."""
        self._bookings.become(plans)
        return self._table

    def _wish(self, job: JobView, due_s: float, margins: bool = True, patience_s: float = 0.0) -> LaneRequest:
        throughput = job.goal and job.goal.throughput
        if throughput:
            # One that is ahead holds its boards only for as long as the rest takes at its rate.
            longest_s = max(speed.time_s(1) for speed in job.speeds.values())
            rest_s = (job.size - job.work_done) / throughput + self._allocation.change_s + 2 * longest_s
            due_s = min(due_s, self._now_s + rest_s)
        return LaneRequest(job, due_s, throughput or None, margins, patience_s, self._traced(job))

    def _easy_wish(self, job: JobView) -> LaneRequest:
        """With a cushion, unless the further boards that that may take would waste board time."""
        is_free = self._allocation.pace(job).scales_fully() and not (job.goal and job.goal.throughput)
        cushion_s = CUSHION * (job.due_s - job.arrival_s) if is_free else 0.0
        patience_s = min(CUSHION * (job.due_s - self._now_s), self._allocation.change_s)
        return self._wish(job, job.due_s - cushion_s, patience_s=patience_s)
