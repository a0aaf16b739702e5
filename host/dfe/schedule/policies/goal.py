"""Policy `goal`: promises a goal if boards can be booked for it, and never gives those away."""

import heapq
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from dfe.schedule.planning.admission import ArrivalHistory, leaves_room
from dfe.schedule.planning.allocation import BoardAllocation
from dfe.schedule.planning.bookings import LaneBookings
from dfe.schedule.planning.finish_times import WORTHWHILE_CHANGES
from dfe.schedule.planning.goal_order import by_triage
from dfe.schedule.planning.lane_planner import LanePlanner
from dfe.schedule.planning.lanes import Plans, booked_time_s
from dfe.schedule.planning.quotas import UserQuotas
from dfe.schedule.planning.reservations import closed_boards, reserve
from dfe.schedule.planning.user_shares import UserShares
from dfe.schedule.policies.deadlines import serve
from dfe.schedule.policy import Decision, Verdict
from dfe.schedule.snapshot import ChunkSpeed, Goal, JobView, Snapshot

MAX_MOVED = 32
"""At most this many plans are made again at a time, which bounds how long a decision takes."""
MOVE_UP_COST = 1.02
"""Plans that are made again when a job ends may book at most this times the board time of the old ones."""
ROUGH = 0.1
"""A speed with more doubt than this is no ground for a refusal that it would not give without."""
UNKNOWN_CAUSE = "a board went out of service, or a job ran slower than measured"
"""Of a broken promise. The scheduler puts the boards in its place, where it knows them."""

Evidence = tuple[Mapping[str, ChunkSpeed], int]
"""A job's speeds, and the number of boards in service."""


@dataclass(frozen=True)
class GoalState:
    """What policy `goal` carries from one decision to the next."""

    bookings: LaneBookings = field(default_factory=LaneBookings)
    judged: Mapping[int, Evidence] = field(default_factory=dict)
    """What was known when each job was last planned for. Only news makes that worth doing again."""
    refused: frozenset[int] = frozenset()
    lapsed: frozenset[int] = frozenset()
    """Refused jobs that have since missed their goal, or their rate for some time."""
    history: ArrivalHistory = field(default_factory=ArrivalHistory)
    shares: UserShares = field(default_factory=UserShares)
    make_way_s: float = -math.inf
    over_quota: frozenset[int] = frozenset()
    """Refused jobs that are served as if they had no goal."""

    @property
    def plans(self) -> Plans:
        return self.bookings.plans


class GoalPolicy:
    """The policy `goal`."""

    def decide(
        self, snapshot: Snapshot, state: GoalState | None, /
    ) -> tuple[Decision, GoalState, float | None]:
        state = state or GoalState()
        allocation = BoardAllocation(snapshot)
        reservations = reserve(allocation, state.shares.unserved, state.bookings)
        promises = _GoalStateUpdate(allocation, state, closed_boards(allocation, reservations))
        promises.mend()
        plans = promises.plans
        others = [job for number, job in snapshot.jobs.items() if number not in plans]
        for job in others:
            if job.goal:
                promises.judge(job)
        if promises.plans is not plans:
            others = [job for job in others if job.id not in promises.plans]
        promises.make_way(others)

        plans = promises.plans
        ahead = [snapshot.jobs[number] for number in plans]
        may_have = promises.planner.grant(plans, ahead)
        quotas = UserQuotas(allocation)
        for job in promises.at_risk:
            quotas.give(
                job, allocation.count(job) + 1, "it has fallen behind, and its promised goal is at risk"
            )
        if promises.over_quota:
            others = [replace(job, goal=None) if job.id in promises.over_quota else job for job in others]
        shares = serve(allocation, others, by_triage, state.shares, reservations, ahead, may_have)
        promises.planner.use_idle_boards(ahead)
        allocation.clear_unfed()
        decision, wake_s = allocation.decision(promises.verdicts)
        return decision, promises.state(shares), wake_s


