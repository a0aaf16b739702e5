"""The built-in scheduling policies, to use or to extend, and what a policy for graphs is shown."""

from dfe.schedule.graphs.frontier import FrontierPolicy
from dfe.schedule.graphs.list_scheduling import HeftPolicy, UpwardRankPolicy
from dfe.schedule.graphs.view import DeviceView, GraphPolicy, GraphView, TaskView
from dfe.schedule.policies.deadlines import EarliestDeadlinePolicy, TriagePolicy
from dfe.schedule.policies.fair import FairSharePolicy
from dfe.schedule.policies.goal import GoalPolicy
from dfe.schedule.policies.queues import BackfillPolicy, FifoPolicy

__all__ = [
    "BackfillPolicy",
    "DeviceView",
    "EarliestDeadlinePolicy",
    "FairSharePolicy",
    "FifoPolicy",
    "FrontierPolicy",
    "GoalPolicy",
    "GraphPolicy",
    "GraphView",
    "HeftPolicy",
    "TaskView",
    "TriagePolicy",
    "UpwardRankPolicy",
]
