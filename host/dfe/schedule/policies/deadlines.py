"""Policies that serve goals and promise nothing. They differ in who goes first when boards are short."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from dfe.schedule.planning.allocation import BoardAllocation
from dfe.schedule.planning.bookings import LaneBookings
from dfe.schedule.planning.finish_times import FinishTimeModel, rounding_s
from dfe.schedule.planning.goal_order import Need, Order, by_triage
from dfe.schedule.planning.quotas import UserQuotas
from dfe.schedule.planning.reservations import Reservation, reserve, still_unserved
from dfe.schedule.planning.spare_boards import MayHave, grow
from dfe.schedule.planning.user_shares import UserShares, share
from dfe.schedule.policy import Decision, ordered
from dfe.schedule.snapshot import JobView, Snapshot

_SPARE = "it gets its share of the boards that no goal needs"


class _UrgencyPolicy(ABC):
    """A policy that serves goals in an order that a subclass gives."""

    @abstractmethod
    def _order_needs(self, allocation: BoardAllocation, needs: Sequence[Need]) -> Iterable[Need]: ...

    def decide(
        self, snapshot: Snapshot, shares: UserShares | None, /
    ) -> tuple[Decision, UserShares, float | None]:
        allocation, shares = BoardAllocation(snapshot), shares or UserShares()
        reservations = reserve(allocation, shares.unserved, LaneBookings())
        shares = serve(allocation, snapshot.jobs.values(), self._order_needs, shares, reservations)
        decision, wake_s = allocation.decision()
        return decision, shares, wake_s


class EarliestDeadlinePolicy(_UrgencyPolicy):
    """Earliest deadline first. Jobs that can no longer meet theirs go last."""

    def order(self, jobs: Iterable[JobView], snapshot: Snapshot) -> Iterable[JobView]:
        """The order in which jobs get the boards that their goals need. A subclass may give another."""
        return sorted(jobs, key=lambda job: job.due_s)

    def _order_needs(self, allocation: BoardAllocation, needs: Sequence[Need]) -> Iterable[Need]:
        by_id = {need[0].job.id: need for need in needs}
        jobs = {pace.job.id: pace.job for pace, _ in needs}
        return (by_id[job.id] for job in ordered(self.order, jobs, allocation.snapshot))


class TriagePolicy(_UrgencyPolicy):
    """Meets as many deadlines as it can, by giving up first the jobs that would cost the most."""

    def _order_needs(self, allocation: BoardAllocation, needs: Sequence[Need]) -> Iterable[Need]:
        return by_triage(allocation, needs)


def serve(
    allocation: BoardAllocation,
    jobs: Iterable[JobView],
    order: Order,
    shares: UserShares,
    reservations: Sequence[Reservation],
    ahead: Sequence[JobView] = (),
    may_have: MayHave | None = None,
) -> UserShares:
    """Gives each job that can meet its goal the fewest boards that do, in order, and then spreads the rest.

    The jobs `ahead` have what they need already, and get only such spare boards as they `may_have`.
    """
    for job, boards, reason in reservations:
        if job.id not in allocation.promised:
            allocation.take(job, boards, reason)
    needs: list[Need] = []
    unmeasured: list[JobView] = []
    unhurried: list[JobView] = []
    late: list[JobView] = []
    past_s = allocation.now_s - rounding_s(allocation.now_s)
    for job in jobs:
        if not job.goal:
            unhurried.append(job)
        elif job.due_s >= past_s and not (job.rates or job.speeds):
            unmeasured.append(job)
        # Under overload most jobs are overdue, so those are spared the sums.
        elif job.due_s >= past_s and (count := (pace := allocation.pace(job)).fewest_in_time()):
            needs.append((pace, count))
        else:
            (late if job.rates else unhurried).append(job)
    quotas = UserQuotas(allocation)
    for job in sorted(unmeasured, key=lambda job: (job.id not in allocation.held, job.due_s)):
        if allocation.open and (counts := allocation.pace(job).counts):
            quotas.give(job, counts[0], "it runs first, so that its speed can be measured")
    for pace, count in order(allocation, needs):
        if not allocation.open:
            break
        if not quotas.give(pace.job, count, "its goal needs these boards") and quotas.allow(pace.job, count):
            _give_most(quotas, pace, count)

    others = [*unhurried, *unmeasured, *(pace.job for pace, _ in needs), *ahead]
    unserved, shares = shares.unserved, share(allocation, others, shares, _SPARE, may_have)
    grow(allocation, others, _SPARE, late=late, may_have=may_have)
    if allocation.hub_load and allocation.open:
        allocation.scrape()
        grow(allocation, others, _SPARE, may_have=may_have)
    for pace, needed in needs:
        if count := allocation.count(pace.job):
            allocation.wake_at(pace.step_down_s(count, needed))
    return shares._replace(unserved=still_unserved(allocation, unserved))


def _give_most(quotas: UserQuotas, pace: FinishTimeModel, needed: int) -> None:
    for count in pace.counts:
        if count >= needed or not quotas.give(pace.job, count, "its goal needs more boards than are left"):
            break
