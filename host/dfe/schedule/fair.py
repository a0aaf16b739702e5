"""Policy `fair`: an equal share of the boards for each job, whatever its goal."""

from dfe.schedule.allotment import Allotment
from dfe.schedule.policy import Decision
from dfe.schedule.snapshot import Snapshot
from dfe.schedule.spread import Turns, grow, start


class Fair:
    def decide(self, snapshot: Snapshot, turns: Turns | None, /) -> tuple[Decision, Turns, float | None]:
        allotment, jobs = Allotment(snapshot), snapshot.jobs.values()
        turns = start(allotment, [job for job in jobs if not job.rates], turns or {}, "equal shares")
        grow(allotment, jobs, "equal shares", by_efficiency=False)
        decision, wake_s = allotment.decision()
        return decision, turns, wake_s