class _GoalStateUpdate:
    """A `GoalState` while one decision changes it."""

    def __init__(self, allocation: BoardAllocation, state: GoalState, closed: Mapping[int, int]) -> None:
        self._allocation = allocation
        self._jobs = jobs = allocation.snapshot.jobs
        self._boards = len(allocation.snapshot.boards)
        self._judged = dict(state.judged)
        for number in itertools.filterfalse(jobs.keys().__contains__, state.judged):
            del self._judged[number]
        self._refused = {number for number in state.refused if number in jobs}
        self._lapsed = {number for number in state.lapsed if number in jobs}
        self._history = state.history
        self._make_way_s = state.make_way_s
        self.plans: Plans = state.plans
        self.over_quota = {number for number in state.over_quota if number in jobs}
        self.verdicts: list[Verdict] = []
        self.at_risk: list[JobView] = []
        self.planner = LanePlanner(allocation, state.bookings, closed)

    def state(self, shares: UserShares) -> GoalState:
        refused, lapsed, over = frozenset(self._refused), frozenset(self._lapsed), frozenset(self.over_quota)
        bookings = self.planner.booked(self.plans)
        return GoalState(
            bookings, self._judged, refused, lapsed, self._history, shares, self._make_way_s, over
        )

    def mend(self) -> None:
        """Plans again for the promises that a failure or a slowdown has left short, or else breaks them."""
        promised = len(self.plans)
        self.plans, short = self.planner.review()
        if len(self.plans) < promised and not short:
            self._move_up()
        failing = [self._jobs[number] for number, may_do in short.items() if not may_do]
        self.plans = _without(self.plans, *failing) if failing else self.plans
        lost = self._refit(sorted(failing, key=self._cost_s))
        while len(lost) > 1 and self.plans:
            # Giving up the dearest promise that stands may save several.
            dearest = max((self._jobs[number] for number in self.plans), key=self._cost_s)
            before, self.plans = self.plans, _without(self.plans, dearest)
            if len(still_lost := self._refit([*lost, dearest])) >= len(lost):
                self.plans = before
                break
            lost = still_lost
        for job in lost:
            self._refuse(job, f"promise broken: {UNKNOWN_CAUSE}")
        for job in (
            self._jobs[number] for number, may_do in short.items() if may_do and number in self.plans
        ):
            if self._has_news(job) and (plans := self._room_for(job)):
                self.plans = plans
            else:
                self.at_risk.append(job)

    def judge(self, job: JobView) -> None:
        is_first = job.id not in self._judged
        if job.id in self._refused and (job.id in self._lapsed or self._is_too_late(job)):
            self._lapsed.add(job.id)
            return
        if not self._has_news(job):
            return
        if not self.planner.can_judge(self.plans, job):
            self._judged[job.id] = {}, 0
            return
        pace = self._allocation.pace(job)
        if not job.rates and not job.speeds:
            if is_first:
                self._make_way_s = -math.inf
                self._refuse_if_hopeless(job)
            return
        fewest = pace.fewest_in_time()
        plans = self._room_for(job) if fewest or not job.rates else None
        is_new = job.id not in self._refused
        if is_new and not plans and self._is_too_soon_to_say(job):
            return
        now_s, history = self._allocation.now_s, self._history
        if fewest or plans:
            history = history.after(now_s, pace.board_time_s(fewest or 1), job.due_s - now_s)
        if is_new:
            self._history = history
        if plans and leaves_room(self.planner.booked(plans), history, self._boards):
            self.plans = plans
            self._refused.discard(job.id)
            self.over_quota.discard(job.id)
            self.verdicts.append(Verdict(job.id, True, "promised: its boards are booked"))
        elif is_new and plans:
            self._refused.add(job.id)
            reason = "not promised: it would crowd out the smaller jobs that keep coming"
            self.verdicts.append(Verdict(job.id, False, reason))
        elif is_new and job.quota is not None and self._room_for(replace(job, quota=None)):
            self.over_quota.add(job.id)
            boards = f"{job.quota} board{'s' * (job.quota != 1)}"
            self._refuse(job, f"not promised: it would exceed its user's quota of {boards}")
        elif is_new:
            self._refuse(job, "not promised")

    def make_way(self, others: list[JobView]) -> None:
        """Promises that have time to spare let the job that has waited longest have a board for a turn."""
        if not self.plans:
            return
        held = self._allocation.held
        waiting = {job.wants: job for job in reversed(others) if job.chunks_left}
        for job in waiting.values():
            if self._allocation.now_s >= self._make_way_s and (way := self.planner.make_way(self.plans, job)):
                self.plans, self._make_way_s = way
            if job.id not in held:
                self._allocation.wake_at(self._make_way_s)

    def _move_up(self) -> None:
        """Once a promised job ends, plans the deadlines again, if they are few and that costs little."""
        promised = (self._jobs[number] for number in self.plans)
        # A throughput would lose its rate on the way to another board.
        deadlines = (job for job in promised if not (job.goal and job.goal.throughput))
        jobs = list(itertools.islice(deadlines, MAX_MOVED + 1))
        if len(jobs) <= MAX_MOVED and all(self.planner.can_judge({}, job) for job in jobs):
            plans = self.planner.extend(_without(self.plans, *jobs), sorted(jobs, key=_urgency))
            now_s = self._allocation.now_s
            if plans and booked_time_s(plans, now_s) < MOVE_UP_COST * booked_time_s(self.plans, now_s):
                self.plans = plans

    def _has_news(self, job: JobView) -> bool:
        known = self._judged.get(job.id)
        self._judged[job.id] = evidence = job.speeds, self._boards
        return known != evidence

    def _room_for(self, job: JobView, *, margins: bool = True) -> Plans | None:
        """Fits it between the plans that stand, or else moves the least urgent of those in its way."""
        kept = _without(self.plans, job) if job.id in self.plans else self.plans
        if plans := self.planner.extend(kept, [job], margins=margins):
            return plans
        in_the_way = (self._jobs[n] for n, plan in kept.items() if plan and plan[0].start_s < job.due_s)
        moved = heapq.nlargest(MAX_MOVED, in_the_way, key=lambda other: other.due_s)
        in_order = sorted([*moved, job], key=_urgency)
        return self.planner.extend(_without(kept, *moved), in_order, margins=margins) if moved else None

    def _refit(self, jobs: list[JobView]) -> list[JobView]:
        """Returns those for which there is no room, even without margins."""
        lost = []
        for job in jobs:
            if plans := self._room_for(job) or self._room_for(job, margins=False):
                self.plans = plans
            else:
                lost.append(job)
        return lost

    def _is_too_late(self, job: JobView) -> bool:
        """Whether its deadline has passed, or its throughput is too many reload times behind to promise."""
        now_s = self._allocation.now_s
        if job.goal and job.goal.throughput:
            behind_s = now_s - job.arrival_s - job.work_done / job.goal.throughput
            return behind_s > WORTHWHILE_CHANGES * self._allocation.change_s
        return job.due_s < now_s

    def _is_too_soon_to_say(self, job: JobView) -> bool:
        if job.rates or not job.chunks_left:
            return False
        is_rough = any(speed.doubt_s > ROUGH * speed.chunk_s for speed in job.speeds.values())
        return bool(is_rough and job.id in self._allocation.held and self._room_for(job, margins=False))

    def _refuse_if_hopeless(self, job: JobView) -> None:
        if boards := self._allocation.free.suiting(job):
            load_s = self._allocation.free.least_load_s(job)
            min_s = load_s + -(-job.chunks_left // (job.neighbours or boards)) * job.least_chunk_s
            if self._allocation.now_s + min_s > job.due_s:
                reason = f"not promised: even at a beat a cycle on every board, it takes {min_s:.3g} s"
                self.verdicts.append(Verdict(job.id, False, reason))

    def _refuse(self, job: JobView, reason: str) -> None:
        self._refused.add(job.id)
        self._has_news(job)
        offer = self.planner.offer(self.plans, job)
        if offer or job.id not in self.over_quota:
            reason = f"{reason}; {_in_words(offer)}"
        self.verdicts.append(Verdict(job.id, False, reason, offer))

    def _cost_s(self, job: JobView) -> float:
        return self._allocation.pace(job).board_time_s(1)


def _urgency(job: JobView) -> tuple[bool, float]:
    return not (job.goal and job.goal.throughput), job.due_s


def _without(plans: Plans, *jobs: JobView) -> Plans:
    rest = dict(plans)
    for job in jobs:
        del rest[job.id]
    return rest


def _in_words(offer: Goal | None) -> str:
    if not offer:
        return "the boards that it needs are booked, or out of service"
    if offer.throughput:
        return f"the best rate that could be promised is {offer.throughput:.4g} a second"
    return f"the earliest deadline that could be promised is {offer.deadline_s:.4g} s"
