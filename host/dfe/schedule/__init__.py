"""Policies: which job gets which board. Pure functions of a snapshot, with no I/O, threads or clock."""

from dfe.schedule.deadlines import EarliestDeadline, Triage
from dfe.schedule.fair import Fair
from dfe.schedule.goal import Promising
from dfe.schedule.policy import Decision, Move, Policy, Verdict, consult
from dfe.schedule.queues import Backfill, Fifo
from dfe.schedule.snapshot import BoardView, Goal, Hub, JobView, Pack, Resources, Snapshot, Speed

__all__ = [
    "POLICIES",
    "BoardView",
    "Decision",
    "Goal",
    "Hub",
    "JobView",
    "Move",
    "Pack",
    "Policy",
    "Resources",
    "Snapshot",
    "Speed",
    "Verdict",
    "consult",
]

POLICIES: dict[str, type[Policy]] = {
    "fair": Fair,
    "goal": Promising,
    "triage": Triage,
    "edf": EarliestDeadline,
    "backfill": Backfill,
    "fifo": Fifo,
}
