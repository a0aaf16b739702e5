"""Policies: which job gets which board. Pure functions of a snapshot, with no I/O, threads or clock."""

from dfe.schedule.fair import Fair
from dfe.schedule.policy import Decision, Move, Policy, consult
from dfe.schedule.snapshot import BoardView, Goal, JobView, Snapshot

__all__ = ["POLICIES", "BoardView", "Decision", "Goal", "JobView", "Move", "Policy", "Snapshot", "consult"]

POLICIES: dict[str, type[Policy]] = {"fair": Fair}
